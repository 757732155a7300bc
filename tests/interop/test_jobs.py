"""A real Slurm job and a real Docker container, read by an exporter that is not root."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import RIGS

# Docker's rig makes its own cgroups.
RIGS_BY_CASE = {
    "slurm": ["with_cgroups.sh", "with_slurm.sh"],
    "receipt": ["with_cgroups.sh", "with_slurm.sh"],
    "docker": ["with_docker.sh"],
    "crowd": ["with_cgroups.sh"],
}


def run(case):
    script = Path(__file__).with_name("real_jobs.py")
    command = [*(RIGS / rig for rig in RIGS_BY_CASE[case]), sys.executable, script, case]
    subprocess.run(command, check=True, timeout=600)


@pytest.mark.parametrize("scheduler", ["slurm", "docker"])
def test_a_job_shows_with_its_user_use_and_gpu_and_goes_when_it_ends(scheduler):
    run(scheduler)


def test_a_slurm_jobs_receipt_agrees_with_slurms_own_figures():
    run("receipt")


def test_a_crowds_open_files_give_fresh_figures_and_are_closed_with_their_jobs():
    run("crowd")
