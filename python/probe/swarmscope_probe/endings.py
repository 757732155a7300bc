"""Records how a rank ended: its exception, or its stack when a signal killed it."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import re
import signal
from typing import Any

from . import machine, stacks
from .rank_file import RankFile
from .redaction import redact

# A long message keeps its head and its tail, since a wrapping error has its cause at the end.
HEAD_BYTES, TAIL_BYTES, MAX_TEXT_LENGTH = 700, 500, 1 << 20
MAX_CAUSES = 2
ERROR_FIELDS = ("error", "error_causes", "has_failed_waiting", "line", "source", "stack")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
QUOTED_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)\n(?:    .*\n)*', re.MULTILINE)
# faulthandler also handles SIGFPE, but passes it on to the handler that some libraries install.
FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL)


def format_error(error: BaseException) -> str:
    kind = type(error)
    prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    try:
        message = str(error)[:MAX_TEXT_LENGTH]
    except Exception:
        message = ""
    return f"{prefix}{kind.__qualname__}{': ' * bool(message)}{message}"


def shorten(text: str) -> str:
    text = " ".join(redact(COLOUR_CODE.sub("", text)).split())
    if len(text) <= HEAD_BYTES + TAIL_BYTES:
        return stacks.clip(text, HEAD_BYTES + TAIL_BYTES)
    tail = text.encode(errors="replace")[-TAIL_BYTES:].decode(errors="ignore")
    return f"{stacks.clip(text, HEAD_BYTES)} ... {stacks.clip(tail, TAIL_BYTES)}"


def describe_error(error: BaseException) -> dict[str, Any]:
    text, frames = format_error(error), stacks.frames_in(error.__traceback__)
    # An error from another process, such as a loader's worker, quotes its traceback there.
    quoted = QUOTED_FRAME.findall(text + "\n")
    frames += [(path, int(number), function) for path, number, function in quoted]
    causes: list[str] = []
    current = error
    while (inner := current.__cause__ or current.__context__) and len(causes) < MAX_CAUSES:
        causes.append(stacks.clip(format_error(current := inner), 300))
    return {
        **stacks.describe(frames),
        "error": shorten(QUOTED_FRAME.sub("", text + "\n")),
        "error_causes": causes,
    }


def describe_ending(error: BaseException | None, was_waiting: bool) -> dict[str, Any]:
    if not isinstance(error, (Exception, KeyboardInterrupt)):
        return {"ending": "exited"}
    ending = "stopped" if isinstance(error, KeyboardInterrupt) else "failed"
    return {**describe_error(error), "ending": ending, "has_failed_waiting": was_waiting}


def redirect_to_devnull(descriptor: int) -> None:
    with contextlib.suppress(OSError), open(os.devnull, "wb") as devnull:
        os.dup2(devnull.fileno(), descriptor, inheritable=False)


class SignalStackWriter:
    """Appends the stack to the rank's file when a signal kills the process.

    The handlers are in C and re-raise the signal, so the process dies as it would have. They never
    replace a handler of the job. They write to one descriptor, which is redirected with `dup2` when
    the rank's file changes.
    """

    def __init__(self) -> None:
        self.descriptor: int | None = None

    def write_to(self, file: RankFile) -> None:
        descriptor = file.folder.open(file.name, os.O_WRONLY | os.O_APPEND)
        if self.descriptor is not None:
            os.dup2(descriptor, self.descriptor, inheritable=False)
            return os.close(descriptor)
        self.descriptor = descriptor
        if not machine.has_handler(signal.SIGTERM):
            faulthandler.register(signal.SIGTERM, descriptor, all_threads=False, chain=True)

    def enable_for_crashes(self) -> None:
        """Call this once training starts. Before that, the job may enable faulthandler itself."""
        if self.descriptor is not None and not any(map(machine.has_handler, FATAL_SIGNALS)):
            faulthandler.enable(self.descriptor, all_threads=False)

    def stop(self) -> None:
        # Unregistering would also remove a handler that the job has installed since.
        if self.descriptor is not None:
            redirect_to_devnull(self.descriptor)
