//! Fuzzes the parsers of `/proc`, `/sys` and udev's files.

use std::path::{Component, Path};

use super::cpu::CpuTimes;
use super::disks::{self, Disks};
use super::{cgroup, infiniband, mounts, parse};
use crate::metrics::Samples;
use crate::metrics::check::assert_scrapable;

pub fn procfs(data: &[u8]) {
    let (text, mut out) = (String::from_utf8_lossy(data), Samples::default());
    for parser in [parse::meminfo, parse::loadavg, parse::vmstat, parse::netdev, parse::tcp] {
        parser(&text, &mut out);
    }
    parse::pressure("io", &text, &mut out);
    parse::cpu_speed(&text);
    CpuTimes::default().parse_stat(&text, &mut out);
    Disks::new("/nonexistent".into()).parse_diskstats(&text, &mut out);
    assert!(
        mounts::parse(data, Path::new("/host")).iter().all(|mount| mount.path.starts_with("/host"))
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
    disks::push_identity(["sda", "8", "0"], &disks::parse_udev(&text), &mut out);
    assert_scrapable(out.into());
}
