//! Tells a file that goes on after log rotation from one that a new run has written.

use super::parser::TableParser;
use super::reading::TablePass;
use super::row::{Output, TableRow};
use super::{PROBE_BYTES, layout::KeyRole};

/// How a table's rounds have advanced, over all of its files.
#[derive(Clone, Copy)]
pub struct TableProgress {
    first: i64,
    last: i64,
    /// The most that they have advanced from one row to the next, or within one poll.
    longest_stride: i64,
    has_shared_round: bool,
}

impl TableProgress {
    pub fn after_row(before: Option<Self>, round: i64) -> Self {
        let Some(before) = before else {
            return Self { first: round, last: round, longest_stride: 0, has_shared_round: false };
        };
        Self {
            first: before.first,
            last: round,
            longest_stride: before.longest_stride.max(round - before.last),
            has_shared_round: before.has_shared_round || round == before.last,
        }
    }

    /// The rows of one poll are lost if the file is emptied before the next, which leaves a gap.
    pub fn note_poll(&mut self, before: Self) {
        self.longest_stride = self.longest_stride.max(self.last - before.last);
    }

    /// Whether this round is the next, give or take the rows that rotation lost.
    fn is_followed_by(&self, round: i64, has_copy: bool) -> bool {
        let stride = if self.longest_stride > 0 { self.longest_stride } else { self.last.max(1) };
        let span = self.last - self.first;
        // Rows that are written while a long log is copied are in neither file.
        let longest_gap = (2 * stride).max(if has_copy { span / 10 } else { 0 });
        let shortest_gap = match self.has_shared_round {
            // Where a round takes several rows, one writer may lag behind another.
            true if has_copy => -(span / 10),
            true => 0,
            false => 1,
        };
        round > self.first && (shortest_gap..=longest_gap).contains(&(round - self.last))
    }
}

/// The start of a file that has taken the place of what was read.
pub struct ReplacementStart {
    pub bytes: Vec<u8>,
    /// NUL bytes came before these, so the same writer is still writing at its old offset.
    pub has_hole: bool,
    /// A rotated copy holds what was read.
    pub has_copy: bool,
    /// The file's last line is not going to be completed.
    pub is_final: bool,
}

/// How the new file relates to the rows that were read before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Continuation {
    /// The new file has no row yet.
    TooEarly {
        has_unfinished_line: bool,
    },
    NewRun,
    Continues(CutLine),
}

/// How to treat a last line without a line end, when the table continues in the next file.
#[derive(Clone, Copy, PartialEq)]
pub enum CutLine {
    /// The next file begins with the rest of the line.
    Joined,
    /// The next file begins with a header, so the line was whole.
    Whole,
    Lost,
}

/// The first row that counts its rounds as the earlier rows do.
struct FirstRow<'a> {
    axis: &'a str,
    line_and_round: Option<(u64, i64)>,
    has_any_row: bool,
}

impl Output for FirstRow<'_> {
    fn row(&mut self, row: TableRow) {
        self.has_any_row = true;
        if row.axis.key == self.axis {
            self.line_and_round.get_or_insert((row.line, row.round));
        }
    }
}

pub fn judge(reading: &TablePass, head: &ReplacementStart) -> Continuation {
    let (Some(progress), Some(axis), None) =
        (reading.sink.progress, &reading.sink.axis, &reading.unclear)
    else {
        return Continuation::NewRun;
    };
    let (parser, alone) = first_row(reading, axis, b"", head);
    let cut = reading.parser.unfinished_bytes();
    let joined = first_row(reading, axis, cut, head).1.line_and_round;
    // A cut inside the round leaves two rows that both read well, as `1` and `2,0.5` for `12,0.5`.
    let joined = joined.filter(|&(line, round)| {
        let is_worse = |(line, other)| line == 1 && (progress.last..round).contains(&other);
        !cut.is_empty() && line == 1 && !alone.line_and_round.is_some_and(is_worse)
    });
    if joined.is_some_and(|(_, round)| progress.is_followed_by(round, head.has_copy))
        || joined.is_some_and(|(_, round)| round == progress.last)
    {
        return Continuation::Continues(CutLine::Joined);
    }
    let Some((_, round)) = alone.line_and_round else {
        // One line that makes no sense may be the rest of a line that was cut.
        let is_other = alone.has_any_row || (parser.lines_read() > 1 && parser.fault().is_some());
        return match is_other {
            true => Continuation::NewRun,
            false => Continuation::TooEarly { has_unfinished_line: parser.is_waiting() },
        };
    };
    let has_own_header = parser.header().is_some() && !parser.uses_former_header();
    let unquoted =
        |parser: &TableParser| parser.header().map(|header| header.replace(['"', ' '], ""));
    let continues = if unquoted(&parser) != unquoted(&reading.parser) {
        false
    } else if head.has_hole {
        true
    } else if parser.uses_former_header() {
        // A new run writes a header, unless it appends to a file that someone has emptied for it.
        let has_several_runs =
            reading.sink.layout.keys.iter().any(|(_, role)| *role == KeyRole::Run);
        round > progress.first || progress.last == progress.first || has_several_runs
    } else {
        progress.is_followed_by(round, head.has_copy)
    };
    match continues {
        true if has_own_header => Continuation::Continues(CutLine::Whole),
        true => Continuation::Continues(CutLine::Lost),
        false => Continuation::NewRun,
    }
}

fn first_row<'a>(
    reading: &TablePass,
    axis: &'a str,
    cut: &[u8],
    head: &ReplacementStart,
) -> (TableParser, FirstRow<'a>) {
    let mut parser = reading.parser_for_next_file(cut);
    let mut first = FirstRow { axis, line_and_round: None, has_any_row: false };
    for chunk in head.bytes.chunks(PROBE_BYTES) {
        parser.feed(chunk, &mut first);
        if first.line_and_round.is_some() {
            return (parser, first);
        }
    }
    parser.pause(&mut first);
    if head.is_final {
        parser.finish(&mut first);
    }
    (parser, first)
}
