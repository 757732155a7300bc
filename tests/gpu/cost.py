"""Prints the microseconds that the probe adds to a step. Its argument is a folder for the probe.

Two processes differ by more than the probe costs, so one measures before and after importing it.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch
from device import DEVICE, finish_work, work
from torch import nn
from torch.utils.data import DataLoader

# The seconds of the kernel in each step. With none, the GPU waits for the host's launches.
SHAPES = {"bound by the host": 0, "bound by the device": 0.003}
BLOCKS, STEPS = 10, 30


class Net(nn.Linear):
    def forward(self, x, seconds):
        if seconds:
            work(seconds)
        return super().forward(x).sum()


def step_microseconds(seconds):
    """The median of some blocks of steps, each timed until the GPU has finished it."""
    x, times = torch.ones(8, device=DEVICE), []
    for _ in range(BLOCKS):
        start = time.perf_counter()
        for _ in loader:
            optimizer.zero_grad()
            model(x, seconds).backward()
            optimizer.step()
        finish_work()
        times.append((time.perf_counter() - start) / STEPS * 1e6)
    return statistics.median(times)


def turn():
    return {shape: step_microseconds(seconds) for shape, seconds in SHAPES.items()}


model, loader = Net(8, 8).to(DEVICE), DataLoader(range(STEPS))
optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
_warm_up, earlier, plain = turn(), turn(), turn()
os.environ["SWARMSCOPE_RANKS_DIR"] = sys.argv[1]
sys.path.append(str(Path(__file__).resolve().parents[2] / "python/probe"))
import swarmscope_probe  # noqa: E402, F401

probed = turn()
result = {
    shape: {"step": step, "noise": abs(step - earlier[shape]), "added": probed[shape] - step}
    for shape, step in plain.items()
}
print("result", json.dumps(result), flush=True)
