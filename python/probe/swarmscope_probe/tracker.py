"""Which phase the training thread is in, and where its steps end. No error of its own escapes."""

from __future__ import annotations

import os
from collections.abc import Callable
from threading import Thread, current_thread, get_ident
from time import monotonic
from typing import Any
from weakref import ref

from .clocks import CudaClock, HostClock, Mark
from .errors import is_from_signal_handler, say_off
from .gpu_id import exporters_uuid
from .ledger import BACKWARD, DATA, EVALUATION, FORWARD, OPTIMIZER, OTHER, WAITING, Ledger
from .reporter import WARM_UP_STEPS, Reporter
from .workers import Workers

MOST_MARKS = 512
MOST_OPTIMIZERS = 64
# Writing the count of steps costs more than all the rest, so quicker steps share one write.
SLOW_STEP_SECONDS, NOTE_SECONDS = 0.005, 0.1
TRAINING = (FORWARD, BACKWARD, OPTIMIZER)


class Tracker:
    def __init__(self, torch: Any, folder: str) -> None:
        self.torch, self.folder = torch, folder
        self.graph_task: Callable[[], int] = torch._C._current_graph_task_id
        distributed = torch.distributed
        self.has_group: Callable[[], bool] = (
            distributed.is_initialized if distributed.is_available() else lambda: False
        )
        # torch's table of process groups, which is quicker to look at than `has_group` is to call.
        self.groups = distributed.distributed_c10d._pg_map if distributed.is_available() else {}
        self.on_start: Callable[[], None] = lambda: None
        self.on_step: Callable[[], None] = lambda: None
        self.on_off: Callable[[], None] = lambda: None
        self.workers = Workers(torch)
        self.is_off = False
        # Whether every module's calls are being looked at, to find the outermost ones.
        self.is_searching = False
        self.backward_depth = 0
        self.reset()
        os.register_at_fork(after_in_child=self.leave_to_parent)

    def reset(self) -> None:
        # The training thread. None before it is known, and once the probe is off.
        self.thread: int | None = None
        self.trainer: Thread | None = None
        self.may_start = not self.is_off
        self.reporter: Reporter | None = None
        self.had_group = False
        self.ledger = Ledger()
        self.use_clock(HostClock(self.ledger))
        self.marks: list[Mark] = []
        self.phase = OTHER
        self.settled = 0
        self.steps = 0
        self.stepped_at = self.noted_at = 0.0
        self.world = 1
        self.gpu: dict[str, Any] | None = None
        self.transfers = 0
        self.has_forward = False
        # What the time between phases counts as.
        self.gap = OTHER
        self.has_failed_waiting = False
        # The optimizer whose calls are steps, and the others that have been called since.
        # Not their ids, which a later optimizer may get on some ranks and not on others.
        self.lead: ref[Any] | None = None
        self.followers: list[ref[Any]] = []

    def start(self) -> None:
        """Called by a thread that evidently trains."""
        if not self.may_start:
            return
        self.may_start = False
        try:
            if self.torch.utils.data.get_worker_info() is not None:
                return
            self.thread, self.trainer = get_ident(), current_thread()
            self.had_group = self.has_group()
            self.reporter = Reporter(self)
            self.world = self.reporter.world
            self.on_start()
            self.reporter.start()
            self.use_clock(HostClock(self.ledger))
        except Exception as error:
            self.switch_off(error)

    def take_over(self) -> bool:
        """Whether this thread, which calls backward, is the training thread from now on."""
        if self.may_start:
            self.start()
        elif self.thread is not None and self.trainer is not None and self.reporter is not None:
            # The other thread only made the optimizer, or has ended.
            is_vacant = self.steps == 0 or not self.trainer.is_alive()
            if is_vacant and self.phase == OTHER and self.graph_task() == -1:
                self.thread, self.trainer = get_ident(), current_thread()
                self.reporter.follow_this_thread()
        return self.thread == get_ident()

    def switch_off(self, error: BaseException) -> None:
        if is_from_signal_handler(error):
            raise error
        if not self.is_off:
            self.is_off, self.may_start, self.thread = True, False, None
            self.on_off()
            say_off(error)

    def leave_to_parent(self) -> None:
        """A forked child is not the rank. It may become one, unless it has inherited the group."""
        if self.reporter is not None:
            self.reporter.leave_to_parent()
            self.on_off()
        self.is_off |= self.has_group()
        self.reset()

    def join_group(self, reporter: Reporter) -> None:
        """What it did before it had a process group was a trial, and no job of its own."""
        if self.has_group():
            reporter.withdraw()
            self.reset()
            self.start()

    def is_training_thread(self) -> bool:
        # On a GPU, backward runs in another thread while the training thread waits for it.
        return get_ident() == self.thread or (
            self.backward_depth > 0 and self.thread is not None and self.graph_task() != -1
        )

    def enter(self, phase: int) -> int:
        """Returns the phase that it leaves. It runs many times a step, so it does little."""
        left = self.phase
        if phase != left:
            self.phase = phase
            try:
                self.marks.append((self.stamp(), self.gap if left == OTHER else left))
            except Exception as error:
                self.switch_off(error)
        return left

    def spill(self) -> None:
        """For when the calls go on and on without a step."""
        if get_ident() == self.thread:
            try:
                self.settle(False)
            except Exception as error:
                self.switch_off(error)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """cloudpickle copies our wrappers with a script's own classes, but not this."""
        return type(None), ()

    def settle(self, ends_step: bool) -> None:
        marks, self.marks = self.marks, []
        self.settled += len(marks)
        self.clock.settle(marks, ends_step)

    def use_clock(self, clock: HostClock | CudaClock) -> None:
        self.clock, self.stamp = clock, clock.stamp

    def note_failure(self) -> None:
        self.has_failed_waiting |= self.phase == WAITING

    def before_fetch(self, has_gradients: bool) -> None:
        """Only now is it known that the last batch was fetched for no training."""
        if self.gap == EVALUATION:
            for at in reversed(range(len(self.marks))):
                stamp, phase = self.marks[at]
                if phase in TRAINING:
                    break
                if phase == DATA:
                    self.marks[at] = (stamp, EVALUATION)
        elif not has_gradients:
            self.gap = EVALUATION

    def prepare_backward(self, loss: Any) -> None:
        """What only some calls of backward need."""
        try:
            if not self.had_group and self.reporter is not None and self.groups:
                self.join_group(self.reporter)
            if self.gpu is None and getattr(loss, "is_cuda", False):
                self.use_cuda(loss.device)
            # A compiled function, or a direct call of `forward`, shows no module being called.
            if not self.has_forward and self.phase == OTHER:
                self.phase = FORWARD
        except Exception as error:
            self.switch_off(error)

    def use_cuda(self, device: Any) -> None:
        cuda = self.torch.cuda
        self.settle(False)
        self.use_clock(CudaClock(self.ledger, cuda, device))
        uuid = exporters_uuid(cuda.get_device_properties(device), self.torch.version.hip)
        self.gpu = {"index": device.index, "uuid": uuid}

    def count_steps_of(self, optimizer: ref[Any]) -> None:
        self.lead, self.steps = optimizer, 0
        self.clock.start_over()

    def after_other_optimizer(self, optimizer: ref[Any]) -> None:
        """With several optimizers one counts, until another is called twice without it."""
        if optimizer in self.followers:
            self.lead = optimizer
            self.end_step()
        elif len(self.followers) < MOST_OPTIMIZERS:
            self.followers.append(optimizer)
        else:
            self.end_step()

    def end_step(self) -> None:
        reporter = self.reporter
        if self.thread is None or reporter is None:
            return
        try:
            steps = self.steps = self.steps + 1
            self.settle(True)
            now = monotonic()
            is_slow, self.stepped_at = now - self.stepped_at >= SLOW_STEP_SECONDS, now
            if is_slow or now - self.noted_at >= NOTE_SECONDS or steps <= WARM_UP_STEPS:
                self.noted_at = now
                reporter.note_step(steps)
            if self.is_searching or not self.has_forward:
                self.on_step()
            if self.followers:
                self.followers.clear()
            self.has_forward = self.has_failed_waiting = False
        except Exception as error:
            self.switch_off(error)
