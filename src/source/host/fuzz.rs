//! Fuzzes the parsers of `/proc`, `/sys` and udev's files.

use std::path::{Component, Path};

use super::cached_filter::CachedFilter;
use super::collectors::cpu::CpuTimes;
use super::collectors::diskstats::Disks;
use super::collectors::{
    arp, cgroup, conntrack, cpu_speed, filefd, filesystem, infiniband, loadavg, mdadm, meminfo,
    meminfo_numa, netdev, netstat, nfs, os, pressure, schedstat, sockstat, softnet, stat, tcp,
    udp_queues, vmstat,
};
use crate::metrics::check::assert_scrapable;
use crate::metrics::{Exposition, Merger, Samples};

pub fn procfs(data: &[u8]) {
    let (text, mut out) = (String::from_utf8_lossy(data), Samples::default());
    for parser in [
        stat::parse,
        loadavg::parse,
        tcp::parse,
        conntrack::parse,
        filefd::parse,
        mdadm::parse,
        nfs::parse,
        os::parse,
        schedstat::parse,
        sockstat::parse,
        softnet::parse,
    ] {
        parser(&text, &mut out);
    }
    for parser in [arp::parse, netdev::parse, netstat::parse_snmp6, vmstat::parse] {
        parser(&text, &mut CachedFilter::default(), &mut out);
    }
    netstat::Tables::new(Default::default()).parse(&text, &mut out);
    udp_queues::parse("v4", &text, &mut out);
    meminfo_numa::parse_meminfo("0", &text, &mut out);
    textfile(data);
    meminfo::parse(&text, &mut out);
    pressure::parse("io", &text, &mut out);
    cpu_speed::parse(&text);
    CpuTimes::default().parse(&text, &mut out);
    Disks::default().parse(&text, |_| String::new(), &mut out);
    assert!(
        filesystem::parse(data, Path::new("/host"), &Default::default())
            .iter()
            .all(|mount| mount.path.starts_with("/host"))
    );
    assert_scrapable(out.into());
}

/// Checks that the served text can be parsed again, with the same number of lines.
fn textfile(data: &[u8]) {
    let served = |file: Exposition| {
        let mut merger = Merger::default();
        merger.add(&file).unwrap();
        merger.text()
    };
    if let Ok(text) = Exposition::parse(data).map(served) {
        let again = Exposition::parse(text.as_bytes()).map(served).unwrap();
        assert_eq!(again.lines().count(), text.lines().count());
    }
}

pub fn sysfs(data: &[u8]) {
    let (text, mut out) = (String::from_utf8_lossy(data), Samples::default());
    let numbers = [infiniband::parse_leading_number(&text)];
    assert!(numbers.into_iter().flatten().all(f64::is_finite));
    for own in ["", "cpu"].map(|name| cgroup::parse_membership(&text, name)).iter().flatten() {
        assert!(own.is_relative() && !own.components().any(|part| part == Component::ParentDir));
    }
    Disks::default().parse("8 0 sda", |_| text.to_string(), &mut out);
    assert_scrapable(out.into());
}
