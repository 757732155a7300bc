use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::*;
use crate::model::runs::RunState;
use crate::testing::{curve_of, write_tree};

/// A state of a plan of 1000 steps, with these entries.
fn state(step: u32, entries: &str) -> String {
    format!(r#"{{"global_step": {step}, "max_steps": 1000, "log_history": [{entries}]}}"#)
}

fn losses(pairs: &[(u32, f64)]) -> String {
    let entries: Vec<_> =
        pairs.iter().map(|(step, loss)| format!(r#"{{"loss": {loss}, "step": {step}}}"#)).collect();
    state(pairs[pairs.len() - 1].0, &entries.join(","))
}

/// Reads states given by their folder, their text and their age in seconds.
fn read(root: &Path, files: &[(&str, &str, u64)]) -> TrainerState {
    let mut paths = Vec::new();
    for (folder, text, age) in files {
        let name = format!("{folder}/{FILE_NAME}");
        write_tree(root, &[(&name, text)]);
        let file = File::options().write(true).open(root.join(&name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(*age)).unwrap();
        paths.push(root.join(name));
    }
    let mut reader = TrainerState::new(Skips::new("test"));
    reader.set_files(paths.into_iter().map(Into::into).collect());
    assert!(reader.catch_up(&Heartbeat::default()));
    reader
}

#[test]
fn the_highest_checkpoint_counts_unless_training_went_back() {
    let root = tempfile::tempdir().unwrap();
    let high = losses(&[(500, f64::NAN), (1000, 1.0)]);
    for (low, expected) in [(f64::NAN, "500=NaN 1000=1"), (3.0, "500=3")] {
        let low = losses(&[(500, low)]);
        let files = [("checkpoint-1000", &*high, 90), ("checkpoint-500", &*low, 60)];
        assert_eq!(curve_of(read(root.path(), &files).run().unwrap(), "loss"), expected);
    }
}

#[test]
fn what_follows_the_last_step_ends_the_run_and_replaces_nothing() {
    let root = tempfile::tempdir().unwrap();
    let entries = r#"{"eval_loss": 2, "step": 9}, {"train_runtime": 5, "train_loss": 7, "step": 9},
                     {"eval_loss": 1, "step": 9}"#;
    let mut reader = read(root.path(), &[(".", &state(9, entries), 0)]);
    let run = reader.run().unwrap();
    assert_eq!([curve_of(run, "eval_loss"), curve_of(run, "train_loss")], ["9=2", "9=7"]);
    assert_eq!(curve_of(run, "repeated/eval_loss"), "9=1");
    assert_eq!(run.status.marked_end(), Some(RunState::Completed));
    assert_eq!(run.status.planned_rounds, Some(1000));
}

#[test]
fn a_half_written_file_keeps_the_old_values_and_is_reported_only_if_it_stays() {
    let (root, whole) = (tempfile::tempdir().unwrap(), losses(&[(5, 1.0)]));
    let mut reader = read(root.path(), &[(".", &whole, 60)]);
    fs::write(root.path().join(FILE_NAME), &whole[..20]).unwrap();
    reader.catch_up(&Heartbeat::default());
    assert_eq!(curve_of(reader.run().unwrap(), "loss"), "5=1");

    let files = [("checkpoint-5", &*whole, 90), ("checkpoint-10", &whole[..20], 60)];
    let mut reader = read(root.path(), &files);
    assert_eq!(curve_of(reader.run().unwrap(), "loss"), "5=1");
    assert!(reader.problem().unwrap().to_string().contains("is cut short"));
}

#[test]
fn rare_saves_set_the_pace() {
    let root = tempfile::tempdir().unwrap();
    let (first, second) = (losses(&[(5, 1.0)]), losses(&[(5, 1.0), (10, 1.0)]));
    let mut reader =
        read(root.path(), &[("checkpoint-5", &first, 10_000), ("checkpoint-10", &second, 3_000)]);
    let run = reader.run().unwrap();
    crate::model::runs::liveness::judge(run);
    assert_eq!(run.status.state, Some(RunState::Running));
}
