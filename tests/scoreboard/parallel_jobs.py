"""Jobs that split the model and not the data: a pipeline, and tensor parallelism."""

import time

import torch
import torch.distributed as dist
from job import Now, has, read_from_dead_server, strikes
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

MICROBATCHES = 4


class Stage(nn.Linear):
    def forward(self, x):
        time.sleep((Now.plan.work + Now.plan.size * has("long_stage")) / MICROBATCHES)
        if strikes("stuck"):
            read_from_dead_server()
        return super().forward(x)


def compute_loss(output, target):
    time.sleep(Now.plan.size * has("long_loss") / MICROBATCHES)
    return nn.functional.mse_loss(output, target)


def pipeline():
    rank, last, net = Now.rank, dist.get_world_size() - 1, Stage(16, 16)
    stage = PipelineStage(net, rank, last + 1, torch.device("cpu"))
    schedule = Schedule1F1B(stage, MICROBATCHES, loss_fn=compute_loss)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for step in range(Now.plan.steps):
        Now.step = step
        x = torch.randn(3 * MICROBATCHES, 16)
        schedule.step(*[x] * (rank == 0), **{"target": x} if rank == last else {})
        optimizer.step()
        optimizer.zero_grad()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(4, 8), nn.Linear(8, 4)

    def forward(self, x):
        return self.down(self.up(x).relu()) + x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()

    def forward(self, x):
        time.sleep(Now.plan.work + Now.plan.size * has("slow_forward"))
        return self.block(x)


def tensor_parallel():
    shape = (dist.get_world_size() // 2, 2)
    mesh, model = init_device_mesh("cpu", shape, mesh_dim_names=("data", "tensor")), Model()
    parallelize_module(
        model.block, mesh["tensor"], {"up": ColwiseParallel(), "down": RowwiseParallel()}
    )
    if Now.plan.loop == "compiled_tensor_parallel":
        model.block.compile(backend="aot_eager", fullgraph=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    for step in range(Now.plan.steps):
        Now.step = step
        if strikes("stuck"):
            read_from_dead_server()
        model(torch.ones(2, 4)).sum().backward()
        dist.all_reduce(torch.ones(1), group=mesh["data"].get_group())
        optimizer.step()
        optimizer.zero_grad()


LOOPS = {
    "pipeline": pipeline,
    "tensor_parallel": tensor_parallel,
    "compiled_tensor_parallel": tensor_parallel,
}


def main():
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    LOOPS[Now.plan.loop]()
    dist.barrier()
    dist.destroy_process_group()
