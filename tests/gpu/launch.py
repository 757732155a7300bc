"""Runs this folder's jobs, with the probe or without, within the time that all of them share."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

from runner import ASK_SECONDS, BINARY, STEADY_ANSWERS, Outcome, why

HERE = Path(__file__).resolve().parent
JOB_SECONDS, STOP_SECONDS = 150, 35


class NoResult(Exception):
    """A job has failed or has run out of time, so there is nothing to judge."""


def result_of(output, when):
    if found := re.search(r"^result (.*)", output, re.MULTILINE):
        return json.loads(found[1])
    raise NoResult(f"the job failed {when}: {output[-2000:]}")


class Launcher:
    def __init__(self, folder, device, seconds):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.device, self.seconds = folder, device, seconds
        self.started_at = time.monotonic()
        # The user's own settings of swarmscope could put the probe in every job.
        self.environment = {
            name: value for name, value in os.environ.items() if "SWARMSCOPE_" not in name
        } | {
            "DEVICE": device,
            "OMP_NUM_THREADS": "1",
            # Both runs of a job then use the kernels that the first one's tuning chose.
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "compiled"),
            "TORCH_FR_DUMP_TEMP_FILE": str(folder / "recorder_"),
            "TORCH_NCCL_DEBUG_INFO_TEMP_FILE": str(folder / "recorder_"),
        }

    def age(self):
        return time.monotonic() - self.started_at

    def ranks_folder(self, name):
        return self.folder / f"{name}-ranks"

    def ask(self, name, *flags):
        return why("--ranks.dir", self.ranks_folder(name), *flags)

    def output(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def plain(self, name, job):
        with self.running(name, [sys.executable, HERE / job[0], *job[1:]]) as lives:
            while lives():
                time.sleep(0.1)
        return self.output(name)

    def probed(self, name, job, case=None):
        """With a case, the job gets its ranks from torchrun, and is stopped once a hang is told."""
        patience = [f"--ranks.hang-after={case.hang_after}s"] if case else []
        command = [BINARY, "exec", "--why", "--ranks.dir", self.ranks_folder(name), *patience]
        command += ["--", sys.executable, *(torchrun(case.world) if case else [])]
        live = []
        with self.running(name, [*command, HERE / job[0], *job[1:]]) as lives:
            while lives():
                time.sleep(ASK_SECONDS)
                if case and (answer := self.ask(name, *patience)) and not answer["has_ended"]:
                    live.append(answer)
                latest = [answer["verdict"] for answer in live[-STEADY_ANSWERS:]]
                if latest == ["hung"] * STEADY_ANSWERS and case.verdict == "hung":
                    break
        return Outcome(live, self.ask(name, *patience), self.output(name))

    @contextlib.contextmanager
    def running(self, name, command):
        """Gives a function that says whether the job lives, and raises once its time is up."""
        deadline = min(self.age() + JOB_SECONDS, self.seconds)
        if self.age() >= deadline:
            raise NoResult("no time was left for it; run it with --only, or raise --seconds")
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )

        def lives():
            if self.age() > deadline:
                raise NoResult(f"its time ran out: {self.output(name)[-2000:]}")
            return process.poll() is None

        try:
            yield lives
        finally:
            # torchrun kills its ranks 30 s after it has asked them to stop.
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def torchrun(ranks):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = ["--master-addr=127.0.0.1", f"--master-port={listener.getsockname()[1]}"]
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *address]
