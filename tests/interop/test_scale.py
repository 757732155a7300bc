"""The shipped shard and agent configurations, writing to VictoriaMetrics and to a Prometheus."""

import time

import dashboards
import pytest
from cluster import GPUS, HOT, WATTS, causes, node, why
from harness import Prometheus, eventually, eventually_passes, free_port, get, settles

AGENT = "--enable-feature=agent"
STORE = "  - url: http://store.example:8428/api/v1/write\n"
# VictoriaMetrics may hide a new series for ten seconds, in which a total starts anew each time.
# A total that holds more than three evaluations' worth has found its own last value.
LONGEST_STEP = "max_over_time(swarmscope:run:uncounted_seconds[15s])"
CARRIED_OVER = [
    f"swarmscope:run:{total}:total > 3 * {LONGEST_STEP} * {rate}"
    for total, rate in [("gpu_energy_joules", 4 * GPUS * WATTS), ("gpu_hours", 4 * GPUS / 3600)]
]


def victoria_metrics(lab, folder):
    port = free_port()
    store = Prometheus(port)
    lab.start(
        "victoria-metrics",
        f"-httpListenAddr=127.0.0.1:{port}",
        f"-storageDataPath={lab.folder}/victoria",
        "-search.latencyOffset=3s",
        "-search.disableCache",
    )
    eventually(lambda: get(f"{store.url}/health"))
    lab.start(
        "vmalert",
        f"-rule={folder}/rules/*.yml",
        f"-httpListenAddr=127.0.0.1:{(port := free_port())}",
        *(f"-{role}.url={store.url}" for role in ("datasource", "remoteWrite", "notifier")),
        "-evaluationInterval=2s",
        "-remoteWrite.flushInterval=500ms",
        "-datasource.queryStep=1m",
    )
    return store, Prometheus(port)


@pytest.mark.long
@pytest.mark.timed
def test_queries_and_rules_are_right_across_shards_and_an_agent(lab):
    folder = lab.shipped_prometheus_folder()
    central = lab.prometheus(
        folder, "--web.enable-remote-write-receiver", config="scale/central.yml"
    )
    victoria, vmalert = victoria_metrics(lab, folder)
    stores = [central, victoria]
    writes = "".join(
        f"  - {{url: {store.url}/api/v1/write, queue_config: {{batch_send_deadline: 500ms}}}}\n"
        for store in stores
    )

    def scraper(template, name, *changes):
        text = (folder / f"scale/{template}.yml").read_text()
        for old, new in [(STORE, writes), *changes]:
            assert old in text
            text = text.replace(old, new)
        (folder / f"scale/{name}.yml").write_text(text)
        lab.prometheus(folder, AGENT, config=f"scale/{name}.yml")

    # Fixed ports, because they decide the shard. The straggler is the one behind NAT.
    reachable = [node(lab, f"node-{n}", port=21910 + n) for n in (0, 1, 3)]
    hidden = node(lab, "node-2", state=HOT)
    address, _ = lab.manager("--rounds 4 --live-rounds 300 --round-seconds 4 --straggler 2")
    lab.swarmscope("--manta.address", address, "--sd.targets", ",".join(reachable), port=21900)
    for shard in "01":
        scraper("shard", shard, ('"0" # this', f'"{shard}" # this'))
    scraper("agent", "node-2", ("127.0.0.1:21900", hidden))

    for store in stores:
        settles(lambda store=store: causes(store) == {"node-2": ["gpu_thermal"]}, seconds=180)

    def each_node_is_scraped_once(store):
        instances = [*reachable, "127.0.0.1:21900", "this-node.example"]
        assert store.table("sum by (instance) (up)", "instance") == dict.fromkeys(instances, 1)
        shards = store.table("count by (shard) (swarmscope_gpu_up)", "shard")
        assert set(shards) == {"0", "1", None} and sum(shards.values()) == 4 * GPUS

    for store in stores:
        eventually_passes(each_node_is_scraped_once, store)
        eventually(lambda store=store: why(store, "--format=json")["waiting_gpu_hours"])
        eventually(lambda store=store: all(store.table(query, "run") for query in CARRIED_OVER))

    def reading(store):
        return why(store, "--format=json"), time.monotonic()

    before = [reading(store) for store in stores]
    # The span to measure over. A busy machine stretches it, so it is timed.
    time.sleep(20)
    for store, (earlier, start) in zip(stores, before, strict=True):
        later, end = reading(store)
        joules = later["gpu_energy_joules"] - earlier["gpu_energy_joules"]
        assert joules == pytest.approx(4 * GPUS * WATTS * (end - start), rel=0.25)
        hours = later["gpu_hours"] - earlier["gpu_hours"]
        assert joules / hours / 3600 == pytest.approx(WATTS, rel=0.1)

    run = later["run"]

    def stores_agree(panel, target):
        answers = [dashboards.answer(store, target, run=run) for store in stores]
        assert bool(answers[0]) == bool(answers[1]), panel["title"]
        # A series that exists once for each shard would be counted or drawn twice.
        for answer in answers:
            lines = [tuple({**row["metric"], "shard": ""}.items()) for row in answer]
            assert len(set(lines)) == len(lines), panel["title"]
        return answers

    def values_are_right(store):
        (hosts_up,) = dashboards.titled("ganglia", "Hosts up")[0]["targets"]
        assert [row["value"][1] for row in dashboards.answer(store, hosts_up)] == ["5"]
        curve = dashboards.answer(
            store, dashboards.row("run", "By round")[0]["targets"][0], run=run
        )
        first = [(row["metric"]["round"], float(row["value"][1])) for row in curve[:1]]
        assert first == [("0", pytest.approx(2.191565))]

    # The stores get each scrape at different moments, so a failed one sets them apart for a while.
    filled = set()
    for name in sorted(file.stem for file in dashboards.FOLDER.glob("*.json")):
        for panel in dashboards.panels(name):
            for target in panel["targets"]:
                rows = settles(lambda p=panel, t=target: stores_agree(p, t), hold=0)
                if rows[0]:
                    filled.add((name, panel["title"]))
    # Two empty answers agree as well. Only batch queues and jobs are missing from this cluster.
    assert {name for name, _ in filled} >= {"ganglia", "gpus", "host", "ray", "run"}
    assert filled >= {("ganglia", "Load per CPU"), ("gpus", "Power"), ("run", "Stragglers")}
    for store in stores:
        eventually_passes(values_are_right, store)
    for evaluator in (central, vmalert):
        rules = [rule for group in evaluator.api("rules")["groups"] for rule in group["rules"]]
        assert [rule for rule in rules if rule["health"] != "ok"] == []
