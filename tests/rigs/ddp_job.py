"""A small DDP job on CPU, with one planted fault or none. Rank 0 prints a digest of its losses.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 ddp_job.py --fault data --rank 1
"""

import argparse
import hashlib
import os
import signal
import tempfile
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset, DistributedSampler

BATCH, SAVE_EVERY = 8, 10
FAULTS = ["none", "data", "compute", "checkpoint", "other", "hang", "exit", "error"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--fault", default="none", choices=FAULTS)
parser.add_argument("--rank", type=int, default=1, help="the rank at fault; -1 for all")
parser.add_argument("--at", type=int, default=0, help="the first faulty step, from 0")
parser.add_argument("--delay", type=float, default=0.05, help="seconds a step, or a save")
parser.add_argument("--workers", type=int, default=0, help="the loader's worker processes")
parser.add_argument("--start-by", choices=["fork", "spawn"], help="how they are started")
parser.add_argument("--until", default="", help="a hang ends when this file exists")
parser.add_argument("--hang-while", default="", help="the rank also hangs while this file exists")
args = parser.parse_args()


def is_faulty(fault, step):
    return args.fault == fault and args.rank in (-1, int(os.environ["RANK"])) and step >= args.at


def delay(fault, step):
    return args.delay if is_faulty(fault, step) else 0


class Points(Dataset):
    def __len__(self):
        return args.steps * BATCH * int(os.environ["WORLD_SIZE"])

    def __getitem__(self, index):
        step, place = divmod(index // int(os.environ["WORLD_SIZE"]), BATCH)
        if place == 0:
            time.sleep(0.002 + delay("data", step))
        x = torch.randn(16)
        return x, x.sum(0, keepdim=True)


class Net(torch.nn.Sequential):
    def forward(self, x, step):
        time.sleep(0.014 + delay("compute", step))
        return super().forward(x)


class SlowDisk:
    def __getstate__(self):
        """Runs inside torch.save."""
        time.sleep(args.delay)
        return {}


def between_steps(step):
    time.sleep(delay("other", step))
    while is_faulty("hang", step) and not os.path.exists(args.until):
        time.sleep(0.1)
    while is_faulty(args.fault, step) and os.path.exists(args.hang_while):
        time.sleep(0.1)
    if is_faulty("exit", step) and os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") == "0":
        # As the out-of-memory killer would. A restart gets through.
        os.kill(os.getpid(), signal.SIGKILL)
    if is_faulty("error", step):
        raise ValueError("a bad sample")


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dist.init_process_group("gloo")
    net = Net(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
    model = torch.nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    data = Points()
    sampler = DistributedSampler(data, shuffle=False)
    loader = DataLoader(
        data,
        BATCH,
        sampler=sampler,
        num_workers=args.workers,
        multiprocessing_context=args.start_by,
    )
    losses = hashlib.sha256()
    for step, (x, y) in enumerate(loader):
        between_steps(step)
        loss = torch.nn.functional.mse_loss(model(x, step), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.update(loss.item().hex().encode())
        if (step + 1) % SAVE_EVERY == 0 and is_faulty("checkpoint", step):
            with tempfile.TemporaryFile() as file:
                torch.save({"model": net.state_dict(), "extra": SlowDisk()}, file)
    if dist.get_rank() == 0:
        print(f"{args.steps} steps, losses {losses.hexdigest()[:16]}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
