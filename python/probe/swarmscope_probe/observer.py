"""Samples the training thread from the reporter thread, and builds the rank's status."""

from __future__ import annotations

import sys
import threading
import time
from collections import Counter, deque
from typing import Any

from . import machine, stacks
from .endings import describe_ending
from .framework import Framework
from .ledger import COMPILING, CPU_WAIT, DATA, EVALUATION, MEMORY, OTHER, PHASES, WAITING
from .sampler import Location, Sampler, innermost_frames, is_queue_full, locate
from .tracker import WARM_UP_STEPS, Tracker

READING_SECONDS, HEADROOM_SECONDS = 0.1, 5.0
# A rank that has not changed phase for this long reports its stack.
STALL_SECONDS = 0.4
# An OOM kill up to this many seconds ago can still be the cause of a rank's death.
RECENT_KILL_SECONDS = 20.0
MAX_LOCATIONS, MAX_THREADS = 64, 3
# The count of distinct functions seen during a stall covers one to two such periods.
FUNCTIONS_SECONDS = 30.0


class Observer:
    def __init__(self, tracker: Tracker, framework: Framework) -> None:
        self.tracker, self.framework = tracker, framework
        # The rank's stage: starting, joining, setting_up, training, leaving or exiting.
        self.stage = "starting"
        # Fields that the training thread has set, such as how long it waited to start.
        self.fields: dict[str, Any] = {}
        self.sampler = Sampler()
        self.memory: machine.Memory | None = None
        self.headroom: dict[str, Any] = {}
        self.kills: deque[tuple[float, int | None]] = deque()
        self.polled_at = self.progress_at = self.functions_since = time.monotonic()
        self.read_at = self.headroom_read_at = 0.0
        self.progress: object = None
        self.steps_at_progress, self.stage_at_progress = 0, self.stage
        self.locations: Counter[tuple[int, Location]] = Counter()
        self.functions: set[object] = set()
        self.earlier_functions = 0
        self.is_compiling = False
        self.longest_pause = 0.0
        self.pause: dict[str, Any] | None = None
        self.follow_this_thread()
        self.fields["earlier_cpu_wait"] = self.cpu_at_start[1]

    def follow_this_thread(self) -> None:
        self.thread, self.native_id = threading.get_ident(), threading.get_native_id()
        self.cpu = self.cpu_at_start = self.cpu_at_progress = machine.thread_seconds(self.native_id)

    def cpu_wait(self) -> float:
        """Seconds that the training thread was ready to run but had no CPU, as last read."""
        return max(self.cpu[1] - self.cpu_at_start[1], 0.0)

    def record_warm_up(self) -> None:
        seconds = time.monotonic() - self.tracker.started_at
        self.cpu = machine.thread_seconds(self.native_id)
        self.fields.update(warm_up_seconds=seconds, warm_up_cpu_wait=self.cpu_wait())

    def poll(self, now: float) -> None:
        tracker, seconds, self.polled_at = self.tracker, now - self.polled_at, now
        if now - self.read_at >= READING_SECONDS:
            self.read_at, self.cpu = now, machine.thread_seconds(self.native_id)
            tracker.readings[CPU_WAIT] = self.cpu_wait()
            tracker.readings[MEMORY] = machine.private_bytes()
            self.framework.update(tracker.readings)
        self.detect_exit()
        progress = (tracker.submitted_marks, len(tracker.marks), self.stage, tracker.ledger)
        if progress != self.progress:
            self.record_progress(now)
            self.progress = progress
        # Without the GIL, the frames of a running thread cannot be read safely.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        if has_gil or now - self.progress_at > STALL_SECONDS:
            self.sample(now, seconds)

    def record_progress(self, now: float) -> None:
        seconds = now - self.progress_at
        self.sampler.commit()
        # Pauses before the first step are start-up costs and do not recur, so they are left out.
        if self.steps_at_progress > 0:
            self.longest_pause = max(self.longest_pause, seconds)
        if self.locations and seconds > max(self.pause["seconds"] if self.pause else 0, 1):
            phase, location = self.locations.most_common(1)[0][0]
            if phase != WAITING and self.stage_at_progress != "joining":
                line, source = stacks.label(location.frame), stacks.source(location.frame)
                self.pause = {"seconds": seconds, "step": self.steps_at_progress}
                self.pause.update(line=line, source=source)
        self.progress_at = self.functions_since = now
        self.steps_at_progress, self.cpu_at_progress = self.tracker.steps, self.cpu
        self.stage_at_progress = self.stage
        self.locations.clear()
        self.functions.clear()
        self.earlier_functions = 0

    def phase(self) -> int:
        phase = self.tracker.phase
        return EVALUATION if self.tracker.gap_phase == EVALUATION and phase != WAITING else phase

    def sample(self, now: float, seconds: float) -> None:
        threads, phase = sys._current_frames(), self.phase()
        # Drop this thread's frame: the cycle would keep the job's frames and tensors alive.
        del threads[threading.get_ident()]
        frames = innermost_frames(threads.get(self.thread))
        has_full_queue = any(map(is_queue_full, threads.values()))
        del threads
        worker = self.framework.busiest_worker() if phase == DATA else None
        location = (worker and locate(tuple(worker[1]))) or locate(frames)
        self.is_compiling = location is not None and location.is_compiling
        self.tracker.readings[COMPILING] += seconds * self.is_compiling
        if self.tracker.steps >= WARM_UP_STEPS and self.stage == "training":
            self.sampler.add(phase, location, has_full_queue, seconds)
        if now - self.functions_since > FUNCTIONS_SECONDS:
            self.functions_since, self.earlier_functions = now, len(self.functions)
            self.functions.clear()
        if frames and len(self.functions) < MAX_LOCATIONS:
            self.functions.add(frames[-1][::2])
        if location is not None and (
            len(self.locations) < MAX_LOCATIONS or (phase, location) in self.locations
        ):
            self.locations[phase, location] += 1

    def read_headroom(self, now: float) -> dict[str, Any]:
        if self.memory is None:
            self.memory = machine.Memory()
            self.fields["cpus"] = machine.usable_cpus()
        self.headroom_read_at = now
        self.kills.append((now, machine.oom_kills(self.memory.kills_file)))
        while len(self.kills) > 1 and now - self.kills[1][0] > RECENT_KILL_SECONDS:
            self.kills.popleft()
        free, limit = self.memory.headroom() or (None, None)
        kills = {"earlier_kills": self.kills[0][1], "kills": self.kills[-1][1]}
        self.headroom = {
            "free": free,
            "limit": limit,
            "kills_file": self.memory.kills_file,
            **kills,
        }
        return self.headroom

    def status(self, now: float) -> dict[str, Any]:
        self.tracker.clock.flush()
        tracker, idle, ending = self.tracker, now - self.progress_at, self.fields.get("ending")
        if now - self.headroom_read_at >= HEADROOM_SECONDS or ending:
            self.read_headroom(now)
        status = {
            "steps": tracker.steps,
            "seconds": now - tracker.started_at,
            "totals": dict(zip(PHASES, tracker.ledger.totals)),
            "stage": self.stage,
            "phase": PHASES[self.phase()],
            "idle": idle,
            "longest_pause": self.longest_pause,
            "pause": self.pause,
            "cpu_wait": self.cpu_wait(),
            "memory": self.headroom,
            "batches": tracker.batches,
            "backwards": tracker.backwards,
            "losses": tracker.losses,
            "replays": tracker.replays,
            "transfers": tracker.transfers,
            "has_loader_ended": tracker.has_loader_ended,
            "collective": tracker.collective,
            "non_finite": dict(zip(("first", "last", "count"), tracker.non_finite)) or None,
            **self.sampler.describe(),
            **self.framework.describe(),
        }
        if idle >= STALL_SECONDS:
            status.update(self.describe_stall(idle, query_framework=not ending))
        if idle >= STALL_SECONDS or ending:
            status["shared_memory_free"] = machine.free_bytes_on("/dev/shm")
        return {**status, **self.fields}

    def detect_exit(self) -> None:
        """Detects a shutdown by a `threading` flag, since Python joins threads before `atexit`."""
        is_main = self.thread == threading.main_thread().ident
        if is_main and getattr(threading, "_SHUTTING_DOWN", False) and self.tracker.phase == OTHER:
            # An interactive interpreter also sets `sys.last_value`, but keeps running.
            if (error := getattr(sys, "last_value", None)) and not hasattr(sys, "ps1"):
                self.record_ending(error)
            elif self.stage != "starting":
                self.stage = "exiting"

    def record_ending(self, error: BaseException | None) -> None:
        if "ending" not in self.fields:
            was_waiting = self.tracker.has_failed_waiting or self.stage == "joining"
            self.fields.update(describe_ending(error, was_waiting))
        self.stage = "exiting"

    def describe_stall(self, idle: float, query_framework: bool) -> dict[str, Any]:
        status = {
            **stacks.describe(stacks.frames_of(sys._current_frames().get(self.thread))),
            "is_busy": sum(self.cpu) - sum(self.cpu_at_progress) > idle / 2,
            "is_compiling": self.is_compiling,
            "functions": max(len(self.functions), self.earlier_functions),
        }
        if self.stage == "exiting":
            status["open_threads"] = open_threads()
        # Skip a group that is being destroyed, or this thread could be the one to free it.
        elif query_framework and self.stage != "leaving":
            status.update(self.framework.describe_stall())
        if self.tracker.phase == DATA and (worker := self.framework.busiest_worker()):
            status["worker"] = {"seconds": worker[0], **stacks.describe(worker[1])}
        return status


def open_threads() -> list[dict[str, Any]]:
    """The threads that Python waits for before it exits."""
    waited_for = [one for one in threading.enumerate() if not one.daemon]
    described = []
    for thread in [one for one in waited_for if one is not threading.main_thread()][:MAX_THREADS]:
        location = stacks.describe(stacks.frames_of(sys._current_frames().get(thread.ident or 0)))
        described.append({**location, "name": stacks.clip(thread.name, 80), "stack": []})
    return described
