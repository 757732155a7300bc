"""From a slow node to `swarmscope why`, through the shipped rules on a real Prometheus."""

import json
import subprocess
import time

import dashboards
import pytest
from cluster import GPUS, HOT, WATTS, causes, node, why
from harness import BINARY, CURRENT_BIN, eventually, get, parse_metrics, settles

# Node 1's exporter is restarted, and node 3 has none.
NAMES = ["node-0", "NODE-1", "Node-2.Lab.example"]
DURATIONS = "swarmscope_round_duration_seconds"


@pytest.mark.long
@pytest.mark.timed
def test_the_slow_node_its_cause_and_the_energy_are_named(lab):
    nodes = [node(lab, name, state=HOT if "2" in name else "") for name in NAMES]
    restarted = lab.processes[1]
    folder = lab.shipped_prometheus_folder()
    # The same exporter under a second address must not double its GPUs.
    targets = [*nodes, nodes[0].replace("127.0.0.1", "localhost")]
    (folder / "targets/nodes.json").write_text(json.dumps([{"targets": targets}]))
    prometheus = lab.prometheus(folder, program=CURRENT_BIN / "prometheus")
    eventually(lambda: sum(prometheus.table("up", "instance").values()) == 4)

    address, truth = lab.manager("--rounds 0 --live-rounds 300 --round-seconds 4 --straggler 2")
    lab.swarmscope("--manta.address", address, port=21900)
    hub = lab.processes[-1]
    settles(lambda: causes(prometheus) == {"node-2": ["gpu_thermal"]}, seconds=60)
    restarted.kill()
    restarted.wait()
    node(lab, NAMES[1], port=nodes[1].split(":")[1])
    eventually(lambda: why(prometheus, "--format=json")["timed_rounds"] >= 9)

    account, read_at = why(prometheus, "--format=json"), time.time()
    seconds = read_at - truth()["rounds"][0]["started_at"]
    (straggler,) = account["stragglers"]
    assert (account["run"], straggler["participant"]) == (truth()["swarm_id"], truth()["straggler"])
    # The others finish at 30, 32.5 and 37.5% of a round, and the straggler at 85%.
    assert straggler["lag_seconds"] == pytest.approx(0.5 * 4, abs=0.01)
    assert account["wait_seconds"] == pytest.approx(account["timed_rounds"] * 0.525 * 4, rel=0.12)
    assert account["gpu_energy_joules"] == pytest.approx(3 * GPUS * WATTS * seconds, rel=0.1)
    assert account["gpu_energy_joules_per_round"] == pytest.approx(3 * GPUS * WATTS * 4, rel=0.1)
    assert account["gpu_hours"] * 3600 == pytest.approx(3 * GPUS * seconds, rel=0.1)
    assert account["waiting_gpu_hours"] / account["gpu_hours"] == pytest.approx(0.33, abs=0.06)
    assert (account["participants"], account["unmatched_participants"]) == (4, 1)
    text = why(prometheus, "--run", "fl_mnist")
    assert "node-2 finished 2.00 s behind" in text and "slowed by heat" in text
    row = dashboards.row("run", "Why is it slow?")
    assert dashboards.empty_queries(prometheus, row, run=account["run"]) == []
    (alert,) = (a for a in prometheus.api("alerts")["alerts"] if "cause" in a["labels"])
    assert alert["annotations"]["summary"].startswith("node-2 keeps holding up")

    # The live figure ends in an estimate, so the rules must first have counted a round beyond it.
    counted = "swarmscope:run:counted_timestamp_seconds"
    eventually(lambda: prometheus.table(f"{counted} > {read_at + 4}"))
    hub.kill()
    eventually(lambda: not prometheus.table("swarmscope:straggler:cause", "run"))
    assert causes(prometheus) == {"node-2": ["gpu_thermal"]}
    assert why(prometheus, "--format=json")["gpu_energy_joules"] >= account["gpu_energy_joules"]


@pytest.mark.parametrize("flags", ["", "--latest-statuses-only"])
@pytest.mark.timed
def test_the_counters_miss_no_round_that_is_faster_than_the_polls(lab, flags):
    schedule = "--rounds 0 --live-rounds 900 --round-seconds 0.4 --straggler 1"
    address, truth = lab.manager(f"{schedule} {flags}")
    url = lab.swarmscope("--manta.address", address)

    def counts(least):
        series = parse_metrics(get(f"{url}/metrics"))[0]
        own = frozenset({("run", truth()["swarm_id"]), ("participant", truth()["straggler"])})
        last = series.get(("swarmscope_participant_finished_last_total", own), 0)
        ended = [int(dict(key[1])["round"]) for key in series if key[0] == DURATIONS]
        is_ready = last >= least and ("swarmscope_straggler_lag_seconds", own) in series
        return is_ready and (last, max(ended))

    first = eventually(lambda: counts(5))
    later = eventually(lambda: counts(first[0] + 20))
    # A round's finishes are compared shortly before it ends.
    assert later[0] - first[0] == pytest.approx(later[1] - first[1], abs=1)


def test_a_prometheus_without_the_rules_gets_the_remedy(lab):
    (lab.folder / "prometheus.yml").write_text("")
    command = [BINARY, "why", "--prometheus.address", lab.prometheus(lab.folder).url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "add prometheus/rules/why.yml" in done.stderr
