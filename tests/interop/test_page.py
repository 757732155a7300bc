"""The built-in page and its charts, in headless Chromium."""

import csv
import json
import math
import re
import shutil

import pytest
from chart_reader import NOTE_TEXTS, Chart
from harness import ROOT, eventually
from page_lab import PHONE, api, expect, in_browser
from page_visits import tooltip, visit, write

pytestmark = in_browser

STEPS = 20_000
SPIKE, NAN = 12_345, 7_001


def write_long_run(lab):
    def row(step):
        loss = {SPIKE: 50, NAN: "nan"}.get(step, 2 + math.sin(step) / 10)
        return f"{step},{loss},{step % 32},{step / STEPS if step % 80 == 0 else ''}\n"

    write(lab, "long", "step,loss,lr,val_acc\n" + "".join(map(row, range(STEPS))))


def test_a_spike_a_nan_and_a_cycle_show_from_the_whole_run_down_to_single_steps(lab, page):
    write_long_run(lab)
    visit(lab, page, run="long")
    loss, rate, sparse = (Chart(page, metric) for metric in ("loss", "lr", "val_acc"))
    assert loss.ink(SPIKE, 50) and not loss.ink(SPIKE + 1000, 50)
    (mark,) = loss.texts()
    assert mark["text"] == "NaN" and mark["left"] < loss.position("x", NAN) < mark["right"]
    expect(loss.notes).to_have_text("NaN in long at step 7,001.")
    assert all(rate.ink(step, value) for step in (3000, 15_000) for value in (1, 15, 30))
    assert all(sparse.ink(step, step / STEPS) for step in range(1040, STEPS, 4000))

    page.get_by_label("Smoothing").press("End")
    assert loss.ink(SPIKE, 50) and loss.ink(SPIKE, 25)
    page.mouse.move(*loss.on_screen(SPIKE + 100, 49))
    ((run, value, smoothed, step),) = tooltip(page)
    assert (run, value, step) == ("long", "50", "12,345") and 2.03 < float(smoothed) < 2.07
    expect(rate.card.locator(".cursor")).to_have_count(1)
    page.get_by_label("Smoothing").press("Home")

    page.get_by_text("Clip outliers").click()
    assert loss.ticks("y")[-1][0] < 3 and loss.labels() == ["NaN", "50"]
    page.get_by_text("Clip outliers").click()

    for reach in (500, 40, 4):
        loss.drag(SPIKE - reach, SPIKE + reach)
        assert loss.ink(SPIKE, 50)
    steps = range(SPIKE - 3, SPIKE + 4)
    assert all(rate.ink(step, step % 32) for step in steps)
    assert not rate.ink(SPIKE, SPIKE % 32 + 2)
    loss.card.locator(".plot").dblclick()
    assert rate.labels("x")[0] == "0" and rate.ticks("x")[-1][0] >= 15_000


def test_partial_rounds_and_what_a_log_scale_leaves_out_are_marked(lab, page):
    rows = [f"{at},{client},{5 - at}\n" for at in range(1, 5) for client in "abcd"]
    write(lab, "clients", "round,client,loss\n" + "".join(rows[:-1]))
    write(lab, "signs", "step,gain\n1,100\n2,10\n3,0\n4,-5\n5,1\n6,inf\n7,0.1\n")
    visit(lab, page, run=["clients", "signs"])
    loss, gain = Chart(page, "loss"), Chart(page, "gain")
    assert loss.labels() == ["3 of 4"]
    page.mouse.move(*loss.on_screen(3.9, 1))
    assert tooltip(page) == [["clients", "1", "4", "3 of 4"]]

    page.get_by_label("Log scale for gain").click()
    expect(gain.notes).to_contain_text("Log scale leaves out 2 values of zero or less.")
    assert all(gain.ink(*point, math.log10) for point in [(1, 100), (2, 10), (5, 1), (7, 0.1)])
    assert not gain.ink(3.5, 10**0.5, math.log10) and gain.labels() == ["+Inf"]
    assert loss.ink(2, 3)


def test_the_tooltip_names_each_run_and_a_run_keeps_its_colour_and_the_view_a_reload(lab, page):
    for run, every in [("a", 1), ("b", 7), ("c", 10)]:
        rows = (f"{step},{every},{step}\n" for step in range(0, 100, every))
        write(lab, run, "step,val/LOSS,train/acc\n" + "".join(rows))
    url = visit(lab, page, run=["a", "b", "c"])
    loss = Chart(page, "val/LOSS")
    expect(page.locator(".chart h4")).to_have_text(["val/LOSS", "train/acc"])
    page.mouse.move(*loss.on_screen(33, 1))
    assert tooltip(page) == [["c", "10", "30"], ["b", "7", "35"], ["a", "1", "33"]]

    def colour(value):
        red, green, blue = max(loss.ink(42, value), key=loss.ink(42, value).count)
        return sorted("rgb", key={"r": red, "g": green, "b": blue}.get)

    before = [colour(7), colour(10)]
    assert before[0] != before[1]
    page.locator("#runs [data-key=a]").get_by_role("checkbox").uncheck()
    expect(page.locator(".legend li")).to_have_count(2)
    loss.drag(20, 60)
    page.get_by_label("Filter metrics").fill("loss")
    page.get_by_label("Wide chart for val/LOSS").click()
    page.wait_for_url(re.compile("wide="))
    shown = loss.labels("x"), loss.labels("y")
    page.reload()
    expect(page.locator(".chart h4")).to_have_text(["val/LOSS"])
    assert (loss.labels("x"), loss.labels("y")) == shown and [colour(7), colour(10)] == before

    page.goto(f"{url}/#run=b&run=c&metrics=loss&from=20&to=30")
    with page.expect_download() as download:
        page.get_by_label("Download all charts").click()
    assert download.value.suggested_filename == "b+c.csv"
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    told = [(row["run"], row["round"], row["val/LOSS"]) for row in rows]
    assert told == [("b", "21", "7"), ("b", "28", "7"), ("c", "20", "10"), ("c", "30", "10")]
    assert "train/acc" not in rows.fieldnames


def test_an_incomplete_run_is_marked_and_saved_only_after_a_question(lab, page):
    rows = "".join(f"1,c{client},2\n" for client in range(100_001))
    write(lab, "crowd", "round,client,loss\n" + rows)
    visit(lab, page, run="crowd")
    expect(page.get_by_title("it has over 100000 participants")).to_have_text("incomplete")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    with page.expect_download() as download:
        page.get_by_label("Download loss").click()
    assert download.value.suggested_filename == "crowd.partial.csv"
    assert len(questions) == 1 and "over 100000 participants" in questions[0]


def test_keys_move_the_cursor_and_zoom_and_live_updates_leave_them_alone(lab, page):
    path = write(lab, "live", "step,loss\n" + "".join(f"{n},{n}\n" for n in range(101)))
    visit(lab, page, run="live")
    loss = Chart(page, "loss")
    assert loss.ink(50, 50)
    page.get_by_label("Download loss").focus()
    for key in ("Tab", "Home", "PageDown", "ArrowRight"):
        page.keyboard.press(key)
    assert tooltip(page) == [["live", "21", "21"]]
    with path.open("a") as out:
        out.write("101,1000\n")
    eventually(lambda: loss.ticks("y")[-1][0] == 1000)
    page.keyboard.press("ArrowRight")
    assert tooltip(page) == [["live", "22", "22"]]
    page.keyboard.press("+")
    expect(page.get_by_text("Reset zoom")).to_have_text("Reset zoom (11 to 62)")
    page.keyboard.press("0")

    page.get_by_label("Log scale for loss").hover()
    page.mouse.down()
    with path.open("a") as out:
        out.write("102,5000\n")
    eventually(lambda: loss.ticks("y")[-1][0] >= 4000)
    page.mouse.up()
    expect(loss.notes).to_have_text("Log scale leaves out 1 value of zero or less.")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_number_is_clipped_on_a_phone(lab, page, scheme):
    ends = {
        "elbo": (-1_240_000, -1_200_000),
        "huge": (1, 3e38),
        "tiny": (1e-30, 4e-30),
        "close": (0.99999991, 0.99999999),
    }
    rows = ({"step": 10**9 + at * 10**6, **{k: v[at] for k, v in ends.items()}} for at in (0, 1))
    write(lab, "r" * 200, "".join(f"{json.dumps(row)}\n" for row in rows), "metrics.jsonl")
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    visit(lab, page, run="r" * 200)
    for metric, (low, high) in ends.items():
        chart = Chart(page, metric)
        texts = chart.texts("x") + chart.texts("y")
        width = chart.canvas.evaluate("canvas => canvas.width")
        assert all(0 <= text["left"] and text["right"] <= width for text in texts)
        assert len({text["text"] for text in texts}) == len(texts) > 4
        assert chart.ink(10**9 + 500_000, (low + high) / 2)
    assert "-1240000" in Chart(page, "elbo").labels("y")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    red = page.evaluate(r"Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))")
    assert (red < 128) == (scheme == "dark")


def test_only_charts_near_the_screen_are_fetched_and_only_once(lab, page):
    names = [f"group{at // 100}/metric{at}" for at in range(300)]
    write(
        lab, "wide", "".join(f"{a},{','.join(b)}\n" for a, b in [("step", names), (1, "1" * 300)])
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    url = visit(lab, page, run="wide")
    assert Chart(page, names[0]).ink(1, 1) and Chart(page, names[-1]).ink(1, 1)
    expect(page.locator(".chart")).to_have_count(300)
    expect(page.locator(".chart[aria-busy=true] canvas")).to_have_count(0)
    assert page.locator("canvas").count() < 30
    for _ in range(2):
        page.wait_for_event("request", lambda request: "/sources" in request.url)
    curves = [address for address in asked if "/curves" in address]
    assert len(set(curves)) == len(curves) < 60
    assert all(address.startswith(url) for address in asked)
    page.get_by_role("button", name="group2 100").click()
    expect(page.locator(".chart")).to_have_count(200)


def test_many_runs_with_long_names_are_all_drawn_and_names_stay_text(lab, page):
    hostile = "<img src=x onerror=alert(1)>&#"
    runs = [f"{at}{hostile}{'é' * 100}" for at in range(60)]
    for at, run in enumerate(runs):
        rows = (json.dumps({"step": step, hostile: at}) + "\n" for step in (0, 10))
        write(lab, run, "".join(rows), "metrics.jsonl")
    visit(lab, page, run=runs)
    chart = Chart(page, hostile)
    assert chart.ink(5, 0) and chart.ink(5, 59)
    page.mouse.move(*chart.on_screen(1, 30))
    for place in ("#tooltip", ".legend", ".chart h4"):
        expect(page.locator(place)).to_contain_text("<img src")
    assert page.locator("main img, #tooltip img").count() == 0


def test_the_demo_grows_without_a_reload(lab, page):
    page.add_init_script(NOTE_TEXTS)
    page.goto(lab.swarmscope("demo"))
    loss = Chart(page, "loss")
    newest = loss.ticks("x")[-1][0]
    eventually(lambda: loss.ticks("x")[-1][0] > newest)


def test_time_as_x_draws_timed_runs_and_names_the_others(lab, page):
    write(lab, "plain", "step,fed/loss\n1,1\n2,2\n")
    (events,) = (ROOT / "tests/fixtures/tensorboard").glob("**/loss/client_a")
    shutil.copytree(events, lab.folder / "runs/timed")
    url = visit(lab, page, run=["plain", "timed"])
    loss = Chart(page, "fed/loss")
    page.locator("#toolbar").get_by_role("button", name="Time").click()
    expect(loss.notes).to_contain_text("Not drawn, since their values have no times: plain.")
    (curve,) = api(url, "curves?run=timed&metric=fed/loss&x=time")
    assert loss.labels("x")[0] == "0 s" and loss.ink(curve["x"][1], curve["value"][1])


@pytest.mark.parametrize("name", ["LICENSE", "dist/uPlot.iife.min.js", "dist/uPlot.min.css"])
def test_the_chart_library_is_as_published(name):
    published = ROOT / "tests/interop/grafana/node_modules/uplot" / name
    assert (ROOT / "src/http/page/vendor" / published.name).read_bytes() == published.read_bytes()
