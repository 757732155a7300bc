"""Runs PyTorch jobs with the probe and without it, and asks `why` about them."""

import json
import os
import re
import subprocess

from harness import RIGS, ROOT, free_port

TORCH_BIN = ROOT / "target/interop/torch/bin"
ENVIRONMENT = {
    "PATH": f"{TORCH_BIN}:{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Or each connection prints that loopback's name cannot be looked up.
    "TORCH_CPP_LOG_LEVEL": "ERROR",
}
FINDINGS = ("stragglers", "bottleneck", "hang", "first_failure")


def torchrun(job, *flags):
    """Two ranks of ddp_job.py, unless the flags say otherwise."""
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    return ["torchrun", "--nproc-per-node=2", *address, *flags, RIGS / "ddp_job.py", *job.split()]


def start(lab, *command, env=None):
    return lab.start(*command, env={**ENVIRONMENT, **(env or {})}, cwd=lab.folder)


def start_probed(lab, *command, flags=(), wrapper=(), env=None):
    folder = lab.folder / "ranks"
    probed = [lab.binary, "exec", "--why", "--ranks.dir", folder, *flags, "--", *command]
    return start(lab, *wrapper, *probed, env=env)


def finish(process, status=0):
    """Returns its output."""
    assert process.wait(900) == status, process.log.read_text()
    return process.log.read_text()


def why(lab, *flags, folder="ranks"):
    command = [lab.binary, "why", "--ranks.dir", lab.folder / folder, "--format=json", *flags]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def findings(answer):
    """Only those that were made. Stragglers come as {rank: its first cause}."""
    stragglers = {one["participant"]: one["causes"][0] for one in answer["stragglers"]}
    made = {**{key: answer[key] for key in FINDINGS}, "stragglers": stragglers}
    return {key: value for key, value in made.items() if value}


def run_cases(lab, rig):
    """Returns the output of each of the rig's cases, without the probe and with it."""
    plain = start(lab, "python", RIGS / rig, "plain")
    finish(start_probed(lab, "python", RIGS / rig, "probed"))
    finish(plain)
    return outputs(lab.folder / "plain"), outputs(lab.folder / "probed")


def outputs(folder):
    """By case. The time and process id that torch's log lines begin with are left out."""
    stamp = re.compile(r"^(\[rank\d\]:)?[WE]\d{4} [\d:.]+ \d+ ", re.MULTILINE)
    return {path.stem: stamp.sub("", path.read_text()) for path in folder.glob("*.txt")}


def runs(lab, name="*"):
    return sorted(path.name for path in (lab.folder / "ranks").glob(f"{name}-2*"))
