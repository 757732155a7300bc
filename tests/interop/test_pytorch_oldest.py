"""The probe's tests again, on the oldest PyTorch and Python that it supports.

The elastic restart is left out, because that version's torchrun fails it without the probe too.
"""

import os
import re
import subprocess

import pytest
import test_pytorch_harm
import torch_lab
from harness import ROOT
from test_pytorch import (  # noqa: F401
    test_data_that_starves_all_ranks_is_a_bottleneck_and_no_straggler,
    test_hang_is_explained_while_it_lasts,
    test_healthy_job_has_no_finding_beside_busy_loops_and_keeps_its_losses,
    test_killed_rank_is_the_first_failure,
    test_rank_that_raises_is_the_first_failure,
    test_slow_rank_is_named_with_its_cause,
)

pytestmark = pytest.mark.timed


@pytest.fixture(autouse=True)
def oldest_pytorch(monkeypatch):
    path = f"{ROOT}/target/interop/torch-oldest/bin:{os.environ['PATH']}"
    monkeypatch.setitem(torch_lab.ENVIRONMENT, "PATH", path)


def test_output_errors_signals_and_copies_are_the_same(lab, monkeypatch):
    # Before Python 3.11, a traceback shows the probe's frames too.
    traces = r'  File ".*/swarmscope_probe/.*\n.*\n|line \d+, in _wrapped_call_impl\n.*\n'
    monkeypatch.setattr(test_pytorch_harm, "BRANCH", re.compile(traces))
    test_pytorch_harm.test_output_errors_signals_and_copies_are_the_same(lab)


def test_these_tests_get_the_oldest_versions():
    script = "import sys, torch; print(sys.version[:4], torch.__version__[:4])"
    printed = subprocess.check_output(["python", "-c", script], env=torch_lab.ENVIRONMENT)
    assert printed == b"3.9. 2.3.\n"
