"""Runs cases, each in processes of its own that are forked from this one.

Importing torch takes seconds, and this way it happens once for all cases.
"""

import gc
import os
import sys
from pathlib import Path

import torch
import torch._dynamo
import torch.distributed as dist


def run(cases):
    """Takes FOLDER [NAME...]. A case's output and exit status go to FOLDER/NAME.txt.

    The probe takes NAME for the script's name, and so calls the run after it.
    """
    folder, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or list(cases)
    torch.set_num_threads(1)
    folder.mkdir(exist_ok=True)
    # Or each child would copy and then take apart all of torch's objects, which takes a second.
    gc.freeze()
    for name in names:
        with open(folder / f"{name}.txt", "a") as output:
            if (child := os.fork()) == 0:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                sys.stdout.reconfigure(line_buffering=True)
                sys.argv[:] = [name]
                torch.manual_seed(0)
                cases[name]()
                # The child ends as a script does, with `atexit` and all.
                return
            print("status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=output)


def warm_up_compiler():
    """Most of what torch.compile needs is imported at its first use."""
    torch.compile(lambda x: x * x, backend="aot_eager")(torch.ones(1, requires_grad=True))
    torch._dynamo.reset()


def join_group(rank, port, world=2):
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=world)


def leave_group():
    dist.barrier()
    dist.destroy_process_group()
