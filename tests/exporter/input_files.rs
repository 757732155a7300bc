//! How the files of runs are found and opened: special files, odd names, rotation and limits.
//! tests/interop/test_file_rights.py has the cases that need several users.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::{append, fifo, text, write};

const LOSSES: &str = "step,loss\n1,3\n2,2\n3,1\n";
const MLFLOW_RUN: &str = "mlruns/1/0123456789abcdef0123456789abcdef";

/// The text of one field in each row that the command prints, and what it logs.
fn column(command: &str, field: &str, flag: &str, path: &Path) -> (Vec<String>, String) {
    let done = finish(&mut swarmscope(&[command, "--format=json", flag, text(path)]));
    let rows: Vec<Value> = serde_json::from_str(&done.stdout).expect(&done.stderr);
    let cell = |row: &Value| row[field].as_str().map_or(row[field].to_string(), str::to_owned);
    (rows.iter().map(cell).collect(), done.stderr)
}

fn ids(root: &Path) -> (Vec<String>, String) {
    let (mut ids, log) = column("runs", "run", "--runs.dir", root);
    ids.sort();
    (ids, log)
}

fn write_mlflow_run(root: &Path) {
    write(root.join(MLFLOW_RUN).join("meta.yaml"), "status: 1\n");
    write(root.join(MLFLOW_RUN).join("metrics/loss"), "1700000001000 1 1\n");
}

fn follow(flag: &str, path: &Path) -> Exporter {
    Exporter::start(&mut swarmscope(&[
        "--no-collector.gpu",
        "--no-collector.host",
        flag,
        text(path),
    ]))
}

#[test]
fn no_fifo_holds_up_the_runs_and_each_is_named() {
    let in_mlflows = ["tags/mlflow.runName", "params/lr", "metrics/acc"];
    let others = [
        "run/hparams.yaml",
        "run/metrics.csv.1",
        "run/checkpoint-1/trainer_state.json",
        "run/events.out.tfevents.1",
        "other.db",
        "mlflow.db-wal",
        "mlflow.db-journal",
    ];
    for name in in_mlflows
        .map(|name| format!("{MLFLOW_RUN}/{name}"))
        .iter()
        .map(|name| &**name)
        .chain(others)
    {
        let root = tempfile::tempdir().unwrap();
        write(root.path().join("run/metrics.csv"), LOSSES);
        write(root.path().join("mlflow.db"), "");
        write_mlflow_run(root.path());
        fifo(&root.path().join(name));
        let exporter = follow("--runs.dir", root.path());
        exporter.wait_for("swarmscope_skipped_total reason=special_file", 1.0);
        exporter.wait_for_log(&format!("{name}: it is not a plain file"));
        exporter.scrape_until(|metrics| metrics.count("swarmscope_run_round") == 2);
    }
}

#[test]
fn names_that_are_not_utf8_stay_apart() {
    let root = tempfile::tempdir().unwrap();
    let at = |bytes: &[u8]| root.path().join(OsStr::from_bytes(bytes));
    for name in [
        &b"\xfe/metrics.csv"[..],
        b"\xff/metrics.csv",
        br"\xff/metrics.csv",
        b"a\xfe.csv",
        b"a\xff.csv",
    ] {
        write(at(name), LOSSES);
    }
    assert_eq!(ids(root.path()).0, [r"\x5cxff", r"\xfe", r"\xff", r"a\xfe.csv", r"a\xff.csv"]);

    write_mlflow_run(root.path());
    for name in [b"\xfe", b"\xff"] {
        write(
            root.path().join(MLFLOW_RUN).join("metrics").join(OsStr::from_bytes(name)),
            "1 2 1\n",
        );
    }
    let (values, _) = column("rounds", "values", "--runs.dir", &root.path().join("mlruns"));
    assert!(values[0].contains(r"\\xfe") && values[0].contains(r"\\xff"), "{values:?}");
}

#[test]
fn rounds_outlast_copytruncate_in_a_server_and_in_a_fresh_start() {
    let flower = |round| format!("INFO : [ROUND {round}]\nINFO : MetricRecord: {{'loss': 1}}\n");
    let table = |round| format!("{}{round},1\n", if round == 1 { "step,loss\n" } else { "" });
    let lines = |round| format!("{{\"step\": {round}, \"loss\": 1}}\n");
    type WriteRow = fn(u8) -> String;
    let cases: [(&str, &str, WriteRow); 5] = [
        ("--runs.dir", "metrics.csv", table),
        ("--runs.dir", "seed1.csv", table),
        ("--runs.dir", "metrics.jsonl", lines),
        ("--rounds.file", "metrics.csv", table),
        ("--flower.log", "server.log", flower),
    ];
    for (flag, name, row) in cases {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join(name);
        let given = if flag == "--runs.dir" { root.path() } else { &file };
        write(&file, row(1) + &row(2));
        let exporter = follow(flag, given);
        exporter.wait_for("swarmscope_run_round", 2.0);
        // Round 3 and half of round 4 were written after the last poll.
        let fourth = row(4);
        let (start, rest) = fourth.split_at(fourth.len() - 3);
        write(root.path().join(format!("{name}.1")), row(1) + &row(2) + &row(3) + start);
        fs::write(&file, "").unwrap();
        append(&file, rest.to_owned() + &row(5));
        let metrics = exporter.wait_for("swarmscope_run_round", 5.0);
        let expected = ["1", "2", "3", "4", "5"];
        assert_eq!(metrics.labels("swarmscope_round_value", "round"), expected, "{name}");
        assert_eq!(column("rounds", "round", flag, given).0, expected, "{name}");
    }
}

#[test]
fn a_log_whose_header_has_gone_is_named_and_a_data_set_is_not() {
    for (name, hole) in [("metrics.csv", 0), ("seed1.csv", 0), ("seed1.csv", 2 << 20)] {
        let root = tempfile::tempdir().unwrap();
        write(root.path().join("whole/metrics.csv"), LOSSES);
        write(root.path().join("points.csv"), "1,0.5\n2,0.25\n");
        write(root.path().join("cut").join(name), "\0".repeat(hole) + "4,0.5\n5,0.25\n");
        let (ids, log) = ids(root.path());
        assert_eq!((ids, log.lines().count()), (vec!["whole".into()], 1), "{log}");
        assert!(log.contains(&format!("cut/{name} has rows but no header")), "{log}");
    }
}

#[test]
fn a_log_is_found_after_many_other_tables_and_what_a_limit_leaves_out_is_counted() {
    let root = tempfile::tempdir().unwrap();
    for number in 0..50 {
        write(root.path().join(format!("run/a{number}.csv")), "x,y\n1,2\n");
        write(root.path().join(format!("data/a{number}.csv")), "x,y\n1,2\n");
    }
    write(root.path().join("run/seed1.csv"), LOSSES);
    let settings: String = (0..1001).map(|number| format!("p{number}: 1\n")).collect();
    write(root.path().join("run/hparams.yaml"), settings);
    write_mlflow_run(root.path());
    write(root.path().join(MLFLOW_RUN).join("metrics").join("a/".repeat(20)).join("b"), "1 2 1\n");
    for number in 0..1001 {
        write(root.path().join(MLFLOW_RUN).join(format!("params/p{number}")), "1");
    }
    follow("--runs.dir", root.path()).wait_for("swarmscope_source_up", 1.0).assert(
        "swarmscope_run_round run=run 3
         swarmscope_skipped_total reason=table_limit 1
         swarmscope_skipped_total reason=param_limit 2
         swarmscope_skipped_total reason=file_limit 1",
    );
}
