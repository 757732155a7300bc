"""A sampling profiler that finds the lines on which the training thread spends its time."""

from __future__ import annotations

import functools
import os
from types import FrameType
from typing import Any, NamedTuple

from . import stacks
from .ledger import PHASES, WAITING
from .stacks import Frame

MAX_LOCATIONS, MAX_REPORTED, MAX_CALLERS = 512, 10, 3
# Sample weights are halved after this many seconds, so recent behaviour dominates a long run.
HALF_LIFE_SECONDS = 60.0
COMPILER_FILES = ("_dynamo/convert_frame.py", "_inductor/compile_fx.py", "/graph_compile.py")
COMPILED_FILES = ("_dynamo/eval_frame.py", "_aot_autograd/runtime_wrappers.py")
OWN, PROBE, COMPILER, COMPILED, FRAMEWORK, LIBRARY = range(6)


class Location(NamedTuple):
    """A location in the job's own code."""

    frame: Frame
    # The functions of the job that led here, and the library's function that it has called.
    callers: tuple[str, ...] = ()
    callee: str = ""
    # The innermost function of a library other than the framework, such as a trainer.
    inside: str = ""
    is_compiled: bool = False
    is_compiling: bool = False


@functools.lru_cache(maxsize=4096)
def kind_of(path: str) -> int:
    if path.startswith(stacks.PROBE):
        return PROBE
    if stacks.is_own(path):
        return OWN
    if path.endswith(COMPILER_FILES):
        return COMPILER
    if path.endswith(COMPILED_FILES):
        return COMPILED
    library = stacks.library_path(path)
    return LIBRARY if library and not library.startswith("torch/") else FRAMEWORK


@functools.lru_cache(maxsize=4096)
def function_label(path: str, function: str) -> str:
    return stacks.clip(f"{stacks.library_path(path) or os.path.basename(path)} {function}", 100)


def innermost_frames(frame: FrameType | None) -> tuple[Frame, ...]:
    """The innermost frames that `locate` needs. Line numbers are slow, so most are left 0."""
    frames, own = [], 0
    while frame is not None and own <= MAX_CALLERS:
        code = frame.f_code
        kind = kind_of(code.co_filename)
        has_line = own == 0 and kind in (OWN, LIBRARY)
        frames.append((code.co_filename, (has_line and frame.f_lineno) or 0, code.co_name))
        own += kind == OWN
        frame = frame.f_back
    return tuple(frames[::-1])


@functools.lru_cache(maxsize=256)
def locate(frames: tuple[Frame, ...]) -> Location | None:
    """The innermost location in the job's own code. `frames` has the innermost last."""
    kinds = [kind_of(frame[0]) for frame in frames]
    own = [at for at, kind in enumerate(kinds) if kind == OWN]
    # A job that is installed as a package has no code of its own.
    own = own or [at for at, kind in enumerate(kinds) if kind == LIBRARY]
    if not own:
        return None
    below = [at for at in range(own[-1] + 1, len(frames)) if kinds[at] != PROBE]
    inside = [at for at in below if kinds[at] == LIBRARY]
    callee, innermost = (
        function_label(frames[found[end]][0], frames[found[end]][2]) if found else ""
        for found, end in ((below, 0), (inside, -1))
    )
    callers = tuple(frames[at][2] for at in own[-1 - MAX_CALLERS : -1])
    return Location(
        frames[own[-1]], callers, callee, innermost, COMPILED in kinds, COMPILER in kinds
    )


def is_queue_full(frame: FrameType) -> bool:
    """Whether the thread is blocked in `Queue.put`: a producer that is ahead of its consumer."""
    caller = frame.f_back
    return caller is not None and caller.f_code.co_name == "put" and frame.f_code.co_name == "wait"


class Sampler:
    def __init__(self) -> None:
        self.seconds_at: dict[tuple[int, Location], float] = {}
        self.pending: dict[tuple[int, Location | None, bool], float] = {}
        self.seconds = self.full_queue_seconds = self.since_halving = 0.0

    def add(
        self, phase: int, location: Location | None, has_full_queue: bool, seconds: float
    ) -> None:
        key = (phase, location, has_full_queue)
        if len(self.pending) < MAX_LOCATIONS or key in self.pending:
            self.pending[key] = self.pending.get(key, 0.0) + seconds

    def commit(self) -> None:
        """Counts the pending samples once the rank makes progress, so a hang's are left out."""
        for (phase, location, has_full_queue), seconds in self.pending.items():
            self.seconds += seconds
            self.full_queue_seconds += seconds * has_full_queue
            self.since_halving += seconds
            if location is not None and phase != WAITING:
                self.seconds_at[phase, location] = (
                    self.seconds_at.get((phase, location), 0.0) + seconds
                )
        self.pending.clear()
        if self.since_halving > HALF_LIFE_SECONDS or len(self.seconds_at) > MAX_LOCATIONS:
            kept = self.hottest(MAX_LOCATIONS // 2)
            self.seconds_at = {key: own / 2 for key, own in kept}
            self.seconds, self.full_queue_seconds = self.seconds / 2, self.full_queue_seconds / 2
            self.since_halving = 0.0

    def hottest(self, count: int) -> list[tuple[tuple[int, Location], float]]:
        return sorted(self.seconds_at.items(), key=lambda item: -item[1])[:count]

    def describe(self) -> dict[str, Any]:
        if not self.seconds:
            return {}
        lines = [
            {
                "phase": PHASES[phase],
                "share": round(seconds / self.seconds, 4),
                "line": stacks.label(location.frame),
                "source": stacks.source(location.frame),
                "callers": [name[:40] for name in location.callers],
                "callee": location.callee,
                "inside": location.inside,
                "is_compiled": location.is_compiled,
                "is_compiling": location.is_compiling,
            }
            for (phase, location), seconds in self.hottest(MAX_REPORTED)
        ]
        return {"hot_lines": lines, "full_queue_share": self.full_queue_seconds / self.seconds}
