"""What a folder of many runs costs to load, and to keep following."""

import itertools
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import inputs
import tensorboard_data_server
from harness import Lab, get
from measure import ONLY_SOURCES, cpu_seconds, judge, peak_mib, ratio, swarmscope, wait_for_log

RUNS, METRICS, STEPS = 200, 20, 10_000
IDLE_RUNS, DATA_FILES = 10_000, 100_000
# Each folder has its turn in this time.
WINDOW_SECONDS = 40
UP = "runs_dir: up"


def folders(lab: Lab) -> None:
    """200 runs of 20 metrics and 10,000 steps; then 10,000 idle runs beside 100,000 data files"""
    load(lab)
    idle(lab)


def copies(lab: Lab, name: str, runs: int, metrics: int, steps: int) -> Path:
    """A folder of runs, a hundred to an experiment."""
    (events,) = inputs.event_folder(lab.folder, metrics * steps, tags=metrics).glob("run/*")
    for number in range(runs):
        (run := lab.folder / f"{name}/experiment{number // 100}/run{number}").mkdir(parents=True)
        shutil.copy(events, run)
    return lab.folder / name


def load(lab: Lab) -> None:
    root, rows = copies(lab, "long", RUNS, METRICS, STEPS), []
    os.sync()
    for _ in range(3):
        # TensorBoard's own loader, with its defaults: no checksums, and a sample of each curve.
        started = time.monotonic()
        flags = ["--logdir", root, "--reload=once", "--port=0", "--verbose"]
        theirs = lab.start(tensorboard_data_server.server_binary(), *flags)
        peer = seconds_until(
            lambda log=theirs.log: "Finished load cycle" in log.read_text(), started
        )
        started = time.monotonic()
        ours = swarmscope(lab, *ONLY_SOURCES, "--runs.dir", root)
        own = seconds_until(lambda log=ours.process.log: UP in log.read_text(), started)
        both = (ours.process, theirs)
        rows.append([own, peer, *map(cpu_seconds, both), *map(peak_mib, both)])
        api = f"http://{ours.address}/api/v1"
        assert get(f"{api}/runs").count(f'"round":{STEPS - 1},') == RUNS
        table = get(f"{api}/rounds?run=experiment1/run199&format=csv").splitlines()
        assert len(table) == STEPS + 1 and table[0].count("train/metric_") == METRICS
        lab.stop_all()
    own, peer, own_cpu, peer_cpu, own_mib, peer_mib = map(median, zip(*rows, strict=True))
    print(f"  swarmscope {own:.2f} s, {own_cpu:.2f} s of CPU, {own_mib:.0f} MiB")
    print(f"  peer {peer:.2f} s, {peer_cpu:.2f} s of CPU, {peer_mib:.0f} MiB")
    ratio("all curves ready sooner than in TensorBoard", peer, own, must=10, aim=20)
    each = own_mib * 2**20 / (RUNS * METRICS * STEPS)
    judge("peak memory for each point", each, each <= 12, "must be at most 12", " bytes")
    shutil.rmtree(root)


def idle(lab: Lab) -> None:
    root = copies(lab, "short", IDLE_RUNS, 2, 10)
    (data := root / "experiment0/samples").mkdir()
    numbers = itertools.count()

    def add_data(count: int) -> None:
        for number in itertools.islice(numbers, count):
            (data / f"{number}.png").touch()

    add_data(DATA_FILES)
    os.sync()
    ours = swarmscope(lab, *ONLY_SOURCES, "--runs.dir", root)
    wait_for_log(ours.process, UP)
    time.sleep(10)
    for what, files in [("idle", 0), ("while 100 data files a second are added", 10)]:
        started, used = time.monotonic(), cpu_seconds(ours.process)
        while time.monotonic() - started < WINDOW_SECONDS:
            add_data(files)
            time.sleep(0.1)
        share = 100 * (cpu_seconds(ours.process) - used) / (time.monotonic() - started)
        judge(f"{what}, of a CPU", share, share < 1, "must be under 1", "%")
    print(f"  {peak_mib(ours.process):.0f} MiB")

    def is_listed() -> bool:
        add_data(10)
        time.sleep(0.1)
        return json.dumps("experiment57/new") in get(f"http://{ours.address}/api/v1/runs")

    (inputs.event_folder(lab.folder, 30, time.time()) / "run").rename(root / "experiment57/new")
    wait = seconds_until(is_listed, time.monotonic())
    judge("a new run is listed after", wait, wait < 5, "must be under 5", " s")


def seconds_until(holds: Callable[[], bool], started: float) -> float:
    while not holds():
        assert time.monotonic() - started < 120
        time.sleep(0.005)
    return time.monotonic() - started
