//! Reads a SQLite database without a lock that its writer would wait for, and without making a file.
//!
//! With a rollback journal, which MLflow uses, a reader's lock holds up every commit, and a reader
//! that is suspended would make the training fail. So no lock is taken, and what was read counts only
//! if no commit overlapped it. With a write-ahead log, readers hold up nobody.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

#[cfg(unix)]
use super::lending::lend;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::tail::Stamp;

const MAGIC: &[u8] = b"SQLite format 3\0";
const MAX_ROWS: usize = 8_192;
const MIN_ROWS: usize = 64;
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(1);

/// A row, whose first value is its `rowid`.
pub type SqlRow = Vec<Value>;

/// A snapshot of the database's file state, which differs after any commit.
#[derive(Clone, PartialEq)]
pub struct Version {
    file: Stamp,
    /// The start of the database header, which ends with SQLite's file change counter.
    header: [u8; 28],
    log: Option<Stamp>,
    /// The header of the log's index. A commit is written to the log and synced, and counts only
    /// once it is entered here. That goes through shared memory, which changes no file's time.
    log_index: Option<[u8; 96]>,
    is_committing: bool,
}

impl Version {
    pub fn is_sqlite(&self) -> bool {
        self.header.starts_with(MAGIC)
    }
}

/// A database that another program may be writing.
pub struct Sqlite {
    path: InputPath,
    /// The batch size in rows. It is halved whenever a commit overlaps a read.
    rows_at_once: usize,
}

impl Sqlite {
    pub fn new(path: InputPath) -> Self {
        Self { path, rows_at_once: MAX_ROWS }
    }

    pub fn path(&self) -> &InputPath {
        &self.path
    }

    pub fn version(&self) -> io::Result<Version> {
        let file = self.path.open()?;
        let (stamp, header) = (Stamp::of(&file.metadata()?), start_of(file)?);
        let log = self.beside("-wal")?.map(|log| log.metadata()).transpose()?;
        let log = log.filter(|log| log.len() > 0).as_ref().map(Stamp::of);
        let index = if log.is_some() { self.beside("-shm")? } else { None };
        let log_index = index.map(start_of).transpose()?;
        Ok(Version { file: stamp, header, log, log_index, is_committing: self.is_committing()? })
    }

    /// Runs a query whose parameters are the first `rowid` and the batch size, and retries if a commit
    /// overlaps it. A table that does not exist yet gives no rows.
    pub fn rows(
        &mut self,
        query: &str,
        from: i64,
        heartbeat: &Heartbeat,
    ) -> io::Result<Vec<SqlRow>> {
        let started = Instant::now();
        loop {
            heartbeat.beat();
            let before = self.version()?;
            if before.log.is_some() {
                if before.log_index.is_none() {
                    return Err(io::Error::other(
                        "its -wal file has no -shm file beside it; open it once with MLflow",
                    ));
                }
                match self.select("readonly_shm=1", query, from) {
                    Err(_) if self.version()? != before && started.elapsed() < RETRY_TIMEOUT => {}
                    rows => return rows,
                }
            } else if !before.is_committing {
                let rows = self.select("immutable=1", query, from);
                // A commit that ends during this check has changed the header by then.
                if !self.is_committing()? && self.version()? == before {
                    self.rows_at_once = (2 * self.rows_at_once).min(MAX_ROWS);
                    return rows;
                }
                self.rows_at_once = (self.rows_at_once / 2).max(MIN_ROWS);
            }
            if started.elapsed() > RETRY_TIMEOUT {
                return Err(io::Error::new(
                    ErrorKind::TimedOut,
                    "a write to it has not finished; if its writer was killed, open it once with MLflow",
                ));
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }

    /// One of the files that SQLite keeps beside the database, if it is there.
    fn beside(&self, suffix: &'static str) -> io::Result<Option<File>> {
        match self.path.companion(suffix).open() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(Some),
        }
    }

    /// The journal begins with zeros until the database itself is about to be written.
    fn is_committing(&self) -> io::Result<bool> {
        Ok(self.beside("-journal")?.map(start_of).transpose()?.is_some_and(|first| first != [0]))
    }

    fn select(&self, option: &str, query: &str, from: i64) -> io::Result<Vec<SqlRow>> {
        let mut files = vec![("", self.path.open()?)];
        for suffix in ["-wal", "-shm", "-journal"] {
            files.extend(self.beside(suffix)?.map(|file| (suffix, file)));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let read = |path: &Path| -> rusqlite::Result<Vec<SqlRow>> {
            let bytes = path.as_os_str().as_encoded_bytes().iter();
            let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
            let connection =
                Connection::open_with_flags(format!("file:{escaped}?{option}"), flags)?;
            // Views are disabled: a view is a query written by the file's author, and may never finish.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
            let mut statement = connection.prepare(query)?;
            let columns = statement.column_count();
            let to_row = |row: &rusqlite::Row| (0..columns).map(|at| row.get(at)).collect();
            statement.query_map((from, self.rows_at_once as i64), to_row)?.collect()
        };
        match lend(self.path.as_path(), files, read)? {
            Err(error) if error.to_string().contains("no such table") => Ok(Vec::new()),
            rows => rows.map_err(io::Error::other),
        }
    }
}

/// A file's first bytes, filled up with zeros.
fn start_of<const N: usize>(file: File) -> io::Result<[u8; N]> {
    let mut start = [0; N];
    io::copy(&mut file.take(N as u64), &mut &mut start[..])?;
    Ok(start)
}

/// On Windows, SQLite opens the files itself.
#[cfg(not(unix))]
fn lend<T>(path: &Path, _: Vec<(&str, File)>, read: impl FnOnce(&Path) -> T) -> io::Result<T> {
    Ok(read(&std::path::absolute(path)?))
}
