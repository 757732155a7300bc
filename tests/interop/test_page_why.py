"""Verdicts, findings and the use of time on the page, in headless Chromium."""

import json
import math
import os

import pytest
from chart_reader import NOTE_TEXTS, Chart
from harness import wait_until_up
from made_up_jobs import Job
from page_lab import PHONE, expect, in_browser
from page_visits import visit, write
from rank_cases import at, raised, waits

pytestmark = in_browser

LAPTOP = {"width": 1280, "height": 800}
STUCK = at(5, source="lock.acquire()")
JOBS = {
    "well": Job(),
    "stuck": Job(3, stops=[[waits(), STUCK, waits()]]),
    "crashed": Job(2, stops=[[raised("ValueError: bad shape")] * 2]),
    "saving": Job(4, lambda step: {0: {"checkpoint": 6 * (step % 20 == 19)}}),
}


@pytest.fixture
def jobs(lab, page):
    locks = []
    (lab.folder / "ranks").mkdir()
    for name, job in JOBS.items():
        locks += job.write(lab.folder / "made", name)[1]
        (lab.folder / f"made/{name}.{len(job.stops)}.whole").rename(lab.folder / "ranks" / name)
    url = lab.swarmscope("--no-collector.gpu", "--ranks.dir", lab.folder / "ranks")
    wait_until_up(url, "ranks")
    page.add_init_script(NOTE_TEXTS)
    page.set_viewport_size(LAPTOP)
    yield url
    for descriptor in locks:
        os.close(descriptor)


def test_troubled_jobs_are_marked_out_of_focus_and_lead_with_their_findings(page, jobs):
    page.goto(f"{jobs}/#run=well")
    for run, state in [("stuck", "hung"), ("crashed", "failed"), ("saving", "slow")]:
        cell = page.locator(f"#runs [data-key={run}] [data-key=state]")
        expect(cell.locator(".mark")).to_have_text(state)
        expect(cell.locator(".good")).to_have_count(0)
        expect(page.locator("#problems")).to_contain_text(f"1 {state} run: {run}")
    expect(page.locator("#who .verdict .good")).to_have_text("healthy")

    page.locator(".problem", has_text="hung").get_by_text("Show").click()
    expect(page.locator("#who .verdict .bad")).to_have_text("hung")
    hung = page.locator("#who tr", has_text="hung")
    for part in [
        page.locator("#who pre", has_text="lock.acquire()"),
        page.locator("#who .advice"),
        hung.locator(".reason"),
        hung.locator("td > .bad"),
        hung.locator(".bar"),
    ]:
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#who .run-time")).to_contain_text("hung 77%")

    page.locator(".problem", has_text="failed").get_by_text("Show").click()
    expect(page.locator("#who .verdict .bad")).to_have_text("failed")
    expect(page.locator("#who .verdict")).to_contain_text("ValueError: bad shape")


def test_one_ranks_saves_show_in_its_bar_and_in_the_chart(page, jobs):
    page.goto(f"{jobs}/#run=saving&metrics=checkpoint")
    saver = page.locator("#who td .bar:has([data-key=checkpoint])")
    expect(saver).to_have_count(1)
    share = saver.locator("[data-key=checkpoint]").bounding_box()["width"]
    assert share / saver.bounding_box()["width"] == pytest.approx(0.3 / 0.8, abs=0.03)
    chart = Chart(page, "checkpoint_seconds")
    expect(chart.notes).to_contain_text("median over the ranks")
    assert chart.ink(199, 6)


def test_passing_nans_and_spikes_are_counted_in_the_table(lab, page):
    def loss(step):
        return {50: "nan", 51: "nan", 70: 30, 90: 20, 95: 25}.get(step, 1 + math.sin(step) / 10)

    write(lab, "bumpy", "step,loss\n" + "".join(f"{step},{loss(step)}\n" for step in range(200)))
    visit(lab, page)
    expect(page.locator("#runs .mark")).to_have_text(["2 NaNs", "3 spikes"])


def test_a_federated_run_has_rounds_and_a_resting_pointer_hides_no_divergence(lab, page):
    names = [f"hospital-network-europe-site-{node:03}-training-node" for node in range(80)]

    def log_round(number, lost=None):
        lines = [f"INFO :      [ROUND {number}/9]"]
        for node, name in enumerate(names):
            report = {"src": "grid", "round": number, "phase": "train", "node": name}
            report["status"], report["reply_after_s"] = "ok", 5
            report["metrics"] = {"loss": math.nan if node == lost else 1 + node / 1000}
            lines.append(f"SWARMSCOPE {json.dumps(report)}")
        with log.open("a") as out:
            out.write("\n".join(lines) + "\n")

    (log := lab.folder / "flower.log").write_text("INFO :      Starting FedAvg strategy:\n")
    log_round(1)
    page.goto(lab.swarmscope("--no-collector.gpu", "--flower.log", log))
    expect(page.locator("#runs thead")).to_contain_text("Round")
    expect(page.locator("#toolbar [name=step]")).to_have_text("Round")
    page.locator("#who tbody tr").first.hover()
    log_round(2, lost=3)
    expect(page.locator("#who tr", has_text="site-003").get_by_text("diverged")).to_be_in_viewport()

    page.set_viewport_size(PHONE)
    shown = page.locator("#who .member > :first-child")
    assert len(set(shown.all_inner_texts())) == 50
    assert shown.evaluate_all("all => all.every((one) => one.scrollWidth <= one.clientWidth)")
