"""A job that imports the probe by hand, after torch, and what can go wrong for the probe there.

python torch_troubles.py FOLDER [NAME...], as root, in a mount namespace of its own.
"""

import functools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch_cases


def mount(folder, options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)


def no_trouble(folder):
    yield


def full_disk(folder):
    mount(folder, "size=16k")
    yield


def read_only_folder(folder):
    mount(folder, "ro")
    yield


def vanishing_folder(folder):
    yield
    shutil.rmtree(folder)
    # The probe's thread ends once it has noticed.
    while len(sys._current_frames()) > 1:
        time.sleep(0.05)


def unknown_torch(folder):
    del torch._C._current_graph_task_id
    yield


def partly_known_torch(folder):
    save = torch.save
    del torch.distributed._broadcast_coalesced
    yield
    assert torch.save is save


def train_through(trouble, folder):
    folder.mkdir()
    stages = trouble(folder)
    next(stages)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    os.environ["SWARMSCOPE_RANKS_DIR"] = str(folder)
    sys.path.append(str(Path(__file__).parents[2] / "python/probe"))
    import swarmscope_probe  # noqa: F401

    for step, x in enumerate(torch.utils.data.DataLoader(torch.randn(8, 4))):
        (loss := model(x).sum()).backward()
        optimizer.step()
        if step == 4:
            next(stages, None)
    print("loss", loss.item().hex())


if __name__ == "__main__":
    top = Path(sys.argv[1])
    troubles = [no_trouble, full_disk, read_only_folder, vanishing_folder]
    troubles += [unknown_torch, partly_known_torch]
    torch_cases.run(
        {
            one.__name__: functools.partial(train_through, one, top / one.__name__)
            for one in troubles
        }
    )
