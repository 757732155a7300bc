"""Keeps the probe's errors from the job, and the probe out of the job's errors."""

from __future__ import annotations

import os


def say_off(error: BaseException) -> None:
    """The one line that the probe may add to the job's output."""
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    line = f"swarmscope: the probe is off in process {os.getpid()} ({cause}); the job goes on\n"
    try:
        os.write(2, line.encode(errors="replace"))
    except OSError:
        pass


def hide_caller(error: BaseException) -> None:
    """Takes our frame out of the traceback, so that the job's errors read as they did."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


def is_from_signal_handler(error: BaseException) -> bool:
    """Python may run a job's handler within our code, and passes it the frame that was running."""
    link = error.__traceback__
    while link is not None and link.tb_next is not None:
        for value in link.tb_next.tb_frame.f_locals.values():
            if any(one is link.tb_frame for one in (value if type(value) is tuple else (value,))):
                return True
        link = link.tb_next
    return False
