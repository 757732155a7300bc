"""Who this rank is, and which run it belongs to."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import time
from typing import Any

STORE_KEY = "swarmscope/run"


def text_of(path: str) -> str:
    """Empty if there is no such file."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def as_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII).lstrip(".")[:64]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class Identity:
    """Is made by the training thread. Only `join_run` touches the disk and the network."""

    def __init__(self, torch: Any) -> None:
        self.rank, self.world, self.store = 0, 1, None
        # Launchers differ in the variables that they set, and some set none.
        distributed = torch.distributed
        if distributed.is_available() and distributed.is_initialized():
            self.rank, self.world = distributed.get_rank(), distributed.get_world_size()
            self.store = distributed.distributed_c10d._get_default_store()
        self.command = list(getattr(sys, "argv", None) or ["python"])
        self.script = os.path.basename(self.command[0])[:128]
        self.boot_id = text_of("/proc/sys/kernel/random/boot_id").strip()

    def describe(self) -> dict[str, Any]:
        return {
            "rank": self.rank,
            "world": self.world,
            "hostname": os.uname().nodename,
            "boot_id": self.boot_id,
            "pid": os.getpid(),
            "script": self.script,
        }

    def launches(self) -> list[tuple[str, bool]]:
        """Files named for what started this job, and whether this can be a restart by it."""
        variable, names, own = os.environ.get, [], f".launches-{os.getuid()}"
        # Without a process group, each of a launcher's processes is a job of its own.
        alone = self.world == 1 and (variable("RANK"), variable("SLURM_PROCID"))
        if variable("TORCHELASTIC_RUN_ID"):
            # torchrun's own id is often just "none", so its process stands for it.
            born = text_of(f"/proc/{os.getppid()}/stat").rpartition(")")[2].split()[19:20]
            names.append(
                (f"{own}/torchrun-{digest(self.boot_id, os.getppid(), born, alone)}", True)
            )
        if launch := variable("SWARMSCOPE_EXEC_ID"):
            is_retry = variable("SWARMSCOPE_EXEC_ATTEMPT", "1") != "1"
            names.append((f".exec-{as_name(launch)}/{digest(self.command, alone)}", is_retry))
        if job := variable("SLURM_JOB_ID"):
            is_requeued = variable("SLURM_RESTART_COUNT", "0") != "0"
            names.append((f"{own}/slurm-{digest(job, self.command, alone)}", is_requeued))
        return names

    def join_run(self, folder: str) -> str:
        """Returns the run's folder. The first rank to ask decides its name for all."""
        notes = [(os.path.join(folder, name), again) for name, again in self.launches()]
        earlier = [text_of(path).strip() for path, is_restart in notes if is_restart]
        script = as_name(os.path.splitext(self.script)[0])[:32].strip("-") or "python"
        new = f"{script}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        run = as_name(next(filter(None, earlier), new))
        store, self.store = self.store, None
        if store is not None and self.world > 1:
            run = as_name(store.compare_set(STORE_KEY, "", run).decode())
        os.makedirs(os.path.join(folder, run), exist_ok=True)
        for path, _ in notes:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            # Not truncated, since the other ranks read and write the same at the same time.
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "w") as note:
                note.write(run.ljust(64))
        return os.path.join(folder, run)
