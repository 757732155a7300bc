//! Fuzzes the log's two grammars, and the Python values in them.

use super::log_file::LogRuns;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::runs::Runs;

pub fn run(data: &[u8]) {
    let runs = Runs::shared(1000);
    let mut log = LogRuns::new("log".into(), runs.clone(), Skips::new("flower"));
    for (piece, time) in data.chunks(300).zip(0..) {
        log.feed(piece, time.into());
        log.end_batch(Some(time.into()));
    }
    log.end_input(0.0);
    log.end_batch(None);
    assert_scrapable(runs.lock().export());
}
