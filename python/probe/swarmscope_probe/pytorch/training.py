"""The PyTorch `Framework`: detects the start of training and the device, and reports both."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from threading import get_ident
from typing import Any

from ..framework import Framework
from ..ledger import FORWARD, GPU_MEMORY, GRAPHS, OTHER, WORKERS
from ..session import Session
from ..stacks import Frame
from .cuda_clock import CudaClock
from .gpu_id import exporter_uuid
from .groups import Groups
from .workers import Workers

GPU_MEMORY_SECONDS = 0.25
# The modules whose errors a launcher raises when one of its ranks has failed.
LAUNCHER_MODULES = ("torch.distributed.elastic", "torch.multiprocessing", "subprocess")


class Training(Framework):
    def __init__(self, torch: Any, session: Session) -> None:
        self.torch, self.session, self.tracker = torch, session, session.tracker
        self.graph_task: Callable[[], int] = torch._C._current_graph_task_id
        self.groups, self.workers = Groups(torch), Workers(torch)
        self.on_start: Callable[[], None] = lambda: None
        self.reset_device()
        # The futures of saves that continue in the background.
        self.saves: list[Any] = []
        session.use_framework(self)
        session.is_failed_job = self.is_failed_job

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()

    def reset_device(self) -> None:
        self.fields: dict[str, Any] = {}
        self.gpu_memory_read_at = 0.0

    def is_failed_job(self, error: BaseException) -> bool:
        """Whether an error before training means a failed job, and not a launcher or helper."""
        is_launcher = type(error).__module__.startswith(LAUNCHER_MODULES)
        is_interactive = hasattr(sys, "ps1") or "IPython" in sys.modules
        is_helper = self.tracker.is_disabled or self.session.is_helper()
        return isinstance(error, Exception) and not (is_launcher or is_interactive or is_helper)

    def join(self) -> None:
        self.session.join(*self.groups.identity())
        self.groups.described_count = 0
        self.groups.update()

    def start(self) -> None:
        """Starts timing. Called from a thread that has been seen to train."""
        tracker = self.tracker
        try:
            if tracker.may_start and self.torch.utils.data.get_worker_info() is not None:
                tracker.may_start = False
            if not tracker.may_start:
                return
            if self.groups.exist() and not self.session.has_group:
                self.join()
            built_with = {"torch": self.torch.__version__, "cuda": self.torch.version.cuda}
            self.session.start_training(
                {name: str(value) for name, value in built_with.items() if value}
            )
            self.reset_device()
            self.read_settings()
            write_step = tracker.record_step

            def record_step(steps: int) -> None:
                write_step(steps)
                self.after_step()

            tracker.record_step = record_step
            self.on_start()
        except Exception as error:
            tracker.disable(error)

    def take_over(self) -> bool:
        """Makes the caller of backward the training thread if it can be. Returns whether it is."""
        tracker, trainer = self.tracker, self.session.trainer
        if tracker.may_start:
            self.start()
        elif tracker.thread is not None and trainer is not None:
            # The current training thread only created the optimizer, or has ended.
            is_replaceable = tracker.steps == 0 or not trainer.is_alive()
            if is_replaceable and tracker.phase == OTHER and self.graph_task() == -1:
                self.session.follow_this_thread()
        return tracker.thread == get_ident()

    def is_training_thread(self) -> bool:
        # On a GPU, backward runs in another thread while the training thread waits for it.
        tracker = self.tracker
        return get_ident() == tracker.thread or (
            tracker.backward_depth > 0 and tracker.thread is not None and self.graph_task() != -1
        )

    def read_settings(self) -> None:
        self.fields["threads"] = self.torch.get_num_threads()
        self.groups.update()

    def after_step(self) -> None:
        now, clock = time.monotonic(), self.tracker.clock
        if now - self.gpu_memory_read_at >= GPU_MEMORY_SECONDS:
            self.gpu_memory_read_at = now
            self.read_settings()
            # Not from the reporter's thread: the allocator's lock may be held while a GPU hangs.
            if isinstance(clock, CudaClock):
                self.tracker.readings[GPU_MEMORY] = self.torch.cuda.memory_allocated(clock.device)

    def prepare_backward(self, loss: Any) -> None:
        """The slow path before a backward pass: joins the group, picks a clock, checks the loss."""
        tracker = self.tracker
        try:
            if self.groups.table and not self.session.has_group and self.groups.exist():
                self.join()
            self.start()
            if not isinstance(loss, self.torch.Tensor):
                pass
            elif loss.is_cuda:
                if "gpu" not in self.fields:
                    self.use_cuda(loss.device)
            elif not loss.is_cpu:
                self.fields["untimed_device"] = loss.device.type
            # A compiled function, or a direct call of `forward`, shows no module being called.
            if not tracker.has_forward and tracker.phase == OTHER:
                tracker.phase = FORWARD
            self.check_loss(loss)
        except Exception as error:
            tracker.disable(error)

    def check_loss(self, loss: Any) -> None:
        tracker, tensor = self.tracker, self.torch.Tensor
        if not isinstance(loss, tensor) or loss.numel() != 1:
            return
        tracker.losses += 1
        # A distributed tensor's own part can be read without a collective.
        loss = getattr(loss, "_local_tensor", loss)
        # A tracer's tensors have no value, and reading one would be recorded in the trace.
        is_traced = type(loss).__torch_dispatch__ is not tensor.__torch_dispatch__
        if is_traced or self.torch._C._len_torch_dispatch_stack() or not loss.is_floating_point():
            return
        if loss.is_cuda:
            if isinstance(tracker.clock, CudaClock):
                tracker.clock.copy_loss(loss, tracker.steps)
        elif loss.is_cpu and not math.isfinite(loss.item()):
            tracker.record_non_finite(tracker.steps)

    def use_cuda(self, device: Any) -> None:
        tracker, properties = self.tracker, self.torch.cuda.get_device_properties(device)
        tracker.submit_marks()
        tracker.clock.flush()
        tracker.use_clock(CudaClock(tracker, self.torch, device))
        uuid = exporter_uuid(properties, self.torch.version.hip)
        memory = getattr(properties, "total_memory", None)
        self.fields["gpu"] = {"index": device.index, "uuid": uuid, "memory": memory}
        self.fields["gpu"]["name"] = str(getattr(properties, "name", ""))[:64]

    def update(self, readings: list[float]) -> None:
        readings[WORKERS] = self.workers.seconds()
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        readings[GRAPHS] = counters.get("stats", {}).get("unique_graphs", 0)

    def describe(self) -> dict[str, Any]:
        return {
            **self.fields,
            "worker_seconds": self.workers.seconds(),
            "workers": self.workers.count,
            "groups": self.groups.described,
            "timeout": self.groups.timeout,
        }

    def describe_stall(self) -> dict[str, Any]:
        status: dict[str, Any] = {"is_saving": not all(one.done() for one in self.saves)}
        if self.session.has_group and self.tracker.world > 1:
            status.update(begun=self.groups.begun(), unfinished=self.groups.unfinished())
        return status

    def busiest_worker(self) -> tuple[float, list[Frame]] | None:
        return self.workers.busiest()
