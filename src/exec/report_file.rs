//! Where the report goes, which can be where the command's own output goes.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::ExecReport;

/// The open file of `--report`.
pub struct ReportFile(File);

impl ReportFile {
    /// Empties the file, unless it is a stream that we were started with.
    pub fn open(path: &Path) -> io::Result<Self> {
        let names_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd");
        match own_stream(path) {
            Some(stream) => Ok(stream),
            None if names_descriptor => File::options().append(true).open(path),
            None => File::create(path),
        }
        .map(Self)
    }

    /// Writes after whatever the file holds by now.
    pub fn write(mut self, report: &ExecReport) -> io::Result<()> {
        // A pipe or a terminal has no end to go to.
        self.0.seek(SeekFrom::End(0)).ok();
        self.0.write_all(format!("{:#}\n", serde_json::json!(report)).as_bytes())
    }
}

/// A copy of our stdout or stderr, if that is the file. It shares their position, so what the
/// shell writes next does not overwrite the report.
fn own_stream(path: &Path) -> Option<File> {
    let wanted = path.metadata().ok()?;
    let is_wanted = |stream: &File| {
        stream.metadata().is_ok_and(|own| (own.dev(), own.ino()) == (wanted.dev(), wanted.ino()))
    };
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    streams.into_iter().flatten().map(File::from).find(is_wanted)
}
