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


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    links = [
        (page, *link)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    broken = [
        (page.name, path, anchor)
        for page, path, anchor in links
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert links and broken == []
