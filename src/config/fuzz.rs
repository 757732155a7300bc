//! Fuzzes the config file, the web configuration, addresses, ranges, patterns and tokens.

use std::path::Path;

use super::{
    Address, Config, HostPattern, Secret, WebConfig, address, file, hosts, is_host, parse_duration,
};
use crate::text::decode;

pub fn run(data: &[u8]) {
    let text = decode(data);
    file::apply_text(&text, Path::new("/nonexistent/file"), &[], &mut Config::default()).ok();
    // Without slashes, so that it names no real file.
    WebConfig::parse(&text.replace('/', "."), Path::new("/nonexistent")).ok();
    parse_duration(&text);
    assert!(Address::parse(&text).ok().is_none_or(|address| is_host(&address.host)));
    address::parse_host_name(&text).ok();
    address::parse_dask_address(&text).ok();
    address::parse_listen_address(&text).ok();
    // The pool becomes an argument of HTCondor's tools.
    assert!(address::parse_condor_pool(&text).ok().is_none_or(|pool| !pool.starts_with('-')));
    let targets = hosts::parse_targets(std::slice::from_ref(&text)).unwrap_or_default();
    assert!(targets.iter().all(|target| is_host(&target.host)));
    // The token becomes a header.
    assert!(
        Secret::from_pasted(&text).ok().is_none_or(|token| !token.expose().contains(['\r', '\n']))
    );
    if let Some((pattern, host)) = text.split_once('\n') {
        for pattern in HostPattern::parse(pattern).unwrap_or_default() {
            pattern.matches(host);
        }
    }
}
