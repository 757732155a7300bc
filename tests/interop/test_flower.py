"""A real Flower simulation on real Ray, read by swarmscope and a real Prometheus."""

import importlib.util
import json
import subprocess
from types import SimpleNamespace
from unittest.mock import Mock

import dashboards
import pytest
from flower_lab import ADDRESS, Flower, assert_equals_truth
from harness import BINARY, ROOT, eventually, get, wait_until_up

DURATIONS = "swarmscope_round_duration_seconds"
RAY_ONLY_PANELS = (
    "Node CPU Usage by Component",
    "Node Memory Usage by Component",
    "Object Store Memory Usage",
    "Object Store Memory Usage %",
    "Object Store Memory Spilled to Disk",
    "All Tasks by State",
    "Active Tasks by Name",
    "Running Tasks by Name",
    "Running Tasks by Node",
    "All Actors by State",
    "Alive Actors by State",
    "Alive Actors by Name",
    "Object Store Memory by Location",
)


# Ray crashes unless its agent has started within 15 s, and no setting changes that.
@pytest.mark.alone
def test_a_simulation_gives_the_servers_own_values_and_fills_rays_panels(lab):
    flower = Flower(lab, simulation=True)
    url = lab.swarmscope(
        "--flower.address", ADDRESS, "--ray.temp-dir", flower.work / "ray", port=21900
    )
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())

    # Long enough for Ray, which reports every 10 s, to be seen at work.
    run, truth = flower.submit("rounds=6 straggle=4.0 nan-round=3")
    assert_equals_truth(prometheus, run, truth)
    lags = sorted(prometheus.table("swarmscope_participant_lag_seconds", "participant").values())
    assert lags[-1] == pytest.approx(4, abs=1) and lags[-2] < 1
    durations = prometheus.table("swarmscope_round_duration_seconds", "round")
    assert all(3.5 < durations[number] < 8 for number in "345")

    assert dashboards.empty_queries(prometheus, dashboards.titled("ray", *RAY_ONLY_PANELS)) == []
    used, capacity, _ = dashboards.titled("ray", "Logical CPUs Usage")[0]["targets"]
    for target in (used, capacity):
        (line,) = dashboards.answer(prometheus, target)
        assert max(float(value) for _, value in line["values"]) == 2
    curves = dashboards.titled("run", "$metric", "Spread of $metric", "Round duration", "Lag")
    assert dashboards.empty_queries(prometheus, curves, run=run, metric="train/train_loss") == []
    eventually(lambda: json.loads(get(f"{url}/sd")) == [])

    legacy, truth = flower.submit("legacy=true rounds=3")
    assert_equals_truth(prometheus, legacy, truth)

    # A late reader gets the same values, and the durations that the opt-in has logged.
    late = lab.swarmscope("--flower.address", ADDRESS)
    wait_until_up(late, "flower")
    assert len(round_durations(late)) == 6 + 3 and round_durations(late) == round_durations(url)
    command = [BINARY, "rounds", "--flower.address", ADDRESS, "--run", run, "--format=json"]
    printed = json.loads(subprocess.check_output(command))
    assert [row["reports"] for row in printed] == [None, 4, 3, 4, 4, 4, 4]
    assert printed[3]["values"]["train/grad_norm"] == "NaN"


def round_durations(url):
    return {line for line in get(f"{url}/metrics").splitlines() if line.startswith(DURATIONS)}


def load_opt_in():
    spec = importlib.util.spec_from_file_location("opt_in", ROOT / "python/swarmscope_flower.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def request(node):
    metadata = SimpleNamespace(group_id="3", message_type="train", dst_node_id=node)
    content = SimpleNamespace(config_records={}, array_records={})
    return SimpleNamespace(metadata=metadata, content=content)


class PolledGrid:
    """Polls each second of a made-up clock, for replies given as {node: (seconds, clock error)}."""

    def __init__(self, clients):
        self.now, self.waiting = 0.0, dict(clients)

    def pull_messages(self):
        content = SimpleNamespace(config_records={}, metric_records={}, array_records={})
        for node, (seconds, error) in list(self.waiting.items()):
            if seconds <= self.now:
                del self.waiting[node]
                metadata = SimpleNamespace(src_node_id=node, created_at=seconds + error)
                yield SimpleNamespace(metadata=metadata, content=content, has_error=lambda: False)

    def send_and_receive(self, messages):
        replies = []
        while self.waiting:
            self.now += 1
            replies += self.pull_messages()
        return replies


@pytest.mark.parametrize(
    ("error", "expected"),
    [(0, [1.25, 8.5]), (30, [2, 9]), (-30, [2, 9]), (-7, [1.25, 8])],
)
def test_a_clients_wrong_clock_neither_makes_nor_hides_a_straggler(capsys, error, expected):
    opt_in, grid = load_opt_in(), PolledGrid({1: (1.25, max(error, 0)), 2: (8.5, min(error, 0))})
    opt_in.time = SimpleNamespace(time=lambda: grid.now)
    assert len(opt_in.observe(grid).send_and_receive([request(1), request(2)])) == 2
    lines = capsys.readouterr().out.splitlines()
    rows = [json.loads(line.removeprefix("SWARMSCOPE ")) for line in lines]
    assert [row["reply_after_s"] for row in rows] == expected


def test_the_opt_in_never_breaks_training(monkeypatch, capsys):
    observe, send = load_opt_in().observe, Mock(return_value=iter(["not a reply"]))
    grid = SimpleNamespace(send_and_receive=send)
    assert observe(observe(grid)) is grid
    assert observe(None) is None
    assert grid.send_and_receive(iter(["not a message"]), timeout=5) == ["not a reply"]
    send.assert_called_once_with(["not a message"], timeout=5)

    send.return_value = []
    grid.send_and_receive([request(2**64 - 1)])
    row = json.loads(capsys.readouterr().out.removeprefix("SWARMSCOPE "))
    assert (row["round"], row["node"], row["status"]) == (3, str(2**64 - 1), "no_reply")

    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", None)
        assert grid.send_and_receive([request(1)]) == []
    send.side_effect = TimeoutError
    with pytest.raises(TimeoutError):
        grid.send_and_receive([])
