"""dask-jobqueue on a real HTCondor pool, read by swarmscope and a real Prometheus."""

import json
import signal
import subprocess

import dashboards
import pytest
from condor_lab import POOL_FLAGS, TOOLS, WITH_TOOLS
from harness import BINARY, eventually, eventually_passes, get, parse_metrics


def waiter(prometheus):
    def wait_for(query, label, expected):
        def check():
            assert prometheus.table(query, label) == expected

        eventually_passes(check)

    return wait_for


def funnel(queued=0, held=0, started=0, connected=0):
    return {"queued": queued, "held": held, "started": started, "connected": connected}


@pytest.mark.long
@pytest.mark.timed
def test_the_series_follow_a_cluster_from_request_to_outage(lab, pool):
    lab.swarmscope(*POOL_FLAGS, "--dask.address=127.0.0.1", port=21900, env=WITH_TOOLS)
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())
    wait_for, stages = waiter(prometheus), "swarmscope_dask_cluster_workers"
    sources = 'swarmscope_source_up{source=~"dask|condor"}'
    driver, tell = pool.start_dask(lab)
    wait_for(stages, "state", funnel())
    wait_for("swarmscope_condor_slot_cpus", "state", {"claimed": 0, "unclaimed": 4})

    tell("cluster.scale(2); client.wait_for_workers(2)")
    wait_for(stages, "state", funnel(connected=2))
    names = ["HTCondorCluster-0", "HTCondorCluster-1"]
    wait_for('up{job="dask-worker"}', "worker", dict.fromkeys(names, 1))
    wait_for('up{job="dask-scheduler"}', "instance", {"127.0.0.1:8787": 1})
    wait_for("swarmscope_condor_slot_cpus", "state", {"claimed": 2, "unclaimed": 2})
    waits = prometheus.table("swarmscope_dask_worker_connect_seconds", "worker")
    assert sorted(waits) == names and all(0 < seconds < 90 for seconds in waits.values())
    memory = prometheus.table('{__name__=~"swarmscope_dask_cluster_memory_.*"}', "__name__")
    requested, used = (value for _, value in sorted(memory.items()))
    assert requested == 2 * 1907 * 2**20 and 2 * 20e6 < used < requested / 2

    tell("futures = client.map(part, range(40))")
    eventually(lambda: prometheus.table('swarmscope_dask_tasks{state="processing"} > 0'))
    wait_for("swarmscope_dask_threads", "job", {"swarmscope": 2})
    wait_for('swarmscope_dask_tasks{state="memory"}', "state", {"memory": 40})
    assert not prometheus.table(f"min_over_time({sources}[10s]) == 0")

    # The pool has four CPUs; one goes to a job with a GPU.
    pool.submit("request_gpus = 1\nrequest_memory = 64\n+GPUsAverageUsage = 0.5\nqueue")
    wait_for("swarmscope_condor_used_gpus", "owner", {"daemon": 0.5})
    tell("cluster.scale(6)")
    wait_for(stages, "state", funnel(queued=3, connected=3))
    waiting = pool.run("condor_q", "-constraint", "JobStatus == 1", "-af", "ClusterId").split()
    pool.run("condor_hold", "-reason", "out for lunch", waiting[0])
    wait_for(stages, "state", funnel(queued=2, held=1, connected=3))
    wait_for("swarmscope_dask_cluster_held_workers", "reason", {"by_user": 1})
    command = [BINARY, "nodes", *POOL_FLAGS, "--dask.address=127.0.0.1", "--format=json"]
    nodes = json.loads(subprocess.check_output(command, env=WITH_TOOLS))
    assert sorted(node["state"] for node in nodes) == 3 * ["connected"] + ["held"] + 2 * ["queued"]
    assert any("by_user: out for lunch" in (node["reason"] or "") for node in nodes)
    assert {node["hostname"] for node in nodes} == {"node1.pool.test", None}

    def dashboard_is_filled():
        assert dashboards.empty_queries(prometheus, dashboards.panels("batch")) == []

    eventually_passes(dashboard_is_filled)

    driver.send_signal(signal.SIGSTOP)
    wait_for(sources, "source", {"dask": 0, "condor": 1})
    wait_for(stages, "state", {"queued": 2, "held": 1, "started": 3})
    driver.send_signal(signal.SIGCONT)
    wait_for(sources, "source", {"dask": 1, "condor": 1})
    driver.communicate("")
    wait_for(sources, "source", {"dask": 0, "condor": 1})
    pool.start_dask(lab)
    wait_for(sources, "source", {"dask": 1, "condor": 1})

    admin = f"{TOOLS}/condor/usr/sbin"
    pool.run(f"{admin}/condor_off", "-fast", "-schedd")
    wait_for(sources, "source", {"dask": 1, "condor": 0})
    assert list(prometheus.table("swarmscope_condor_schedd_up", "schedd").values()) == [0]
    assert not prometheus.table(f"swarmscope_condor_jobs or {stages}", "state")
    pool.run(f"{admin}/condor_on", "-schedd")
    wait_for(sources, "source", {"dask": 1, "condor": 1})


def test_a_queue_of_5000_jobs_makes_few_series_and_filters_apply(lab, pool):
    pool.submit("hold = true\nqueue 5000")

    def condor_series(*flags):
        url = lab.swarmscope(*POOL_FLAGS, *flags, env=WITH_TOOLS)
        eventually(lambda: 'source_up{source="condor"}' in get(f"{url}/metrics"))
        series, _ = parse_metrics(get(f"{url}/metrics"))
        own = [(name, dict(labels), v) for (name, labels), v in series.items() if "condor" in name]
        held = [v for name, labels, v in own if labels.get("state") == "held"]
        return own, held, json.loads(get(f"{url}/sd"))

    series, held, targets = condor_series("--sd.nodes-from=condor")
    assert held == [5000] and len(series) < 20
    assert [group["targets"] for group in targets] == [["node1.pool.test:21900"]]
    series, held, targets = condor_series("--condor.owner=daemon")
    assert (held, targets) == ([5000], []) and not any("slot" in name for name, *_ in series)
    assert condor_series('--condor.owner=x" || true || "')[1] == [0]
    series, held, _ = condor_series("--condor.schedd=nosuch.pool.test")
    assert (
        held == [] and ("swarmscope_condor_schedd_up", {"schedd": "nosuch.pool.test"}, 0) in series
    )
