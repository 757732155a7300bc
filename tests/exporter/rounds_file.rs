//! `--rounds.file`, and `swarmscope rounds` as such.

use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::support::exporter::{Exporter, finish, rounds, swarmscope};
use crate::support::manager::{Manager, SWARM, TOKEN};
use crate::support::{append, text, write};

fn file_with(content: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("m.csv");
    write(&file, content);
    (folder, file)
}

fn follow(file: &Path) -> Exporter {
    Exporter::start(&mut swarmscope(&["--no-collector.gpu", "--rounds.file", text(file)]))
}

#[test]
fn participants_give_their_mean_also_over_several_rows_in_utf16_with_no_final_newline() {
    let content = "\u{feff}Round;Client;loss;acc\r\n1;a;1,0;\r\n1;b;2,0;0,5\r\n1;a;;1\r\n2;a;0,25;";
    let (_folder, file) =
        file_with(content.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let expected = json!([
        {"run": "m.csv", "round": 1, "reports": 2, "values": {"loss": 1.5, "acc": 0.75}},
        {"run": "m.csv", "round": 2, "reports": 1, "values": {"loss": 0.25}},
    ]);
    assert_eq!(json!(rounds(&["--rounds.file", text(&file)])), expected);
    follow(&file).wait_for("swarmscope_run_round", 2.0).assert(
        "swarmscope_participant_value participant=b metric=loss 2
         swarmscope_run_state state=running 1
         swarmscope_round_duration_seconds absent",
    );
}

#[test]
fn units_a_total_and_a_label_spelled_in_two_ways_are_not_skipped_in_silence() {
    let methods = "method,round,loss\na,1,1\na,2,1\nb,1,2\nb,2,2\n";
    for (content, said, rows) in [
        ("step,took,loss\n1,6.2 s,1\n2,7 s,2\n".into(), "line 2: `6.2 s` in the column `took`", 2),
        (format!("{methods}Total,6,6\n"), "line 6: it is a total of the runs above it", 4),
        (format!("{methods}B,3,6\n"), "line 6: `B` is shown separately from `b`", 5),
    ] {
        let (_folder, file) = file_with(content);
        let done =
            finish(&mut swarmscope(&["rounds", "--format=csv", "--rounds.file", text(&file)]));
        assert!(done.stderr.contains(said), "{}", done.stderr);
        assert_eq!((done.status, done.stdout.lines().count()), (0, 1 + rows), "{}", done.stdout);
    }
}

#[test]
fn another_encoding_keeps_its_numbers_and_is_told_and_utf16_without_its_mark_is_refused() {
    // The headings are in Windows-1252 and GBK.
    let (_folder, file) = file_with(b"round,pr\xe9cision,\xcb\xf0,\xbe\xab\n1,2,3,4\n");
    let done = finish(&mut swarmscope(&["rounds", "--format=json", "--rounds.file", text(&file)]));
    let printed: serde_json::Value = serde_json::from_str(&done.stdout).unwrap();
    let expected = json!({r"pr\xe9cision": 2.0, r"\xcb\xf0": 3.0, r"\xbe\xab": 4.0});
    assert_eq!(printed[0]["values"], expected);
    assert!(done.stderr.contains("m.csv is not UTF-8") && done.stderr.contains("save it as"));
    write(&file, "round,a\n1,2\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let done = finish(&mut swarmscope(&["rounds", "--rounds.file", text(&file)]));
    assert!(done.status == 1 && done.stderr.contains("as UTF-8"), "{}", done.stderr);
}

#[test]
fn a_participant_may_have_as_many_columns_as_a_run_has_metrics() {
    let names: String = (0..2000).map(|class| format!(",acc{class}")).collect();
    let (_folder, file) = file_with(format!(
        "round,client{names}\n1,a{}\n1,b{}\n",
        ",1".repeat(2000),
        ",2".repeat(2000)
    ));
    let printed = rounds(&["--rounds.file", text(&file)]);
    let means: Vec<_> = printed[0]["values"].as_object().unwrap().values().collect();
    assert_eq!((&printed[0]["reports"], means), (&json!(2), vec![&json!(1.5); 2000]));
}

#[test]
fn a_line_still_being_written_waits_and_a_rewritten_file_replaces_the_run() {
    let (_folder, file) = file_with("step,loss\n1,0.5\n");
    let exporter = follow(&file);
    exporter.wait_for("swarmscope_run_round", 1.0);
    append(&file, "2,0.25\nbad\n3,0.1");
    let polled_at = |metrics: &crate::support::metrics::Metrics| {
        metrics.get("swarmscope_source_last_success_timestamp_seconds source=rounds_file")
    };
    let seen_at = polled_at(&exporter.wait_for("swarmscope_run_round", 2.0)).unwrap();
    exporter
        .scrape_until(|metrics| polled_at(metrics) > Some(seen_at + 2.5))
        .assert("swarmscope_run_round 2");
    append(&file, "25\n");
    let metrics = exporter.wait_for("swarmscope_run_value", 0.125);
    assert!(metrics.get("swarmscope_round_duration_seconds round=3") > Some(2.0));
    metrics.assert("swarmscope_skipped_total reason=bad_row 1");
    exporter.wait_for_log("m.csv, line 4: ");

    // Rewrite the file, as Lightning does when a new column appears.
    std::fs::write(&file, "step,loss,val\n1,0.5,\n2,0.25,\n2,,9\n2,,9\n").unwrap();
    exporter.wait_for("swarmscope_run_value metric=val", 9.0).assert("swarmscope_run_round 2");
}

#[test]
fn a_file_that_appears_later_is_picked_up_and_an_old_one_has_ended() {
    let (folder, file) = file_with(
        (0..1000).map(|step| format!("{{\"step\": {step}, \"a\": 1}}\n")).collect::<String>(),
    );
    std::fs::File::open(&file)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30))
        .unwrap();
    let later = folder.path().join("later.jsonl");
    let exporter = follow(&later);
    exporter.wait_for("swarmscope_source_up source=rounds_file", 0.0);
    std::fs::rename(file, &later).unwrap();
    let metrics = exporter.wait_for("swarmscope_run_state state=stopped reason=idle", 1.0);
    assert_eq!(
        (metrics.count("swarmscope_round_value"), metrics.get("swarmscope_round_value round=999")),
        (251, Some(1.0))
    );
    assert_eq!(rounds(&["--rounds.file", text(&later)]).len(), 1000);
}

#[test]
fn names_stay_text_and_numbers_keep_their_digits() {
    let (_folder, file) = file_with("round,=SUM(A1),\"a,\x1b[2J\"\n1,-0.30000000000000004,nan\n");
    let printed = |format| {
        finish(&mut swarmscope(&["rounds", "--rounds.file", text(&file), "--format", format]))
            .stdout
    };
    assert_eq!(
        printed("csv"),
        "run,round,reports,'=SUM(A1),\"a,\\u{1b}[2J\"\nm.csv,1,,-0.30000000000000004,NaN\n"
    );
    assert_eq!(
        printed("table"),
        "run    round  =SUM(A1)  a,\\u{1b}[2J\nm.csv      1      -0.3          NaN\n"
    );
}

#[test]
fn rounds_says_what_is_missing() {
    finish(&mut swarmscope(&["rounds"])).assert_refused(&["--rounds.file"]);
    let (_folder, file) = file_with("time,loss\n1,2\n");
    let done = finish(&mut swarmscope(&["rounds", "--rounds.file", text(&file)]));
    assert!(
        done.status == 1 && done.stderr.contains("m.csv, line 1: no header has a round"),
        "{}",
        done.stderr
    );
    write(&file, "round,loss\n1,2\n");
    let done = finish(&mut swarmscope(&["rounds", "--rounds.file", text(&file), "--run=other"]));
    assert!(done.status == 1 && done.stderr.contains("one of: m.csv"), "{}", done.stderr);
}

#[test]
fn rounds_prints_every_round_of_a_manta_run() {
    let manager = Manager::start(None);
    (0..300).for_each(|round| manager.world().report(round, "a", 0.5));
    let done = finish(
        manager.command(&["rounds", "--run=mnist", "--format=csv"]).env("MANTA_TOKEN", TOKEN),
    );
    assert_eq!(
        (done.stdout.lines().count(), done.stdout.lines().last()),
        (301, Some(&*format!("{SWARM},299,1,0.5")))
    );
}

#[test]
fn columns_can_be_named_and_one_that_is_missing_is_said() {
    let (_folder, file) = file_with("tick,ward,step,run\n1,n,7,1\n1,s,7,3\n");
    let named = |round, participant| {
        let columns = ["--rounds.column", round, "--rounds.participant-column", participant];
        finish(swarmscope(&["rounds", "--format=csv", "--rounds.file", text(&file)]).args(columns))
    };
    assert_eq!(named("tick", "ward").stdout, "run,round,reports,step,values/run\nm.csv,1,2,7,2\n");
    for (done, flag) in [
        (named("tock", "ward"), "`tock`, which --rounds.column"),
        (named("tick", "yard"), "`yard`, which --rounds.participant-column"),
    ] {
        assert!(done.status == 1 && done.stderr.contains(flag), "{}", done.stderr);
    }
}

#[test]
fn a_replaced_file_is_in_every_scrape_and_a_second_method_splits_its_run() {
    let rows = |count| (1..=count).map(|step| format!("a,{step},1\n")).collect::<String>();
    let (folder, file) = file_with(format!("method,step,loss\n{}", rows(20_000)));
    let exporter = follow(&file);
    exporter.wait_for("swarmscope_run_round", 20_000.0);
    write(folder.path().join("new"), format!("method,step,loss\n{}", rows(20_001)));
    std::fs::rename(folder.path().join("new"), &file).unwrap();
    exporter.scrape_until(|metrics| {
        let round = metrics.get("swarmscope_run_round");
        assert!(round >= Some(20_000.0), "{round:?}");
        round == Some(20_001.0)
    });
    append(&file, "b,1,2\n");
    exporter.wait_for("swarmscope_run_round run=m.csv/a", 20_001.0);
    exporter
        .scrape_until(|metrics| metrics.get("swarmscope_run_round run=m.csv").is_none())
        .assert("swarmscope_run_value run=m.csv/b metric=loss 2");
}
