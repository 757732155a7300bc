//! Fuzzes the parsers of `/proc`, `/sys` and udev's files.

use std::path::{Component, Path};

use super::collectors::cpu::CpuTimes;
use super::collectors::diskstats::Disks;
use super::collectors::{
    cgroup, cpu_speed, filesystem, infiniband, loadavg, meminfo, netdev, pressure, stat, tcp,
    vmstat,
};
use crate::metrics::Samples;
use crate::metrics::check::assert_scrapable;

pub fn procfs(data: &[u8]) {
    let (text, mut out) = (String::from_utf8_lossy(data), Samples::default());
    for parser in [stat::parse, loadavg::parse, vmstat::parse, netdev::parse, tcp::parse] {
        parser(&text, &mut out);
    }
    meminfo::parse(&text, &mut out);
    pressure::parse("io", &text, &mut out);
    cpu_speed::parse(&text);
    CpuTimes::default().parse(&text, &mut out);
    Disks::new("/nonexistent".into()).parse(&text, |_| String::new(), &mut out);
    assert!(
        filesystem::parse(data, Path::new("/host"))
            .iter()
            .all(|mount| mount.path.starts_with("/host"))
    );
    assert_scrapable(out.into());
}

pub fn sysfs(data: &[u8]) {
    let (text, mut out) = (String::from_utf8_lossy(data), Samples::default());
    let numbers = [
        cgroup::parse_number(&text, None),
        cgroup::parse_number(&text, Some("usage_usec")),
        cgroup::parse_cpu_max(&text).map(|(quota, period)| quota + period),
        infiniband::parse_leading_number(&text),
    ];
    assert!(numbers.into_iter().flatten().all(f64::is_finite));
    for own in ["", "cpu"].map(|name| cgroup::parse_membership(&text, name)).iter().flatten() {
        assert!(own.is_relative() && !own.components().any(|part| part == Component::ParentDir));
    }
    Disks::new("/nonexistent".into()).parse("8 0 sda", |_| text.to_string(), &mut out);
    assert_scrapable(out.into());
}
