"""Times the forward pass of the outermost modules, and costs the modules inside them nothing.

`Module.__call__` defers to `_compiled_call_impl` if that is set. Setting it on a class needs no
hook, which a saved model would carry along, and torch.compile does not look at it.
"""

from __future__ import annotations

from threading import get_ident
from types import MethodType
from typing import Any

from .errors import hide_caller
from .ledger import EVALUATION, FORWARD, OPTIMIZER, OTHER
from .timing import Function, Timing

CALL = "_compiled_call_impl"
# Where DDP, FSDP and torch.compile keep the model, which a lone rank may call to evaluate.
WRAPPED = ("module", "_fsdp_wrapped_module", "_orig_mod")
OUTSIDE = (OTHER, OPTIMIZER)


class Method:
    """A method that is None again when its class is pickled by value, as cloudpickle does."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def __get__(self, module: Any, _: type | None = None) -> Any:
        return self if module is None else MethodType(self.function, module)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


class Models:
    """Every module's calls are looked at only while searching, which lasts until a step ends."""

    def __init__(self, timing: Timing) -> None:
        self.timing, self.tracker = timing, timing.tracker
        self.base = timing.torch.nn.Module
        # A torch without it fails here.
        getattr(self.base, CALL)
        self.is_searching = False
        self.search_at = 0
        # Whether the latest module, and the one that was last trained, were in training mode.
        self.mode = self.trained_mode = True
        self.call = self.make_call()

    def search(self) -> None:
        if not self.is_searching and not self.tracker.is_off:
            self.is_searching = True
            setattr(self.base, CALL, self.call)

    def stop_searching(self) -> None:
        self.is_searching = False
        setattr(self.base, CALL, None)

    def on_step(self) -> None:
        if not self.tracker.has_forward:
            steps = self.tracker.steps
            # Perhaps it trains in evaluation mode, or has gone on to another model.
            self.trained_mode = self.mode
            if steps >= self.search_at:
                self.search_at = 2 * steps
                return self.search()
        if self.is_searching:
            self.stop_searching()

    def adopt(self, module: Any) -> None:
        kind = type(module)
        if CALL not in vars(kind):
            # torch's own are never pickled by value, and recur within a model, so speed counts.
            is_common = kind.__module__.startswith("torch.nn.")
            setattr(kind, CALL, self.call if is_common else Method(self.call))
        for name in WRAPPED:
            if name in module._modules and module._modules[name] is not None:
                self.adopt(module._modules[name])

    def begin(self, module: Any) -> int | None:
        """Returns the phase that it leaves, if this call is a model's forward pass."""
        tracker = self.tracker
        try:
            if self.is_searching:
                if not any(len(one._parameters) for one in self.base.modules(module)):
                    return None
                self.adopt(module)
            self.mode = module.training
            trains = self.timing.has_gradients() and (self.mode or not self.trained_mode)
        except Exception as error:
            tracker.switch_off(error)
            return None
        outer = tracker.enter(FORWARD if trains else EVALUATION)
        tracker.gap = OTHER if trains else EVALUATION
        tracker.has_forward |= trains
        return outer

    def make_call(self) -> Function:
        tracker, is_compiling = self.tracker, self.timing.is_compiling

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and tracker.phase in OUTSIDE and get_ident() == tracker.thread:
                outer = self.begin(module)
            try:
                return module._call_impl(*args, **kwargs)
            except BaseException as error:
                hide_caller(error)
                raise
            finally:
                if outer is not None:
                    tracker.leave(outer)

        return call
