//! Fuzzes the framing of event files, and the events.

use std::io::Cursor;

use super::draft::EventsDraft;
use super::history::EventWriter;
use super::records::{EventRecord, Records};
use super::scalars::assert_both_ways_agree;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::{Feed, Run};

pub fn run(data: &[u8]) {
    let skips = Skips::new("tensorboard");
    let (runs, mut draft) =
        (Feed::alone(&skips), EventsDraft::new(Run::draft("run".into(), skips)));
    draft.history.writers.resize_with(3, EventWriter::default);
    let mut records = Records::new(0, 0, data.len() as u64);
    while records.fill(&mut Cursor::new(data), 100).expect("the length is the true one") {
        while let Some(record) = records.next() {
            if let EventRecord::Payload(payload) = record {
                draft.take(payload, 0, f64::INFINITY);
            }
        }
    }
    // No mutation passes a checksum, so the payloads are also taken without one.
    let mut rest = data;
    while let Some(header) = rest.split_off(..12)
        && let Some(framed) = rest.split_off(..usize::from(header[0]) + 4)
    {
        let payload = &framed[..header[0].into()];
        assert_both_ways_agree(payload);
        draft.take(payload, usize::from(header[8] % 3), f64::INFINITY);
        if header[9] % 4 == 0 {
            draft.pause();
            draft.history.resume(&mut draft.run);
        }
    }
    draft.pause();
    runs.publish("run", &mut draft.run);
    assert_scrapable(runs.export(50_000));
}
