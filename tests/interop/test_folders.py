"""Folders that Lightning, Trainer, MLflow and tensorboardX write, beside what they read back."""

import json
import subprocess
import urllib.parse
from collections import defaultdict
from typing import Any

import pytest
import torch_lab
from harness import BINARY, RIGS, Lab, eventually_passes, get

ENVIRONMENT = {
    **torch_lab.ENVIRONMENT,
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
}
# Lightning's stand-in for a score, which is always -1.
DUMMY = "hp_metric"
PAUSES = 28

Json = dict[str, Any]


def printed(*arguments: object) -> list[Json]:
    return json.loads(subprocess.check_output([BINARY, *arguments, "--format=json"]))


def assert_listed(runs: list[Json], truth: Json, keys: list[str]) -> Json:
    found = [run for run in runs if truth["run"] in (run["run"], run["name"])]
    assert len(found) == 1, f"{truth['run']} in {[run['run'] for run in runs]}"
    keys = [key for key in keys if key in truth]
    assert {key: found[0][key] for key in keys} == {key: truth[key] for key in keys}, truth["run"]
    return found[0]


def assert_curves(rounds: list[Json], truth: Json) -> None:
    curves = defaultdict(dict)
    for row in rounds:
        for name, value in row["values"].items():
            curves[name][str(row["round"])] = float(value)
    assert curves.keys() == truth["curves"].keys() - {DUMMY}, truth["run"]
    for name, curve in curves.items():
        # Event files hold 32 bits.
        expected = pytest.approx(truth["curves"][name], rel=1e-7, abs=0, nan_ok=True)
        assert curve == expected, f"{name} of {truth['run']}"


def assert_followed(url: str, truth: Json) -> None:
    run = assert_listed(json.loads(get(f"{url}/api/v1/runs")), truth, ["state", "planned_rounds"])
    query = urllib.parse.urlencode({"run": run["run"]})
    assert_curves(json.loads(get(f"{url}/api/v1/rounds?{query}")), truth)


@pytest.mark.long
def test_runs_read_as_their_libraries_read_them_while_written_and_after(lab: Lab) -> None:
    folder = lab.folder / "runs"
    folder.mkdir()
    url = lab.swarmscope("--runs.dir", folder, "--no-collector.host", "--no-collector.gpu")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script = RIGS / "run_writers.py"
    writer = lab.start("python", script, folder, env=ENVIRONMENT, cwd=lab.folder, **pipes)
    truths = []
    for truth in map(json.loads, writer.stdout):
        truths.append(truth)
        eventually_passes(assert_followed, url, truth)
        runs = printed("runs", "--runs.dir", folder)
        run = assert_listed(runs, truth, ["state", "planned_rounds", "params"])
        assert run["params"].items() >= truth.get("some_params", {}).items()
        assert_curves(printed("rounds", "--runs.dir", folder, "--run", run["run"]), truth)
        print(file=writer.stdin, flush=True)
    torch_lab.finish(writer)
    assert len(truths) == PAUSES
    # No checkpoint, second format or artifact is a run of its own.
    assert len(printed("runs", "--runs.dir", folder)) == len({truth["run"] for truth in truths})
