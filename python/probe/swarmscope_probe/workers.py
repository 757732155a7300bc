"""How long a loader's worker processes take over their batches.

Workers load ahead while their rank waits for the others. So where all loaders are too slow, only
the slowest one's rank is seen to wait for data, and nothing else would show the rest.
"""

from __future__ import annotations

import functools
import mmap
import os
import time
from collections.abc import Callable
from typing import Any

from .errors import hide_caller

SLOTS = 256


class Workers:
    """Forked workers add their seconds to memory that they share with the rank."""

    def __init__(self, torch: Any) -> None:
        self.worker_info = torch.utils.data.get_worker_info
        fetch = torch.utils.data._utils.fetch
        self.untimed = [fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher]
        self.slots: Any = ()
        self.owner = 0
        os.register_at_fork(before=self.share, after_in_child=self.time_fetchers)

    def seconds(self) -> float:
        """Each loader's are divided by its number of workers."""
        return float(sum(self.slots)) if self.owner == os.getpid() else 0.0

    def share(self) -> None:
        if self.owner != os.getpid() and self.worker_info() is None:
            try:
                self.slots, self.owner = memoryview(mmap.mmap(-1, 8 * SLOTS)).cast("d"), os.getpid()
            except OSError:
                self.slots = ()

    def time_fetchers(self) -> None:
        while self.untimed:
            kind = self.untimed.pop()
            kind.fetch = self.timed(kind.fetch)

    def timed(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def fetch(*args: Any) -> Any:
            start, worker = time.perf_counter(), self.worker_info()
            try:
                return original(*args)
            except BaseException as error:
                hide_caller(error)
                raise
            finally:
                if worker is not None and self.slots:
                    seconds = time.perf_counter() - start
                    self.slots[worker.id % SLOTS] += seconds / worker.num_workers

        return fetch
