//! `swarmscope why` against a Prometheus that misbehaves. The interop tests have the real one.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::golden::manager_with_a_straggler;
use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::fixture;
use crate::support::http::HttpServer;
use crate::support::manager::TOKEN;

fn failure(address: &str) -> String {
    let mut command = swarmscope(&["why", "--prometheus.address", address]);
    let done = finish(command.env("PROMETHEUS_TOKEN", "hunter2"));
    assert_eq!((done.status, done.stderr.lines().count(), &*done.stdout), (1, 1, ""));
    assert!(!done.stderr.contains("hunter2"), "{}", done.stderr);
    done.stderr
}

#[test]
fn each_failure_is_one_line_with_its_remedy() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    assert!(failure(&closed).contains("pass --prometheus.address"));
    for (status, body, remedy) in [
        (200, "<html>Grafana", "does not serve Prometheus's API"),
        (401, "", "--prometheus.token-file"),
        (422, r#"{"status": "error", "error": "no hunter2"}"#, "failed a query: no <token>"),
        (200, r#"{"status": "success", "data": {"result": []}}"#, "rule_files"),
    ] {
        let server = HttpServer::start(None, move |_| (status, body.into()));
        assert!(failure(&server.address).contains(remedy), "{remedy}");
    }
}

#[test]
fn a_node_declares_its_participants_under_its_own_name() {
    let exporter = Exporter::start(&mut swarmscope(&["--node.participants=7,8,7"]));
    let metrics = exporter.scrape();
    let declared = "swarmscope_machine_participant_info";
    assert_eq!(metrics.labels(declared, "participant"), ["7", "8"]);
    assert_eq!(
        metrics.labels(declared, "hostname")[..1],
        metrics.labels("node_uname_info", "nodename")
    );
    assert_eq!(
        metrics.labels(declared, "machine")[..1],
        metrics.labels("swarmscope_machine_info", "machine")
    );
}

#[test]
fn a_recorded_flower_run_is_timed_from_its_clients_replies() {
    let log = fixture("flower/sim-tap-nan.log");
    let exporter = Exporter::start(swarmscope(&["--flower.log"]).arg(log));
    let metrics = exporter.wait_for("swarmscope_source_up source=flower", 1.0);
    let rounds = metrics.get("swarmscope_run_round").unwrap();
    assert_eq!(metrics.get("swarmscope_run_timed_rounds_total"), Some(rounds));
    let last = metrics.series.iter().filter(|(name, ..)| name.ends_with("finished_last_total"));
    // One client is last in training, and one in evaluation.
    assert!((rounds..=2.0 * rounds).contains(&last.map(|series| series.2).sum()));
}

#[test]
fn a_managers_timing_needs_no_prometheus() {
    let manager = manager_with_a_straggler();
    let told = |format| finish(manager.command(&["why", format]).env("MANTA_TOKEN", TOKEN)).stdout;
    let account: Value = serde_json::from_str(&told("--format=json")).unwrap();
    let late = &account["stragglers"][0];
    assert_eq!(
        json!([
            late["participant"],
            late["hostname"],
            late["lag_seconds"],
            account["wait_seconds"]
        ]),
        json!(["c", "Node-c.lab", 5.0, 22.0])
    );
    assert!(told("--format=table").contains("Node-c.lab finished 5.00 s behind the median"));
}
