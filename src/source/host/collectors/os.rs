//! The distribution, from `os-release`.

use std::collections::HashMap;

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::lines;

families! {
    INFO: Gauge "node_os_info" [build_id, id, id_like, image_id, image_version, name, pretty_name,
        variant, variant_id, version, version_codename, version_id] "The distribution.";
    VERSION: Gauge "node_os_version" [id, id_like, name] "Its major and minor version.";
    SUPPORT_END: Gauge "node_os_support_end_timestamp_seconds" [] "When its support ends.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let [own, vendors] =
        ["etc/os-release", "usr/lib/os-release"].map(|name| setup.paths.rootfs.join(name));
    from_fn(move |reader, out| {
        reader.once(&own).or_else(|_| reader.once(&vendors)).map(|text| parse(&text, out))
    })
}

pub fn parse(text: &str, out: &mut Samples) {
    let pairs = lines(text).filter_map(|line| line.trim().split_once('='));
    let fields: HashMap<_, _> =
        pairs.map(|(key, value)| (key.to_lowercase(), unquote(value))).collect();
    let get = |key: &str| fields.get(key).map_or("", String::as_str);
    out.push(&INFO, &INFO.labels.iter().map(|label| get(label)).collect::<Vec<_>>(), 1.0);

    let digits = get("version_id").split(|c: char| !c.is_ascii_digit() && c != '.').next();
    let major_minor: Vec<_> = digits.unwrap_or_default().split('.').take(2).collect();
    let version = major_minor.join(".").parse().ok().filter(|&version| version > 0.0);
    out.push_some(&VERSION, &["id", "id_like", "name"].map(get), version);

    let end = format!("{}T00:00:00Z", get("support_end")).parse::<jiff::Timestamp>();
    out.push_some(&SUPPORT_END, &[], end.ok().map(|end| end.as_second() as f64));
}

/// Values are quoted as for a shell.
fn unquote(value: &str) -> String {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(literal) = inside('\'') {
        return literal.to_owned();
    }
    let mut rest = inside('"').unwrap_or(value).chars();
    std::iter::from_fn(|| rest.next().and_then(|c| if c == '\\' { rest.next() } else { Some(c) }))
        .collect()
}
