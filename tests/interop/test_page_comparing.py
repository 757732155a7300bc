"""Comparing experiments on the page and saving figures, in headless Chromium."""

import csv
import math
import re
import shutil
import struct
from xml.etree import ElementTree

from chart_reader import Chart
from harness import eventually
from page_lab import PHONE, expect, in_browser
from page_visits import tooltip, visit, write

pytestmark = in_browser

ROWS = "#runs tbody tr"
SVG = "{http://www.w3.org/2000/svg}"


def write_run(lab, run, values, steps=range(101), metric="loss", **params):
    write(lab, run, f"step,{metric}\n" + "".join(f"{step},{values(step)}\n" for step in steps))
    write(lab, run, "".join(f"{name}: {value}\n" for name, value in params.items()), "hparams.yaml")


def write_seeds(lab):
    """With lr 0.1 they lie at 8, 10 and 12, and the last ends early. With 0.2, one diverges."""
    for seed, level in enumerate([8, 10, 12]):
        steps = range(61 if seed == 2 else 101)
        write_run(lab, f"a{seed}", lambda _, level=level: level, steps, lr=0.1, seed=seed)
    for seed, level in enumerate([1, 3]):
        write_run(lab, f"b{seed}", lambda _, level=level: level, lr=0.2, seed=seed)
    write_run(lab, "b2", lambda step: 5 if step < 80 else "nan", lr=0.2, seed=2)


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_label(label).click()
    return download.value


def colours(page):
    swatches = page.locator(".legend .swatch")
    return swatches.evaluate_all("all => all.map((one) => getComputedStyle(one).color)")


def test_groups_have_a_mean_a_band_and_their_diverged_seed_in_view(lab, page):
    write_seeds(lab)
    visit(lab, page)
    page.get_by_label("Group by").select_option("lr")
    first, second = page.locator(ROWS).nth(0), page.locator(ROWS).nth(1)
    expect(first).to_contain_text(re.compile(r"lr=0\.1.*3.*10 ± 2.*60 to 100"))
    expect(second).to_contain_text(re.compile(r"lr=0\.2.*2 of 3.*1 diverged.*2 ± 1\.41"))
    expect(page.locator(".legend li")).to_have_count(2)
    loss = Chart(page, "loss")
    expect(loss.notes).to_contain_text("NaN in b2 (diverged) at step 80 (21 values in all)")
    expect(loss.notes).to_contain_text("Dashed where not all")
    assert loss.ink(30, 10) and loss.ink(30, 11.5) and not loss.ink(30, 6.5)
    # The longer seeds go on alone, and the one that ended is not carried on.
    assert loss.ink(90, 8) and not loss.ink(90, 11.5) and loss.ink(30, 5)
    page.mouse.move(*loss.on_screen(70, 9))
    assert tooltip(page) == [
        ["lr=0.1 (n=3)", "9 ± 1.41", "70", "2 of 3"],
        ["b2 (diverged)", "5", "70", ""],
        ["lr=0.2 (n=2)", "2 ± 1.41", "70", ""],
    ]
    second.get_by_role("checkbox").uncheck()
    expect(page.locator("#runs .count")).to_have_text("3 of 6 runs picked")


def test_a_chart_is_saved_as_a_figure_and_its_csv_describes_the_runs(lab, page):
    write_seeds(lab)
    visit(lab, page, group="lr")
    expect(Chart(page, "loss").notes).to_contain_text("diverged")
    figure = saved(page, "Save as SVG for loss")
    root = ElementTree.parse(figure.path()).getroot()
    assert (figure.suggested_filename, root.get("width")) == ("loss.svg", "3.5in")
    points = float(root.get("font-size")) * 3.5 * 72 / float(root.get("viewBox").split()[2])
    assert points >= 7.99
    texts = {text.text for text in root.iter(f"{SVG}text")}
    assert texts >= {"Step", "loss", "0", "100", "lr=0.1 (n=3)", "lr=0.2 (n=2)", "b2 (diverged)"}
    assert sum(path.get("opacity") == "0.18" for path in root.iter(f"{SVG}path")) == 2
    picture = saved(page, "Save as PNG for loss").path().read_bytes()
    assert picture[1:4] == b"PNG" and struct.unpack(">I", picture[16:20])[0] >= 3.5 * 300

    rows = list(csv.DictReader(saved(page, "Download loss").path().read_text().splitlines()))
    described = {"name": "a0", "params/lr": "0.1", "params/seed": "0", "loss": "8"}
    assert len(rows) == 5 * 101 + 61 and rows[0].items() >= described.items()


def test_time_as_x_is_in_the_csv_and_rows_without_a_time_are_not_at_zero(lab, page):
    path = write(lab, "live", "step,loss\n1,9\n2,8\n")
    visit(lab, page, run="live", x="time")
    for step in (3, 4, 5):
        with path.open("a") as out:
            out.write(f"{step},{step}\n")
        expect(page.locator(f"{ROWS} [data-key=round]")).to_have_text(str(step))
    loss = Chart(page, "loss")
    expect(loss.notes).to_contain_text("Values without a time are left out of live")
    eventually(lambda: loss.ticks("y")[-1][0] == 5)
    rows = csv.DictReader(saved(page, "Download loss").path().read_text().splitlines())
    seconds = [row["seconds"] for row in rows]
    assert seconds[:3] == ["", "", "0"] and 0 < float(seconds[3]) < float(seconds[4])


def test_two_metrics_share_a_chart_and_y_zooms(lab, page):
    write_run(lab, "keras", lambda step: 2 - step / 100, metric="val_loss", lr=1)
    write_run(lab, "trainer", lambda step: 3 - step / 100, metric="eval_loss", lr=2)
    write_run(lab, "wild", lambda step: 2 + 1.3**step, metric="val_loss", lr=3)
    visit(lab, page, run=["keras", "trainer", "wild"])
    page.get_by_label("More metrics and y range for val_loss").click()
    page.get_by_label("Add a metric to val_loss").select_option("eval_loss")
    expect(page.locator(".chart h4")).to_have_text(["val_loss, eval_loss"])
    chart = Chart(page, "val_loss")
    assert chart.ticks("y")[-1][0] > 1e10
    page.get_by_text("Clip outliers").click()
    assert chart.ticks("y")[-1][0] < 4 and chart.ink(50, 1.5) and chart.ink(50, 2.5)

    page.mouse.move(*chart.on_screen(50, 2.8))
    page.mouse.down()
    page.mouse.move(*chart.on_screen(50, 2.0))
    page.mouse.up()
    assert all(1.9 < tick < 2.9 for tick, _ in chart.ticks("y")) and chart.labels("x")[0] == "0"
    page.get_by_label("y to for val_loss").fill("10")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("%2C10%5D"))
    page.reload()
    assert chart.ticks("y")[-1][0] == 10
    page.get_by_text("Reset zoom").click()
    assert chart.ticks("y")[0][0] <= 1


def test_the_tooltip_has_the_values_of_one_step_and_no_run_that_had_ended(lab, page):
    def loss(run, step):
        return round(0.5 + math.sin(step * (run + 1)) / 5, 4)

    for run in range(20):
        steps = range(2000 if run == 0 else 10_000)
        write_run(lab, f"r{run}", lambda step, run=run: loss(run, step), steps, seed=run)
    visit(lab, page, run=[f"r{run}" for run in range(20)])
    page.mouse.move(*Chart(page, "loss").on_screen(7000, 0.69))
    rows = tooltip(page)
    (step,) = {int(row[2].replace(",", "")) for row in rows}
    assert {row[0]: float(row[1]) for row in rows} == {f"r{n}": loss(n, step) for n in range(1, 20)}
    expect(page.locator("#tooltip")).to_contain_text("1 had ended")


def test_a_fresh_sweep_opens_on_its_best_and_its_link_keeps_them_and_their_colours(lab, page):
    for number in range(12):
        write_run(lab, f"run{number:02}", lambda _, number=number: 20 - number, seed=number)
    url = visit(lab, page)
    best = [f"run{number:02}" for number in range(11, 3, -1)]
    legend = page.locator(".legend li")
    expect(legend).to_have_text(best)
    page.wait_for_url(re.compile("colours="))
    link, before = page.url, colours(page)
    write_run(lab, "newer", lambda _: 0.5, seed=99)
    expect(legend.first).to_have_text("newer")
    page.reload()
    write_run(lab, "newest", lambda _: 0.1, seed=100)
    expect(legend.first).to_have_text("newest")

    page.get_by_text("Pick all").click()
    expect(page.locator("#runs .count")).to_contain_text("14 of 14")
    page.goto(link)
    expect(legend).to_have_text(best)
    eventually(lambda: colours(page) == before)

    # Whatever colours a link asks for, three runs get three hues that lie far apart.
    page.goto(f"{url}/#run=run00&run=run01&run=run02&colours=0.8.13")
    expect(legend).to_have_count(3)
    eventually(lambda: colours(page) == before[:3])


def test_back_undoes_a_pick_and_hidden_or_deleted_runs_are_told(lab, page):
    names = [f"a_fairly_long_name_of_run_{number}" for number in range(40)]
    for number, name in enumerate(names):
        write_run(lab, name, lambda _, number=number: number, range(3), seed=number)
    visit(lab, page, run=names[:2])
    count, legend = page.locator("#runs .count"), page.locator(".legend")
    page.get_by_text("Pick all").click()
    expect(count).to_contain_text("40 of 40")
    more = legend.get_by_role("button")
    assert int(more.inner_text().split()[0]) + legend.locator("li").count() == 40
    more.click()
    expect(legend.locator("li")).to_have_count(40)
    page.go_back()
    expect(count).to_contain_text("2 of 40")
    shutil.rmtree(lab.folder / "runs" / names[1])
    expect(page.locator("#problems")).to_contain_text(f"{names[1]}. It was deleted")
    page.get_by_text("Forget").click()
    expect(count).to_contain_text("1 of 39")


def test_a_search_takes_metrics_and_hints_and_the_charts_are_a_few_tabs_away(lab, page):
    for number in range(50):
        write_run(lab, f"r{number}", lambda _, n=number: n, range(number + 2), lr=number / 1000)
    visit(lab, page)
    plot = page.locator(".plot")
    expect(plot).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(plot).to_be_focused()
    page.get_by_label("Search runs").focus()
    for _ in range(40):
        page.keyboard.press("Tab")
        if plot.evaluate("plot => plot === document.activeElement"):
            break
    expect(plot).to_be_focused()
    for search, count in [("loss<3", 3), ("lr < 0.01", 10), ("step>45", 5), ("rate<1", 0)]:
        page.get_by_label("Search runs").fill(search)
        expect(page.locator(ROWS)).to_have_count(count)
    expect(page.locator("#runs .hint")).to_contain_text("No run has a hyperparameter or a metric")


def test_a_first_tap_keeps_the_tooltip_on_a_phones_screen(lab, browser):
    for number in range(4):
        name = f"{'shared_start_' * 4}{number}{'_shared_end' * 4}"
        write_run(lab, name, lambda _, number=number: number, seed=number)
    phone = browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True)
    page = phone.new_page()
    visit(lab, page)
    page.touchscreen.tap(*Chart(page, "loss").on_screen(80, 1))
    expect(page.locator("#tooltip")).to_be_in_viewport(ratio=1)
    assert len({row[0] for row in tooltip(page)}) == 4
    phone.close()
