"""A DDP job that resumes from its checkpoint, with a fixed schedule of hangs and kills.

torchrun --nproc-per-node 2 resuming_job.py [hang:STEP | kill:STEP | nan:STEP]...

The first attempt has the first trouble, and so on. Rank 0 logs what it does and when to `truth`.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

STEPS, SAVE_EVERY, EVALUATE_EVERY = 100, 20, 50
DATA_SECONDS, TRAINING_SECONDS, SAVE_SECONDS, EVALUATION_SECONDS = 0.03, 0.09, 0.6, 1.5
RANK = int(os.environ["RANK"])
ATTEMPT = len(Path("starts").read_text().split()) - 1
TROUBLE = sys.argv[1:][ATTEMPT] if len(sys.argv[1:]) > ATTEMPT else None


def begin(use, step):
    if RANK == 0:
        with open("truth", "a") as truth:
            print(json.dumps([time.time(), ATTEMPT, use, step]), file=truth)


class Batches(Dataset):
    def __getitem__(self, step):
        begin("data", step)
        time.sleep(DATA_SECONDS)
        x = torch.randn(8, 16, generator=torch.Generator().manual_seed(2 * step + RANK))
        return step, x, x.sum(1, keepdim=True)


class Net(torch.nn.Linear):
    def forward(self, x):
        time.sleep(TRAINING_SECONDS if self.training else EVALUATION_SECONDS)
        return super().forward(x)


class SlowDisk:
    def __reduce__(self):
        time.sleep(SAVE_SECONDS)
        return dict, ()


def meet_trouble(step):
    if f"hang:{step}" == TROUBLE:
        begin("hung", step)
        time.sleep(1000 if RANK == 1 else 0)
    elif f"kill:{step}" == TROUBLE:
        begin("restart", step)
        if RANK == 1:
            os.kill(os.getpid(), signal.SIGKILL)
    else:
        begin("training", step)


def main():
    torch.manual_seed(0)
    dist.init_process_group("gloo")
    net, first_step = Net(16, 1), 0
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    if Path("state.pt").exists():
        state = torch.load("state.pt", weights_only=False)
        net.load_state_dict(state["net"])
        optimizer.load_state_dict(state["optimizer"])
        first_step = state["steps"]
    model = torch.nn.parallel.DistributedDataParallel(net)
    for step, x, y in DataLoader(Batches(), None, sampler=range(first_step, STEPS)):
        meet_trouble(step)
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        (loss * (torch.nan if f"nan:{step}" == TROUBLE else 1)).backward()
        optimizer.step()
        if (step + 1) % EVALUATE_EVERY == 0:
            begin("evaluation", step)
            with torch.no_grad():
                net.eval()(x)
            net.train()
        if (step + 1) % SAVE_EVERY == 0 and RANK == 0:
            begin("checkpoint", step)
            state = {"net": net.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save({**state, "steps": step + 1, "slow": SlowDisk()}, "draft.pt")
            os.replace("draft.pt", "state.pt")
    begin("other", STEPS)
    if RANK == 0:
        Path("loss").write_text(loss.item().hex())
    dist.destroy_process_group()


main()
