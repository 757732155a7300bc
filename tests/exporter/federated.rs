//! The commands' output for recorded Flower runs. The runs' causes are checked in
//! `tests/interop/test_flower_troubles.py`.

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, Finished, finish, rounds, swarmscope};
use crate::support::{append, fixture, text, write};

fn recording(name: &str) -> String {
    text(&fixture(&format!("flower/troubles/{name}.log"))).to_owned()
}

fn ask(name: &str, command: &[&str]) -> Finished {
    finish(swarmscope(command).args(["--flower.log", &recording(name)]))
}

fn json(name: &str, command: &str) -> Value {
    serde_json::from_str(&ask(name, &[command, "--format=json"]).stdout).unwrap()
}

fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn errors_show_in_why_and_nodes_under_the_clients_name() {
    for command in ["why", "nodes"] {
        let told = ask("nodes-errors", &[command]).stdout;
        assert!(told.contains("partition-1") && told.contains("planted failure"), "{told}");
    }
}

#[test]
fn the_superlink_is_no_participant_when_it_answers_for_a_dead_node() {
    assert_eq!(column(&json("nodes-killed", "nodes"), "participant").len(), 3);
    assert_eq!(json("nodes-killed-unwatched", "nodes"), json!([]));
    let told = ask("nodes-killed-unwatched", &["why"]).stdout;
    assert!(told.contains("no result for 1 request") && told.contains("`observe(grid)`"), "{told}");
}

#[test]
fn each_round_has_one_last_finisher_and_a_duration() {
    let lasts = column(&json("nodes-healthy", "nodes"), "finished_last");
    assert_eq!(lasts.iter().filter_map(Value::as_u64).sum::<u64>(), 3);
    let exporter = Exporter::start(&mut swarmscope(&["--flower.log", &recording("nodes-healthy")]));
    exporter.scrape_until(|all| all.count("swarmscope_round_duration_seconds") == 3);
}

#[test]
fn the_first_round_of_a_log_that_appears_while_watched_has_a_duration() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("server.log");
    let exporter = Exporter::start(&mut swarmscope(&["--flower.log", text(&log)]));
    exporter.wait_for_log("cannot read");
    write(&log, "INFO : [ROUND 1]\nINFO : aggregate_fit: received 2 results and 0 failures\n");
    exporter.wait_for("swarmscope_run_round", 1.0);
    std::thread::sleep(std::time::Duration::from_millis(100));
    append(&log, "INFO : [ROUND 2]\n");
    exporter.scrape_until(|all| all.get("swarmscope_round_duration_seconds round=1").is_some());
}

#[test]
fn secure_aggregation_keeps_the_users_metrics_and_counts_the_masked_model() {
    let flags = ["--flower.log", &recording("simulation-compute-secagg")];
    let own = rounds(&[&flags[..], &["--participants"]].concat());
    let names = Vec::from_iter(own[0]["values"].as_object().unwrap().keys().map(String::as_str));
    assert_eq!(
        names,
        ["train/loss", "train/num_examples", "evaluate/loss", "evaluate/num_examples"]
    );
    // Three clients each send 125 numbers of 8 bytes.
    assert!(rounds(&flags).iter().all(|row| row["bytes"]["received"].as_u64() > Some(3000)));
}

#[test]
fn the_strategy_and_the_run_config_are_hyperparameters() {
    let params = &json("nodes-more-data", "runs")[0]["params"];
    let wanted = ["strategy", "strategy/proximal_mu", "trouble", "rounds", "api-token"];
    assert_eq!(
        json!(wanted.map(|name| &params[name])),
        json!(["FedProx", 0.25, "more_data", 3, null])
    );
    assert_eq!(json("nodes-compute-legacy", "runs")[0]["params"]["strategy"], "FedAvg");
}

#[test]
fn the_weighted_mean_is_the_strategys_own_and_the_plain_one_differs() {
    let flags = ["--flower.log", &recording("simulation-queue-more-data")];
    let own = rounds(&flags)[0]["values"]["train/loss"].as_f64().unwrap();
    let spread = &rounds(&[&flags[..], &["--spread"]].concat())[0];
    assert!((spread["weighted_mean"].as_f64().unwrap() - own).abs() < 1e-12, "{spread}");
    assert_eq!(json!([spread["mean"], spread["worst_name"]]), json!([2.0, "partition-2"]));
}

#[test]
fn a_name_may_lack_its_prefix_where_only_one_fits() {
    let folder = tempfile::tempdir().unwrap();
    for run in ["a/lr", "b/lr", "b/seed"] {
        write(
            folder.path().join(run).join("log.csv"),
            "step,train/loss,val/loss,val/acc\n1,1,1,1\n",
        );
    }
    let ask =
        |command: &[&str]| finish(swarmscope(command).args(["--runs.dir", text(folder.path())]));
    assert!(ask(&["rounds", "--run", "seed"]).stdout.contains("b/seed"));
    assert!(ask(&["runs", "--sort", "acc"]).stdout.contains("best val/acc"));
    assert!(
        ask(&["rounds", "--run", "lr"])
            .stderr
            .contains("several runs match `lr`; give --run one of: a/lr, b/lr")
    );
    assert!(ask(&["runs", "--sort", "loss"]).stderr.contains("one of: train/loss, val/loss"));
}

#[test]
fn the_lists_ask_the_running_exporter_when_given_no_source() {
    let (log, folder) = (recording("nodes-errors"), fixture("nvflare"));
    let sources = ["--flower.log", &log, "--runs.dir", text(&folder)];
    let exporter = Exporter::start(&mut swarmscope(&sources));
    let address = exporter.address.clone();
    let from_exporter =
        |command: &[&str]| finish(swarmscope(command).args(["--web.listen-address", &address]));
    for command in [
        &["runs", "--sort", "accuracy"][..],
        &["rounds", "--format=json"],
        &["rounds", "--participants", "--format=csv"],
        &["nodes", "--run", "nodes-errors.log"],
    ] {
        let (asked, read) = (from_exporter(command), finish(swarmscope(command).args(sources)));
        assert!(
            asked.stdout.lines().count() > 3 && asked.stdout == read.stdout,
            "{}",
            asked.stderr
        );
    }
    assert_eq!(from_exporter(&["nodes", "--run", "slow"]).stdout.lines().count(), 4);
    assert!(from_exporter(&["nodes", "--run", "none"]).stderr.contains("no run matches `none`"));
    drop(exporter);
    from_exporter(&["runs"]).assert_refused(&["no exporter answers", "--runs.dir"]);
}
