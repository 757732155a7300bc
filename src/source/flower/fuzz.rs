//! Fuzzes the log's two grammars with the Python values in them, and the frames of its stream.

use prost::Message;

use super::frames::Frames;
use super::log_file::LogRuns;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::Feed;

pub fn log(data: &[u8]) {
    let runs = Feed::alone(&Skips::new("flower"));
    let mut log = LogRuns::new("log".into(), runs.clone(), Skips::new("flower"));
    for (piece, time) in data.chunks(300).zip(0..) {
        log.feed(piece, time.into());
        log.end_batch(Some(time.into()));
    }
    log.end_input(0.0);
    log.end_batch(None);
    assert_scrapable(runs.export(50_000));
}

pub fn frames(data: &[u8]) {
    let in_pieces_of = |size| {
        let (mut frames, mut taken) = (Frames::default(), Vec::new());
        // Compared as bytes, because a NaN timestamp does not equal itself.
        let mut feed = |piece| frames.feed(piece, |frame| taken.push(frame.encode_to_vec()));
        let outcome = data.chunks(size).try_for_each(&mut feed);
        (outcome.map(|()| frames.is_between_frames()), taken)
    };
    assert_eq!(in_pieces_of(data.len() % 7 + 1), in_pieces_of(usize::MAX));
}
