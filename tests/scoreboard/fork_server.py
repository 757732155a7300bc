"""Starts jobs by forking, since each import of torch takes seconds. A line of input is a job.

Each job has a launcher of its own, which stops the other ranks when one fails, as torchrun does.
"""

import ctypes
import gc
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import job
import nccl_job
import parallel_jobs
import torch.multiprocessing as mp
import torch_cases

NEW_MOUNT_NAMESPACE = 0x20000


def rank_main(rank, plan, world):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(world))
    job.Now.plan, job.Now.rank = plan, rank
    module = nccl_job if plan.loop == "nccl" else job
    module = parallel_jobs if plan.loop in parallel_jobs.LOOPS else module
    module.main()


def launch(name, world, port, plan, small_disk):
    os.setsid()
    folder = Path(plan["folder"])
    (folder / "pid").write_text(str(os.getpid()))
    with open(folder / "output", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    if small_disk:
        ctypes.CDLL(None).unshare(NEW_MOUNT_NAMESPACE)
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", small_disk], check=True)
    sys.argv[:] = [name]
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    try:
        mp.start_processes(rank_main, (job.Plan(**plan), world), world, start_method="fork")
    except (mp.ProcessExitedException, mp.ProcessRaisedException) as error:
        print(error, flush=True)


if __name__ == "__main__":
    torch_cases.warm_up_compiler()
    gc.freeze()
    # So that a launcher's process id is gone as soon as it has ended.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    for line in sys.stdin:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            try:
                launch(**json.loads(line))
            finally:
                os._exit(0)
