//! No verdict on a job rests on a file's time, or on clocks agreeing.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::ranks::account;
use crate::support::ranks::{COMPUTES, WAITS, rank_in_format, report_again};

/// Rank 1 has stood still for this long, and the others have waited for it.
fn job(format: usize, run: &Path, idle: f64, is_here: bool) -> Vec<File> {
    let rank = |rank| {
        let mut more = json!({"interval": 2, "idle": idle, "phase": if rank == 1 { "other" } else { "waiting" }});
        if !is_here {
            more["boot_id"] = "another".into();
        }
        more["stack"] = json!(["train.py:7 in main"]);
        rank_in_format(format, run, rank, COMPUTES, more)
    };
    (0..3).map(rank).collect()
}

fn verdict(run: &Path) -> Value {
    let answer = account(run, &[]);
    json!([answer["verdict"], answer["findings"][0]["participants"]])
}

/// The verdict while the ranks report, with the filesystem's clock at `time`.
fn live_verdict(run: &Path, time: SystemTime) -> Value {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (2..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                (0..3).for_each(|rank| {
                    report_again(&run.join(format!("rank-{rank}.bin")), number, time)
                });
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        let found = std::panic::catch_unwind(|| verdict(run));
        is_done.store(true, Ordering::Relaxed);
        found.unwrap()
    })
}

#[test]
fn a_clock_that_is_off_changes_no_verdict() {
    let (now, seconds) = (SystemTime::now(), Duration::from_secs);
    for time in [now - seconds(3), now - seconds(20), now - seconds(86_400), now + seconds(86_400)]
    {
        for is_here in [true, false] {
            let (hung, healthy) = (tempdir().unwrap(), tempdir().unwrap());
            let _ranks = [job(2, hung.path(), 70.0, is_here), job(2, healthy.path(), 0.0, is_here)];
            assert_eq!(live_verdict(hung.path(), time), json!(["hung", ["1"]]));
            assert_eq!(live_verdict(healthy.path(), time), json!(["healthy", null]));
        }
    }
}

#[test]
fn a_copy_of_a_hung_job_is_hung_and_one_of_a_live_job_is_not_called_killed() {
    std::thread::scope(|scope| {
        for (format, is_here) in [(1, true), (1, false), (2, true), (2, false)] {
            for (idle, expected) in
                [(70.0, json!(["hung", ["1"]])), (0.0, json!(["unknown", null]))]
            {
                scope.spawn(move || {
                    let folder = tempdir().unwrap();
                    let (run, copy) = (folder.path().join("run"), folder.path().join("copy"));
                    let _ranks = job(format, &run, idle, is_here);
                    assert!(
                        Command::new("cp")
                            .arg("-r")
                            .args([&run, &copy])
                            .status()
                            .unwrap()
                            .success()
                    );
                    assert_eq!(verdict(&copy), expected, "format {format}, here: {is_here}");
                });
            }
        }
    });
}

#[test]
fn both_formats_give_the_same_answer_and_unknown_measures_are_skipped() {
    let answers = [1, 2].map(|format| {
        let folder = tempdir().unwrap();
        let rank = |(rank, step)| rank_in_format(format, folder.path(), rank, step, json!({}));
        let _ranks = [(0, WAITS), (1, COMPUTES), (2, WAITS)].map(rank);
        let answer = account(folder.path(), &[]);
        json!([answer["findings"], answer["rank_phases"]])
    });
    assert_eq!(answers[0], answers[1]);
    assert_eq!(
        json!([answers[1][0][0]["cause"], answers[1][0][0]["participants"]]),
        json!(["compute", ["1"]])
    );
}
