"""Wrappers around the calls that happen once or seldom: joining, leaving, saving and launching."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from .. import machine
from ..child_exits import ExitRecorder
from ..errors import drop_wrapper_frame
from ..ledger import CHECKPOINT
from .groups import intended_identity
from .timing import Function, Timing

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def is_pickling() -> bool:
    """Whether `torch.save` was called by a tensor's storage that is being pickled."""
    return sys._getframe(3).f_code.co_name == "__reduce__"


class Lifecycle:
    def __init__(self, timing: Timing) -> None:
        self.timing, self.training, self.tracker = timing, timing.training, timing.tracker
        self.session = timing.training.session
        self.exit_recorder = ExitRecorder(self.session.root)
        self.session.on_fork = self.exit_recorder.reset

    def guarded(self, action: Callable[..., None] | None, *args: Any) -> None:
        if action is not None and not self.tracker.is_disabled:
            try:
                action(*args)
            except Exception as error:
                self.tracker.disable(error)

    def around(
        self,
        original: Function,
        before: Callable[[Arguments], None] | None = None,
        after: Callable[[Arguments, Any], None] | None = None,
        failed: Callable[[Arguments], None] | None = None,
    ) -> Function:
        is_compiling = self.timing.is_compiling

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            is_observed = not is_compiling()
            if is_observed:
                self.guarded(before, (args, kwargs))
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                if is_observed:
                    self.guarded(failed, (args, kwargs))
                drop_wrapper_frame(error)
                raise
            if is_observed:
                self.guarded(after, (args, kwargs), result)
            return result

        return call

    def wrap_join(self, original: Function) -> Function:
        def before(arguments: Arguments) -> None:
            if not self.training.groups.exist():
                self.session.begin_joining(intended_identity(*arguments))

        return self.around(original, before, lambda *_: self.training.join())

    def wrap_leave(self, original: Function) -> Function:
        def before(arguments: Arguments) -> None:
            args, kwargs = arguments
            group = args[0] if args else kwargs.get("group")
            if group is None or group is self.training.torch.distributed.group.WORLD:
                self.session.begin_leaving(sys.exc_info()[1])

        def after(*_: Any) -> None:
            if not self.training.groups.exist():
                self.session.leave_group()

        return self.around(original, before, after)

    def wrap_save(self, original: Function) -> Function:
        """Times a save. If it fails, records the free disk space, which torch's error omits."""

        def failed(arguments: Arguments) -> None:
            args, kwargs = arguments
            for given in (*args[1:], *kwargs.values()):
                path = given if isinstance(given, os.PathLike) else getattr(given, "name", given)
                if isinstance(path, (str, os.PathLike)):
                    folder = os.path.dirname(os.path.abspath(path))
                    self.training.fields["free_at_failed_save"] = machine.free_bytes_on(folder)
                    return

        return self.around(self.count_saves(original), failed=failed)

    def count_saves(self, original: Function) -> Function:
        """Times a save, and records it once it has succeeded."""
        timed, is_compiling = self.timing.timed(original, CHECKPOINT), self.timing.is_compiling

        @functools.wraps(original)
        def save(*args: Any, **kwargs: Any) -> Any:
            # Do not count nested saves, or the saves that torch makes to pickle a tensor.
            is_own = not is_compiling() and self.tracker.phase != CHECKPOINT and not is_pickling()
            began_at = time.monotonic() if is_own else 0.0
            try:
                result = timed(*args, **kwargs)
            except BaseException as error:
                drop_wrapper_frame(error)
                raise
            if is_own:
                self.guarded(self.session.record_save, time.monotonic() - began_at)
            return result

        return save

    def wrap_async_save(self, original: Function) -> Function:
        """Times an async save. Waiting for its result also counts as checkpoint time."""

        def after(_: Arguments, result: Any) -> None:
            future = getattr(result, "upload_completion", result)
            if hasattr(future, "done") and hasattr(future, "__dict__"):
                future.result = self.timing.timed(future.result, CHECKPOINT)
                saves = [one for one in self.training.saves if not one.done()]
                self.training.saves = [*saves, future]

        return self.around(self.count_saves(original), after=after)

    def wrap_reap(self, original: Function) -> Function:
        """Wraps a method that reaps a child process, to record the child's exit status."""

        def after(arguments: Arguments, _: Any) -> None:
            child = arguments[0][0]
            if child.returncode is None:
                return
            # A rank's children are mostly helpers. Record only those killed by a signal, to avoid
            # blocking the rank on disk.
            if self.session.reporter is None or child.returncode < 0:
                self.exit_recorder.record(child)

        return self.around(original, after=after)

    def wrap_spawn(self, original: Function) -> Function:
        """`mp.spawn` catches a rank's error, and may end the process without `atexit`."""

        @functools.wraps(original)
        def run(function: Function, *rest: Any) -> Any:
            def observed(*args: Any) -> Any:
                failure = None
                try:
                    return function(*args)
                except BaseException as error:
                    drop_wrapper_frame(failure := error)
                    raise
                finally:
                    self.session.finish(failure)

            return original(observed, *rest)

        return run
