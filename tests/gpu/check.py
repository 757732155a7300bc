"""Checks the rank probe on one GPU: that jobs are unharmed, that faults on NCCL are named, and
what it costs. `--device cpu` rehearses the same jobs on gloo, which proves nothing about a GPU.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cases import Case
from launch import Launcher, NoResult, result_of
from runner import BINARY, ROOT
from score import RIGHT, score

LOOPS = ["forked_workers", "amp", "compiled", "reduce_overhead", "graph"]
NEED_A_GPU = {"reduce_overhead", "graph", "slow_in_graph"}
COST_RUNS = 3
LEFT_OUT = """This was a rehearsal on the CPU, and proves nothing about a GPU. It left out:
- reduce_overhead, graph and slow_in_graph, since they need CUDA graphs;
- CUDA events and their cost, pinned memory, float16, and Inductor's kernels;
- NCCL and its watchdog: the ranks used gloo, which waits on the host and raises at a timeout;
- the GPU's memory: out_of_memory asked the host for too much."""


def faults(device):
    """Rank 1 has the fault. The answers are scored as the scoreboard's are."""

    def case(name, verdict, cause=None, **rest):
        plan = {"fault": name, "ranks": (1,)}
        return Case(name, 2, plan, verdict, cause, (1,) if cause else (), **rest)

    stuck = {"line": "read_from_dead_server"}
    memory = "gpu_memory" if device == "cuda" else "host_memory"
    # Setting up NCCL takes seconds, which must not count as a hang.
    brief, usual = {"hang_after": 10}, {"hang_after": 60}
    return [
        case("healthy", "healthy", **usual),
        case("slow_data", "slow", "data_loading", line="__getitem__", **usual),
        case("slow_kernel", "slow", "compute", **usual),
        case("stuck", "hung", "stuck", **stuck, **brief),
        case("mismatch", "hung", "collective_mismatch", says="`barrier`", **brief),
        case("timeout", "failed", "stuck", says="timed out", **stuck, **usual),
        case("nan", "diverged", "non_finite_loss", says="in step 12", **usual),
        case("out_of_memory", "failed", memory, line="in forward", **usual),
        case("slow_in_graph", "unknown", **usual),
    ]


def blindness(launcher, answer, output):
    """A job that the probe has not timed is unharmed, but proves nothing."""
    if answer is None or "the probe is off" in output:
        return f"the probe did not stay in the job: {output[-2000:]}"
    if launcher.device == "cuda" and answer["gpu_hours"] is None:
        return "the probe did not find the GPU"
    return None


def check_unharmed(launcher, loop):
    # The probe's run comes first, so that the compiler's cache is empty under it.
    outcome = launcher.probed(loop, ["one_rank.py", loop])
    plain = result_of(launcher.plain(f"{loop}-plain", ["one_rank.py", loop]), "without the probe")
    probed = result_of(outcome.output, "only with the probe")
    if probed != plain:
        return "harmed", f"{probed} with the probe, and {plain} without"
    if lack := blindness(launcher, outcome.final, outcome.output):
        return "failed", lack
    if outcome.final["verdict"] not in ("healthy", "slow", "unknown"):
        return "failed", f"the job ended well, but its verdict is {outcome.final['verdict']}"
    return "unharmed", f"the same {len(plain['losses'])} losses, bit for bit"


def check_fault(launcher, case):
    outcome = launcher.probed(case.name, ["two_ranks.py", case.name], case)
    if lack := blindness(launcher, outcome.final, outcome.output):
        return "failed", lack
    mark, reason = score(case, outcome)
    details = [finding["detail"] for finding in outcome.final["findings"]]
    return mark, reason or " ".join([f"{outcome.final['verdict']}.", *details[:1]])


def measure_cost(launcher, _):
    runs = []
    for number in range(COST_RUNS):
        name = f"cost{number}"
        output = launcher.plain(name, ["cost.py", launcher.ranks_folder(name)])
        runs.append(result_of(output, "while the cost was measured"))
        if lack := blindness(launcher, launcher.ask(name), output):
            return "failed", lack
    lines = []
    for shape in runs[0]:
        step, noise, added = (sorted(run[shape][key] for run in runs) for key in runs[0][shape])
        lines.append(
            f"{shape}: {statistics.median(added):.0f} µs ({added[0]:.0f} to {added[-1]:.0f}) added"
            f" to a step of {statistics.median(step):.0f}; two turns without the probe differ by up"
            f" to {noise[-1]:.0f}"
        )
    return "measured", "\n    ".join([f"the median of {COST_RUNS} runs", *lines])


def describe_machine(device):
    """Ends the program if the checks cannot run here."""
    try:
        import torch
    except ImportError:
        sys.exit(f"{sys.executable} has no PyTorch. Set PYTHON to a Python that has it.")
    if device == "cpu":
        return f"torch {torch.__version__} on the CPU, as a rehearsal"
    if not torch.cuda.is_available() or not torch.distributed.is_nccl_available():
        sys.exit(
            f"torch {torch.__version__} finds no GPU here, or has no NCCL, so nothing was checked."
            " Use a machine with a GPU and a CUDA build of PyTorch, or rehearse with --device cpu."
        )
    nccl = ".".join(map(str, torch.cuda.nccl.version()))
    return f"torch {torch.__version__} with NCCL {nccl} on {torch.cuda.get_device_name(0)}"


def main():
    parser = argparse.ArgumentParser(prog="tests/gpu/run.sh [BINARY]", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these checks")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the files")
    parser.add_argument("--seconds", type=int, default=560, help="when to give up on the rest")
    parser.add_argument("--build", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    checks = {loop: (check_unharmed, loop) for loop in LOOPS} | {"cost": (measure_cost, None)}
    checks |= {case.name: (check_fault, case) for case in faults(args.device)}
    names = [name for name in checks if args.device == "cuda" or name not in NEED_A_GPU]
    if unknown := set(args.only or ()) - set(names):
        parser.error(f"cannot run {', '.join(unknown)}; choose from {', '.join(names)}")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists; give --keep a new folder")
    print(describe_machine(args.device), flush=True)
    if args.build:
        if (
            not shutil.which("cargo")
            or subprocess.run(["cargo", "build", "--locked"], cwd=ROOT).returncode
        ):
            sys.exit("cargo could not build swarmscope. Give a built one as the first argument.")
    if not (BINARY.is_file() and os.access(BINARY, os.X_OK)):
        sys.exit(f"{BINARY} is not a program. Give swarmscope's path as the first argument.")
    marks = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        launcher = Launcher((args.keep or Path(temporary)).resolve(), args.device, args.seconds)
        for name in args.only or names:
            check, subject = checks[name]
            try:
                mark, reason = check(launcher, subject)
            except NoResult as error:
                mark, reason = "failed", str(error)
            marks[mark] += 1
            print(f"{mark:12} {name:16} {reason}", flush=True)
    print(
        ", ".join(f"{count} {mark}" for mark, count in marks.items()), f"in {launcher.age():.0f} s"
    )
    if args.device == "cpu":
        print(LEFT_OUT)
    sys.exit(0 if set(marks) <= {"unharmed", "measured", RIGHT} else 1)


if __name__ == "__main__":
    main()
