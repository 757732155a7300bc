"""What the jobs do differently on a GPU and in a rehearsal on the CPU."""

import os
import time

import torch

IS_GPU = os.environ["DEVICE"] == "cuda"
DEVICE = torch.device("cuda:0" if IS_GPU else "cpu")
# About a GPU's clock. It is not measured, so that both ranks get the very same work.
CYCLES_A_SECOND = 1.5e9


def work(seconds):
    """On a GPU this is one kernel, and the host goes on at once."""
    if IS_GPU:
        torch.cuda._sleep(int(seconds * CYCLES_A_SECOND))
    else:
        time.sleep(seconds)


def finish_work():
    if IS_GPU:
        torch.cuda.synchronize()


def captured(passes, optimizer, **options):
    """Returns a CUDA graph of forward and backward, and the tensor in which it leaves the loss."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            optimizer.zero_grad()
            passes()
            optimizer.step()
    torch.cuda.current_stream().wait_stream(side)
    # The capture then makes the gradients, which each replay overwrites.
    optimizer.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        loss = passes()
    return graph, loss
