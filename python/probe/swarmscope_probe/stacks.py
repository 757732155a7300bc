"""Where a thread stands, or where it failed, as text."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

MOST_FRAMES = 24
LIBRARIES = (os.sep + "site-packages" + os.sep, os.sep + "dist-packages" + os.sep)
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def clip(text: str, most_bytes: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:most_bytes])
    return printable.encode(errors="replace")[:most_bytes].decode(errors="ignore")


def describe(frames: Iterable[tuple[FrameType, int]]) -> dict[str, Any]:
    """`frames` come with the innermost last. `line` is the innermost in the job's own code."""
    stack, line = [], ""
    for frame, number in frames:
        path = frame.f_code.co_filename
        if os.path.dirname(path) == os.path.dirname(__file__):
            continue
        library = next((path.rpartition(mark)[2] for mark in LIBRARIES if mark in path), None)
        name = clip(library or os.path.basename(path), 90)
        stack.append(f"{name}:{number} in {clip(frame.f_code.co_name, 50)}")
        if not library and not path.startswith((STANDARD_LIBRARY, "<frozen")):
            line = stack[-1]
    return {"stack": stack[-MOST_FRAMES:], "line": line}


def of_thread(thread: int) -> dict[str, Any]:
    frame = sys._current_frames().get(thread)
    return describe(reversed(list(traceback.walk_stack(frame))) if frame else [])


def of_error(error: BaseException) -> dict[str, Any]:
    summary = traceback.format_exception_only(type(error), error)[0].strip()
    return {**describe(traceback.walk_tb(error.__traceback__)), "error": clip(summary, 300)}
