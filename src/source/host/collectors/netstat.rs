//! Protocol counters from `net/netstat`, `net/snmp` and `net/snmp6`.

use crate::config::Filter;
use crate::metrics::{Samples, families};
use crate::source::host::cached_filter::CachedFilter;
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::words::{count, lines};

families! {
    NETSTAT: Untyped "node_netstat_*" [] "A protocol's figure.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let (mut extended, snmp) =
        (KernelFile::single_record(setup.net_file("netstat")), setup.shared_net_file("snmp"));
    let mut snmp6 = KernelFile::single_record(setup.net_file("snmp6"));
    let filter = setup.options.netstat_fields.clone();
    let mut tables = [(); 2].map(|()| Tables::new(filter.clone()));
    let mut cached_filter = CachedFilter::new(filter);
    from_fn(move |reader, out| {
        let first = reader.text(&mut extended).map(|text| tables[0].parse(&text, out));
        let second = snmp.parse(reader, |text| tables[1].parse(text, out));
        // A kernel without IPv6 has no such file.
        if let Ok(text) = reader.text(&mut snmp6) {
            parse_snmp6(&text, &mut cached_filter, out);
        }
        first.and(second)
    })
}

/// Parses a file with a line of names and a line of values for each protocol.
pub struct Tables {
    filter: Filter,
    headers: Vec<Header>,
}

/// A cached line of column names. Filtering its hundreds of columns again would cost more than the scrape.
#[derive(Default)]
struct Header {
    line: String,
    /// The key of each column that is wanted.
    keys: Vec<Option<String>>,
}

impl Tables {
    pub fn new(filter: Filter) -> Self {
        Self { filter, headers: Vec::new() }
    }

    pub fn parse(&mut self, text: &str, out: &mut Samples) {
        let mut rest = lines(text);
        for (at, (names, values)) in std::iter::from_fn(|| rest.next().zip(rest.next())).enumerate()
        {
            if at == self.headers.len() {
                self.headers.push(Header::default());
            }
            if self.headers[at].line != names {
                self.headers[at] = Header::new(names, &self.filter);
            }
            for (key, word) in
                self.headers[at].keys.iter().zip(values.split_ascii_whitespace().skip(1))
            {
                if let Some(key) = key {
                    push(key, word, out);
                }
            }
        }
    }
}

impl Header {
    fn new(line: &str, filter: &Filter) -> Self {
        let (protocol, names) = line.split_once(':').unwrap_or_default();
        let key = |name| Some(format!("{protocol}_{name}")).filter(|key| filter.keeps(key));
        let mut keys: Vec<_> = names.split_ascii_whitespace().map(key).collect();
        keys.truncate(keys.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        Self { line: line.to_owned(), keys }
    }
}

/// Parses `net/snmp6`, where each line has a name such as `Ip6InOctets`, and its value.
pub fn parse_snmp6(text: &str, cached_filter: &mut CachedFilter, out: &mut Samples) {
    cached_filter.rewind();
    for line in lines(text) {
        let Some(name) = line.split_ascii_whitespace().next() else { continue };
        let key = || name.replacen('6', "6_", 1);
        if cached_filter.keeps_as(name, key) {
            push(&key(), line.trim_ascii_end().rsplit([' ', '\t']).next().unwrap_or_default(), out);
        }
    }
}

/// Also accepts negative values, because `Tcp_MaxConn` is -1.
fn push(key: &str, word: &str, out: &mut Samples) {
    if let Some(value) = count(word).or_else(|| word.parse::<i32>().ok().map(f64::from)) {
        out.push_keyed(&NETSTAT, key, &[], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_protocol_that_appears_between_two_others_shifts_no_column() {
        let mut tables = Tables::new(Filter::default());
        for between in ["", "IcmpMsg: InType3\nIcmpMsg: 9\n"] {
            let mut out = Samples::default();
            tables.parse(
                &format!("Ip: Forwarding\nIp: 1\n{between}Tcp: MaxConn\nTcp: -1\n"),
                &mut out,
            );
            assert_eq!(out.get("node_netstat_Tcp_MaxConn", &[]), Some(-1.0));
        }
    }
}
