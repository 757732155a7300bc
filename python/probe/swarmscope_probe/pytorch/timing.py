"""Wrappers that put a call's time in a phase.

A wrapper does nothing while torch.compile traces it, since reading a clock would break the graph.
The wrappers that run in every step inline `Tracker.enter`, because torch's work between them
evicts the CPU caches, and each function call then costs a microsecond.
"""

from __future__ import annotations

import functools
import sys

# Not `from weakref import ref`: on Python 3.9, cloudpickle cannot copy a wrapper that names it.
import weakref
from collections import OrderedDict
from collections.abc import Callable
from ctypes import c_float
from math import isfinite
from threading import get_ident
from typing import Any

from ..errors import drop_wrapper_frame
from ..ledger import BACKWARD, DATA, FORWARD, OPTIMIZER, OTHER, WAITING
from ..tracker import MAX_MARKS
from .training import Training

Function = Callable[..., Any]
# The name reported as the collective while a rank waits after its last gradient.
GRADIENTS = "gradients"


class Timing:
    def __init__(self, torch: Any, training: Training) -> None:
        self.torch, self.training, self.tracker = torch, training, training.tracker
        self.is_compiling: Callable[[], bool] = torch.compiler.is_dynamo_compiling
        self.has_gradients: Callable[[], bool] = torch.is_grad_enabled
        self.queue_callback = torch.autograd.Variable._execution_engine.queue_callback
        # Called when an optimizer steps although no backward pass has ever been seen.
        self.on_missing_backward: Callable[[], None] = lambda: None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()

    def timed(
        self, original: Function, phase: int, applies: Callable[..., bool] | None = None
    ) -> Function:
        """Times calls as `phase`, unless `applies`, given the first argument, returns False."""
        tracker, is_compiling = self.tracker, self.is_compiling
        is_training_thread = self.training.is_training_thread

        @functools.wraps(original)
        def timed(*args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and is_training_thread():
                if applies is None or applies(*args[:1]):
                    outer = tracker.enter(phase)
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                if outer is not None:
                    tracker.record_failure()
                drop_wrapper_frame(error)
                raise
            finally:
                if outer is not None:
                    tracker.enter(outer)
                    if len(tracker.marks) > MAX_MARKS:
                        tracker.submit_marks()

        return timed

    def fetch(self, original: Function) -> Function:
        tracker, is_compiling, has_gradients = self.tracker, self.is_compiling, self.has_gradients

        @functools.wraps(original)
        def fetch(batches: Any) -> Any:
            outer = None
            if not is_compiling() and get_ident() == tracker.thread and tracker.phase != DATA:
                if tracker.gap_phase != OTHER or not has_gradients():
                    tracker.before_fetch(has_gradients())
                else:
                    tracker.batches += 1
                tracker.has_worked, tracker.has_loader_ended = True, False
                outer = tracker.phase
                tracker.marks.append(
                    (tracker.stamp(), tracker.gap_phase if outer == OTHER else outer)
                )
                tracker.phase = DATA
            try:
                return original(batches)
            except BaseException as error:
                if outer is not None and isinstance(error, StopIteration):
                    tracker.batches -= tracker.gap_phase == OTHER
                    tracker.has_loader_ended = True
                drop_wrapper_frame(error)
                raise
            finally:
                if outer is not None:
                    tracker.marks.append((tracker.stamp(), tracker.phase))
                    tracker.phase = outer
                    if len(tracker.marks) > MAX_MARKS:
                        tracker.submit_marks()

        return fetch

    def collective(self, original: Function, name: str, is_transfer: bool = False) -> Function:
        """Times a collective as waiting. A transfer is a send or recv, as in a pipeline."""
        tracker = self.tracker

        def record(*_: Any) -> bool:
            tracker.collective = name
            tracker.transfers += is_transfer
            return True

        return self.timed(original, WAITING, record)

    def stream_wait(self, original: Function) -> Function:
        """FSDP communicates in streams of its own, and has the training stream wait for them."""

        def is_ours(stream: Any) -> bool:
            is_in_model = self.tracker.phase in (FORWARD, BACKWARD)
            return is_in_model and stream == getattr(self.tracker.clock, "stream", None)

        return self.timed(original, WAITING, is_ours)

    def synchronize(self, original: Function) -> Function:
        """DeepSpeed waits for its communication on the host, which leaves the stream idle."""

        def is_timed_on_gpu(*_: Any) -> bool:
            if is_timed := hasattr(self.tracker.clock, "stream"):
                self.tracker.collective = "synchronize"
            return is_timed

        return self.timed(original, WAITING, is_timed_on_gpu)

    def replay(self, original: Function) -> Function:
        def is_outermost(_: Any) -> bool:
            tracker = self.tracker
            if is_outside := tracker.phase == OTHER:
                tracker.replays, tracker.has_worked = tracker.replays + 1, True
            return is_outside

        return self.timed(original, FORWARD, is_outermost)

    def backward(self, original: Function) -> Function:
        tracker, training, is_compiling = self.tracker, self.training, self.is_compiling
        session, groups, tensor = training.session, training.groups.table, self.torch.Tensor
        float32, read_float, watch = (
            self.torch.float32,
            c_float.from_address,
            self.last_gradient_hook(),
        )

        @functools.wraps(original)
        def backward(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and (
                get_ident() == tracker.thread
                or training.is_training_thread()
                or training.take_over()
            ):
                loss, outer = tensors, tracker.phase
                if type(loss) is not tensor and isinstance(loss, (tuple, list)) and loss:
                    loss = loss[0]
                if tracker.backward_depth == 0:
                    # Read a float32 CPU loss straight from memory, at a third of the cost of
                    # `item`.
                    if (
                        tracker.has_forward
                        and (session.has_group or not groups)
                        and type(loss) is tensor
                        and loss.is_cpu
                        and loss.dtype is float32
                        and not loss.ndim
                    ):
                        tracker.losses += 1
                        try:
                            address = loss.data_ptr()
                        except RuntimeError:
                            # A tensor wrapped by a function transform has no storage.
                            address = 0
                        if address and not isfinite(read_float(address).value):
                            tracker.record_non_finite(tracker.steps)
                    else:
                        training.prepare_backward(loss)
                    tracker.backwards += 1
                tracker.gap_phase, tracker.has_worked = OTHER, True
                tracker.marks.append((tracker.stamp(), tracker.phase))
                tracker.phase = BACKWARD
                tracker.backward_depth += 1
                if tracker.world > 1:
                    watch(loss)
            try:
                return original(tensors, *args, **kwargs)
            except BaseException as error:
                if outer is not None:
                    tracker.record_failure()
                drop_wrapper_frame(error)
                raise
            finally:
                if outer is not None:
                    tracker.backward_depth -= 1
                    tracker.marks.append((tracker.stamp(), tracker.phase))
                    tracker.phase = outer
                    # Until an optimizer is seen (never, in a compiled step), each backward is a
                    # step.
                    if tracker.lead_optimizer is None and tracker.backward_depth == 0:
                        tracker.end_step()
                        tracker.has_worked = True
                    elif len(tracker.marks) > MAX_MARKS:
                        tracker.submit_marks()

        return backward

    def last_gradient_hook(self) -> Callable[[Any], None]:
        """Returns a function that hooks a loss, so time after its last gradient counts as
        waiting.

        The engine runs its callbacks in order once all gradients are done. Ours is queued first,
        and DDP's and FSDP's wait for the other ranks. So one hook is enough for any model size.
        """
        tracker, queue_callback, modules = self.tracker, self.queue_callback, sys.modules

        def begin_wait() -> None:
            tracker.collective = GRADIENTS
            tracker.marks.append((tracker.stamp(), tracker.phase))
            tracker.phase = WAITING

        def queue_wait(_: Any) -> None:
            # The hook stays on a graph that is retained, which `autograd.grad` may run again.
            if tracker.backward_depth:
                queue_callback(begin_wait)

        # `_register_hook_dict` attaches this tensor's hooks to a node without the cost of a handle.
        holder = self.torch.empty((), device="cpu")
        holder._backward_hooks = OrderedDict(wait=queue_wait)

        def watch(loss: Any) -> None:
            try:
                traced = modules.get("torch._dynamo.compiled_autograd")
                node = getattr(loss, "grad_fn", None)
                if node is not None and not getattr(traced, "compiled_autograd_enabled", False):
                    node._register_hook_dict(holder)
            except Exception as error:
                tracker.disable(error)

        return watch

    def optimizer_step(self, original: Function) -> Function:
        """Times an optimizer's `step`. cloudpickle may copy the wrapper with a script's
        optimizer, so it uses no probe objects except `self` and `tracker`, which are None in the
        copy."""
        tracker, is_compiling = self.tracker, self.is_compiling

        @functools.wraps(original)
        def step(*args: Any, **kwargs: Any) -> Any:
            outer = None
            if not is_compiling() and tracker is not None and args:
                if tracker.may_start:
                    self.training.start()
                is_nested = tracker.phase == OPTIMIZER or tracker.backward_depth
                if get_ident() == tracker.thread and not is_nested:
                    if kwargs or tracker.lead_optimizer is None:
                        self.prepare_step(args[0], kwargs)
                    outer = tracker.phase
                    left = tracker.gap_phase if outer == OTHER else outer
                    tracker.marks.append((tracker.stamp(), left))
                    tracker.phase = OPTIMIZER
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            finally:
                if outer is not None:
                    tracker.marks.append((tracker.stamp(), tracker.phase))
                    tracker.phase = outer
                    if weakref.ref(args[0]) is not tracker.lead_optimizer:
                        tracker.after_other_optimizer(weakref.ref(args[0]))
                    # DeepSpeed calls the optimizer once for each group of parameters.
                    elif tracker.has_worked or tracker.has_forward or not tracker.backwards:
                        tracker.end_step()

        return step

    def prepare_step(self, optimizer: Any, kwargs: dict[str, Any]) -> None:
        # Lightning runs the whole step in a closure, which is not the optimizer's time.
        if kwargs.get("closure") is not None:
            kwargs["closure"] = self.timed(kwargs["closure"], OTHER)
        if self.tracker.lead_optimizer is None:
            self.tracker.count_steps_of(weakref.ref(optimizer))
            if not self.tracker.backwards and not kwargs.get("closure"):
                self.on_missing_backward()
