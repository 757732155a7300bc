"""Runs one of the scoreboard's jobs under `swarmscope exec`, and collects what `why` says of it."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TORCH_BIN = Path(os.environ.get("TORCH_BIN", ROOT / "target/interop/torch/bin"))
BINARY = Path(os.environ.get("SWARMSCOPE_BINARY", ROOT / "target/debug/swarmscope")).resolve()
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "SWARMSCOPE_BINARY"},
    "PATH": f"{TORCH_BIN}:{os.environ['PATH']}",
    "PYTHONPATH": f"{ROOT}/tests/rigs",
    "OMP_NUM_THREADS": "1",
    "TORCH_CPP_LOG_LEVEL": "ERROR",
}
# A verdict of hung must be given this many times in a row before the job is stopped.
STEADY_ANSWERS, ASK_SECONDS, PATIENCE_SECONDS = 3, 0.4, 120


@dataclasses.dataclass
class Outcome:
    # What `why` said while the job ran, and once it had ended.
    live: list
    final: dict | None
    output: str


def is_running(group):
    """Whether any process of this process group lives."""
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True


class Runner:
    def __init__(self, folder, flags=()):
        """`flags` are for the `exec` that its jobs run under."""
        folder.mkdir(exist_ok=True)
        self.flags = flags
        self.folder, self.lock, self.ports = folder, threading.Lock(), itertools.count(20000)
        self.names = itertools.count()
        command = [
            BINARY,
            "exec",
            "--ranks.dir",
            folder / "ranks",
            *flags,
            "--",
            "python",
            HERE / "fork_server.py",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = subprocess.Popen(
            command, env=ENVIRONMENT, text=True, stderr=subprocess.DEVNULL, **pipes
        )
        assert self.server.stdout.readline() == "ready\n", "the fork server did not start"

    def close(self):
        self.server.stdin.close()
        self.server.wait()

    def run(self, case, asks_while_live=True):
        with self.lock:
            name, port = f"job{next(self.names)}", next(self.ports)
        folder = self.folder / name
        (folder / "small").mkdir(parents=True)
        plan = {**case.plan, "folder": str(folder)}
        with contextlib.ExitStack() as cleanup:
            if case.needs_torchrun:
                place = ["--ranks.dir", folder / "ranks"]
                lives, stop = self.start_torchrun(case, plan, port, place, cleanup)
            else:
                place = ["--ranks.dir", self.folder / "ranks", "--run", f"{name}-"]
                lives, stop = self.start_forked(case, plan, port, name)
            ask = lambda: why(*place, f"--ranks.hang-after={case.hang_after}s")  # noqa: E731
            live, deadline = [], time.monotonic() + PATIENCE_SECONDS
            while lives():
                time.sleep(ASK_SECONDS if asks_while_live else 0.1)
                if asks_while_live and (answer := ask()) and not answer["has_ended"]:
                    live.append(answer)
                is_steady = [one["verdict"] for one in live[-STEADY_ANSWERS:]] == [
                    "hung"
                ] * STEADY_ANSWERS
                is_over = (is_steady and case.verdict == "hung") or (folder / "ready").exists()
                if is_over or time.monotonic() > deadline:
                    stop()
                    while lives():
                        time.sleep(0.05)
            return Outcome(live, ask(), (folder / "output").read_text())

    def start_forked(self, case, plan, port, name):
        folder = Path(plan["folder"])
        small_disk = case.small_disk and str(folder / case.small_disk)
        request = {
            "name": name,
            "world": case.world,
            "port": port,
            "plan": plan,
            "small_disk": small_disk,
        }
        with self.lock:
            print(json.dumps(request), file=self.server.stdin, flush=True)
        while not (folder / "output").exists():
            time.sleep(0.02)
        group = int((folder / "pid").read_text())
        return lambda: is_running(group), lambda: os.killpg(group, signal.SIGTERM)

    def start_torchrun(self, case, plan, port, place, cleanup):
        folder = Path(plan["folder"])
        flags = self.flags or [f"--ranks.hang-after={case.hang_after}s"]
        command = [BINARY, "exec", "--why", *place, *flags, "--"]
        command += ["torchrun", f"--nproc-per-node={case.world}", "--master-addr=127.0.0.1"]
        command += [f"--master-port={port}", HERE / "job.py", json.dumps(plan)]
        if case.memory_limit:
            procs = cleanup.enter_context(memory_cgroup(case.memory_limit))
            command = ["sh", "-ec", f'echo $$ > {procs}; exec "$@"', "sh", *command]
        with open(folder / "output", "w") as output:
            env = ENVIRONMENT | {"OMP_NUM_THREADS": str(case.threads)}
            process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        return lambda: process.poll() is None, process.terminate


@contextlib.contextmanager
def memory_cgroup(limit):
    """Gives the file through which a process joins it. It needs cgroup v1."""
    own = re.search(r"^\d+:memory:(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    group = Path(f"/sys/fs/cgroup/memory{own}") / f"scoreboard-{os.urandom(4).hex()}"
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(limit))
        yield group / "cgroup.procs"
    finally:
        group.rmdir()


def why(*flags):
    done = subprocess.run(
        [BINARY, "why", "--format=json", *flags], capture_output=True, env=ENVIRONMENT
    )
    return json.loads(done.stdout) if done.returncode == 0 else None
