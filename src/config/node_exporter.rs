//! Handles node_exporter's flags that swarmscope does not have.

use super::collectors::{OPTIONS, SWITCHES};
use super::settings::{all_settings, nearest};

const MISSING_COLLECTORS: &str = "bcache bcachefs btrfs buddyinfo cgroups cpu_vulnerabilities \
    dmmultipath drbd drm ethtool fibrechannel interrupts ipvs kernel_hung ksmd lnstat logind \
    mountstats network_route nfsd ntp nvmesubsystem pcidevice perf qdisc runit selinux slabinfo \
    softirqs supervisord swap sysctl systemd tapestats tcpstat watchdog wifi xfrm xfs zfs zoneinfo";

const MISSING_OPTIONS: [&str; 11] = [
    "arp.netlink",
    "cpu.info",
    "cpu.info.bugs-include",
    "cpu.info.flags-include",
    "netclass.netlink",
    "netclass_rtnl.with-stats",
    "netdev.address-info",
    "netdev.enable-detailed-metrics",
    "netdev.label-ifalias",
    "netdev.netlink",
    "stat.softirq",
];

const ADVICE: [(&str, &str); 13] = [
    ("collector.diskstats.ignored-devices", "use --collector.diskstats.device-exclude"),
    ("collector.filesystem.ignored-fs-types", "use --collector.filesystem.fs-types-exclude"),
    (
        "collector.filesystem.ignored-mount-points",
        "use --collector.filesystem.mount-points-exclude",
    ),
    ("collector.netdev.device-blacklist", "use --collector.netdev.device-exclude"),
    ("collector.netdev.device-whitelist", "use --collector.netdev.device-include"),
    (
        "collector.filesystem.mount-timeout",
        "remove it: swarmscope waits for a hung mount only once, for under 1 s",
    ),
    ("collector.filesystem.stat-workers", "remove it: a slow mount gets a thread of its own"),
    ("collector.cpu.guest", "remove it: guest time is always exported"),
    ("no-collector.cpu.guest", "remove it: guest time is always exported"),
    ("runtime.gomaxprocs", "remove it: it is for Go's runtime"),
    ("web.max-requests", "remove it: scrapes that overlap share one reading"),
    ("web.systemd-socket", "use --web.listen-address"),
    ("web.telemetry-path", "remove it, and scrape /metrics"),
];

fn is_missing_collector(name: &str) -> bool {
    MISSING_COLLECTORS.split(' ').any(|missing| missing == name)
}

/// Whether the flag switches off something that swarmscope does not have, and so can be accepted.
pub fn changes_nothing(name: &str) -> bool {
    name.strip_prefix("no-collector.")
        .is_some_and(|rest| is_missing_collector(rest) || MISSING_OPTIONS.contains(&rest))
}

/// The error message for an unsupported node_exporter flag or key, named without dashes.
pub fn advice(name: &str) -> Option<String> {
    if let Some((_, remedy)) = ADVICE.iter().find(|(flag, _)| *flag == name) {
        return Some(format!("swarmscope does not have node_exporter's --{name}; {remedy}"));
    }
    let rest = name.trim_start_matches("no-").strip_prefix("collector.")?;
    let collector = rest.split('.').next()?;
    let lacking = if is_missing_collector(collector) {
        format!("{collector} collector")
    } else if MISSING_OPTIONS.contains(&rest) {
        format!("option --collector.{rest}")
    } else {
        return None;
    };
    Some(format!(
        "swarmscope does not have node_exporter's {lacking}; remove --{name}, or keep node_exporter \
         beside it with --collector.disable-defaults --collector.{collector}"
    ))
}

/// The [`advice`] for a flag, or the nearest name for a mistyped collector flag, which clap does not know of.
pub fn explain_flag(flag: &str) -> Option<String> {
    let name = flag.strip_prefix("--")?.split('=').next()?;
    advice(name).or_else(|| {
        let (meant, _) = nearest(name, all_settings().map(|setting| setting.name));
        let is_hidden = SWITCHES.iter().chain(OPTIONS).any(|setting| setting.name == meant);
        (is_hidden && name.contains("collector")).then(|| {
            format!("unexpected argument `--{name}`; the nearest is --{meant}; see --help")
        })
    })
}
