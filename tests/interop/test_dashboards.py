"""Every dashboard query and alert rule, on a real Prometheus fed by the exporter."""

import http.server
import json
import subprocess
import sys
import threading

import dashboards
import pytest
from dashboards import NAMES
from harness import CURRENT_BIN, ROOT, eventually, eventually_passes, free_port

EVERY_KIND_OF_GPU = """
[gpu 2]
fans = 2
xid = 31
pcie_replays = 4
[gpu 3]
fault = gpu_lost
[gpu 4]
mig_mode = 1
mig = 1:0:4000:100
"""
# test_why.py and test_ranks_rules.py fill these.
ELSEWHERE = dashboards.row("run", "Why is it slow?") + dashboards.row("run", "Ranks")
# And test_gpus.py this one.
ELSEWHERE += dashboards.titled("gpus", "Power rails")
HOST = ROOT / "tests/fixtures/host"


FLOWER_RUN = "13447648259517817294"


class RecordedSuperLink(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = self.path.rsplit("/", 1)[1]
        name = "deploy-legacy-tap.stream-logs.bin" if call == "stream-logs" else f"{call}.pb"
        self.send_response(200)
        self.end_headers()
        self.wfile.write((ROOT / "tests/fixtures/flower" / name).read_bytes())


def serve_recorded_superlink():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), RecordedSuperLink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"


def serve_recorded_ray(lab, folder):
    site, port = lab.folder / "ray", free_port()
    site.mkdir()
    recordings = sorted((ROOT / "tests/fixtures/ray").glob("*.prom"))
    (site / "metrics").write_text("".join(file.read_text() for file in recordings))
    lab.start(sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", site, port)
    group = {"labels": {"job": "ray"}, "targets": [f"127.0.0.1:{port}"]}
    (folder / "targets/ray.json").write_text(json.dumps([group]))


def test_every_query_has_data_and_the_run_dashboard_outlives_the_run(lab):
    address, truth = lab.manager("--rounds 120 --live-rounds 300 --straggler 1 --failures")
    too_many = ", ".join(f"{pid}:1" for pid in range(9_000_000, 9_000_040))
    lab.swarmscope(
        *("--manta.address", address, "--path.sysfs", HOST / "sys", "--path.procfs", HOST / "proc"),
        *("--flower.address", serve_recorded_superlink()),
        port=21900,
        env=lab.gpus(f"{EVERY_KIND_OF_GPU}[gpu 5]\nprocs = {too_many}\n"),
    )
    exporter = lab.processes[-1]
    folder = lab.shipped_prometheus_folder()
    serve_recorded_ray(lab, folder)
    prometheus = lab.prometheus(folder)
    run = truth()["swarm_id"]
    both_runs = f"{run}|{FLOWER_RUN}"

    def all_filled():
        # test_batch.py fills the Batch dashboard, and test_jobs.py the Jobs dashboard.
        chosen = [p for name in set(NAMES) - {"batch", "jobs"} for p in dashboards.panels(name)]
        chosen = [panel for panel in chosen if panel not in ELSEWHERE]
        # Ray's recording has no node pending.
        empty = dashboards.empty_queries(prometheus, chosen, run=both_runs)
        assert [name for name in empty if not name.endswith("With pending nodes")] == []

    eventually_passes(all_filled, seconds=60)
    (per_host,) = dashboards.panels("ganglia")[-1]["targets"]
    for show in dashboards.load("ganglia")["templating"]["list"][-1]["options"]:
        assert len(dashboards.answer(prometheus, per_host, show=show["value"])) == 1
    assert list(dashboards.options(prometheus, "host", "instance")) == ["127.0.0.1:21900"]
    assert len(dashboards.options(prometheus, "ray", "SessionName")) == 1
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    alerts = {alert["labels"]["alertname"] for alert in prometheus.api("alerts")["alerts"]}
    assert {"GpuLost", "GpuXidError"} <= alerts

    exporter.kill()
    eventually(lambda: not prometheus.table("swarmscope_round_value", "round"))
    assert dashboards.options(prometheus, "run", "run")[run] == f"fl_mnist · {run[:8]}"
    assert "val_acc" in dashboards.options(prometheus, "run", "metric", run=run)
    # This one describes the present, which an exporter that has gone cannot vouch for.
    chosen = [panel for panel in dashboards.panels("run") if panel not in ELSEWHERE]
    empty = dashboards.empty_queries(prometheus, chosen, run=both_runs)
    assert [name.split(":")[0] for name in empty] == ["Offline participants"]
    trends = [p["targets"][0] for p in dashboards.panels("run") if p["type"] == "trend"]
    answers = {t["expr"]: dashboards.answer(prometheus, t, run=both_runs) for t in trends}
    rows = [row for row in answers[trends[0]["expr"]] if not row["metric"]["line"].endswith(")")]
    curve = {int(row["metric"]["round"]): row["value"][1] for row in rows}
    assert len(curve) >= 120 and float(curve[17]) == pytest.approx(0.393336)
    assert dashboards.grafana_problems(lab, dashboards.load("run"), answers) == ""


def test_the_curve_shows_a_spike_a_nan_and_a_partial_round(lab):
    unusual = {333: "50", 777: "nan"}
    rows = "".join(f"{step},{unusual.get(step, 1)}\n" for step in range(1000))
    (lab.folder / "long.csv").write_text(f"step,loss\n{rows}")
    counts = enumerate([4, 2, 4, 4, 3])
    rows = "".join(f"{step},{who},{step}\n" for step, count in counts for who in range(count))
    (lab.folder / "fl.csv").write_text(f"round,client,loss\n{rows}")
    files = (f"--rounds.file={lab.folder / name}" for name in ("long.csv", "fl.csv"))
    folder = lab.shipped_prometheus_folder()
    group = {"targets": [lab.swarmscope(*files).removeprefix("http://")]}
    (folder / "targets/own.json").write_text(json.dumps([group]))
    prometheus = lab.prometheus(folder)
    eventually(lambda: len(prometheus.table("swarmscope_run_round", "run")) == 2, seconds=60)
    target = next(p["targets"][0] for p in dashboards.panels("run") if p["type"] == "trend")

    def lines(run):
        found = {}
        for row in dashboards.answer(prometheus, target, run=run):
            mark = row["metric"]["line"].partition("(")[2].removesuffix(")")
            found.setdefault(mark, {})[int(row["metric"]["round"])] = float(row["value"][1])
        return found

    long = lines("long.*")
    assert (long["highest"][332], long["NaN or Inf"], max(long[""].values())) == (50, {777: 50}, 1)
    whole = {step: step for step in range(4)}
    assert lines("fl.*") == {"": whole, "partial": {1: 1}, "partial: 3 of 4": {4: 4}}


@pytest.mark.parametrize("name", [name for name in NAMES if name != "run"])
def test_the_json_passes_grafanas_own_types(lab, name):
    assert dashboards.grafana_problems(lab, dashboards.load(name), {}) == ""


def test_the_grafana_check_catches_a_wrong_option(lab):
    dashboard = dashboards.load("host")
    dashboard["panels"][1]["options"]["textMode"] = "names"
    assert "names" in dashboards.grafana_problems(lab, dashboard, {})


@pytest.mark.timed
def test_graphs_have_few_lines_with_200_nodes_and_a_dead_one_keeps_its_tile(lab):
    state = "[system]\ncount = 2\n"
    target = lab.swarmscope(env=lab.gpus(state)).removeprefix("http://")
    groups = [{"labels": {"instance": f"node{n}"}, "targets": [target]} for n in range(200)]
    folder = lab.shipped_prometheus_folder(seconds=5)
    (folder / "targets/many.json").write_text(json.dumps(groups))
    prometheus = lab.prometheus(folder)
    eventually(lambda: len(prometheus.table("rate(node_forks_total[20s])", "instance")) == 200)

    for name in ("ray", "gpus", "ganglia"):
        for panel in dashboards.panels(name):
            if panel["type"] == "timeseries" and "repeat" not in panel:
                lines = [len(dashboards.answer(prometheus, t)) for t in panel["targets"]]
                assert max(lines) <= 10, panel["title"]
    (grid,) = (p for p in dashboards.panels("ganglia") if p["title"] == "Load per CPU")
    tiles = prometheus.table(dashboards.expand(grid["targets"][0]["expr"], {}), "instance")
    # The starter target, where nothing listens in this test.
    assert (len(tiles), tiles["127.0.0.1:21900"]) == (201, -1)


@pytest.mark.parametrize("promtool", ["promtool", CURRENT_BIN / "promtool"], ids=["2", "3"])
def test_the_alert_rules_pass_their_promtool_cases(promtool):
    cases = sorted((ROOT / "prometheus/tests").glob("*.yml"))
    subprocess.run([promtool, "test", "rules", *cases], check=True)


def test_prometheus_reads_the_hubs_targets_from_the_file_and_from_the_route(lab):
    folder = lab.shipped_prometheus_folder()
    in_file, by_route = (lab.swarmscope().removeprefix("http://") for _ in range(2))
    lab.swarmscope("--sd.targets", in_file, "--sd.file", folder / "targets/hub.json")
    lab.swarmscope("--sd.targets", f"{by_route},127.0.0.1", port=21900)
    prometheus = lab.prometheus(folder)
    expected = dict.fromkeys([in_file, by_route, "127.0.0.1:21900"], 1)
    eventually(lambda: prometheus.table('up{job="swarmscope"}', "instance") == expected)
    assert len(prometheus.api("targets")["activeTargets"]) == 3
