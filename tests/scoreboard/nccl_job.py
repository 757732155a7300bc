"""NCCL's habits on the stand-in GPU: a collective returns at once, and the next read spins."""

import os
import threading
import time

import fake_cuda as gpu
import torch
import torch.distributed as dist
from job import Now, has, read_from_dead_server, spin
from torch.utils.data import DataLoader

TRANSFER_SECONDS = 0.002


class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.weight.register_post_accumulate_grad_hook(self.on_last_gradient)

    def forward(self, x):
        gpu.launch(
            0.01
            + Now.plan.size
            * has("slow_gpu", "engine_directly", "many_optimizer_calls", "waits_on_host")
        )
        return super().forward(x).sum().as_subclass(gpu.OnGpu)

    def on_last_gradient(self, _):
        gpu.launch(0.02)
        reduced = gpu.collective(TRANSFER_SECONDS)
        if Now.plan.fault == "waits_on_host":
            # As DeepSpeed does with `overlap_comm`.
            return gpu.wait_on_host(reduced)
        engine = torch.autograd.Variable._execution_engine
        engine.queue_callback(lambda: reduced.wait(gpu.STREAM))


def load(_):
    fault = Now.plan.fault
    gpu.work_on_host(
        0.1 * (fault == "equally_slow_hosts")
        + Now.plan.size * has("equally_slow_hosts", "slow_host")
    )
    return torch.ones(1)


def log(loss):
    while True:
        loss.item()


def backward(loss):
    if Now.plan.fault != "engine_directly":
        return loss.backward()
    # As Megatron-LM does.
    engine, options = (
        torch.autograd.Variable._execution_engine,
        {"keep_graph": False, "create_graph": False},
    )
    options |= {"inputs": (), "allow_unreachable": True, "accumulate_grad": True}
    engine.run_backward(tensors=(loss,), grad_tensors=(torch.ones(()),), **options)


def whole_pass():
    gpu.launch(0.03 + Now.plan.size * has("graph"))
    gpu.collective(TRANSFER_SECONDS).wait(gpu.STREAM)


def hang(model, subgroups):
    """Every rank comes here in the same step, and none comes back."""
    fault, loss = Now.plan.fault, torch.ones(())
    if fault == "gpu_hangs":
        # All have launched this step's all-reduce. One rank reads its loss, and the rest go on.
        gpu.begin_unfinished(1 if has(fault) else 3)
        log(loss)
    if has("sleeps", "sleeps_in_subgroup", "watchdog"):
        read_from_dead_server()
    if has("busy_loop"):
        spin()
    if has("watchdog_while_evaluating"):
        with torch.no_grad():
            while True:
                model(torch.ones(1))
                gpu.catch_up()
                time.sleep(0.05)
    if fault.startswith("watchdog"):
        threading.Timer(Now.plan.timeout, os.abort).start()
    # In the subgroups, one rank waits only for a rank that itself waits.
    works = [
        dist.all_reduce(torch.ones(1), group=group, async_op=True) for group in subgroups or [None]
    ]
    gpu.begin_unfinished(len(works))
    log(loss)


def main():
    plan = Now.plan
    dist.init_process_group("gloo")
    gpu.install()
    subgroups = []
    if plan.fault == "sleeps_in_subgroup":
        subgroups = [
            dist.new_subgroups_by_enumeration(own)[0]
            for own in ([[0, 1], [2, 3]], [[0, 2], [1, 3]])
        ]
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    for step, x in enumerate(DataLoader(range(plan.steps), collate_fn=load)):
        Now.step = step
        if Now.step == plan.at and plan.fault in HANGS:
            hang(model, subgroups)
        if gpu.Machine.is_initialized:
            # As a blocking copy of the batch does.
            gpu.catch_up()
        if plan.fault == "graph" and Now.step > 0:
            gpu.Graph(whole_pass).replay()
        else:
            backward(model(x * (float("nan") if has("nan") and Now.step >= plan.at else 1)))
        for _ in range(2 if plan.fault == "many_optimizer_calls" else 1):
            optimizer.step()
        if has("gpu_leaks"):
            gpu.Machine.allocated += 200_000_000
            # The probe reads the allocator four times a second.
            time.sleep(0.12)
    gpu.catch_up()
    dist.barrier()
    dist.destroy_process_group()


HANGS = {
    "gpu_hangs",
    "sleeps",
    "sleeps_in_subgroup",
    "busy_loop",
    "watchdog",
    "watchdog_while_evaluating",
}
