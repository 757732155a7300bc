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
from .sampler import Place, Sampler, innermost_frames, is_queue_full, place_of
from .tracker import WARM_UP_STEPS, Tracker

READING_SECONDS, ROOM_SECONDS = 0.1, 5.0
# A rank that has not changed phase for this long reports its stack.
STANDSTILL_SECONDS = 0.4
# An OOM kill up to this many seconds ago can still be the cause of a rank's death.
RECENT_KILL_SECONDS = 20.0
MOST_PLACES, MOST_THREADS = 64, 3
# The count of distinct functions seen during a standstill covers one to two such periods.
PLACES_SECONDS = 30.0


class Observer:
    def __init__(self, tracker: Tracker, framework: Framework) -> None:
        self.tracker, self.framework = tracker, framework
        # The rank's stage: starting, joining, setting_up, training, leaving or exiting.
        self.stage = "starting"
        # Fields that the training thread has set, such as how long it waited to start.
        self.facts: dict[str, Any] = {}
        self.sampler = Sampler()
        self.memory: machine.Memory | None = None
        self.room: dict[str, Any] = {}
        self.kills: deque[tuple[float, int | None]] = deque()
        self.looked_at = self.moved_at = self.places_since = time.monotonic()
        self.read_at = self.room_read_at = 0.0
        self.moves: object = None
        self.steps_at_move, self.stage_at_move = 0, self.stage
        self.places: Counter[tuple[int, Place]] = Counter()
        self.functions: set[object] = set()
        self.earlier_functions = 0
        self.is_compiling = False
        self.longest_pause = 0.0
        self.pause: dict[str, Any] | None = None
        self.follow_this_thread()
        self.facts["earlier_cpu_wait"] = self.cpu_at_start[1]

    def follow_this_thread(self) -> None:
        self.thread, self.native_id = threading.get_ident(), threading.get_native_id()
        self.cpu = self.cpu_at_start = self.cpu_at_move = machine.thread_seconds(self.native_id)

    def cpu_wait(self) -> float:
        """Seconds that the training thread was ready to run but had no CPU, as last read."""
        return max(self.cpu[1] - self.cpu_at_start[1], 0.0)

    def note_warm_up(self) -> None:
        seconds = time.monotonic() - self.tracker.started_at
        self.cpu = machine.thread_seconds(self.native_id)
        self.facts.update(warm_up_seconds=seconds, warm_up_cpu_wait=self.cpu_wait())

    def look(self, now: float) -> None:
        tracker, seconds, self.looked_at = self.tracker, now - self.looked_at, now
        if now - self.read_at >= READING_SECONDS:
            self.read_at, self.cpu = now, machine.thread_seconds(self.native_id)
            tracker.readings[CPU_WAIT] = self.cpu_wait()
            tracker.readings[MEMORY] = machine.private_bytes()
            self.framework.update(tracker.readings)
        self.notice_exit()
        moves = (tracker.settled, len(tracker.marks), self.stage, tracker.ledger)
        if moves != self.moves:
            self.note_move(now)
            self.moves = moves
        # Without the GIL, the frames of a running thread cannot be read safely.
        has_lock = getattr(sys, "_is_gil_enabled", lambda: True)()
        if has_lock or now - self.moved_at > STANDSTILL_SECONDS:
            self.sample(now, seconds)

    def note_move(self, now: float) -> None:
        seconds = now - self.moved_at
        self.sampler.commit()
        # Pauses before the first step are start-up costs and do not recur, so they are left out.
        if self.steps_at_move > 0:
            self.longest_pause = max(self.longest_pause, seconds)
        if self.places and seconds > max(self.pause["seconds"] if self.pause else 0, 1):
            phase, place = self.places.most_common(1)[0][0]
            if phase != WAITING and self.stage_at_move != "joining":
                line, source = stacks.label(place.frame), stacks.source(place.frame)
                self.pause = {"seconds": seconds, "step": self.steps_at_move}
                self.pause.update(line=line, source=source)
        self.moved_at = self.places_since = now
        self.steps_at_move, self.cpu_at_move = self.tracker.steps, self.cpu
        self.stage_at_move = self.stage
        self.places.clear()
        self.functions.clear()
        self.earlier_functions = 0

    def phase(self) -> int:
        phase = self.tracker.phase
        return EVALUATION if self.tracker.gap == EVALUATION and phase != WAITING else phase

    def sample(self, now: float, seconds: float) -> None:
        threads, phase = sys._current_frames(), self.phase()
        # Drop this thread's frame: the cycle would keep the job's frames and tensors alive.
        del threads[threading.get_ident()]
        frames = innermost_frames(threads.get(self.thread))
        has_full_queue = any(map(is_queue_full, threads.values()))
        del threads
        worker = self.framework.busiest_worker() if phase == DATA else None
        place = (worker and place_of(tuple(worker[1]))) or place_of(frames)
        self.is_compiling = place is not None and place.is_compiling
        self.tracker.readings[COMPILING] += seconds * self.is_compiling
        if self.tracker.steps >= WARM_UP_STEPS and self.stage == "training":
            self.sampler.add(phase, place, has_full_queue, seconds)
        if now - self.places_since > PLACES_SECONDS:
            self.places_since, self.earlier_functions = now, len(self.functions)
            self.functions.clear()
        if frames and len(self.functions) < MOST_PLACES:
            self.functions.add(frames[-1][::2])
        if place is not None and (len(self.places) < MOST_PLACES or (phase, place) in self.places):
            self.places[phase, place] += 1

    def read_room(self, now: float) -> dict[str, Any]:
        if self.memory is None:
            self.memory = machine.Memory()
            self.facts["cpus"] = machine.usable_cpus()
        self.room_read_at = now
        self.kills.append((now, machine.oom_kills(self.memory.kills_file)))
        while len(self.kills) > 1 and now - self.kills[1][0] > RECENT_KILL_SECONDS:
            self.kills.popleft()
        free, limit = self.memory.room() or (None, None)
        kills = {"earlier_kills": self.kills[0][1], "kills": self.kills[-1][1]}
        self.room = {"free": free, "limit": limit, "kills_file": self.memory.kills_file, **kills}
        return self.room

    def status(self, now: float) -> dict[str, Any]:
        self.tracker.clock.catch_up()
        tracker, idle, ending = self.tracker, now - self.moved_at, self.facts.get("ending")
        if now - self.room_read_at >= ROOM_SECONDS or ending:
            self.read_room(now)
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
            "memory": self.room,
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
        if idle >= STANDSTILL_SECONDS:
            status.update(self.describe_standstill(idle, asks_framework=not ending))
        if idle >= STANDSTILL_SECONDS or ending:
            status["shared_memory_free"] = machine.free_bytes_on("/dev/shm")
        return {**status, **self.facts}

    def notice_exit(self) -> None:
        """Detects a shutdown by a `threading` flag, since Python joins threads before `atexit`."""
        is_main = self.thread == threading.main_thread().ident
        if is_main and getattr(threading, "_SHUTTING_DOWN", False) and self.tracker.phase == OTHER:
            # An interactive interpreter also sets `sys.last_value`, but keeps running.
            if (error := getattr(sys, "last_value", None)) and not hasattr(sys, "ps1"):
                self.note_ending(error)
            elif self.stage != "starting":
                self.stage = "exiting"

    def note_ending(self, error: BaseException | None) -> None:
        if "ending" not in self.facts:
            was_waiting = self.tracker.has_failed_waiting or self.stage == "joining"
            self.facts.update(describe_ending(error, was_waiting))
        self.stage = "exiting"

    def describe_standstill(self, idle: float, asks_framework: bool) -> dict[str, Any]:
        status = {
            **stacks.describe(stacks.frames_of(sys._current_frames().get(self.thread))),
            "is_busy": sum(self.cpu) - sum(self.cpu_at_move) > idle / 2,
            "is_compiling": self.is_compiling,
            "functions": max(len(self.functions), self.earlier_functions),
        }
        if self.stage == "exiting":
            status["open_threads"] = open_threads()
        # Skip a group that is being destroyed, or this thread could be the one to free it.
        elif asks_framework and self.stage != "leaving":
            status.update(self.framework.describe_standstill())
        if self.tracker.phase == DATA and (worker := self.framework.busiest_worker()):
            status["worker"] = {"seconds": worker[0], **stacks.describe(worker[1])}
        return status


def open_threads() -> list[dict[str, Any]]:
    """The threads that Python waits for before it exits."""
    waited_for = [one for one in threading.enumerate() if not one.daemon]
    described = []
    for thread in [one for one in waited_for if one is not threading.main_thread()][:MOST_THREADS]:
        place = stacks.describe(stacks.frames_of(sys._current_frames().get(thread.ident or 0)))
        described.append({**place, "name": stacks.clip(thread.name, 80), "stack": []})
    return described
