"""Updates the rank's file from a background thread, so a slow disk cannot block training."""

from __future__ import annotations

import _thread
import contextlib
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable

from . import runs
from .endings import SignalStackWriter, redirect_to_devnull
from .folders import Folder
from .identity import Identity, safe_name
from .observer import Observer
from .rank_file import STEPS, STEPS_AT, RankFile
from .tracker import WARM_UP_STEPS

REPORT_SECONDS = 1.0
# A small job reports twice as often in its first steps, which may be all that it makes.
EARLY_STEPS = 200
# A large job writes less often, to limit the load on a shared filesystem.
WRITES_PER_SECOND = 400
MAX_INTERVAL_SECONDS = 10
# Sampling starts fast, so that a short run still shows its hot lines. Each sample takes the GIL
# from the job for a moment, so the interval then grows.
FIRST_SAMPLE_SECONDS, LAST_SAMPLE_SECONDS, SAMPLE_GROWTH = 0.01, 0.25, 1.008
START_SAMPLE_SECONDS = 0.05
# Steps this fast are sampled rarely: sampling would slow them, and no line is worth reporting.
QUICK_STEP_SECONDS = 0.015
# Spreads the samples evenly over a step of any length, with no use of the job's random numbers.
GOLDEN_RATIO = 0.6180339887
# Timeout for opening the file, and for a write that must not be lost.
TIMEOUT_SECONDS = 5
# `exec --on-hang end` lists a hung job's ranks in this file of the run's folder. The local `exec`
# gets this many seconds to end a rank, after which the rank kills itself.
END_FILE, END_FILE_BYTES, END_GRACE_SECONDS = "end.json", 1 << 22, 3.0


class Reporter:
    def __init__(
        self, root: str, identity: Identity, observer: Observer, signal_stacks: SignalStackWriter
    ):
        self.root, self.identity = root, identity
        self.observer, self.tracker, self.signal_stacks = observer, observer.tracker, signal_stacks
        self.interval = min(
            max(identity.world / WRITES_PER_SECOND, REPORT_SECONDS), MAX_INTERVAL_SECONDS
        )
        self.file: RankFile | None = None
        # The run name that this rank chose. The run's folder gets a suffix if the name was taken.
        self.run_name = ""
        self.steps_file: int | None = None
        self.tasks: deque[tuple[Callable[[], None], threading.Event]] = deque()
        # Released to wake the reporter thread. Waiting on a bare lock is much cheaper than on an
        # Event.
        self.wakeup = _thread.allocate_lock()
        self.is_stopped = self.has_ended = False
        self.listed_at: float | None = None

    def start(self) -> None:
        # `threading` does not list this thread, so a job that joins all its threads still ends.
        _thread.start_new_thread(self.run, ())
        self.submit_and_wait(self.open)

    def submit_and_wait(self, task: Callable[[], None] = lambda: None) -> None:
        """Runs `task` on the reporter thread, then reports. Waits for both, with a timeout."""
        done = self.submit(task)
        if not self.has_ended:
            done.wait(TIMEOUT_SECONDS)

    def submit(self, task: Callable[[], None] = lambda: None) -> threading.Event:
        """Queues `task` and a report. The returned event is set when both are done."""
        self.tasks.append((task, done := threading.Event()))
        with contextlib.suppress(RuntimeError):
            self.wakeup.release()
        return done

    def record_step(self, steps: int) -> None:
        """Writes the step count immediately, so that it survives if the rank is killed."""
        if steps == WARM_UP_STEPS:
            self.observer.record_warm_up()
        if self.steps_file is not None:
            os.pwrite(self.steps_file, STEPS.pack(steps), STEPS_AT)

    def detach_after_fork(self) -> None:
        if self.file is not None:
            # In a forked child, drop the file: a worker that outlives the rank would keep it
            # locked.
            redirect_to_devnull(self.file.descriptor)

    def run(self) -> None:
        # Signals are for the job's own threads.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.report_until_stopped()
        except Exception as error:
            self.tracker.disable(error)
        if self.tracker.is_disabled:
            # Remove the file, since one that stops updating would look like a dead rank.
            self.remove_file_and_stop()
        self.has_ended = True
        while self.tasks:
            self.tasks.popleft()[1].set()

    def open(self, name: str = "") -> None:
        kills_file = self.observer.read_headroom(time.monotonic())["kills_file"]
        with Folder.open_root(self.root) as root:
            self.run_name = name or runs.propose(root, self.identity)
            folder = runs.open_run(root, self.run_name, self.identity, kills_file)
        self.file = RankFile(folder, {**self.identity.describe(), "interval": self.interval})
        self.steps_file = self.file.descriptor if self.file.is_local else None
        self.signal_stacks.write_to(self.file)

    def agree_on_run(self, vote: Callable[[str], str]) -> None:
        """`vote` returns the name that the first of the job's ranks proposed."""
        agreed = safe_name(vote(self.run_name))
        if self.identity.rank == 0:
            with Folder.open_root(self.root) as root:
                runs.remove_rendezvous_notes(root, self.identity)
        if agreed and agreed != self.run_name:
            self.remove_file()
            self.open(agreed)

    def remove_file(self) -> None:
        file, self.file, self.steps_file = self.file, None, None
        if file is not None:
            file.remove()
            # This fails while another rank has a file there.
            with contextlib.suppress(OSError), Folder.open_root(self.root) as root:
                os.rmdir(os.path.basename(file.folder.path), dir_fd=root.descriptor)

    def remove_file_and_stop(self) -> None:
        self.remove_file()
        self.stop()

    def stop(self) -> None:
        self.is_stopped = True

    def kill_if_listed(self, now: float) -> None:
        """Kills this rank if it is stalled and listed in END_FILE, which only its user can
        write."""
        if self.file is None or now - self.observer.progress_at < REPORT_SECONDS:
            self.listed_at = None
        elif self.listed_at is None:
            if self.identity.token in self.file.folder.read(END_FILE, END_FILE_BYTES):
                self.listed_at = now
        elif now - self.listed_at >= END_GRACE_SECONDS:
            os.kill(os.getpid(), signal.SIGKILL)

    def report_until_stopped(self) -> None:
        # Ranks stagger their writes over the interval, so a reader soon sees one of them.
        due_at = time.monotonic() + self.interval * self.identity.rank / self.identity.world
        sample_interval, jitter, earlier, earlier_steps = (
            FIRST_SAMPLE_SECONDS,
            0.0,
            time.monotonic(),
            0,
        )
        step_rate = 0.0
        while not self.is_stopped and not self.tracker.is_disabled:
            submitted = list(self.tasks)
            for task, _ in submitted:
                task()
            now, steps = time.monotonic(), self.tracker.steps
            self.observer.poll(now)
            if self.file is not None and (submitted or now >= due_at):
                self.file.write(self.observer.status(now), self.tracker.ledger.rows())
            if now >= due_at:
                self.kill_if_listed(now)
                is_early = steps < EARLY_STEPS and self.interval == REPORT_SECONDS
                period = self.interval / 2 if is_early else self.interval
                due_at += period * (1 + (now - due_at) // period)
            for _ in submitted:
                self.tasks.popleft()[1].set()
            if self.is_stopped:
                return
            jitter = (jitter + GOLDEN_RATIO) % 1
            if steps < WARM_UP_STEPS:
                seconds = START_SAMPLE_SECONDS
            else:
                sample_interval = min(sample_interval * SAMPLE_GROWTH, LAST_SAMPLE_SECONDS)
                # `step_rate` is a moving average of steps per second, over about one second.
                weight = min((now - earlier) / REPORT_SECONDS, 1.0)
                step_rate += (steps - earlier_steps) / max(
                    now - earlier, REPORT_SECONDS
                ) - weight * step_rate
                min_seconds = REPORT_SECONDS * min(step_rate * QUICK_STEP_SECONDS, 1.0) ** 4
                seconds = max(sample_interval * (0.5 + jitter), min_seconds)
            earlier, earlier_steps = now, steps
            self.wakeup.acquire(timeout=max(min(seconds, due_at - time.monotonic()), 0.001))
