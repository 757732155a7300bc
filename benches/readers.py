"""What the page and its API cost a scrape, and what finished runs cost a live one."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median, quantiles

import inputs
from harness import Lab
from measure import ONLY_SOURCES, Exporter, judge, peak_mib, swarmscope, wait_for_log

ROUNDS = 1_000_000
LOAD_SECONDS = 6
LOADS = {
    "nothing else": [],
    "JSON downloads": ["rounds"],
    "CSV downloads": ["rounds?format=csv"],
    "the page's routes": ["runs", "curve?run=rounds.csv&metric=loss", "nodes", "hardware"],
}


def downloads(lab: Lab) -> None:
    """scrapes while one client reads a live run of 1,000,000 rounds without a pause"""
    path = lab.folder / "rounds.csv"
    path.write_text("round,loss\n" + "".join(f"{n},{1 / (n + 1)}\n" for n in range(ROUNDS)))
    ours = swarmscope(lab, "--no-collector.gpu", "--rounds.file", path)
    wait_for_log(ours.process, "rounds_file: up")
    for load, routes in LOADS.items():
        urls = [f"http://{ours.address}/api/v1/{route}" for route in routes]
        times = scrape_milliseconds(ours, path, urls)
        usual, high = median(times), quantiles(times, n=100, method="inclusive")[-1]
        what = f"{load}: median {usual:.1f} ms, 99% {high:.1f} ms, {peak_mib(ours.process):.0f} MiB"
        judge(f"{what}, slowest", max(times), max(times) < 100, "must be under 100", " ms")


def scrape_milliseconds(ours: Exporter, path: Path, urls: list[str]) -> list[float]:
    """The client is a process of its own, so that its work is not in the times."""
    times, client, end = [], None, time.monotonic() + LOAD_SECONDS
    while time.monotonic() < end:
        if urls and (client is None or client.poll() is not None):
            assert client is None or client.returncode == 0
            client = subprocess.Popen(["curl", "-sSf", *urls * 4], stdout=subprocess.DEVNULL)
        # The run changes, so that scrapes cannot all reuse one export.
        with path.open("a") as out:
            out.write(f"{ROUNDS},{end - time.monotonic()}\n")
        started = time.perf_counter()
        ours.scrape()
        times.append((time.perf_counter() - started) * 1e3)
        time.sleep(0.02)
    if client:
        client.kill()
        client.wait()
    return times


def finished(lab: Lab) -> None:
    """a live TensorBoard run beside 1,000 finished ones, each with 10 tags and 200 steps"""
    folder = inputs.event_folder(lab.folder, 2000)
    (events,) = (folder / "run").iterdir()
    for number in range(1000):
        (old := folder / f"old{number}/{events.name}").parent.mkdir()
        old.write_bytes(events.read_bytes())
        os.utime(old, (inputs.LONG_AGO, inputs.LONG_AGO))
    (inputs.event_folder(lab.folder / "now", 2000, time.time()) / "run").rename(folder / "live")
    events.unlink()
    ours = swarmscope(lab, *ONLY_SOURCES, "--tensorboard.logdir", folder)
    wait_for_log(ours.process, "tensorboard: up")
    points = ours.count('swarmscope_round_value{run="live",metric="train/metric_0"')
    print(f"  {ours.count()} series, {peak_mib(ours.process):.0f} MiB")
    judge("points on the live curve", points, points == 200, "must be all 200", "")
