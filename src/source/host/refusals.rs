//! Back-off for counters that a device refuses to give, because its firmware may log each refusal.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::fault::ReadErrorKind;
use super::kernel_file::Reader;
use super::words::count;
use crate::metrics::Skips;

/// The first back-off is short, because a reset of the device may end the refusals.
const FIRST_WAIT: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// The files that have failed, each with its current back-off and the time of its next retry.
pub struct FailingFiles {
    waits: HashMap<PathBuf, (Duration, Instant)>,
    skips: Skips,
}

impl FailingFiles {
    pub fn new(skips: Skips) -> Self {
        Self { waits: HashMap::new(), skips }
    }

    /// Reads a counter, unless it is in back-off. A missing file is not a refusal: drivers have
    /// different ones.
    pub fn counter(&mut self, reader: &mut Reader, file: &Path) -> Option<f64> {
        let waited = self.waits.get(file).copied();
        if waited.is_some_and(|(_, until)| reader.deadline() < until) {
            return None;
        }
        match reader.once(file) {
            Err(fault) if fault.cause != ReadErrorKind::Missing => {
                let wait = waited.map_or(FIRST_WAIT, |(wait, _)| (wait * 6).min(LONGEST_WAIT));
                self.waits.insert(file.to_owned(), (wait, reader.deadline() + wait));
                let why = format!(
                    "the device returned an error for {}, so this counter is retried less often",
                    file.display()
                );
                self.skips.add("refused_counter", why);
                None
            }
            read => {
                self.waits.remove(file);
                count(&read.ok()?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::kernel_file::CurrentFile;

    #[test]
    fn a_refused_counter_is_left_alone_for_ever_longer() {
        let (folder, place, start) =
            (tempfile::tempdir().unwrap(), CurrentFile::default(), Instant::now());
        let (file, mut refusals) =
            (folder.path().join("counter"), FailingFiles::new(Skips::new("host")));
        let mut read_after = |minutes: u64| {
            refusals
                .counter(&mut Reader::new(&place, start + Duration::from_secs(60 * minutes)), &file)
        };
        std::fs::create_dir(&file).unwrap();
        assert_eq!([0, 11].map(&mut read_after), [None; 2]);
        std::fs::remove_dir(&file).unwrap();
        std::fs::write(&file, "7").unwrap();
        assert_eq!([12, 70, 72, 73].map(read_after), [None, None, Some(7.0), Some(7.0)]);
    }
}
