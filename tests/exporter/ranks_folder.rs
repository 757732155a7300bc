//! A ranks folder that has grown for years. The interop tests have the one that users share.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::tempdir;

use crate::ranks::account;
use crate::support::exporter::{Exporter, swarmscope};
use crate::support::ranks::{WAITS, live_rank};
use crate::support::text;

#[test]
fn live_runs_are_found_among_any_number_of_entries() {
    const OLD_RUNS: usize = 2_000;
    let folder = tempdir().unwrap();
    let root = folder.path();
    let ended = live_rank(&root.join("old-0"), 0, WAITS, json!({"ending": "exited"}));
    ended.set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    drop(ended);
    for number in 1..OLD_RUNS {
        fs::create_dir(root.join(format!("old-{number}"))).unwrap();
        fs::hard_link(root.join("old-0/rank-0.bin"), root.join(format!("old-{number}/rank-0.bin")))
            .unwrap();
    }
    (0..60_000)
        .for_each(|number| drop(File::create(root.join(format!("stray-{number}"))).unwrap()));
    let start =
        |number: usize| live_rank(&root.join(format!("live-{number}")), 0, WAITS, json!({}));
    let mut live: Vec<_> = (0..30).map(start).collect();
    // Make the live rank's file the oldest of all, like that of a suspended job.
    live[0].set_modified(SystemTime::now() - Duration::from_secs(1_000_000)).unwrap();

    let exporter = Exporter::start(&mut swarmscope(&["--ranks.dir", text(root)]));
    let wait_for_live = |count| {
        exporter
            .scrape_until(|metrics| metrics.count("swarmscope_run_state state=running") == count);
    };
    wait_for_live(30);
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_info") == 30 + 10);
    live.push(start(30));
    wait_for_live(31);
    assert!(account(root, &[])["run"].as_str().unwrap().starts_with("live-"));

    // A job that is started again writes into its old folder, which does not change the one above.
    live.push(live_rank(&root.join("old-999"), 0, WAITS, json!({"attempt": 1})));
    wait_for_live(32);
}

#[test]
fn a_folders_name_that_is_not_utf8_is_a_run_of_its_own() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempdir().unwrap();
    let rank = |name: &[u8]| {
        live_rank(&folder.path().join(std::ffi::OsStr::from_bytes(name)), 0, WAITS, json!({}))
    };
    let _ranks = [rank(b"a\xe8"), rank(b"a\xe9")];
    let exporter = Exporter::start(&mut swarmscope(&["--ranks.dir", text(folder.path())]));
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_info") == 2);
}

#[test]
fn a_secret_in_an_error_of_format_1_is_not_shown() {
    let folder = tempdir().unwrap();
    let error = "OSError: cannot reach https://ann:hunter2pw@db.example/x";
    drop(live_rank(folder.path(), 0, WAITS, json!({"ending": "failed", "error": error})));
    let answer = account(folder.path(), &[]).to_string();
    assert!(answer.contains("db.example") && !answer.contains("hunter2pw"), "{answer}");
}
