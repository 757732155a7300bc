//! Fuzzes the framing of event files, and the events.

use std::io::Cursor;

use super::events::{Scalars, decode};
use super::records::{Record, Records};
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::runs::Runs;

pub fn run(data: &[u8]) {
    let (runs, mut events) = (Runs::shared(1000), Vec::new());
    let mut records = Records::new(Cursor::new(data), 0, data.len() as u64);
    while let Some(record) = records.next().expect("the length is the true one") {
        if let Record::Payload(payload) = record {
            events.extend(decode(payload));
        }
    }
    // No mutation passes a checksum, so the payloads are also taken without one.
    let mut rest = data;
    while let Some(header) = rest.split_off(..12)
        && let Some(framed) = rest.split_off(..usize::from(header[0]) + 4)
    {
        events.extend(decode(&framed[..header[0].into()]));
    }
    Scalars::default()
        .apply(events.into_iter(), runs.lock().run("run", &Skips::new("tensorboard")));
    assert_scrapable(runs.lock().export());
}
