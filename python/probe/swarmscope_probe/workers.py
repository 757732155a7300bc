"""How long a loader's worker processes take over their batches.

Workers load ahead while their rank waits for the others. So where all loaders are too slow, only
the slowest one's rank is seen to wait for data, and nothing else would show the rest.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import mmap
import multiprocessing
import os
import time
from collections.abc import Callable
from typing import Any, BinaryIO

from .errors import hide_caller

SLOTS = 256
MEMORY = "/dev/shm/swarmscope-workers-of-"


def as_slots(file: BinaryIO) -> Any:
    """The mapping keeps a descriptor of its own, by which a worker finds it."""
    return memoryview(mmap.mmap(file.fileno(), 8 * SLOTS)).cast("d")


def new_slots() -> Any:
    path = f"{MEMORY}{os.getpid()}-{os.urandom(4).hex()}"
    with open(path, "x+b", buffering=0) as file:
        os.unlink(path)
        # Written now, since a full filesystem would later answer a store with SIGBUS.
        file.write(bytes(8 * SLOTS))
        return as_slots(file)


class Workers:
    """Workers add their seconds to memory that they share with the rank. That needs Linux."""

    def __init__(self, torch: Any) -> None:
        self.worker_info = torch.utils.data.get_worker_info
        fetch = torch.utils.data._utils.fetch
        self.fetchers = [fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher]
        self.slots: Any = ()
        self.owner = 0

    def seconds(self) -> float:
        """Each loader's are divided by its number of workers."""
        return float(sum(self.slots)) if self.owner == os.getpid() else 0.0

    def starting(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """For the rank's call that starts them."""

        @functools.wraps(original)
        def start(*args: Any, **kwargs: Any) -> Any:
            if self.owner != os.getpid():
                with contextlib.suppress(OSError, ValueError):
                    self.slots, self.owner = new_slots(), os.getpid()
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                hide_caller(error)
                raise

        return start

    def working(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """For a worker's whole life, whether it was forked or spawned."""

        @functools.wraps(original)
        def work(*args: Any, **kwargs: Any) -> Any:
            rank = multiprocessing.parent_process()
            if rank is not None:
                if self.owner != rank.pid:
                    self.slots = self.slots_of(rank.pid)
                for kind in self.fetchers:
                    kind.fetch = self.timed(kind.fetch)
            try:
                return original(*args, **kwargs)
            except BaseException as error:
                hide_caller(error)
                raise

        return work

    @staticmethod
    def slots_of(rank: int | None) -> Any:
        for path in glob.iglob(f"/proc/{rank}/fd/*"):
            with contextlib.suppress(OSError):
                if os.readlink(path).startswith(f"{MEMORY}{rank}-"):
                    with open(path, "r+b") as file:
                        return as_slots(file)
        return ()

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
