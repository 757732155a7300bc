//! Rate-limits a reader that has to rebuild its runs at each change.

use std::time::{Duration, Instant};

use crate::io::input::InputPath;
use crate::io::tail::Stamp;

/// After a rebuild, the reader waits this many times as long as it took, so that a long live log costs a
/// small share of a CPU.
const BACKOFF_FACTOR: u32 = 50;
/// A rebuild that is faster than this needs no wait.
const NEGLIGIBLE: Duration = Duration::from_millis(20);

/// A backoff: the earliest time for the next rebuild.
#[derive(Default)]
pub struct RereadDelay(Option<Instant>);

impl RereadDelay {
    pub fn is_over(&self) -> bool {
        self.0.is_none_or(|time| time <= Instant::now())
    }

    /// The backoff after work that began at `started` and has just ended.
    pub fn after(started: Instant) -> Self {
        let took = started.elapsed();
        Self((took > NEGLIGIBLE).then(|| Instant::now() + took * BACKOFF_FACTOR))
    }
}

/// Notices when any of some files has changed.
#[derive(Default)]
pub struct Rereading {
    stamps: Option<Vec<Option<Stamp>>>,
    rest: RereadDelay,
}

impl Rereading {
    /// Calls `read` with the latest modification time, if a file has changed and the backoff is over. Returns
    /// whether it did.
    pub fn if_changed<'a>(
        &mut self,
        files: impl IntoIterator<Item = &'a InputPath>,
        read: impl FnOnce(f64),
    ) -> bool {
        if !self.rest.is_over() {
            return false;
        }
        let stamps = Vec::from_iter(files.into_iter().map(|path| path.stamp().ok()));
        if self.stamps.as_ref() == Some(&stamps) {
            return false;
        }
        let started = Instant::now();
        read(stamps.iter().flatten().map(Stamp::modified_at).fold(0.0, f64::max));
        (self.stamps, self.rest) = (Some(stamps), RereadDelay::after(started));
        true
    }
}
