//! Hugging Face's Trainer logs a NaN loss as 0, which must not pass for a good one.

use std::path::Path;

use serde_json::{Value, json};

use crate::runs_dir::{MLFLOW_RUN, NO_HARDWARE, fields, now, runs, tree, write_events};
use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::{text, write};

/// Steps, losses and gradient norms.
type History = [(u8, f32, f32)];

const RECOVERED: &History = &[(10, 2.0, 1.0), (20, 0.0, f32::NAN), (30, 1.5, 1.0), (40, 1.75, 1.0)];
const SOLVED: &History = &[(10, 2.0, 1.0), (20, 0.5, f32::NAN), (30, 0.0, 0.0), (40, 0.25, 1.0)];

fn write_state(folder: &Path, history: &History) {
    let entry = |(step, loss, norm): &(u8, f32, f32)| {
        format!(r#"{{"step": {step}, "loss": {loss}, "grad_norm": {norm}}}"#)
    };
    let entries = Vec::from_iter(history.iter().map(entry)).join(",");
    write(folder.join("trainer_state.json"), format!(r#"{{"log_history": [{entries}]}}"#));
}

fn write_trainers_events(folder: &Path, history: &History) {
    let scalars = history.iter().flat_map(|&(step, loss, norm)| {
        [(step, "train/loss", loss), (step, "train/grad_norm", norm), (step, "train/epoch", 1.0)]
    });
    write_events(&folder.join("runs/a"), now(), &Vec::from_iter(scalars));
}

fn write_mlflow(folder: &Path, history: &History) {
    let (mut losses, mut norms) = (String::new(), String::new());
    for (step, loss, norm) in history {
        losses += &format!("1700000000000 {loss} {step}\n");
        norms += &format!("1700000000000 {} {step}\n", norm.to_string().to_lowercase());
    }
    let run = folder.join(MLFLOW_RUN);
    write(run.join("meta.yaml"), "status: 3\nstart_time: 1700000000000\n");
    write(run.join("metrics/loss"), losses);
    write(run.join("metrics/grad_norm"), norms);
}

fn write_state_and_events(folder: &Path, history: &History) {
    write_state(folder, &history[..2]);
    write_trainers_events(folder, history);
}

#[test]
fn a_filtered_loss_is_nan_in_every_format_and_a_true_zero_is_best() {
    for write_run in [write_state, write_trainers_events, write_mlflow, write_state_and_events] {
        let root = tree(&[]);
        write_run(&root.path().join("recovered"), RECOVERED);
        write_run(&root.path().join("solved"), SOLVED);
        let all = runs(root.path());
        let standing = |run: &Value| fields(run, &["best", "best_round", "diverged"]);
        let expected = [json!([1.5, 30, false]), json!([0.0, 30, false])];
        assert_eq!(Vec::from_iter(all.values().map(standing)), expected);

        let exporter =
            Exporter::start(swarmscope(&["--runs.dir", text(root.path())]).args(NO_HARDWARE));
        let metrics = exporter.scrape_until(|metrics| metrics.count("swarmscope_run_round") == 2);
        let loss = |(id, run): (&String, &Value), round| {
            let metric = run["metric"].as_str().unwrap();
            metrics.get(&format!("swarmscope_round_value run={id} metric={metric} round={round}"))
        };
        assert!(loss(all.first_key_value().unwrap(), 20).unwrap().is_nan());
        assert_eq!(loss(all.last_key_value().unwrap(), 30), Some(0.0));
        let board: Value =
            serde_json::from_slice(&exporter.request("GET /api/v1/board", "").body).unwrap();
        assert_eq!([&board["rows"][0]["best"], &board["rows"][1]["best"]], [0.0, 1.5]);
    }
}

#[test]
fn the_entry_in_which_a_run_recovers_is_not_its_best() {
    let root = tree(&[]);
    write_state(root.path(), &[RECOVERED[0], RECOVERED[1], (30, 0.25, 1.0), (40, 1.75, 1.0)]);
    assert_eq!(runs(root.path())["."]["best"], 1.75);
}

#[test]
fn a_table_keeps_its_zero_but_is_not_ranked_by_it() {
    let root = tree(&[("log.csv", "step,loss,grad_norm\n1,2,1\n2,0,nan\n3,1.5,1\n")]);
    assert_eq!(runs(root.path())["."]["best"], 1.5);
    let done =
        finish(&mut swarmscope(&["rounds", "--format=csv", "--runs.dir", text(root.path())]));
    assert!(done.stdout.contains(".,2,,0,NaN\n"), "{}", done.stdout);
}
