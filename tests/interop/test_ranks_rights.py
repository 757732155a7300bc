"""A ranks folder that ordinary users share, with a real job. Root would hide all of this."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BINARY
from test_file_rights import ALICE, BOB, NO_HARDWARE, SERVICE, as_user, give, link, put
from torch_lab import TORCH_BIN

# This job has no optimizer, whose first use takes seconds of imports.
TRAIN = "import torch\nfor _ in range(12): torch.ones(1, requires_grad=True).sum().backward()\n"
CHECKPOINT = "the weights of a private model\n" * 10


class Machine:
    """A folder that everyone can reach, with the program, PyTorch and a shared ranks folder."""

    def __init__(self, top):
        self.top, self.ranks, self.binary = top, top / "ranks", top / BINARY.name
        self.python = top / "torch/bin/python"
        top.chmod(0o755)
        shutil.copy(BINARY, top)
        for folder in (self.ranks, top / "torch", top / "home"):
            folder.mkdir()
        self.ranks.chmod(0o1777)
        give(top / "home", ALICE)

    def run(self, user, *command, home="home", umask=0o022):
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.top / home), "OMP_NUM_THREADS": "1"}
        options = {"capture_output": True, "text": True, "cwd": self.top, "umask": umask}
        return subprocess.run([*as_user(user), *command], env=env, timeout=300, **options)

    def swarmscope(self, user, command, *arguments, **options):
        return self.run(
            user, self.binary, command, "--ranks.dir", self.ranks, *arguments, **options
        )

    def train(self, script=TRAIN, variables=(), **options):
        put(self.top / "train.py", script)
        job = ["env", *variables, self.python, "train.py"]
        return self.swarmscope(ALICE, "exec", "--why", "--", *job, **options)

    def why(self, user):
        return json.loads(self.swarmscope(user, "why", "--format=json").stdout)


@pytest.fixture
def machine():
    with tempfile.TemporaryDirectory() as name:
        machine = Machine(Path(name))
        # Other users may not be able to enter the checkout.
        subprocess.run(["mount", "--bind", TORCH_BIN.parent, machine.top / "torch"], check=True)
        try:
            yield machine
        finally:
            subprocess.run(["umount", "--lazy", machine.top / "torch"], check=True)


@pytest.mark.parametrize("mode", [0o777, 0o700])
def test_notes_that_another_user_has_planted_do_no_harm(machine, mode):
    checkpoint, notes = machine.top / "home/model.pt", machine.ranks / f".launches-{ALICE}"
    put(checkpoint, CHECKPOINT)
    give(checkpoint, ALICE)
    checkpoint.chmod(0o600)
    # A first run shows Bob the names that Alice's next one will use.
    assert machine.train(variables=["SLURM_JOB_ID=7"]).returncode == 0
    names = os.listdir(notes)
    shutil.rmtree(notes)
    for name in names:
        link(notes / name, checkpoint, BOB)
    os.chown(notes, BOB, BOB)
    notes.chmod(mode)

    done = machine.train(variables=["SLURM_JOB_ID=7"])
    assert checkpoint.read_text() == CHECKPOINT
    assert "ended normally after 12 steps" in done.stderr and "probe is off" not in done.stderr


@pytest.mark.parametrize("home", ["home", "nowhere"])
@pytest.mark.parametrize("owner", [0, BOB])
def test_another_user_cannot_put_code_on_the_jobs_path(machine, home, owner):
    os.chown(machine.ranks, owner, owner)
    plant = machine.top / "plant.sh"
    put(plant, 'mkdir -p "$1" && echo "print(\'planted\')" > "$1/sitecustomize.py"')
    # The job shows its path and waits. Then the folder is emptied, and Bob tries that path.
    job = 'echo "$PYTHONPATH"; read line; /usr/bin/python3 -c "import swarmscope_probe; print(1)"'
    command = [
        *as_user(ALICE),
        machine.binary,
        "exec",
        "--ranks.dir",
        machine.ranks,
        "sh",
        "-c",
        job,
    ]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(machine.top / home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, cwd=machine.top, **pipes) as process:
        path = process.stdout.readline().strip()
        subprocess.run(["find", machine.ranks, "-mindepth", "1", "-delete"], check=True)
        assert machine.run(BOB, "sh", plant, path).returncode != 0
        assert process.communicate("\n")[0] == "1\n"


def test_probe_refuses_where_no_folder_is_safe_for_its_code(machine):
    lines = machine.swarmscope(ALICE, "probe").stdout
    assert re.search("PYTHONPATH='(.*)'", lines)[1].startswith(f"{machine.top}/home/.cache/")
    done = machine.swarmscope(ALICE, "probe", home="nowhere")
    assert (done.returncode, done.stdout) == (1, "") and "XDG_CACHE_HOME" in done.stderr


def test_files_of_another_owner_are_not_trusted(machine):
    machine.train(umask=0)
    (run,) = machine.ranks.glob("train-*")
    assert machine.run(BOB, "touch", run / "rank-1.bin").returncode != 0
    # Bob's run is newer, and Alice still hears of her own.
    shutil.copytree(run, machine.ranks / "forged")
    give(machine.ranks / "forged", BOB)
    os.utime(machine.ranks / "forged/rank-0.bin")
    assert (machine.why(ALICE)["run"], machine.why(BOB)["run"]) == (run.name, "forged")

    # Neither a link to Alice's run nor one to her file makes them Bob's.
    link(machine.ranks / "linked", run, BOB)
    link(machine.ranks / "pointing/rank-0.bin", run / "rank-0.bin", BOB)
    os.chown(machine.ranks / "pointing", BOB, BOB)
    os.chown(machine.ranks / "forged/rank-0.bin", SERVICE, SERVICE)
    listed = json.loads(machine.swarmscope(SERVICE, "runs", "--format=json").stdout)
    assert [one["run"] for one in listed] == [run.name]


def test_a_run_that_may_not_be_read_fails_check(machine):
    machine.train(umask=0o027)
    (run,) = machine.ranks.glob("train-*")
    done = machine.swarmscope(SERVICE, "check", *NO_HARDWARE)
    assert done.returncode == 1 and f"FAILED: no permission to read {run}" in done.stdout
    subprocess.run(["chmod", "-R", "o+rX", run], check=True)
    assert machine.swarmscope(SERVICE, "check", *NO_HARDWARE).returncode == 0


def test_no_secret_of_an_error_or_of_its_line_is_stored(machine):
    token = "hf_" + "aB3" * 12
    url = f"https://ann:hunter2pw@db.example/x?token={token}"
    done = machine.train(f'{TRAIN}raise OSError("cannot reach {url}")\n')
    told = done.stderr.partition("\nswarmscope: ")[2]
    stored = b"".join(path.read_bytes() for path in machine.ranks.glob("train-*/*"))
    for text in (told, stored.decode(errors="replace")):
        assert "db.example" in text and "hunter2pw" not in text and token not in text
