//! Which host names from a source may become scrape targets.

use std::net::IpAddr;

use crate::config::{HostPattern, is_host};

/// Checks a host name, which must be in lower case. The error says why it is refused.
pub fn check(host: &str, allow: &[HostPattern]) -> Result<(), &'static str> {
    let host = host.strip_suffix('.').unwrap_or(host);
    if !is_host(host) || is_disguised_address(host) {
        return Err("is not a valid host name");
    }
    let mut matching = allow.iter().filter(|pattern| pattern.matches(host));
    if is_local_or_metadata(host) && !matching.clone().any(HostPattern::is_exact) {
        return Err(
            "is a loopback, link-local or metadata address; name it in --sd.allow to scrape it",
        );
    }
    if !allow.is_empty() && matching.next().is_none() {
        return Err("matches nothing in --sd.allow");
    }
    Ok(())
}

/// Resolvers read `2130706433`, `0x7f.1` and `127.1` as addresses.
fn is_disguised_address(host: &str) -> bool {
    let last = host.rsplit('.').next().unwrap_or(host);
    let is_number = last.bytes().all(|byte| byte.is_ascii_digit()) || last.starts_with("0x");
    is_number && host.parse::<IpAddr>().is_err()
}

/// Whether the host would reach Prometheus's own machine, or its cloud's metadata service, instead
/// of a node.
fn is_local_or_metadata(host: &str) -> bool {
    match host.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(address)
            if address.is_loopback() || address.is_unspecified() || address.is_multicast() =>
        {
            true
        }
        Ok(IpAddr::V4(address)) => address.is_link_local() || address.is_broadcast(),
        Ok(IpAddr::V6(address)) => {
            address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2]
        }
        Err(_) => {
            matches!(host, "metadata" | "metadata.google.internal" | "instance-data")
                || host.split('.').any(|label| matches!(label, "localhost" | "ip6-localhost"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &str, allow: &[&str]) -> bool {
        let patterns = allow.iter().flat_map(|text| HostPattern::parse(text).unwrap());
        check(host, &patterns.collect::<Vec<_>>()).is_ok()
    }

    #[test]
    fn only_plain_names_and_ordinary_addresses_pass() {
        for host in ["gpu01", "gpu01.lab.example.", "3f2a9c1b7d10", "192.0.2.7", "2001:db8::1"] {
            assert!(passes(host, &[]), "{host}");
        }
        let malformed =
            ["a/b", "a:80", "a b", "a\n", "u@a", "a?x", "-a", "é", "2130706433", "0x7f.1", "127.1"];
        let special = [
            "localhost",
            "a.localhost.",
            "127.0.0.2",
            "::1",
            "::ffff:127.0.0.1",
            "169.254.0.1",
            "0.0.0.0",
        ];
        for host in malformed.into_iter().chain(special) {
            assert!(!passes(host, &[]) && !passes(host, &["*", "0.0.0.0/0"]), "{host}");
        }
    }

    #[test]
    fn the_allow_list_matches_whole_names() {
        let allow = ["GPU*", "*.lab.example", "cpu[1-2]", "192.0.2.0/24", "localhost"];
        for host in ["gpu7", "a.lab.example", "cpu2", "192.0.2.9", "localhost"] {
            assert!(passes(host, &allow), "{host}");
        }
        for host in ["gpu7.evil.example", "a.lab.example.evil", "lab.example", "cpu3", "192.0.3.9"]
        {
            assert!(!passes(host, &allow), "{host}");
        }
    }
}
