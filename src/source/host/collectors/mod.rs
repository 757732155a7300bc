//! The table of host collectors. Each is one file, named as node_exporter names it.
//!
//! `node_` families have node_exporter's names, labels, units and types.

pub mod cgroup;
pub mod cpu;
pub mod cpu_speed;
pub mod diskstats;
pub mod filesystem;
pub mod infiniband;
pub mod loadavg;
pub mod meminfo;
pub mod netdev;
pub mod pressure;
pub mod stat;
pub mod tcp;
pub mod time;
pub mod uname;
pub mod vmstat;

use super::collector::{Need, Row};

/// Takes the collector's name, its `open` and its families from its module.
macro_rules! row {
    ($module:ident, $need:ident) => {
        Row {
            name: stringify!($module),
            need: Need::$need,
            open: $module::open,
            #[cfg(test)]
            families: $module::ALL,
        }
    };
}

pub static COLLECTORS: &[Row] = &[
    row!(cpu, Core),
    row!(meminfo, Core),
    row!(loadavg, Core),
    row!(stat, Expected),
    row!(vmstat, Expected),
    row!(netdev, Expected),
    row!(diskstats, Expected),
    row!(filesystem, Expected),
    row!(uname, Expected),
    row!(time, Expected),
    row!(pressure, Optional),
    row!(infiniband, Optional),
    // node_exporter has none of these.
    row!(cgroup, Optional),
    row!(cpu_speed, Optional),
    row!(tcp, Optional),
];

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;
    use crate::metrics::Samples;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_damaged_line_costs_no_other_line(
            junk in "(cpu|some|pgp|total=|[ :()/a-zé0-9-]|99999999999999999999){0,24}",
        ) {
            let mut out = Samples::default();
            let around = |line: &str| format!("{junk}\n{line}\n{junk}");
            meminfo::parse(&around("MemTotal: 1 kB"), &mut out);
            vmstat::parse(&around("pswpin 2"), &mut out);
            pressure::parse("io", &around("full avg10=0.00 total=3000000"), &mut out);
            netdev::parse(&around("IB0: 4"), &mut out);
            stat::parse(&around("btime 5"), &mut out);
            let mut disks = diskstats::Disks::new("/udev".into());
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
