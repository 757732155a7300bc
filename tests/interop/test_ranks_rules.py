"""A real torchrun job on two nodes with an exporter each, and a Prometheus that joins them."""

import json
import re
import subprocess

import dashboards
import pytest
from cluster import named, node, why
from harness import BINARY, RIGS, ROOT, eventually, free_port, hurry, settles

TORCHRUN = ROOT / "target/interop/torch/bin/torchrun"
PATIENCE = ("--ranks.hang-after", "3s")
DELAY = 0.4


def start_node(lab, number, master_port, hang_file):
    """Returns its job's process, and its exporter's address."""
    hostname = f"node-{number}"
    folder = ("--ranks.dir", lab.folder / "ranks" / hostname)
    folder[1].mkdir(parents=True)
    launch = f"--nnodes 2 --node-rank {number} --master-addr 127.0.0.1 --master-port {master_port}"
    job = f"--steps 5000 --fault data --rank 1 --delay {DELAY} --hang-while {hang_file}"
    launcher = lab.start(
        *(*named(hostname), BINARY, "exec", *folder, "--"),
        *(TORCHRUN, *launch.split(), RIGS / "ddp_job.py", *job.split()),
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )
    return launcher, node(lab, hostname, *folder, *PATIENCE)


def why_from_files(lab, run):
    """Links both nodes' files into one folder, as a shared filesystem would have them."""
    shared = lab.folder / "shared"
    (shared / run).mkdir(parents=True, exist_ok=True)
    for file in (lab.folder / "ranks").glob(f"*/{run}/*"):
        (shared / run / file.name).unlink(missing_ok=True)
        (shared / run / file.name).hardlink_to(file)
    command = [BINARY, "why", "--ranks.dir", shared, *PATIENCE, "--format=json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def stragglers(account):
    return [
        (one["participant"], one["hostname"], one["causes"][0], one["lag_seconds"])
        for one in account["stragglers"]
    ]


def worst(account):
    first = account["findings"][:1]
    return account["verdict"], *(one[key] for one in first for key in ("cause", "participants"))


def firing(prometheus):
    """The alerts about runs, as {name: labels}."""
    alerts = [one for one in prometheus.api("alerts")["alerts"] if "run" in one["labels"]]
    labels = [one["labels"] for one in alerts if one["state"] == "firing"]
    by_name = {one["alertname"]: one for one in labels}
    assert len(by_name) == len(labels), labels
    return by_name


@pytest.mark.long
def test_the_rules_and_why_name_the_same_slow_rank_and_then_the_same_hang(lab):
    hang_file, port = lab.folder / "hang", free_port()
    launchers, targets = zip(*(start_node(lab, n, port, hang_file) for n in (0, 1)), strict=True)
    folder = lab.shipped_prometheus_folder()
    hurry(folder / "rules/ranks.yml", 3)
    # The second node is scraped twice.
    groups = [{"targets": targets}, {"labels": {"instance": "again"}, "targets": targets[1:]}]
    (folder / "targets/job.json").write_text(json.dumps(groups))
    prometheus = lab.prometheus(folder)

    alert = settles(lambda: firing(prometheus).get("RankStraggler"), seconds=300)
    assert (alert["rank"], alert["hostname"], alert["cause"]) == ("1", "node-1", "data_loading")
    run = alert["run"]
    accounts = (lambda: why_from_files(lab, run), lambda: why(prometheus, "--format=json"))
    expected = [("1", "node-1", "data_loading", pytest.approx(DELAY, rel=0.3))]
    for account in accounts:
        settles(lambda account=account: stragglers(account()) == expected)
        settles(lambda account=account: worst(account()) == ("slow", "data_loading", ["1"]))
    settles(lambda: "Rank 1 on node-1 is slow in loading data" in why(prometheus))

    # The panels of a step's time go empty soon after the steps stop, so they are checked first.
    row = dashboards.row("run", "Ranks") + dashboards.titled("run", "Stragglers")
    of_hangs = dashboards.titled("run", "Hang", "Stalled ranks", "Where stalled ranks stand")
    of_steps = [panel for panel in row if panel not in of_hangs]
    eventually(lambda: dashboards.empty_queries(prometheus, of_steps, run=run) == [])

    hang_file.touch()
    alert = settles(lambda: firing(prometheus).get("RunHung"))
    assert (alert["rank"], alert["hostname"], alert["cause"]) == ("1", "node-1", "stuck")
    assert re.search(r"ddp_job\.py:\d+ in between_steps", alert["line"])
    for account in accounts:
        hang = settles(lambda account=account: account()["hang"])
        assert hang["participants"] == ["1"] and "between_steps" in hang["line"]
        settles(lambda account=account: worst(account()) == ("hung", "stuck", ["1"]))
    settles(lambda: set(firing(prometheus)) == {"RunHung"})

    eventually(lambda: dashboards.empty_queries(prometheus, of_hangs, run=run) == [])
    for panel in dashboards.panels("run"):
        for target in panel["targets"]:
            # Prometheus refuses a join that meets the run once for each instance.
            dashboards.answer(prometheus, target, run=run)
    (by_line,) = dashboards.titled("run", "Where stalled ranks stand")[0]["targets"]
    counts = eventually(lambda: dashboards.answer(prometheus, by_line, run=run))
    assert {row["value"][1] for row in counts} == {"1"}
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert [rule for rule in rules if rule["health"] != "ok"] == []
    # The nodes have GPUs, but the job uses none.
    assert prometheus.table("last_over_time(swarmscope:run:gpus[1h])", "run") == {}

    for launcher in launchers:
        launcher.terminate()
    settles(lambda: why(prometheus, "--format=json")["has_ended"])
    settles(lambda: "RunHung" not in firing(prometheus))
    assert why(prometheus, "--format=json")["hang"]["participants"] == ["1"]
    assert worst(why(prometheus, "--format=json"))[1:] == ("stuck", ["1"])
