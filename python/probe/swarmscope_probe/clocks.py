"""A clock turns the marks at which phases ended into a ledger's seconds. This is the host's."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from .ledger import Ledger

# When a phase ended, and which it was. None is a moment that could not be stamped.
Mark = tuple[Any, int]

# With more steps than this unbooked, the reporter is stuck on a disk.
MOST_PENDING = 8192


class Clock(Protocol):
    @property
    def stamp(self) -> Callable[[], Any]:
        """Gives the present moment, and raises nothing."""

    def settle(self, marks: list[Mark], readings: list[float] | None) -> None:
        """`readings` is given if the marks end a step."""

    def catch_up(self) -> None:
        """Books what can be booked from any thread."""

    def start_over(self) -> None:
        """Steps count from 0 again."""


class HostClock:
    """Leaves the adding up to the reporter's thread, which does many steps at once."""

    __slots__ = ("ledger", "lock", "pending", "previous", "stamp")

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.stamp = time.perf_counter
        self.previous = self.stamp()
        self.pending: deque[tuple[list[Mark], list[float] | None]] = deque()
        # A signal's handler may come back in here on the thread that holds it.
        self.lock = threading.RLock()

    def settle(self, marks: list[Mark], readings: list[float] | None) -> None:
        self.pending.append((marks, readings and readings[:]))
        if len(self.pending) > MOST_PENDING:
            self.catch_up()

    def catch_up(self) -> None:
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

    def start_over(self) -> None:
        with self.lock:
            self.catch_up()
            self.ledger.start_over()
