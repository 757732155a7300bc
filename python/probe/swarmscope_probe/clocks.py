"""The two timelines that phases are measured on: the host's, and a CUDA stream's."""

from __future__ import annotations

import ctypes
import time
from collections import deque
from typing import Any

from .ledger import Ledger

# When a phase ended, and which it was. None is a moment that could not be stamped.
Mark = tuple[Any, int]

MOST_UNFINISHED = 4096


class HostClock:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.stamp = time.perf_counter
        self.previous = self.stamp()

    def settle(self, marks: list[Mark], ends_step: bool) -> None:
        totals, previous = self.ledger.totals, self.previous
        for stamp, phase in marks:
            totals[phase] += stamp - previous
            previous = stamp
        self.previous = previous
        if ends_step:
            self.ledger.end_step()

    def start_over(self) -> None:
        self.ledger.start_over()


def raise_unless_from_gpu(error: RuntimeError) -> None:
    """A failed kernel fails every later call. The job will meet it too, and that is to be told."""
    if not str(error).startswith(("CUDA error", "HIP error")):
        raise error


class CudaClock:
    """Python runs ahead of a GPU, so its clock would time only the launches.

    Events in the training stream show when the GPU got to each mark. They are read once it has
    passed them, by the training thread alone and never during a graph's capture.
    """

    def __init__(self, ledger: Ledger, cuda: Any, device: Any) -> None:
        self.ledger, self.cuda, self.device = ledger, cuda, device
        # Freeing a CUDA object in a forked child aborts it. So the clock holds every event that it
        # has made, and has one reference that nobody ever gives back, not even at the child's exit.
        self.owned: list[Any] = []
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.stream = cuda.current_stream(device)
        self.spare: list[Any] = []
        self.unfinished: deque[tuple[list[Mark], bool]] = deque()
        self.previous = self.stamp()

    def stamp(self) -> Any:
        try:
            if self.cuda.is_current_stream_capturing():
                return None
            if not self.spare:
                self.owned.append(self.cuda.Event(enable_timing=True))
                self.spare.append(self.owned[-1])
            event = self.spare.pop()
            event.record(self.stream)
        except RuntimeError as error:
            raise_unless_from_gpu(error)
            return None
        return event

    def settle(self, marks: list[Mark], ends_step: bool) -> None:
        self.unfinished.append(([mark for mark in marks if mark[0] is not None], ends_step))
        if len(self.unfinished) > MOST_UNFINISHED:
            raise RuntimeError("the GPU does not reach the probe's events")
        try:
            if self.cuda.is_current_stream_capturing():
                return
            while self.unfinished and self.has_passed(self.unfinished[0][0]):
                self.book(*self.unfinished.popleft())
            if ends_step:
                self.stream = self.cuda.current_stream(self.device)
        except RuntimeError as error:
            raise_unless_from_gpu(error)

    def has_passed(self, marks: list[Mark]) -> bool:
        # The previous event is in another stream if the job has changed streams.
        return not marks or (marks[-1][0].query() and (not self.previous or self.previous.query()))

    def book(self, marks: list[Mark], ends_step: bool) -> None:
        for event, phase in marks:
            if self.previous is not None:
                self.ledger.totals[phase] += max(self.previous.elapsed_time(event), 0.0) / 1e3
                self.spare.append(self.previous)
            self.previous = event
        if ends_step:
            self.ledger.end_step()

    def start_over(self) -> None:
        self.unfinished = deque((marks, False) for marks, _ in self.unfinished)
        self.ledger.start_over()
