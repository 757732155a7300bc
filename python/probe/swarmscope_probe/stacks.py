"""Formats stacks and tracebacks as text, with secrets redacted."""

from __future__ import annotations

import functools
import linecache
import os
import traceback
from types import FrameType, TracebackType
from typing import Any

from .redaction import redact

# A file, a line's number and a function's name.
Frame = tuple[str, int, str]

MAX_FRAMES = 24
LIBRARIES = (os.sep + "site-packages" + os.sep, os.sep + "dist-packages" + os.sep)
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
PROBE = os.path.dirname(__file__) + os.sep


def clip(text: str, max_bytes: int) -> str:
    """Cuts text to one printable line. Redacts first, since a cut secret may not be recognised."""
    shown = redact(text[: 8 * max_bytes])[:max_bytes]
    printable = "".join(letter if letter.isprintable() else " " for letter in shown)
    return printable.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def library_path(path: str) -> str:
    """The path within an installed package, or an empty string for any other file."""
    return next((path.rpartition(mark)[2] for mark in LIBRARIES if mark in path), "")


def is_own(path: str) -> bool:
    """Whether the file is the job's own code, and not library or generated code."""
    if path.startswith("<"):
        return path.startswith(("<string>", "<stdin>", "<ipython"))
    is_foreign = path.startswith((STANDARD_LIBRARY, PROBE)) or "torchinductor" in path
    return not is_foreign and not library_path(path)


@functools.lru_cache(maxsize=1024)
def label(frame: Frame) -> str:
    path, number, function = frame
    name = clip(library_path(path) or os.path.basename(path), 90)
    return f"{name}:{number} in {clip(function, 50)}"


@functools.lru_cache(maxsize=1024)
def source(frame: Frame) -> str:
    return clip(linecache.getline(frame[0], frame[1]).strip(), 120)


def describe(frames: list[Frame]) -> dict[str, Any]:
    """`frames` come with the innermost last. `line` is the innermost in the job's own code."""
    shown = [frame for frame in frames if not frame[0].startswith(PROBE)]
    location: dict[str, Any] = {"stack": [label(frame) for frame in shown[-MAX_FRAMES:]]}
    if own := next((frame for frame in reversed(shown) if is_own(frame[0])), None):
        location.update(line=label(own), source=source(own))
    return location


def frames_of(innermost: FrameType | None) -> list[Frame]:
    frames = []
    while innermost is not None:
        code = innermost.f_code
        frames.append((code.co_filename, innermost.f_lineno or 0, code.co_name))
        innermost = innermost.f_back
    return frames[::-1]


def frames_in(trace: TracebackType | None) -> list[Frame]:
    walked = traceback.walk_tb(trace)
    return [(one.f_code.co_filename, line or 0, one.f_code.co_name) for one, line in walked]
