//! A run that a limit has cut is never given as whole.

use tempfile::TempDir;

use crate::runs_dir::{NO_HARDWARE, tree};
use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::text;

const REASON: &str = "it has over 2000 metrics";

/// The run `cut`, with one metric too many, and the run `whole`.
fn folder() -> TempDir {
    let names = String::from_iter((1..=2_000).map(|number| format!(",m{number}")));
    let wide = format!("step,loss{names}\n1,3{}\n", ",0.5".repeat(2_000));
    tree(&[("cut/metrics.csv", &wide), ("whole/metrics.csv", "step,loss\n1,7\n")])
}

#[test]
fn rounds_prints_the_whole_runs_and_fails_for_the_other() {
    let root = folder();
    let rounds = |flags: &[&str]| {
        finish(swarmscope(&["rounds", "--format=csv", "--runs.dir", text(root.path())]).args(flags))
    };
    let done = rounds(&[]);
    assert_eq!((done.status, &*done.stdout), (1, "run,round,reports,loss\nwhole,1,,7\n"));
    let last = done.stderr.lines().last().unwrap();
    assert!(last.contains("run cut") && last.contains(REASON) && last.contains("--partial"));

    let done = rounds(&["--run=cut"]);
    assert_eq!((done.status, &*done.stdout), (1, ""));
    assert_eq!(rounds(&["--run=whole"]).status, 0);
    let done = rounds(&["--partial"]);
    assert!(
        done.status == 0 && done.stdout.contains("\ncut,1,,3,") && done.stderr.contains(REASON)
    );
}

#[test]
fn runs_marks_it_in_every_format() {
    let root = folder();
    for (format, mark) in [("table", "INCOMPLETE"), ("csv", REASON), ("json", REASON)] {
        let done =
            finish(&mut swarmscope(&["runs", "--format", format, "--runs.dir", text(root.path())]));
        let marked = Vec::from_iter(done.stdout.lines().filter(|line| line.contains(mark)));
        assert!(marked.len() == 1 && marked[0].contains("cut"), "{format}");
    }
}

#[test]
fn a_download_is_whole_or_refused_or_named_as_partial() {
    let root = folder();
    let exporter =
        Exporter::start(swarmscope(&["--runs.dir", text(root.path())]).args(NO_HARDWARE));
    exporter.wait_for("swarmscope_source_up", 1.0);
    let get = |query| exporter.request(&format!("GET /api/v1/rounds?format=csv&{query}"), "");
    for query in ["", "run=cut", "run=cut&metric=m2000"] {
        let reply = get(query);
        assert_eq!(reply.status, 409, "{query}");
        assert!(String::from_utf8(reply.body).unwrap().contains(REASON));
    }
    for (query, name) in [
        ("run=whole&partial=true", "\"whole.csv\""),
        ("run=cut&metric=loss", "\"cut.csv\""),
        ("run=cut&partial=true", "\"cut.partial.csv\""),
    ] {
        let reply = get(query);
        assert!(reply.status == 200 && reply.headers.contains(name), "{}", reply.headers);
    }
}
