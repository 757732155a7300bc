"""A Flower deployment on two SuperNodes. It takes minutes, so it runs only when named:

tests/interop/run.sh tests/interop/on_demand_supernodes.py
"""

from flower_lab import ADDRESS, Flower, assert_equals_truth
from harness import eventually


def test_a_deployment_gives_values_bytes_and_node_status(lab):
    flower = Flower(lab, simulation=False)
    nodes = [flower.add_supernode(partition) for partition in range(2)]
    lab.swarmscope("--flower.address", ADDRESS, port=21900)
    prometheus = lab.prometheus(lab.shipped_prometheus_folder())

    run, truth = flower.submit("rounds=2")
    assert_equals_truth(prometheus, run, truth)
    assert set(prometheus.table("swarmscope_run_bytes_total > 0", "direction")) == {
        "sent",
        "received",
    }
    available = prometheus.table("swarmscope_participant_available", "participant")
    assert available == dict.fromkeys(
        prometheus.table("swarmscope_participant_round", "participant"), 1
    )

    nodes[0].terminate()
    eventually(lambda: prometheus.table("sum(swarmscope_participant_available)") == {(): 1})
