"""Stands in for torch.cuda's events and streams, with a GPU that runs behind the host.

Time is simulated, so every figure is exact, and the host's real clock shows none of the work.
Misuse is printed and not raised, because the probe would catch an error. A forked child that uses
or frees a CUDA object aborts, as it does in torch 2.12 and 2.13.
"""

import concurrent.futures
import contextlib
import gc
import json
import os
import sys
import threading
import types

import torch
import torch.distributed as dist

LAUNCH_SECONDS, EVENT_SECONDS = 1e-5, 1e-7


class Machine:
    now = 0.0
    is_capturing = False
    is_initialized = False
    has_failed = False
    allocated = unfinished = 0
    # The process that has CUDA's context.
    owner = None


def misuse(what):
    print("misuse:", what)


def check_process(what, owner):
    if owner not in (None, os.getpid()):
        os.write(2, f"misuse: {what} after a fork\n".encode())
        os.abort()


class CudaObject:
    def __new__(cls, *args, **kwargs):
        made = super().__new__(cls)
        made.owner = os.getpid()
        return made

    def __del__(self, check_process=check_process):
        check_process(f"a {type(self).__name__} was freed", self.owner)


def check_call():
    check_process("CUDA was called", Machine.owner)
    if not Machine.is_initialized:
        misuse("a call before the job's first, which opens GPU 0")
    if Machine.has_failed:
        raise RuntimeError("CUDA error: device-side assert triggered")


def check_reading():
    check_call()
    if Machine.is_capturing:
        misuse("an event was read during a capture")
    if threading.current_thread() is not threading.main_thread():
        misuse("an event was read from another thread")


class Stream:
    # torch's own, which calls `event.wait`.
    wait_event = torch.cuda.Stream.wait_event

    def __init__(self):
        self.busy_until = 0.0

    def reached_at(self):
        return max(self.busy_until, Machine.now)

    def synchronize(self):
        misuse("a stream was synchronised")


STREAM = Stream()


class Event(CudaObject):
    made = 0

    def __init__(self, enable_timing=False):
        Event.made += 1
        self.has_timing, self.at = enable_timing, None

    def record(self, stream):
        check_call()
        if Machine.is_capturing:
            misuse("an event was recorded into a graph")
        self.at = stream.busy_until = stream.reached_at() + EVENT_SECONDS

    def wait(self, stream):
        stream.busy_until = max(stream.busy_until, self.at)

    def query(self):
        check_reading()
        return self.at <= Machine.now

    def elapsed_time(self, end):
        if not (self.has_timing and end.has_timing and self.query() and end.query()):
            misuse("the time of an unfinished event was read")
        return (end.at - self.at) * 1e3

    def synchronize(self):
        misuse("an event was synchronised")


def work_on_host(seconds):
    Machine.now += seconds


def launch(seconds):
    Machine.is_initialized, Machine.owner = True, Machine.owner or os.getpid()
    check_call()
    work_on_host(LAUNCH_SECONDS)
    if not Machine.is_capturing:
        STREAM.busy_until = STREAM.reached_at() + seconds


def collective(seconds):
    """As NCCL's: returns at once, with an event that ends after the last GPU has joined in."""
    event, store = Event(), dist.distributed_c10d._get_default_store()
    collective.count = getattr(collective, "count", 0) + 1
    store.set(f"{collective.count}/{dist.get_rank()}", repr(STREAM.reached_at()))
    arrivals = [store.get(f"{collective.count}/{rank}") for rank in range(dist.get_world_size())]
    event.at = max(map(float, arrivals)) + seconds
    return event


def begin_unfinished(count):
    """Collectives that the flight recorder shows as begun, and that never end."""
    Machine.unfinished += count


def flight_record(with_entries, only_active):
    if with_entries:
        misuse("the flight recorder was asked for its entries, which queries events")
    counts = {
        "last_completed_collective": "7",
        "last_enqueued_collective": str(7 + Machine.unfinished),
    }
    return json.dumps({"pg_status": {"0": counts}}).encode()


def as_the_probe_wraps(kind, function):
    """torch's own function needs a real GPU, so the probe's wrapper of it is put around ours."""
    watchers = [one for one in sys.meta_path if type(one).__name__ == "ImportWatcher"]
    return getattr(watchers[0].hooks.timing, kind)(function) if watchers else function


def wait_on_host(event):
    """As the job's own `torch.cuda.synchronize()` does."""
    as_the_probe_wraps("synchronize", work_on_host)(max(event.at - Machine.now, 0))


class Graph:
    def __init__(self, work):
        self.work = work

    def replay(self):
        as_the_probe_wraps("replay", lambda graph: graph.work())(self)


def catch_up():
    """As the job's own `.item()` does."""
    Machine.now = STREAM.reached_at()


@contextlib.contextmanager
def capture():
    Machine.is_capturing = True
    yield
    Machine.is_capturing = False


def own_index():
    return dist.get_rank() if dist.is_initialized() else 0


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True
    is_cpu = False
    device = property(lambda _: torch.device("cuda", own_index()))

    def item(self):
        misuse("a value was read from the GPU, which synchronises")

    def detach(self):
        return torch.Tensor.detach(self).as_subclass(OnGpu)

    def reshape(self, *shape):
        return torch.Tensor.reshape(self, *shape).as_subclass(OnGpu)

    def float(self):
        return self

    def to(self, device, non_blocking=False, copy=False):
        return Pinned().copy_(self, non_blocking)


class Pinned(CudaObject):
    """The host's copy of a number, which arrives when the stream gets to it."""

    def copy_(self, source, non_blocking=False):
        check_call()
        if Machine.is_capturing or not non_blocking:
            misuse("a copy to the host was captured, or waited for")
        self.value, self.at = torch.Tensor.item(source), STREAM.reached_at()
        return self

    def item(self):
        if self.at > Machine.now:
            misuse("a copy was read before it had arrived")
        return self.value


def install():
    def checked(answer):
        return lambda *_: check_call() or answer()

    cuda = torch.cuda
    cuda.Event = Event
    cuda.current_stream = checked(lambda: STREAM)
    cuda.is_current_stream_capturing = checked(lambda: Machine.is_capturing)
    cuda.get_device_properties = checked(
        lambda: types.SimpleNamespace(uuid=f"{own_index()}", total_memory=80 << 30)
    )
    cuda.memory_allocated = checked(lambda: Machine.allocated)
    cuda.synchronize = lambda *_: misuse("the GPU was synchronised")
    recorders = torch._C._distributed_c10d
    recorders._dump_nccl_trace_json = flight_record
    recorders._dump_fr_trace_json = lambda *_: b'{"pg_status": {}}'
    if clock := sys.modules.get("swarmscope_probe.pytorch.cuda_clock"):
        clock.time = types.SimpleNamespace(perf_counter=lambda: Machine.now)
        # The time is made up, so a real wait for a CPU or a real collection must not count in it.
        sys.modules["swarmscope_probe.observer"].Observer.cpu_wait = lambda _: 0.0
        gc.disable()
    # A GPU's backward pass runs in another thread, while the caller waits.
    engine, run = concurrent.futures.ThreadPoolExecutor(1), torch.autograd._engine_run_backward
    torch.autograd._engine_run_backward = lambda *a, **k: engine.submit(run, *a, **k).result()
