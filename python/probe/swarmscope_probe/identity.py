"""A rank's number, command line and launcher."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import time
from typing import Any

from . import machine
from .redaction import redact

LOOPBACK = re.compile(r"(\w+://)?(localhost|127\.|::1|\[::1|:|$)")


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII).lstrip(".")[:64]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def command_line() -> list[str]:
    command = list(getattr(sys, "argv", None) or ["python"])
    original = getattr(sys, "orig_argv", [])
    if command[0] == "-m" and len(original) > len(command):
        # Python puts the module's file in `argv[0]` only after it has found the module.
        command[0] = original[-len(command)].rpartition(".")[2] + ".py"
    return command


class Identity:
    """Identifies a rank. The training thread creates it, so it reads nothing that could block."""

    def __init__(self, rank: int = 0, world: int = 1, address: str = "") -> None:
        variable = os.environ.get
        self.rank, self.world = rank, world
        # The rendezvous address.
        self.address = address or f"{variable('MASTER_ADDR', '')}:{variable('MASTER_PORT', '')}"
        self.command = command_line()
        self.script = redact(os.path.basename(self.command[0]))[:128]
        # A unique id for this process. Its exit is recorded under it, since pids are reused.
        self.token = os.urandom(8).hex()
        self.parent = machine.process_key(os.getppid())
        self.process_seconds = machine.process_seconds()
        started = variable("SWARMSCOPE_EXEC_STARTED")
        self.exec_seconds = time.time() - float(started) if started else None
        # Whether one launcher on this machine starts all the ranks.
        self.is_launch_local = (
            variable("LOCAL_WORLD_SIZE") == str(world)
            if variable("LOCAL_WORLD_SIZE")
            else bool(LOOPBACK.match(self.address))
        )

    def describe(self) -> dict[str, Any]:
        return {
            "rank": self.rank,
            "world": self.world,
            "hostname": os.uname().nodename,
            "boot_id": machine.boot_id(),
            "pid": os.getpid(),
            "token": self.token,
            "script": self.script,
            "is_launch_local": self.is_launch_local,
            "process_seconds": self.process_seconds,
            "exec_seconds": self.exec_seconds,
            "standard_library": os.path.dirname(os.__file__)[:256],
        }

    def new_run_name(self) -> str:
        script = safe_name(os.path.splitext(self.script)[0])[:32].strip("-") or "python"
        return f"{script}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"

    def launcher(self) -> object:
        """A key shared by all ranks of one launcher, even if a wrapper script starts them."""
        folder, found, _ = os.environ.get("TORCHELASTIC_ERROR_FILE", "").partition("/attempt_")
        return (machine.boot_id(), folder) if found else self.parent

    def rendezvous_key(self) -> str:
        """A key shared by all ranks of a launch, known before their rendezvous."""
        launcher = self.launcher() if self.is_launch_local else None
        return digest(self.address, self.world, self.script, launcher)

    def restart_keys(self) -> dict[str, tuple[str, bool]]:
        """For each tool that can restart the job: the job's key, and if this may be a restart."""
        variable, keys = os.environ.get, {}
        # Without a process group, each of a launcher's processes is a job of its own.
        alone = self.world == 1 and (variable("RANK"), variable("SLURM_PROCID"))
        if variable("TORCHELASTIC_RUN_ID"):
            # torchrun's run id is often just "none", so the key is based on its process instead.
            keys["torchrun"] = (digest(self.launcher(), self.script, alone), True)
        if variable("SWARMSCOPE_EXEC_ID"):
            is_retry = variable("SWARMSCOPE_EXEC_ATTEMPT", "1") != "1"
            keys["exec"] = (digest(self.command, alone), is_retry)
        if job := variable("SLURM_JOB_ID"):
            is_requeued = variable("SLURM_RESTART_COUNT", "0") != "0"
            keys["slurm"] = (digest(job, self.command, alone), is_requeued)
        return keys
