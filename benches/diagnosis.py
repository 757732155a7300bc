"""Scores TraceML on the scoreboard's slowdowns, and PyTorch's flight recorder on its hangs.

Every tool gets the same jobs, all with plain DDP, which both peers are made for. swarmscope is
scored by the scoreboard's rules: the verdict, the cause, the ranks and the line. A peer is asked
for less, and is never wrong for keeping silent.

TraceML, by the primary diagnosis in its summary:
right:        it gives the planted ranks, and the nearest diagnosis that it has for the cause.
              For a healthy job it gives no straggler and no overhead.
wrong:        it calls an innocent rank a straggler, or blames a phase that is not at fault.
cannot tell:  anything else, such as "no clear bottleneck" for a job that has one.

The flight recorder, by the first fault that `torchfrtrace` finds in the dumps of all ranks:
right:        its missing ranks are the planted ones, or it sees that ranks are in different
              collectives, whichever it calls the culprit. It need give no cause and no line.
wrong:        it calls an innocent rank missing, or sees different collectives where there are none.
cannot tell:  it names only some of them, or nobody.
"""

import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from cases import Case, all_cases
from harness import ROOT, Lab, eventually, free_port
from measure import MISSED, judge
from runner import ENVIRONMENT, TORCH_BIN, Runner
from score import CANNOT_TELL, RIGHT, WRONG, score

JOB = ROOT / "benches/diagnosis_job.py"
SLOWDOWNS = ["slow_loader", "one_slow_worker", "own_loader", "slow_forward", "slow_backward"]
SLOWDOWNS += ["two_slow", "slow_logger", "all_loaders_slow", "all_workers_slow", "all_loggers_slow"]
SLOWDOWNS += ["uneven", "collects", "cliff", "healthy_ddp"]
HANGS = ["stuck", "two_stuck", "all_stuck", "spins", "worker_hangs", "fewer_batches"]
HANGS += ["extra_barrier", "skips_batch", "weights_hang", "evaluates_for_ever"]
# TraceML's diagnoses that fit each cause. STRAGGLER is a slow rank whose phase it cannot name.
FITTING = {
    "data_loading": {"INPUT_STRAGGLER", "INPUT_BOUND"},
    "compute": {"COMPUTE_STRAGGLER", "STRAGGLER"},
    "other_code": {"STRAGGLER", "RESIDUAL_HEAVY"},
    "garbage_collection": {"RESIDUAL_HEAVY"},
}
# TraceML's diagnoses for a job with nothing amiss.
ALL_CLEAR = {"COMPUTE_BOUND", "NO_CLEAR_PERFORMANCE_BOTTLENECK"}
# A mark, and what the tool said.
Score = tuple[str, str]


def diagnosis(lab: Lab) -> None:
    """Planted slowdowns against TraceML, and planted hangs against the flight recorder."""
    # The scoreboard reads these variables when it is imported, so it gets a process of its own.
    env = {"TORCH_BIN": str(ROOT / "target/bench/torch/bin"), "SWARMSCOPE_BINARY": str(lab.binary)}
    if subprocess.run([sys.executable, __file__], env=os.environ | env).returncode:
        MISSED.append("diagnosis")


def start(lab: Lab, case: Case, launcher: list, *arguments: str) -> subprocess.Popen:
    plan = json.dumps(case.plan | {"folder": str(lab.folder)})
    flags = ["--nproc-per-node", case.world, "--master-addr", "127.0.0.1"]
    flags += ["--master-port", free_port()]
    env = ENVIRONMENT | {"HOME": str(lab.folder)}
    return lab.start(*launcher, *flags, JOB, *arguments, plan, env=env, cwd=lab.folder)


def traceml(lab: Lab, case: Case) -> Score:
    launcher = [TORCH_BIN / "traceml", "run", "--logs-dir", lab.folder, "--run-name", "job"]
    process = start(lab, case, launcher, "--args", "traceml")
    assert process.wait() == 0, process.log.read_text()
    summary = json.loads((lab.folder / "job/final_summary.json").read_text())
    kind = summary["primary_diagnosis"]["kind"]
    assert kind != "INSUFFICIENT_STEP_TIME_DATA", "TraceML has not seen the job's steps"
    # TraceML's other diagnoses list the worst rank too, but do not blame it.
    named = set(summary["step_time"]["diagnosis"]["ranks"] if "STRAGGLER" in kind else ())
    said = f"{kind} {sorted(named) or ''}"
    if kind in ALL_CLEAR:
        return RIGHT if case.is_healthy else CANNOT_TELL, said
    # Residual time is all that it does not measure, so that diagnosis blames no phase.
    fits = kind in FITTING.get(case.cause, ())
    if not named <= set(case.ranks) or not (fits or kind in ("STRAGGLER", "RESIDUAL_HEAVY")):
        return WRONG, said
    return RIGHT if fits and named == set(case.ranks) else CANNOT_TELL, said


def recorder(lab: Lab, case: Case) -> Score:
    (dumps := lab.folder / "dumps").mkdir()
    # On gloo a timeout would end the job before its record was dumped.
    case = dataclasses.replace(case, plan=case.plan | {"timeout": 1800})
    process = start(lab, case, [TORCH_BIN / "torchrun"], "recorder")
    try:
        eventually(lambda: len(list(dumps.iterdir())) == case.world, 180)
    finally:
        process.terminate()
        process.wait()
    analysis = lab.start(TORCH_BIN / "torchfrtrace", dumps)
    assert analysis.wait() == 0, analysis.log.read_text()
    first = re.search(
        r"missing ranks: (.*)|Culprit rank \d+; .*?(\w+_MISMATCH)", analysis.log.read_text()
    )
    if first is None:
        return CANNOT_TELL, "nobody"
    if first[2]:
        # The recorder's culprit is whoever differs from the first dump that it happens to read.
        return RIGHT if case.cause in ("collective_mismatch", "out_of_data") else WRONG, first[2]
    named = set(map(int, re.findall(r"\d+", first[1])))
    said = f"missing {sorted(named)}"
    if not named <= set(case.plan["ranks"]):
        return WRONG, said
    return RIGHT if named == set(case.plan["ranks"]) else CANNOT_TELL, said


def compare(runner: Runner, peer: Callable[[Lab, Case], Score], names: list[str]) -> None:
    known = {case.name: case for case in all_cases(seed=0)}
    ours, theirs = Counter(), Counter()
    print(f"  {'case':26}{'planted on':14}{'swarmscope':13}{peer.__name__}")
    for name in names:
        case = dataclasses.replace(known[name], plan=known[name].plan | {"loop": "ddp"})
        own_mark, reason = score(case, runner.run(case))
        (folder := runner.folder / name).mkdir()
        peer_mark, said = peer(Lab(folder), case)
        ours[own_mark] += 1
        theirs[peer_mark] += 1
        where = f"{','.join(map(str, case.ranks)) or '-'} of {case.world}"
        print(f"  {name:26}{where:14}{own_mark:13}{peer_mark:13}{said}".rstrip(), flush=True)
        if reason:
            print(f"    swarmscope: {reason}")
    for tool, marks in (("swarmscope", ours), (peer.__name__, theirs)):
        print(
            f"  {tool}: " + ", ".join(f"{marks[one]} {one}" for one in (RIGHT, CANNOT_TELL, WRONG))
        )
    judge("swarmscope's wrong answers", ours[WRONG], not ours[WRONG], "must be none", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = Runner(Path(scratch))
        compare(jobs, traceml, SLOWDOWNS)
        compare(jobs, recorder, HANGS)
        jobs.close()
    sys.exit(bool(MISSED))
