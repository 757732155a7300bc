"""A clock turns the marks at which phases ended into a ledger's seconds. This is the host's."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Protocol

from .ledger import Ledger

# When a phase ended, and which it was. None is a moment that could not be stamped.
Mark = tuple[Any, int]


class Clock(Protocol):
    @property
    def stamp(self) -> Callable[[], Any]: ...

    def settle(self, marks: list[Mark], readings: list[float] | None) -> None:
        """`readings` is given if the marks end a step."""

    def start_over(self) -> None:
        """Steps count from 0 again."""


class HostClock:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.stamp = time.perf_counter
        self.previous = self.stamp()

    def settle(self, marks: list[Mark], readings: list[float] | None) -> None:
        totals, previous = self.ledger.totals, self.previous
        for stamp, phase in marks:
            totals[phase] += stamp - previous
            previous = stamp
        self.previous = previous
        if readings is not None:
            self.ledger.end_step(readings)

    def start_over(self) -> None:
        self.ledger.start_over()
