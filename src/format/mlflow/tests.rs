use std::fs;
use std::path::Path;

use rusqlite::Connection;

use super::*;
use crate::format::reader::RunReader;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::{Param, RunState};
use crate::testing::{curve_of, write_tree};

pub const TABLES: &str = "
    CREATE TABLE runs (run_uuid, experiment_id, name, status, start_time, end_time, lifecycle_stage);
    CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
    CREATE TABLE latest_metrics (key);
    CREATE TABLE params (key, value, run_uuid);
    INSERT INTO runs VALUES ('a', 1, 'first', 'RUNNING', 1000, NULL, 'active');
    INSERT INTO params VALUES ('lr', '0.1', 'a');
    INSERT INTO metrics VALUES ('loss', 0, 2000, 'a', 1, 1),
        ('loss', -1.7976931348623157e308, 3000, 'a', 2, 0);";

/// The curve of a metric that is logged at these steps, with the values 1, 2 and so on.
fn logged_at(steps: &[i64]) -> String {
    let lines = (1..).zip(steps).map(|(value, step)| format!("{value}000 {value} {step}\n"));
    curve_of(&mut fuzz(&lines.collect::<String>(), &Skips::new("test")).shown_copy(), "loss")
}

#[test]
fn values_without_a_step_are_counted_and_a_stray_one_harms_nothing() {
    assert_eq!(logged_at(&[0, 0, 0]), "0=1 1=2 2=3");
    let read = |lines| curve_of(&mut fuzz(lines, &Skips::new("test")).shown_copy(), "loss");
    assert_eq!([read("1 5 0\n2 5 0"), read("1 5 0\n2 5 0\n3 4 0")], ["0=5", "0=5 1=5 2=4"]);
    assert_eq!(logged_at(&[0, 0, 0, 1, 1]), "0=2 1=4.5");
    assert_eq!(logged_at(&[1, 2, 0, 3]), "0=3 1=1 2=2 3=4");
    assert_eq!(logged_at(&[0, 1, 2, 0, 3, 0]), "0=1 1=2 2=3 3=5");
}

#[test]
fn a_restart_drops_the_old_tail_and_disorder_does_not() {
    assert_eq!(logged_at(&[1, 2, 3, 4, 2, 3]), "1=1 2=5 3=6");
    assert_eq!(logged_at(&[0, 1, 2, 0, 1]), "0=4 1=5");
    assert_eq!(logged_at(&[1, 4, 2, 3, 1]), "1=5 2=3 3=4 4=2");
}

#[test]
fn a_last_line_without_its_end_is_read_again_when_it_grows() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("loss");
    let mut file = MetricFile::new(path.clone().into(), Skips::new("test"));
    for (text, expected) in [("1 0.5 1", "1=0.5"), ("1 0.5 12\n2 nan 13 set 0f\n", "12=0.5 13=NaN")]
    {
        fs::write(&path, text).unwrap();
        assert!(file.catch_up(&Heartbeat::default()));
        assert_eq!(curve_of(file.run().unwrap(), "loss"), expected);
    }
    assert!(MetricFile::begins_with("1710000000000 0.4 0") && !MetricFile::begins_with("1 0.4 0"));
}

#[test]
fn one_metric_of_two_data_sets_is_two_curves() {
    let file = tempfile::NamedTempFile::with_prefix("acc").unwrap();
    fs::write(&file, "1 0.5 1 train 0f\n2 0.25 1 test 1e\n").unwrap();
    let mut metric = MetricFile::new(file.path().into(), Skips::new("test"));
    metric.catch_up(&Heartbeat::default());
    let curves = crate::testing::curves_of(metric.run().unwrap());
    assert!(curves.contains("/test 1=0.25; ") && curves.ends_with("/train 1=0.5"), "{curves}");
}

#[test]
fn a_runs_folder_is_followed_until_the_run_is_deleted() {
    let (root, heartbeat) = (tempfile::tempdir().unwrap(), Heartbeat::default());
    let mut folder = MlflowRunFolder::new(
        InputPath::root(root.path().into(), Skips::new("test")),
        Skips::new("test"),
    );
    write_tree(
        root.path(),
        &[
            ("meta.yaml", "run_name: 007\nstatus: 1\nend_time: null\n"),
            ("metrics/train/top 1", "1000 0.5 1\n"),
            ("metrics/system/cpu_utilization_percentage", "1000 50 9\n"),
            ("params/model/width", "8"),
        ],
    );
    assert!(folder.catch_up(&heartbeat) && !folder.catch_up(&heartbeat));
    let run = folder.run().unwrap();
    assert_eq!((&*run.status.name, run.newest_round()), ("007", Some(1)));
    assert_eq!(run.params["model/width"], Param::Number(8.0));

    let more = ("metrics/train/top 1", "1000 0.5 1\n2000 inf 2\n");
    write_tree(root.path(), &[more, ("meta.yaml", "status: 4\nend_time: 3000\n")]);
    assert!(folder.catch_up(&heartbeat));
    let run = folder.run().unwrap();
    assert_eq!(curve_of(run, "train/top 1"), "1=0.5 2=inf");
    assert_eq!((run.status.state, run.status.ended_at), (Some(RunState::Failed), Some(3.0)));

    write_tree(root.path(), &[("meta.yaml", "status: 4\nlifecycle_stage: deleted\n")]);
    assert!(folder.catch_up(&heartbeat) && folder.run().is_none());
}

fn names_in(folder: &Path) -> Vec<std::ffi::OsString> {
    let mut names: Vec<_> = folder.read_dir().unwrap().map(|e| e.unwrap().file_name()).collect();
    names.sort();
    names
}

#[test]
fn a_database_is_followed_in_either_journal_mode_and_nothing_is_made_beside_it() {
    for mode in ["DELETE", "WAL"] {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("my #1 100%.db");
        let mut database = Database::new(path.clone().into(), Skips::new("test"));
        let mut loss = || {
            let before = names_in(root.path());
            database.catch_up(&Heartbeat::default());
            assert_eq!((database.problem().is_none(), names_in(root.path())), (true, before));
            database.run("a").map(|(_, run)| (curve_of(run, "loss"), run.status.state))
        };
        let writer = Connection::open(&path).unwrap();
        assert_eq!(loss(), None);
        writer.execute_batch(&format!("PRAGMA journal_mode = {mode}; {TABLES}")).unwrap();
        drop(writer);
        assert_eq!(loss(), Some(("1=NaN 2=-inf".into(), None)));

        let writer = Connection::open(&path).unwrap();
        let add = "INSERT INTO metrics VALUES ('loss', 0.5, 4000, 'a', 3, 0)";
        writer.execute_batch(&format!("{add}; BEGIN EXCLUSIVE; DELETE FROM metrics")).unwrap();
        assert_eq!(loss().unwrap().0, "1=NaN 2=-inf 3=0.5", "only what is committed counts");
        writer.execute_batch("ROLLBACK; UPDATE runs SET lifecycle_stage = 'deleted'").unwrap();
        assert_eq!(loss(), None);
        writer
            .execute_batch("UPDATE runs SET lifecycle_stage = 'active', status = 'KILLED'")
            .unwrap();
        assert_eq!(loss(), Some(("1=NaN 2=-inf 3=0.5".into(), Some(RunState::Stopped))));
        writer.execute_batch("DELETE FROM metrics WHERE step > 1; VACUUM").unwrap();
        assert_eq!(loss().unwrap().0, "1=NaN");
    }
}

#[test]
fn a_writer_that_waits_for_nobody_never_finds_the_database_locked() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("mlflow.db");
    let writer = Connection::open(&path).unwrap();
    writer
        .execute_batch(&format!("PRAGMA busy_timeout = 0; PRAGMA synchronous = 0; {TABLES}"))
        .unwrap();
    let writing = std::thread::spawn(move || {
        for step in 3..=300 {
            writer.execute("INSERT INTO metrics VALUES ('m', ?1, 1, 'a', ?1, 0)", [step]).unwrap();
        }
    });
    let mut database = Database::new(path.into(), Skips::new("test"));
    while !writing.is_finished() {
        database.catch_up(&Heartbeat::default());
    }
    writing.join().unwrap();
    database.catch_up(&Heartbeat::default());
    let expected: Vec<_> = (3..=300).map(|step| format!("{step}={step}")).collect();
    assert_eq!(curve_of(database.run("a").unwrap().1, "m"), expected.join(" "));
}

#[test]
fn a_commit_that_was_being_synced_at_one_poll_is_read_at_the_next() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("mlflow.db");
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch(&format!("PRAGMA journal_mode = WAL; {TABLES}")).unwrap();
    let index_path = root.path().join("mlflow.db-shm");
    let before = fs::read(&index_path).unwrap();
    writer.execute_batch("INSERT INTO metrics VALUES ('loss', 0.5, 4000, 'a', 3, 0)").unwrap();
    let after = fs::read(&index_path).unwrap();
    let mut database = Database::new(path.into(), Skips::new("test"));
    // During the sync, the log has the commit and its index does not.
    for (index, expected) in [(before, "1=NaN 2=-inf"), (after, "1=NaN 2=-inf 3=0.5")] {
        let mut file = fs::File::options().write(true).open(&index_path).unwrap();
        std::io::Write::write_all(&mut file, &index).unwrap();
        database.catch_up(&Heartbeat::default());
        assert_eq!(curve_of(database.run("a").unwrap().1, "loss"), expected);
    }
}

#[cfg(unix)]
#[test]
fn sqlite_reads_the_file_that_was_opened_and_not_what_has_its_name_since() {
    let root = tempfile::tempdir().unwrap();
    let (path, other) = (root.path().join("mlflow.db"), root.path().join("other.db"));
    for (path, value) in [(&path, 1), (&other, 2)] {
        let script = format!("CREATE TABLE t (a); INSERT INTO t VALUES ({value})");
        Connection::open(path).unwrap().execute_batch(&script).unwrap();
    }
    let opened = fs::File::open(&path).unwrap();
    fs::rename(other, &path).unwrap();
    let read = |path: &Path| {
        Connection::open(path)?.query_row("SELECT a FROM t", [], |row| row.get::<_, i64>(0))
    };
    assert_eq!(lending::lend(&path, vec![("", opened)], read).unwrap(), Ok(1));
}

#[test]
fn a_log_beside_an_empty_database_is_not_deleted() {
    let root = tempfile::tempdir().unwrap();
    write_tree(root.path(), &[("a.db", ""), ("a.db-wal", "frames"), ("a.db-shm", "")]);
    Database::new(root.path().join("a.db").into(), Skips::new("test"))
        .catch_up(&Heartbeat::default());
    assert_eq!(names_in(root.path()), ["a.db", "a.db-shm", "a.db-wal"]);
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let root = tempfile::tempdir().unwrap();
    write_tree(root.path(), &[("mlflow.db", &"version of a pointer file\n".repeat(9))]);
    let mut database = Database::new(root.path().join("mlflow.db").into(), Skips::new("test"));
    database.catch_up(&Heartbeat::default());
    assert!(
        database
            .problem()
            .unwrap()
            .to_string()
            .contains("as MLflow's database: file is not a database")
    );
}
