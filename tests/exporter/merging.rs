//! `--runs.dir`: two logs are one run only while that loses no value.

use std::path::Path;

use serde_json::json;

use crate::runs_dir::{MLFLOW_RUN, NO_HARDWARE, curves, now, runs, tree, write_events};
use crate::support::exporter::{Exporter, swarmscope};
use crate::support::{append, text, write};

/// The state of a Trainer that logged these losses at steps 1, 2, 3 and so on.
fn state(rate: f64, losses: &[f64]) -> String {
    let entry = |(step, loss)| json!({"step": step, "loss": loss, "learning_rate": rate});
    let history = Vec::from_iter((1..).zip(losses).map(entry));
    json!({"global_step": losses.len(), "max_steps": 9, "log_history": history}).to_string()
}

/// The event file of that Trainer.
fn write_trainers_events(folder: &Path, age: f64, rate: f32, losses: &[f32]) {
    let both = |(step, &loss)| [(step, "train/loss", loss), (step, "train/learning_rate", rate)];
    write_events(folder, now() - age, &Vec::from_iter((1..).zip(losses).flat_map(both)));
}

fn ids(root: &Path) -> Vec<String> {
    runs(root).into_keys().collect()
}

#[test]
fn two_trainings_in_one_output_folder_stay_two_runs() {
    let root = tree(&[("out/checkpoint-3/trainer_state.json", &state(1e-5, &[0.7, 0.6, 0.5]))]);
    write_trainers_events(&root.path().join("out/runs/first"), 20.0, 5e-5, &[0.7, 0.6, 0.5]);
    write_trainers_events(&root.path().join("out/runs/second"), 10.0, 1e-5, &[0.7, 0.6, 0.5]);
    let all = runs(root.path());
    assert_eq!(Vec::from_iter(all.keys()), ["out", "out/runs/first"]);
    assert_eq!(all["out"]["values"], json!({"loss": 0.5, "learning_rate": 1e-5}));
}

#[test]
fn the_checkpoints_of_an_earlier_training_are_a_run_with_its_events() {
    let root = tree(&[]);
    let first = [4.0, 3.0, 2.0, 1.0];
    // The second training's checkpoint has the highest number, and so hides nothing by its name.
    let saves = [(0.5, &first[..2]), (0.5, &first[..]), (0.25, &[4.0, 3.5, 3.0, 2.5, 2.0][..])];
    for (place, (rate, losses)) in (0..).zip(saves) {
        let path = root.path().join(format!("out/checkpoint-{}/trainer_state.json", losses.len()));
        write(&path, state(rate, losses));
        let time = std::time::SystemTime::now() - std::time::Duration::from_secs(90 - 10 * place);
        std::fs::File::open(path).unwrap().set_modified(time).unwrap();
    }
    write_trainers_events(&root.path().join("out/runs/a"), 80.0, 0.5, &[4.0, 3.0, 2.0, 1.0, 0.5]);
    let losses = curves(root.path()).into_iter().filter(|curve| curve.contains("loss"));
    assert_eq!(
        Vec::from_iter(losses),
        ["out loss: 1=4 2=3.5 3=3 4=2.5 5=2", "out/checkpoint-4 loss: 1=4 2=3 3=2 4=1 5=0.5"]
    );
}

#[test]
fn tables_that_differ_anywhere_stay_apart() {
    for (train, other) in [
        ("1,1.2e-5\n2,1.1e-5\n3,1e-5\n", "1,3.2e-5\n2,3.1e-5\n3,3e-5\n"),
        ("1,0\n2,0\n3,0\n4,0.5\n", "1,0\n2,0\n3,0\n4,0.25\n"),
        ("1,0\n2,0\n3,0\n4,0.5\n", "1,0\n2,0\n3,0\n"),
        ("1,0.7931\n2,0.5123\n", "1,0.79312\n2,0.51234\n"),
    ] {
        let [train, other] = [train, other].map(|rows| format!("step,loss\n{rows}"));
        let root = tree(&[("a/train.csv", &train), ("a/test.csv", &other)]);
        assert_eq!(ids(root.path()), ["a/test.csv", "a/train.csv"], "{other}");
    }
}

#[test]
fn a_known_layout_does_not_excuse_a_difference() {
    let root = tree(&[("version_0/metrics.csv", "step,loss\n1,3\n2,2\n")]);
    write_events(&root.path().join("version_0"), now(), &[(1, "loss", 3.0), (2, "loss", 7.0)]);
    let expected = ["version_0 loss: 1=3 2=7", "version_0/metrics.csv loss: 1=3 2=2"];
    assert_eq!(curves(root.path()), expected);
}

#[test]
fn a_rounded_table_and_its_events_are_one_run_with_the_rounds_of_both() {
    let root = tree(&[("a/log.csv", "step,loss\n2,0.7931\n4,0.0012\n")]);
    let events =
        [(1, "loss", 2.0), (2, "loss", 0.793_112_3), (3, "loss", 0.5), (4, "loss", 0.00123)];
    write_events(&root.path().join("a"), now(), &events);
    assert_eq!(curves(root.path()), ["a loss: 1=2 2=0.7931 3=0.5 4=0.0012"]);
}

#[test]
fn trainers_evaluation_after_training_is_kept_in_the_same_run() {
    let state = r#"{"global_step": 1, "log_history": [{"step": 1, "loss": 3, "eval_loss": 4}]}"#;
    let root = tree(&[("out/checkpoint-1/trainer_state.json", state)]);
    let events = [(1, "train/loss", 3.0), (1, "train/epoch", 1.0), (1, "eval/loss", 2.0)];
    write_events(&root.path().join("out/runs/a"), now(), &events);
    assert_eq!(
        curves(root.path()),
        ["out epoch: 1=1", "out eval_loss: 1=4", "out loss: 1=3", "out repeated/eval_loss: 1=2"]
    );
}

#[test]
fn logs_that_part_while_they_are_followed_become_two_runs() {
    let (losses, time) = ("step,loss\n1,3\n2,2\n3,1\n", (now() * 1e3) as u64);
    let meta = format!("status: 3\nstart_time: {}\nend_time: {}\n", time - 600_000, time + 600_000);
    let tracked = format!("{MLFLOW_RUN}/metrics/loss");
    let root = tree(&[
        ("a/train.csv", losses),
        ("a/val.csv", losses),
        ("version_0/metrics.csv", losses),
        (&format!("{MLFLOW_RUN}/meta.yaml"), &meta),
        (&tracked, &format!("{time} 3 1\n{time} 2 2\n{time} 1 3\n{time} 6 4\n")),
        ("out/checkpoint-2/trainer_state.json", &state(0.5, &[3.0, 2.0])),
    ]);
    let at = |path| root.path().join(path);
    write_trainers_events(&at("out/runs/a"), 0.0, 0.5, &[3.0, 2.0, 7.0]);
    let exporter =
        Exporter::start(swarmscope(&["--runs.dir", text(root.path())]).args(NO_HARDWARE));
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_round") == 3);

    append(&at("a/train.csv"), "4,0.5\n");
    append(&at("a/val.csv"), "4,0.75\n");
    append(&at("version_0/metrics.csv"), "4,5\n");
    write(at("out/checkpoint-3/trainer_state.json"), state(0.5, &[3.0, 2.0, 8.0]));
    for (run, metric, value) in [
        ("a/train.csv", "loss", 0.5),
        ("a/val.csv", "loss", 0.75),
        ("version_0", "loss", 5.0),
        (MLFLOW_RUN, "loss", 6.0),
        ("out", "loss", 8.0),
        ("out/runs/a", "train/loss", 7.0),
    ] {
        exporter.wait_for(&format!("swarmscope_run_value run={run} metric={metric}"), value);
    }
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_round") == 6);
}
