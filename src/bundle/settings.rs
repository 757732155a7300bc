//! The given settings as config files.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{BundleFile, shipped};
use crate::config::{Config, Given};

pub const PATH: &str = "swarmscope.yml";
const FOR_NODES: &str = shipped!("systemd/swarmscope.yml");

pub fn files(config: &Config) -> [BundleFile; 3] {
    let mut given = config.given.clone();
    given.remove("config.file");
    if given.contains_key("web.listen-address") {
        // The port may now be open to the network, for Prometheus's sake.
        given.entry("web.page").or_insert(Given::Text("local".into()));
    }
    let by_hand = as_yaml(&given, "`swarmscope --help` lists them all.");
    let as_service = if given.is_empty() {
        FOR_NODES.to_owned()
    } else {
        // As on the nodes, so that Prometheus may run elsewhere.
        given.entry("web.listen-address").or_insert(Given::Text(":21900".into()));
        as_yaml(&given, "install.sh installs them; `install.sh --node` takes node.yml instead.")
    };
    [
        BundleFile::new(PATH, by_hand),
        BundleFile::new("systemd/swarmscope.yml", as_service),
        BundleFile::new("systemd/node.yml", FOR_NODES),
    ]
}

/// The settings that name what the unit's sandbox hides, or a file that it may not write.
pub fn needing_the_drop_in(config: &Config) -> impl Iterator<Item = &'static str> {
    config.given.iter().filter_map(|(&name, given)| {
        let (Given::Files(paths) | Given::Folders(paths)) = given else { return None };
        let is_hidden = paths.iter().any(|path| path.starts_with("/tmp"));
        (name == "sd.file" || (is_hidden && name != "config.file")).then_some(name)
    })
}

fn as_yaml(settings: &BTreeMap<&str, Given>, note: &str) -> String {
    let mut root = json!({});
    for (name, given) in settings {
        // `collector.textfile` is a switch, so it cannot be a section too.
        let levels = if name.starts_with("collector.") { 2 } else { usize::MAX };
        *name.splitn(levels, '.').fold(&mut root, |section, key| &mut section[key]) = match given {
            Given::Switch(on) => json!(on),
            Given::Text(text) => text
                .parse::<u32>()
                .ok()
                .filter(|n| n.to_string() == *text)
                .map_or(json!(text), Value::from),
            Given::List(items) => json!(items),
            Given::Files(paths) | Given::Folders(paths) => match &paths[..] {
                [path] => json!(path.to_string_lossy()),
                _ => paths.iter().map(|path| path.to_string_lossy()).collect(),
            },
        };
    }
    let keys = serde_yaml::to_string(&root).expect("plain values always serialise");
    format!("# Settings for the hub. {note}\n{}", keys.trim_start_matches("{}\n"))
}
