"""A hub with many participants or many clients, and how many series there are."""

import re
import socket
import subprocess
import time

import inputs
from harness import Lab, eventually
from measure import ONLY_SOURCES, cpu_seconds, judge, peak_mib, swarmscope, wait_for_log

ROUND_SECONDS = 10


def hub(lab: Lab) -> None:
    """1,000 participants after 10 and 1,000 rounds, scraped every 5 s"""
    for statuses in ("--latest-statuses-only", ""):
        print(f"  a manager that keeps {'the latest statuses' if statuses else 'every status'}:")
        short, long = (follow(lab, history, statuses) for history in (10, 1000))
        judge("growth of a round's cost", long / short, long < 1.5 * short, "must not grow")


def follow(lab: Lab, history: int, statuses: str) -> float:
    flags = f"--nodes 1000 --rounds {history} --live-rounds 9999 --round-seconds {ROUND_SECONDS}"
    address, truth = lab.manager(f"{flags} --straggler 7 {statuses}", seconds=600)
    ours = swarmscope(lab, "--manta.address", address)
    wait_for_log(ours.process, "manta: up", 3000)
    before, started, listed = cpu_seconds(ours.process), time.monotonic(), statuses_sent(truth())
    enough = listed + (1000 if statuses else 1000 * history)
    # Until a further listing of statuses has ended, since that is the only call that grows.
    while time.monotonic() < started + 6 * ROUND_SECONDS or statuses_sent(truth()) < enough:
        time.sleep(5)
        ours.scrape()
    rounds = (time.monotonic() - started) / ROUND_SECONDS
    cost, memory = (cpu_seconds(ours.process) - before) / rounds, peak_mib(ours.process)
    series = ours.count("swarmscope_(run|round|participant|straggler)_")
    assert "swarmscope_series_dropped 0" in ours.text() and series <= 50_000
    what = f"after {history} rounds, {cost * 1e3:.0f} ms a round and {series} series"
    judge(what, memory, memory < 100, "must be under 100", " MiB")
    lab.stop_all()
    return cost


def statuses_sent(truth: dict) -> int:
    (calls,) = (call for name, call in truth["rpc"].items() if name.endswith("SwarmTaskStatuses"))
    return calls["messages"]


def clients(lab: Lab) -> None:
    """500 scrapers beside 200 connections that never finish their request"""
    address, _ = lab.manager("--nodes 1000 --rounds 10 --live-rounds 999 --latest-statuses-only")
    for role, flags in (("node", []), ("hub of 1,000", ["--manta.address", address])):
        ours = swarmscope(lab, *flags, env=lab.gpus())
        wait_for_log(ours.process, "manta: up" if flags else "gpu: up")
        for encoding in ("gzip", "identity"):
            host, port = ours.address.split(":")
            stalled = [socket.create_connection((host, int(port))) for _ in range(200)]
            for connection in stalled:
                connection.sendall(b"GET /metrics HTTP/1.1\r\n")
            load = ["wrk", "-t1", "-c500", "-d9s", "--timeout=9s", f"-HAccept-Encoding: {encoding}"]
            report = subprocess.check_output([*load, f"http://{ours.address}/metrics"], text=True)
            count, memory = re.findall(r"(\d+) requests in", report)[0], peak_mib(ours.process)
            is_clean = "errors" not in report and "Non-2xx" not in report
            what = f"{role}, {encoding}: {count} scrapes, {'no' if is_clean else 'SOME'} errors"
            judge(what, memory, is_clean and memory < 64, "must be under 64", " MiB")


def series(lab: Lab) -> None:
    """series on a node and on a hub"""
    for cpus, gpus in ((8, 1), (128, 8)):
        env = lab.gpus(f"[system]\ncount = {gpus}\n", f"gpus{gpus}")
        flags = inputs.host_tree(lab.folder, cpus)
        ours = swarmscope(lab, *flags, env=env)
        eventually(lambda one=ours: one.count("swarmscope_gpu_sm_activity"))
        parts = f"{ours.count('node_cpu')} of CPUs, {ours.count('swarmscope_gpu_')} of GPUs"
        print(f"  {cpus} CPUs and {gpus} GPUs: {ours.count()} series; {parts}")
    for nodes in (10, 1000, 10_000):
        flags = f"--nodes {nodes} --rounds 3 --live-rounds 99 --round-seconds 600"
        address, _ = lab.manager(flags)
        ours = swarmscope(lab, *ONLY_SOURCES, "--manta.address", address, "--limits.series=999999")
        wait_for_log(ours.process, "manta: up", 600)
        count, memory = ours.count("swarmscope_participant"), peak_mib(ours.process)
        print(f"  a hub of {nodes}: {count} series of participants, {memory:.0f} MiB")
