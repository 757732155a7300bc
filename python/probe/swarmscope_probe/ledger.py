"""A rank's cumulative measures, with snapshots at a bounded number of steps."""

from __future__ import annotations

import struct
from collections import deque

# Running totals of seconds, on the GPU's timeline if the rank has one.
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
# On a GPU, the seconds that the host spent in the first four phases.
HOST_PHASES = tuple(f"host_{phase}" for phase in PHASES[:4])
# Values read on the host when a step ends there. docs/probe.md describes each.
READINGS = (
    "clock",
    "garbage_collection",
    "compilation",
    "graphs",
    "cpu_wait",
    "workers",
    "memory",
    "gpu_memory",
)
MEASURES = PHASES + HOST_PHASES + READINGS

DATA, FORWARD, BACKWARD, OPTIMIZER, CHECKPOINT, WAITING, OTHER, EVALUATION = range(len(PHASES))
FIRST_HOST_PHASE = len(PHASES)
CLOCK, COLLECTING, COMPILING, GRAPHS, CPU_WAIT, WORKERS, MEMORY, GPU_MEMORY = range(len(READINGS))

ROW = struct.Struct(f"<Q{len(MEASURES)}d")
RECENT_ROWS = 129
OLDER_ROWS = 64
# The first steps are always kept, so that a reader can subtract the warm-up.
FIRST_ROWS = 4


class Ledger:
    """Keeps a row for each recent step and every nth older one. All ranks keep the same steps."""

    def __init__(self) -> None:
        self.totals = [0.0] * (len(PHASES) + len(HOST_PHASES))
        self.reset_steps()

    def reset_steps(self) -> None:
        self.steps = 0
        self.stride = 16
        self.older: dict[int, bytes] = {}
        self.recent: deque[bytes] = deque(maxlen=RECENT_ROWS)

    def end_step(self, readings: list[float]) -> None:
        steps = self.steps = self.steps + 1
        row = ROW.pack(steps, *self.totals, *readings)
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
        """The packed rows in step order. Thread-safe, since each `copy` is atomic."""
        recent, older = self.recent.copy(), self.older.copy()
        first = ROW.unpack(recent[0])[0] if recent else 0
        return b"".join([*(row for at, row in older.items() if at < first), *recent])
