//! Fuzzes the parsers of `/proc`.

use std::path::Path;

use super::cpu::CpuTimes;
use super::disks::Disks;
use super::{mounts, parse};
use crate::metrics::Samples;
use crate::metrics::check::assert_scrapable;

pub fn run(data: &[u8]) {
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
