"""Made-up jobs with their right answers, for the judge and for the rules alike."""

import random
from typing import NamedTuple

from made_up_jobs import ALL, STEPS, USUAL, Job


class Case(NamedTuple):
    """Findings are {cause: ranks}. `joined` is what the rules find, where they can tell less."""

    job: Job
    verdict: str
    findings: dict
    joined: dict | None = None
    joined_verdict: str | None = None


def slow(job, **findings):
    return Case(job, "slow", findings)


def hung(*ranks, steps=STEPS, status=None, **findings):
    return Case(Job(len(ranks), status=status or {}, stops=[ranks], steps=steps), "hung", findings)


def failed(*stops, status=None, **findings):
    return Case(Job(len(stops[0]), status=status or {}, stops=stops), "failed", findings)


def not_hung(*ranks, status=None):
    return Case(Job(len(ranks), status=status or {}, stops=[ranks]), "unknown", {})


def hot(function, share, phase="other", **more):
    line = {"phase": phase, "share": share, "line": f"t.py:7 in {function}", **more}
    return {"hot_lines": [line]}


def at(line, source="", idle=400, **more):
    place = f"t.py:{line} in main"
    return {"idle": idle, "line": place, "stack": [place], "source": source, **more}


def waits(call="gradients", **more):
    begun = {"batches": STEPS + 1, "backwards": STEPS + 1}
    return at(20, **{"phase": "waiting", "collective": call, **begun, **more})


def spins(begun, unfinished=None, source="loss.item()", **more):
    begun = begun if isinstance(begun, dict) else {"0@0": begun}
    counts = {"begun": begun, "unfinished": unfinished}
    return at(30, source, **{"is_busy": True, "collective": "gradients", **counts, **more})


def raised(error, idle=0, **more):
    return at(40, idle=idle, ending="failed", error=error, exit={"status": 1}, **more)


def killed(signal, idle=0, **seen):
    return {"idle": idle, "exit": {"status": -signal, "is_failure": True, "is_first": True, **seen}}


def at_random(part, seconds):
    """Each rank has up to that much more in each step."""
    return lambda step: {
        rank: {part: seconds * random.Random(f"{step} {rank}").random()} for rank in range(4)
    }


GPU = {"gpu": {"index": 0, "uuid": ""}}
ON_GPUS = {ALL: GPU}
LATE = {1: {"data": 0.3}}
EVALUATES = {"evaluation": 0.6}
NO_DATA = {"data": -USUAL["data"]}
PREFETCH = hot("main", 0.3, callee="queue.py get")
STAGE = {"transfers": 4 * STEPS, "losses": 0}
PIPELINE = {ALL: STAGE, 3: {"losses": STEPS}}
COMPILED = {ALL: {"graphs": 0.001}}
PAIRS = {n: {**GPU, "groups": [{"first": n // 2 * 2, "stride": 1, "size": 2}]} for n in range(6)}
COLLECTS = {"forward": 0.6, "garbage_collection": 0.6}
COMPILES = {"forward": 0.3, "compilation": 0.3, "graphs": 1}
LEAKS = {"memory": 4 << 20}

STUCK, STEPPING = at(5), {}
EXITED = {"ending": "exited", "stage": "exiting", "exit": {"status": 0}}
STOPPED = {"exit": {"status": -15, "was_asked": True}}
ABANDONED = raised("RuntimeError: gloo: Connection closed by peer", idle=1)
ABORTED = {**waits(idle=590), "exit": killed(6)["exit"]}
LAST_BATCH = {"has_loader_ended": True, "batches": STEPS, "backwards": STEPS}
JOINING = at(2, stage="joining")


def nan(step):
    return {"non_finite": {"first": step, "last": STEPS, "count": STEPS - step}}


SLOWDOWNS = {
    "healthy": Case(Job(), "healthy", {}),
    "one of two": slow(Job(2, LATE), data_loading=[1]),
    "two of eight": slow(
        Job(8, {2: {"checkpoint": 0.3}, 5: {"other": 0.2}}), checkpoint=[2], other_code=[5]
    ),
    "compute is three phases": slow(
        Job(3, {0: {"forward": 0.07, "backward": 0.07, "optimizer": 0.07, "data": 0.09}}),
        compute=[0],
    ),
    "just over a tenth": slow(Job(3, {1: {"data": 0.06}}), data_loading=[1]),
    "just under a tenth": Case(Job(3, {1: {"data": 0.05}}), "healthy", {}),
    "one machine's disk": slow(Job(6, dict.fromkeys((3, 4, 5), LATE[1])), data_loading=[3, 4, 5]),
    "most ranks": Case(
        Job(4, {n: {"forward": 0.3} for n in (1, 2, 3)}),
        "slow",
        {"compute": [1, 2, 3]},
        {},
        "unknown",
    ),
    "all starved alike": slow(Job(4, {ALL: {"data": 0.5}}), data_loading=[]),
    "evaluating alone": Case(Job(2, {0: EVALUATES}), "healthy", {}, {}, "unknown"),
    "evaluating and slow": slow(Job(3, {0: {**EVALUATES, "forward": 0.3}}), compute=[0]),
    "kept off the CPU": slow(Job(3, {1: {"forward": 0.6, "cpu_wait": 0.6}}), cpu_contention=[]),
    "equally slow workers": slow(
        Job(2, {0: {"workers": 0.7}, 1: {"data": 0.3, "workers": 0.8}}), data_loading=[]
    ),
    "one rank's slow workers": slow(
        Job(2, {0: {"workers": 0.2}, 1: {"data": 0.3, "workers": 0.8}}), data_loading=[1]
    ),
    "workers that are not timed": slow(Job(4, LATE, {ALL: {"workers": 2}}), data_loading=[]),
    "loading for all": slow(Job(3, {0: {"data": 0.3}, 1: NO_DATA, 2: NO_DATA}), data_loading=[]),
    "its own get_batch": slow(
        Job(4, {2: {"other": 0.3}}, {2: hot("get_batch", 0.4)}), data_loading=[2]
    ),
    "a slow logger": slow(Job(4, {0: {"other": 0.3}}, {0: hot("log", 0.4)}), other_code=[0]),
    "equally slow prefetchers": slow(Job(4, {1: {"other": 0.3}}, {1: PREFETCH}), data_loading=[]),
    "one slow prefetcher": slow(
        Job(4, {1: {"other": 0.3}}, {ALL: {"full_queue_share": 0.5}, 1: PREFETCH}), data_loading=[1]
    ),
    "hosts that load as slowly": slow(
        Job(4, {ALL: {"host_data": 0.31}, 1: {"data": 0.3, "host_data": 0.32}}, ON_GPUS),
        data_loading=[],
    ),
    "one host that loads slowly": slow(
        Job(4, {ALL: {"host_data": 0.02}, 1: {"data": 0.3, "host_data": 0.32}}, ON_GPUS),
        data_loading=[1],
    ),
    "hosts that launch as slowly": slow(
        Job(4, {ALL: {"host_forward": 0.49}, 1: {"forward": 0.3, "host_forward": 0.5}}, ON_GPUS),
        compute=[],
    ),
    "one slow GPU": slow(
        Job(4, {ALL: {"host_forward": 0.05}, 1: {"forward": 0.3}}, ON_GPUS), compute=[1]
    ),
    "hosts that log as slowly": slow(
        Job(4, {1: {"other": 0.3}}, {ALL: {**GPU, **hot("log", 0.4)}}), other_code=[]
    ),
    "a compiled pair": slow(
        Job(6, {**COMPILED, 2: {"forward": 0.3}, 3: {"forward": 0.3}}, PAIRS), compute=[]
    ),
    "one of a compiled pair": slow(
        Job(6, {**COMPILED, 2: {"forward": 0.3}, 3: {"data": 0.3, "host_data": 0.3}}, PAIRS),
        data_loading=[3],
    ),
    "one rank collects garbage": slow(
        Job(4, lambda step: {1: COLLECTS} if step % 4 == 0 else {}), garbage_collection=[1]
    ),
    "a rank of each machine collects": slow(
        Job(4, lambda step: {step % 8 // 2: COLLECTS} if step % 4 == 0 else {}),
        garbage_collection=[],
    ),
    "one machine recompiles": slow(Job(4, {2: COMPILES, 3: COMPILES}), recompilation=[2, 3]),
    "all recompile": slow(Job(4, {ALL: COMPILES}), recompilation=[]),
    "uneven batches": slow(Job(4, at_random("forward", 0.8)), uneven_batches=[]),
    "machines take turns": slow(
        Job(4, lambda step: {step % 2 * 2 + n: {"forward": 0.6} for n in (0, 1)}), uneven_batches=[]
    ),
    "uneven batches beside a slow rank": slow(
        Job(4, lambda step: {**at_random("forward", 0.3)(step), 3: {"data": 0.8}}), data_loading=[3]
    ),
    "slow from some step on": slow(
        Job(4, lambda step: LATE if step > 100 else {}), data_loading=[1]
    ),
    "communication": slow(Job(transfer=0.5), communication=[]),
    "a slow stage": slow(Job(4, {1: {"forward": 0.3}}, PIPELINE), pipeline_stage=[1]),
    "a stage that loads slowly": slow(Job(4, {0: {"data": 0.3}}, PIPELINE), data_loading=[0]),
    "an even pipeline": Case(Job(4, {}, PIPELINE, transfer=0.5), "healthy", {}, {}, "unknown"),
    "a CUDA graph hides the waits": Case(Job(4, {}, {ALL: {"replays": STEPS}}), "unknown", {}),
    "all slow down": slow(Job(4, lambda step: {ALL: {"forward": 0.3 * (step > 160)}}), slowdown=[]),
    "one rank leaks": Case(Job(4, {2: LEAKS}), "unknown", {"memory_growth": [2]}),
    "all leak": Case(Job(4, {ALL: LEAKS}), "unknown", {"memory_growth": []}),
    "a NaN spreads": Case(
        Job(4, {}, {ALL: nan(101), 3: nan(100)}), "diverged", {"non_finite_loss": [3]}
    ),
    "a NaN on all at once": Case(Job(4, {}, {ALL: nan(100)}), "diverged", {"non_finite_loss": []}),
}

HANGS = {
    "one stuck": hung(waits(), STUCK, waits(), stuck=[1]),
    "an endless loop": hung(at(5, is_busy=True), waits(), stuck=[0]),
    "the only rank": hung(STUCK, stuck=[0]),
    "two stuck alike": hung(waits(), STUCK, STUCK, stuck=[1, 2]),
    "two stuck apart": hung(waits(), STUCK, at(6), stuck=[]),
    "all stuck": hung(STUCK, STUCK, stuck=[]),
    "a mute rank": hung(waits(), at(5, interval=0), status=ON_GPUS, stuck=[1]),
    "behind on NCCL": hung(spins(8), spins(8), at(5, begun={"0@0": 7}), status=ON_GPUS, stuck=[2]),
    "busy and behind on NCCL": hung(spins(7, 0, "work()"), spins(8, 1), status=ON_GPUS, stuck=[0]),
    "a sleeper among spinners": hung(
        *[spins({}, idle=90)] * 3, at(5, idle=90), status=ON_GPUS, stuck=[3]
    ),
    "behind in a subgroup": hung(
        *(at(6, begun={"1@0": 5}), at(6, begun={"1@0": 5, "2@1": 4})),
        at(5, begun={"2@1": 3}),
        status=ON_GPUS,
        stuck=[],
    ),
    "the last of a subgroup": hung(
        at(6, begun={"1@0": 5}), at(5, begun={"1@0": 4}), status=ON_GPUS, stuck=[1]
    ),
    "the logger waits too": hung(
        spins(7, 1), spins(9, 3), spins(9, 3), status=ON_GPUS, device_or_network=[]
    ),
    "all spin in a read": hung(spins(8), spins(8), status=ON_GPUS, device_or_network=[]),
    "all in one collective": hung(waits(), waits(), device_or_network=[]),
    "a loader's worker": hung(
        waits(), at(5, phase="data", workers=2, worker={"seconds": 400, **at(9)}), loader_worker=[1]
    ),
    "no room for a batch": hung(
        waits(), at(5, phase="data", workers=2, shared_memory_free=0), shared_memory=[]
    ),
    "out of batches": hung(waits(), waits(), waits("barrier", **LAST_BATCH), out_of_data=[2]),
    "asleep after its last batch": hung(waits(), at(5, **LAST_BATCH), stuck=[1]),
    "exited early": hung(waits(), waits(), EXITED, out_of_data=[2]),
    "another collective": hung(waits("broadcast"), waits(), collective_mismatch=[0]),
    "the odd one out": hung(
        waits("barrier"), waits("barrier"), waits("broadcast"), collective_mismatch=[2]
    ),
    "two against two": hung(
        *[waits("barrier")] * 2, *[waits("broadcast")] * 2, collective_mismatch=[]
    ),
    "a skipped backward": hung(
        *(waits(), waits("broadcast")),
        waits("barrier", has_loader_ended=True, backwards=STEPS),
        collective_mismatch=[2],
    ),
    "another collective on NCCL": hung(
        spins(8, 1), spins(8, 1, collective="broadcast"), status=ON_GPUS, collective_mismatch=[1]
    ),
    "hosts ahead of a GPU that hangs": hung(
        spins(8, 1), spins(10, 3, collective="broadcast"), status=ON_GPUS, device_or_network=[]
    ),
    "all receive": hung(waits("recv"), waits("recv"), collective_mismatch=[]),
    "groups that cross": hung(
        waits("all_reduce", begun={"1@0": 5, "2@0": 4}),
        waits("all_reduce", begun={"1@0": 4, "2@0": 5}),
        collective_mismatch=[],
    ),
    "a rank never joins": hung(JOINING, at(1, stage="starting"), steps=0, start_up=[1]),
    "no rank reaches another": hung(JOINING, JOINING, steps=0, start_up=[]),
    "a thread at the exit": hung(EXITED, at(9, stage="exiting"), at_exit=[1]),
    "all in destroy_process_group": hung(*[at(9, stage="leaving")] * 2, at_exit=[]),
    "all computing": not_hung(*[at(5, is_busy=True)] * 2),
    "one compiles": not_hung(waits(), at(5, is_busy=True, is_compiling=True)),
    "all spin for a while": not_hung(*[spins(8, idle=90)] * 2, status=ON_GPUS),
    "a save in the background": not_hung(waits(idle=90), at(5, idle=90, is_saving=True)),
    "the last one finishing": not_hung(STUCK, EXITED, EXITED),
    "one still steps": not_hung(STEPPING, waits(), STUCK),
}

ENDS = {
    "ended well": Case(Job(stops=[[EXITED] * 4]), "healthy", {}),
    "an error": failed([STOPPED, ABANDONED, raised("ValueError: x"), STOPPED], exception=[2]),
    "an error, and aborted peers": failed(
        [killed(6, idle=1), STOPPED, raised("CUDA out of memory"), STOPPED], gpu_memory=[2]
    ),
    "an error on all": failed([raised("ValueError: x")] * 2, exception=[]),
    "killed, and a late error": failed([killed(9), raised("ValueError: x", idle=60)], signal=[0]),
    "killed, then the watchdog": failed(
        [waits(), killed(9)], [ABORTED, killed(9)], status=ON_GPUS, signal=[1]
    ),
    "killed, and aborted peers": failed(
        [killed(6, idle=1), STOPPED, killed(9), STOPPED], status=ON_GPUS, signal=[2]
    ),
    "killed, peer exits 1": failed(
        [killed(9), {"idle": 1, "exit": {"status": 1, "is_first": True, "is_failure": True}}],
        signal=[0],
    ),
    "killed unseen": failed([{"exit": {}}, ABANDONED], signal=[0]),
    "killed for memory": failed(
        [ABANDONED, {**killed(9, kills=1), "memory": {"earlier_kills": 0}}], host_memory=[1]
    ),
    "killed while the rest wait": failed([waits(), killed(9), waits()], signal=[1]),
    "exited while needed": failed([ABANDONED, EXITED], out_of_data=[1]),
    "all lose each other": failed([ABANDONED] * 2, device_or_network=[]),
    "the watchdog ends a hang": failed(
        *([waits(), STUCK], [ABORTED, at(5, idle=590)], [ABORTED, at(5, idle=591, **STOPPED)]),
        status=ON_GPUS,
        stuck=[1],
    ),
    # No hang was seen, since the late rank still moved.
    "the watchdog ends a wait": failed(
        [ABORTED, at(5, idle=0, seconds=710, phase="evaluation", **STOPPED)],
        status=ON_GPUS,
        stuck=[1],
    )._replace(joined={}),
    "all time out": failed(
        [waits(), waits()], [ABORTED, ABORTED], status=ON_GPUS, device_or_network=[]
    ),
    "stopped from outside": Case(Job(stops=[[STOPPED] * 4]), "stopped", {"signal": []}),
}

CASES = {**SLOWDOWNS, **HANGS, **ENDS}
