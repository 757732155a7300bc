"""What W&B's runs, a folder of many tables and a large MLflow database cost."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from harness import Lab, eventually
from measure import (
    ONLY_SOURCES,
    Exporter,
    cpu_seconds,
    judge,
    peak_mib,
    ratio,
    swarmscope,
    wait_for_log,
)

PEER = [sys.executable, Path(__file__).with_name("wandb_peer.py")]
WANDB_RUNS, METRICS, STEPS = 200, 10, 2000
MLFLOW_RUNS, WINDOW_SECONDS = 20_000, 60
# The columns and indexes that swarmscope's queries touch.
MLFLOW_TABLES = """
    CREATE TABLE runs (run_uuid TEXT PRIMARY KEY, experiment_id INTEGER, name TEXT, status TEXT,
        start_time BIGINT, end_time BIGINT, lifecycle_stage TEXT);
    CREATE TABLE metrics (run_uuid TEXT, key TEXT, value FLOAT, timestamp BIGINT, step BIGINT,
        is_nan BOOLEAN);
    CREATE TABLE params (run_uuid TEXT, key TEXT, value TEXT);
    CREATE TABLE latest_metrics (run_uuid TEXT);
"""


def loaded(lab: Lab, root: Path) -> Exporter:
    ours = swarmscope(lab, *ONLY_SOURCES, "--runs.dir", root)
    wait_for_log(ours.process, "runs_dir: up")
    return ours


def least_cpu(lab: Lab, root: Path) -> float:
    """Of three commands that read the folder, and say that they have read every value."""
    times = []
    for _ in range(3):
        process = lab.start(lab.binary, "check", *ONLY_SOURCES, "--runs.dir", root)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.log.read_text()
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def wandb(lab: Lab) -> None:
    """200 W&B runs of 10 metrics and 2,000 steps, beside wandb's own reader"""
    quiet = {**os.environ, "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
    subprocess.run([*PEER, "write", lab.folder, str(METRICS), str(STEPS)], env=quiet, check=True)
    (file,) = lab.folder.glob("wandb/offline-run-*/*.wandb")
    root = lab.folder / "runs"
    for number in range(WANDB_RUNS):
        (run := root / f"wandb/offline-run-20260101_000000-{number}").mkdir(parents=True)
        shutil.copy(file, run)
    own = least_cpu(lab, root)
    peer, count = subprocess.check_output([*PEER, "read", root], env=quiet, text=True).split()
    assert int(count) == WANDB_RUNS * METRICS * STEPS
    assert f"{count} values read: {count} shown" in lab.processes[-1].log.read_text()
    print(f"  swarmscope {own:.2f} s, peer {float(peer):.1f} s of CPU")
    ratio("less CPU than wandb's reader", float(peer), own, must=20, aim=50)


def tables(lab: Lab) -> None:
    """1,000 and 10,000 tables of 100 rows in one folder"""
    times = []
    for count in (1000, 10_000):
        (root := lab.folder / f"tables{count}").mkdir()
        for number in range(count):
            rows = "".join(f"{step},{number / (step + 1):.6f}\n" for step in range(100))
            (root / f"seed{number}.csv").write_text(f"step,loss\n{rows}")
        times.append(least_cpu(lab, root))
        assert f"{count} runs" in lab.processes[-1].log.read_text()
    growth = times[1] / times[0]
    what = f"{times[0]:.2f} s and {times[1]:.2f} s of CPU"
    judge(what, growth, round(growth) <= 10, "must be about 10x")


def mlflow(lab: Lab) -> None:
    """one run that logs a value each second, among 20,000 finished ones in MLflow's database"""
    (root := lab.folder / "mlflow").mkdir()
    database = sqlite3.connect(root / "mlflow.db")
    database.executescript(MLFLOW_TABLES)

    def add_run(run: str, status: str, end: int | None) -> None:
        row = (run, 1, run, status, 1_700_000_000_000, end, "active")
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def add_value(run: str, step: int, milliseconds: float) -> None:
        row = (run, "loss", 1 / (step + 1), int(milliseconds), step, 0)
        database.execute("INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?)", row)

    for number in range(MLFLOW_RUNS):
        add_run(f"{number:032x}", "FINISHED", 1_700_000_100_000)
        for step in range(10):
            add_value(f"{number:032x}", step, 1_700_000_000_000 + step)
    add_run("live", "RUNNING", None)
    database.commit()
    ours = loaded(lab, root)
    started, used = time.monotonic(), cpu_seconds(ours.process)
    for step in range(WINDOW_SECONDS):
        add_value("live", step, time.time() * 1e3)
        database.commit()
        time.sleep(1)
    share = 100 * (cpu_seconds(ours.process) - used) / (time.monotonic() - started)
    print(f"  {peak_mib(ours.process):.0f} MiB")
    eventually(lambda: f'swarmscope_run_round{{run="mlflow.db/1/live"}} {step}' in ours.text())
    judge("of a CPU", share, share < 1, "must be under 1", "%")
