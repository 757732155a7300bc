//! The forms that Flower's log has had over its versions, and that loggers give it.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::metrics::Metrics;
use crate::support::text;

const LEGACY: &str = "Starting Flower server, config: num_rounds=2, no round_timeout
initial parameters (loss, other metrics): 2.5, {}
[ROUND 1]
aggregate_fit: received 2 results and 1 failures
fit progress: (1, 0.75, {}, 3.25)
[ROUND 2]
aggregate_fit: received 3 results and 0 failures
fit progress: (2, 0.5, {}, 6.5)

[SUMMARY]
Run finished 2 round(s) in 8.40s
\tHistory (loss, distributed):
\t\tround 1: 1.5
\t\tround 2: 1.25
\tHistory (metrics, distributed, fit):
\t{'lr': [(1, 0.1),
\t        (2, 0.2)]}
\tHistory (metrics, distributed, evaluate):
\t{'acc': [(1, 0.3), (2, 0.4)]}";

const OLD: &str = "Starting Flower server, config: ServerConfig(num_rounds=2, round_timeout=None)
Initializing global parameters
initial parameters (loss, other metrics): 2.5, {}
FL starting
fit_round 1: strategy sampled 3 clients (out of 3)
fit_round 1 received 2 results and 1 failures
fit progress: (1, 0.75, {}, 3.25)
evaluate_round 1: strategy sampled 3 clients (out of 3)
evaluate_round 1 received 3 results and 0 failures
fit_round 2: strategy sampled 3 clients (out of 3)
fit_round 2 received 3 results and 0 failures
fit progress: (2, 0.5, {}, 6.5)
FL finished in 9.75
app_fit: losses_distributed [(1, 1.5), (2, 1.25)]
app_fit: metrics_distributed_fit {'lr': [(1, 0.1), (2, 0.2)]}
app_fit: metrics_distributed {'acc': [(1, 0.3), (2, 0.4)]}
app_fit: losses_centralized [(0, 2.5), (1, 0.75), (2, 0.5)]
app_fit: metrics_centralized {}";

const CONSOLE: &str = "\x1b[92mINFO \x1b[0m:      {}";
const SOURCE_LINE: &str = "INFO flwr 2023-04-05 09:00:10,120 | server.py:104 | {}";
const HYDRA: &str = "[2025-02-03 14:10:10,250][flwr][INFO] - {}";

/// A log with each message in each of the formats.
fn logged(messages: &str, forms: &[&str]) -> String {
    let in_forms = |message: &str| -> String {
        let level = if message.contains("_round") && !message.starts_with("Starting") {
            "DEBUG"
        } else {
            "INFO"
        };
        forms.iter().map(|form| form.replace("INFO", level).replace("{}", message) + "\n").collect()
    };
    messages.lines().map(in_forms).collect()
}

fn saved(log: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    file
}

fn read(log: &str) -> Value {
    let rows = rounds(&["--flower.log", text(saved(log).path())]);
    rows.iter().map(|row| json!([row["round"], row["reports"], row["values"]])).collect()
}

fn scraped(log: &str) -> Metrics {
    let file = saved(log);
    let mut command = swarmscope(&["--no-collector.gpu", "--no-collector.host", "--flower.log"]);
    Exporter::start(command.arg(file.path())).wait_for("swarmscope_source_up", 1.0)
}

fn both_rounds() -> Value {
    json!([
        [0, null, {"central/loss": 2.5}],
        [1, 2, {"central/loss": 0.75, "evaluate/loss": 1.5, "train/lr": 0.1, "evaluate/acc": 0.3}],
        [2, 3, {"central/loss": 0.5, "evaluate/loss": 1.25, "train/lr": 0.2, "evaluate/acc": 0.4}],
    ])
}

#[test]
fn every_wording_reads_the_same_behind_every_prefix() {
    let forms = [
        CONSOLE,
        SOURCE_LINE,
        HYDRA,
        "INFO flower 2022-04-05 09:00:10,120 | app.py:9 | {}",
        "ERRORS_trial | INFO flwr 2025-02-03 14:10:10,250 | server.py:100 | {}",
        "{lvl='INFO', time='2025-02-03 14:10:10,250', msg='{}'}",
        "INFO:flwr:{}",
        "2025-02-03 14:10:10,250 - flwr - INFO - {}",
        "2025-02-03 14:10:10 | INFO     | flwr | {}",
        "2025-02-03 14:10:10 [INFO] {}",
        "2025-02-03 14:10:10 INFO flwr: {}",
    ];
    for log in forms.iter().flat_map(|form| [LEGACY, OLD].map(|words| logged(words, &[form]))) {
        assert_eq!(read(&log), both_rounds(), "{log}");
    }
    assert_eq!(read(&logged(OLD, &[SOURCE_LINE]).replace(' ', "\u{a0}")), both_rounds());
}

#[test]
fn a_message_that_two_handlers_print_counts_once() {
    let unnumbered = OLD.replace("_round 1", "_round").replace("_round 2", "_round");
    for log in [
        logged(LEGACY, &[CONSOLE, HYDRA]),
        logged(LEGACY, &[SOURCE_LINE, SOURCE_LINE]),
        logged(&unnumbered, &[SOURCE_LINE, "INFO:flwr:{}"]),
    ] {
        assert_eq!(read(&log), both_rounds(), "{log}");
        scraped(&log).assert(
            "swarmscope_run_task_failures_total task=train 1
             swarmscope_run_planned_rounds 2
             swarmscope_run_state state=completed 1",
        );
    }
}

#[test]
fn the_evaluation_after_the_end_and_other_loggers_change_no_round() {
    let after = logged("evaluate_round received 0 results and 3 failures", &[SOURCE_LINE]);
    let other = "[2025-02-03 14:10:10,250][__main__][INFO] - [ROUND 1] of tuning\n";
    scraped(&(logged(OLD, &[SOURCE_LINE]) + &after + other)).assert(
        "swarmscope_run_task_failures_total task=evaluate absent
         swarmscope_run_state state=completed 1",
    );
}

#[test]
fn a_summary_of_quoted_strings_with_joined_headings_is_read() {
    let summary = r"History (loss, distributed):
	('\tround 1: 1.5\n'
	 '\tround 2: 1.25\n')History (loss, centralized):
	'\tround 0: 2.5\n\tround 1: 0.75\n\tround 2: 0.5\n'History (metrics, distributed, fit):
	{'lr': [(1, 0.1),
	        (2, 0.2)]}History (metrics, distributed, evaluate):
	{'acc': [(1, 0.3), (2, 0.4)]}";
    let rounds = LEGACY.lines().take(11).filter(|line| !line.contains("{}"));
    let messages = rounds.chain([summary]).collect::<Vec<_>>().join("\n");
    assert_eq!(read(&logged(&messages, &[CONSOLE])), both_rounds());
}

#[test]
fn an_old_log_without_debug_lines_or_starts_still_has_a_run_for_each_training() {
    let without = |part: &str| {
        let lines = OLD.lines().filter(|line| !line.contains(part));
        logged(&lines.collect::<Vec<_>>().join("\n"), &[SOURCE_LINE])
    };
    let only_rounds = OLD.lines().skip(4).take(8).collect::<Vec<_>>().join("\n");
    let only_progress = logged(&only_rounds, &[SOURCE_LINE]).replace("DEBUG", "print");
    for log in [without("_round"), only_progress, logged(&only_rounds, &[SOURCE_LINE])] {
        let metrics = scraped(&log.repeat(2));
        assert_eq!(metrics.count("swarmscope_round_value round=2 metric=central/loss"), 2, "{log}");
    }
}

#[test]
fn a_skipped_aggregation_is_a_failed_round() {
    let messages = "[ROUND 1/2]
configure_train: Sampled 4 nodes (out of 4)
Received error in reply from node 11: Error(code=2, reason='out of memory')
Received error in reply from node 12: Error(code=2, reason='out of memory')
aggregate_train: Some clients reported errors. Skipping aggregation.
configure_evaluate: Sampled 4 nodes (out of 4)
aggregate_evaluate: Received 4 results and 0 failures";
    scraped(&logged(messages, &[CONSOLE])).assert(
        "swarmscope_round_clients round=1 phase=train outcome=failed 2
         swarmscope_round_clients round=1 phase=train outcome=succeeded 0
         swarmscope_run_task_failures_total task=train 2
         swarmscope_run_reports 0",
    );
}

#[test]
fn a_log_with_lines_but_no_rounds_is_not_ok() {
    let started = logged("Starting FedAvg strategy:", &[CONSOLE]);
    let endless = "x".repeat(2 << 20);
    for (log, remedy) in [("Epoch 1: 0.5\n", "2>&1"), (&endless, "2>&1"), (&started, "clients")] {
        for command in ["check", "rounds", "runs"] {
            let file = saved(log);
            let flags = ["--no-collector.gpu", "--no-collector.host", "--flower.log"];
            let done = finish(swarmscope(&[command]).args(flags).arg(file.path()));
            let said = done.stdout + &done.stderr;
            assert!(
                done.status == 1 && said.contains("`[ROUND 1]`") && said.contains(remedy),
                "{said}"
            );
        }
    }
    assert_eq!(read(""), json!([]));
    // A server that is starting must not set off an alert.
    scraped(&started).assert("swarmscope_run_state state=running 1");
}
