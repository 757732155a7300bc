//! Lists of hosts: ranges such as `gpu[01-16]`, and patterns for the allow-list.

use std::net::IpAddr;

use ipnet::IpNet;

use super::address::{Address, HostPort, is_host};
use crate::metrics::excerpt;

const MAX_TARGETS: usize = 100_000;
const MAX_ADDRESS_BYTES: usize = 300;
const DEFAULT_PORT: u16 = 21900;

pub fn parse_targets(items: &[String]) -> Result<Vec<HostPort>, String> {
    let mut targets = Vec::new();
    for item in items {
        for text in expand(item, MAX_TARGETS - targets.len())? {
            let Address { host, port, .. } = Address::parse(&text)?;
            targets.push(HostPort {
                host: host.to_ascii_lowercase(),
                port: port.unwrap_or(DEFAULT_PORT),
            });
        }
    }
    Ok(targets)
}

/// Expands each `[1-3,7]`, as Slurm does. A leading zero sets the width.
fn expand(text: &str, room: usize) -> Result<Vec<String>, String> {
    let refuse = |why: &str| format!("`{}` {why}", excerpt(text));
    let too_many =
        || refuse(&format!("takes the list over {MAX_TARGETS} hosts; use smaller ranges"));
    let too_long = || refuse("is too long; give one host or range in each item");
    if text.len() > 4096 {
        return Err(too_long());
    }
    let (mut names, mut rest) = (vec![String::new()], text);
    while let Some((before, (inside, after))) =
        rest.split_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?)))
    {
        let mut choices = Vec::new();
        if inside.contains(':') {
            // An IPv6 address.
            choices.push(format!("[{inside}]"));
        } else {
            for part in inside.split(',').map(str::trim) {
                let (from, to) = part.split_once('-').unwrap_or((part, part));
                let bounds =
                    from.parse::<u32>().ok().zip(to.parse().ok()).filter(|(from, to)| from <= to);
                let (first, last) = bounds
                    .ok_or_else(|| refuse("has a bad range; write it as [01-16] or [1,3-5]"))?;
                if names.len().saturating_mul(choices.len() + (last - first) as usize + 1) > room {
                    return Err(too_many());
                }
                let width = from.len();
                choices.extend((first..=last).map(|number| format!("{number:0width$}")));
            }
        }
        let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
        if longest(&names) + before.len() + longest(&choices) > MAX_ADDRESS_BYTES {
            return Err(too_long());
        }
        let longer = |name: &String| {
            choices.iter().map(|choice| format!("{name}{before}{choice}")).collect::<Vec<_>>()
        };
        (names, rest) = (names.iter().flat_map(longer).collect(), after);
    }
    if rest.len() > MAX_ADDRESS_BYTES {
        return Err(too_long());
    }
    match names.len() <= room {
        true => Ok(names.into_iter().map(|name| name + rest).collect()),
        false => Err(too_many()),
    }
}

/// A rule for which hosts may become targets.
#[derive(Clone, Debug)]
pub enum HostPattern {
    /// A `*` stands for any characters but a dot.
    Name(String),
    Network(IpNet),
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        let one = |text: String| match text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        {
            Ok(network) => Ok(Self::Network(network)),
            Err(_) if is_host(&text.replace('*', "x")) => {
                Ok(Self::Name(text.trim_end_matches('.').to_ascii_lowercase()))
            }
            Err(_) => Err(format!(
                "`{}` is not valid; use a name such as gpu*.lab, or a network such as 10.0.0.0/24",
                excerpt(&text)
            )),
        };
        expand(text, MAX_TARGETS)?.into_iter().map(one).collect()
    }

    pub fn is_exact(&self) -> bool {
        match self {
            Self::Name(name) => !name.contains('*'),
            Self::Network(network) => network.prefix_len() == network.max_prefix_len(),
        }
    }

    /// A name pattern never matches an address.
    pub fn matches(&self, host: &str) -> bool {
        match (self, host.parse::<IpAddr>()) {
            (Self::Network(network), Ok(address)) => network.contains(&address.to_canonical()),
            (Self::Name(pattern), Err(_)) => {
                let mut labels = host.split('.');
                pattern.split('.').all(|part| labels.next().is_some_and(|label| fits(part, label)))
                    && labels.next().is_none()
            }
            _ => false,
        }
    }
}

fn fits(pattern: &str, label: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = label.strip_prefix(start).and_then(|label| label.strip_suffix(end));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(text: &str) -> Result<String, String> {
        let parsed = parse_targets(&[text.to_owned()])?;
        Ok(parsed.iter().map(HostPort::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_long_name_is_refused_before_its_range_is_expanded() {
        let long = "a".repeat(4000);
        for text in [format!("{long}[1-99999]"), format!("[1-99999]{long}")] {
            assert!(expand(&text, MAX_TARGETS).unwrap_err().contains("too long"));
        }
    }

    #[test]
    fn ranges_keep_their_width_and_multiply() {
        assert_eq!(targets("gpu[09-10,7]:80").unwrap(), "gpu09:80 gpu10:80 gpu7:80");
        assert_eq!(targets("http://R[1-2]n[9-10]:1/").unwrap(), "r1n9:1 r1n10:1 r2n9:1 r2n10:1");
        assert_eq!(targets("[::1]").unwrap(), "[::1]:21900");
    }

    #[test]
    fn bad_and_huge_ranges_are_refused() {
        for (text, cause) in [
            ("gpu[5-1]", "bad range"),
            ("gpu[a-c]", "bad range"),
            ("gpu[1-2", "host name"),
            ("gpu[0-4294967295]", "over 100000"),
            ("a[0-999]b[0-999]", "over 100000"),
        ] {
            assert!(targets(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
