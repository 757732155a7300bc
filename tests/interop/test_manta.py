"""swarmscope between a manager on Manta's own server classes and a real Prometheus."""

import re
import subprocess

import pytest
from harness import ROOT, eventually, eventually_passes, get, parse_metrics, wait_until_up

METRICS = ("loss", "val_loss", "val_acc")
# The figures of Manta's "Collect your results" tutorial.
TUTORIAL_ROUNDS = {
    0: (2.191565, 2.195249, 0.389),
    1: (1.797617, 1.797839, 0.529),
    2: (1.066547, 1.029428, 0.7437),
    3: (0.766294, 0.679413, 0.7988),
    4: (0.666064, 0.56257, 0.8276),
    13: (0.42975, 0.365476, 0.8863),
    14: (0.418534, 0.35849, 0.8883),
    15: (0.408234, 0.351929, 0.8907),
    16: (0.400571, 0.346585, 0.892),
    17: (0.393336, 0.340408, 0.8946),
}
TUTORIAL_NODES = {
    ("8dd4359ecae049ac8bbbd06752d08d00", "node-0", "idle"),
    ("48d3d2e1542f4e4c85693ad824646d00", "node-1", "idle"),
    ("fc65ed7e460d46438c72f843ba2a3000", "node-2", "scheduler"),
    ("c0806bf0992745eebf02a60d1e9d8900", "node-3", "idle"),
}
NODE_TABLE = (
    "swarmscope_participant_task"
    " * on (participant) group_left (hostname) swarmscope_participant_info"
)


def scraped(url, name, *labels):
    series, _ = parse_metrics(get(f"{url}/metrics"))
    rows = ((dict(pairs), value) for (own, pairs), value in series.items() if own == name)
    return {tuple(row[label] for label in labels): value for row, value in rows}


def follow(lab, address, **options):
    url = lab.swarmscope("--manta.address", address, **options)
    wait_until_up(url, "manta")
    return url


def true_curves(truth):
    rounds = truth()["rounds"]
    return {(str(r["round"]), key): mean for r in rounds for key, mean in r["mean"].items()}


def assert_curves_match(url, truth):
    curves = scraped(url, "swarmscope_round_value", "round", "metric")
    assert curves == pytest.approx(true_curves(truth), rel=1e-12)


def test_prometheus_finds_the_exporter_by_file_sd_and_returns_the_tutorials_tables(lab):
    address, _ = lab.manager()
    follow(lab, address, port=21900)
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())

    rounds = eventually(lambda: prometheus.table("swarmscope_round_value", "round", "metric"))
    assert len(rounds) == 18 * 3
    for number, means in TUTORIAL_ROUNDS.items():
        assert [rounds[str(number), key] for key in METRICS] == pytest.approx(means, rel=1e-12)
    nodes = eventually(lambda: prometheus.table(NODE_TABLE, "participant", "hostname", "task"))
    assert set(nodes) == TUTORIAL_NODES
    (target,) = prometheus.api("targets")["activeTargets"]
    assert target["discoveredLabels"]["__meta_filepath"].endswith("targets/nodes.yml")
    assert (target["health"], target["labels"]["job"]) == ("up", "swarmscope")


def test_split_results_are_joined_and_weights_are_never_sent(lab):
    address, truth = lab.manager("--chunk-bytes 7 --interleave --extra-weights-mb 1")
    url = lab.swarmscope("--manta.address", address)
    eventually_passes(assert_curves_match, url, truth)
    eventually(lambda: truth()["tag_bytes"]["metrics"])
    assert truth()["tag_bytes"]["model_params"] == 0
    assert "DECOY" not in get(f"{url}/metrics")


@pytest.mark.timed
def test_fast_live_rounds_all_appear_and_each_result_is_sent_about_once(lab):
    address, truth = lab.manager("--rounds 100 --live-rounds 100 --round-seconds 0.05")
    url = lab.swarmscope("--manta.address", address)
    eventually(lambda: len(true_curves(truth)) == 200 * 3)
    eventually_passes(assert_curves_match, url, truth)
    calls = truth()["rpc"]["/core.user_services.SwarmManagement/SelectResults"]["calls"]
    # A second read is the cure for a result written just as the live stream opened.
    assert calls <= 2


@pytest.mark.parametrize("statuses", ["", "--latest-statuses-only"])
@pytest.mark.timed
def test_the_straggler_and_the_round_time_are_found(lab, statuses):
    address, truth = lab.manager(f"--live-rounds 60 --round-seconds 1.5 --straggler 1 {statuses}")
    url = lab.swarmscope("--manta.address", address)

    def check():
        lags = scraped(url, "swarmscope_participant_lag_seconds", "participant")
        # The straggler reports at 85% of a round, and the median node at 36.25%.
        assert lags.get((truth()["straggler"],)) == pytest.approx(0.4875 * 1.5, abs=0.1)
        assert sorted(lags.values())[-2] < 0.1
        assert scraped(url, "swarmscope_run_round_duration_seconds").get(()) == pytest.approx(
            1.5, abs=0.1
        )

    eventually_passes(check)


def test_a_long_history_arrives_whole(lab):
    address, truth = lab.manager("--nodes 100 --rounds 200")
    url = follow(lab, address)
    eventually_passes(assert_curves_match, url, truth)
    assert scraped(url, "swarmscope_source_errors_total", "source")["manta",] == 0


def test_promtool_accepts_the_metrics_and_the_config(lab):
    address, _ = lab.manager()
    faults = "[gpu 3]\nfault = gpu_lost\n[gpu 4]\nxid = 79\nmig_mode = 1\nmig = 1:0:9:1\nfans = 1\n"
    url = follow(lab, address, env=lab.gpus(faults))
    eventually(lambda: scraped(url, "swarmscope_gpu_xid_errors_total"))
    text = get(f"{url}/metrics")
    assert "swarmscope_round_value" in text

    def lint(metrics):
        command = ["promtool", "check", "metrics"]
        return subprocess.run(command, input=metrics, capture_output=True, text=True)

    # node_exporter's own names, such as node_memory_MemTotal_bytes, break promtool's rules.
    inherited = r"node_(memory|netstat|entropy)_\w+"
    complaints = lint(text).stderr.splitlines()
    assert all(
        re.fullmatch(rf"{inherited} .*(snake_case|base unit).*", line) for line in complaints
    )
    rest = lint("".join(line for line in text.splitlines(True) if not re.search(inherited, line)))
    assert (rest.returncode, rest.stderr) == (0, "")
    subprocess.run(["promtool", "check", "config", ROOT / "prometheus/prometheus.yml"], check=True)
