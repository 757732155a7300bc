//! Addresses as people type them: `host:port`, a URL, a trailing slash, IPv6.

use std::fmt;
use std::net::Ipv6Addr;

/// A host and a port, to connect to or listen on.
#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct HostPort {
    /// Without brackets.
    pub host: String,
    pub port: u16,
}

impl HostPort {
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
    }

    /// Where a program on the same machine reaches a listener with this address.
    pub fn as_seen_locally(&self) -> Self {
        let is_everywhere = matches!(&*self.host, "" | "0.0.0.0" | "::");
        Self {
            host: if is_everywhere { "127.0.0.1" } else { &self.host }.to_owned(),
            port: self.port,
        }
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(out, "[{}]:{}", self.host, self.port),
            false => write!(out, "{}:{}", self.host, self.port),
        }
    }
}

/// An address as typed, whose scheme and port may be missing.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// Whether the scheme asks for TLS. `None` without a scheme.
    pub tls: Option<bool>,
    pub host: String,
    pub port: Option<u16>,
    /// Empty, or with a leading slash and no trailing one.
    pub path: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err(
                "an address cannot hold a user or password; leave out the part before `@`".into()
            );
        }
        let refuse = |why: &str| {
            format!("`{}` {why}; use host:port or a URL", crate::metrics::excerpt(text))
        };
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let tls = match &*scheme.to_ascii_lowercase() {
            "" => None,
            "http" | "grpc" => Some(false),
            "https" | "grpcs" => Some(true),
            _ => return Err(refuse("has an unknown scheme")),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') && !is_ipv6(authority) => {
                (host, Some(port))
            }
            _ => (authority, None),
        };
        let port = port
            .map(str::parse)
            .transpose()
            .map_err(|_| refuse("has a port that is not a number from 0 to 65535"))?;
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        if !is_host(host) {
            return Err(refuse("does not have a valid host name"));
        }
        Ok(Self { tls, host: host.to_owned(), port, path: path.trim_end_matches('/').to_owned() })
    }
}

fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

/// A DNS name or an IP address, and nothing that could change a URL's meaning.
pub fn is_host(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    is_ipv6(text)
        || (text.len() <= 253 && text.strip_suffix('.').unwrap_or(text).split('.').all(is_label))
}

/// The host alone, or `*`.
pub fn parse_host_name(text: &str) -> Result<String, String> {
    if text == "*" { Ok(text.to_owned()) } else { Address::parse(text).map(|address| address.host) }
}

/// People paste what Dask prints: the dashboard's link, or the scheduler's own address.
pub fn parse_dask_address(text: &str) -> Result<Address, String> {
    if text.starts_with("tcp://") || text.starts_with("tls://") {
        return Err(
            "a tcp:// or tls:// address is the scheduler's own port; give the dashboard's address, usually host:8787"
                .into(),
        );
    }
    Address::parse(text.trim_end_matches('/').trim_end_matches("/status"))
}

/// Without a port, HTCondor's tools use their own default.
pub fn parse_condor_pool(text: &str) -> Result<String, String> {
    let Address { host, port, .. } = Address::parse(text)?;
    Ok(match port {
        None if !is_ipv6(&host) => host,
        port => HostPort { host, port: port.unwrap_or(9618) }.to_string(),
    })
}

/// `:port` is every interface, as in other exporters, and a bare port is loopback.
pub fn parse_listen_address(text: &str) -> Result<HostPort, String> {
    if let Some(port) = text.strip_prefix(':').and_then(|port| port.parse().ok()) {
        return Ok(HostPort { host: String::new(), port });
    }
    let is_bare_port = text.bytes().all(|byte| byte.is_ascii_digit());
    let Address { host, port, .. } =
        Address::parse(&if is_bare_port { format!("127.0.0.1:{text}") } else { text.to_owned() })?;
    let port = port.ok_or_else(|| format!("`{text}` has no port; add one, such as :21900"))?;
    Ok(HostPort { host, port })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn a_bare_ipv6_address_has_no_port() {
        for text in ["::1", "[::1]", "http://[::1]/"] {
            let address = Address::parse(text).unwrap();
            assert_eq!((&*address.host, address.port), ("::1", None));
        }
    }

    #[test]
    fn bad_addresses_are_refused_without_repeating_a_password() {
        for text in ["", "a b:1", "a:", "a:65536", "ftp://a", "a:1:2", "https://me:hunter2@a"] {
            assert!(!Address::parse(text).unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn listen_addresses_have_short_forms() {
        let shown = [":80", "80", "http://[::]:80/"]
            .map(|text| parse_listen_address(text).unwrap().to_string());
        assert_eq!(shown, [":80", "127.0.0.1:80", "[::]:80"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_spelling_gives_the_same_host_and_port(
            scheme in "(|http://|HTTPS://|grpc://)",
            host in "[a-z][a-z0-9-]{0,9}(\\.[a-z]{1,5}){0,2}|fe80::[0-9a-f]{1,4}",
            port: u16,
            slash in "/?",
        ) {
            let address = HostPort { host, port };
            let parsed = Address::parse(&format!("{scheme}{address}{slash}")).unwrap();
            prop_assert_eq!((parsed.host, parsed.port, parsed.path), (address.host, Some(port), String::new()));
        }
    }
}
