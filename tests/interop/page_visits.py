"""Opens the page on a folder of runs, and reads its tooltip."""

from urllib.parse import urlencode

from chart_reader import NOTE_TEXTS
from harness import wait_until_up
from page_lab import expect


def write(lab, run, text, name="metrics.csv"):
    (path := lab.folder / "runs" / run / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def visit(lab, page, **view):
    url = lab.swarmscope("--no-collector.gpu", "--runs.dir", lab.folder / "runs")
    wait_until_up(url, "runs_dir")
    page.add_init_script(NOTE_TEXTS)
    page.goto(f"{url}/#{urlencode(view, doseq=True)}")
    return url


def tooltip(page):
    expect(page.locator("#tooltip")).to_have_attribute("aria-busy", "false")
    rows = page.locator("#tooltip:visible tr").all()
    return [row.locator("td").all_inner_texts() for row in rows[1:]]
