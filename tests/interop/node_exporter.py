"""The real node_exporter, with the collectors that swarmscope has."""

from harness import ROOT

COLLECTORS = """arp bonding conntrack cpu cpufreq diskstats dmi edac entropy filefd filesystem hwmon
infiniband loadavg mdadm meminfo netclass netdev netstat nfs nvme os powersupplyclass pressure rapl
schedstat sockstat softnet stat textfile thermal_zone time timex udp_queues uname vmstat""".split()
# Ours: those of node_exporter's authors, which Debian changes, except that we keep zram.
DEFAULTS = {
    "--collector.filesystem.mount-points": "^/(dev|proc|run/credentials/.+|sys|var/lib/docker/.+"
    "|var/lib/containers/storage/.+)($|/)",
    "--collector.diskstats.device": r"^(ram|loop|fd|(h|s|v|xv)d[a-z]|nvme\d+n\d+p)\d+$",
}


DEBIAN_12 = ROOT / "target/interop/node_exporter_12/usr/bin/prometheus-node-exporter"


def command(address: str, *flags: str) -> list[object]:
    """On a tree, it is kept from asking this machine's kernel over netlink."""
    is_tree = any(flag.startswith("--path.procfs") for flag in flags)
    unset = (name for name in DEFAULTS if not any(flag.startswith(name) for flag in flags))
    return [
        ROOT / "target/interop/node_exporter/usr/bin/prometheus-node-exporter",
        f"--web.listen-address={address}",
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in COLLECTORS),
        *(f"{name}-exclude={DEFAULTS[name]}" for name in unset),
        *(f"--{'no-' * is_tree}collector.{name}.netlink" for name in ["arp", "netdev"]),
        *([] if any("textfile" in flag for flag in flags) else ["--collector.textfile.directory="]),
        *flags,
    ]
