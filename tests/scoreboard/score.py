"""Runs jobs with planted troubles and healthy ones, and scores what `swarmscope why` says of each.

right:        the verdict, the cause, the ranks and the place are the planted ones.
cannot tell:  it is not right, but nothing false was said.
wrong:        it ever named an innocent rank or a false cause, or its last verdict was false.
"""

import argparse
import concurrent.futures
import dataclasses
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cases import all_cases
from runner import Runner

RIGHT, CANNOT_TELL, WRONG = "right", "cannot tell", "wrong"
# Jobs that mostly sleep, so that two CPUs are enough for all of them.
AT_ONCE = 3
MIN_RIGHT = 0.95
# The slowdowns whose promised saving is measured, and how far off it may be.
MENDED = [
    "slow_forward",
    "own_loader",
    "all_loaders_slow",
    "collects",
    "uneven",
    "cliff",
    "rare_logger",
]
SAVING_TOLERANCE = 0.2


def falsehood(case, answer):
    """What is untrue in an answer, be it a final one or not."""
    at_fault = {str(rank) for rank in case.plan["ranks"]} if case.ranks else set()
    for finding in answer["findings"]:
        # A job that shares two CPUs with others can truly be short of them.
        if finding["cause"] not in (case.cause, *case.also, "cpu_contention"):
            return f"false cause {finding['cause']}: {finding['detail']}"
        # Of ranks that all have a fault, the launcher may stop some before they show it.
        is_anybody = case.verdict == "failed" and len(case.plan["ranks"]) == case.world
        if not is_anybody and not set(finding["participants"]) <= at_fault:
            return f"innocent ranks: {finding['detail']}"
    return None


def shortfall(case, answer):
    """What a right answer has and this one lacks."""
    if answer["verdict"] != case.verdict:
        return f"verdict {answer['verdict']}: {answer['findings'][:1] or answer['remarks']}"
    if case.cause is None:
        return None
    finding = answer["findings"][0]
    is_placed = case.line in (finding["line"] or "") and case.says in finding["detail"]
    has_ranks = finding["participants"] == [str(rank) for rank in case.ranks]
    return None if finding["cause"] == case.cause and is_placed and has_ranks else str(finding)


def score(case, outcome):
    final = outcome.final
    if "misuse" in outcome.output or "the probe is off" in outcome.output or final is None:
        return WRONG, f"the probe failed: {outcome.output[-2000:]}"
    for answer in [*outcome.live, final]:
        if untruth := falsehood(case, answer):
            return WRONG, untruth
    is_short_of_cpus = any(one["cause"] == "cpu_contention" for one in final["findings"])
    if final["verdict"] not in (case.verdict, "unknown", "slow" if is_short_of_cpus else ""):
        return WRONG, shortfall(case, final)
    # A hang must be told while it lasts, and in the same way from then on.
    since = [at for at, one in enumerate(outcome.live) if one["verdict"] == "hung"][:1]
    held = outcome.live[since[0] if since else -1 :] if case.verdict == "hung" else []
    lack = next(filter(None, (shortfall(case, answer) for answer in [*held, final])), None)
    return (CANNOT_TELL, lack) if lack else (RIGHT, "")


def run_all(runner, cases, **options):
    """Yields each case with its outcome."""
    light = [case for case in cases if not (case.is_heavy or case.needs_torchrun)]
    # The longest start first.
    light.sort(key=lambda case: case.hang_after == 1)
    launched = [case for case in cases if case.needs_torchrun and not case.is_heavy]
    heavy = [case for case in cases if case.is_heavy]
    for group, at_once in ((light, AT_ONCE), (launched, 2), (heavy, 1)):
        with concurrent.futures.ThreadPoolExecutor(at_once) as pool:
            yield from zip(
                group, pool.map(lambda one: runner.run(one, **options), group), strict=True
            )


def run_guarded_if_healthy(runner, cases):
    """A healthy shape that the guard ends is no longer healthy, and so scores as wrong."""
    guarded = [case for case in cases if case.is_healthy and case.hang_after == 1]
    yield from run_all(runner, [case for case in cases if case not in guarded])
    if guarded:
        guard = Runner(runner.folder / "guarded", ["--on-hang=end", "--ranks.hang-after=1s"])
        yield from run_all(guard, guarded)
        guard.close()


def scoreboard(runner, cases, args):
    counts = {True: Counter(), False: Counter()}
    for case, outcome in run_guarded_if_healthy(runner, cases):
        mark, reason = score(case, outcome)
        counts[case.is_healthy][mark] += 1
        shape = f"{case.plan['loop']}, {case.world} ranks"
        print(f"{mark:12} {case.name:34} {shape:34} {reason}".rstrip(), flush=True)
        if args.verbose:
            for finding in (outcome.final or {}).get("findings", []):
                print(f"    {finding['detail']}\n    Try: {finding['advice']}.")
    for is_healthy, title in ((False, "troubles"), (True, "healthy shapes")):
        own = counts[is_healthy]
        print(
            f"{own.total()} {title}: "
            + ", ".join(f"{own[one]} {one}" for one in (RIGHT, CANNOT_TELL, WRONG))
        )
    both = counts[True] + counts[False]
    return not both[WRONG] and all(
        own[RIGHT] >= MIN_RIGHT * own.total() for own in (counts[False], both)
    )


def healthy_runs(runner, count, seed):
    """Half of them beside three busy loops. Only an accusation fails."""
    shapes = (
        case for own in range(seed, seed + count) for case in all_cases(own) if case.is_healthy
    )
    shapes = [case for case in shapes if not case.needs_torchrun and case.plan["loop"] != "nccl"][
        :count
    ]
    accused = 0
    for title, cases, loops in (("idle", shapes[::2], 0), ("busy", shapes[1::2], 3)):
        busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(loops)]
        verdicts = Counter()
        try:
            for case, outcome in run_all(runner, cases, asks_while_live=False):
                findings = outcome.final["findings"]
                verdicts[
                    " ".join([outcome.final["verdict"], *(one["cause"] for one in findings)])
                ] += 1
                if named := [one["detail"] for one in findings if one["participants"]]:
                    accused += 1
                    print(f"{case.name}, seed {case.plan['seed']}: {named}", flush=True)
        finally:
            for loop in busy:
                loop.kill()
                loop.wait()
        print(f"{len(cases)} runs on the {title} machine: {dict(verdicts)}", flush=True)
    print(f"a rank was accused in {accused} of {len(shapes)}")
    return accused == 0


def step_seconds(outcome):
    """By the job's own clock. Ranks that print at once share a line, so lines are not parsed."""
    return float(re.search(r'"step": ([\d.e-]+)', outcome.output)[1])


def savings(runner, cases):
    """Runs each job again without its fault, and compares the jobs' own clocks."""
    errors = []
    for case in (case for case in cases if case.name in MENDED):
        # Uneven batches are fixed by sharing each step's same work equally among the ranks.
        fix = {"fault": "evened" if case.name == "uneven" else "none"}
        fixed = dataclasses.replace(case, plan=case.plan | fix)
        before, after = (runner.run(one, asks_while_live=False) for one in (case, fixed))
        promised, measured = (
            before.final["findings"][0]["share"],
            1 - step_seconds(after) / step_seconds(before),
        )
        errors.append(abs(promised / measured - 1))
        print(
            f"{case.name:20} promised {promised:.1%}, got {measured:.1%}: {errors[-1]:.1%} off",
            flush=True,
        )
    return max(errors) <= SAVING_TOLERANCE


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="only these cases")
    parser.add_argument(
        "--seed", type=int, default=0, help="varies the ranks, the sizes and the loops"
    )
    parser.add_argument(
        "--healthy", type=int, metavar="N", help="only count accusations in N healthy runs"
    )
    parser.add_argument(
        "--savings", action="store_true", help="only compare promised savings with real ones"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the jobs' files there")
    parser.add_argument("--verbose", action="store_true", help="print the findings")
    args = parser.parse_args()
    cases = [case for case in all_cases(args.seed) if case.name in args.names or not args.names]
    if unknown := set(args.names) - {case.name for case in cases}:
        parser.error(f"no such case: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as temporary:
        runner = Runner((args.keep or Path(temporary)).resolve())
        if args.healthy:
            has_passed = healthy_runs(runner, args.healthy, args.seed)
        else:
            has_passed = savings(runner, cases) if args.savings else scoreboard(runner, cases, args)
        runner.close()
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main()
