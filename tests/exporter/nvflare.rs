//! Recorded jobs of NVFlare's simulator. `tests/interop/test_nvflare.py` runs a live one.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::{append, fixture, text, write};

const JOB_FILES: [&str; 2] = ["meta.json", "app_server/config/config_fed_server.json"];
const ROUNDS: &str = "metrics/round_metrics.jsonl";

fn ask(command: &str, folder: &Path) -> Value {
    let done = finish(&mut swarmscope(&[command, "--runs.dir", text(folder), "--format=json"]));
    serde_json::from_str(&done.stdout).expect(&done.stderr)
}

fn causes(why: &Value) -> Value {
    let findings = why["findings"].as_array().unwrap().iter();
    findings.map(|one| json!([one["cause"], one["participants"]])).collect()
}

fn recorded(file: &str) -> String {
    fs::read_to_string(fixture("nvflare/slow/server").join(file)).unwrap()
}

/// A job's folder as a production server has it, with the log inside.
fn production_job(job: &Path, log: &str, rounds: &str) {
    for file in JOB_FILES {
        write(job.join(file), recorded(&format!("simulate_job/{file}")));
    }
    write(job.join("log.json"), log);
    write(job.join(ROUNDS), rounds);
}

#[test]
fn a_finished_job_is_one_run_with_its_own_values_and_its_slow_site() {
    let folder = fixture("nvflare/slow");
    let [run] = &ask("runs", &folder).as_array().unwrap().clone()[..] else { panic!("one run") };
    assert_eq!(
        json!([run["name"], run["state"], run["params"]["strategy"]]),
        json!(["toy", "completed", "FedAvg"])
    );
    let printed = rounds(&["--runs.dir", text(&folder)]);
    for (line, row) in recorded(&format!("simulate_job/{ROUNDS}")).lines().zip(&printed) {
        let own: Value = serde_json::from_str(line).unwrap();
        assert_eq!(row["values"]["loss"], own["aggregated_metrics"][0]["value"]);
        assert!(row["values"]["tracked/train_loss"].is_number() && row["reports"] == 3);
    }
    assert_eq!(printed.len(), 5);
    assert_eq!(causes(&ask("why", &folder)), json!([["compute", ["site-2"]]]));
}

#[test]
fn sites_that_share_one_thread_are_queued_and_none_is_blamed() {
    assert_eq!(causes(&ask("why", &fixture("nvflare/one_thread"))), json!([["queued", []]]));
}

#[test]
fn a_live_job_is_followed_to_its_failure_and_a_new_start_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let (job, log) = (folder.path().join("job"), recorded("log.json"));
    let all_rounds = recorded(&format!("simulate_job/{ROUNDS}"));
    let line_start = |part| log[..log.find(part).unwrap()].rfind('\n').unwrap() + 1;
    let (first, second) = all_rounds.split_at(all_rounds.find('\n').unwrap() + 1);
    production_job(&job, &log[..line_start("Round 1 started")], first);
    let exporter = Exporter::start(&mut swarmscope(&["--runs.dir", text(folder.path())]));
    exporter.wait_for("swarmscope_run_state state=running", 1.0);

    append(&job.join(ROUNDS), second);
    let fatal = "2026-12-31 02:40:02,000 - ServerRunner - ERROR - Aborting current RUN due to FATAL_SYSTEM_ERROR\n";
    append(&job.join("log.json"), format!("{fatal}{}", &log[line_start("Round 1 started")..]));
    exporter.wait_for("swarmscope_run_state state=failed", 1.0);
    exporter.wait_for("swarmscope_run_round", 4.0);

    production_job(&job, &log[..line_start("Round 1 started")], first);
    exporter.wait_for("swarmscope_run_round", 0.0);
}

#[test]
fn a_value_that_nvflare_left_out_as_not_finite_shows_as_nan() {
    let folder = tempfile::tempdir().unwrap();
    let skipped = json!([{"site": "b", "name": "loss", "reason": "non_finite_number"}]);
    let loss = json!([{"name": "loss", "value": 0.5}]);
    let line = json!({"round": 0, "aggregated_metrics": loss, "sites": [{"name": "a", "metrics": loss}], "skipped_metrics": skipped});
    production_job(folder.path(), "", &format!("not JSON\n{line}"));
    let rows = rounds(&["--runs.dir", text(folder.path()), "--participants"]);
    let losses =
        Vec::from_iter(rows.iter().map(|row| json!([row["participant"], row["values"]["loss"]])));
    assert_eq!(losses, [json!(["a", 0.5]), json!(["b", "NaN"])]);
}
