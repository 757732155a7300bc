"""Keeps probe errors away from the job, and probe frames out of the job's tracebacks."""

from __future__ import annotations

import os


def warn_disabled(error: BaseException) -> None:
    """Reports on stderr that the probe is off. The probe prints nothing else."""
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    line = (
        f"swarmscope: the probe is off in process {os.getpid()} ({cause}); "
        "the job continues, but this process is not measured\n"
    )
    try:
        os.write(2, line.encode(errors="replace"))
    except OSError:
        pass


def drop_wrapper_frame(error: BaseException) -> None:
    """Removes the wrapper's frame, so the traceback is the same as without the probe."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


def is_from_signal_handler(error: BaseException) -> bool:
    """Whether a signal handler of the job raised `error` while probe code was running.

    A handler is recognised by its argument, which is the interrupted frame.
    """
    entry = error.__traceback__
    while entry is not None and entry.tb_next is not None:
        for value in entry.tb_next.tb_frame.f_locals.values():
            if any(one is entry.tb_frame for one in (value if type(value) is tuple else (value,))):
                return True
        entry = entry.tb_next
    return False
