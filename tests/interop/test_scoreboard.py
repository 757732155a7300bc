"""The scoreboard: no answer is wrong, and nearly all are right."""

import subprocess
import sys

import pytest
from harness import ROOT


@pytest.mark.alone
def test_scoreboard():
    subprocess.run([sys.executable, ROOT / "tests/scoreboard/score.py"], check=True)
