"""Our host series against the real node_exporter's."""

import subprocess

import node_exporter
import pytest
from harness import eventually, free_port, get, parse_metrics
from host_tree import Tree

ON_REQUEST = ["--collector.meminfo_numa", "--collector.processes"]
OWN_COLLECTORS = [{("collector", name)} for name in ["cgroup", "cpu_speed", "tcp"]]
NOT_COMPARED = ("go_", "promhttp_", "node_exporter_", "swarmscope_", "process_network_")
# This series is for macOS, and always 0 on Linux.
NOT_COMPARED += ("node_filesystem_purgeable_bytes",)
# Series whose values come from the clock or from each exporter's own process, not from the files.
UNSTEADY = (
    "node_time_seconds",
    "node_scrape_collector_duration_",
    "process_",
    "node_timex_max",
    "node_timex_offset",
)
FILTERS = [
    "--collector.filesystem.mount-points-include=^/(home|proc|run)",
    "--collector.filesystem.fs-types-exclude=^tmpfs$",
    "--collector.diskstats.device-include=sda",
    "--collector.netdev.device-exclude=^lo$",
    "--collector.netclass.ignored-devices=bond",
    "--collector.netclass.ignore-invalid-speed",
    "--collector.arp.device-include=1",
    "--collector.hwmon.chip-exclude=acpi",
    "--collector.hwmon.sensor-include=;(temp|fan)",
    "--collector.powersupply.ignored-supplies=BAT",
    "--collector.netstat.fields=TW|TTL|Ip6_",
    "--collector.vmstat.fields=^nr_",
    "--collector.rapl.enable-zone-label",
]


def both(lab, *flags):
    """Returns (series, types) for swarmscope and for node_exporter, with the same flags."""
    address = f"127.0.0.1:{free_port()}"
    lab.start(*node_exporter.command(address, *ON_REQUEST, *flags))
    theirs = eventually(lambda: get(f"http://{address}/metrics"))
    ours = get(lab.swarmscope(*ON_REQUEST, *flags) + "/metrics")

    def compared(text):
        series, types = parse_metrics(text)
        kept = (key for key in series if key[1] not in OWN_COLLECTORS)
        return (
            {key: series[key] for key in kept if not key[0].startswith(NOT_COMPARED)},
            {name: kind for name, kind in types.items() if not name.startswith(NOT_COMPARED)},
        )

    return compared(ours), compared(theirs)


@pytest.fixture
def tree(lab):
    """The tree on a filesystem of its own, whose free space cannot change meanwhile."""
    root = lab.folder / "tree"
    root.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", root], check=True)
    yield Tree(root)
    subprocess.run(["umount", "--lazy", root], check=True)


@pytest.mark.parametrize("filters", [[], FILTERS], ids=["defaults", "filters"])
def test_names_labels_types_and_values_are_equal_on_a_tree(lab, tree, filters):
    (ours, our_types), (theirs, their_types) = both(lab, *tree.flags(), *filters)
    assert (set(ours) - set(theirs), set(theirs) - set(ours)) == (set(), set())
    assert our_types == their_types
    steady = {key: value for key, value in theirs.items() if not key[0].startswith(UNSTEADY)}
    assert {key: ours[key] for key in steady} == pytest.approx(steady, rel=1e-12)
    for name in ["node_time_seconds", "process_start_time_seconds"]:
        assert ours[name, frozenset()] == pytest.approx(theirs[name, frozenset()], abs=90)
    assert {value for key, value in ours.items() if key[0] == "node_scrape_collector_success"} == {
        1
    }


def test_the_same_series_exist_on_this_machine(lab):
    # /sys shows the machine's interfaces, but the tests' network has only this one.
    (ours, our_types), (theirs, their_types) = both(lab, "--collector.netdev.device-include=^lo$")

    def steady(series):
        """Tasks change state between two scrapes. node_exporter 1.11 can call any disk solid."""
        return {
            (name, frozenset(pair for pair in labels if pair[0] != "rotational"))
            for name, labels in series
            if not (name.startswith("node_processes") and labels)
        }

    # node_exporter knows a fixed list of meminfo's fields, and we give all that the kernel has.
    more = {key for key in ours if key[0].startswith("node_memory_") and not key[1]} - set(theirs)
    assert steady(ours) - more == steady(theirs)
    assert their_types.items() <= our_types.items()
    successes = [key for key in theirs if key[0] == "node_scrape_collector_success"]
    assert [key for key in successes if ours[key] != theirs[key]] == []
