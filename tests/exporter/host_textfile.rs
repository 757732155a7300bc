//! The textfile collector.

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::{fifo, text, write};

const FLAGS: [&str; 2] = ["--no-collector.gpu", "--collector.textfile.directory"];

#[test]
fn a_bad_textfile_costs_only_itself_and_is_named_once() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("a.prom"), "# TYPE good gauge\ngood{x=\"1\"} 1\n");
    write(folder.path().join("half.prom.tmp"), "not yet");
    let exporter = Exporter::start(swarmscope(&FLAGS).arg(folder.path()));
    let (bad, huge) = (folder.path().join("b.prom"), vec![b'\n'; 5 << 20]);
    let cases: [(&[u8], &str); 9] = [
        (b"other 1\nother{ 2\n", "line 2: the labels are malformed"),
        (b"other 1\n# TYPE good gauge\ngood{x=\"1\"} 2\n", "in an earlier file too"),
        (b"other 1\n# TYPE good counter\ngood 2\n", "another type"),
        (b"other 1\nnode_load1 7\n", "`node_load1` is a name that swarmscope itself uses"),
        (b"other 1\nswarmscope_gpu_up 1\n", "`swarmscope_gpu_up` is a name"),
        (b"other 1 1700000000000\n", "has a timestamp"),
        (b"other{x=\"caf\xe9\"} 1\n", "not UTF-8"),
        (&huge, "over the limit of 4 MiB"),
        (b"", "not a regular file"),
    ];
    for (content, cause) in cases {
        if content.is_empty() {
            fifo(&bad)
        } else {
            write(&bad, content)
        }
        exporter.wait_for("node_textfile_scrape_error", 1.0);
        let metrics = exporter.scrape();
        metrics.assert("good 1\nother absent\nnode_scrape_collector_success collector=textfile 1");
        assert_eq!(
            ["node_textfile_mtime_seconds", "node_load1"].map(|name| metrics.count(name)),
            [1, 1]
        );
        exporter.wait_for_log(cause);
        std::fs::remove_file(&bad).unwrap();
        exporter.wait_for("node_textfile_scrape_error", 0.0);
    }
    assert_eq!(exporter.log().matches("b.prom is left out").count(), cases.len());
}

#[test]
fn series_follow_their_files_through_a_glob() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("one/a.prom");
    let exporter = Exporter::start(swarmscope(&FLAGS).arg(folder.path().join("*")));
    exporter.wait_for("node_textfile_scrape_error", 1.0);
    for value in [1.0, 2.0] {
        write(&file, format!("host_reboot_required {value}\n"));
        exporter.wait_for("host_reboot_required", value).assert("node_textfile_scrape_error 0");
    }
    std::fs::remove_file(&file).unwrap();
    exporter.scrape_until(|metrics| metrics.count("host_reboot_required") == 0);

    write(&file, "a 1,5\n");
    let done = finish(swarmscope(&["check"]).args(FLAGS).arg(folder.path().join("one")));
    let warning = format!("warning: {} is left out: line 1", text(&file));
    assert!(done.status == 0 && done.stdout.contains(&warning), "{}", done.stdout);
}
