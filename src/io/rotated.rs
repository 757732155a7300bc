//! The copies that log rotation leaves beside a log, such as `metrics.csv.1` and `log-20260101.gz`.

use std::io::{self, BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;

use super::Heartbeat;
use super::input::InputPath;
use super::names::name_to_text;
use super::tail::{Position, Stamp, read_chunks};

/// A rotation suffix with more digits than this is a date, not a count.
const MAX_COUNT_DIGITS: usize = 4;
/// How many rotations may have passed since a log was last read.
const MAX_MISSED_ROTATIONS: usize = 8;

/// One rotated copy of a log.
pub struct RotatedCopy {
    pub path: InputPath,
}

/// Orders copies from the oldest to the newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Date(String),
    /// The negative of the count, since `.1` is the newest.
    Count(i32),
}

/// If this may be the name of a rotated copy, the name of its log.
pub fn original_name(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let original = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
    age(&name[original.len()..]).map(|_| original)
}

/// `suffix` is what rotation added to the log's name.
fn age(suffix: &str) -> Option<Age> {
    let mark = suffix.strip_suffix(".gz").unwrap_or(suffix).strip_prefix(['.', '-'])?;
    let is_numeric = mark.starts_with(|c: char| c.is_ascii_digit())
        && mark.chars().all(|c| c.is_ascii_digit() || "-_".contains(c));
    match mark.len() {
        _ if !is_numeric => None,
        ..=MAX_COUNT_DIGITS => mark.parse().ok().map(|count: i32| Age::Count(-count)),
        _ => Some(Age::Date(mark.to_owned())),
    }
}

/// A log's copies, from the oldest to the newest.
pub fn copies(log: &InputPath) -> Vec<RotatedCopy> {
    let (folder, own_name, mut found) = (log.parent(), log.name(), Vec::new());
    // A log that the user named may lie in a folder that cannot be listed.
    let _ = folder.list(|name, _| {
        if let Some(age) = name_to_text(&name).strip_prefix(&*own_name).and_then(age) {
            found.push((age, name));
        }
    });
    found.sort();
    // While a copy is being compressed, it is there twice. The plain one sorts first.
    found.dedup_by(|a, b| a.0 == b.0);
    found.into_iter().map(|(_, name)| RotatedCopy { path: folder.join(name) }).collect()
}

/// The copy that begins with the bytes that were read of a log, and all newer ones. Empty if there
/// is no such copy.
pub fn copies_since(log: &InputPath, read: Position, heartbeat: &Heartbeat) -> Vec<RotatedCopy> {
    let mut copies = copies(log);
    let mut newest = (0..copies.len()).rev().take(MAX_MISSED_ROTATIONS);
    let first = newest.find(|&at| copies[at].open_after(read, heartbeat).is_ok());
    copies.split_off(first.unwrap_or(copies.len()))
}

impl RotatedCopy {
    /// Opens the copy, and decompresses it if its name ends in `.gz`.
    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        let file = self.path.open()?;
        Ok(match self.path.name().ends_with(".gz") {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        })
    }

    /// The bytes that follow `read`. It fails unless the copy begins with what was read.
    pub fn open_after(&self, read: Position, heartbeat: &Heartbeat) -> io::Result<Box<dyn Read>> {
        let (mut input, mut reached) = (self.open()?, Position::default());
        read_chunks((&mut input).take(read.offset), heartbeat, &mut 0, |chunk| {
            reached.pass(chunk)
        })?;
        if reached == read { Ok(input) } else { Err(io::Error::other("it has been rewritten")) }
    }

    /// Reports that the copy could not be read to its end. The log itself is still worth reading.
    pub fn report(&self, error: &io::Error) {
        if self.path.is_unreported(error) {
            let path = self.path.display();
            let message = format!(
                "cannot read {path}: {error}; the rounds in the rest of this file are missing, so restore it if you have a backup"
            );
            self.path.skips().add("unreadable_file", message);
        }
    }

    /// The copy's modification time in Unix seconds, or 0 if it is unknown.
    pub fn modified_at(&self) -> f64 {
        self.path.stamp().as_ref().map_or(0.0, Stamp::modified_at)
    }
}

/// Skips the NULs at a file's start, and returns whether there were any. A writer that does
/// not append keeps its place when its file is emptied, which leaves such a hole.
pub fn skip_hole<R: Read>(input: R, heartbeat: &Heartbeat) -> io::Result<(BufReader<R>, bool)> {
    let (mut input, mut has_hole) = (BufReader::new(input), false);
    loop {
        heartbeat.beat();
        match input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok((input, has_hole)),
            nuls => input.consume(nuls),
        }
        has_hole = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_come_oldest_first_and_other_files_are_none() {
        let folder = tempfile::tempdir().unwrap();
        let copies_of_a =
            ["a.csv-20251231.gz", "a.csv-20260101", "a.csv.10.gz", "a.csv.2", "a.csv.1"];
        let others = ["a.csv", "a.csv.bak", "a.csv2", "a.csv.gz"];
        for name in copies_of_a.iter().chain(&others).chain(&["a.csv.2.gz", "b.csv.1"]) {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let found = copies(&folder.path().join("a.csv").into());
        assert_eq!(Vec::from_iter(found.iter().map(|copy| copy.path.name())), copies_of_a);
        assert_eq!(copies_of_a.map(original_name), [Some("a.csv"); 5]);
        assert_eq!(others.map(original_name), [None; 4]);
    }
}
