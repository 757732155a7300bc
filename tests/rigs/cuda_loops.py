"""Two ranks on stand-in GPUs. Rank 1 is 50 ms late in the place that the case is named for.

python cuda_loops.py FOLDER [NAME...]
"""

import functools
import gc
import os
import socket
import sys

import fake_cuda as gpu
import torch
import torch.multiprocessing as mp
import torch_cases
from torch.utils.data import DataLoader

STEPS = 40
SECONDS = {"data": 0.0, "forward": 0.01, "backward": 0.02, "optimizer": 0.005, "transfer": 0.002}
CASES = ["healthy", "data", "forward", "backward", "sharded", "forks", "failed_kernel"]


class Net(torch.nn.Linear):
    def __init__(self, seconds, is_sharded):
        super().__init__(1, 1)
        self.seconds, self.is_sharded = seconds, is_sharded
        self.weight.register_post_accumulate_grad_hook(self.on_last_gradient)

    def forward(self, x):
        gpu.launch(self.seconds["forward"])
        if self.is_sharded:
            gpu.STREAM.wait_event(gpu.collective(self.seconds["transfer"]))
        return super().forward(x).sum().as_subclass(gpu.OnGpu)

    def on_last_gradient(self, _):
        gpu.launch(self.seconds["backward"])
        if self.is_sharded:
            # As many waits as a deep model has, all in the engine's thread.
            (done := gpu.Event()).record(gpu.STREAM)
            for _ in range(300):
                gpu.STREAM.wait_event(done)
        elif not gpu.Machine.is_capturing:
            # As DDP does in C++: the stream is held once all gradients are done, and Python is not.
            reduced = gpu.collective(self.seconds["transfer"])
            engine = torch.autograd.Variable._execution_engine
            engine.queue_callback(lambda: reduced.wait(gpu.STREAM))


def fork_in_every_way(step):
    """With events that are spare, unfinished, and of the step under way."""
    for x in DataLoader(torch.ones(4, 1), num_workers=1, multiprocessing_context="fork"):
        step(x)
    (helper := mp.get_context("fork").Process(target=gc.collect)).start()
    helper.join()
    assert helper.exitcode == 0


def rank_main(rank, case, port):
    torch_cases.join_group(rank, port)
    gpu.install()
    slow = "forward" if case == "sharded" else case
    seconds = {name: own + 0.05 * (rank == 1 and name == slow) for name, own in SECONDS.items()}
    model = Net(seconds, case == "sharded")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    optimizer.register_step_pre_hook(lambda *_: gpu.launch(seconds["optimizer"]))

    def load(_):
        gpu.work_on_host(seconds["data"])
        return torch.ones(1)

    def step(x):
        model(x).backward()
        optimizer.step()

    for index, x in enumerate(DataLoader(range(STEPS), collate_fn=load)):
        if case == "healthy" and index == 2:
            with gpu.capture():
                step(x)
            continue
        gpu.Machine.has_failed = case == "failed_kernel" and rank == 1 and index == 20
        step(x)
        # Between these the host is up to four steps ahead.
        if index % 4 == 0 or case == "data":
            gpu.catch_up()
    if case == "forks":
        fork_in_every_way(step)
    if case == "healthy" and gpu.Event.made > 4 * STEPS:
        gpu.misuse("events are not used again")
    torch_cases.leave_group()


def launch(case):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    mp.start_processes(rank_main, (case, port), nprocs=2, start_method="fork")


def bare_fork():
    """The child takes all its objects apart, as a script does at its end."""
    gpu.install()
    gpu.launch(0.01)
    for _ in range(3):
        torch.ones(1, requires_grad=True).sum().as_subclass(gpu.OnGpu).backward()
    if (child := os.fork()) == 0:
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0


if __name__ == "__main__":
    cases = {case: functools.partial(launch, case) for case in CASES}
    torch_cases.run({**cases, "bare_fork": bare_fork})
