"""Trains for two epochs in the loop that its argument names, and prints every loss exactly."""

import json
import os
import sys

import torch
from device import DEVICE, IS_GPU, captured
from torch import nn
from torch.utils.data import DataLoader

LOOP, BATCHES, BATCH, WIDTH = sys.argv[1], 15, 16, 64


def batches():
    """Workers are forked anew for each epoch, so the second's inherit the probe's CUDA events."""
    workers = {"num_workers": 2, "multiprocessing_context": "fork", "pin_memory": IS_GPU}
    options = workers if LOOP == "forked_workers" else {}
    loader = DataLoader(torch.randn(BATCHES * BATCH, WIDTH), BATCH, shuffle=True, **options)
    for _ in range(2):
        for batch in loader:
            yield batch.to(DEVICE, non_blocking=True)


def train(model, optimizer):
    is_mixed, half = LOOP == "amp", torch.float16 if IS_GPU else torch.bfloat16
    scaler = torch.amp.GradScaler(DEVICE.type, enabled=is_mixed)
    for batch in batches():
        optimizer.zero_grad()
        with torch.autocast(DEVICE.type, half, enabled=is_mixed):
            loss = model(batch).float().pow(2).mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        yield loss.detach()


def train_by_graph(model, optimizer):
    static = torch.ones(BATCH, WIDTH, device=DEVICE)

    def passes():
        loss = model(static).pow(2).mean()
        loss.backward()
        return loss.detach()

    graph, loss = captured(passes, optimizer)
    for batch in batches():
        static.copy_(batch)
        graph.replay()
        optimizer.step()
        yield loss.clone()


def main():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    # The dropout shows whether the probe has drawn a random number.
    layers = [nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, 1)]
    model = nn.Sequential(*layers).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    if LOOP == "compiled":
        model = torch.compile(model, fullgraph=True, backend="inductor" if IS_GPU else "aot_eager")
    if LOOP == "reduce_overhead":
        model = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    # The losses are read only at the end, so that the host runs ahead of the GPU.
    losses = list((train_by_graph if LOOP == "graph" else train)(model, optimizer))
    counters = torch._dynamo.utils.counters
    result = {
        "losses": [loss.item().hex() for loss in losses],
        "compiled graphs": counters["stats"]["unique_graphs"],
        "graphs not captured": counters["inductor"]["cudagraph_skips"],
    }
    print("result", json.dumps(result), flush=True)


main()
