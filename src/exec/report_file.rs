//! The file of `--report`, which can be the same as the command's stdout or stderr.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::ExecReport;

/// The open file of `--report`.
pub struct ReportFile(File);

impl ReportFile {
    /// Truncates the file, unless it is a descriptor that this process inherited.
    pub fn open(path: &Path) -> io::Result<Self> {
        let names_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd");
        match own_stream(path) {
            Some(stream) => Ok(stream),
            None if names_descriptor => File::options().append(true).open(path),
            None => File::create(path),
        }
        .map(Self)
    }

    /// Appends the report to the file.
    pub fn write(mut self, report: &ExecReport) -> io::Result<()> {
        // Seeking fails on a pipe or a terminal, which is harmless.
        self.0.seek(SeekFrom::End(0)).ok();
        self.0.write_all(format!("{:#}\n", serde_json::json!(report)).as_bytes())
    }
}

/// A duplicate of our stdout or stderr, if `path` is that file. The offset is shared, so the shell's next
/// write does not overwrite the report.
fn own_stream(path: &Path) -> Option<File> {
    let wanted = path.metadata().ok()?;
    let is_wanted = |stream: &File| {
        stream.metadata().is_ok_and(|own| (own.dev(), own.ino()) == (wanted.dev(), wanted.ino()))
    };
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    streams.into_iter().flatten().map(File::from).find(is_wanted)
}
