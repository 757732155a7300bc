"""A small data-parallel job with one planted fault or none. A sleep stands for the model's work.

torchrun --nproc-per-node 2 job.py '{"fault": "slow_forward", "ranks": [1]}'
"""

import contextlib
import ctypes
import dataclasses
import datetime
import gc
import hashlib
import json
import os
import queue
import random
import signal
import sys
import threading
import time


@dataclasses.dataclass
class Plan:
    fault: str = "none"
    # The ranks at fault, and the step at which a hang or a death comes.
    ranks: tuple = (1,)
    at: int = 12
    steps: int = 40
    # Seconds: of the fault, and of a healthy forward pass.
    size: float = 0.05
    work: float = 0.03
    loop: str = "ddp"
    workers: int = 0
    timeout: float = 1800
    seed: int = 0
    folder: str = "."


class Now:
    plan, rank, step = Plan(), 0, 0


def has(*faults):
    return Now.plan.fault in faults and Now.rank in Now.plan.ranks


def strikes(*faults):
    return has(*faults) and Now.step == Now.plan.at


def read_from_dead_server():
    threading.Event().wait()


def before_importing_torch():
    if has("never_imports"):
        read_from_dead_server()
    if has("import_error"):
        import flash_attention_that_is_missing  # noqa: F401


if __name__ == "__main__":
    Now.plan, Now.rank = Plan(**json.loads(sys.argv[1])), int(os.environ.get("RANK", 0))
    before_importing_torch()

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402
from torch.distributed import fsdp  # noqa: E402
from torch.distributed.device_mesh import init_device_mesh  # noqa: E402
from torch.nn.parallel import DistributedDataParallel  # noqa: E402
from torch.utils.data import DataLoader, Dataset  # noqa: E402

BATCH = 4


class Images(Dataset):
    def __len__(self):
        plan = Now.plan
        batches = plan.at if has("fewer_batches", "fewer_batches_then_exit") else plan.steps
        return BATCH * batches * (2 if plan.loop == "accumulate" else 1)

    def __getitem__(self, index):
        if has("slow_loader", "slow_prefetch", "ring") and index % BATCH == 0:
            time.sleep(Now.plan.size)
        if index == BATCH * Now.plan.at:
            self.go_wrong()
        if has("large_batches") and index >= BATCH * Now.plan.at:
            return torch.zeros(2_000_000)
        return torch.randn(32)

    def go_wrong(self):
        if has("worker_hangs"):
            read_from_dead_server()
        if has("worker_killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        if has("bad_sample"):
            raise OSError("image file is truncated: shard-0042/000080.jpg")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(32, 32), nn.Linear(32, 1)
        self.norm = nn.BatchNorm1d(32) if Now.plan.loop == "batch_norm" else nn.Identity()
        if Now.plan.fault == "large_gradients":
            self.table = nn.Parameter(torch.zeros(6_000_000))

    def forward(self, x, seconds=0.0):
        time.sleep(seconds)
        if strikes("wrong_shape"):
            x = x[:, :7]
        if strikes("segfault"):
            ctypes.string_at(0)
        if strikes("gpu_full"):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        hidden = self.norm(self.first(x[:, :32])).relu()
        if has("slow_backward") and hidden.requires_grad:
            hidden.register_hook(lambda _: time.sleep(Now.plan.size))
        return self.last(hidden) + (self.table[0] if hasattr(self, "table") else 0)


class Compilable(nn.Linear):
    def forward(self, x, seconds=0.0):
        return super().forward(x).relu()


class SlowToPickle:
    def __getstate__(self):
        time.sleep(4 * Now.plan.size)
        return {}


def get_batch():
    time.sleep(Now.plan.size * has("own_loader"))
    return torch.randn(BATCH, 32)


def tokenize(x):
    time.sleep(Now.plan.size)
    return x


def log_metrics(times=1):
    time.sleep(times * Now.plan.size)


def in_background(loader):
    ahead = queue.Queue(2)
    threading.Thread(target=lambda: [*map(ahead.put, loader), ahead.put(None)], daemon=True).start()
    while (x := ahead.get()) is not None:
        yield x


def make_batches():
    plan = Now.plan
    if plan.fault == "own_loader" or plan.loop == "own_batches":
        return (get_batch() for _ in range(plan.steps))
    loader = DataLoader(Images(), BATCH, num_workers=plan.workers)
    is_prefetched = plan.fault == "slow_prefetch" or plan.loop == "prefetch"
    return in_background(loader) if is_prefetched else loader


def make_model():
    loop, net = Now.plan.loop, Net()
    if Now.plan.fault == "recompiles" or loop == "compiled":
        torch._dynamo.config.recompile_limit = 1000
        torch._dynamo.config.accumulated_recompile_limit = 1000
        compiled = torch.compile(Compilable(32, 32), dynamic=False, backend="aot_eager")
        net = Around(compiled)
    if loop == "fsdp":
        mesh = init_device_mesh("cpu", (dist.get_world_size(),))
        return fsdp.fully_shard(net, mesh=mesh)
    return net if loop in ("by_hand", "alone") else DistributedDataParallel(net)


class Around(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x, seconds=0.0):
        time.sleep(seconds)
        return self.inner(x)


def uneven_seconds(rank):
    chance = random.Random(Now.plan.seed * 100 + rank)
    return [chance.choice([0.3, 0.3, 0.6, 4]) for _ in range(Now.step + 1)][-1] * Now.plan.work


def forward_seconds(chance):
    plan, step = Now.plan, Now.step
    seconds = plan.work * (chance.uniform(0.9, 1.1) if plan.fault == "jitter" else 1)
    if has("slow_forward") or (has("slow_from_then_on") and step >= plan.at):
        return seconds + plan.size
    if has("slow_first_steps") and step < 2:
        return seconds + 10 * plan.size
    if plan.fault == "uneven":
        return uneven_seconds(Now.rank)
    if plan.fault == "evened":
        return sum(map(uneven_seconds, range(dist.get_world_size()))) / dist.get_world_size()
    if plan.fault == "drift":
        return seconds + 2 * plan.size * step / plan.steps
    if plan.fault == "cliff" and step >= plan.at:
        return seconds + plan.size
    return 0.002 if plan.fault == "large_gradients" else seconds


def exchange_in_ring(x):
    size = dist.get_world_size()
    send = dist.P2POp(dist.isend, x, (Now.rank + 1) % size)
    receive = dist.P2POp(dist.irecv, x.clone(), (Now.rank - 1) % size)
    for work in dist.batch_isend_irecv([send, receive]):
        work.wait()


def spin():
    while True:
        pass


def hold_interpreter():
    ctypes.PyDLL(None).sleep(3600)


def upload():
    time.sleep(Now.plan.size)


def hang_or_die():
    if strikes("stuck"):
        read_from_dead_server()
    if strikes("spins"):
        spin()
    if strikes("holds_interpreter"):
        hold_interpreter()
    if strikes("extra_barrier"):
        dist.barrier()
    if strikes("one_upload"):
        upload()
    if strikes("raises", "raises_and_tidies_up"):
        raise KeyError("labels")
    if strikes("exits"):
        sys.exit(3)
    if strikes("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    if strikes("terminated"):
        os.kill(os.getpid(), signal.SIGTERM)
    if strikes("asks_too_much"):
        torch.empty(1 << 50)
    if strikes("fills_disk"):
        torch.save(torch.zeros(4_000_000), f"{Now.plan.folder}/small/model.pt")
    if strikes("stopped"):
        open(f"{Now.plan.folder}/ready", "w").close()


def evaluate(net, batches):
    with torch.no_grad():
        for _ in range(batches):
            net(torch.randn(BATCH, 32), Now.plan.work)


def after_step(model, kept):
    plan, step = Now.plan, Now.step
    if has("slow_logger"):
        log_metrics()
    if has("rare_logger") and step % 8 == 0:
        log_metrics(times=8)
    if has("slow_saves") and step % 5 == 0:
        torch.save(SlowToPickle(), os.devnull)
    if plan.loop == "saves" and Now.rank == 0 and step % 10 == 0:
        torch.save(model.state_dict(), os.devnull)
    if has("evaluates") and step % 10 == 9:
        evaluate(model.module, 5)
    if strikes("evaluates_for_ever"):
        evaluate(model.module, 10**6)
    if has("leaks"):
        kept.append(bytearray(b"x") * int(plan.size))
    if has("fills_cache") and step < 8:
        kept.append(bytearray(b"x") * 20_000_000)


def slow_collections():
    """Real collections, which a sleep makes as long as a large heap would."""

    def pause(phase, info):
        time.sleep(Now.plan.size * (phase == "start" and info["generation"] == 2))

    gc.callbacks.append(pause)
    gc.freeze()


def use_many_threads():
    product = torch.randn(200, 200)
    for _ in range(6):
        product = (product @ product).tanh()


def train():
    plan, chance, kept = Now.plan, random.Random(Now.plan.seed * 100 + Now.rank), []
    model, losses = make_model(), hashlib.sha256()
    optimizer = torch.optim.SGD([one for one in model.parameters() if one.numel() < 1e6], lr=0.01)
    passes, times = 2 if plan.loop == "accumulate" else 1, []
    for index, x in enumerate(make_batches()):
        Now.step, is_last_pass = index // passes, index % passes == passes - 1
        hang_or_die()
        if has("tokenizes"):
            x = tokenize(x)
        if plan.fault == "ring" or plan.loop == "ring":
            exchange_in_ring(x)
        if plan.fault == "collects" and chance.random() < 0.2:
            gc.collect()
        if plan.fault == "many_threads":
            use_many_threads()
        if plan.fault == "recompiles":
            x = torch.randn(BATCH + Now.step, 32)
        with contextlib.nullcontext() if is_last_pass else model.no_sync():
            loss = model(x, forward_seconds(chance) / passes).pow(2).mean()
            if strikes("nan", "checked_nan"):
                loss = loss * float("nan")
            if plan.fault == "checked_nan":
                assert not loss.isnan(), "loss is NaN"
            if strikes("skips_batch"):
                continue
            loss.backward()
        if not is_last_pass:
            continue
        if plan.loop == "by_hand":
            for parameter in model.parameters():
                dist.all_reduce(parameter.grad)
        optimizer.step()
        optimizer.zero_grad()
        losses.update(loss.item().hex().encode())
        after_step(model, kept)
        times.append(time.perf_counter())
    seconds = (times[-1] - times[2]) / (len(times) - 3)
    print(json.dumps({"rank": Now.rank, "step": seconds, "losses": losses.hexdigest()}), flush=True)


def main():
    plan = Now.plan
    if has("never_joins"):
        read_from_dead_server()
    if has("joins_late"):
        upload()
    if plan.loop != "alone":
        timeout = datetime.timedelta(seconds=plan.timeout)
        dist.init_process_group("gloo", timeout=timeout)
    if has("weights_hang"):
        read_from_dead_server()
    if has("weights_missing"):
        torch.load("/no/such/checkpoint.pt")
    if plan.fault == "collects":
        slow_collections()
    torch.manual_seed(0)
    try:
        train()
    except KeyError:
        if plan.fault != "raises_and_tidies_up":
            raise
        dist.destroy_process_group()
        sys.exit(1)
    if has("thread_stays"):
        threading.Thread(target=read_from_dead_server, name="uploader").start()
    if plan.loop != "alone" and not has("fewer_batches_then_exit"):
        dist.barrier()
    if plan.loop != "alone":
        dist.destroy_process_group()
    if plan.fault == "killed_when_done":
        # As Ray Train does to its workers. The pause lets all of them get here.
        time.sleep(1)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
