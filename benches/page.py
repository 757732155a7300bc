"""How fast the page draws, and what it transfers, in headless Chromium."""

import os
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import inputs
from folders import METRICS, RUNS, STEPS, UP
from harness import Lab
from measure import ONLY_SOURCES, judge, swarmscope, wait_for_log
from page_lab import DESKTOP, launch
from playwright.sync_api import Browser, Page, sync_playwright

PICKED, GROUPS = 50, 20
TRIES = 5
IDLE_SECONDS = 20

# A task that is queued from a frame's callback runs once that frame is painted.
TIMERS = """
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
const until = async (holds) => { do await painted(); while (!holds()); return performance.now(); };
const topOf = (chart) => chart.querySelector(".plot").getBoundingClientRect().top;
const isOnScreen = (chart) => topOf(chart) < innerHeight;
const charts = (selector) => [...document.querySelectorAll(selector)].filter(isOnScreen);
window.firstChart = until(() => charts(".chart[aria-busy=false]:has(canvas)").length > 0);
window.onScreen = () => charts(".chart:has(canvas)").length;
window.settled = () => until(() => charts(".chart[aria-busy=true]").length === 0);
window.allCharts = firstChart.then(settled);
addEventListener("pointerup", ({ timeStamp }) => {
  const times = [until(() => true), settled()];
  window.zoomed = Promise.all(times).then((all) => all.map((time) => time - timeStamp));
}, true);
"""


def page(lab: Lab) -> None:
    """the page, with 200 runs of 20 noisy metrics and 10,000 steps"""
    # Noise is the hard case: each bucket keeps four points, and each line fills its chart.
    (events,) = inputs.event_folder(lab.folder, METRICS * STEPS, tags=METRICS, noise=1).glob("*/*")
    for number in range(RUNS):
        (run := lab.folder / f"runs/run{number}").mkdir(parents=True)
        os.link(events, run / events.name)
        (run / "hparams.yaml").write_text(f"setting: {number % GROUPS}\nseed: {number}\n")
    ours = swarmscope(lab, *ONLY_SOURCES, "--runs.dir", lab.folder / "runs")
    wait_for_log(ours.process, UP)
    url = f"http://{ours.address}/"
    many = f"{url}#{urlencode([('run', f'run{number}') for number in range(PICKED)])}"
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for what, address in [("as it opens", url), (f"with {PICKED} runs picked", many)]:
            first = median(first_chart(browser, address) for _ in range(TRIES))
            judge(f"first chart, {what}", first, first < 1000, "must be under 1,000", " ms")
        every_run = urlencode([("run", f"run{number}") for number in range(RUNS)])
        grouped = median(
            all_charts(browser, f"{url}#group=setting&{every_run}") for _ in range(TRIES)
        )
        what = f"all charts on the screen, of {RUNS} runs in {GROUPS} groups"
        judge(what, grouped, grouped < 1000, "must be under 1,000", " ms")
        tab = opened(browser, many)
        tab.locator("#charts").evaluate("charts => charts.scrollIntoView()")
        redrawn, refined = map(median, zip(*(zoom(tab, at) for at in range(TRIES)), strict=True))
        count = tab.evaluate("onScreen()")
        what = f"a zoom redraws the {count} charts on the screen, of {PICKED} runs, in"
        judge(what, redrawn, redrawn < 100, "must be under 100", " ms")
        print(f"  they have their finer points after {refined:.0f} ms")
        rate = idle_bytes(tab) / IDLE_SECONDS / 1000
        judge("left open, it transfers", rate, rate < 5, "must be under 5", " kB a second")
        browser.close()


def opened(browser: Browser, url: str) -> Page:
    """With an empty cache."""
    tab = browser.new_page(viewport=DESKTOP)
    tab.add_init_script(f"{{{TIMERS}}}")
    tab.goto(url)
    tab.evaluate("firstChart")
    return tab


def first_chart(browser: Browser, url: str) -> float:
    tab = opened(browser, url)
    milliseconds = tab.evaluate("firstChart")
    tab.context.close()
    return milliseconds


def all_charts(browser: Browser, url: str) -> float:
    tab = opened(browser, url)
    milliseconds = tab.evaluate("allCharts")
    assert tab.locator(".chart .notes").first.inner_text().startswith("Mean")
    tab.context.close()
    return milliseconds


def zoom(tab: Page, turn: int) -> list[float]:
    """Drags over a new half of the whole. Gives the milliseconds until it shows, and is final."""
    chart = tab.locator(".u-over").first
    chart.dblclick()
    wait_until_quiet(tab)
    box = chart.bounding_box()
    left, middle = box["x"] + box["width"] * (turn + 1) / 20, box["y"] + box["height"] / 2
    tab.mouse.move(left, middle)
    tab.mouse.down()
    tab.mouse.move(left + box["width"] / 2, middle)
    tab.evaluate("settled()")
    tab.mouse.up()
    times = tab.evaluate("zoomed")
    assert tab.get_by_text("Reset zoom").count() == 1
    return times


def wait_until_quiet(tab: Page) -> None:
    tab.evaluate("settled()")
    tab.locator(".chart[aria-busy=true] canvas").first.wait_for(state="detached")


def idle_bytes(tab: Page) -> int:
    """All that crosses the loopback device both ways, down to the packets' headers."""
    wait_until_quiet(tab)
    before = loopback_bytes()
    tab.wait_for_timeout(IDLE_SECONDS * 1000)
    return loopback_bytes() - before


def loopback_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])
