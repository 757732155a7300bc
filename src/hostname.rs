//! Host names in the form that the rules join on, since PromQL cannot change letter case.

use std::net::IpAddr;
use std::sync::OnceLock;

static GIVEN: OnceLock<String> = OnceLock::new();

/// Makes `--node.name` this machine's name in everything that this process reports.
pub fn set(name: &str) {
    GIVEN.get_or_init(|| name.to_owned());
}

pub fn given() -> Option<String> {
    GIVEN.get().cloned()
}

/// This machine's name, as `node_uname_info` has it.
pub fn own() -> String {
    given().or_else(|| sysinfo::System::host_name().ok()).unwrap_or_default()
}

/// Splits a name into host and domain, in lower case. An IP address is not split.
pub fn split(name: &str) -> (String, String) {
    let name = name.trim().trim_end_matches('.').to_lowercase();
    match name.split_once('.') {
        Some((host, domain)) if name.parse::<IpAddr>().is_err() => {
            (host.to_owned(), domain.to_owned())
        }
        _ => (name, String::new()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_split_at_the_first_dot_and_addresses_do_not() {
        assert_eq!(super::split("GPU-1.Lab.example."), ("gpu-1".into(), "lab.example".into()));
        assert_eq!(super::split("192.0.2.7"), ("192.0.2.7".into(), "".into()));
    }
}
