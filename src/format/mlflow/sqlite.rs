//! Reads a SQLite database without a lock that its writer would wait for, and without making a file.
//!
//! With a rollback journal, which MLflow uses, a reader's lock holds up every commit, and a reader
//! that is suspended would make the training fail. So no lock is taken, and what was read counts only
//! if no commit overlapped it. With a write-ahead log, readers hold up nobody.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

use crate::io::Pulse;
use crate::io::tail::Stamp;

const MOST_ROWS: usize = 8_192;
const FEWEST_ROWS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(1);

/// A row, whose first value is its `rowid`.
pub type Row = Vec<Value>;

/// Differs after any commit.
#[derive(Clone, PartialEq)]
pub struct Version {
    file: Stamp,
    /// It ends with the count of commits.
    header: [u8; 28],
    log: Option<Stamp>,
    is_committing: bool,
}

/// A database that another program may be writing.
pub struct Sqlite {
    path: PathBuf,
    /// Fewer while commits keep overlapping the reads.
    rows_at_once: usize,
}

impl Sqlite {
    pub fn new(path: PathBuf) -> Self {
        Self { path, rows_at_once: MOST_ROWS }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn version(&self) -> io::Result<Version> {
        let (metadata, mut header) = (self.path.metadata()?, [0; 28]);
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        if metadata.len() >= header.len() as u64 {
            File::open(&self.path)?.read_exact(&mut header)?;
        }
        let log = self.beside("-wal").metadata().ok().filter(|log| log.len() > 0);
        let (file, log) = (Stamp::of(&metadata), log.as_ref().map(Stamp::of));
        Ok(Version { file, header, log, is_committing: self.is_committing() })
    }

    /// The next few rows of a query that takes the first `rowid` and their number. A table that has
    /// not been made yet has none.
    pub fn rows(&mut self, query: &str, from: i64, pulse: &Pulse) -> io::Result<Vec<Row>> {
        let started = Instant::now();
        loop {
            pulse.beat();
            let before = self.version()?;
            if before.log.is_some() {
                if !self.beside("-shm").exists() {
                    return Err(io::Error::other(
                        "its -wal file has no -shm file beside it; open it once with MLflow",
                    ));
                }
                match self.select("readonly_shm=1", query, from) {
                    Err(_) if self.version()? != before && started.elapsed() < PATIENCE => {}
                    rows => return rows,
                }
            } else if !before.is_committing {
                let rows = self.select("immutable=1", query, from);
                // A commit that ends during this check has changed the header by then.
                if !self.is_committing() && self.version()? == before {
                    self.rows_at_once = (2 * self.rows_at_once).min(MOST_ROWS);
                    return rows;
                }
                self.rows_at_once = (self.rows_at_once / 2).max(FEWEST_ROWS);
            }
            if started.elapsed() > PATIENCE {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "a write to it does not end; if its writer was killed, open it once with MLflow",
                ));
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }

    /// SQLite keeps these beside the real file, not beside a link to it.
    fn beside(&self, end: &str) -> PathBuf {
        let real = self.path.is_symlink().then(|| self.path.canonicalize().ok()).flatten();
        let mut path = real.unwrap_or_else(|| self.path.clone()).into_os_string();
        path.push(end);
        path.into()
    }

    /// The journal begins with zeros until the database itself is about to be written.
    fn is_committing(&self) -> bool {
        let (journal, mut first) = (self.beside("-journal"), [0]);
        journal.is_file()
            && File::open(journal).and_then(|mut file| file.read_exact(&mut first)).is_ok()
            && first != [0]
    }

    fn select(&self, option: &str, query: &str, from: i64) -> io::Result<Vec<Row>> {
        let path = std::path::absolute(&self.path)?;
        let bytes = path.as_os_str().as_encoded_bytes().iter();
        let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let read = || -> rusqlite::Result<Vec<Row>> {
            let connection =
                Connection::open_with_flags(format!("file:{escaped}?{option}"), flags)?;
            let mut statement = connection.prepare(query)?;
            let columns = statement.column_count();
            let to_row = |row: &rusqlite::Row| (0..columns).map(|at| row.get(at)).collect();
            statement.query_map((from, self.rows_at_once as i64), to_row)?.collect()
        };
        match read() {
            Err(error) if error.to_string().contains("no such table") => Ok(Vec::new()),
            rows => rows.map_err(io::Error::other),
        }
    }
}
