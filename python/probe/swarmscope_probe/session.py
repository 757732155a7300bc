"""A rank's lifecycle, from the interpreter's start to its exit.

A process becomes a rank as early as that is certain: at its start if a launcher says so, else when
it begins to join a process group, else when it trains.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable

from . import gc_timer, setup
from .clocks import HostClock
from .endings import ERROR_FIELDS, SignalStackWriter, describe_error
from .framework import Framework
from .identity import Identity
from .ledger import WAITING
from .observer import Observer
from .reporter import Reporter
from .tracker import Tracker

# Holds a rank's number and pid, so that its child processes do not take themselves for the rank.
RANK_PROCESS = "SWARMSCOPE_RANK_PROCESS"
# Faster saves may happen in every step, so they trigger a report at most once a second.
NOTABLE_SAVE_SECONDS = 0.02


class Session:
    def __init__(self, root: str) -> None:
        self.root = root
        self.tracker, self.framework = Tracker(), Framework()
        self.signal_stacks = SignalStackWriter()
        self.reporter: Reporter | None = None
        self.trainer: threading.Thread | None = None
        self.has_group = self.is_timing_gc = False
        self.joining_since = self.saved_at = 0.0
        self.on_fork: Callable[[], None] = lambda: None
        # Decides whether a fatal error in a process that is not yet a rank should be recorded.
        self.is_failed_job: Callable[[BaseException], bool] = lambda _: False
        os.register_at_fork(after_in_child=self.detach_after_fork)
        atexit.register(self.finish_at_exit)

    def use_framework(self, framework: Framework) -> None:
        self.framework = framework
        if self.reporter is not None:
            self.reporter.observer.framework = framework

    def start_as_launched(self) -> None:
        rank, world = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        owner_rank, _, owner = os.environ.get(RANK_PROCESS, "").partition(":")
        if rank < world and (owner_rank != str(rank) or owner == str(os.getpid())):
            # Safe only now, before any other thread could be reading the environment.
            os.environ[RANK_PROCESS] = f"{rank}:{os.getpid()}"
            self.become_rank(Identity(rank, world))

    def is_helper(self) -> bool:
        """Whether a rank has started this process."""
        return RANK_PROCESS in os.environ and self.reporter is None

    def become_rank(self, identity: Identity) -> Reporter:
        """Makes this process the given rank. Anything recorded as another rank is discarded."""
        known = self.reporter
        if known is not None:
            if (known.identity.rank, known.identity.world) == (identity.rank, identity.world):
                return known
            known.submit_and_wait(known.remove_file_and_stop)
            self.tracker.on_disable()
        self.tracker.reset()
        self.has_group = False
        observer = Observer(self.tracker, self.framework)
        reporter = self.reporter = Reporter(self.root, identity, observer, self.signal_stacks)
        self.tracker.world, self.tracker.record_step = identity.world, reporter.record_step
        self.follow_this_thread()
        self.finish_with_child_process()
        reporter.start()
        return reporter

    def follow_this_thread(self) -> None:
        if self.reporter is not None and not self.tracker.is_disabled:
            self.tracker.thread, self.trainer = threading.get_ident(), threading.current_thread()
            if self.reporter.observer.thread != self.tracker.thread:
                self.reporter.observer.follow_this_thread()

    def finish_with_child_process(self) -> None:
        """multiprocessing catches a child's error, and may end it without `atexit`."""
        process, util = (sys.modules.get(f"multiprocessing.{one}") for one in ("process", "util"))
        if process and util and process.parent_process() is not None:
            util.Finalize(None, lambda: self.finish(sys.exc_info()[1]), (), {}, 0)

    def enter_stage(self, stage: str) -> None:
        if self.reporter is not None:
            self.reporter.observer.stage = stage

    def begin_joining(self, identity: Identity | None) -> None:
        """Enters the joining stage. `identity` is None if only the process group will know it."""
        if identity is not None:
            self.become_rank(identity)
        self.joining_since = time.monotonic()
        self.enter_stage("joining")

    def join(self, identity: Identity, vote: Callable[[str], str]) -> None:
        waited = time.monotonic() - self.joining_since if self.joining_since else 0.0
        reporter, self.joining_since = self.become_rank(identity), 0.0
        self.has_group = True
        reporter.observer.fields.setdefault("start_wait", waited)
        for name in ("has_left", *ERROR_FIELDS):
            reporter.observer.fields.pop(name, None)
        self.enter_stage("setting_up" if self.tracker.may_start else "training")
        if identity.world > 1:
            reporter.submit_and_wait(lambda: reporter.agree_on_run(vote))

    def start_training(self, versions: dict[str, str]) -> None:
        # Without a process group, each of a launcher's processes is a job of its own.
        reporter = (
            self.reporter if self.has_group and self.reporter else self.become_rank(Identity())
        )
        tracker, fields = self.tracker, reporter.observer.fields
        tracker.may_start = False
        tracker.submit_marks()
        tracker.clock.flush()
        fields["start_wait"] = fields.get("start_wait", 0.0) + tracker.ledger.totals[WAITING]
        tracker.clear_times()
        self.follow_this_thread()
        self.enter_stage("training")
        if reporter.identity.rank == 0:
            fields["setup"] = {**setup.describe(reporter.identity.command[1:]), **versions}
        self.signal_stacks.enable_for_crashes()
        if not self.is_timing_gc:
            self.is_timing_gc = True
            gc_timer.time_collections(tracker.readings)

    def record_save(self, seconds: float) -> None:
        """Reports a save at once, or the steps before it would count as lost if the job died."""
        if self.reporter is None or self.tracker.steps == 0:
            return
        fields, step = self.reporter.observer.fields, self.tracker.steps
        known = fields.get("saves", {"count": 0, "seconds": 0.0, "step": 0})
        fields["saves"] = saves = {**known, "seconds": known["seconds"] + seconds}
        if step != known["step"]:
            fields["saves"] = {
                **saves,
                "count": known["count"] + 1,
                "step": step,
                "earlier_step": known["step"],
            }
            if seconds >= NOTABLE_SAVE_SECONDS or time.monotonic() - self.saved_at >= 1:
                self.saved_at = time.monotonic()
                self.reporter.submit()

    def begin_leaving(self, error: BaseException | None) -> None:
        """Records `error`, since a job may destroy its group in an `except` and hide the error."""
        if self.reporter is not None and isinstance(error, Exception):
            was_waiting = self.tracker.has_failed_waiting
            self.reporter.observer.fields.update(
                describe_error(error), has_failed_waiting=was_waiting
            )
        self.enter_stage("leaving")

    def leave_group(self) -> None:
        """Reports at once, since some launchers kill a rank as soon as it has left its group."""
        self.has_group = False
        if self.reporter is not None:
            self.enter_stage("setting_up" if self.tracker.may_start else "training")
            self.reporter.observer.fields["has_left"] = True
            self.reporter.submit_and_wait()

    def finish_at_exit(self) -> None:
        error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
        self.finish(error, is_last=True)

    def finish(self, error: BaseException | None, is_last: bool = False) -> None:
        """Records the ending. The reporter runs until `is_last`, since the exit itself may hang."""
        try:
            failure = error if isinstance(error, (Exception, KeyboardInterrupt)) else None
            if self.reporter is None and failure is not None and self.is_failed_job(failure):
                self.become_rank(Identity())
            if self.reporter is not None:
                self.report_ending(self.reporter, failure, is_last)
        except Exception as probe_error:
            self.tracker.disable(probe_error)

    def report_ending(self, reporter: Reporter, error: BaseException | None, is_last: bool) -> None:
        observer = reporter.observer
        if error is None and observer.stage == "starting":
            # The process only had a rank's variables, as a helper in a wrapper script does.
            return reporter.submit_and_wait(reporter.remove_file_and_stop)
        if isinstance(self.tracker.clock, HostClock):
            # Counts what came after the last step, such as a final evaluation.
            self.tracker.submit_marks()
        observer.record_ending(error)
        # Count this as progress, or a long wait for other threads would look like an unresolved
        # hang.
        observer.progress = None
        reporter.submit_and_wait(reporter.stop if is_last else lambda: None)

    def detach_after_fork(self) -> None:
        """A forked child is not the rank. It may become one, unless it has inherited the group."""
        if self.reporter is not None:
            self.reporter.detach_after_fork()
            self.signal_stacks.stop()
            self.tracker.on_disable()
        self.reporter = None
        self.on_fork()
        self.tracker.is_disabled |= self.has_group
        self.tracker.reset()
