"""Hugging Face's loops on two ranks, with rank 1's data late.

python trainer_job.py FOLDER [NAME...]
"""

import functools
import os
import socket
import tempfile

import accelerate
import torch
import torch.multiprocessing as mp
import torch_cases
import torch_loops
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader
from torch_loops import BATCH, LATE, STEPS, Net, Points
from transformers import Trainer, TrainingArguments


class Scored(Net):
    def forward(self, x, labels):
        return {"loss": mse_loss(super().forward(x), labels)}


class Rows(Points):
    def __init__(self, batches):
        super().__init__(batches, LATE * (os.environ["RANK"] == "1"))

    def __getitem__(self, index):
        return dict(zip(("x", "labels"), super().__getitem__(index), strict=True))


def trainer(folder):
    settings = TrainingArguments(
        folder,
        use_cpu=True,
        ddp_backend="gloo",
        ddp_find_unused_parameters=False,
        num_train_epochs=1,
        per_device_train_batch_size=BATCH,
        gradient_accumulation_steps=2,
        train_sampling_strategy="sequential",
        logging_steps=1,
        save_steps=10,
        report_to=[],
        disable_tqdm=True,
    )
    job = Trainer(Scored(), settings, train_dataset=Rows(4 * STEPS))
    job.callback_handler.callbacks[1:] = []
    job.train()
    return [torch.tensor(row["loss"]) for row in job.state.log_history[:-1]]


def accelerator(_):
    job = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    model = Scored()
    loader = DataLoader(Rows(4 * STEPS), BATCH)
    model, optimizer, loader = job.prepare(model, torch_loops.sgd(model), loader)
    for batch in loader:
        with job.accumulate(model):
            loss = model(**batch)["loss"]
            job.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        yield job.gather(loss.detach()).sum()


def rank_main(rank, loop, port, folder):
    variables = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in variables.items()})
    torch_loops.report(loop(folder))
    torch_cases.leave_group()


def launch(loop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        mp.start_processes(rank_main, (loop, port, folder), nprocs=2, start_method="fork")


if __name__ == "__main__":
    torch_cases.run(
        {one.__name__: functools.partial(launch, one) for one in (trainer, accelerator)}
    )
