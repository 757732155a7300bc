//! Fuzzes the framing of event files, and the events.

use std::io::Cursor;

use super::records::{Record, Records};
use super::scalars::{Batch, Scalars, assert_both_ways_agree};
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::Feed;

pub fn run(data: &[u8]) {
    let (runs, mut events) = (Feed::alone(&Skips::new("tensorboard")), Batch::default());
    let mut records = Records::new(Cursor::new(data), 0, data.len() as u64);
    while let Some(record) = records.next().expect("the length is the true one") {
        if let Record::Payload(payload) = record {
            events.add(payload);
        }
    }
    // No mutation passes a checksum, so the payloads are also taken without one.
    let mut rest = data;
    while let Some(header) = rest.split_off(..12)
        && let Some(framed) = rest.split_off(..usize::from(header[0]) + 4)
    {
        let payload = &framed[..header[0].into()];
        assert_both_ways_agree(payload);
        events.add(payload);
    }
    Scalars::default().apply(&mut events, runs.lock().run("run"));
    assert_scrapable(runs.export(50_000));
}
