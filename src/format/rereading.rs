//! Paces a reader that has to make its runs anew at each change.

use std::time::{Duration, Instant};

use crate::io::input::InputPath;
use crate::io::tail::Stamp;

/// It rests this many times as long as it took, so a long live log costs a small share of a CPU.
const REST_FACTOR: u32 = 50;
/// Quicker work needs no rest.
const NEGLIGIBLE: Duration = Duration::from_millis(20);

/// When the work may next be done.
#[derive(Default)]
pub struct Rest(Option<Instant>);

impl Rest {
    pub fn is_over(&self) -> bool {
        self.0.is_none_or(|time| time <= Instant::now())
    }

    /// Begins after work that started then.
    pub fn after(started: Instant) -> Self {
        let took = started.elapsed();
        Self((took > NEGLIGIBLE).then(|| Instant::now() + took * REST_FACTOR))
    }
}

/// Notices when any of some files has changed.
#[derive(Default)]
pub struct Rereading {
    stamps: Option<Vec<Option<Stamp>>>,
    rest: Rest,
}

impl Rereading {
    /// Calls `read` with the time of the latest write, if it is time to. Returns whether it was.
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
        (self.stamps, self.rest) = (Some(stamps), Rest::after(started));
        true
    }
}
