"""The right client and cause for each trouble that is planted in a real Flower run."""

import json

import dashboards
import pytest
from flower_lab import Flower
from flower_troubles import (
    CASES,
    RECORDINGS,
    answer,
    check_findings,
    check_live,
    check_times,
    read_truth,
    run_live,
)
from harness import eventually, eventually_passes, get


@pytest.mark.parametrize("name", CASES)
def test_a_recorded_run_gives_the_right_client_cause_and_times(name):
    source, truth = ["--flower.log", RECORDINGS / f"{name}.log"], RECORDINGS / f"{name}.jsonl"
    check_findings(name, answer("why", *source), read_truth(truth))
    check_times(name, answer("rounds", *source, "--participants"), read_truth(truth))


# Ray crashes unless its agent has started within 15 s.
@pytest.mark.alone
def test_live_simulations_give_the_right_client_cause_and_times(lab):
    flower = Flower(lab, simulation=True, app="flower_troubles")
    for name in ("simulation-queue-more-data", "simulation-compute-secagg"):
        check_live(name, *run_live(lab, name, flower))


# The clients' times are compared with the planted ones, and a wait for a CPU would add to them.
@pytest.mark.alone
def test_a_live_slow_uplink_is_named_by_why_the_alert_and_the_dashboard(lab):
    name, folder = "nodes-upload-legacy", lab.shipped_prometheus_folder()
    prometheus = lab.prometheus(folder)
    url, run, truth = run_live(lab, name, port=21900)
    check_live(name, url, run, truth)

    def from_prometheus():
        why = answer("why", "--prometheus.address", prometheus.url)
        assert why["has_ended"]
        check_findings(name, why, truth)
        assert why["findings"] == json.loads(get(f"{url}/api/v1/why?run={run}"))["findings"]

    eventually_passes(from_prometheus)
    alerts = prometheus.table('last_over_time(ALERTS{alertname="Straggler"}[1h])', "name", "cause")
    assert list(alerts) == [("partition-0", "upload")]
    row = dashboards.row("run", "Participants' time and values")
    assert dashboards.empty_queries(prometheus, row, run=run, metric="train/loss") == []

    # Prometheus still tells it once the exporter has gone.
    lab.exporters[0].kill()
    eventually(lambda: not prometheus.table("swarmscope_run_info", "run"))
    check_findings(name, answer("why", "--prometheus.address", prometheus.url), truth)
