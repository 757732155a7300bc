"""Prints the CPU time that a tool adds to a training step, as JSON.

Two processes differ by more than the probe costs. So one process takes turns between torch as it
was and torch as the tool has patched it.
"""

import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import dataloader

TOOL, PARAMETERS, TURNS = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
# A turn's first steps refill the interpreter's caches, and are not counted.
STEPS, UNCOUNTED = 5, 2
MISSING = object()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(2, 2) for _ in range(PARAMETERS // 2)))

    def forward(self, x):
        return self.layers(x).sum()


def snapshot():
    owners = [torch, torch.autograd, torch.Tensor, torch.optim.SGD, nn.Module, Net]
    owners += [dataloader.DataLoader, dataloader._BaseDataLoaderIter, nn.Linear, nn.Sequential]
    owners += [dist, dist.Work, dist.ProcessGroup, nn.parallel.DistributedDataParallel]
    return {(owner, name): value for owner in owners for name, value in vars(owner).items()}


def put_back(values):
    for (owner, name), value in values.items():
        if value is not MISSING:
            setattr(owner, name, value)
        elif name in vars(owner):
            delattr(owner, name)


def background_seconds():
    """Of the threads that are neither the training thread nor torch's."""
    return sum(
        int((task / "schedstat").read_text().split()[0]) / 1e9
        for task in Path("/proc/self/task").iterdir()
        if int(task.name) != os.getpid()
        and not (task / "comm").read_text().startswith(("pt_", "gloo"))
    )


def start_tool():
    """Returns what a step has to be wrapped in."""
    if TOOL == "traceml":
        import traceml_ai

        traceml_ai.init(mode="auto")
        return traceml_ai.trace_step
    if TOOL == "probe":
        sys.path.append(str(Path(__file__).parents[1] / "python/probe"))
        import swarmscope_probe  # noqa: F401
    return contextlib.nullcontext


def turn(around):
    seconds = []
    for _ in range(STEPS):
        start = time.thread_time()
        x = next(batches)
        with around(model):
            optimizer.zero_grad()
            model(x).backward()
            optimizer.step()
        seconds.append(time.thread_time() - start)
    return statistics.mean(seconds[UNCOUNTED:])


torch.set_num_threads(1)
model = Net()
if int(os.environ.get("WORLD_SIZE", 1)) > 1:
    dist.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
plain = snapshot()
around = start_tool()
batches = iter(dataloader.DataLoader(torch.ones(STEPS * (2 * TURNS + 4), 2)))
for _ in range(4):
    turn(around)
patched = {key: new for key, new in snapshot().items() if new is not plain.get(key, MISSING)}
plain = {key: plain.get(key, MISSING) for key in patched}

without, added, background = [], [], background_seconds()
for _ in range(TURNS):
    put_back(plain)
    without.append(turn(contextlib.nullcontext))
    put_back(patched)
    added.append(turn(around) - without[-1])
background = (background_seconds() - background) / (TURNS * STEPS)
# The median's 95% interval, by the ranks of the samples.
added.sort()
reach = round(TURNS**0.5)
error = (added[TURNS // 2 + reach] - added[TURNS // 2 - reach]) / 2
figures = {"step": statistics.median(without), "added": statistics.median(added) + background}
figures |= {"background": background, "error": error}
if os.environ.get("RANK", "0") == "0":
    print(json.dumps({name: seconds * 1e6 for name, seconds in figures.items()}), flush=True)
if dist.is_initialized():
    dist.destroy_process_group()
