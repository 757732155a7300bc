"""Keeps the rank's file current from a thread of its own, so that no disk can hold up training."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import faulthandler
import multiprocessing.util
import os
import re
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

from . import stacks
from .identity import Identity, text_of
from .ledger import EVALUATION, PHASES
from .rank_file import STEPS, STEPS_AT, RankFile

if TYPE_CHECKING:
    from .tracker import Tracker

TICK_SECONDS = 0.5
# A reader leaves these out, and so must know how crowded the machine was without them.
WARM_UP_STEPS = 3
# A large job writes less often, to spare a shared filesystem.
WRITES_PER_SECOND = 400
LONGEST_INTERVAL_SECONDS = 10
# How long the job waits for the file to be opened, and for the last write.
PATIENCE_SECONDS = 5
FROM_ANOTHER_RANK = re.compile(r"gloo|NCCL|Dist\w*Error|[Cc]onnection (closed|reset)")


def point_nowhere(descriptor: int) -> None:
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor, inheritable=False)


class Reporter:
    # Whether SIGTERM's handler is that of an earlier reporter, here or in the parent process.
    has_handler = False

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.identity = Identity(tracker.torch)
        self.world = self.identity.world
        self.interval = min(
            max(self.world / WRITES_PER_SECOND, TICK_SECONDS), LONGEST_INTERVAL_SECONDS
        )
        self.file: RankFile | None = None
        self.steps_file: int | None = None
        self.warm_up = (0.0, 0.0)
        self.signal_file: int | None = None
        self.ending: dict[str, Any] | None = None
        self.is_open, self.is_ending, self.has_ended = (threading.Event() for _ in range(3))
        self.is_withdrawn = False
        self.started_at = self.moved_at = time.monotonic()
        self.follow_this_thread()
        self.moves, self.steps_at_move = -1, 0
        self.longest_pause = 0.0

    def follow_this_thread(self) -> None:
        self.training_thread = threading.get_ident()
        self.scheduling = f"/proc/self/task/{threading.get_native_id()}/schedstat"
        self.cpu_at_start = self.cpu_at_move = self.cpu_seconds()

    def start(self) -> None:
        # `threading` does not list it, so a job that joins all its threads still ends.
        _thread.start_new_thread(self.run, ())
        atexit.register(lambda: self.finish(getattr(sys, "last_value", None)))
        if multiprocessing.parent_process() is not None:
            # multiprocessing catches a child's error, and may end it without `atexit`.
            multiprocessing.util.Finalize(None, lambda: self.finish(sys.exc_info()[1]), (), {}, 0)
        self.is_open.wait(PATIENCE_SECONDS)

    def note_step(self, steps: int) -> None:
        """At once, so that a rank that is killed has told its step."""
        if steps == WARM_UP_STEPS:
            self.warm_up = (time.monotonic() - self.started_at, self.cpu_wait(self.cpu_seconds()))
        if self.steps_file is not None:
            os.pwrite(self.steps_file, STEPS.pack(steps), STEPS_AT)

    def finish(self, error: BaseException | None) -> None:
        if self.ending is not None or self.tracker.reporter is not self:
            return
        try:
            self.ending = self.describe_ending(error)
        except Exception as own_error:
            self.tracker.switch_off(own_error)
        self.is_ending.set()
        self.has_ended.wait(PATIENCE_SECONDS)

    def withdraw(self) -> None:
        self.is_withdrawn = True
        self.finish(None)

    def describe_ending(self, error: BaseException | None) -> dict[str, Any]:
        failure = {}
        if isinstance(error, (Exception, KeyboardInterrupt)):
            failure = stacks.of_error(error)
        if self.tracker.has_failed_waiting or FROM_ANOTHER_RANK.search(failure.get("error", "")):
            return {**failure, "ending": "abandoned"}
        if isinstance(error, KeyboardInterrupt):
            return {**failure, "ending": "stopped"}
        return {**failure, "ending": "failed" if failure else "exited"}

    def leave_to_parent(self) -> None:
        if self.signal_file is not None:
            # To unregister would also remove a handler that the job has set since.
            point_nowhere(self.signal_file)
        if self.file is not None:
            # Or a worker that outlives the rank would keep its lock.
            point_nowhere(self.file.descriptor)

    def run(self) -> None:
        # Signals are for the job's own threads.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.report_until_the_end(self.open())
        except Exception as error:
            self.tracker.switch_off(error)
        finally:
            self.is_open.set()
        if (self.tracker.is_off or self.is_withdrawn) and self.file is not None:
            # A file that falls silent would read as a rank that has died.
            with contextlib.suppress(OSError):
                os.unlink(self.file.path)
                if self.world == 1:
                    os.rmdir(os.path.dirname(self.file.path))
        self.has_ended.set()

    def open(self) -> RankFile:
        folder = self.identity.join_run(self.tracker.folder)
        file = self.file = RankFile(folder, {**self.identity.describe(), "interval": self.interval})
        if file.is_local:
            self.steps_file = file.descriptor
        self.note_termination_in(file.path)
        return file

    def note_termination_in(self, path: str) -> None:
        """Tells a rank that its launcher stopped from the one that was killed first.

        The handler is in C and hands the signal on, so the process dies as it would have.
        """
        masks = re.findall(r"Sig(?:Ign|Cgt):\s*(\w+)", text_of("/proc/self/status"))
        is_taken = any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)
        is_ours = Reporter.has_handler and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        if masks and (is_ours or not is_taken):
            self.signal_file = os.open(path, os.O_WRONLY | os.O_APPEND)
            faulthandler.register(signal.SIGTERM, self.signal_file, all_threads=False, chain=True)
            Reporter.has_handler = True

    def report_until_the_end(self, file: RankFile) -> None:
        due_at = 0.0
        while not self.tracker.is_off:
            is_last, now = self.is_ending.is_set(), time.monotonic()
            self.notice_moves(now)
            if is_last or now >= due_at:
                due_at = now + self.interval - TICK_SECONDS / 2
                file.write(self.status(now), self.tracker.ledger.rows())
            self.is_open.set()
            if is_last:
                return
            self.is_ending.wait(TICK_SECONDS)

    def cpu_seconds(self) -> tuple[float, float]:
        """That the training thread has run, and has waited for a CPU. Only Linux says."""
        ran, waited, *_ = text_of(self.scheduling).split() or ("0", "0")
        return int(ran) / 1e9, int(waited) / 1e9

    def cpu_wait(self, cpu: tuple[float, float]) -> float:
        return max(cpu[1] - self.cpu_at_start[1], 0.0)

    def notice_moves(self, now: float) -> None:
        moves = self.tracker.settled + len(self.tracker.marks)
        if moves != self.moves:
            # The first step's pauses are those of starting up, which do not come again.
            if self.steps_at_move > 0:
                self.longest_pause = max(self.longest_pause, now - self.moved_at)
            self.moves, self.steps_at_move = moves, self.tracker.steps
            self.moved_at, self.cpu_at_move = now, self.cpu_seconds()

    def status(self, now: float) -> dict[str, Any]:
        tracker, cpu, idle = self.tracker, self.cpu_seconds(), now - self.moved_at
        phase = PHASES[tracker.phase]
        status = {
            "steps": tracker.steps,
            "seconds": now - self.started_at,
            "totals": list(tracker.ledger.totals),
            "phase": "evaluation" if tracker.gap == EVALUATION and phase != "waiting" else phase,
            "idle": idle,
            "longest_pause": self.longest_pause,
            "cpu_wait": self.cpu_wait(cpu),
            "warm_up_seconds": self.warm_up[0],
            "warm_up_cpu_wait": self.warm_up[1],
            "worker_seconds": tracker.workers.seconds(),
            "transfers": tracker.transfers,
            "gpu": tracker.gpu,
        }
        if self.ending is not None:
            return {**status, **self.ending}
        if idle > 0:
            status["is_busy"] = sum(cpu) - sum(self.cpu_at_move) > idle / 2
            status["collectives"] = self.collectives()
            status.update(stacks.of_thread(self.training_thread))
        return status

    def collectives(self) -> int | None:
        """How many it has begun with all other ranks. On NCCL, nothing else shows who waits."""
        if self.world == 1:
            return None
        try:
            groups = list(self.tracker.torch.distributed.distributed_c10d._world.pg_names)
            counts = [
                one._get_sequence_number_for_group() for one in groups if one.size() == self.world
            ]
        except (AttributeError, RuntimeError):
            # Not every back end counts.
            return None
        return sum(counts) if counts else None
