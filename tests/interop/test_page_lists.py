"""The page's table of runs and its "who and why", in headless Chromium."""

import json
import math
from urllib.parse import urlencode

from harness import eventually
from page_lab import PHONE, api, expect, in_browser

pytestmark = in_browser

ROWS = "#runs tbody tr"


def sweep(lab, count, *arguments, others=0):
    """The higher a run's number, the lower its loss. Run 3 diverges."""
    for number in range(count):
        folder = lab.folder / f"sweep/run_{number}"
        folder.mkdir(parents=True)
        last = "nan" if number == 3 else 500 - number
        (folder / "metrics.csv").write_text(f"step,loss,val_loss\n0,1,900\n1,{number},{last}\n")
        (folder / "hparams.yaml").write_text(f"lr: {number / 100}\nepochs: 3\n")
    url = lab.swarmscope("--runs.dir", lab.folder / "sweep", *arguments)
    eventually(lambda: api(url, "board")["total"] == count + others)
    return url


def row(page, number):
    return page.locator(f'{ROWS}[data-key$="run_{number}"]')


def test_runs_are_ranked_searched_and_picked_and_a_reload_keeps_it(lab, page):
    page.goto(sweep(lab, 60))
    expect(page.locator(ROWS)).to_have_count(50)
    expect(page.locator(ROWS).first).to_contain_text("run_59")
    expect(page.locator("#runs thead")).to_have_text("RunStateBestLastSteplr")
    expect(page.locator("#runs .count")).to_have_text("8 of 60 runs picked")
    page.get_by_label("Next page").click()
    expect(page.locator(ROWS).last).to_contain_text("run_3onlydiverged")
    page.get_by_label("Search runs").fill("lr<0.03")
    page.get_by_text("Pick all 3").click()
    expect(page.locator("#runs input:checked")).to_have_count(3)
    page.locator("#runs th").get_by_text("lr").click()
    page.wait_for_url("**/*sort=*")
    page.reload()
    expect(page.locator("#runs input:checked")).to_have_count(3)
    expect(page.locator(ROWS).first).to_contain_text("run_0")
    row(page, 0).locator(".only").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(f"{ROWS}:has(:checked)")).to_contain_text(["run_1"])
    expect(page.locator("#runs .count")).to_have_text("1 of 60 runs picked")


def test_a_live_update_moves_no_row_under_the_pointer_and_loses_no_click(lab, page):
    page.goto(sweep(lab, 3))
    box = row(page, 2).locator("input")
    expect(box).to_be_checked()
    box.hover()

    def log(number, step, loss):
        with (lab.folder / f"sweep/run_{number}/metrics.csv").open("a") as file:
            file.write(f"{step},1,{loss}\n")

    log(0, 2, -1240000)
    expect(row(page, 0)).to_contain_text("-1240000")
    expect(page.locator(ROWS).first).to_contain_text("run_2")
    page.mouse.down()
    with page.expect_response(lambda reply: reply.status == 200 and "-7777777" in reply.text()):
        log(1, 2, -7777777)
    page.mouse.up()
    expect(page.locator("#runs .count")).to_have_text("2 of 3 runs picked")
    page.mouse.move(0, 0)
    expect(page.locator(f"{ROWS} .name")).to_contain_text(["run_1", "run_0", "run_2"])
    expect(box).to_be_focused()
    expect(box).not_to_be_checked()


def test_a_phone_opens_on_the_straggler_and_the_diverged_among_300(lab, page):
    lines = ["INFO :      Starting FedAvg strategy:"]
    for number in range(1, 6):
        lines.append(f"INFO :      [ROUND {number}/9]")
        for node in range(300):
            report = {"src": "grid", "round": number, "phase": "train", "node": f"node-{node}"}
            report["status"], report["reply_after_s"] = "ok", 30 if node == 217 else 5
            report["metrics"] = {"loss": math.nan if node == 143 else 1 + node / 1000}
            lines.append(f"SWARMSCOPE {json.dumps(report)}")
    log = lab.folder / "flower.log"
    log.write_text("\n".join(lines) + "\n")
    page.set_viewport_size(PHONE)
    url = sweep(lab, 12, "--flower.log", log, others=1)
    (run,) = (one["run"] for one in api(url, "runs") if one["source"] == "flower")
    page.goto(f"{url}/#{urlencode({'run': run})}")
    expect(page.locator("#who .verdict")).to_contain_text("node-217 finished 25.0 s behind")
    for node, mark in (("node-217", "straggler"), ("node-143", "diverged")):
        expect(page.locator("#who tr", has_text=node).get_by_text(mark)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Search participants").fill("node-299")
    expect(page.locator("#who tbody tr")).to_contain_text(["1.299"])


def test_a_managers_nodes_show_their_tasks_and_the_offline_one(lab, page):
    address, _ = lab.manager("--live-rounds 600 --straggler 1 --failures")
    page.goto(lab.swarmscope("--manta.address", address))
    expect(page.locator("#who thead").first).to_contain_text("Task")
    expect(page.locator("#who tr", has_text="offline")).to_have_count(1)


def test_names_stay_text(lab, page):
    name = "=<img src=x onerror=alert(1)>&#"
    file = lab.folder / f"{name}.jsonl"
    file.write_text(json.dumps({"round": 1, "client": name, name: 0.5}) + "\n")
    page.goto(lab.swarmscope("--rounds.file", file))
    for place in (
        "#runs .name",
        "#runs select[name=rank]",
        "#who h2",
        "#who thead",
        "#who .member",
    ):
        expect(page.locator(place)).to_contain_text(name)
    assert page.locator("main img").count() == 0
