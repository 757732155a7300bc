"""The scoreboard's jobs and their right answers. A seed varies the ranks, the size and the loop."""

import dataclasses
import random

LOOPS = ["ddp", "accumulate", "by_hand", "batch_norm", "fsdp"]
# For faults whose answer speaks of DDP's own all-reduce or counts backward passes.
DDP_LOOPS = ["ddp", "saves"]


@dataclasses.dataclass
class Case:
    name: str
    world: int
    # The job's `Plan`.
    plan: dict
    verdict: str
    cause: str | None = None
    # The ranks that the finding must name, a part of its line, and a part of its detail.
    ranks: tuple = ()
    line: str = ""
    says: str = ""
    # Further causes that are true of this job, and that may be found.
    also: tuple = ()
    # The case shows only under a real launcher, or an `exec` of the job's own.
    needs_torchrun: bool = False
    # The case needs the CPUs to itself.
    is_heavy: bool = False
    small_disk: str = ""
    memory_limit: int = 0
    threads: int = 1
    hang_after: int = 1

    @property
    def is_healthy(self):
        return self.verdict == "healthy"


class Maker:
    def __init__(self, seed):
        self.seed, self.cases = seed, []

    def add(
        self, name, verdict, cause=None, *, who="one", plan=None, loops=LOOPS, world=None, **rest
    ):
        """`who` has the fault: one rank, two, or all. They are named, unless all have it."""
        chance = random.Random(f"{self.seed} {name}")
        world = world or chance.choice([2, 2, 3] if who != "two" else [3, 4])
        count = {"one": 1, "two": 2, "all": world}[who]
        ranks = tuple(sorted(chance.sample(range(world), count)))
        varied = {"size": round(chance.uniform(0.04, 0.09), 3), "at": chance.randint(10, 16)}
        varied |= {"loop": chance.choice(loops), "seed": self.seed, "ranks": ranks}
        plan = {"fault": name, **varied, **(plan or {})}
        named = rest.pop("ranks", () if who == "all" or cause is None else tuple(plan["ranks"]))
        self.cases.append(Case(name, world, plan, verdict, cause, named, **rest))

    def variant(self, name, fault, *answer, plan=None, **rest):
        self.add(name, *answer, plan={"fault": fault, **(plan or {})}, **rest)


def slowdowns(make):
    add, variant, slow = make.add, make.variant, "slow"
    add("slow_loader", slow, "data_loading", line="__getitem__")
    add("slow_forward", slow, "compute", line="in forward")
    add("slow_backward", slow, "compute", loops=["ddp", "by_hand"], says="(backward)")
    variant("two_slow", "slow_forward", slow, "compute", who="two", line="in forward")
    add(
        "slow_from_then_on",
        slow,
        "compute",
        plan={"at": 25, "steps": 50},
        says="since step 25",
        also=("slowdown",),
    )
    add("own_loader", slow, "data_loading", loops=DDP_LOOPS, line="get_batch")
    add("slow_logger", slow, "other_code", line="log_metrics")
    add("rare_logger", slow, "other_code", plan={"steps": 50}, line="log_metrics")
    add("slow_saves", slow, "checkpoint")
    add("ring", slow, "data_loading", world=3, loops=["ddp"])
    variant(
        "one_slow_worker",
        "slow_loader",
        slow,
        "data_loading",
        plan={"workers": 1, "size": 0.1},
        loops=DDP_LOOPS,
    )
    variant(
        "one_slow_prefetch",
        "slow_prefetch",
        slow,
        "data_loading",
        plan={"size": 0.1},
        loops=DDP_LOOPS,
    )
    starved = {"verdict": slow, "cause": "data_loading", "who": "all"}
    variant("all_loaders_slow", "slow_loader", **starved)
    variant(
        "a_quarter_on_data",
        "slow_loader",
        plan={"size": 0.02, "work": 0.05},
        loops=DDP_LOOPS,
        **starved,
    )
    variant(
        "all_workers_slow",
        "slow_loader",
        plan={"workers": 1, "size": 0.08},
        loops=DDP_LOOPS,
        **starved,
    )
    variant("all_own_loaders", "own_loader", loops=DDP_LOOPS, line="get_batch", **starved)
    add("slow_prefetch", plan={"size": 0.08}, loops=DDP_LOOPS, line="in_background", **starved)
    add("tokenizes", line="tokenize", **starved)
    variant(
        "alone_and_starved", "own_loader", world=1, loops=["alone"], line="get_batch", **starved
    )
    variant("all_loggers_slow", "slow_logger", slow, "other_code", who="all", line="log_metrics")
    variant("all_saves_slow", "slow_saves", slow, "checkpoint", who="all")
    add(
        "uneven",
        slow,
        "uneven_batches",
        who="all",
        plan={"steps": 60},
        loops=["ddp", "by_hand", "fsdp"],
    )
    add("collects", slow, "garbage_collection", who="all", plan={"steps": 50, "size": 0.1})
    add("drift", slow, "slowdown", who="all", plan={"steps": 50}, says="gradually")
    add(
        "cliff",
        slow,
        "slowdown",
        who="all",
        plan={"steps": 50, "at": 28},
        says="at once from step 28",
    )
    heavy = {"who": "all", "world": 2, "loops": ["ddp"], "is_heavy": True}
    add("large_gradients", slow, "communication", plan={"steps": 30}, **heavy)
    add("recompiles", slow, "recompilation", plan={"steps": 14}, line="in forward", **heavy)
    add(
        "many_threads",
        slow,
        "cpu_contention",
        plan={"steps": 12},
        says="too many threads",
        needs_torchrun=True,
        threads=8,
        **heavy,
    )
    add("long_stage", slow, "pipeline_stage", world=3, loops=["pipeline"], plan={"steps": 20})
    last_stage = {"steps": 20, "ranks": (2,)}
    add("long_loss", slow, "pipeline_stage", world=3, loops=["pipeline"], plan=last_stage)
    for loop in ("tensor_parallel", "compiled_tensor_parallel"):
        plan = {"steps": 20, "size": 0.12}
        variant(
            f"slow_in_{loop}",
            "slow_forward",
            slow,
            "compute",
            world=4,
            loops=[loop],
            plan=plan,
            is_heavy=True,
        )
    add(
        "joins_late",
        slow,
        "start_up",
        plan={"size": 15},
        line="upload",
        hang_after=60,
        needs_torchrun=True,
        world=2,
    )


def trouble_ahead(make):
    make.add(
        "nan",
        "diverged",
        "non_finite_loss",
        loops=["ddp", "by_hand"],
        plan={"at": 20},
        says="in step 20",
    )
    make.add(
        "leaks",
        "unknown",
        "memory_growth",
        plan={"size": 5e6, "work": 0.08},
        says="would have reached",
    )


def hangs(make):
    add, variant, hung = make.add, make.variant, "hung"
    dead_server = {"line": "read_from_dead_server"}
    add("stuck", hung, "stuck", **dead_server)
    variant("two_stuck", "stuck", hung, "stuck", who="two", **dead_server)
    variant("all_stuck", "stuck", hung, "stuck", who="all", **dead_server)
    variant("stuck_alone", "stuck", hung, "stuck", world=1, loops=["alone"], **dead_server)
    variant("stuck_stage", "stuck", hung, "stuck", world=3, loops=["pipeline"], **dead_server)
    variant(
        "stuck_in_subgroups",
        "stuck",
        hung,
        "stuck",
        world=4,
        loops=["tensor_parallel"],
        **dead_server,
    )
    add("spins", hung, "stuck", world=2, line="in spin", is_heavy=True)
    add("holds_interpreter", hung, "stuck", says="no longer reports")
    add("worker_hangs", hung, "loader_worker", plan={"workers": 1}, loops=DDP_LOOPS, **dead_server)
    add("fewer_batches", hung, "out_of_data", loops=DDP_LOOPS, says="`barrier`")
    add(
        "extra_barrier",
        hung,
        "collective_mismatch",
        loops=DDP_LOOPS,
        line="hang_or_die",
        says="`barrier`",
    )
    add(
        "skips_batch",
        hung,
        "collective_mismatch",
        loops=DDP_LOOPS,
        plan={"steps": 20},
        says="skipped",
    )
    add("weights_hang", hung, "start_up", **dead_server)
    add("never_joins", hung, "start_up", needs_torchrun=True, world=2, **dead_server)
    add("never_imports", hung, "start_up", needs_torchrun=True, world=2, **dead_server)
    add(
        "thread_stays",
        hung,
        "at_exit",
        needs_torchrun=True,
        world=2,
        plan={"steps": 12},
        says="uploader",
        **dead_server,
    )
    timed_out = {"says": "timed out", "hang_after": 60}
    variant(
        "stuck_until_timeout",
        "stuck",
        "failed",
        "stuck",
        plan={"timeout": 3},
        **dead_server,
        **timed_out,
    )
    add("evaluates_for_ever", "failed", "stuck", plan={"timeout": 3}, loops=DDP_LOOPS, **timed_out)
    for fault, cause in (
        ("extra_barrier", "collective_mismatch"),
        ("fewer_batches", "out_of_data"),
    ):
        variant(
            f"{fault}_until_timeout",
            fault,
            "failed",
            cause,
            plan={"timeout": 3},
            loops=DDP_LOOPS,
            **timed_out,
        )


def deaths(make):
    add, variant, failed = make.add, make.variant, "failed"
    worker = {"plan": {"workers": 1}, "loops": DDP_LOOPS}
    add("wrong_shape", failed, "exception", line="in forward", says="cannot be multiplied")
    variant(
        "all_raise", "raises", failed, "exception", who="all", line="hang_or_die", says="KeyError"
    )
    add("raises_and_tidies_up", failed, "exception", line="hang_or_die", says="KeyError")
    add("exits", failed, "exception", says="status 3")
    add("checked_nan", failed, "exception", says="loss is NaN", also=("non_finite_loss",))
    add("weights_missing", failed, "exception", line="in main", says="FileNotFoundError")
    add(
        "import_error",
        failed,
        "exception",
        needs_torchrun=True,
        world=2,
        says="ModuleNotFoundError",
    )
    add("bad_sample", failed, "loader_worker", line="go_wrong", says="000080.jpg", **worker)
    add("worker_killed", failed, "loader_worker", says="SIGKILL", **worker)
    add("segfault", failed, "signal", line="in forward", says="SIGSEGV")
    add("killed", failed, "signal", says="SIGKILL")
    add("terminated", failed, "signal", needs_torchrun=True, world=2, says="SIGTERM")
    add("fewer_batches_then_exit", failed, "out_of_data", loops=DDP_LOOPS)
    add("gpu_full", failed, "gpu_memory", line="in forward")
    add("asks_too_much", failed, "host_memory", line="hang_or_die")
    plan = {"size": 2e7, "steps": 200}
    variant(
        "out_of_memory",
        "leaks",
        failed,
        "host_memory",
        plan=plan,
        needs_torchrun=True,
        world=2,
        memory_limit=1_400_000_000,
        says="grew by",
        also=("memory_growth", "other_code"),
    )
    add("fills_disk", failed, "disk_full", small_disk="small", line="hang_or_die")
    add("large_batches", failed, "shared_memory", small_disk="/dev/shm", ranks=(), **worker)
    add(
        "stopped",
        "stopped",
        "signal",
        needs_torchrun=True,
        world=2,
        ranks=(),
        plan={"steps": 5000},
        says="SIGTERM",
    )


def on_stand_in_gpus(make):
    def add(fault, *answer, plan=None, **rest):
        make.variant(
            f"gpu_{fault}".replace("gpu_gpu", "gpu"),
            fault,
            *answer,
            loops=["nccl"],
            plan=plan,
            **rest,
        )

    add("slow_gpu", "slow", "compute")
    add("slow_host", "slow", "data_loading")
    add(
        "equally_slow_hosts",
        "slow",
        "data_loading",
        plan={"size": 0.001, "steps": 300},
        world=2,
        ranks=(),
    )
    add("engine_directly", "slow", "compute")
    add("waits_on_host", "slow", "compute")
    add("many_optimizer_calls", "slow", "compute", plan={"size": 0.05}, says="50.0 ms a step")
    add("graph", "unknown")
    add("nan", "diverged", "non_finite_loss")
    add("gpu_leaks", "unknown", "memory_growth", says="GPU memory", plan={"steps": 50})
    spins = {"is_heavy": True, "world": 2}
    add("gpu_hangs", "hung", "device_or_network", ranks=(), **spins)
    add("sleeps", "hung", "stuck", line="read_from_dead_server", **spins)
    add("sleeps_in_subgroup", "hung", "stuck", line="read_from_dead_server", is_heavy=True, world=4)
    add("busy_loop", "hung", "stuck", line="in spin", **spins)
    add("watchdog", "failed", "stuck", plan={"timeout": 3}, says="timed out", **spins)
    add(
        "watchdog_while_evaluating",
        "failed",
        "stuck",
        plan={"timeout": 3},
        says="evaluating",
        **spins,
    )


def healthy_shapes(make):
    def add(name, fault="none", plan=None, **rest):
        make.variant(f"healthy_{name}", fault, "healthy", plan=plan, **rest)

    for loop in [*LOOPS, "saves", "ring", "prefetch", "own_batches", "nccl"]:
        add(loop, loops=[loop])
    add("alone", world=1, loops=["alone"])
    add("workers", plan={"workers": 1}, loops=DDP_LOOPS)
    add("compiled", loops=["compiled"], world=2, is_heavy=True)
    add("pipeline", world=3, loops=["pipeline"], plan={"steps": 20})
    add("tensor_parallel", world=4, loops=["tensor_parallel"], plan={"work": 0.08, "steps": 20})
    add("jitter", "jitter", who="all")
    add("slow_first_steps", "slow_first_steps")
    add("rank_0_evaluates", "evaluates", plan={"ranks": (0,)}, loops=DDP_LOOPS)
    add("all_evaluate", "evaluates", who="all", loops=DDP_LOOPS)
    add("fills_cache", "fills_cache", who="all", world=2, plan={"work": 0.06})
    add("one_upload", "one_upload", plan={"size": 3}, hang_after=60)
    add("killed_when_done", "killed_when_done", who="all")
    add("under_torchrun", needs_torchrun=True, world=2)


def all_cases(seed):
    make = Maker(seed)
    for family in (slowdowns, trouble_ahead, hangs, deaths, on_stand_in_gpus, healthy_shapes):
        family(make)
    return make.cases
