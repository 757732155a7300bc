"""Tracks the training thread's phase and step boundaries. Its own errors never reach the job."""

from __future__ import annotations

from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any
from weakref import ref

from .clocks import Clock, HostClock, Mark
from .errors import is_from_signal_handler, say_off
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

MOST_MARKS = 512
MOST_OPTIMIZERS = 64
# Readers skip the warm-up steps, so their time and CPU wait are reported separately.
WARM_UP_STEPS = 3
# Writing the step count is the main cost of a step, so faster steps write it every NOTE_SECONDS.
SLOW_STEP_SECONDS, NOTE_SECONDS = 0.005, 0.1
TRAINING = (FORWARD, BACKWARD, OPTIMIZER)


def do_nothing(*_: Any) -> None:
    pass


class Tracker:
    # Slots lie together in memory, which makes each step a few microseconds cheaper.
    __slots__ = """
        backward_depth backwards batches clock collective followers gap has_failed_waiting
        has_forward has_loader_ended has_worked is_off is_searching lead ledger losses marks
        may_start non_finite note_step noted_at on_off on_step phase readings replays settled
        stamp started_at stepped_at steps thread transfers world
    """.split()

    def __init__(self) -> None:
        # Called after a step while models are searched for, and when the probe is switched off.
        self.on_step: Callable[[], None] = do_nothing
        self.on_off: Callable[[], None] = do_nothing
        self.is_off = False
        # Whether all module calls are being intercepted, to find the outermost modules.
        self.is_searching = False
        self.backward_depth = 0
        # Other threads and the garbage collector write here, so it stays the same list.
        self.readings = [0.0] * len(READINGS)
        self.reset()

    def reset(self) -> None:
        # The training thread. None before it is known, and once the probe is off.
        self.thread: int | None = None
        self.may_start = not self.is_off
        # Called with the step count, after each step that is due to be written.
        self.note_step: Callable[[int], None] = do_nothing
        self.world = 1
        self.started_at = monotonic()
        self.stepped_at = self.noted_at = 0.0
        self.clear_times()
        self.phase = OTHER
        # The phase that time between phases counts as: OTHER or EVALUATION.
        self.gap = OTHER
        self.settled = self.steps = 0
        self.batches = self.backwards = self.losses = self.replays = self.transfers = 0
        # Whether a batch, a backward pass or a graph's replay has come since the last step.
        self.has_worked = self.has_forward = self.has_failed_waiting = False
        self.has_loader_ended = False
        # The name of the latest collective.
        self.collective = ""
        # The first and last step whose loss was NaN or infinite, and the count of such losses.
        self.non_finite: list[int] = []
        # The optimizer whose calls are steps, and the others that have been called since.
        # Not their ids, which a later optimizer may get on some ranks and not on others.
        self.lead: ref[Any] | None = None
        self.followers: list[ref[Any]] = []

    def clear_times(self) -> None:
        self.ledger = Ledger()
        self.marks: list[Mark] = []
        self.use_clock(HostClock(self.ledger))

    def use_clock(self, clock: Clock) -> None:
        self.clock, self.stamp = clock, clock.stamp

    def switch_off(self, error: BaseException) -> None:
        if is_from_signal_handler(error):
            raise error
        if not self.is_off:
            self.is_off, self.may_start, self.thread = True, False, None
            self.on_off()
            say_off(error)

    def enter(self, phase: int) -> int:
        """Switches to `phase` and returns the previous phase."""
        left = self.phase
        if phase != left:
            self.phase = phase
            self.marks.append((self.stamp(), self.gap if left == OTHER else left))
        return left

    def spill(self) -> None:
        """Hands the marks to the clock without ending a step, which bounds their number."""
        if get_ident() == self.thread:
            try:
                marks, self.marks = self.marks, []
                self.settled += len(marks)
                self.clock.settle(marks, None)
            except Exception as error:
                self.switch_off(error)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickles as None, for when cloudpickle copies the wrappers with a script's classes."""
        return type(None), ()

    def note_failure(self) -> None:
        self.has_failed_waiting |= self.phase == WAITING

    def note_non_finite(self, step: int) -> None:
        first, _, count = self.non_finite or (step, step, 0)
        self.non_finite = [first, step, count + 1]

    def before_fetch(self, has_gradients: bool) -> None:
        """Relabels the previous fetches as evaluation if no training followed them."""
        if self.gap == EVALUATION:
            for at in reversed(range(len(self.marks))):
                stamp, phase = self.marks[at]
                if phase in TRAINING:
                    break
                if phase == DATA:
                    self.marks[at] = (stamp, EVALUATION)
        elif not has_gradients:
            self.gap = EVALUATION

    def count_steps_of(self, optimizer: ref[Any]) -> None:
        self.lead, self.steps = optimizer, 0
        self.clock.start_over()

    def after_other_optimizer(self, optimizer: ref[Any]) -> None:
        """Only the lead optimizer ends steps. One that is called twice without it takes over."""
        if optimizer in self.followers:
            self.lead = optimizer
            self.end_step()
        elif len(self.followers) < MOST_OPTIMIZERS:
            self.followers.append(optimizer)
        else:
            self.end_step()

    def end_step(self) -> None:
        if self.thread is None:
            return
        try:
            steps = self.steps = self.steps + 1
            now, marks, self.marks = monotonic(), self.marks, []
            self.readings[CLOCK] = now - self.started_at
            self.settled += len(marks)
            self.clock.settle(marks, self.readings)
            is_slow, self.stepped_at = now - self.stepped_at >= SLOW_STEP_SECONDS, now
            if is_slow or now - self.noted_at >= NOTE_SECONDS or steps <= WARM_UP_STEPS:
                self.noted_at = now
                self.note_step(steps)
            if self.is_searching or not self.has_forward:
                self.on_step()
            if self.followers:
                self.followers.clear()
            self.has_worked = self.has_forward = self.has_failed_waiting = False
        except Exception as error:
            self.switch_off(error)
