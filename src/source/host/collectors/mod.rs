//! The table of host collectors. Each is one file, named as node_exporter names it.
//!
//! `node_` families have node_exporter's names, labels, units and types.

pub mod arp;
pub mod bonding;
pub mod cgroup;
pub mod conntrack;
pub mod cpu;
pub mod cpu_speed;
pub mod cpu_sysfs;
pub mod cpufreq;
pub mod diskstats;
pub mod dmi;
pub mod edac;
pub mod entropy;
pub mod exporter;
pub mod filefd;
pub mod filesystem;
pub mod hwmon;
pub mod infiniband;
pub mod infiniband_driver;
pub mod loadavg;
pub mod mdadm;
pub mod meminfo;
pub mod meminfo_numa;
pub mod netclass;
pub mod netdev;
pub mod netdev_sysfs;
pub mod netstat;
pub mod nfs;
pub mod nvme;
pub mod os;
pub mod powersupplyclass;
pub mod pressure;
pub mod processes;
pub mod rapl;
pub mod schedstat;
pub mod sockstat;
pub mod softnet;
pub mod stat;
pub mod tcp;
pub mod textfile;
pub mod thermal_zone;
pub mod time;
pub mod timex;
pub mod udp_queues;
pub mod uname;
pub mod vmstat;

use super::collector::{CollectorSpec, Need, When};

/// Takes the collector's name, its `open` and its families from its module.
macro_rules! row {
    ($module:ident, $need:ident, $when:ident) => {
        CollectorSpec {
            name: stringify!($module),
            need: Need::$need,
            when: When::$when,
            open: $module::open,
            #[cfg(test)]
            families: $module::ALL,
        }
    };
}

pub static COLLECTORS: &[CollectorSpec] = &[
    row!(cpu, Core, Scrape),
    row!(meminfo, Core, Scrape),
    row!(loadavg, Core, Scrape),
    row!(stat, Expected, Scrape),
    row!(vmstat, Expected, Scrape),
    row!(netdev, Expected, Scrape),
    row!(diskstats, Expected, Scrape),
    row!(filesystem, Expected, Scrape),
    row!(uname, Expected, Scrape),
    row!(time, Expected, Scrape),
    row!(arp, Optional, Seldom),
    row!(conntrack, Optional, Scrape),
    row!(entropy, Optional, Seldom),
    row!(filefd, Optional, Seldom),
    row!(infiniband, Optional, Scrape),
    row!(meminfo_numa, Optional, Scrape),
    row!(netstat, Optional, Scrape),
    row!(nfs, Optional, Scrape),
    row!(pressure, Optional, Scrape),
    row!(rapl, Optional, Scrape),
    row!(schedstat, Optional, Scrape),
    row!(sockstat, Optional, Scrape),
    row!(softnet, Optional, Scrape),
    row!(timex, Optional, Seldom),
    row!(udp_queues, Optional, Seldom),
    row!(bonding, Optional, Background),
    row!(cpufreq, Optional, Background),
    row!(dmi, Optional, Background),
    row!(edac, Optional, Background),
    row!(hwmon, Optional, Background),
    row!(mdadm, Optional, Background),
    row!(netclass, Optional, Background),
    row!(nvme, Optional, Background),
    row!(os, Optional, Background),
    row!(powersupplyclass, Optional, Background),
    row!(processes, Optional, Background),
    row!(thermal_zone, Optional, Background),
    CollectorSpec { name: "cpu", ..row!(cpu_sysfs, Extra, Background) },
    CollectorSpec { name: "infiniband", ..row!(infiniband_driver, Extra, Background) },
    CollectorSpec { name: "netdev", ..row!(netdev_sysfs, Extra, Background) },
    row!(exporter, Extra, Scrape),
    // node_exporter has none of these.
    row!(cgroup, Optional, Scrape),
    row!(cpu_speed, Optional, Seldom),
    row!(tcp, Optional, Scrape),
    // Last, because a file may not use a name that another collector has.
    row!(textfile, Optional, Scrape),
];

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;
    use crate::metrics::Samples;
    use crate::source::host::cached_filter::CachedFilter;

    #[test]
    fn every_collector_has_its_flags_and_every_flag_its_collector() {
        let names: std::collections::BTreeSet<_> = COLLECTORS.iter().map(|row| row.name).collect();
        assert_eq!(Vec::from_iter(names), crate::config::COLLECTOR_NAMES);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_damaged_line_costs_no_other_line(
            junk in "(cpu|some|pgp|total=|[ :()/a-zé0-9-]|99999999999999999999){0,24}",
        ) {
            let mut out = Samples::default();
            let around = |line: &str| format!("{junk}\n{line}\n{junk}");
            meminfo::parse(&around("MemTotal: 1 kB"), &mut out);
            vmstat::parse(&around("pswpin 2"), &mut CachedFilter::default(), &mut out);
            pressure::parse("io", &around("full avg10=0.00 total=3000000"), &mut out);
            netdev::parse(&around("IB0: 4"), &mut CachedFilter::default(), &mut out);
            stat::parse(&around("btime 5"), &mut out);
            let mut disks = diskstats::Disks::default();
            disks.parse(&around("8 0 SDA 6"), |_| junk.clone(), &mut out);
            loadavg::parse(&junk, &mut out);
            prop_assert_eq!(out.get("node_memory_MemTotal_bytes", &[]), Some(1024.0));
            prop_assert_eq!(out.get("node_vmstat_pswpin", &[]), Some(2.0));
            prop_assert_eq!(out.get("node_pressure_io_stalled_seconds_total", &[]), Some(3.0));
            prop_assert_eq!(out.get("node_network_receive_bytes_total", &["IB0"]), Some(4.0));
            prop_assert_eq!(out.get("node_boot_time_seconds", &[]), Some(5.0));
            prop_assert_eq!(out.get("node_disk_reads_completed_total", &["SDA"]), Some(6.0));
        }
    }
}
