"""Measures the time that data loader workers spend on batches, and samples their stacks.

Workers prefetch while their rank waits for other ranks. So if all loaders are too slow, only the
slowest rank is seen to wait for data, and only these times show the others.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import glob
import json
import mmap
import multiprocessing
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from .. import stacks
from ..errors import drop_wrapper_frame
from ..stacks import Frame

MEMORY = "/dev/shm/swarmscope-workers-of-"
# The shared memory holds each worker's seconds, and then a slot for each worker's stack.
COUNTERS, SLOTS, SLOT_BYTES = 256, 32, 2048
MEMORY_BYTES = 8 * COUNTERS + SLOTS * SLOT_BYTES
# A slot's header: monotonic times of the sample and of the batch's start, and the stack's length.
SLOT_HEAD = struct.Struct("<ddI")
SAMPLE_SECONDS = 0.2
# Older stack samples are ignored, since the worker has finished its batch or died.
STALE_SECONDS = 1.0


def new_memory() -> mmap.mmap:
    path = f"{MEMORY}{os.getpid()}-{os.urandom(4).hex()}"
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b") as file:
        os.unlink(path)
        # Allocate the pages now. On a full filesystem, a later store would raise SIGBUS.
        file.write(bytes(MEMORY_BYTES))
        file.flush()
        # The mapping keeps a descriptor of its own, by which a worker finds it.
        return mmap.mmap(file.fileno(), MEMORY_BYTES)


def memory_of(rank: int | None) -> mmap.mmap | None:
    for path in glob.iglob(f"/proc/{rank}/fd/*"):
        with contextlib.suppress(OSError, ValueError):
            if os.readlink(path).startswith(f"{MEMORY}{rank}-"):
                with open(path, "r+b") as file:
                    return mmap.mmap(file.fileno(), MEMORY_BYTES)
    return None


class Workers:
    """Reads, in the rank, what its workers write to shared memory. Works only on Linux."""

    def __init__(self, torch: Any) -> None:
        self.worker_info = torch.utils.data.get_worker_info
        self.memory: mmap.mmap | None = None
        self.owner = self.count = 0
        self.worker: Worker | None = None

    def own_memory(self) -> mmap.mmap | None:
        return self.memory if self.owner == os.getpid() else None

    def seconds(self) -> float:
        """Total seconds spent on batches, with each loader's divided by its worker count."""
        memory = self.own_memory()
        return float(sum(struct.unpack_from(f"{COUNTERS}d", memory))) if memory else 0.0

    def busiest(self) -> tuple[float, list[Frame]] | None:
        memory, now, found = self.own_memory(), time.monotonic(), []
        if memory is None:
            return None
        for at in range(8 * COUNTERS, MEMORY_BYTES, SLOT_BYTES):
            taken_at, begun_at, length = SLOT_HEAD.unpack_from(memory, at)
            if length and now - taken_at < STALE_SECONDS:
                found.append((now - begun_at, memory[at + SLOT_HEAD.size :][:length]))
        # A stack may be half written.
        with contextlib.suppress(ValueError, TypeError):
            seconds, text = max(found)
            return seconds, [(path, line, function) for path, line, function in json.loads(text)]
        return None

    def wrap_iterator_init(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps a loader iterator's `__init__`, to create the shared memory before the workers."""

        @functools.wraps(original)
        def start(iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
            self.count = max(self.count, getattr(loader, "num_workers", 0))
            if self.count and self.owner != os.getpid():
                with contextlib.suppress(OSError, ValueError):
                    self.memory, self.owner = new_memory(), os.getpid()
            try:
                return original(iterator, loader, *args, **kwargs)
            except BaseException as error:
                drop_wrapper_frame(error)
                raise

        return start

    def wrap_create_fetcher(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps `create_fetcher`, which every worker calls, whether forked or spawned."""

        @functools.wraps(original)
        def make(*args: Any, **kwargs: Any) -> Any:
            try:
                fetcher = original(*args, **kwargs)
            except BaseException as error:
                drop_wrapper_frame(error)
                raise
            with contextlib.suppress(AttributeError, OSError, RuntimeError):
                self.watch(type(fetcher))
            return fetcher

        return make

    def watch(self, fetcher_type: Any) -> None:
        info, rank = self.worker_info(), multiprocessing.parent_process()
        if info is None or rank is None or self.worker is not None:
            return
        memory = self.memory if self.owner == rank.pid else memory_of(rank.pid)
        if memory is not None:
            self.worker = Worker(memory, info.id, info.num_workers)
            fetcher_type.fetch = self.worker.timed(fetcher_type.fetch)
            _thread.start_new_thread(self.worker.sample_stacks, ())


class Worker:
    """Runs in a worker process, and writes its batch times and stack to the shared memory."""

    def __init__(self, memory: mmap.mmap, number: int, count: int) -> None:
        self.memory, self.number, self.count = memory, number, count
        self.counters = memoryview(memory)[: 8 * COUNTERS].cast("d")
        self.thread = threading.get_ident()
        self.begun_at = 0.0

    def timed(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def fetch(*args: Any) -> Any:
            begun_at = self.begun_at = time.monotonic()
            try:
                return original(*args)
            except BaseException as error:
                drop_wrapper_frame(error)
                raise
            finally:
                self.counters[self.number % COUNTERS] += (time.monotonic() - begun_at) / self.count
                self.begun_at = 0.0

        return fetch

    def sample_stacks(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        at = 8 * COUNTERS + self.number % SLOTS * SLOT_BYTES
        while True:
            time.sleep(SAMPLE_SECONDS)
            # An idle worker writes nothing, since another loader's may have the same slot.
            if not (begun_at := self.begun_at):
                continue
            frames = stacks.frames_of(sys._current_frames().get(self.thread))
            ours = [index for index, frame in enumerate(frames) if frame[0] == __file__]
            frames = frames[ours[-1] + 1 :] if ours else []
            while len(text := json.dumps(frames).encode()) > SLOT_BYTES - SLOT_HEAD.size:
                del frames[len(frames) // 2]
            if frames:
                slot = SLOT_HEAD.pack(time.monotonic(), begun_at, len(text)) + text
                self.memory[at : at + len(slot)] = slot
