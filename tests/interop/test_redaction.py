"""The probe's redaction, on the cases that the exporter's is tested on."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
redact = runpy.run_path(str(ROOT / "python/probe/swarmscope_probe/redaction.py"))["redact"]


def test_each_case_shows_all_but_its_secrets_and_a_second_pass_changes_nothing() -> None:
    lines = (ROOT / "tests/fixtures/secrets.txt").read_text(encoding="utf-8").splitlines()
    cases = [line.replace("⏎", "\n").replace("¦", "") for line in lines if line[:1] not in "#"]
    assert cases
    shown = [re.sub("«[^»]*»", "***", case) for case in cases]
    assert [redact(re.sub("[«»]", "", case)) for case in cases] == shown
    assert [redact(text) for text in shown] == shown


def test_a_secret_longer_than_the_judged_part_is_hidden_to_its_end() -> None:
    assert redact(f"password='{'é x' * 500}' lr=1") == "password='***' lr=1"
