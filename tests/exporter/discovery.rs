//! `/sd` and the file_sd file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::manager::wire::{Node, node};
use crate::support::manager::{Manager, TOKEN};
use crate::support::{eventually, text};

fn add_nodes(manager: &Manager, hostnames: &[&str]) {
    manager.world().nodes.extend(hostnames.iter().map(|&name| Node {
        node_id: name.into(),
        platform: Some(node::Platform { hostname: name.into() }),
        ..Node::default()
    }));
}

pub fn targets(json: &[u8], job: &str) -> Vec<String> {
    let groups: Vec<Value> = serde_json::from_slice(json).unwrap();
    let own = groups.iter().filter(|group| group["labels"]["job"] == job);
    own.flat_map(|group| group["targets"].as_array().unwrap())
        .map(|target| target.as_str().unwrap().into())
        .collect()
}

fn wait_for_file(file: &Path, expected: &[&str]) {
    let read = || std::fs::read(file).map(|json| targets(&json, "swarmscope")).unwrap_or_default();
    eventually(|| format!("{:?}", read()), || (read() == expected).then_some(()));
}

#[test]
fn a_sources_nodes_are_scraped_only_on_request_and_only_if_safe_and_allowed() {
    let manager = Manager::start(None);
    add_nodes(&manager, &["GPU01", "gpu02", "laptop", "localhost", "gpu03:22/x", ""]);
    let served = |flags: &[&str]| {
        let exporter = manager.exporter(&[&["--sd.targets=gpu[02,09]"], flags].concat());
        let reply = exporter.request("GET /sd", "");
        assert!(reply.headers.contains("content-type: application/json"));
        (
            targets(&reply.body, "swarmscope").join(" "),
            exporter.scrape().get("swarmscope_skipped_total reason=target_refused"),
        )
    };
    assert_eq!(served(&[]), ("gpu02:21900 gpu09:21900".into(), None));
    assert_eq!(
        served(&["--sd.nodes-from=manta"]),
        ("gpu02:21900 gpu09:21900 gpu01:21900 laptop:21900".into(), Some(2.0))
    );
    assert_eq!(
        served(&["--sd.nodes-from=manta", "--sd.allow=gpu*", "--sd.node-port=9"]),
        ("gpu02:21900 gpu09:21900 gpu01:9 gpu02:9".into(), Some(3.0))
    );
}

#[test]
fn the_file_changes_only_with_the_list_and_outlives_an_outage_and_a_restart() {
    let (mut manager, folder) = (Manager::start(None), tempfile::tempdir().unwrap());
    let file = folder.path().join("targets.json");
    let flags = ["--sd.nodes-from=manta", "--sd.file", text(&file)];
    add_nodes(&manager, &["a"]);
    let exporter = manager.exporter(&flags);
    wait_for_file(&file, &["a:21900"]);
    assert_eq!(std::fs::read(&file).unwrap(), exporter.request("GET /sd", "").body);
    // Held open, so that its inode cannot be used again.
    let first = std::fs::File::open(&file).unwrap();
    add_nodes(&manager, &["b"]);
    wait_for_file(&file, &["a:21900", "b:21900"]);
    assert_eq!(
        targets(std::io::read_to_string(first).unwrap().as_bytes(), "swarmscope"),
        ["a:21900"]
    );

    let second = std::fs::File::open(&file).unwrap();
    manager.wait_for_polls(1);
    manager.stop();
    exporter.wait_for("swarmscope_source_up source=manta", 0.0);
    drop(exporter);
    let restarted = Exporter::start(manager.command(&flags).env("MANTA_TOKEN", TOKEN));
    restarted.wait_for("swarmscope_source_up source=discovery", 1.0);
    let now = file.metadata().unwrap();
    assert_eq!((now.ino(), now.mode() & 0o777), (second.metadata().unwrap().ino(), 0o644));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_written_is_reported_and_written_when_it_can_be() {
    finish(&mut swarmscope(&["--sd.file=/nonexistent/t.json"]))
        .assert_refused(&["/nonexistent/t.json", "--sd.file"]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t.json");
    let exporter = Exporter::start(&mut swarmscope(&["--sd.targets=a", "--sd.file", text(&file)]));
    wait_for_file(&file, &["a:21900"]);
    std::fs::remove_dir_all(folder.path()).unwrap();
    exporter.wait_for("swarmscope_source_up source=discovery", 0.0);
    std::fs::create_dir(folder.path()).unwrap();
    wait_for_file(&file, &["a:21900"]);
}
