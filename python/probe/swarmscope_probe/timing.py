"""Wrappers that put a call's time in a phase.

Each passes straight through while torch.compile traces it, since a clock would break the graph.
Those that run in every step call few functions, because torch's work between them empties the
processor's caches, and each function then costs a microsecond.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from threading import get_ident
from typing import Any
from weakref import ref

from .errors import hide_caller
from .ledger import BACKWARD, DATA, FORWARD, OPTIMIZER, OTHER, WAITING
from .tracker import MOST_MARKS, Tracker

Function = Callable[..., Any]


class Timing:
    def __init__(self, torch: Any, tracker: Tracker) -> None:
        self.torch, self.tracker = torch, tracker
        self.is_compiling: Callable[[], bool] = torch.compiler.is_dynamo_compiling
        self.has_gradients: Callable[[], bool] = torch.is_grad_enabled
        self.queue_callback = torch.autograd.Variable._execution_engine.queue_callback

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()

    def timed(
        self, original: Function, phase: int, applies: Callable[..., bool] | None = None
    ) -> Function:
        """`applies` is asked with the call's first argument, and may pass over the call."""
        tracker, is_compiling = self.tracker, self.is_compiling

        @functools.wraps(original)
        def timed(*args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and tracker.is_training_thread():
                if applies is None or applies(*args[:1]):
                    outer = tracker.enter(phase)
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                if outer is not None:
                    tracker.note_failure()
                hide_caller(error)
                raise
            finally:
                if outer is not None:
                    tracker.enter(outer)
                    if len(tracker.marks) > MOST_MARKS:
                        tracker.spill()

        return timed

    def fetch(self, original: Function) -> Function:
        tracker, is_compiling, has_gradients = self.tracker, self.is_compiling, self.has_gradients

        @functools.wraps(original)
        def fetch(batches: Any) -> Any:
            outer = None
            if not is_compiling() and get_ident() == tracker.thread and tracker.phase != DATA:
                if tracker.gap != OTHER or not has_gradients():
                    tracker.before_fetch(has_gradients())
                outer = tracker.enter(DATA)
            try:
                return original(batches)
            except BaseException as error:
                hide_caller(error)
                raise
            finally:
                if outer is not None:
                    tracker.enter(outer)
                    if len(tracker.marks) > MOST_MARKS:
                        tracker.spill()

        return fetch

    def transfer(self, original: Function) -> Function:
        """From one rank to one other, as between a pipeline's stages."""

        def count(_: Any) -> bool:
            self.tracker.transfers += 1
            return True

        return self.timed(original, WAITING, count)

    def stream_wait(self, original: Function) -> Function:
        """FSDP communicates in streams of its own, and has the training stream wait for them."""

        def is_ours(stream: Any) -> bool:
            is_in_model = self.tracker.phase in (FORWARD, BACKWARD)
            return is_in_model and stream == getattr(self.tracker.clock, "stream", None)

        return self.timed(original, WAITING, is_ours)

    def replay(self, original: Function) -> Function:
        return self.timed(original, FORWARD, lambda _: self.tracker.phase == OTHER)

    def backward(self, original: Function) -> Function:
        tracker, is_compiling, tensor = self.tracker, self.is_compiling, self.torch.Tensor

        @functools.wraps(original)
        def backward(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            outer = hook = None
            if not is_compiling() and (
                get_ident() == tracker.thread or tracker.is_training_thread() or tracker.take_over()
            ):
                loss, outer = tensors, tracker.phase
                if type(loss) is not tensor and isinstance(loss, (tuple, list)) and loss:
                    loss = loss[0]
                is_usual = tracker.has_forward and (tracker.had_group or not tracker.groups)
                if not is_usual or (tracker.gpu is None and getattr(loss, "is_cuda", False)):
                    tracker.prepare_backward(loss)
                tracker.gap = OTHER
                tracker.enter(BACKWARD)
                tracker.backward_depth += 1
                if tracker.world > 1:
                    hook = self.watch_for_last_gradient(loss)
            try:
                return original(tensors, *args, **kwargs)
            except BaseException as error:
                if outer is not None:
                    tracker.note_failure()
                hide_caller(error)
                raise
            finally:
                if outer is not None:
                    if hook is not None:
                        hook.remove()
                    tracker.backward_depth -= 1
                    tracker.enter(outer)
                    # Until an optimizer shows up, as none does in a compiled step, this is a step.
                    if tracker.lead is None and tracker.backward_depth == 0:
                        tracker.end_step()
                    elif len(tracker.marks) > MOST_MARKS:
                        tracker.spill()

        return backward

    def watch_for_last_gradient(self, loss: Any) -> Any:
        """The engine runs its callbacks in order once all gradients are done. Ours is queued first,
        and DDP's and FSDP's wait for the other ranks. So one hook does, whatever the model's size.
        """
        try:
            dynamo = self.torch.__dict__.get("_dynamo")
            traced = getattr(dynamo, "compiled_autograd", None)
            if getattr(traced, "compiled_autograd_enabled", False):
                return None
            node = getattr(loss, "grad_fn", None)
            return node and node.register_prehook(self.queue_wait)
        except Exception as error:
            self.tracker.switch_off(error)
            return None

    def queue_wait(self, _: Any) -> None:
        self.queue_callback(self.begin_wait)

    def begin_wait(self) -> None:
        self.tracker.enter(WAITING)

    def optimizer_step(self, original: Function) -> Function:
        """cloudpickle copies this with a script's own optimizer. So it names nothing of ours but
        `self` and the tracker, which are None in the copy.
        """
        tracker, is_compiling = self.tracker, self.is_compiling

        @functools.wraps(original)
        def step(*args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and tracker is not None and args:
                if tracker.may_start:
                    tracker.start()
                is_nested = tracker.phase == OPTIMIZER or tracker.backward_depth
                if get_ident() == tracker.thread and not is_nested:
                    if kwargs or tracker.lead is None:
                        self.prepare_step(args[0], kwargs)
                    outer = tracker.enter(OPTIMIZER)
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            finally:
                if outer is not None:
                    tracker.enter(outer)
                    if ref(args[0]) is tracker.lead:
                        tracker.end_step()
                    else:
                        tracker.after_other_optimizer(ref(args[0]))

        return step

    def prepare_step(self, optimizer: Any, kwargs: dict[str, Any]) -> None:
        # Lightning runs the whole step in a closure, which is not the optimizer's time.
        if kwargs.get("closure") is not None:
            kwargs["closure"] = self.timed(kwargs["closure"], OTHER)
        if self.tracker.lead is None:
            self.tracker.count_steps_of(ref(optimizer))
