"""`why` on the files of a very large job."""

import json
import os
import random
import sys
import time

from harness import ROOT, Lab
from measure import judge

sys.path.append(str(ROOT / "python/probe"))
from swarmscope_probe.folders import Folder  # noqa: E402
from swarmscope_probe.ledger import DATA, FORWARD, PHASES, READINGS, ROW, WAITING, Ledger  # noqa: E402
from swarmscope_probe.rank_file import RankFile  # noqa: E402

RANKS, STEPS, SLOW_RANK, LAG = 4096, 86_400, 1234, 0.2
NO_READINGS = [0.0] * len(READINGS)
LINE = {"phase": "forward", "share": 0.05, "source": "x" * 60, "callers": ["main", "train", "step"]}
HOT_LINES = [{**LINE, "line": f"model.py:{n} in forward", "callee": "y" * 40} for n in range(10)]


def kept_steps() -> list[int]:
    ledger = Ledger()
    for _ in range(STEPS):
        ledger.end_step(NO_READINGS)
    rows = ledger.rows()
    return [int.from_bytes(rows[at : at + 8], "little") for at in range(0, len(rows), ROW.size)]


def ranks(lab: Lab) -> None:
    """`why` on 4,096 ranks of a day-long job, of which one is slow"""
    folder, steps, jitter = lab.folder / "ranks/job", kept_steps(), random.Random(1)
    folder.mkdir(parents=True)
    opened = Folder.open_root(str(folder))
    for rank in range(RANKS):
        ledger, rows = Ledger(), []
        for before, now in zip([0, *steps], steps, strict=False):
            data = jitter.uniform(0, 0.02) + LAG * (rank == SLOW_RANK)
            for phase, seconds in ((DATA, data), (FORWARD, 0.7), (WAITING, 0.3 - data)):
                ledger.totals[phase] += seconds * (now - before)
            ledger.steps = now - 1
            ledger.end_step(NO_READINGS)
            rows.append(ledger.recent[-1])
        identity = {"rank": rank, "world": RANKS, "hostname": f"node-{rank // 8}", "interval": 10}
        file = RankFile(opened, {**identity, "boot_id": "", "script": "train.py"})
        status = {"steps": STEPS, "seconds": STEPS, "ending": "exited", "hot_lines": HOT_LINES}
        status["totals"] = dict(zip(PHASES, ledger.totals, strict=False))
        for _ in range(2):
            file.write(status, b"".join(rows))
        os.close(file.descriptor)
    started = time.monotonic()
    process = lab.start(lab.binary, "why", "--ranks.dir", folder.parent, "--format=json")
    usage = os.wait4(process.pid, 0)[2]
    seconds, mib = time.monotonic() - started, usage.ru_maxrss / 1024
    (named,) = json.loads(process.log.read_text())["stragglers"]
    assert (named["participant"], named["causes"]) == (str(SLOW_RANK), ["data_loading"])
    cpu = f"time, of which {usage.ru_utime + usage.ru_stime:.2f} s on a CPU"
    judge(cpu, seconds, seconds < 2, "must be under 2", " s")
    judge("memory", mib, mib < 200, "must be under 200", " MiB")
