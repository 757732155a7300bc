"""Keeps probe errors away from the job, and probe frames out of the job's tracebacks."""

from __future__ import annotations

import os


def say_off(error: BaseException) -> None:
    """Reports on stderr that the probe is off. The probe prints nothing else."""
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    line = f"swarmscope: the probe is off in process {os.getpid()} ({cause}); the job goes on\n"
    try:
        os.write(2, line.encode(errors="replace"))
    except OSError:
        pass


def hide_caller(error: BaseException) -> None:
    """Removes the wrapper's frame, so the traceback is the same as without the probe."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


def is_from_signal_handler(error: BaseException) -> bool:
    """Whether a signal handler of the job raised `error` while probe code was running.

    A handler is recognised by its argument, which is the interrupted frame.
    """
    link = error.__traceback__
    while link is not None and link.tb_next is not None:
        for value in link.tb_next.tb_frame.f_locals.values():
            if any(one is link.tb_frame for one in (value if type(value) is tuple else (value,))):
                return True
        link = link.tb_next
    return False
