//! Several files, folders and sources at once.

use serde_json::{Value, json};

use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::{fixture, text, write};

fn ids(rows: &[Value]) -> Vec<&str> {
    let mut ids: Vec<_> = rows.iter().map(|row| row["run"].as_str().unwrap()).collect();
    ids.dedup();
    ids
}

#[test]
fn each_file_is_a_run_with_its_own_participants_and_its_own_trouble() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["a/log.csv", "b/log.csv", "c.csv"].map(|name| folder.path().join(name));
    for (number, file) in files.iter().enumerate() {
        write(file, format!("round,client,loss\n1,0,{number}\n"));
    }
    let flags: Vec<_> = files.iter().flat_map(|file| ["--rounds.file", text(file)]).collect();
    assert_eq!(ids(&rounds(&flags)), ["a/log.csv", "b/log.csv", "c.csv"]);
    let listed = finish(swarmscope(&["nodes", "--format=csv"]).args(&flags)).stdout;
    assert_eq!(listed, "participant,run\n0,a/log.csv\n0,b/log.csv\n0,c.csv\n");

    let exporter = Exporter::start(&mut swarmscope(&flags));
    exporter.wait_for("swarmscope_source_up source=rounds_file", 1.0);
    // A bare "up" would seem to cover all three files.
    exporter.wait_for_log("rounds_file: b/log.csv is up");
    std::fs::remove_file(&files[1]).unwrap();
    exporter.wait_for("swarmscope_source_up source=rounds_file", 0.0).assert(
        "swarmscope_run_state run=a/log.csv state=running 1
         swarmscope_run_state run=b/log.csv absent
         swarmscope_run_value run=a/log.csv 0
         swarmscope_run_value run=b/log.csv 1",
    );
}

#[test]
fn two_sources_runs_of_one_id_both_show_and_each_log_folder_names_its_runs() {
    let folder = tempfile::tempdir().unwrap();
    let (basic, file) = (fixture("tensorboard/tbx_basic"), folder.path().join("exp"));
    let events = std::fs::read(basic.read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    let logs = folder.path().join("logs");
    write(logs.join("exp/events.out.tfevents.1"), events);
    write(&file, "round,own\n77,0.5\n");
    let flags = ["--tensorboard.logdir", text(&logs), "--rounds.file", text(&file)];
    let rows = rounds(&flags);
    assert_eq!(ids(&rows), ["rounds_file:exp", "tensorboard:exp"]);
    assert_eq!(rows[0]["values"], json!({"own": 0.5}));
    assert_eq!(rounds(&[&flags[..], &["--run=exp"]].concat()), rows);

    let flags = ["--tensorboard.logdir", text(&logs), "--tensorboard.logdir", text(&basic)];
    assert_eq!(ids(&rounds(&flags)), ["logs/exp", "tbx_basic"]);
}
