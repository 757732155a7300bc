"""Seconds by phase, with their running totals at a bounded choice of steps."""

from __future__ import annotations

import struct
from collections import deque

# The order is that of the file's columns.
PHASES = (
    "data",
    "forward",
    "backward",
    "optimizer",
    "checkpoint",
    "waiting",
    "other",
    "evaluation",
)
DATA, FORWARD, BACKWARD, OPTIMIZER, CHECKPOINT, WAITING, OTHER, EVALUATION = range(len(PHASES))

ROW = struct.Struct("<Q8d")
RECENT_ROWS = 129
OLDER_ROWS = 64
# These are always kept, so that a reader can leave out the steps in which a job warms up.
FIRST_ROWS = 4


class Ledger:
    """Keeps each recent step, and of older ones every nth. All ranks choose the same steps."""

    def __init__(self) -> None:
        self.totals = [0.0] * len(PHASES)
        self.start_over()

    def start_over(self) -> None:
        self.steps = 0
        self.stride = 16
        self.older: dict[int, bytes] = {}
        self.recent: deque[bytes] = deque(maxlen=RECENT_ROWS)

    def end_step(self) -> None:
        steps = self.steps = self.steps + 1
        row = ROW.pack(steps, *self.totals)
        self.recent.append(row)
        if steps % self.stride == 0 or steps <= FIRST_ROWS:
            self.older[steps] = row
            if len(self.older) > OLDER_ROWS:
                self.stride *= 2
                self.older = {
                    at: row
                    for at, row in self.older.items()
                    if at % self.stride == 0 or at <= FIRST_ROWS
                }

    def rows(self) -> bytes:
        """Ascending. Safe from another thread, since each copy is one step of the interpreter."""
        recent, older = self.recent.copy(), self.older.copy()
        first = ROW.unpack(recent[0])[0] if recent else 0
        return b"".join([*(row for at, row in older.items() if at < first), *recent])
