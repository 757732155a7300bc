"""The examples in the source pages, run as written."""

import os
import re
import subprocess

import pytest
from harness import BINARY, ROOT


@pytest.mark.parametrize("page", ["flower", "formats", "nvflare"])
def test_a_pages_example_prints_what_the_page_shows(lab, page):
    text = (ROOT / f"docs/{page}.md").read_text()
    commands, shown = re.search(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", text).groups()
    (lab.folder / "tests").symlink_to(ROOT / "tests")
    environment = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    command = ["bash", "-euc", commands]
    assert subprocess.check_output(command, cwd=lab.folder, env=environment, text=True) == shown
