//! Parsers for the `/proc` files that need no memory of earlier readings.
//! A line that does not parse costs only its own series.

use std::collections::HashSet;

use crate::metrics::Samples;
use crate::source::host::families as f;

const NETDEV_COLUMNS: [&str; 16] = [
    "receive_bytes",
    "receive_packets",
    "receive_errs",
    "receive_drop",
    "receive_fifo",
    "receive_frame",
    "receive_compressed",
    "receive_multicast",
    "transmit_bytes",
    "transmit_packets",
    "transmit_errs",
    "transmit_drop",
    "transmit_fifo",
    "transmit_colls",
    "transmit_carrier",
    "transmit_compressed",
];

/// The kernel's counters are unsigned integers.
pub fn count(word: &str) -> Option<f64> {
    word.parse::<u64>().ok().map(|count| count as f64)
}

/// Several times faster than `str::lines` on the kernel's short lines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

pub fn meminfo(text: &str, out: &mut Samples) {
    for (key, rest) in lines(text).filter_map(|line| line.split_once(':')) {
        let mut words = rest.split_ascii_whitespace();
        let Some(value) = words.next().and_then(count) else { continue };
        let renamed = key.strip_suffix(')').map(|key| key.replace('(', "_"));
        let key = renamed.as_deref().unwrap_or(key);
        match words.next() {
            Some("kB") => out.push_keyed(&f::MEMORY_BYTES, key, &[], value * 1024.0),
            None => out.push_keyed(&f::MEMORY_COUNT, key, &[], value),
            Some(_) => {}
        }
    }
}

pub fn loadavg(text: &str, out: &mut Samples) {
    let mut words = text.split_ascii_whitespace();
    for family in [&f::LOAD1, &f::LOAD5, &f::LOAD15] {
        out.push_some(family, &[], words.next().and_then(|word| word.parse().ok()));
    }
    let tasks = words.next().and_then(|word| count(word.split_once('/')?.1));
    out.push_some(&f::TASKS, &[], tasks);
}

/// Keeps node_exporter's default fields: paging, swapping, faults and out-of-memory kills.
pub fn vmstat(text: &str, out: &mut Samples) {
    let candidates =
        lines(text).filter(|line| matches!(line.as_bytes(), [b'p', b'g' | b's', ..] | [b'o', ..]));
    for (key, value) in candidates.filter_map(|line| line.split_once(' ')) {
        let wanted = ["oom_kill", "pgpg", "pswp"].iter().any(|start| key.starts_with(start))
            || (key.starts_with("pg") && key.as_bytes().windows(5).any(|part| part == b"fault"));
        if wanted && let Some(value) = count(value.trim()) {
            out.push_keyed(&f::VMSTAT, key, &[], value);
        }
    }
}

pub fn pressure(resource: &str, text: &str, out: &mut Samples) {
    for line in lines(text) {
        let family = match line.get(..4) {
            Some("some") => &f::PRESSURE_WAITING,
            // The kernel leaves `full` undefined for the CPU at the level of the machine.
            Some("full") if resource != "cpu" => &f::PRESSURE_STALLED,
            _ => continue,
        };
        if let Some(micros) = line
            .rsplit_once('=')
            .filter(|(key, _)| key.ends_with("total"))
            .and_then(|(_, n)| count(n.trim()))
        {
            out.push_keyed(family, resource, &[], micros / 1e6);
        }
    }
}

pub fn netdev(text: &str, out: &mut Samples) {
    // Two names that differ only in invalid bytes have become one.
    let mut seen = HashSet::new();
    for (device, columns) in lines(text).filter_map(|line| line.rsplit_once(':')) {
        let device = device.trim_ascii();
        if !seen.insert(device) {
            continue;
        }
        for (key, word) in NETDEV_COLUMNS.iter().zip(columns.split_ascii_whitespace()) {
            if let Some(value) = count(word) {
                out.push_keyed(&f::NETWORK, key, &[device], value);
            }
        }
    }
}

/// `net/snmp` has a line of names and a line of values for each protocol.
pub fn tcp(text: &str, out: &mut Samples) {
    let mut own = lines(text).filter(|line| line.starts_with("Tcp:"));
    let Some((names, values)) = own.next().zip(own.next()) else { return };
    for pair in names.split_ascii_whitespace().zip(values.split_ascii_whitespace()) {
        match pair {
            ("OutSegs", value) => out.push_some(&f::TCP_SENT, &[], count(value)),
            ("RetransSegs", value) => out.push_some(&f::TCP_RETRANSMITTED, &[], count(value)),
            _ => {}
        }
    }
}

/// The model and the clock in hertz.
pub fn cpu_speed(cpuinfo: &str) -> Option<(String, f64)> {
    let field = |name: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    };
    Some((field("model name")?.to_owned(), field("cpu MHz")?.parse::<f64>().ok()? * 1e6))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::super::{cpu::CpuTimes, disks::Disks};
    use super::*;

    #[test]
    fn meminfo_follows_the_keys_of_the_file() {
        let mut out = Samples::default();
        meminfo("Active(anon):  2 kB\nbroken\nBad key: 1 kB\nHugePages_Total:  3\n", &mut out);
        assert_eq!(out.get("node_memory_Active_anon_bytes", &[]), Some(2048.0));
        assert_eq!(out.get("node_memory_HugePages_Total", &[]), Some(3.0));
        assert_eq!(out.len(), 2);
    }

    #[test]
    fn tcp_values_are_found_by_their_names() {
        let mut out = Samples::default();
        tcp("Ip: OutSegs\nIp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 900 7\n", &mut out);
        let values = [&f::TCP_SENT, &f::TCP_RETRANSMITTED].map(|family| out.get(family.name, &[]));
        assert_eq!(values, [Some(900.0), Some(7.0)]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn netdev_keeps_every_column_whatever_the_padding(
            device in "[a-z][a-z0-9.:@-]{0,14}",
            padding in " {0,6}",
            values in proptest::array::uniform16(0..1u64 << 53),
        ) {
            let columns = values.map(|value| value.to_string()).join(&format!(" {padding}"));
            let mut out = Samples::default();
            netdev(&format!("Inter-|\n face |\n{padding}{device}:{padding}{columns}\n"), &mut out);
            for (key, value) in NETDEV_COLUMNS.iter().zip(values) {
                let name = format!("node_network_{key}_total");
                prop_assert_eq!(out.get(&name, &[&device]), Some(value as f64));
            }
        }

        #[test]
        fn a_damaged_line_costs_no_other_line(
            junk in "(cpu|some|pgp|total=|[ :()/a-zé0-9-]|99999999999999999999){0,24}",
        ) {
            let mut out = Samples::default();
            let around = |line: &str| format!("{junk}\n{line}\n{junk}");
            meminfo(&around("MemTotal: 1 kB"), &mut out);
            vmstat(&around("pswpin 2"), &mut out);
            pressure("io", &around("full avg10=0.00 total=3000000"), &mut out);
            netdev(&around("IB0: 4"), &mut out);
            CpuTimes::default().parse_stat(&around("btime 5"), &mut out);
            Disks::new("/nonexistent".into()).parse_diskstats(&around("8 0 SDA 6"), &mut out);
            loadavg(&junk, &mut out);
            prop_assert_eq!(out.get("node_memory_MemTotal_bytes", &[]), Some(1024.0));
            prop_assert_eq!(out.get("node_vmstat_pswpin", &[]), Some(2.0));
            prop_assert_eq!(out.get("node_pressure_io_stalled_seconds_total", &[]), Some(3.0));
            prop_assert_eq!(out.get("node_network_receive_bytes_total", &["IB0"]), Some(4.0));
            prop_assert_eq!(out.get("node_boot_time_seconds", &[]), Some(5.0));
            prop_assert_eq!(out.get("node_disk_reads_completed_total", &["SDA"]), Some(6.0));
        }
    }
}
