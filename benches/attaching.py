"""`why --pid` beside py-spy."""

import json
import statistics
import subprocess
import time

from harness import RIGS, ROOT, Lab, eventually, free_port
from measure import judge, ratio

RANKS, STUCK_RANK, TRIES = 16, 11, 5
TORCH_BIN = ROOT / "target/bench/torch/bin"


def attach(lab: Lab) -> None:
    """`why --pid` on 16 hung ranks, and `py-spy dump` on each in turn"""
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    job = [RIGS / "ddp_job.py", "--fault=data", f"--rank={STUCK_RANK}", "--at=5", "--delay=9999"]
    launcher = lab.start(TORCH_BIN / "torchrun", f"--nproc-per-node={RANKS}", *address, *job)
    command = [lab.binary, "why", "--pid", str(launcher.pid), "--format=json"]

    def hang() -> dict | None:
        answer = json.loads(subprocess.check_output(command))
        return answer if answer["verdict"] == "hung" else None

    answer = eventually(hang, 600)
    assert answer["findings"][0]["participants"] == [str(STUCK_RANK)], answer
    dumps = [["py-spy", "dump", "--pid", str(rank["pid"])] for rank in answer["ranks"]]
    own, peer = median_seconds([command]), median_seconds(dumps)
    judge(f"why takes, where py-spy takes {peer:.2f} s", own, own < 2, "must be under 2", " s")
    print(f"    exactly {own:.3f} s")
    ratio("sooner than py-spy", peer, own, must=1, aim=5)
    launcher.terminate()
    launcher.wait()


def median_seconds(commands: list[list]) -> float:
    def once() -> float:
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(TRIES))
