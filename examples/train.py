"""A small DDP job on CPUs, in which one rank can be made slow or made to hang.

Run it with `torchrun --nproc-per-node 2 examples/train.py [--trouble slow|hang]`.
"""

import argparse
import threading
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

FEATURES = 256
TROUBLED_RANK = 1
HANG_STEP = 20


def get_batch(step: int, trouble: str | None) -> tuple[torch.Tensor, torch.Tensor]:
    if trouble == "slow":
        time.sleep(0.1)  # stands for a slow disk
    if trouble == "hang" and step == HANG_STEP:
        threading.Event().wait()  # stands for a read that never returns
    inputs = torch.randn(1024, FEATURES)
    return inputs, inputs.mean(dim=1, keepdim=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trouble", choices=["slow", "hang"], help="what goes wrong on rank 1")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()

    dist.init_process_group("gloo")
    trouble = args.trouble if dist.get_rank() == TROUBLED_RANK else None
    layers = nn.Sequential(nn.Linear(FEATURES, 512), nn.ReLU(), nn.Linear(512, 1))
    model = DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    for step in range(args.steps):
        inputs, targets = get_batch(step, trouble)
        loss = nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
