"""Times the phases on a CUDA stream. Python runs ahead of a GPU, so it sees only the launches."""

from __future__ import annotations

import ctypes
import math
import time
from collections import deque
from typing import Any

from ..clocks import Mark
from ..ledger import FIRST_HOST_PHASE, HOST_PHASES
from ..tracker import Tracker

MAX_UNFINISHED = 4096
# A step's number, and the host's copy of its loss.
Loss = tuple[int, Any]


def is_from_gpu(error: Exception) -> bool:
    """Whether this is a GPU fault. The job's next call fails too, and the probe reports that."""
    return isinstance(error, RuntimeError) and str(error).startswith(("CUDA error", "HIP error"))


class CudaClock:
    """Records CUDA events in the training stream, to learn when the GPU reached each mark.

    Only the training thread reads the events, after they complete and never during a graph capture.
    A stamp is a pair of an event and the host time.
    """

    def __init__(self, tracker: Tracker, torch: Any, device: Any) -> None:
        self.ledger, self.cuda, self.device = tracker.ledger, torch.cuda, device
        self.tracker = tracker
        # Freeing a CUDA object in a forked child aborts it. So the clock keeps every object that it
        # creates, and leaks a reference to itself so that even the child's exit does not free them.
        self.owned: list[Any] = []
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.stream = self.cuda.current_stream(device)
        self.spare_events: list[Any] = []
        self.spare_copies: list[Any] = []
        self.losses: list[Loss] = []
        self.unfinished: deque[tuple[list[Mark], list[Loss], list[float] | None]] = deque()
        self.previous = self.stamp()

    def stamp(self) -> tuple[Any, float] | None:
        try:
            if self.tracker.is_disabled or self.cuda.is_current_stream_capturing():
                return None
            if not self.spare_events:
                self.owned.append(self.cuda.Event(enable_timing=True))
                self.spare_events.append(self.owned[-1])
            event = self.spare_events.pop()
            event.record(self.stream)
        except Exception as error:
            if not is_from_gpu(error):
                self.tracker.disable(error)
            return None
        return event, time.perf_counter()

    def copy_loss(self, loss: Any, step: int) -> None:
        """Starts an async copy of the loss to pinned memory, read once a later event completes."""
        try:
            if self.cuda.is_current_stream_capturing():
                return
            if self.cuda.current_stream(loss.device) != self.stream:
                return
            # A copy that also converts would wait for the GPU on some versions of torch.
            value = loss.detach().reshape(()).float()
            if self.spare_copies:
                copy = self.spare_copies.pop().copy_(value, non_blocking=True)
            else:
                copy = value.to("cpu", non_blocking=True, copy=True)
                self.owned.append(copy)
            self.losses.append((step, copy))
        except RuntimeError as error:
            if not is_from_gpu(error):
                raise

    def add_marks(self, marks: list[Mark], readings: list[float] | None) -> None:
        stamped, losses, self.losses = [one for one in marks if one[0]], self.losses, []
        self.unfinished.append((stamped, losses if stamped else [], readings and readings[:]))
        if len(self.unfinished) > MAX_UNFINISHED:
            raise RuntimeError("too many of the probe's CUDA timing events have not completed")
        try:
            if self.cuda.is_current_stream_capturing():
                return
            while self.unfinished and self.is_complete(self.unfinished[0][0]):
                self.add_to_ledger(*self.unfinished.popleft())
            if readings is not None:
                self.stream = self.cuda.current_stream(self.device)
        except RuntimeError as error:
            if not is_from_gpu(error):
                raise

    def is_complete(self, marks: list[Mark]) -> bool:
        if not marks:
            return True
        # The previous event is in another stream if the job has changed streams.
        return bool(marks[-1][0][0].query() and (not self.previous or self.previous[0].query()))

    def add_to_ledger(
        self, marks: list[Mark], losses: list[Loss], readings: list[float] | None
    ) -> None:
        totals = self.ledger.totals
        for stamp, phase in marks:
            if self.previous is not None:
                event, host_time = self.previous
                totals[phase] += max(event.elapsed_time(stamp[0]), 0.0) / 1e3
                if phase < len(HOST_PHASES):
                    totals[FIRST_HOST_PHASE + phase] += stamp[1] - host_time
                self.spare_events.append(event)
            self.previous = stamp
        for step, copy in losses:
            if not math.isfinite(copy.item()):
                self.tracker.record_non_finite(step)
            self.spare_copies.append(copy)
        if readings is not None:
            self.ledger.end_step(readings)

    def flush(self) -> None:
        """Does nothing: querying an event from another thread could break a graph capture."""

    def reset_steps(self) -> None:
        self.unfinished = deque((marks, losses, None) for marks, losses, _ in self.unfinished)
        self.ledger.reset_steps()
