"""Our host series against the real node_exporter's."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, eventually, free_port, get, parse_metrics

COLLECTORS = "cpu meminfo loadavg stat vmstat pressure netdev diskstats filesystem uname time"
OWN_COLLECTORS = re.compile('collector="(cgroup|cpu_speed|tcp)"')
# Debian changes these two from the defaults of node_exporter's authors, which we follow.
UPSTREAM_DEFAULTS = [
    "--collector.netdev.device-exclude=",
    "--collector.filesystem.mount-points-exclude="
    "^/(dev|proc|run/credentials/.+|sys|var/lib/docker/.+|var/lib/containers/storage/.+)($|/)",
]


def both(lab, *paths):
    """Returns (series, types) for swarmscope and for node_exporter, with the same paths."""
    port = free_port()
    lab.start(
        "prometheus-node-exporter",
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--no-collector.netdev.netlink",
        *(f"--collector.{name}" for name in [*COLLECTORS.split(), "infiniband"]),
        *UPSTREAM_DEFAULTS,
        *paths,
    )
    theirs = eventually(lambda: get(f"http://127.0.0.1:{port}/metrics"))
    ours = get(lab.swarmscope(*paths) + "/metrics")

    def host_lines(text):
        named = ((line.split()[2] if line[0] == "#" else line, line) for line in text.splitlines())
        own = ("node_scrape_collector_duration_", "node_exporter_")
        kept = (line for name, line in named if name[:5] == "node_" and not name.startswith(own))
        return "\n".join(line for line in kept if not OWN_COLLECTORS.search(line))

    return parse_metrics(host_lines(ours)), parse_metrics(host_lines(theirs))


@pytest.fixture
def tree(lab):
    """The fixture tree on a filesystem of its own, whose free space cannot change meanwhile."""
    tree = lab.folder / "tree"
    tree.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tree], check=True)
    shutil.copytree(ROOT / "tests/fixtures/host", tree, dirs_exist_ok=True)
    # Made here because Windows cannot check these names out, and git keeps no empty folder.
    for name in ["data set", "home", "run", "udev", "sys/devices/system/cpu/cpu0"]:
        (tree / name).mkdir(parents=True)
    (tree / "udev/b8:0").write_text(
        "S:disk/by-id/x\nE:ID_MODEL=Disk 9000\nE:ID_SERIAL_SHORT=S1\nE:ID_WWN=0x5\nE:ID_ATA=1\n"
        "E:ID_PATH=pci-0\nE:ID_REVISION=2\nE:ID_ATA_ROTATION_RATE_RPM=7200\n"
    )
    (tree / "udev/b253:0").write_text(
        "E:DM_NAME=vg-data\nE:DM_UUID=LVM-1\nE:DM_VG_NAME=vg\nE:DM_LV_NAME=data\n"
        "E:ID_FS_TYPE=xfs\nE:ID_FS_USAGE=filesystem\nE:ID_FS_UUID=abc\n"
    )
    yield tree
    subprocess.run(["umount", "--lazy", tree], check=True)


def test_names_labels_types_and_values_are_equal_on_the_fixture_tree(lab, tree):
    folders = {"procfs": "proc", "sysfs": "sys", "rootfs": "", "udev.data": "udev"}
    paths = [f"--path.{flag}={tree / folder}" for flag, folder in folders.items()]
    (ours, our_types), (theirs, their_types) = both(lab, *paths)
    clock = ("node_time_seconds", frozenset())
    assert ours.pop(clock) == pytest.approx(theirs.pop(clock), abs=60)
    assert ours == pytest.approx(theirs, rel=1e-12)
    assert our_types == their_types
    for start in "cpu memory load vmstat pressure network disk filesystem infiniband".split():
        assert any(name.startswith(f"node_{start}") for name in our_types)


def test_the_same_series_exist_on_this_machine(lab):
    (ours, _), (theirs, _) = both(lab)
    per_cpu_sysfs = ("node_cpu_core_throttles", "node_cpu_package_throttles", "node_cpu_isolated")
    assert set(ours) == {key for key in theirs if not key[0].startswith(per_cpu_sysfs)}
