//! node_exporter's flags that choose host collectors and filter what they keep.
//!
//! `--help` only summarises these many flags, and docs/settings.md lists them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Config;
use super::filter::Filter;
use super::settings::Arity::{One, Switch};
use super::settings::{Setting, settings};
use super::value::SettingValue;

pub const ON_REQUEST: [&str; 2] = ["meminfo_numa", "processes"];
/// As in node_exporter, `--collector.disable-defaults` leaves the `process_` series.
pub const OWN_PROCESS: &str = "exporter";

const MOUNT_POINTS: &str =
    "^/(dev|proc|run/credentials/.+|sys|var/lib/docker/.+|var/lib/containers/storage/.+)($|/)";
const FS_TYPES: &str = "^(autofs|binfmt_misc|bpf|cgroup2?|configfs|debugfs|devpts|devtmpfs|erofs|\
    fusectl|hugetlbfs|iso9660|mqueue|nsfs|overlay|proc|procfs|pstore|rpc_pipefs|securityfs|\
    selinuxfs|squashfs|sysfs|tracefs)$";
const PARTITIONS: &str = r"^(ram|loop|fd|(h|s|v|xv)d[a-z]|nvme\d+n\d+p)\d+$";
const NETSTAT_FIELDS: &str = "^(.*_(InErrors|InErrs)|Ip_Forwarding|Ip(6|Ext)_(InOctets|OutOctets)|\
    Icmp6?_(InMsgs|OutMsgs)|TcpExt_(Listen.*|Syncookies.*|TCPSynRetrans|TCPTimeouts|TCPOFOQueue|\
    TCPRcvQDrop)|Tcp_(ActiveOpens|InSegs|OutSegs|OutRsts|PassiveOpens|RetransSegs|CurrEstab)|\
    Udp6?_(InDatagrams|OutDatagrams|NoPorts|RcvbufErrors|SndbufErrors))$";
const VMSTAT_FIELDS: &str = "^(oom_kill|pgpg|pswp|pg.*fault).*";

/// Which host collectors run.
#[derive(Clone, Debug, Default)]
pub struct Collectors {
    pub without_defaults: bool,
    pub chosen: BTreeMap<&'static str, bool>,
}

impl Collectors {
    pub fn is_on(&self, name: &str) -> bool {
        let by_default =
            name == OWN_PROCESS || !(self.without_defaults || ON_REQUEST.contains(&name));
        self.chosen.get(name).copied().unwrap_or(by_default)
    }
}

/// The host collectors' filters and options.
#[derive(Clone, Debug, Default)]
pub struct CollectorOptions {
    pub textfile_directories: Vec<PathBuf>,
    pub mount_points: Filter,
    pub fs_types: Filter,
    pub disk_devices: Filter,
    pub netdev_devices: Filter,
    pub netclass_devices: Filter,
    pub arp_devices: Filter,
    pub infiniband_devices: Filter,
    pub hwmon_chips: Filter,
    pub hwmon_sensors: Filter,
    pub power_supplies: Filter,
    pub netstat_fields: Filter,
    pub vmstat_fields: Filter,
    pub ignore_invalid_speed: bool,
    pub rapl_zone_label: bool,
}

/// Gives each collector `--collector.NAME` and `--no-collector.NAME`.
macro_rules! switches {
    ($($name:ident)*) => {
        pub const COLLECTOR_NAMES: &[&str] = &[$(stringify!($name)),*];
        settings! { SWITCHES: $(
            concat!("collector.", stringify!($name)), Switch, "", "",
                |c, v| choose(c, stringify!($name), v.switch()?);
            concat!("no-collector.", stringify!($name)), Switch, "", "",
                |c, v| choose(c, stringify!($name), !v.switch()?);
        )* }
    };
}

switches! {
    arp bonding cgroup conntrack cpu cpu_speed cpufreq diskstats dmi edac entropy exporter
    filefd filesystem hwmon infiniband loadavg mdadm meminfo meminfo_numa netclass netdev
    netstat nfs nvme os powersupplyclass pressure processes rapl schedstat sockstat softnet stat
    tcp textfile thermal_zone time timex udp_queues uname vmstat
}

settings! { OPTIONS:
    "collector.filesystem.mount-points-include", One("REGEX"), "", "Only these mount points",
        |c, v| c.host.options.mount_points.include(v.text())?;
    "collector.filesystem.mount-points-exclude", One("REGEX"), MOUNT_POINTS, "Not these mount points",
        |c, v| exclude(&mut c.host.options.mount_points, v)?;
    "collector.filesystem.fs-types-include", One("REGEX"), "", "Only these filesystem types",
        |c, v| c.host.options.fs_types.include(v.text())?;
    "collector.filesystem.fs-types-exclude", One("REGEX"), FS_TYPES, "Not these filesystem types",
        |c, v| exclude(&mut c.host.options.fs_types, v)?;
    "collector.diskstats.device-include", One("REGEX"), "", "Only these disks",
        |c, v| c.host.options.disk_devices.include(v.text())?;
    "collector.diskstats.device-exclude", One("REGEX"), PARTITIONS, "Not these disks",
        |c, v| exclude(&mut c.host.options.disk_devices, v)?;
    "collector.netdev.device-include", One("REGEX"), "", "Only these interfaces' traffic",
        |c, v| c.host.options.netdev_devices.include(v.text())?;
    "collector.netdev.device-exclude", One("REGEX"), "", "Not these interfaces' traffic",
        |c, v| c.host.options.netdev_devices.exclude(v.text())?;
    "collector.arp.device-include", One("REGEX"), "", "Only these interfaces' neighbours",
        |c, v| c.host.options.arp_devices.include(v.text())?;
    "collector.arp.device-exclude", One("REGEX"), "", "Not these interfaces' neighbours",
        |c, v| c.host.options.arp_devices.exclude(v.text())?;
    "collector.infiniband.device-include", One("REGEX"), "", "Only these InfiniBand adapters",
        |c, v| c.host.options.infiniband_devices.include(v.text())?;
    "collector.infiniband.device-exclude", One("REGEX"), "", "Not these InfiniBand adapters",
        |c, v| c.host.options.infiniband_devices.exclude(v.text())?;
    "collector.hwmon.chip-include", One("REGEX"), "", "Only these sensor chips",
        |c, v| c.host.options.hwmon_chips.include(v.text())?;
    "collector.hwmon.chip-exclude", One("REGEX"), "", "Not these sensor chips",
        |c, v| c.host.options.hwmon_chips.exclude(v.text())?;
    "collector.hwmon.sensor-include", One("REGEX"), "", "Only these sensors, as `chip;sensor`",
        |c, v| c.host.options.hwmon_sensors.include(v.text())?;
    "collector.hwmon.sensor-exclude", One("REGEX"), "", "Not these sensors, as `chip;sensor`",
        |c, v| c.host.options.hwmon_sensors.exclude(v.text())?;
    "collector.netclass.ignored-devices", One("REGEX"), "", "Not these interfaces' links",
        |c, v| c.host.options.netclass_devices.exclude(v.text())?;
    "collector.powersupply.ignored-supplies", One("REGEX"), "", "Not these power supplies",
        |c, v| c.host.options.power_supplies.exclude(v.text())?;
    "collector.netstat.fields", One("REGEX"), NETSTAT_FIELDS, "Only these protocol figures",
        |c, v| c.host.options.netstat_fields.include(v.text())?;
    "collector.vmstat.fields", One("REGEX"), VMSTAT_FIELDS, "Only these fields of vmstat",
        |c, v| c.host.options.vmstat_fields.include(v.text())?;
    "collector.netclass.ignore-invalid-speed", Switch, "", "Leave out a link speed that is unknown",
        |c, v| c.host.options.ignore_invalid_speed = v.switch()?;
    "collector.rapl.enable-zone-label", Switch, "", "Put the zone in a label, not in the name",
        |c, v| c.host.options.rapl_zone_label = v.switch()?;
}

fn choose(config: &mut Config, name: &'static str, is_on: bool) {
    config.host.collectors.chosen.insert(name, is_on);
    // `init` must not write down a choice that this one overrides.
    config.given.retain(|given, _| {
        given.trim_start_matches("no-").strip_prefix("collector.") != Some(name)
    });
}

fn exclude(filter: &mut Filter, value: &SettingValue) -> Result<(), String> {
    match [MOUNT_POINTS, FS_TYPES, PARTITIONS].contains(&value.text()) {
        true => filter.exclude_by_default(value.text()),
        false => filter.exclude(value.text()),
    }
}

/// The paragraph that stands for all these flags in `--help`.
pub fn summary() -> String {
    let by_default: Vec<_> =
        COLLECTOR_NAMES.iter().copied().filter(|name| !ON_REQUEST.contains(name)).collect();
    format!(
        "Host collectors are chosen with --collector.NAME and --no-collector.NAME. On by default: {}. \
         On request: {}. node_exporter's filters work too, such as \
         --collector.filesystem.mount-points-exclude=REGEX and --collector.netdev.device-include=REGEX; \
         docs/settings.md lists them.",
        by_default.join(", "),
        ON_REQUEST.join(", ")
    )
}
