"""The built-in page, in headless Chromium."""

import csv
import io
import json
import re
import shutil

import pytest
from harness import ROOT, eventually, get, wait_until_up
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)

READ_CHART = """chart => {
  const ticks = (axis) => [...chart.querySelectorAll(`text.${axis}`)]
    .map((tick) => [Number(tick.getAttribute(axis)), Number(tick.textContent)]);
  const paths = [...chart.querySelectorAll(".curve")].map((path) => path.getAttribute("d"));
  return {x: ticks("x"), y: ticks("y"), paths};
}"""


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.errors = []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        browser.close()
    assert page.errors == []


def api(url, path):
    return json.loads(get(f"{url}/api/v1/{path}"))


def plotted(page):
    """Each curve as {round: value}, read off the axes as a person would."""
    chart = page.locator("#chart").evaluate(READ_CHART)
    assert chart["paths"]

    def read(axis, position):
        (first_at, first), *_, (last_at, last) = chart[axis]
        return first + (float(position) - first_at) * (last - first) / (last_at - first_at)

    curves = (re.findall(r"[ML]([\d.]+),([\d.]+)", path) for path in chart["paths"])
    return [{round(read("x", x)): read("y", y) for x, y in curve} for curve in curves]


def assert_plot_equals_api(page, url, metric):
    def agrees():
        (curve,) = plotted(page)
        run = api(url, "runs")[0]["run"]
        rows = api(url, f"rounds?run={run}")
        told = {row["round"]: row["values"][metric] for row in rows if metric in row["values"]}
        # The newest round may still be collecting reports.
        assert len(curve) >= 3 and len(told) - len(curve) <= 1
        assert curve == pytest.approx({at: told[at] for at in curve}, abs=1e-3)
        return curve

    return eventually(agrees)


def test_the_demo_is_plotted_and_grows_without_a_reload(lab, page):
    url = lab.swarmscope("demo", env=lab.gpus("[gpu 2]\nmem_used = 83000000000\n"))
    page.goto(url)
    page.evaluate("window.isFirstLoad = true")
    newest = max(assert_plot_equals_api(page, url, "loss"))
    eventually(lambda: max(plotted(page)[0]) > newest)
    assert page.evaluate("window.isFirstLoad")
    expect(page.locator("#participants tr:has(td)")).to_have_count(4)
    expect(page.locator("#participants tr", has_text="straggler")).to_have_count(1)
    expect(page.locator(".tile")).to_have_count(10)
    expect(page.locator("#problems")).to_contain_text("GPU 2 memory use is above 90%")
    page.set_viewport_size({"width": 375, "height": 700})
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"))


def test_manta_is_plotted_and_outages_are_shown(lab, page):
    address, _ = lab.manager("--live-rounds 600 --round-seconds 3")
    url = lab.swarmscope("--manta.address", address)
    manager, exporter = lab.processes
    page.goto(url)
    curve = assert_plot_equals_api(page, url, "loss")
    assert curve[0] == pytest.approx(2.191565, abs=1e-3)
    eventually(lambda: max(plotted(page)[0]) > max(curve))
    page.locator("#metric").select_option("val_acc")
    assert_plot_equals_api(page, url, "val_acc")
    page.locator("#chart").hover(position={"x": 62, "y": 100})
    expect(page.locator(".tooltip")).to_have_text("Round 0● 0.389")

    manager.kill()
    expect(page.locator("#problems")).to_contain_text("manta is down")
    assert plotted(page)[0][0] == pytest.approx(0.389, abs=1e-3)
    assert page.errors == []
    exporter.kill()
    expect(page.locator("#problems")).to_contain_text("swarmscope does not answer")
    page.close()
    # The browser itself reports each request that fails.
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_a_missing_value_is_a_gap_and_the_scale_can_be_logarithmic(lab, page):
    file = lab.folder / "gaps.csv"
    file.write_text("round,loss,acc\n1,100,1\n2,10,1\n3,,1\n4,1,1\n5,nan,1\n6,0.1,1\n")
    page.goto(lab.swarmscope("--rounds.file", file))
    eventually(lambda: list(plotted(page)[0]) == [1, 2, 4, 6])
    page.locator("#log").check()
    (path,) = page.locator("#chart").evaluate(READ_CHART)["paths"]
    assert re.findall("[ML]", path) == list("MLMM")
    top, second, third, bottom = map(float, re.findall(r",([\d.]+)", path))
    assert [third - second, bottom - third] == pytest.approx([second - top] * 2, abs=0.05)


def test_ticked_runs_are_compared(lab, page):
    url = lab.swarmscope("--tensorboard.logdir", ROOT / "tests/fixtures/tensorboard")
    wait_until_up(url, "tensorboard")
    page.goto(url)
    expect(page.locator("#runs input:checked")).to_have_count(1)
    page.locator("#runs input:checked").click()
    expect(page.locator("#chart")).to_contain_text("Tick a run")
    for client in "ab":
        page.get_by_label(f"loss/client_{client}").check()
    expect(page.locator(".legend div")).to_have_count(2)
    runs = [title.removeprefix("● ") for title in page.locator(".legend div").all_inner_texts()]
    told = [dict(api(url, f"curve?run={run}&metric=fed/loss")) for run in runs]
    assert told[0] != told[1]
    assert plotted(page) == [pytest.approx(curve, abs=1e-3) for curve in told]


def test_hostile_names_stay_text(lab, page):
    name = "=<img src=x onerror=alert(1)>&#\x1b[2J"
    file = lab.folder / f"{name}.jsonl"
    file.write_text(json.dumps({"round": 1, "client": name, name: 0.5}) + "\n")
    page.goto(lab.swarmscope("--rounds.file", file))
    for place in ("#runs label", "#metric", ".legend", "#participants"):
        expect(page.locator(place)).to_contain_text("=<img src=x onerror=alert(1)>&#")
    assert page.locator("main img").count() == 0
    with page.expect_download() as download:
        page.get_by_text("CSV", exact=True).click()
    text = download.value.path().read_text()
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row if "<img" in cell]
    assert [cell[:2] for cell in cells] == ["'=", "'="] and "\x1b" not in text


def test_without_a_run_the_page_says_how_to_get_one(lab, page):
    page.goto(lab.swarmscope())
    expect(page.locator("#no-runs")).to_be_visible()
    expect(page.locator("#tiles")).to_contain_text("Memory")
