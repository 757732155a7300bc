//! Fuzzes CSV and JSON tables, in every encoding.

use super::names::ColumnNames;
use super::reading::TablePass;
use super::sink::BadLineReporter;
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::Feed;

fn read(data: &[u8], names: ColumnNames) -> TablePass {
    let mut reading =
        TablePass::new(names, BadLineReporter::new("file".into(), Skips::new("rounds_file")));
    data.chunks(7).for_each(|piece| reading.parser.feed(piece, &mut reading.sink));
    reading.finish();
    let replayed = reading.review(&|take| {
        take(data);
        Ok(())
    });
    assert!(replayed.is_ok());
    reading
}

pub fn run(data: &[u8]) {
    let (mut reading, runs) =
        (read(data, ColumnNames::default()), Feed::alone(&Skips::new("rounds_file")));
    reading.parser.fault();
    for (part, draft) in &mut reading.sink.drafts {
        runs.publish(&format!("file/{part}"), &mut draft.run);
    }
    assert_scrapable(runs.export(50_000));
}
