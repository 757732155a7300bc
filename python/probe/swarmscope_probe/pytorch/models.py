"""Times the forward pass of the outermost modules, with no overhead for their submodules.

`Module.__call__` defers to `_compiled_call_impl` if that is set. Setting it on a class needs no
hook, which a saved model would carry along, and torch.compile does not look at it.
"""

from __future__ import annotations

from threading import get_ident
from typing import Any

from ..ledger import EVALUATION, FORWARD, OPTIMIZER, OTHER
from ..tracker import MAX_MARKS
from .timing import Function, Timing

CALL = "_compiled_call_impl"
# Where DDP, FSDP and torch.compile keep the model, which a lone rank may call to evaluate.
WRAPPED = ("module", "_fsdp_wrapped_module", "_orig_mod")
OUTSIDE = (OTHER, OPTIMIZER)


class Models:
    """Finds the outermost modules by intercepting all module calls until a step ends."""

    def __init__(self, timing: Timing) -> None:
        self.timing, self.tracker = timing, timing.tracker
        self.base = timing.torch.nn.Module
        # Raises if this version of torch lacks the attribute.
        getattr(self.base, CALL)
        self.search_at = 0
        # Whether the latest module, and the one that was last trained, were in training mode.
        self.mode = self.trained_mode = True
        self.call = self.make_call()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()

    def search(self) -> None:
        if not self.tracker.is_searching and not self.tracker.is_disabled:
            self.tracker.is_searching = True
            setattr(self.base, CALL, self.call)

    def stop_searching(self) -> None:
        self.tracker.is_searching = False
        setattr(self.base, CALL, None)

    def on_step(self) -> None:
        if not self.tracker.has_forward:
            steps = self.tracker.steps
            # The step had no forward pass. The job may train in eval mode, or use a new model.
            self.trained_mode = self.mode
            if steps >= self.search_at:
                self.search_at = 2 * steps
                return self.search()
        if self.tracker.is_searching:
            self.stop_searching()

    def hook_class(self, module: Any) -> None:
        kind = type(module)
        if CALL not in vars(kind):
            setattr(kind, CALL, self.call)
        for name in WRAPPED:
            if name in module._modules and module._modules[name] is not None:
                self.hook_class(module._modules[name])

    def is_model(self, module: Any) -> bool:
        """Whether the module has parameters, unlike a loss. If so, its class is hooked."""
        try:
            if not any(len(one._parameters) for one in self.base.modules(module)):
                return False
            self.hook_class(module)
        except Exception as error:
            self.tracker.disable(error)
        return True

    def make_call(self) -> Function:
        """Builds the `Module` call wrapper. cloudpickle may copy it, with `tracker` as None."""
        tracker, is_compiling = self.tracker, self.timing.is_compiling
        has_gradients = self.timing.has_gradients

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and tracker is not None and tracker.phase in OUTSIDE:
                if get_ident() == tracker.thread and (
                    not tracker.is_searching or self.is_model(module)
                ):
                    mode = self.mode = module.training
                    outer = tracker.phase
                    left = tracker.gap_phase if outer == OTHER else outer
                    tracker.marks.append((tracker.stamp(), left))
                    if has_gradients() and (mode or not self.trained_mode):
                        tracker.phase, tracker.gap_phase, tracker.has_forward = FORWARD, OTHER, True
                    else:
                        tracker.phase = tracker.gap_phase = EVALUATION
            try:
                return module._call_impl(*args, **kwargs)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            finally:
                if outer is not None:
                    tracker.marks.append((tracker.stamp(), tracker.phase))
                    tracker.phase = outer
                    if len(tracker.marks) > MAX_MARKS:
                        tracker.submit_marks()

        return call
