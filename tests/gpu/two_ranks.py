"""A DDP job of two ranks on one GPU. Its argument names the fault, which rank 1 has."""

import datetime
import os
import sys
import threading
import time

import torch
import torch.distributed as dist
from device import DEVICE, IS_GPU, captured, finish_work, work
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

FAULT, RANK = sys.argv[1], int(os.environ["RANK"])
STEPS, STRIKES_AT, WIDTH = 40, 12, 32
# Long beside the few milliseconds for which two processes take turns on a GPU.
WORK_SECONDS, TIMEOUT_SECONDS = 0.1, 10


def has(*faults):
    return RANK == 1 and FAULT in faults


def read_from_dead_server():
    threading.Event().wait()


class Batches(Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if has("slow_data"):
            # The first third of it is hidden behind the step that the GPU still works on.
            time.sleep(3 * WORK_SECONDS)
        return torch.randn(4, WIDTH)


class Net(nn.Linear):
    def forward(self, x, strikes=False):
        work(WORK_SECONDS * (2 if has("slow_kernel", "slow_in_graph") else 1))
        if strikes and has("out_of_memory"):
            # No device has this much, so nothing is taken from others who use the GPU.
            torch.empty(1 << 45, device=DEVICE)
        return super().forward(x).pow(2).mean()


def new_group(**options):
    """NCCL connects at a group's first collective, which is therefore made here."""
    group = dist.new_group(**options)
    dist.all_reduce(torch.ones(1, device=DEVICE), group=group)
    finish_work()
    return group


def train(net, optimizer):
    # Two different collectives in one group may end with garbage on NCCL. In two groups they hang.
    other_group = new_group()
    timeout = datetime.timedelta(seconds=TIMEOUT_SECONDS if FAULT == "timeout" else 600)
    model = DistributedDataParallel(net, process_group=new_group(timeout=timeout))
    for step, batch in enumerate(DataLoader(Batches(), batch_size=None)):
        # The host waits for its GPU only here, since no loss is read.
        x, strikes = batch.to(DEVICE), step == STRIKES_AT
        if strikes and has("stuck", "timeout"):
            read_from_dead_server()
        if strikes and has("mismatch"):
            dist.barrier(other_group)
        loss = model(x, strikes)
        if strikes and has("nan"):
            loss = loss * float("nan")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def train_by_graph(net, optimizer):
    """The graph holds the all-reduce, so no wait can be seen. torchtitan trains in this way."""
    static = torch.ones(4, WIDTH, device=DEVICE)

    def passes():
        net(static).backward()
        for parameter in net.parameters():
            dist.all_reduce(parameter.grad)

    # NCCL's watchdog queries events from its own thread, which the usual mode would not allow.
    graph, _ = captured(passes, optimizer, capture_error_mode="thread_local")
    for batch in DataLoader(Batches(), batch_size=None):
        static.copy_(batch)
        graph.replay()
        optimizer.step()
    finish_work()
    # NCCL cannot shut down while a graph holds its kernels.
    graph.reset()


def main():
    # NCCL refuses two ranks on one GPU of one host. With these it sees two hosts, and uses sockets.
    os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_NET="Socket", NCCL_SOCKET_IFNAME="lo")
    # After a timeout the watchdog waits four times this long before it aborts the rank.
    os.environ.update(TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC="1000", GLOO_SOCKET_IFNAME="lo")
    torch.manual_seed(0)
    if IS_GPU:
        torch.cuda.set_device(DEVICE)
    net = Net(WIDTH, 1).to(DEVICE)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    dist.init_process_group("nccl" if IS_GPU else "gloo")
    dist.all_reduce(torch.ones(1, device=DEVICE))
    (train_by_graph if FAULT == "slow_in_graph" else train)(net, optimizer)
    finish_work()
    dist.barrier()
    dist.destroy_process_group()


main()
