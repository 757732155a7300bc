//! Flower's logs and its Control API, as recorded from real runs.

use std::collections::BTreeMap;
use std::fs::{File, read};
use std::io::Write;

use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::http::{HttpServer, Request};
use crate::support::{append, fixture, text, write};

const DEPLOYED_RUN: &str = "13447648259517817294";

fn recorded(name: &str) -> Vec<u8> {
    read(fixture("flower").join(name)).unwrap()
}

fn follow(flags: &[&str]) -> Exporter {
    Exporter::start(swarmscope(&["--no-collector.gpu", "--no-collector.host"]).args(flags))
}

fn flatten(name: String, value: &Value, out: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) => {
            map.iter().for_each(|(key, value)| flatten(format!("{name}/{key}"), value, out))
        }
        Value::Array(list) => list
            .iter()
            .enumerate()
            .for_each(|(at, value)| flatten(format!("{name}/{at}"), value, out)),
        _ => drop(out.insert(name, value.clone())),
    }
}

#[test]
fn every_log_gives_the_values_and_counts_recorded_in_the_server() {
    let logs: BTreeMap<String, Value> = serde_json::from_slice(&recorded("expected.json")).unwrap();
    for (log, truth) in logs {
        let path = fixture("flower").join(&log);
        let metrics = follow(&["--flower.log", text(&path)]).wait_for("swarmscope_source_up", 1.0);
        let (mut expected, mut got, mut clients) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (round, phases) in truth["rounds"].as_object().unwrap() {
            for (phase, facts) in phases.as_object().unwrap() {
                flatten(format!("{round}/{phase}"), &facts["metrics"], &mut expected);
                for (outcome, key) in [("succeeded", "results"), ("failed", "failures")] {
                    let selector = format!(
                        "swarmscope_round_clients round={round} phase={phase} outcome={outcome}"
                    );
                    assert_eq!(metrics.get(&selector), facts[key].as_f64(), "{log}: {selector}");
                }
                for (node, values) in facts["clients"].as_object().into_iter().flatten() {
                    flatten(format!("participant={node} metric={phase}"), values, &mut clients);
                }
            }
        }
        let done =
            finish(&mut swarmscope(&["rounds", "--format=json", "--flower.log", text(&path)]));
        assert_eq!(done.status, i32::from(expected.is_empty()), "{log}: {}", done.stderr);
        for row in serde_json::from_str::<Vec<Value>>(&done.stdout).unwrap() {
            flatten(row["round"].to_string(), &row["values"], &mut got);
        }
        assert_eq!(got, expected, "{log}");
        let state = if truth["completed"] == true { "completed" } else { "failed" };
        metrics.assert(&format!(
            "swarmscope_run_state state={state} 1\nswarmscope_round_duration_seconds absent"
        ));
        // The recorded form of the opt-in left lists out, and kept the legacy name of the count.
        clients.retain(|key, _| {
            log.contains("tap") && !key.contains("per_class") && !key.contains("num-examples")
        });
        for (labels, value) in clients {
            assert_eq!(
                metrics.get(&format!("swarmscope_participant_value {labels}")),
                value.as_f64(),
                "{log}: {labels}"
            );
        }
    }
}

#[test]
fn standard_input_reads_like_a_file() {
    let path = fixture("flower/sim-message-api.log");
    let piped = finish(
        swarmscope(&["rounds", "--flower.log=-", "--format=csv"]).stdin(File::open(&path).unwrap()),
    );
    let named = finish(&mut swarmscope(&["rounds", "--flower.log", text(&path), "--format=csv"]));
    assert_eq!(
        (piped.stdout.lines().count(), piped.stdout.replace("stdin", "sim-message-api.log")),
        (6, named.stdout)
    );
}

#[test]
fn a_log_is_followed_through_rotation_and_a_truncation_begins_a_new_run() {
    let folder = tempfile::tempdir().unwrap();
    let (file, rotated) = (folder.path().join("log"), folder.path().join("log.1"));
    let round = |number: u8| {
        format!("INFO : [ROUND {number}/9]\nINFO : MetricRecord: {{'loss': {number}}}\n")
    };
    let start = "INFO : Starting FedAvg strategy:\n";
    write(&file, format!("{start}{}", round(1)));
    let exporter = follow(&["--flower.log", text(&file)]);
    exporter.wait_for("swarmscope_run_round", 1.0);
    for number in [2, 3] {
        append(&file, round(number));
        exporter.wait_for("swarmscope_run_round", number.into());
    }
    assert_eq!(exporter.scrape().labels("swarmscope_round_duration_seconds", "round"), ["2"]);

    std::fs::rename(&file, &rotated).unwrap();
    append(&rotated, round(4));
    write(&file, round(5));
    assert_eq!(exporter.wait_for("swarmscope_run_round", 5.0).count("swarmscope_round_value"), 5);
    std::fs::write(&file, format!("{start}{}", round(1))).unwrap();
    exporter.wait_for("swarmscope_run_round run=log#2", 1.0).assert(
        "swarmscope_run_state run=log state=stopped 1
         swarmscope_run_state run=log#2 state=running 1
         swarmscope_run_planned_rounds run=log#2 9",
    );
}

#[test]
fn a_rewritten_log_takes_the_place_of_the_old_one_without_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log");
    let log = |rounds: u32, middle: f64| -> String {
        let round = |number| {
            let loss = if number == 50 { middle } else { 1.0 };
            format!("INFO : [ROUND {number}]\nINFO : MetricRecord: {{'loss': {loss}}}\n")
        };
        (1..=rounds).map(round).collect()
    };
    write(&file, log(100, 0.5));
    let exporter = follow(&["--flower.log", text(&file)]);
    exporter.wait_for("swarmscope_run_round", 100.0);
    for (rounds, middle, by_rename) in [(101, 0.25, true), (101, 0.75, true), (102, 0.125, false)] {
        match by_rename {
            true => write(&file, log(rounds, middle)),
            false => {
                let mut file = File::options().write(true).open(&file).unwrap();
                file.write_all(log(rounds, middle).as_bytes()).unwrap();
            }
        }
        exporter.scrape_until(|metrics| {
            assert_eq!(metrics.labels("swarmscope_run_info", "run"), ["log"]);
            assert!(metrics.count("swarmscope_round_value") >= 100);
            metrics.get("swarmscope_round_value round=50") == Some(middle)
        });
    }
    append(&file, "INFO : [ROUND 103]\nINFO : MetricRecord: {'loss': 2}\n");
    exporter.wait_for("swarmscope_run_round run=log", 103.0);
}

fn superlink_reply(request: &Request, runs: &str, logs: Vec<u8>) -> (u16, Vec<u8>) {
    match request.path.strip_prefix("/v1/control/") {
        Some("list-runs") => (200, recorded(runs)),
        Some("list-nodes") => (200, recorded("list-nodes-after-kill.pb")),
        Some("stream-logs") => (200, logs),
        _ => panic!("{} is not a read-only call", request.path),
    }
}

#[test]
fn a_superlink_gives_runs_nodes_and_a_log_that_resumes_after_a_break() {
    let frame = |text: &str, time: f64| {
        let message =
            [&[0x0a, text.len() as u8], text.as_bytes(), &[0x11], &time.to_le_bytes()].concat();
        [&(message.len() as u32).to_be_bytes()[..], &message].concat()
    };
    let server = HttpServer::start(None, move |request| {
        let logs = match request.body.ends_with(&7f64.to_le_bytes()) {
            true => frame("ived 2 results and 1 failures\n", 8.0),
            false => {
                [frame("INFO : [ROUND 1]\nINFO : aggregate_fit: rece", 7.0), vec![0, 0, 0, 9, 1]]
                    .concat()
            }
        };
        superlink_reply(request, "list-runs.pb", logs)
    });
    let exporter = follow(&["--flower.address", &server.address, "--flower.finished-runs=1"]);
    let metrics = exporter.wait_for("swarmscope_source_up", 1.0);
    metrics.assert(&format!(
        "swarmscope_run_info run={DEPLOYED_RUN} name=swarmscope/demo 1
         swarmscope_run_state state=completed 1
         swarmscope_run_bytes_total direction=sent 16784
         swarmscope_run_reports 2
         swarmscope_run_task_failures_total task=train 1
         swarmscope_source_errors_total 1"
    ));
    metrics.assert("swarmscope_participant_available participant=9074413745169003949 0");
}

#[test]
fn a_failed_run_shows_as_failed() {
    let server = HttpServer::start(None, |request| {
        superlink_reply(request, "list-runs-failed.pb", Vec::new())
    });
    let metrics =
        follow(&["--flower.address", &server.address]).wait_for("swarmscope_source_up", 1.0);
    assert!(metrics.count("swarmscope_run_state state=failed") > 0);
}

#[test]
fn tls_and_a_bearer_token_are_used_and_a_refusal_is_named() {
    let (folder, identity) = (
        tempfile::tempdir().unwrap(),
        rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap(),
    );
    let ca = folder.path().join("ca.pem");
    write(&ca, identity.cert.pem());
    let server = HttpServer::start(Some(identity), |request| {
        match request.head.contains("authorization: Bearer good\r\n") {
            true => superlink_reply(
                request,
                "list-runs.pb",
                recorded("deploy-legacy-tap.stream-logs.bin"),
            ),
            false => (401, Vec::new()),
        }
    });
    let run = |token: &str, flags: &[&str]| {
        let mut command =
            swarmscope(&["rounds", "--run", DEPLOYED_RUN, "--flower.address", &server.address]);
        finish(command.args(flags).env("FLOWER_TOKEN", token))
    };
    let trusting = ["--flower.ca-file", text(&ca)];
    assert!(run("good", &trusting).stdout.contains("0.361387"));
    assert!(run("bad", &trusting).stderr.contains("refused the token from FLOWER_TOKEN"));
    assert!(run("", &trusting).stderr.contains("--flower.token-file"));
    assert!(run("good", &[]).stderr.contains("https://"));
}

#[test]
fn a_superlink_that_is_too_old_points_to_the_log() {
    let (grpc_only, without_the_route) = (
        crate::support::manager::Manager::start(None),
        HttpServer::start(None, |_| (404, Vec::new())),
    );
    for address in [format!("localhost:{}", grpc_only.port), without_the_route.address] {
        let done = finish(&mut swarmscope(&["check", "--flower.address", &address]));
        assert!(done.status == 1 && done.stdout.contains("--flower.log"), "{}", done.stdout);
    }
}
