"""The shapes that training loops take, on two ranks. In each, rank 1 is late in one known place.

python torch_loops.py FOLDER [NAME...]
"""

import contextlib
import copy
import functools
import hashlib
import os
import socket
import threading
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch_cases
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.distributed import fsdp
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset

STEPS, BATCH = 16, 4
# The run without the probe is only for its output, so it need not wait.
LATE = 0.1 if "SWARMSCOPE_RANKS_DIR" in os.environ else 0
COMPILER = CompileCounterWithBackend(os.environ.get("BACKEND", "aot_eager"))
compiled = functools.partial(torch.compile, backend=COMPILER, fullgraph=True)
LOOPS = {}


def is_late():
    return not dist.is_initialized() or dist.get_rank() == 1


def dawdle(*_):
    time.sleep(LATE * is_late())


class Points(Dataset):
    def __init__(self, batches, delay):
        self.x, self.delay = torch.randn(batches * BATCH, 8), delay

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        if index % BATCH == 0:
            time.sleep(self.delay)
        return self.x[index], self.x[index].sum(0, keepdim=True)


def batches(count=STEPS, is_slow=True, **options):
    return DataLoader(Points(count, LATE * (is_slow and is_late())), BATCH, **options)


class Net(nn.Module):
    def __init__(self, middle=nn.Tanh):
        super().__init__()
        self.first, self.middle, self.last = nn.Linear(8, 8), middle(), nn.Linear(8, 1)

    def forward(self, x):
        return self.last(self.middle(self.first(x)))


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.01)


def train(model, loader=None, optimizer=None):
    optimizer = optimizer or sgd(model)
    for x, y in loader or batches():
        loss = mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss


def report(losses):
    digest = hashlib.sha256(str([loss.item().hex() for loss in losses]).encode()).hexdigest()
    if not dist.is_initialized() or dist.get_rank() == 0:
        print("losses", digest, "graphs", COMPILER.frame_count, "operations", COMPILER.op_count)


def rank_main(rank, name, port):
    torch.manual_seed(rank)
    if name == "trial_before_the_group":
        list(train(Net(), batches(2)))
    torch_cases.join_group(rank, port)
    report(globals()[name]())
    torch_cases.leave_group()


def launch(name, method="fork"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    if name == "trial_before_the_fork":
        list(train(Net(), batches(2)))
    if method != "by hand":
        return mp.start_processes(rank_main, (name, port), nprocs=2, start_method=method)
    ranks = [mp.Process(target=rank_main, args=(rank, name, port)) for rank in range(2)]
    for action in (mp.Process.start, mp.Process.join):
        for rank in ranks:
            action(rank)


def loop(function, method="fork"):
    LOOPS[function.__name__] = functools.partial(launch, function.__name__, method)
    return function


def alone(function):
    LOOPS[function.__name__] = lambda: report(function())
    return function


@alone
def single_process():
    return train(Net())


@alone
def scripted_model():
    return train(torch.jit.script(Net()))


@alone
def closure():
    model = Net()
    optimizer = torch.optim.LBFGS(model.parameters(), lr=0.1, max_iter=3)
    for x, y in batches():

        def evaluate(x=x, y=y):
            optimizer.zero_grad()
            loss = mse_loss(model(x), y)
            loss.backward()
            return loss

        yield optimizer.step(evaluate)


@alone
def compiled_module():
    return train(compiled(Net()))


@alone
def compiled_in_place():
    model = Net()
    model.compile(backend=COMPILER, fullgraph=True)
    return train(model)


@alone
def compiled_step():
    model = Net()
    optimizer = sgd(model)

    @compiled(fullgraph=False)
    def step(x, y):
        loss = mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return [step(x, y) for x, y in batches()]


@loop
def compiled_optimizer():
    model = DDP(Net())
    optimizer = sgd(model)
    forward = compiled(lambda x, y: mse_loss(x, y))
    step = compiled(lambda: optimizer.step(), fullgraph=False)
    for x, y in batches():
        loss = forward(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        step()
        yield loss


@loop
def compiled_ddp():
    # torch cannot trace DDP's own forward as one graph.
    return train(compiled(DDP(Net()), fullgraph=False))


@loop
def ddp_of_compiled():
    model = DDP(compiled(Net()))
    optimizer = sgd(model)
    # The second epoch looks for models again, which must not make torch compile again.
    for _ in range(2):
        yield from train(model, batches(STEPS // 2), optimizer)


@functools.partial(loop, method="spawn")
def spawned():
    return train(DDP(Net()))


@functools.partial(loop, method="by hand")
def plain_processes():
    return train(DDP(Net()))


@loop
def trial_before_the_group():
    return train(DDP(Net()))


@loop
def trial_before_the_fork():
    return train(DDP(Net()))


@loop
def another_thread():
    model, losses = DDP(Net()), []
    steps = train(model, optimizer=sgd(model))
    thread = threading.Thread(target=losses.extend, args=[steps])
    thread.start()
    thread.join()
    return losses


@loop
def fsdp1():
    return train(fsdp.FullyShardedDataParallel(Net(), device_id=torch.device("cpu")))


@loop
def fsdp2():
    model, mesh = Net(), init_device_mesh("cpu", (2,))
    model.middle.register_forward_pre_hook(dawdle)
    for part in (model.first, model.last, model):
        fsdp.fully_shard(part, mesh=mesh)
    return train(model, batches(is_slow=False))


@loop
def accumulation():
    model = DDP(Net())
    optimizer = sgd(model)
    for index, (x, y) in enumerate(batches(2 * STEPS)):
        with model.no_sync() if index % 2 == 0 else contextlib.nullcontext():
            loss = mse_loss(model(x), y)
            loss.backward()
        if index % 2 == 1:
            optimizer.step()
            optimizer.zero_grad()
        yield loss


@loop
def buffers():
    return train(DDP(Net(lambda: nn.BatchNorm1d(8))))


@loop
def data_workers():
    return train(DDP(Net()), batches(num_workers=1, multiprocessing_context="fork"))


@loop
def all_workers_slow():
    """Rank 0's are a little quicker, so it is seen to wait for rank 1 and not for data."""
    points = Points(STEPS, LATE * (1 if is_late() else 0.95))
    return train(DDP(Net()), DataLoader(points, BATCH, num_workers=1))


@loop
def explicit_collectives():
    model = Net()
    optimizer = sgd(model)
    for x, y in batches():
        loss = mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        for work in [dist.all_reduce(one.grad, async_op=True) for one in model.parameters()]:
            work.wait()
        optimizer.step()
        yield loss


@loop
def logged_loss():
    for loss in train(DDP(Net()), batches(is_slow=False)):
        dawdle()
        dist.all_reduce(total := loss.detach().clone())
        yield total


@loop
def two_optimizers():
    models = [DDP(Net()), DDP(Net())]
    optimizers = [sgd(model) for model in models]
    for batch in batches():
        for model, optimizer in zip(models, optimizers, strict=True):
            yield from train(model, [batch], optimizer)


class SlowGradient(nn.Linear):
    def forward(self, x):
        def block(x):
            x = nn.Linear.forward(self, x)
            if x.requires_grad:
                x.register_hook(dawdle)
            return x

        return checkpoint(torch.tanh, checkpoint(block, x, use_reentrant=True), use_reentrant=False)


@loop
def activation_checkpoints():
    return train(DDP(Net(lambda: SlowGradient(8, 8))), batches(is_slow=False))


@loop
def rank_0_evaluates():
    """No rank is late here."""
    model = DDP(Net())
    average = copy.deepcopy(model.module).eval()
    for step, loss in enumerate(train(model, batches(is_slow=False))):
        if step % 4 == 3 and dist.get_rank() == 0:
            with torch.no_grad():
                for x, _ in DataLoader(Points(3, LATE), BATCH):
                    average(x)
        yield loss


if __name__ == "__main__":
    torch_cases.warm_up_compiler()
    torch_cases.run(LOOPS)
