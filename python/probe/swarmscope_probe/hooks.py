"""Which of torch's functions belong to which phase."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from . import clocks, errors, identity, ledger, models, reporter, timing, tracker
from .errors import hide_caller
from .ledger import CHECKPOINT, DATA, WAITING
from .timing import Function

COLLECTIVE = re.compile(r"_?(all_?(reduce|gather|to_?all)|reduce|broadcast|gather|scatter|barrier)")


class NativeMethod:
    """A C++ method that Python subclasses still see as it was.

    pybind11 would take a wrapper for their override of it, and the two would call each other.
    """

    def __init__(self, owner: type, own: Any, timed: Function) -> None:
        self.owner, self.own, self.timed = owner, own, timed

    def __get__(self, instance: Any, kind: type | None = None) -> Any:
        if type(instance) is self.owner:
            return MethodType(self.timed, instance)
        return self.own.__get__(instance, kind)


class Hooks:
    def __init__(self, torch: Any, folder: str) -> None:
        self.torch = torch
        self.tracker = tracker.Tracker(torch, folder)
        self.timing = timing.Timing(torch, self.tracker)
        self.models = models.Models(self.timing)
        self.tracker.on_start, self.tracker.on_step = self.models.search, self.models.on_step
        self.tracker.on_off = self.models.stop_searching
        self.replaced: list[tuple[Any, str, Any]] = []
        self.waiting = functools.partial(self.timing.timed, phase=WAITING)
        self.saving = functools.partial(self.timing.timed, phase=CHECKPOINT)

    def replace(self, owner: Any, name: str, new: Any) -> None:
        self.replaced.append((owner, name, vars(owner)[name]))
        setattr(owner, name, new)

    def wrap(self, owner: Any, name: str, wrapper: Callable[[Function], Function]) -> None:
        self.replace(owner, name, wrapper(getattr(owner, name)))

    def wrap_native(self, owner: type, name: str, wrapper: Callable[[Function], Function]) -> None:
        timed = wrapper(getattr(owner, name))
        self.replace(owner, name, NativeMethod(owner, vars(owner)[name], timed))

    def take_out(self) -> None:
        while self.replaced:
            setattr(*self.replaced.pop())

    def set_in(self, module: Any) -> None:
        name = module.__name__
        if name == "torch":
            self.set_in_torch()
        elif name == "torch._dynamo.eval_frame":
            # Or torch.compile would take our wrappers for the functions that it is to compile.
            for code in own_code():
                module.skip_code(code)
        elif name == "torch.distributed._functional_collectives":
            self.wrap(module, "wait_tensor", self.waiting)
        elif name == "torch.distributed.checkpoint.state_dict_saver":
            self.wrap(module, "save", self.saving)
        elif name == "safetensors.torch":
            self.wrap(module, "save_file", self.saving)

    def set_in_torch(self) -> None:
        torch, timing = self.torch, self.timing
        self.wrap(torch.autograd, "backward", timing.backward)
        self.wrap(torch.serialization, "save", self.saving)
        self.replace(torch, "save", torch.serialization.save)
        # TorchScript knows its built-in functions by their identity.
        torch.jit._builtins._register_builtin(torch.autograd.backward, "aten::backward")
        torch.jit._builtins._register_builtin(torch.save, "aten::save")
        loaders = torch.utils.data.dataloader
        self.wrap(loaders._BaseDataLoaderIter, "__next__", timing.fetch)
        self.wrap(
            loaders.DataLoader, "__iter__", lambda own: timing.timed(own, DATA, self.on_epoch)
        )
        workers = self.tracker.workers
        self.wrap(loaders._MultiProcessingDataLoaderIter, "__init__", workers.starting)
        self.wrap(torch.utils.data._utils.worker, "_worker_loop", workers.working)
        self.wrap(torch.cuda.Stream, "wait_event", timing.stream_wait)
        self.wrap(torch.cuda.CUDAGraph, "replay", timing.replay)
        self.wrap(sys.modules["torch.multiprocessing.spawn"], "_wrap", self.spawned)
        self.set_in_optimizers(torch.optim.Optimizer)
        if torch.distributed.is_available():
            self.set_in_distributed(torch.distributed)

    def set_in_optimizers(self, base: Any) -> None:
        """torch wraps each class's `step` when the first optimizer of that class is made."""
        own_wrapper = base.profile_hook_step

        def with_timing(step: Function) -> Function:
            # From here on it is plain that this is a rank, so a hang in its first step is seen too.
            if self.tracker.has_group():
                self.tracker.start()
            return self.timing.optimizer_step(own_wrapper(step))

        self.replace(base, "profile_hook_step", staticmethod(with_timing))
        # For a probe that is imported after an optimizer was made.
        for kind in subclasses(base):
            if getattr(kind.__dict__.get("step"), "hooked", False):
                self.wrap(kind, "step", self.timing.optimizer_step)

    def set_in_distributed(self, distributed: Any) -> None:
        # Patching the methods catches every name that the functions have been imported under.
        self.wrap_native(distributed.Work, "wait", self.waiting)
        self.wrap(distributed, "_broadcast_coalesced", self.waiting)
        group = distributed.ProcessGroup
        # On NCCL a collective may run in the caller's stream, and leave nothing to wait for.
        for name in [*filter(COLLECTIVE.match, vars(group)), "monitored_barrier"]:
            self.wrap_native(group, name, self.waiting)
        for name in ("send", "recv", "recv_anysource"):
            self.wrap_native(group, name, self.timing.transfer)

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
    modules: list[ModuleType] = [
        clocks,
        errors,
        identity,
        ledger,
        models,
        reporter,
        timing,
        tracker,
    ]
    owners = [*modules, Hooks, NativeMethod]
    owners += [one for module in modules for one in vars(module).values() if isinstance(one, type)]
    members = (one for owner in owners for one in vars(owner).values())
    unseen = [one.__code__ for one in members if isinstance(one, FunctionType)]
    while unseen:
        code = unseen.pop()
        if os.path.dirname(code.co_filename) == os.path.dirname(__file__):
            yield code
            unseen += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
