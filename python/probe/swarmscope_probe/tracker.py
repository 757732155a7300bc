"""Which phase the training thread is in, and where its steps end. No method here raises."""

from __future__ import annotations

import os
from collections.abc import Callable
from threading import get_ident
from typing import TYPE_CHECKING, Any

from .clocks import CudaClock, HostClock, Mark
from .imports import say_off
from .ledger import BACKWARD, DATA, EVALUATION, FORWARD, OPTIMIZER, OTHER, WAITING, Ledger

if TYPE_CHECKING:
    from .reporter import Reporter

MOST_MARKS = 512
MOST_OPTIMIZERS = 64
TRAINING = (FORWARD, BACKWARD, OPTIMIZER)


class Tracker:
    def __init__(self, torch: Any, folder: str) -> None:
        self.torch, self.folder = torch, folder
        self.graph_task: Callable[[], int] = torch._C._current_graph_task_id
        # The training thread. None before it is known, and once the probe is off.
        self.thread: int | None = None
        self.may_start = True
        self.is_off = False
        self.reporter: Reporter | None = None
        self.on_start: Callable[[], None] = lambda: None
        self.on_step: Callable[[], None] = lambda: None
        self.ledger = Ledger()
        self.clock: HostClock | CudaClock = HostClock(self.ledger)
        self.marks: list[Mark] = []
        self.phase = OTHER
        self.moves = 0
        self.steps = 0
        self.world = 1
        self.gpu: dict[str, Any] | None = None
        self.transfers = 0
        self.backward_depth = 0
        self.has_forward = False
        self.is_evaluating = False
        self.has_failed_waiting = False
        # The optimizer whose calls are steps, and the others that have been called since.
        self.lead: int | None = None
        self.followers: set[int] = set()
        os.register_at_fork(after_in_child=self.leave_to_parent)

    def start(self) -> None:
        """Called by a thread that evidently trains."""
        if not self.may_start:
            return
        self.may_start = False
        try:
            from .reporter import Reporter

            self.thread = get_ident()
            self.reporter = Reporter(self)
            self.world = self.reporter.world
            self.reporter.start()
            self.clock = HostClock(self.ledger)
            self.on_start()
        except Exception as error:
            self.switch_off(error)

    def switch_off(self, error: BaseException) -> None:
        if not self.is_off:
            self.is_off, self.may_start, self.thread = True, False, None
            say_off(error)

    def leave_to_parent(self) -> None:
        """A forked child, such as a loader's worker, is not the rank."""
        if self.reporter is not None:
            self.is_off, self.thread = True, None
            self.reporter.leave_to_parent()
            self.reporter = None

    def is_training_thread(self) -> bool:
        # On a GPU, backward runs in another thread while the training thread waits for it.
        return get_ident() == self.thread or (
            self.backward_depth > 0 and self.thread is not None and self.graph_task() != -1
        )

    def enter(self, phase: int) -> int:
        """Returns the phase that it leaves."""
        left = self.phase
        if phase != left and self.thread is not None:
            try:
                label = EVALUATION if left == OTHER and self.is_evaluating else left
                self.marks.append((self.clock.stamp(), label))
                self.phase = phase
                self.moves += 1
                if len(self.marks) > MOST_MARKS:
                    self.settle(False)
            except Exception as error:
                self.switch_off(error)
        return left

    def settle(self, ends_step: bool) -> None:
        marks, self.marks = self.marks, []
        self.clock.settle(marks, ends_step)

    def note_failure(self) -> None:
        self.has_failed_waiting |= self.phase == WAITING

    def before_fetch(self, has_gradients: bool) -> None:
        """Only now is it known that the last batch was fetched for no training."""
        if self.is_evaluating:
            for at in reversed(range(len(self.marks))):
                stamp, phase = self.marks[at]
                if phase in TRAINING:
                    break
                if phase == DATA:
                    self.marks[at] = (stamp, EVALUATION)
        self.is_evaluating |= not has_gradients

    def before_backward(self, loss: Any) -> None:
        try:
            if self.gpu is None and getattr(loss, "is_cuda", False):
                self.use_cuda(loss.device)
            # A compiled function, or a direct call of `forward`, shows no module being called.
            if not self.has_forward and self.phase == OTHER:
                self.phase = FORWARD
        except Exception as error:
            self.switch_off(error)
        self.is_evaluating = False

    def use_cuda(self, device: Any) -> None:
        cuda = self.torch.cuda
        self.settle(False)
        self.clock = CudaClock(self.ledger, cuda, device)
        uuid = getattr(cuda.get_device_properties(device), "uuid", None)
        self.gpu = {"index": device.index, "uuid": f"GPU-{uuid}" if uuid else ""}

    def after_backward(self) -> None:
        # Until an optimizer shows up, as none does in a compiled step, each backward is a step.
        if self.lead is None and self.phase != OPTIMIZER:
            self.end_step()

    def before_optimizer(self, optimizer: int) -> None:
        if self.lead is None:
            self.lead, self.steps = optimizer, 0
            self.clock.start_over()

    def after_optimizer(self, optimizer: int) -> None:
        """With several optimizers one counts, until another is called twice without it."""
        if optimizer == self.lead or optimizer in self.followers:
            self.lead = optimizer
            self.end_step()
        elif len(self.followers) < MOST_OPTIMIZERS:
            self.followers.add(optimizer)
        else:
            self.end_step()

    def end_step(self) -> None:
        if self.thread is None or self.reporter is None:
            return
        try:
            self.steps += 1
            self.settle(True)
            self.reporter.note_step(self.steps)
            self.on_step()
            self.followers.clear()
            self.has_forward = self.has_failed_waiting = False
        except Exception as error:
            self.switch_off(error)
