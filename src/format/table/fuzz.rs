//! Fuzzes CSV and JSON Lines, in every encoding.

use std::path::Path;

use super::parser::Parser;
use super::sink::Sink;
use crate::io::lines::Lines;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::Feed;

pub fn run(data: &[u8]) {
    let runs = Feed::alone(&Skips::new("rounds_file"));
    let mut sink = Sink::new(Path::new("file"), Skips::new("rounds_file"));
    let (mut lines, mut parser) = (Lines::or_windows_1252(), Parser::default());
    for piece in data.chunks(7) {
        lines.feed(piece, &mut |number, line| parser.line(number, line, &mut sink));
    }
    lines.unfinished().inspect(|(number, line)| parser.line(*number, Some(line), &mut sink));
    parser.flush(&mut sink);
    parser.fault();
    sink.run.iter_mut().for_each(|run| runs.publish("file", run));
    assert_scrapable(runs.export(50_000));
}
