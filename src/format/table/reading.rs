//! One pass over a file from its start. It assumes the simplest layout. If rows collide (give one metric two
//! values for a round), it samples the file to find a better layout and reads it again.

use std::io;

use super::attempts::Cuts;
use super::continuation::{Continuation, CutLine};
use super::layout::Layout;
use super::names::ColumnNames;
use super::parser::TableParser;
use super::row::Output;
use super::sample::RowSample;
use super::sink::{BadLineReporter, RowSink};
use super::survey::{self, CollisionCause};

/// Past this many rows or doubtful rows, a file is resampled only once that count has grown by a factor, so
/// that following it takes linear time.
const FEW_ROWS: u64 = 500;
const FEW_DOUBTS: u64 = 64;
const MAX_LAYOUTS: usize = 3;

/// Feeds all the bytes read so far to a callback again.
pub type Replay<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8])) -> io::Result<()>;

/// The parser and the runs of one pass.
pub struct TablePass {
    pub parser: TableParser,
    pub sink: RowSink,
    names: ColumnNames,
    former_header: Option<String>,
    /// The runs as the files before a rotation left them. Each pass starts from a copy.
    earlier: Option<Box<RowSink>>,
    /// The start of this file's first line, which the file before it ended with.
    cut_line: Vec<u8>,
    /// The end was taken as final, so anything appended means reading it all again.
    pub was_finished: bool,
    pub unclear: Option<String>,
    /// The counts of rows and of doubtful rows at the last sampling.
    sampled_at: (u64, u64),
    has_warned: bool,
}

impl TablePass {
    pub fn new(names: ColumnNames, reporter: BadLineReporter) -> Self {
        Self {
            parser: TableParser::new(names.clone(), None),
            sink: RowSink::new(reporter, Layout::default(), Cuts::default()),
            names,
            former_header: None,
            earlier: None,
            cut_line: Vec::new(),
            was_finished: false,
            unclear: None,
            sampled_at: (0, 0),
            has_warned: false,
        }
    }

    pub fn has_earlier_files(&self) -> bool {
        self.earlier.is_some()
    }

    /// Starts on the next file, or on new content under the same name.
    pub fn begin_file(&mut self, path: String, sequel: Continuation) {
        self.former_header = self.newest_header();
        (self.earlier, self.cut_line) = (None, Vec::new());
        let reporter = self.sink.reporter.for_file(path);
        if let Continuation::Continues(cut) = sequel {
            if cut == CutLine::Joined {
                self.cut_line = self.parser.unfinished_bytes().to_vec();
            }
            let dropped = if cut == CutLine::Whole { None } else { self.parser.drop_unfinished() };
            if let (Some(line), CutLine::Lost) = (dropped, cut) {
                self.sink.skip(line, "its end was cut off when the file was emptied");
            }
            self.finish();
            let next = RowSink::new(reporter, self.sink.layout.clone(), Cuts::default());
            self.earlier = Some(std::mem::replace(&mut self.sink, next).into());
        } else if reporter.path != self.sink.reporter.path {
            self.sink.reporter = reporter;
        }
        self.start_over();
    }

    /// Starts another pass over the same file. The old layout is the best first guess.
    pub fn start_over(&mut self) {
        let layout = Layout { keys: self.sink.layout.keys.clone(), ..self.earlier_layout() };
        self.parser = self.new_parser(layout.round.as_ref());
        self.sink = self.new_sink(layout, Cuts::default());
        (self.was_finished, self.unclear, self.sampled_at) = (false, None, (0, 0));
    }

    pub fn new_parser(&self, round: Option<&String>) -> TableParser {
        self.parser_with(round, self.former_header.clone(), &self.cut_line)
    }

    /// A parser for a trial read of a file that may continue this one. `cut_line` is this file's unfinished
    /// last line.
    pub fn parser_for_next_file(&self, cut_line: &[u8]) -> TableParser {
        self.parser_with(self.sink.layout.round.as_ref(), self.newest_header(), cut_line)
    }

    fn parser_with(
        &self,
        round: Option<&String>,
        header: Option<String>,
        cut_line: &[u8],
    ) -> TableParser {
        let mut wanted = self.names.wanted.clone();
        wanted.round = round.cloned().or(wanted.round);
        let mut parser = TableParser::new(ColumnNames::new(wanted, self.names.is_strict), header);
        parser.resume_line(cut_line);
        parser
    }

    fn newest_header(&self) -> Option<String> {
        self.parser.header().map(str::to_owned).or_else(|| self.former_header.clone())
    }

    fn earlier_layout(&self) -> Layout {
        self.earlier.as_ref().map(|earlier| earlier.layout.clone()).unwrap_or_default()
    }

    fn new_sink(&self, layout: Layout, cuts: Cuts) -> RowSink {
        let mut sink = RowSink::new(self.sink.reporter.for_next_pass(), layout, cuts);
        if let Some(earlier) = &self.earlier {
            sink.continue_after(earlier);
        }
        sink
    }

    pub fn finish(&mut self) {
        self.parser.finish(&mut self.sink);
        self.was_finished = true;
    }

    /// Rereads the file if its layout was wrong or a restart was found. Call after every read, before the
    /// runs are shown.
    pub fn review(&mut self, replay: Replay) -> io::Result<()> {
        if self.is_sampling_due() {
            // A new layout can bring to light collisions that the old one hid.
            for _ in 0..MAX_LAYOUTS {
                let layout = self.find_layout(replay)?;
                if layout == self.sink.layout {
                    break;
                }
                self.read_again(layout, Cuts::default(), replay)?;
                if self.sink.doubts
                    == self.sink.drafts.keys().filter(|part| !part.is_empty()).count() as u64
                {
                    break;
                }
            }
            self.sampled_at = (self.sink.rows, self.sink.doubts);
        }
        if self.unclear.is_none() && self.sink.attempts.cuts != self.sink.cuts {
            self.read_again(self.sink.layout.clone(), self.sink.attempts.cuts.clone(), replay)?;
        }
        Ok(())
    }

    fn is_sampling_due(&self) -> bool {
        let (RowSink { rows, doubts, layout, .. }, (old_rows, old_doubts)) =
            (&self.sink, self.sampled_at);
        let has_grown = *rows > old_rows && (*rows < FEW_ROWS || *rows > old_rows + old_rows / 2);
        let has_new_doubts =
            *doubts > old_doubts && (old_doubts < FEW_DOUBTS || *doubts > 2 * old_doubts);
        has_new_doubts || has_grown && (*doubts > 0 || *layout != Layout::default())
    }

    fn find_layout(&mut self, replay: Replay) -> io::Result<Layout> {
        // The columns that named the runs before a rotation must go on naming them.
        let mut layout = self.earlier_layout();
        self.unclear = None;
        loop {
            let mut sample = RowSample::new(self.sink.doubtful_rounds.clone(), layout.numbers_rows);
            self.pass(layout.round.as_ref(), &mut sample, replay)?;
            if sample.has_fractions && !layout.numbers_rows {
                layout.numbers_rows = true;
                continue;
            }
            let known_keys = layout.keys.iter().map(|(name, _)| name);
            if !layout.keys.is_empty() && sample.is_explained_by(known_keys) {
                return Ok(layout);
            }
            let wanted = layout.round.as_ref().or(self.names.wanted.round.as_ref());
            let axis = sample.axis.as_ref().map(|axis| &axis.text);
            let is_named =
                wanted.zip(axis).is_some_and(|(wanted, axis)| wanted.eq_ignore_ascii_case(axis));
            match survey::judge(&sample, is_named) {
                CollisionCause::OtherRound(name) if layout.round.is_none() => {
                    (layout.round, layout.numbers_rows) = (Some(name), false)
                }
                CollisionCause::OtherRound(_) => return Ok(layout),
                CollisionCause::Keys { mut keys, keeps_last_row, warning } => {
                    layout.keeps_last_row = keeps_last_row;
                    if let Some(warning) = warning
                        && !self.has_warned
                    {
                        self.sink.reporter.report("repeated_round", &warning);
                        self.has_warned = true;
                    }
                    keys.retain(|(name, _)| layout.keys.iter().all(|(known, _)| known != name));
                    layout.keys.extend(keys);
                    return Ok(layout);
                }
                CollisionCause::Unclear(problem) => {
                    self.unclear = Some(problem);
                    return Ok(self.sink.layout.clone());
                }
            }
        }
    }

    fn read_again(&mut self, layout: Layout, cuts: Cuts, replay: Replay) -> io::Result<()> {
        // The old drafts go first, so that two sets are never held at once.
        self.sink.drafts.clear();
        let round = layout.round.clone();
        let mut sink = self.new_sink(layout, cuts);
        // These rounds showed the layout, and must be in every later sample too.
        sink.doubtful_rounds = std::mem::take(&mut self.sink.doubtful_rounds);
        self.parser = self.pass(round.as_ref(), &mut sink, replay)?;
        self.sink = sink;
        Ok(())
    }

    fn pass(
        &self,
        round: Option<&String>,
        out: &mut impl Output,
        replay: Replay,
    ) -> io::Result<TableParser> {
        let mut parser = self.new_parser(round);
        replay(&mut |chunk| parser.feed(chunk, out))?;
        parser.pause(out);
        if self.was_finished {
            parser.finish(out);
        }
        Ok(parser)
    }
}
