"""Times Python's garbage collector.

A callback written in Python would run any signal handler that came due during the collection, and
Python discards what a callback raises. The job would lose its Ctrl-C, or its handler's `sys.exit`.
So this callback is put together from built-in functions, and runs no Python code.
"""

from __future__ import annotations

import gc
import operator
import time
from functools import partial
from itertools import accumulate

from .ledger import COLLECTING


def time_collections(readings: list[float]) -> None:
    """Keeps the seconds spent in collections in `readings`."""
    started_at, now = [time.perf_counter()], iter(time.perf_counter, None)
    starts = map(partial(started_at.__setitem__, 0), now)
    lengths = map(operator.sub, now, iter(partial(started_at.__getitem__, 0), None))
    stops = map(partial(readings.__setitem__, COLLECTING), accumulate(lengths))

    class Timer:
        """Reading an attribute advances its iterator."""

        start = property(partial(next, starts))
        stop = property(partial(next, stops))

    # The collector passes "start" or "stop", and a dictionary that getattr takes as its default.
    # The timer comes first, so that the job's own callbacks count as part of the collection.
    gc.callbacks.insert(0, partial(getattr, Timer()))
