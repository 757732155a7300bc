//! `swarmscope runs`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::exporter::{finish, swarmscope};
use crate::support::{append, fixture, text, write};

const SWEEP: [(&str, &str); 4] = [
    ("a.csv", "round,loss,Val_Loss,acc,x\n1,3,0.9,0.5,2\n2,2,0.4,0.9,9\n3,1,0.6,0.7,5\n"),
    ("b.csv", "round,loss,Val_Loss,acc,x\n1,3,0.5,0.6,1\n2,2,0.3,0.8,7\n"),
    ("c.csv", "round,loss,Val_Loss,acc,x\n1,3,0.1,0.99,1\n2,2,-inf,0.1,1\n3,1,nan,0.1,1\n"),
    ("d.csv", "round,loss\n1,0.25\n"),
];

fn runs_of(files: &[(&str, &str)], flags: &[&str]) -> (Command, TempDir) {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), swarmscope(&["runs"]));
    for (name, content) in files {
        write(folder.path().join(name), content);
        command.arg("--rounds.file").arg(folder.path().join(name));
    }
    command.args(flags);
    (command, folder)
}

fn printed(files: &[(&str, &str)], flags: &[&str]) -> String {
    let done = finish(&mut runs_of(files, flags).0);
    assert_eq!(done.status, 0, "{}", done.stderr);
    done.stdout
}

fn picked(json: &str, keys: &[&str]) -> Value {
    let rows: Vec<Value> = serde_json::from_str(json).unwrap();
    rows.iter().map(|row| keys.iter().map(|key| row[key].clone()).collect::<Value>()).collect()
}

#[test]
fn each_run_shows_its_validation_loss_or_else_what_it_has() {
    let keys = ["run", "round", "metric", "best", "best_round", "last", "diverged"];
    assert_eq!(
        picked(&printed(&SWEEP, &["--format=json"]), &keys),
        json!([
            ["a.csv", 3, "Val_Loss", 0.4, 2, 0.6, false],
            ["b.csv", 2, "Val_Loss", 0.3, 2, 0.3, false],
            ["c.csv", 3, "Val_Loss", 0.1, 1, "NaN", true],
            ["d.csv", 1, "loss", 0.25, 1, 0.25, false],
        ])
    );
}

#[test]
fn sorting_puts_the_best_first_and_the_broken_last() {
    let sorted = |by| picked(&printed(&SWEEP, &["--format=json", "--sort", by]), &["run", "best"]);
    let order = |first: Value, second: Value, broken: Value| {
        json!([first, second, ["c.csv", broken], ["d.csv", null]])
    };
    assert_eq!(sorted("val_loss"), order(json!(["b.csv", 0.3]), json!(["a.csv", 0.4]), json!(0.1)));
    assert_eq!(sorted("acc"), order(json!(["a.csv", 0.9]), json!(["b.csv", 0.8]), json!(0.99)));
    assert_eq!(sorted("x:min"), order(json!(["b.csv", 1.0]), json!(["a.csv", 2.0]), json!(1.0)));
    assert_eq!(sorted("x"), order(json!(["a.csv", null]), json!(["b.csv", null]), Value::Null));

    let done = finish(&mut runs_of(&SWEEP, &["--sort=los"]).0);
    assert!(done.status == 1 && done.stderr.contains("one of: Val_Loss, loss, acc, x"));
}

#[test]
fn the_table_marks_a_diverged_run_and_csv_has_every_column() {
    assert_eq!(
        printed(&SWEEP[1..3], &[]),
        "run    state     round  best Val_Loss  last\n\
         b.csv  running   2                0.3   0.3\n\
         c.csv  DIVERGED  3                0.1   NaN\n"
    );
    assert_eq!(
        printed(&SWEEP[2..3], &["--format=csv"]),
        "run,name,state,diverged,round,planned_rounds,seconds_left,metric,best,best_round,last\n\
         c.csv,,running,true,3,,,Val_Loss,0.1,1,NaN\n"
    );
}

#[test]
fn only_a_loss_or_the_listed_metric_marks_a_run_as_diverged() {
    let files = [
        ("overflow.csv", "step,loss,grad_norm,rare_class_ap\n1,0.5,nan,nan\n"),
        ("trainer.csv", "step,loss,grad_norm\n1,0.0,nan\n"),
    ];
    assert_eq!(
        picked(&printed(&files, &["--format=json"]), &["diverged"]),
        json!([[false], [true]])
    );
}

#[test]
fn a_flower_run_shows_its_plan_and_its_end() {
    let log = fixture("flower/sim-legacy.log");
    let table = printed(&[], &["--flower.log", text(&log)]);
    assert!(table.contains("best evaluate/loss") && table.contains("completed  4/4"), "{table}");
}

#[test]
fn watch_shows_a_new_best() {
    let (mut command, folder) = runs_of(&SWEEP[3..], &["--watch", "--format=csv"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.nth(1).unwrap();
    append(&folder.path().join("d.csv"), "2,0.125\n");
    let second = lines.nth(1).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        first.ends_with("0.25,1,0.25") && second.ends_with("0.125,2,0.125"),
        "{first}\n{second}"
    );
}
