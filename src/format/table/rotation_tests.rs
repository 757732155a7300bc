use std::fs;
use std::io::Write;
use std::path::PathBuf;

use super::tests::shown;
use super::*;

/// A log that is followed while it is written and rotated.
struct RotatingLog {
    folder: tempfile::TempDir,
    live: TableFile,
}

fn open(path: PathBuf) -> TableFile {
    TableFile::open(Input { is_rotated: true, ..Input::found(&path) })
}

impl RotatingLog {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { live: open(folder.path().join("log")), folder }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("log{suffix}"))
    }

    fn append(&self, text: &str) {
        let file = fs::File::options().create(true).append(true).open(self.path(""));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// As logrotate's `copytruncate`, with `compress` and `delaycompress`.
    fn rotate(&self) {
        if let Ok(bytes) = fs::read(self.path(".1")) {
            let _ = fs::rename(self.path(".2.gz"), self.path(".3.gz"));
            let file = fs::File::create(self.path(".2.gz")).unwrap();
            flate2::write::GzEncoder::new(file, Default::default()).write_all(&bytes).unwrap();
        }
        fs::copy(self.path(""), self.path(".1")).unwrap();
        self.empty();
    }

    fn empty(&self) {
        fs::write(self.path(""), "").unwrap();
    }

    fn poll(&mut self) -> String {
        shown(&mut self.live)
    }

    fn read_afresh(&self) -> String {
        shown(&mut open(self.path("")))
    }
}

fn read_whole(text: &str) -> String {
    let log = RotatingLog::new();
    log.append(text);
    log.read_afresh()
}

#[test]
fn a_log_that_is_cut_at_any_byte_of_its_later_rows_reads_as_if_it_were_whole() {
    for (start, rest) in [
        ("step,a\n10,0.5\n11,0.25\n", "12,0.125\n13,4\n14,5\n"),
        ("a,step\n0.5,10\n0.25,20\n", "0.125,30\n4,40\n"),
        (
            "{\"step\":1,\"a\":1}\n{\"step\":2,\"a\":2}\n",
            "{\"step\":3,\"a\":3}\n{\"step\":4,\"a\":4}\n",
        ),
        ("round,cid,a\n1,x,1\n1,y,3\n", "2,x,2\n2,y,6\n3,x,1\n3,y,2\n"),
        ("method,step,a\nx,1,1\ny,1,2\n", "x,2,3\ny,2,4\nx,3,5\n"),
        ("step,phase,a\n1,train,1\n1,val,2\n", "2,train,3\n2,val,4\n3,train,5\n"),
    ] {
        let whole = read_whole(&format!("{start}{rest}"));
        for (cut, has_hole) in (0..rest.len()).flat_map(|cut| [(cut, false), (cut, true)]) {
            let mut log = RotatingLog::new();
            log.append(start);
            log.poll();
            // These bytes reach only the copy before the next poll.
            log.append(&rest[..cut]);
            log.rotate();
            log.poll();
            log.append(&"\0".repeat(if has_hole { start.len() + cut } else { 0 }));
            log.append(&rest[cut..]);
            assert_eq!(log.poll(), whole, "followed, cut before {:?}", &rest[cut..]);
            assert_eq!(log.read_afresh(), whole, "afresh, cut before {:?}", &rest[cut..]);
        }
    }
}

#[test]
fn several_rotations_between_polls_and_a_header_in_each_file_lose_nothing() {
    for header in ["", "step,a\n"] {
        let mut log = RotatingLog::new();
        log.append("step,a\n1,1\n2,2\n");
        log.poll();
        for step in 3..=5 {
            log.rotate();
            log.append(&format!("{header}{step},{step}\n"));
        }
        assert_eq!([log.poll(), log.read_afresh()], [":a 1=1 2=2 3=3 4=4 5=5"; 2]);
    }
}

#[test]
fn earlier_rounds_outlast_a_file_that_is_emptied_without_a_copy_and_later_passes() {
    let mut log = RotatingLog::new();
    log.append("round,cid,a\n1,x,1\n2,x,2\n");
    log.poll();
    log.empty();
    assert_eq!(log.poll(), ":a 1=1 2=2");
    // A restart has the file read again.
    log.append("3,x,3\n4,x,4\n3,x,9\n");
    assert_eq!(log.poll(), ":a 1=1 2=2 3=9");
}

#[test]
fn a_writer_that_goes_on_in_the_renamed_copy_is_followed_there() {
    let mut log = RotatingLog::new();
    let mut writer = fs::File::create(log.path("")).unwrap();
    writeln!(writer, "step,a\n1,1").unwrap();
    log.poll();
    fs::rename(log.path(""), log.path(".1")).unwrap();
    log.empty();
    for (step, expected) in [(2, ":a 1=1 2=2"), (3, ":a 1=1 2=2 3=3")] {
        writeln!(writer, "{step},{step}").unwrap();
        assert_eq!(log.poll(), expected);
    }
}

#[test]
fn a_new_run_is_not_mixed_with_the_old_one() {
    let (table, lines) =
        ("step,a\n1,1\n2,2\n3,3\n", "{\"step\":1,\"a\":1}\n{\"step\":2,\"a\":2}\n");
    for (old, new, expected) in [
        (table, "step,a\n1,9\n", ":a 1=9"),
        (table, "step,a\n2,9\n", ":a 2=9"),
        (table, "step,a\n3,9\n", ":a 3=9"),
        (table, "step,a\n10,9\n", ":a 10=9"),
        (table, "step,b\n4,9\n", ":b 4=9"),
        (table, "1,9\n", ":a 1=9"),
        ("step,a\n1,1\n2,2\n3", "step,a\n1,9\n", ":a 1=9"),
        (lines, "{\"step\":1,\"a\":9}\n", ":a 1=9"),
        (lines, "{\"step\":50,\"a\":9}\n", ":a 50=9"),
    ] {
        for empty in [RotatingLog::rotate, RotatingLog::empty] {
            let mut log = RotatingLog::new();
            log.append(old);
            log.poll();
            empty(&log);
            log.append(new);
            assert_eq!(log.poll(), expected, "{new}");
            if log.path(".1").exists() {
                assert_eq!(log.read_afresh(), expected, "{new}");
            }
        }
    }
}
