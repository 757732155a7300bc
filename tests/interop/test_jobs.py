"""A real Slurm job and a real Docker container, read by an exporter that is not root."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import RIGS


@pytest.mark.parametrize("scheduler", ["slurm", "docker"])
def test_a_job_shows_with_its_user_use_and_gpu_and_goes_when_it_ends(scheduler):
    rigs = [RIGS / "with_cgroups.sh", RIGS / f"with_{scheduler}.sh"]
    script = Path(__file__).with_name("real_jobs.py")
    subprocess.run([*rigs, sys.executable, script, scheduler], check=True, timeout=600)
