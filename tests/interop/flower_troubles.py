"""Troubles planted in real Flower runs, their right answers, and the check of swarmscope's."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from flower_lab import ADDRESS, Flower
from harness import BINARY, RIGS, ROOT, eventually, get

RECORDINGS = ROOT / "tests/fixtures/flower/troubles"
POLLING_SECONDS = 3
SIDE_BY_SIDE = "num-supernodes=3 client-resources-num-cpus=1 init-args-num-cpus=3"
# Flower asks for two CPUs for each client, so on two CPUs the clients take turns.
ONE_AT_A_TIME = "num-supernodes=3 init-args-num-cpus=2"
KILOBYTES = 2000


@dataclass
class Case:
    """`cause` and `culprit`, a partition, are the right answer. Simulations have `resources`."""

    cause: str | None = None
    culprit: int | None = None
    config: dict = field(default_factory=dict)
    resources: str | None = None
    # The seconds that the culprit's link takes for the model.
    download: int = 0
    upload: int = 0
    # The share of the run that fixing it would save.
    share: tuple[float, float] = (0.05, 1)


def planted(cause, culprit, trouble=None, resources=None, share=(0.05, 1), **config):
    config = {"trouble": trouble or cause, "culprit": culprit, **config}
    return Case(cause, culprit, config, resources, share=share)


def slow_link(cause, culprit, seconds, /, **config):
    return Case(cause, culprit, {"kilobytes": KILOBYTES, **config}, **{cause: seconds})


BESIDE_A_SLOWER_ONE = {"trouble": "compute", "culprit": 0, "factor": 7.0}
TIMEOUTS = {"trouble": "timeout", "rounds": 4, "share": (0.2, 1)}
ERRORS = {"trouble": "error", "share": (0, 0.1)}
CASES = {
    "nodes-healthy": Case(),
    "nodes-healthy-observe": Case(config={"watch": "observe", "kilobytes": KILOBYTES}),
    "nodes-more-data": planted("more_data", 1),
    "nodes-more-data-observe": planted("more_data", 2, watch="observe", seconds=2.0),
    "nodes-compute": planted("compute", 2),
    "nodes-compute-legacy": planted("compute", 0, api="legacy", seconds=1.5),
    "nodes-download": slow_link("download", 0, 12),
    "nodes-download-observe": slow_link("download", 2, 16, watch="observe"),
    "nodes-upload": slow_link("upload", 1, 25, **BESIDE_A_SLOWER_ONE),
    "nodes-upload-observe": slow_link("upload", 2, 20, watch="observe", **BESIDE_A_SLOWER_ONE),
    "nodes-upload-legacy": slow_link("upload", 0, 10, api="legacy"),
    "nodes-errors": planted("dropout", 1, **ERRORS),
    "nodes-timeouts": planted("dropout", 2, timeout=25.0, factor=30.0, **TIMEOUTS),
    "nodes-killed": planted("dropout", 1, "killed", share=(0.2, 1)),
    "nodes-killed-unwatched": Case(
        "dropout", None, {"trouble": "killed", "culprit": 1, "watch": "nothing"}
    ),
    "simulation-healthy": Case(resources=SIDE_BY_SIDE),
    "simulation-more-data": planted("more_data", 1, resources=SIDE_BY_SIDE),
    "simulation-compute-legacy": planted("compute", 2, resources=SIDE_BY_SIDE, api="legacy"),
    "simulation-compute-secagg": planted("compute", 1, resources=SIDE_BY_SIDE, api="secagg"),
    "simulation-queue": Case("queued", resources=ONE_AT_A_TIME),
    "simulation-queue-observe": Case("queued", None, {"watch": "observe"}, ONE_AT_A_TIME),
    "simulation-queue-more-data": planted("more_data", 0, resources=ONE_AT_A_TIME, watch="observe"),
    "simulation-errors": planted("dropout", 2, resources=SIDE_BY_SIDE, **ERRORS),
    "simulation-timeouts": planted(
        "dropout", 0, resources=ONE_AT_A_TIME, timeout=25.0, factor=28.0, **TIMEOUTS
    ),
}


def answer(*arguments):
    return json.loads(subprocess.check_output([BINARY, *arguments, "--format=json"]))


def read_truth(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def tasks_begun(truth):
    return [(row["partition"], row["round"]) for row in read_truth(truth)]


def run_live(lab, name, flower=None, port=None):
    """Returns the URL of an exporter that has watched the run, its id, and the clients' records."""
    case = CASES[name]
    flower = flower or Flower(lab, case.resources is not None, "flower_troubles")
    nodes = [] if case.resources else [add_node(lab, flower, case, at) for at in range(3)]
    url = lab.swarmscope("--flower.address", ADDRESS, port=port)
    config = " ".join(f"{key}={json.dumps(value)}" for key, value in case.config.items())
    run, truth = flower.submit(config, case.resources)
    if case.config.get("trouble") == "killed":
        doomed = case.config["culprit"]
        eventually(lambda: (doomed, 2) in tasks_begun(truth), seconds=300)
        os.killpg(nodes[doomed].pid, signal.SIGKILL)

    def state():
        runs = json.loads(get(f"{url}/api/v1/runs"))
        return next((one["state"] for one in runs if one["run"] == run), None)

    eventually(lambda: state() in ("completed", "failed"), seconds=900)
    log = flower.log(run)
    assert state() == "completed", log
    assert "kept-out-of-the-log" not in log
    if os.environ.get("RECORD"):
        record(name, log.replace(str(flower.work), "/work"), truth)
    return url, run, read_truth(truth)


def add_node(lab, flower, case, partition):
    if partition != case.culprit or not (case.download or case.upload):
        return flower.add_supernode(partition)
    rates = [
        KILOBYTES * 1000 // seconds if seconds else 0 for seconds in (case.download, case.upload)
    ]
    lab.start(sys.executable, RIGS / "slow_link.py", 8001, ADDRESS.split(":")[1], *rates)
    return flower.add_supernode(partition, "127.0.0.1:8001")


def record(name, log, truth):
    """Keeps the server's own lines. Tracebacks and Ray's warnings hold this machine's paths."""
    lines = re.sub(r"\x1b\[[0-9;]*m", "", log).splitlines()
    kept = [line for line in lines if re.match("INFO|SWARMSCOPE", line) and str(ROOT) not in line]
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{name}.log").write_text("\n".join(kept) + "\n")
    (RECORDINGS / f"{name}.jsonl").write_text(truth.read_text())


def check_findings(name, why, truth):
    case, findings = CASES[name], why["findings"]
    nodes = {row["partition"]: row["node"] for row in truth}
    guilty = [] if case.culprit is None else [nodes[case.culprit]]
    assert {one for finding in findings for one in finding["participants"]} == set(guilty), findings
    if case.cause is None:
        assert (why["verdict"], findings) == ("healthy", [])
        return
    assert why["verdict"] != "healthy"
    # Clients that take turns lose time to that as well.
    own = [one for one in findings if one["cause"] != "queued" or case.cause == "queued"]
    assert [(one["cause"], one["participants"]) for one in own] == [(case.cause, guilty)], findings
    if case.config.get("watch") != "nothing":
        assert case.share[0] <= own[0]["share"] <= case.share[1]


def check_times(name, rounds, truth):
    """Compares each client's mean seconds a round with the planted ones."""
    case = CASES[name]
    if case.cause == "dropout":
        return
    is_exact = case.config.get("watch", "timed") == "timed"
    for partition, node in {row["partition"]: row["node"] for row in truth}.items():
        # A worker's first task also starts its process.
        own = [row["seconds"] for row in rounds if row["participant"] == node and row["round"] > 1]
        mean = {part: sum(row[part] for row in own) / len(own) for part in own[0]}
        work = next(row["seconds"] for row in truth if row["node"] == node)
        if is_exact:
            assert mean["compute"] == pytest.approx(work, rel=0.1)
        elif case.resources:
            assert mean["compute"] == pytest.approx(work, rel=0.1, abs=0.2)
        if not case.resources:
            download, upload = (case.download, case.upload) if partition == case.culprit else (0, 0)
            # The model goes down twice in a round: to train, and to evaluate.
            assert mean["download"] / 2 == pytest.approx(download, rel=0.1, abs=POLLING_SECONDS)
            assert mean["upload"] == pytest.approx(upload, rel=0.1, abs=POLLING_SECONDS)


def check_live(name, url, run, truth):
    check_findings(name, json.loads(get(f"{url}/api/v1/why?run={run}")), truth)
    rounds = answer("rounds", "--web.listen-address", url, "--run", run, "--participants")
    check_times(name, rounds, truth)
