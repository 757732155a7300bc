"""A real Slurm job and a real Docker container, read by an exporter that is not root."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import RIGS


def run(case, *rigs):
    script = Path(__file__).with_name("real_jobs.py")
    command = [RIGS / "with_cgroups.sh", *rigs, sys.executable, script, case]
    subprocess.run(command, check=True, timeout=600)


@pytest.mark.parametrize("scheduler", ["slurm", "docker"])
def test_a_job_shows_with_its_user_use_and_gpu_and_goes_when_it_ends(scheduler):
    run(scheduler, RIGS / f"with_{scheduler}.sh")


def test_a_crowds_open_files_give_fresh_figures_and_are_closed_with_their_jobs():
    run("crowd")
