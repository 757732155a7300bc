//! No value is dropped silently: it is shown, or the user is told why not.

use serde_json::Value;

use crate::runs_dir::{NO_HARDWARE, curves, now, runs, tree, write_events};
use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::{text, write};

const RESTARTED: &str = "step,loss\n1,9\n2,8\n3,7\n4,6\n5,5\n2,4\n3,3\n4,2\n";

#[test]
fn check_gives_the_balance_and_lists_what_might_be_a_log() {
    let root = tree(&[
        ("a/metrics.csv", RESTARTED),
        ("b/history.xlsx", "PK\x03\x04 a workbook"),
        ("c/history.csv", "loss,accuracy\n1,0.5\n2,0.6\n"),
        ("d/notes.txt", "Remember the milk.\n"),
    ]);
    let done = finish(swarmscope(&["check", "--runs.dir", text(root.path())]).args(NO_HARDWARE));
    let said = done.stdout.replace(text(root.path()), "");
    for part in [
        "1 run, 8 values read: 4 shown; 4 replaced after a restart",
        "in run a, 4 of 8 values are not shown",
        "skipped: /b/history.xlsx is a workbook",
        "skipped: /c/history.csv",
    ] {
        assert!(said.contains(part), "{part} is not in {said}");
    }
    assert!(done.status == 0 && !said.contains("notes.txt"), "{said}");
}

#[test]
fn rounds_and_the_page_say_when_much_is_set_aside() {
    let root = tree(&[("a/metrics.csv", RESTARTED), ("b/metrics.csv", "step,loss\n1,2\n2,1\n")]);
    let flags = ["--runs.dir", text(root.path())];
    let done = finish(swarmscope(&["rounds"]).args(flags));
    assert_eq!((done.status, done.stderr.lines().count()), (0, 1), "{}", done.stderr);
    assert!(done.stderr.contains("in run a, 4 of 8 values are not shown"), "{}", done.stderr);

    let exporter = Exporter::start(swarmscope(&flags).args(NO_HARDWARE));
    exporter.wait_for("swarmscope_source_up source=runs_dir", 1.0);
    let reply = exporter.request("GET /api/v1/board?sort=run", "");
    let board: Value = serde_json::from_slice(&reply.body).unwrap();
    assert!(board["rows"][0]["set_aside"].as_str().unwrap().contains("after a restart"));
    assert!(board["rows"][1]["set_aside"].is_null(), "{board}");
}

#[test]
fn a_refusal_names_what_the_file_is() {
    for (content, cause) in [
        (&b"PK\x03\x04 a workbook"[..], "is a workbook"),
        (b"\x80\x04\x95 a pickle", "is a pickle"),
        (b"{\n \"model\": \"resnet\",\n \"layers\": 18\n}\n", "valid JSON"),
    ] {
        let root = tree(&[]);
        let file = root.path().join("history");
        write(&file, content);
        let done = finish(&mut swarmscope(&["rounds", "--rounds.file", text(&file)]));
        assert!(done.status == 1 && done.stderr.contains(cause), "{cause}: {}", done.stderr);
    }
}

#[test]
fn a_table_stays_a_run_as_it_grows() {
    let rows: String = (0..80_000).map(|step| format!("{step},-{step}.0625\n")).collect();
    assert!(rows.len() > 1 << 20);
    let root = tree(&[("vae/fit.csv", &format!("step,elbo\n{rows}"))]);
    assert_eq!(runs(root.path())["vae"]["round"], 79_999);
}

#[test]
fn trainers_id_and_names_outlast_its_first_checkpoint() {
    let root = tree(&[]);
    let scalars = [
        (1, "train/loss", 3.0),
        (1, "train/epoch", 1.0),
        (1, "train/learning_rate", 0.5),
        (1, "eval/loss", 4.0),
    ];
    write_events(&root.path().join("out/runs/Jan05_10-11-12_node1"), now(), &scalars);
    let before = curves(root.path());
    let state = r#"{"global_step": 1, "max_steps": 9, "log_history": [
        {"step": 1, "loss": 3, "epoch": 1, "learning_rate": 0.5}, {"step": 1, "eval_loss": 4}]}"#;
    write(root.path().join("out/checkpoint-1/trainer_state.json"), state);
    assert!(before.contains(&"out eval_loss: 1=4".into()), "{before:?}");
    assert_eq!(curves(root.path()), before);
}

#[test]
fn a_thousand_named_files_are_a_thousand_runs() {
    let root = tree(&[]);
    let flag = |number: usize| {
        let file = root.path().join(format!("seed{number}/metrics.csv"));
        write(&file, format!("step,loss\n1,{number}\n"));
        format!("--rounds.file={}", file.display())
    };
    let flags = Vec::from_iter((0..1000).map(flag));
    let rows = rounds(&Vec::from_iter(flags.iter().map(String::as_str)));
    let is_own = |row: &Value| {
        row["run"] == format!("seed{}/metrics.csv", row["values"]["loss"].as_f64().unwrap())
    };
    assert!(rows.len() == 1000 && rows.iter().all(is_own), "{}: {}", rows.len(), rows[0]);
}
