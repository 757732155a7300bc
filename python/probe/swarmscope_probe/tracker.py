"""Tracks the training thread's phase and step boundaries. Its own errors never reach the job."""

from __future__ import annotations

from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any
from weakref import ref

from .clocks import Clock, HostClock, Mark
from .errors import is_from_signal_handler, warn_disabled
from .ledger import (
    BACKWARD,
    CLOCK,
    DATA,
    EVALUATION,
    FORWARD,
    OPTIMIZER,
    OTHER,
    READINGS,
    WAITING,
    Ledger,
)

MAX_MARKS = 512
MAX_OPTIMIZERS = 64
# Readers skip the warm-up steps, so their time and CPU wait are reported separately.
WARM_UP_STEPS = 3
# Writing the step count is the main cost of a step, so faster steps write it every RECORD_SECONDS.
SLOW_STEP_SECONDS, RECORD_SECONDS = 0.005, 0.1
TRAINING = (FORWARD, BACKWARD, OPTIMIZER)


def do_nothing(*_: Any) -> None:
    pass


class Tracker:
    # Slots are contiguous in memory, which makes each step a few microseconds cheaper.
    __slots__ = """
        backward_depth backwards batches clock collective gap_phase has_failed_waiting has_forward
        has_loader_ended has_worked is_disabled is_searching lead_optimizer ledger losses marks
        may_start non_finite on_disable on_step other_optimizers phase readings record_step
        recorded_at replays stamp started_at stepped_at steps submitted_marks thread transfers
        world
    """.split()

    def __init__(self) -> None:
        # Called after a step while models are searched for, and when the probe is switched off.
        self.on_step: Callable[[], None] = do_nothing
        self.on_disable: Callable[[], None] = do_nothing
        self.is_disabled = False
        # Whether all module calls are being intercepted, to find the outermost modules.
        self.is_searching = False
        self.backward_depth = 0
        # Other threads and the garbage collector write here, so it stays the same list.
        self.readings = [0.0] * len(READINGS)
        self.reset()

    def reset(self) -> None:
        # The training thread. None before it is known, and once the probe is off.
        self.thread: int | None = None
        self.may_start = not self.is_disabled
        # Called with the step count, after each step that is due to be written.
        self.record_step: Callable[[int], None] = do_nothing
        self.world = 1
        self.started_at = monotonic()
        self.stepped_at = self.recorded_at = 0.0
        self.clear_times()
        self.phase = OTHER
        # The phase that time between phases counts as: OTHER or EVALUATION.
        self.gap_phase = OTHER
        self.submitted_marks = self.steps = 0
        self.batches = self.backwards = self.losses = self.replays = self.transfers = 0
        # Whether a batch, a backward pass or a graph's replay has come since the last step.
        self.has_worked = self.has_forward = self.has_failed_waiting = False
        self.has_loader_ended = False
        # The name of the latest collective.
        self.collective = ""
        # The first and last step whose loss was NaN or infinite, and the count of such losses.
        self.non_finite: list[int] = []
        # The optimizer whose calls are steps, and the others that have been called since.
        # Weak references, since a later optimizer may reuse an id on some ranks and not on others.
        self.lead_optimizer: ref[Any] | None = None
        self.other_optimizers: list[ref[Any]] = []

    def clear_times(self) -> None:
        self.ledger = Ledger()
        self.marks: list[Mark] = []
        self.use_clock(HostClock(self.ledger))

    def use_clock(self, clock: Clock) -> None:
        self.clock, self.stamp = clock, clock.stamp

    def disable(self, error: BaseException) -> None:
        if is_from_signal_handler(error):
            raise error
        if not self.is_disabled:
            self.is_disabled, self.may_start, self.thread = True, False, None
            self.on_disable()
            warn_disabled(error)

    def enter(self, phase: int) -> int:
        """Switches to `phase` and returns the previous phase."""
        left = self.phase
        if phase != left:
            self.phase = phase
            self.marks.append((self.stamp(), self.gap_phase if left == OTHER else left))
        return left

    def submit_marks(self) -> None:
        """Hands the marks to the clock without ending a step, which bounds their number."""
        if get_ident() == self.thread:
            try:
                marks, self.marks = self.marks, []
                self.submitted_marks += len(marks)
                self.clock.add_marks(marks, None)
            except Exception as error:
                self.disable(error)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickles as None, for when cloudpickle copies the wrappers with a script's classes."""
        return type(None), ()

    def record_failure(self) -> None:
        self.has_failed_waiting |= self.phase == WAITING

    def record_non_finite(self, step: int) -> None:
        first, _, count = self.non_finite or (step, step, 0)
        self.non_finite = [first, step, count + 1]

    def before_fetch(self, has_gradients: bool) -> None:
        """Relabels the previous fetches as evaluation if no training followed them."""
        if self.gap_phase == EVALUATION:
            for at in reversed(range(len(self.marks))):
                stamp, phase = self.marks[at]
                if phase in TRAINING:
                    break
                if phase == DATA:
                    self.marks[at] = (stamp, EVALUATION)
        elif not has_gradients:
            self.gap_phase = EVALUATION

    def count_steps_of(self, optimizer: ref[Any]) -> None:
        self.lead_optimizer, self.steps = optimizer, 0
        self.clock.reset_steps()

    def after_other_optimizer(self, optimizer: ref[Any]) -> None:
        """Only the lead optimizer ends steps. Another takes over if it runs twice without it."""
        if optimizer in self.other_optimizers:
            self.lead_optimizer = optimizer
            self.end_step()
        elif len(self.other_optimizers) < MAX_OPTIMIZERS:
            self.other_optimizers.append(optimizer)
        else:
            self.end_step()

    def end_step(self) -> None:
        if self.thread is None:
            return
        try:
            steps = self.steps = self.steps + 1
            now, marks, self.marks = monotonic(), self.marks, []
            self.readings[CLOCK] = now - self.started_at
            self.submitted_marks += len(marks)
            self.clock.add_marks(marks, self.readings)
            is_slow, self.stepped_at = now - self.stepped_at >= SLOW_STEP_SECONDS, now
            if is_slow or now - self.recorded_at >= RECORD_SECONDS or steps <= WARM_UP_STEPS:
                self.recorded_at = now
                self.record_step(steps)
            if self.is_searching or not self.has_forward:
                self.on_step()
            if self.other_optimizers:
                self.other_optimizers.clear()
            self.has_worked = self.has_forward = self.has_failed_waiting = False
        except Exception as error:
            self.disable(error)
