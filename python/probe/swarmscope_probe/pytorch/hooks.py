"""Patches torch's functions, and assigns each to a phase."""

from __future__ import annotations

import functools
import multiprocessing.popen_fork
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

from .. import stacks
from ..ledger import DATA, WAITING
from ..session import Session
from .lifecycle import Lifecycle
from .models import Models
from .timing import Function, Timing
from .training import Training

# A process group's methods, and the public names of the collectives that they begin.
COLLECTIVES = {
    "_?all_?reduce": "all_reduce",
    "_?all_?gather": "all_gather",
    "_?all_?to_?all": "all_to_all",
    "_?reduce_scatter": "reduce_scatter",
    "(monitored_)?barrier": "barrier",
    **{name: name for name in ("reduce", "broadcast", "gather", "scatter")},
}


class NativeMethod:
    """A C++ method that Python subclasses still see as it was.

    pybind11 would take a wrapper for their override of it, and the two would call each other.
    """

    def __init__(self, owner: type, original: Any, timed: Function) -> None:
        self.owner, self.original, self.timed = owner, original, timed

    def __get__(self, instance: Any, kind: type | None = None) -> Any:
        if type(instance) is self.owner:
            return MethodType(self.timed, instance)
        return self.original.__get__(instance, kind)


class Hooks:
    def __init__(self, torch: Any, session: Session) -> None:
        self.torch, self.tracker = torch, session.tracker
        self.training = Training(torch, session)
        self.timing = Timing(torch, self.training)
        self.models, self.lifecycle = Models(self.timing), Lifecycle(self.timing)
        self.training.on_start, self.tracker.on_step = self.models.search, self.models.on_step
        self.tracker.on_disable = self.models.stop_searching
        self.timing.on_missing_backward = self.patch_engine
        self.replaced: list[tuple[Any, str, Any]] = []
        self.waiting = functools.partial(self.timing.timed, phase=WAITING)

    def replace(self, owner: Any, name: str, new: Any) -> None:
        self.replaced.append((owner, name, vars(owner)[name]))
        setattr(owner, name, new)

    def wrap(self, owner: Any, name: str, wrapper: Callable[[Function], Function]) -> None:
        self.replace(owner, name, wrapper(getattr(owner, name)))

    def wrap_native(self, owner: type, name: str, wrapper: Callable[[Function], Function]) -> None:
        timed = wrapper(getattr(owner, name))
        self.replace(owner, name, NativeMethod(owner, vars(owner)[name], timed))

    def uninstall(self) -> None:
        while self.replaced:
            setattr(*self.replaced.pop())

    def install(self, module: Any) -> None:
        name = module.__name__
        if name == "torch":
            self.patch_torch()
        elif name == "torch._dynamo.eval_frame":
            # Otherwise torch.compile would compile our wrappers in place of the job's functions.
            for code in probe_code():
                module.skip_code(code)
        elif name == "torch.distributed._functional_collectives":
            self.wrap(module, "wait_tensor", self.waiting)
        elif name == "torch.distributed.checkpoint.state_dict_saver":
            self.wrap(module, "save", self.lifecycle.wrap_save)
            if hasattr(module, "async_save"):
                self.wrap(module, "async_save", self.lifecycle.wrap_async_save)
        elif name == "safetensors.torch":
            self.wrap(module, "save_file", self.lifecycle.wrap_save)

    def patch_torch(self) -> None:
        torch, timing = self.torch, self.timing
        self.wrap(torch.autograd, "backward", timing.backward)
        self.wrap(torch.serialization, "save", self.lifecycle.wrap_save)
        self.replace(torch, "save", torch.serialization.save)
        # TorchScript looks up built-in functions by identity, so register the wrappers too.
        torch.jit._builtins._register_builtin(torch.autograd.backward, "aten::backward")
        torch.jit._builtins._register_builtin(torch.save, "aten::save")
        loaders = torch.utils.data.dataloader
        self.wrap(loaders._BaseDataLoaderIter, "__next__", timing.fetch)
        self.wrap(
            loaders.DataLoader,
            "__iter__",
            lambda original: timing.timed(original, DATA, self.on_epoch),
        )
        workers, lifecycle = self.training.workers, self.lifecycle
        self.wrap(loaders._BaseDataLoaderIter, "__init__", workers.wrap_iterator_init)
        make_fetcher = workers.wrap_create_fetcher(loaders._DatasetKind.create_fetcher)
        self.replace(loaders._DatasetKind, "create_fetcher", staticmethod(make_fetcher))
        self.wrap(torch.cuda.Stream, "wait_event", timing.stream_wait)
        self.wrap(torch.cuda.Stream, "synchronize", timing.synchronize)
        self.wrap(torch.cuda, "synchronize", timing.synchronize)
        self.wrap(torch.cuda.CUDAGraph, "replay", timing.replay)
        self.wrap(sys.modules["torch.multiprocessing.spawn"], "_wrap", lifecycle.wrap_spawn)
        self.wrap(subprocess.Popen, "_handle_exitstatus", lifecycle.wrap_reap)
        self.wrap(multiprocessing.popen_fork.Popen, "poll", lifecycle.wrap_reap)
        self.patch_optimizers(torch.optim.Optimizer)
        if torch.distributed.is_available():
            self.patch_distributed(torch.distributed)

    def patch_optimizers(self, base: Any) -> None:
        """torch wraps each class's `step` when the first optimizer of that class is made."""
        torch_wrapper = base.profile_hook_step

        def with_timing(step: Function) -> Function:
            # Creating an optimizer shows that this rank trains. Start now, to time the first step
            # too.
            if self.training.groups.exist():
                self.training.start()
            return self.timing.optimizer_step(torch_wrapper(step))

        self.replace(base, "profile_hook_step", staticmethod(with_timing))
        # For a probe that is imported after an optimizer was made.
        for kind in subclasses(base):
            if getattr(kind.__dict__.get("step"), "hooked", False):
                self.wrap(kind, "step", self.timing.optimizer_step)

    def patch_distributed(self, distributed: Any) -> None:
        def collective(name: str, is_transfer: bool = False) -> Callable[[Function], Function]:
            return lambda original: self.timing.collective(original, name, is_transfer)

        c10d = distributed.distributed_c10d
        for name, wrapper in [
            ("init_process_group", self.lifecycle.wrap_join),
            ("destroy_process_group", self.lifecycle.wrap_leave),
        ]:
            original = getattr(c10d, name)
            timed = wrapper(original)
            for module in (c10d, distributed, sys.modules.get("torch.distributed.device_mesh")):
                if module is not None and vars(module).get(name) is original:
                    self.replace(module, name, timed)
        # Patching the methods catches every name that the functions have been imported under.
        self.wrap_native(distributed.Work, "wait", self.waiting)
        self.wrap(distributed, "_broadcast_coalesced", collective("broadcast"))
        self.wrap(distributed, "_verify_params_across_processes", collective("all_gather"))
        group = distributed.ProcessGroup
        # On NCCL a collective may run in the caller's stream, and leave nothing to wait for.
        for method in list(vars(group)):
            names = (name for pattern, name in COLLECTIVES.items() if re.match(pattern, method))
            if public_name := next(names, None):
                self.wrap_native(group, method, collective(public_name))
        for method in ("send", "recv", "recv_anysource"):
            self.wrap_native(group, method, collective(method[:4], is_transfer=True))

    def patch_engine(self) -> None:
        """Megatron-LM calls autograd's engine directly. Other jobs keep the engine as it is."""
        variable = self.torch.autograd.Variable
        engine = variable._execution_engine
        timed = self.timing.backward(engine.run_backward)

        class TimedEngine(type(engine)):  # type: ignore[misc]
            def run_backward(_, *args: Any, **kwargs: Any) -> Any:
                # Megatron-LM names all its arguments.
                return timed(*(args or [kwargs.pop("tensors")]), **kwargs)

        if type(engine) is self.torch._C._ImperativeEngine:
            self.replace(variable, "_execution_engine", TimedEngine())

    def on_epoch(self, _: Any) -> bool:
        """Restarts the model search, since a new loader may feed another model, such as an EMA."""
        self.models.search()
        self.tracker.before_fetch(self.timing.has_gradients())
        return True


def subclasses(base: type) -> set[type]:
    direct: list[type] = base.__subclasses__()
    return {kind for original in direct for kind in (original, *subclasses(original))}


def probe_code() -> Iterator[CodeType]:
    """The code objects of the probe's functions, which torch.compile must skip."""
    package = __name__.partition(".")[0]
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(package)]
    owners: list[object] = [*modules]
    owners += [one for module in modules for one in vars(module).values() if isinstance(one, type)]
    members = (one for owner in owners for one in vars(owner).values())
    unseen = [one.__code__ for one in members if isinstance(one, FunctionType)]
    while unseen:
        code = unseen.pop()
        if code.co_filename.startswith(stacks.PROBE):
            yield code
            unseen += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
