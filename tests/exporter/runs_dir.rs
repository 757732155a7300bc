//! `--runs.dir`: finding runs, joining their formats, and skipping everything else.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::{append, fifo, fixture, text, write};

pub const NO_HARDWARE: [&str; 2] = ["--no-collector.gpu", "--no-collector.host"];
const LOSSES: &str = "step,loss\n1,3\n2,2\n3,1\n";
pub const MLFLOW_RUN: &str = "mlruns/1/0123456789abcdef0123456789abcdef";

pub fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, content)| write(root.path().join(path), content));
    root
}

pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}

/// Writes an event file of steps below 128, tags and values.
pub fn write_events(folder: &Path, time: f64, scalars: &[(u8, &str, f32)]) {
    let field = |key: u8, body: &[u8]| [&[key, body.len() as u8], body].concat();
    let checked = |bytes: &[u8]| {
        let masked = crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8);
        [bytes, &masked.to_le_bytes()].concat()
    };
    let records = scalars.iter().flat_map(|&(step, tag, value)| {
        let value = [&field(0x0a, tag.as_bytes())[..], &[0x15], &value.to_le_bytes()].concat();
        let summary = field(0x2a, &field(0x0a, &value));
        let event = [&[0x09][..], &time.to_le_bytes(), &[0x10, step], &summary].concat();
        [checked(&(event.len() as u64).to_le_bytes()), checked(&event)].concat()
    });
    write(folder.join("events.out.tfevents.1.host"), Vec::from_iter(records));
}

/// The runs under `root`, by id. Fails if the command logs anything.
pub fn runs(root: &Path) -> BTreeMap<String, Value> {
    let done = finish(&mut swarmscope(&["runs", "--format=json", "--runs.dir", text(root)]));
    assert_eq!((done.status, &*done.stderr), (0, ""));
    let all: Vec<Value> = serde_json::from_str(&done.stdout).unwrap();
    all.into_iter().map(|run| (run["run"].as_str().unwrap().to_owned(), run)).collect()
}

/// Each curve, as `RUN METRIC: ROUND=VALUE ...`.
pub fn curves(root: &Path) -> Vec<String> {
    let mut all = BTreeMap::<String, String>::new();
    for row in rounds(&["--runs.dir", text(root)]) {
        for (name, value) in row["values"].as_object().unwrap() {
            let curve = all.entry(format!("{} {name}:", row["run"].as_str().unwrap())).or_default();
            *curve += &format!(" {}={}", row["round"], value.as_f64().unwrap());
        }
    }
    all.into_iter().map(|(name, points)| name + &points).collect()
}

pub fn fields(run: &Value, names: &[&str]) -> Value {
    names.iter().map(|&name| run[name].clone()).collect()
}

#[test]
fn real_outputs_give_their_names_ends_plans_and_hyperparameters() {
    let all = runs(&fixture("runs"));
    let failed = "mlruns/725546174184816552/52f0a1aa6816488f9f1bab7ed0214742";
    assert_eq!(all.len(), 5);
    assert_eq!(
        fields(&all[failed], &["name", "state", "round", "params"]),
        json!(["lr-0.01", "failed", 5, {"lr": 0.01, "model/width": 8, "optimizer": "sgd"}])
    );
    let trainer = fields(&all["hf_trainer"], &["state", "round", "planned_rounds"]);
    assert_eq!(trainer, json!(["completed", 20, 20]));
    assert_eq!(all["lightning_logs/version_0"]["params"]["sched/kind"], "cosine");
    assert_eq!(runs(&fixture("runs/hf_trainer"))["."]["name"], "hf_trainer");
}

#[test]
fn lightnings_table_and_events_are_one_run_with_the_later_rounds() {
    let root = tree(&[("version_0/metrics.csv", LOSSES)]);
    let events = [(0, "hp_metric", -1.0), (3, "loss", 1.0), (4, "loss", 0.5), (4, "acc", 1.0)];
    write_events(&root.path().join("version_0"), now(), &events);
    assert_eq!(curves(root.path()), ["version_0 acc: 4=1", "version_0 loss: 1=3 2=2 3=1 4=0.5"]);
}

#[test]
fn trainers_events_continue_its_checkpoint_and_attempts_that_differ_stay_apart() {
    let state = r#"{"global_step": 2, "max_steps": 9, "log_history": [
        {"step": 1, "loss": 3}, {"step": 2, "loss": 2}, {"step": 2, "eval_loss": 4}]}"#;
    let root = tree(&[
        ("out/checkpoint-2/trainer_state.json", state),
        ("out/all_results.json", "{\n  \"epoch\": 1.0,\n  \"train_loss\": 2.5\n}"),
        ("out/eval_results.json", r#"{"epoch": 1.0, "eval_loss": 4}"#),
    ]);
    let attempt = |name: &str, age: f64, losses: &[(u8, f32)]| {
        let both = |&(step, loss)| [(step, "train/loss", loss), (step, "train/epoch", 1.0)];
        let scalars: Vec<_> = losses.iter().flat_map(both).collect();
        write_events(&root.path().join("out/runs").join(name), now() - age, &scalars);
    };
    attempt("other", 30.0, &[(1, 7.0)]);
    attempt("crashed", 20.0, &[(1, 3.0), (2, 2.0), (3, 9.0), (4, 9.0)]);
    attempt("resumed", 10.0, &[(3, 1.0)]);
    let losses: Vec<_> =
        curves(root.path()).into_iter().filter(|one| one.contains("loss")).collect();
    assert_eq!(
        losses,
        [
            "out eval_loss: 2=4",
            "out loss: 1=3 2=2 3=1",
            "out/runs/crashed train/loss: 1=3 2=2 3=9 4=9",
            "out/runs/other train/loss: 1=7"
        ]
    );
}

#[test]
fn mlflow_joins_lightning_only_if_both_were_written_at_one_time() {
    for (age, is_one_run) in [(0.0, true), (86_400.0, false)] {
        let time = ((now() - age) * 1e3) as u64;
        let meta = format!(
            "run_name: a\nstatus: 3\nstart_time: {}\nend_time: {}\n",
            time - 600_000,
            time + 600_000
        );
        let root = tree(&[
            ("version_0/metrics.csv", LOSSES),
            (&format!("{MLFLOW_RUN}/meta.yaml"), &meta),
            (
                &format!("{MLFLOW_RUN}/metrics/loss"),
                &format!("{time} 3 1\n{time} 2 2\n{time} 1 3\n"),
            ),
            (&format!("{MLFLOW_RUN}/artifacts/metrics.csv"), LOSSES),
        ]);
        let all = runs(root.path());
        let expected = if is_one_run { json!(["a", "completed"]) } else { json!(["", "running"]) };
        assert_eq!(fields(&all["version_0"], &["name", "state"]), expected);
        assert_eq!(all.len(), if is_one_run { 1 } else { 2 });
    }
}

#[test]
fn a_killed_mlflow_run_stops_and_a_deleted_one_is_not_shown() {
    let root = tree(&[]);
    for run in [MLFLOW_RUN, &MLFLOW_RUN.replace("/1/", "/.trash/2/")] {
        write(root.path().join(run).join("meta.yaml"), "status: 1\nstart_time: 1700000000000\n");
        write(root.path().join(run).join("metrics/loss"), "1700000001000 1 1\n");
    }
    let all = runs(root.path());
    assert_eq!(all.len(), 1);
    assert_eq!(fields(&all[MLFLOW_RUN], &["state", "reason"]), json!(["stopped", "idle"]));
}

#[test]
fn ray_tunes_three_files_and_ultralyticss_two_are_one_run_each() {
    let result = |done| {
        format!(
            "{{\"loss\": 0.5, \"done\": {done}, \"training_iteration\": 1, \"trial_id\": \"a\", \
             \"time_this_iter_s\": 2, \"config\": {{\"lr\": 0.1}}}}\n"
        )
    };
    let root = tree(&[
        ("done/params.json", r#"{"lr": 0.1, "api_key": "abc"}"#),
        ("done/result.json", &result(true)),
        ("done/progress.csv", "loss,done,training_iteration\n0.5,True,1\n"),
        ("failed/params.json", "{}"),
        ("failed/result.json", &result(false)),
        ("failed/error.txt", "Traceback"),
        ("going/params.json", "{}"),
        ("going/result.json", &result(false)),
        ("returned/params.json", "{}"),
        ("returned/result.json", &result(false)),
        ("yolo/args.yaml", "epochs: 2\n"),
        ("yolo/results.csv", "  epoch,  train/box_loss\n  1,  2\n  2,  1\n"),
    ]);
    for trial in ["done", "going"] {
        write_events(&root.path().join(trial), now(), &[(1, "ray/tune/loss", 0.5)]);
    }
    let closed =
        include_bytes!("../fixtures/tensorboard/tbx_mixed/hp/events.out.tfevents.1798188213.node1");
    for trial in ["failed", "returned"] {
        write(root.path().join(trial).join("events.out.tfevents.1.host"), closed);
    }
    write_events(
        &root.path().join("yolo"),
        now(),
        &[(2, "train/box_loss", 1.0), (3, "train/box_loss", 2.0)],
    );
    let losses: Vec<_> =
        curves(root.path()).into_iter().filter(|one| one.contains("loss")).collect();
    let trials = ["done", "failed", "going", "returned"].map(|id| format!("{id} loss: 1=0.5"));
    assert_eq!(losses, [&trials[..], &["yolo train/box_loss: 1=2 2=1".into()]].concat());
    let all = runs(root.path());
    assert_eq!(fields(&all["done"], &["state", "params"]), json!(["completed", {"lr": 0.1}]));
    let states = ["failed", "going", "returned"].map(|id| &all[id]["state"]);
    assert_eq!(states, ["failed", "running", "completed"]);
    assert_eq!(fields(&all["yolo"], &["state", "planned_rounds"]), json!(["completed", 2]));
}

#[test]
fn a_folders_logs_share_its_id_only_if_they_are_one_run() {
    let root = tree(&[
        ("top.csv", LOSSES),
        ("lone/seed1.csv", LOSSES),
        ("keras/training.log", "epoch,loss\n0,1\n"),
        ("seeds/seed1.csv", LOSSES),
        ("seeds/seed2.csv", LOSSES),
        ("halves/train.csv", LOSSES),
        ("halves/val.csv", "step,val_loss\n3,5\n"),
        ("clash/train.csv", LOSSES),
        ("clash/val.csv", "step,loss\n3,5\n"),
        ("methods/log.csv", "method,round,loss\na,1,1\na,2,1\nb,1,2\nb,2,2\n"),
    ]);
    let all = runs(root.path());
    assert_eq!(
        all.keys().map(String::as_str).collect::<Vec<_>>().join(" "),
        "clash/train.csv clash/val.csv halves keras lone methods/log.csv/a methods/log.csv/b \
         seeds/seed1.csv seeds/seed2.csv top.csv"
    );
    assert_eq!(all["halves"]["values"], json!({"loss": 1.0, "val_loss": 5.0}));
}

#[test]
fn data_sets_and_checkpoints_are_skipped_quietly() {
    let payments = format!("step,type,amount\n{}2,CASH,oops\n", "1,PAYMENT,9.5\n".repeat(20));
    let root = tree(&[
        ("run/own.csv", "round,height\n1,5\n2,6\n"),
        ("run/checkpoint-5/metrics.csv", LOSSES),
        ("payments.csv", &payments),
        (
            "races.csv",
            "year,round,laps\n2020,1,5\n2020,2,6\n2021,1,7\n2021,2,8\n2022,1,9\n2022,2,9\n",
        ),
        ("data/weather.csv", "step,wind\n1,5\n2,6\n"),
        ("texts.jsonl", &"{\"step\": 1, \"stars\": 3, \"text\": \"a loss\"}\n".repeat(9)),
        ("labels/1.txt", "0 0.5 0.5\n"),
        ("Thumbs.db", &"no database ".repeat(9)),
        (".git/metrics.csv", LOSSES),
    ]);
    fifo(&root.path().join("pipe/metrics.csv"));
    assert_eq!(Vec::from_iter(runs(root.path()).into_keys()), ["run"]);
}

#[test]
fn a_log_is_found_among_more_data_files_than_are_followed() {
    let root = tree(&[("run/metrics.csv", LOSSES), ("row", "x,y\n1,2\n")]);
    for number in 0..20_000 {
        let name = root.path().join(format!("run/{number}.csv"));
        std::fs::hard_link(root.path().join("row"), name).unwrap();
    }
    assert_eq!(Vec::from_iter(runs(root.path()).into_keys()), ["run"]);
}

#[test]
fn a_folder_without_runs_fails_a_command_and_says_what_was_looked_for() {
    let root = tree(&[("history.csv", "loss,accuracy\n1,0.5\n")]);
    for (flag, part) in
        [("--runs.dir", "history.csv, line 1"), ("--tensorboard.logdir", "tfevents")]
    {
        for command in ["check", "rounds"] {
            let done = finish(swarmscope(&[command, flag, text(root.path())]).args(NO_HARDWARE));
            let said = done.stdout + &done.stderr;
            assert!(
                done.status == 1 && said.contains("looked for") && said.contains(part),
                "{said}"
            );
        }
    }
}

#[test]
fn a_server_waits_for_runs_follows_them_and_reports_a_bad_file_once() {
    let root = tree(&[]);
    let at = |path| root.path().join(path);
    let exporter =
        Exporter::start(swarmscope(&["--runs.dir", text(root.path())]).args(NO_HARDWARE));
    exporter.wait_for_log("looked for");
    assert_eq!(exporter.scrape().count("swarmscope_source_up"), 0);

    write(at("a/hparams.yaml"), "lr: [\n");
    write(at("a/metrics.csv"), LOSSES);
    exporter.wait_for("swarmscope_run_round run=a", 3.0);
    append(&at("a/metrics.csv"), "4,0.5\n");
    exporter.wait_for("swarmscope_run_round run=a", 4.0);
    exporter.wait_for("swarmscope_source_up", 1.0);
    exporter.wait_for("swarmscope_skipped_total", 1.0);
    exporter.wait_for_log("hparams.yaml: line");

    fs::rename(at("a"), at("b")).unwrap();
    exporter.scrape_until(|metrics| metrics.labels("swarmscope_run_round", "run") == ["b"]);
    fs::remove_file(at("b/metrics.csv")).unwrap();
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_round") == 0);
}
