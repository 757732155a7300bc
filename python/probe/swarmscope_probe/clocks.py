"""Clocks turn the timestamps of phase changes into ledger totals. `HostClock` uses host time."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from .ledger import Ledger

# The timestamp at which a phase ended, and that phase. The timestamp is None if it could not be
# taken.
Mark = tuple[Any, int]

# A longer queue of steps means that the reporter thread is blocked on disk, so the training thread
# adds them to the ledger itself.
MAX_PENDING = 8192


class Clock(Protocol):
    @property
    def stamp(self) -> Callable[[], Any]:
        """A function that returns a timestamp for now, and never raises."""

    def add_marks(self, marks: list[Mark], readings: list[float] | None) -> None:
        """Queues marks for the ledger. `readings` is given if the marks end a step."""

    def flush(self) -> None:
        """Adds the queued marks to the ledger, as far as that is safe from any thread."""

    def reset_steps(self) -> None:
        """Resets the step count to 0."""


class HostClock:
    """Queues the marks, which the reporter thread adds up many steps at a time."""

    __slots__ = ("ledger", "lock", "pending", "previous", "stamp")

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.stamp = time.perf_counter
        self.previous = self.stamp()
        self.pending: deque[tuple[list[Mark], list[float] | None]] = deque()
        # Reentrant, because a signal handler may call in on the thread that holds the lock.
        self.lock = threading.RLock()

    def add_marks(self, marks: list[Mark], readings: list[float] | None) -> None:
        self.pending.append((marks, readings and readings[:]))
        if len(self.pending) > MAX_PENDING:
            self.flush()

    def flush(self) -> None:
        with self.lock:
            totals, previous, pending = self.ledger.totals, self.previous, self.pending
            while pending:
                marks, readings = pending.popleft()
                for stamp, phase in marks:
                    totals[phase] += stamp - previous
                    previous = stamp
                if readings is not None:
                    self.ledger.end_step(readings)
            self.previous = previous

    def reset_steps(self) -> None:
        with self.lock:
            self.flush()
            self.ledger.reset_steps()
