//! `--tensorboard.logdir`, on files from real writers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, rounds, swarmscope};
use crate::support::{append, fifo, fixture, text, write};

/// Wall time, step and value.
type Points = Vec<(f64, i64, Value)>;

fn sample(name: &str) -> Vec<u8> {
    let mut files: Vec<PathBuf> = fixture("tensorboard")
        .join(name)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    std::fs::read(&files[0]).unwrap()
}

fn follow(folder: &Path) -> Exporter {
    let exporter = Exporter::start(&mut swarmscope(&[
        "--no-collector.gpu",
        "--no-collector.host",
        "--tensorboard.logdir",
        text(folder),
    ]));
    // The source logs that it is up, or that it has found no runs yet.
    exporter.wait_for_log("INFO tensorboard: ");
    exporter
}

#[test]
fn every_sample_gives_what_tensorboard_reads() {
    let key = |run: &str, tag: &str, step: i64| (run.to_owned(), tag.to_owned(), step);
    let reference: BTreeMap<String, BTreeMap<String, Points>> =
        serde_json::from_slice(&std::fs::read(fixture("tensorboard/expected.json")).unwrap())
            .unwrap();
    let mut expected = BTreeMap::new();
    for (run, tags) in reference {
        for (tag, points) in tags {
            expected
                .extend(points.into_iter().map(|(_, step, value)| (key(&run, &tag, step), value)));
        }
    }
    // TensorBoard's Python reader fails on these two tensors, and stops at a bad payload.
    expected.remove(&key("tb_tensor_dtypes", "no_values", 1));
    expected.insert(key("tb_tensor_dtypes", "bf16", 1), json!(1.5));
    expected.extend(
        [3, 4].map(|step| (key("damaged_payload_crc", "loss", step), json!(step as f64 + 1.0))),
    );
    // The Python reader also keeps both sides of a restart. The Rust reader keeps the last written, as we do.
    expected.remove(&key("tbx_restart_plain", "loss", 5));

    let mut got = BTreeMap::new();
    for row in rounds(&["--tensorboard.logdir", text(&fixture("tensorboard"))]) {
        for (tag, value) in row["values"].as_object().unwrap() {
            got.insert(
                key(row["run"].as_str().unwrap(), tag, row["round"].as_i64().unwrap()),
                value.clone(),
            );
        }
    }
    assert_eq!(got, expected);
}

#[test]
fn runs_appear_grow_are_truncated_and_go() {
    let (root, whole) = (tempfile::tempdir().unwrap(), sample("tb_writer_tensor"));
    std::os::unix::fs::symlink(root.path(), root.path().join("loop")).unwrap();
    fifo(&root.path().join("pipe.tfevents"));
    let exporter = follow(root.path());
    let file = root.path().join("a/b/events.out.tfevents.1");
    let (start, rest) = whole.split_at(whole.len() - 5);
    write(&file, start);
    exporter.wait_for("swarmscope_run_round run=a/b", 2.0);
    append(&file, rest);
    let metrics = exporter.wait_for("swarmscope_run_value run=a/b", 0.25);
    metrics.assert("swarmscope_round_duration_seconds round=3 1\nswarmscope_skipped_total reason=damaged_record absent");
    assert_eq!(metrics.labels("swarmscope_run_info", "run"), ["a/b"]);

    std::fs::write(&file, sample("tbx_basic")).unwrap();
    exporter
        .wait_for("swarmscope_run_value metric=zero", 0.0)
        .assert("swarmscope_run_value metric=loss absent");
    std::fs::rename(root.path().join("a"), root.path().join("c")).unwrap();
    exporter.scrape_until(|metrics| metrics.labels("swarmscope_run_info", "run") == ["c/b"]);
}

#[test]
fn an_idle_tree_of_1000_runs_is_not_read_again_and_a_change_in_it_is_found() {
    let (root, whole) = (tempfile::tempdir().unwrap(), sample("tb_writer_tensor"));
    let file = |run: usize| root.path().join(format!("run{run}/events.out.tfevents.1"));
    let (start, rest) = whole.split_at(whole.len() - 5);
    (0..1000).for_each(|run| write(file(run), start));
    let exporter = follow(root.path());
    assert_eq!(exporter.scrape().count("swarmscope_run_value"), 1000);
    let before = exporter.reads();
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(exporter.reads() - before < 20);
    append(&file(300), rest);
    exporter.wait_for("swarmscope_run_round run=run300", 3.0);
}
