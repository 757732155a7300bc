"""Which of torch's functions belong to which phase."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import clocks, ledger, models, timing, tracker
from .ledger import CHECKPOINT, DATA, WAITING
from .timing import Function, hide_caller

COLLECTIVE = re.compile(r"_?(all_?(reduce|gather|to_?all)|reduce|broadcast|gather|scatter|barrier)")


def wrap(owner: Any, name: str, wrapper: Callable[[Function], Function]) -> None:
    setattr(owner, name, wrapper(getattr(owner, name)))


class Hooks:
    def __init__(self, torch: Any, folder: str) -> None:
        self.torch = torch
        self.tracker = tracker.Tracker(torch, folder)
        self.timing = timing.Timing(torch, self.tracker)
        self.models = models.Models(self.timing)
        self.tracker.on_start, self.tracker.on_step = self.models.search, self.models.on_step
        self.waiting = functools.partial(self.timing.timed, phase=WAITING)
        self.saving = functools.partial(self.timing.timed, phase=CHECKPOINT)

    def set_in(self, module: Any) -> None:
        name = module.__name__
        if name == "torch":
            self.set_in_torch()
        elif name == "torch._dynamo.eval_frame":
            # Or torch.compile would take our wrappers for the functions that it is to compile.
            for code in own_code():
                module.skip_code(code)
        elif name == "torch.distributed._functional_collectives":
            wrap(module, "wait_tensor", self.waiting)
        elif name == "torch.distributed.checkpoint.state_dict_saver":
            wrap(module, "save", self.saving)
        elif name == "safetensors.torch":
            wrap(module, "save_file", self.saving)

    def set_in_torch(self) -> None:
        torch, timing = self.torch, self.timing
        wrap(torch.autograd, "backward", timing.backward)
        torch.save = torch.serialization.save = self.saving(torch.save)
        loaders = torch.utils.data.dataloader
        wrap(loaders._BaseDataLoaderIter, "__next__", timing.fetch)
        wrap(loaders.DataLoader, "__iter__", lambda own: timing.timed(own, DATA, self.on_epoch))
        wrap(torch.cuda.Stream, "wait_event", timing.stream_wait)
        wrap(torch.cuda.CUDAGraph, "replay", timing.replay)
        wrap(sys.modules["torch.multiprocessing.spawn"], "_wrap", self.spawned)
        self.set_in_optimizers(torch.optim.Optimizer)
        if torch.distributed.is_available():
            self.set_in_distributed(torch.distributed)

    def set_in_optimizers(self, base: Any) -> None:
        """torch wraps each class's `step` when the first optimizer of that class is made."""
        own_wrapper = base.profile_hook_step

        def with_timing(step: Function) -> Function:
            # From here on it is plain that this is a rank, so a hang in its first step is seen too.
            distributed = self.torch.distributed
            if distributed.is_available() and distributed.is_initialized():
                self.tracker.start()
            return self.timing.optimizer_step(own_wrapper(step))

        base.profile_hook_step = staticmethod(with_timing)
        # For a probe that is imported after an optimizer was made.
        for kind in subclasses(base):
            if getattr(kind.__dict__.get("step"), "hooked", False):
                wrap(kind, "step", self.timing.optimizer_step)

    def set_in_distributed(self, distributed: Any) -> None:
        # Patching the methods catches every name that the functions have been imported under.
        wrap(distributed.Work, "wait", self.waiting)
        wrap(distributed, "_broadcast_coalesced", self.waiting)
        group = distributed.ProcessGroup
        # On NCCL a collective may run in the caller's stream, and leave nothing to wait for.
        for name in [*filter(COLLECTIVE.match, vars(group)), "monitored_barrier"]:
            wrap(group, name, self.waiting)
        for name in ("send", "recv", "recv_anysource"):
            wrap(group, name, self.timing.transfer)

    def on_epoch(self, _: Any) -> bool:
        """Another loader may be for another model, such as an average that is only evaluated."""
        self.models.search()
        self.tracker.before_fetch(self.timing.has_gradients())
        return True

    def spawned(self, original: Function) -> Function:
        """`mp.spawn` catches a rank's error, and may end the process without `atexit`."""

        @functools.wraps(original)
        def run(function: Function, *rest: Any) -> Any:
            def observed(*args: Any) -> Any:
                failure = None
                try:
                    return function(*args)
                except BaseException as error:
                    hide_caller(failure := error)
                    raise
                finally:
                    if self.tracker.reporter is not None:
                        self.tracker.reporter.finish(failure)

            return original(observed, *rest)

        return run


def subclasses(base: type) -> set[type]:
    direct: list[type] = base.__subclasses__()
    return {kind for own in direct for kind in (own, *subclasses(own))}


def own_code() -> Iterator[CodeType]:
    """Of every function that may run within a call that torch.compile watches."""
    modules: list[ModuleType] = [clocks, ledger, models, timing, tracker]
    owners = [*modules, Hooks]
    owners += [one for module in modules for one in vars(module).values() if isinstance(one, type)]
    members = (one for owner in owners for one in vars(owner).values())
    unseen = [one.__code__ for one in members if isinstance(one, FunctionType)]
    while unseen:
        code = unseen.pop()
        if os.path.dirname(code.co_filename) == os.path.dirname(__file__):
            yield code
            unseen += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
