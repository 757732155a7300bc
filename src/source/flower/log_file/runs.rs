//! The runs in one log. Each start of a strategy begins another, as `NAME`, `NAME#2` and so on.

use crate::io::lines::Lines;
use crate::io::lines::plain;
use crate::metrics::Skips;
use crate::model::runs::{Feed, RunStore, liveness};
use crate::source::flower::grammar::{FlowerLine, Grammar};
use crate::source::flower::run_log::RunLog;
use crate::source::flower::wrapped::WrappedLines;

const KEPT_RUNS: u64 = 100;

/// Cuts one log into runs, and gives each line to the current one.
pub struct LogRuns {
    lines: Lines,
    current: Current,
    has_text: bool,
}

/// The kind of lines that a log has held so far.
#[derive(Clone, Copy, PartialEq)]
pub enum LogContent {
    Nothing,
    OtherText,
    Start,
    Rounds,
}

/// Progress through the current file, since it was last replaced or rotated.
#[derive(Default)]
struct FileProgress {
    /// The number of the file's first run. `None` if the file continues a run from before a rotation.
    first_run: Option<u64>,
    round_lines: u64,
}

struct Current {
    name: String,
    /// 0 until a line of Flower's has been seen.
    number: u64,
    log: RunLog,
    wrapped: WrappedLines,
    grammar: Grammar,
    contents: FileProgress,
    has_rounds: bool,
    has_unpublished_lines: bool,
    quiet_at: Option<f64>,
    runs: Feed,
    skips: Skips,
}

impl LogRuns {
    pub fn new(name: String, runs: Feed, skips: Skips) -> Self {
        let log = RunLog::new(skips.clone());
        let current = Current {
            name,
            number: 0,
            log,
            wrapped: WrappedLines::default(),
            grammar: Grammar::default(),
            contents: FileProgress::default(),
            has_rounds: false,
            has_unpublished_lines: false,
            quiet_at: None,
            runs,
            skips,
        };
        Self { lines: Lines::default(), current, has_text: false }
    }

    pub fn found(&self) -> LogContent {
        match self.current.number {
            _ if self.current.has_rounds => LogContent::Rounds,
            1.. => LogContent::Start,
            0 if self.has_text => LogContent::OtherText,
            0 => LogContent::Nothing,
        }
    }

    /// A scratch reader for a rewritten file, whose runs are not exported. `None` unless the old
    /// content began a run and had rounds, since only then can the new content be the same log
    /// again.
    pub fn scratch_reader(&self) -> Option<Self> {
        let Current { name, skips, contents, .. } = &self.current;
        if contents.first_run.is_none() || contents.round_lines == 0 {
            return None;
        }
        let unseen = RunStore::default().feed(String::new(), skips.clone());
        Some(Self::new(name.clone(), unseen, skips.clone()))
    }

    /// Replaces the file's runs with the scratch reader's, atomically, if the new content starts a
    /// run and has at least as many round lines: it is then a copy or a correction. Returns whether
    /// it did.
    pub fn adopt(&mut self, mut other: Self) -> bool {
        let (old, new) = (&self.current, &mut other.current);
        let is_as_far = new.contents.first_run.is_some()
            && new.contents.round_lines >= old.contents.round_lines;
        let Some(first) = old.contents.first_run else { return false };
        if !is_as_far {
            return false;
        }
        new.publish(None);
        let (unseen, last) = (std::mem::replace(&mut new.runs, old.runs.clone()), new.number);
        let (mut runs, mut unseen) = (old.runs.lock(), unseen.lock());
        (new.number, new.contents.first_run) = (first - 1 + last, Some(first));
        for number in old.number.saturating_sub(KEPT_RUNS) + 1..=old.number {
            if number > new.number || number + KEPT_RUNS <= new.number {
                runs.remove(&old.id(number));
            }
        }
        for number in last.saturating_sub(KEPT_RUNS) + 1..=last {
            let (shown, read) =
                (runs.run(&old.id(first - 1 + number)), unseen.run(&old.id(number)));
            std::mem::swap(shown, read);
            (shown.id, shown.feed) = (std::mem::take(&mut read.id), read.feed);
        }
        drop(runs);
        *self = other;
        true
    }

    /// Notes that the next input comes from another file, or from the start of this one.
    pub fn begin_file(&mut self) {
        self.current.contents = FileProgress::default();
    }

    /// Like `begin_file`, but after a rotation, which may have cut a line in two.
    pub fn continue_in_next_file(&mut self) {
        self.begin_file();
        self.lines.continue_in_next_file();
    }

    pub fn feed(&mut self, bytes: &[u8], written_at: f64) {
        self.has_text |= !bytes.trim_ascii().is_empty();
        self.lines.feed(bytes, &mut |_, line| self.current.take(line, written_at));
    }

    /// Processes an unfinished last line, when the input ends or starts over.
    pub fn end_input(&mut self, written_at: f64) {
        let lines = std::mem::take(&mut self.lines);
        lines.unfinished().inspect(|(_, line)| self.current.take(Some(line), written_at));
    }

    /// Publishes the lines since the last call. `live_at` is when they were written, or `None` for
    /// a backlog.
    pub fn end_batch(&mut self, live_at: Option<f64>) {
        if self.current.has_unpublished_lines || liveness::is_due(self.current.quiet_at) {
            self.current.publish(live_at);
        }
    }

    pub fn withdraw_live(&mut self) {
        self.current.runs.lock().withdraw_live();
        self.current.has_unpublished_lines = self.current.number > 0;
    }
}

impl Current {
    fn id(&self, number: u64) -> String {
        if number == 1 { self.name.clone() } else { format!("{}#{number}", self.name) }
    }

    fn take(&mut self, line: Option<&str>, written_at: f64) {
        let Some(line) = line.map(plain) else {
            return self.skips.add(
                "bad_line",
                format_args!("{}: a line is longer than 1 MiB, and is skipped", self.name),
            );
        };
        self.wrapped.take(line).for_each(|whole| self.take_whole(&whole, written_at));
    }

    fn take_whole(&mut self, line: &str, written_at: f64) {
        let Some(line) = self.grammar.classify(line) else { return };
        let is_other = matches!(line, FlowerLine::Other(_));
        if is_other && self.number == 0 {
            return;
        }
        if self.number == 0 || self.log.starts_another_run(&line) {
            self.begin_run(written_at);
        }
        let starts = matches!(
            line,
            FlowerLine::Start { .. }
                | FlowerLine::Strategy(_)
                | FlowerLine::Round { number: 1, .. }
                | FlowerLine::SampledRound { number: Some(1), .. }
        );
        if starts && self.contents.round_lines == 0 {
            self.contents.first_run.get_or_insert(self.number);
        }
        self.contents.round_lines += u64::from(line.is_of_a_round());
        self.has_rounds |= line.is_of_a_round();
        self.has_unpublished_lines = true;
        let mut runs = self.runs.lock();
        let run = runs.run(&self.id(self.number));
        self.log.apply(line, run);
        if !is_other {
            run.note_progress(written_at);
        }
    }

    fn begin_run(&mut self, written_at: f64) {
        if self.number > 0 {
            self.log.ending.get_or_insert(crate::model::runs::RunState::Stopped);
            self.publish(None);
        }
        self.number += 1;
        self.log = RunLog::new(self.skips.clone());
        let mut runs = self.runs.lock();
        let run = runs.run(&self.id(self.number));
        run.loading = true;
        run.note_progress(written_at);
        if self.number > KEPT_RUNS {
            runs.remove(&self.id(self.number - KEPT_RUNS));
        }
    }

    fn publish(&mut self, live_at: Option<f64>) {
        let mut runs = self.runs.lock();
        let run = runs.run(&self.id(self.number));
        self.log.end_batch(live_at, run);
        (run.loading, self.has_unpublished_lines, self.quiet_at) = (false, false, None);
        match self.log.ending {
            Some(state) => {
                (run.status.state, run.status.stop_reason) = (Some(state), state.label());
                run.status.ended_at = run.last_progress_at;
            }
            None => self.quiet_at = liveness::judge(run),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    const LOGS: [&[u8]; 3] = [
        include_bytes!("../../../../tests/fixtures/flower/sim-tap-nan.log"),
        include_bytes!("../../../../tests/fixtures/flower/sim-legacy.log"),
        include_bytes!("../../../../tests/fixtures/flower/deploy-legacy-tap.log"),
    ];

    /// Each batch is its bytes and when it was written, if live.
    fn exported<'a>(batches: impl IntoIterator<Item = (&'a [u8], Option<f64>)>) -> String {
        let runs = Feed::alone(&Skips::new("flower"));
        let mut log = LogRuns::new("log".into(), runs.clone(), Skips::new("flower"));
        for (bytes, live_at) in batches {
            log.feed(bytes, 1.0);
            log.end_batch(live_at);
        }
        crate::metrics::Encoder::default().encode(vec![runs.export(50_000)]).to_owned()
    }

    #[test]
    fn only_a_round_whose_start_and_end_were_seen_live_has_a_duration() {
        let text = exported([
            (&b"INFO : [ROUND 1]\nINFO : [ROUND 2]\n"[..], None),
            (b"INFO : [ROUND 3]\n", Some(10.0)),
            (b"INFO : [ROUND 4]\n", Some(17.0)),
            (b"INFO : [ROUND 5]\nINFO : [ROUND 6]\n", Some(30.0)),
            (b"INFO : [ROUND 7]\n", Some(31.0)),
            (b"INFO : Run finished 7 round(s) in 9s\n", Some(33.0)),
        ]);
        let durations = text.lines().filter_map(|line| {
            line.strip_prefix("swarmscope_round_duration_seconds{run=\"log\",round=")
        });
        assert_eq!(durations.collect::<Vec<_>>(), ["\"3\"} 7", "\"7\"} 2"]);
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 48, ..crate::testing::seeded() })]

        #[test]
        fn any_split_of_any_damaged_log_gives_the_same_series(
            which in 0..3usize, size in 1..500usize, damage in 0..40, seed: u64,
        ) {
            let (mut log, mut random) = (LOGS[which].to_vec(), fastrand::Rng::with_seed(seed));
            for _ in 0..damage {
                let (from, to) = (random.usize(3..log.len()), random.usize(3..log.len()));
                log.swap(from, to);
            }
            prop_assert_eq!(exported(log.chunks(size).map(|chunk| (chunk, None))), exported([(&log[..], None)]));
        }
    }
}
