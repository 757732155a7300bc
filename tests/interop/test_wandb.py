"""Runs that the real wandb writes, beside what was logged to it."""

import json
import os
import signal
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from harness import BINARY, RIGS, ROOT, eventually, get

PYTHON = ROOT / "target/interop/wandb/bin/python"
ENVIRONMENT = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
PARAMS = {"lr": 0.01, "model/width": 8, "seed": 3}


def start(lab, name, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = (PYTHON, RIGS / "wandb_job.py", lab.folder / "runs", name, ending)
    (lab.folder / "runs").mkdir(exist_ok=True)
    return lab.start(*command, env=ENVIRONMENT, cwd=lab.folder, **pipes)


def logged(job):
    """The rows up to the job's pause or end, by step."""
    rows = {}
    for row in map(json.loads, job.stdout):
        if "step" not in row:
            break
        rows[row["step"]] = row["values"]
    return rows


def printed(lab, *arguments):
    command = [BINARY, *arguments, "--runs.dir", lab.folder / "runs", "--format=json"]
    return json.loads(subprocess.check_output(command))


def assert_rows(found, expected):
    assert [row["round"] for row in found] == list(expected)
    for row in found:
        values = {name: float(value) for name, value in row["values"].items()}
        assert values == pytest.approx(expected[row["round"]], rel=0, abs=0, nan_ok=True)


def assert_start_of(found, expected):
    """wandb holds its last rows back until it has a block of them."""
    assert len(found) > len(expected) / 2
    assert_rows(found, dict(list(expected.items())[: len(found)]))


def test_ended_runs_have_their_values_config_name_and_end(lab):
    jobs = {"completed": start(lab, "good", "finish"), "failed": start(lab, "bad", "fail")}
    rows = {state: logged(job) for state, job in jobs.items()}
    assert [job.wait() for job in jobs.values()] == [0, 0]
    # Neither the link `latest-run` nor a copy of the job's output is a further run.
    runs = printed(lab, "runs")
    assert sorted((run["name"], run["state"]) for run in runs) == [
        ("bad", "failed"),
        ("good", "completed"),
    ]
    for run in runs:
        assert run["params"] == PARAMS
        assert_rows(printed(lab, "rounds", "--run", run["run"]), rows[run["state"]])


def test_a_run_is_followed_while_it_is_written(lab):
    job = start(lab, "live", "pause")
    url = lab.swarmscope("--runs.dir", lab.folder / "runs", "--no-collector.host")
    rows = logged(job)

    def run_where(holds):
        runs = json.loads(get(f"{url}/api/v1/runs"))
        return next((run for run in runs if holds(run)), None)

    def rounds(run):
        return json.loads(get(f"{url}/api/v1/rounds?{urllib.parse.urlencode({'run': run['run']})}"))

    live = eventually(lambda: run_where(lambda run: (run["round"] or 0) > 1000))
    assert (live["name"], live["state"]) == ("live", "running")
    assert_start_of(rounds(live), rows)
    print(file=job.stdin, flush=True)
    rows |= logged(job)
    ended = eventually(lambda: run_where(lambda run: run["state"] == "completed"))
    assert ended["run"] == live["run"]
    assert_rows(rounds(ended), rows)


def test_a_killed_run_keeps_what_reached_its_file_and_has_no_end(lab):
    job = start(lab, "killed", "pause")
    rows = logged(job)

    def has_most():
        command = [BINARY, "runs", "--runs.dir", lab.folder / "runs", "--format=json"]
        runs = json.loads(subprocess.run(command, capture_output=True).stdout or "[]")
        return runs and runs[0]["round"] > 1000

    eventually(has_most)
    # As a scheduler does it: wandb's own service goes first, so that it cannot close the file.
    services = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    assert services
    for pid in [*map(int, services), job.pid]:
        os.kill(pid, signal.SIGKILL)
    job.wait()
    (run,) = printed(lab, "runs")
    assert (run["name"], run["state"], run["params"]) == ("killed", "running", PARAMS)
    assert_start_of(printed(lab, "rounds"), rows)
