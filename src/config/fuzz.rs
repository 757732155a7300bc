//! Fuzzes the config file, the web configuration, addresses, ranges and patterns.

use std::path::Path;

use super::{Address, Config, HostPattern, WebConfig, is_host, parse_duration, yaml};

pub fn run(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    yaml::apply_text(&text, Path::new("/nonexistent/file"), &[], &mut Config::default()).ok();
    // Without slashes, so that it names no real file.
    WebConfig::parse(&text.replace('/', "."), Path::new("/nonexistent")).ok();
    parse_duration(&text);
    assert!(Address::parse(&text).ok().is_none_or(|address| is_host(&address.host)));
    if let Some((pattern, host)) = text.split_once('\n') {
        for pattern in HostPattern::parse(pattern).unwrap_or_default() {
            pattern.matches(host);
        }
    }
}
