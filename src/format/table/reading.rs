//! One reading of a file from its start. It assumes the simplest layout, and if rows collide, it
//! samples the file and reads it again.

use std::io;

use super::attempts::Cuts;
use super::layout::Layout;
use super::names::Names;
use super::parser::Parser;
use super::row::Output;
use super::sample::Sample;
use super::sink::{Reporter, Sink};
use super::survey::{self, Verdict};

/// Past these, a file is sampled again only once it has grown by a share, so that following it
/// stays linear.
const FEW_ROWS: u64 = 500;
const FEW_DOUBTS: u64 = 64;
const MAX_LAYOUTS: usize = 3;

/// Hands over again all the bytes that have been read.
pub type Replay<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8])) -> io::Result<()>;

/// The parser and the runs of one pass.
pub struct Reading {
    pub parser: Parser,
    pub sink: Sink,
    names: Names,
    former_header: Option<String>,
    /// The end was taken as final, so anything appended means reading it all again.
    pub was_finished: bool,
    pub unclear: Option<String>,
    /// The rows and the doubts at the last sampling.
    sampled_at: (u64, u64),
    has_warned: bool,
}

impl Reading {
    pub fn new(names: Names, reporter: Reporter) -> Self {
        Self {
            parser: Parser::new(names.clone(), None),
            sink: Sink::new(reporter, Layout::default(), Cuts::default()),
            names,
            former_header: None,
            was_finished: false,
            unclear: None,
            sampled_at: (0, 0),
            has_warned: false,
        }
    }

    /// For new content. The old layout is the best first guess.
    pub fn start_over(&mut self) {
        self.former_header = self.parser.header().map(str::to_owned).or(self.former_header.take());
        let layout = Layout { round: None, keys: self.sink.layout.keys.clone() };
        self.parser = self.new_parser(None);
        self.sink = Sink::new(self.sink.reporter.for_next_pass(), layout, Cuts::default());
        (self.was_finished, self.unclear, self.sampled_at) = (false, None, (0, 0));
    }

    pub fn new_parser(&self, round: Option<&String>) -> Parser {
        let mut wanted = self.names.wanted.clone();
        wanted.round = round.cloned().or(wanted.round);
        Parser::new(Names::new(wanted, self.names.is_strict), self.former_header.clone())
    }

    pub fn finish(&mut self) {
        self.parser.finish(&mut self.sink);
        self.was_finished = true;
    }

    /// Must follow every read, before the runs are shown.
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
        let (Sink { rows, doubts, layout, .. }, (old_rows, old_doubts)) =
            (&self.sink, self.sampled_at);
        let has_grown = *rows > old_rows && (*rows < FEW_ROWS || *rows > old_rows + old_rows / 2);
        let has_new_doubts =
            *doubts > old_doubts && (old_doubts < FEW_DOUBTS || *doubts > 2 * old_doubts);
        has_new_doubts || has_grown && (*doubts > 0 || *layout != Layout::default())
    }

    fn find_layout(&mut self, replay: Replay) -> io::Result<Layout> {
        let mut layout = Layout::default();
        self.unclear = None;
        loop {
            let mut sample = Sample::new(self.sink.doubtful_rounds.clone());
            self.pass(layout.round.as_ref(), &mut sample, replay)?;
            let wanted = layout.round.as_ref().or(self.names.wanted.round.as_ref());
            let axis = sample.axis.as_ref().map(|axis| &axis.text);
            let is_named =
                wanted.zip(axis).is_some_and(|(wanted, axis)| wanted.eq_ignore_ascii_case(axis));
            match survey::judge(&sample, is_named) {
                Verdict::OtherRound(name) if layout.round.is_none() => layout.round = Some(name),
                Verdict::OtherRound(_) => return Ok(layout),
                Verdict::Keys(keys, warning) => {
                    if let Some(warning) = warning.filter(|_| !self.has_warned) {
                        self.sink.reporter.report("repeated_round", &warning);
                        self.has_warned = true;
                    }
                    return Ok(Layout { keys, ..layout });
                }
                Verdict::Unclear(problem) => {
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
        let mut sink = Sink::new(self.sink.reporter.for_next_pass(), layout, cuts);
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
    ) -> io::Result<Parser> {
        let mut parser = self.new_parser(round);
        replay(&mut |chunk| parser.feed(chunk, out))?;
        parser.pause(out);
        if self.was_finished {
            parser.finish(out);
        }
        Ok(parser)
    }
}
