"""The dashboards before there is anything to show, and the choices that their variables offer."""

import json

import dashboards
from harness import eventually


def test_with_no_data_each_panel_shows_its_own_text_and_no_cell_does(lab):
    (lab.folder / "prometheus.yml").write_text("")
    prometheus = lab.prometheus(lab.folder)
    assert list(dashboards.options(prometheus, "run", "metric", run="()")) == ["loss"]
    panels = [panel for name in dashboards.NAMES for panel in dashboards.panels(name)]
    answers = {
        target["expr"]: dashboards.whole_answer(prometheus, target, run="()", host="")
        for panel in panels
        for target in panel["targets"]
    }
    done = dashboards.run_script(lab, "empty.cjs", panels, answers)
    assert done.returncode == 0, done.stderr
    for panel, shown in zip(panels, json.loads(done.stdout), strict=True):
        assert shown["message"] == panel["fieldConfig"]["defaults"]["noValue"], panel["title"]
        assert panel["type"] == "stat" or shown["gaps"] == ["–", "–"], panel["title"]


def test_a_loss_comes_first_and_a_host_may_have_an_ipv6_address(lab):
    (lab.folder / "a.csv").write_text("step,accuracy,loss,a/Loss\n1,1,1,1\n")
    target = lab.swarmscope(f"--rounds.file={lab.folder}/a.csv").removeprefix("http://")
    nodes = ["[fd00::1]:21900", "other:21900"]
    groups = [{"labels": {"instance": node}, "targets": [target]} for node in nodes]
    folder = lab.shipped_prometheus_folder()
    (folder / "targets/own.json").write_text(json.dumps(groups))
    prometheus = lab.prometheus(folder)
    eventually(lambda: len(prometheus.table("swarmscope_run_round", "instance")) == 2)

    texts = dashboards.options(prometheus, "run", "metric", run=".+")
    assert sorted(texts, key=texts.get) == ["loss", "a/Loss", "accuracy"]
    assert list(dashboards.options(prometheus, "host", "host")) == nodes
    assert list(dashboards.options(prometheus, "host", "host", instance=nodes[1])) == nodes[1:]
    (memory,) = dashboards.titled("host", "RAM")[0]["targets"]
    rows = eventually(lambda: dashboards.answer(prometheus, memory, host=nodes[0]))
    assert [row["metric"]["instance"] for row in rows] == nodes[:1]
