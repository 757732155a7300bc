//! Records a table's rows in draft runs, and reports its bad lines.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::attempts::{Attempts, Cuts};
use super::continuation::TableProgress;
use super::draft::TableDraft;
use super::layout::{KeyRole, Layout, PlacedRow, RowValue};
use super::names::ColumnKind;
use super::row::{Output, TableRow};
use super::sample::{hash, is_phase};
use super::spellings::Spellings;
use crate::metrics::{Skips, clip};
use crate::model::runs::{Reason, Repeats, Run};

const MAX_RUNS: usize = 1_000;
/// Of the doubtful rounds, the first and the last so many are kept.
const DOUBTS_KEPT: usize = 8;
const MAX_OTHER_AXES: usize = 2_000;
const MAX_LABELS: usize = 64;

/// Reports each bad line once, however often the file is read.
#[derive(Clone)]
pub struct BadLineReporter {
    pub path: String,
    skips: Skips,
    reported_up_to: u64,
    newest: u64,
}

impl BadLineReporter {
    pub fn new(path: String, skips: Skips) -> Self {
        Self { path, skips, reported_up_to: 0, newest: 0 }
    }

    pub fn for_next_pass(&self) -> Self {
        Self { reported_up_to: self.newest, ..self.clone() }
    }

    /// A reporter for another file, whose line numbers start again.
    pub fn for_file(&self, path: String) -> Self {
        Self::new(path, self.skips.clone())
    }

    pub fn skips(&self) -> &Skips {
        &self.skips
    }

    pub fn report(&self, reason: &'static str, problem: &str) {
        self.skips.add(reason, format_args!("{}: {problem}", self.path));
    }

    fn report_line(&mut self, reason: &'static str, line: u64, problem: &str) {
        self.newest = self.newest.max(line);
        if line > self.reported_up_to {
            self.skips.add(reason, format_args!("{}, line {line}: {problem}", self.path));
        }
    }
}

/// Fills a draft for each run in one pass, and notes where the layout may be wrong.
pub struct RowSink {
    pub reporter: BadLineReporter,
    pub layout: Layout,
    /// The restarts that an earlier pass found.
    pub cuts: Cuts,
    pub attempts: Attempts,
    pub drafts: BTreeMap<String, TableDraft>,
    pub rows: u64,
    /// The number of rows which suggest that the layout is wrong, such as rows that collide.
    pub doubts: u64,
    pub doubtful_rounds: Vec<i64>,
    /// The last text of each column that might have to tell rows apart.
    labels: HashMap<String, u64>,
    spellings: Spellings,
    /// The first row's round column.
    pub axis: Option<String>,
    /// How the rounds have advanced in the rows with that round column.
    pub progress: Option<TableProgress>,
    /// Whether each metric of rows with another round column has had to be renamed.
    other_axes: HashMap<String, bool>,
}

impl RowSink {
    pub fn new(reporter: BadLineReporter, layout: Layout, cuts: Cuts) -> Self {
        Self {
            reporter,
            layout,
            cuts,
            attempts: Attempts::default(),
            drafts: BTreeMap::new(),
            rows: 0,
            doubts: 0,
            doubtful_rounds: Vec::new(),
            labels: HashMap::default(),
            spellings: Spellings::default(),
            axis: None,
            progress: None,
            other_axes: HashMap::default(),
        }
    }

    /// Starts from the runs as `earlier` left them, for a file that continues after a rotation.
    pub fn continue_after(&mut self, earlier: &Self) {
        self.drafts = earlier.drafts.clone();
        (self.axis, self.progress) = (earlier.axis.clone(), earlier.progress);
        self.other_axes = earlier.other_axes.clone();
    }

    fn doubt(&mut self, round: i64) {
        self.doubts += 1;
        if !self.doubtful_rounds.contains(&round) {
            if self.doubtful_rounds.len() == 2 * DOUBTS_KEPT {
                self.doubtful_rounds.remove(DOUBTS_KEPT);
            }
            self.doubtful_rounds.push(round);
        }
    }

    /// Counts the values of a row that belongs to no run as set aside in the first run.
    fn set_aside(&mut self, reason: Reason, count: usize) {
        self.drafts.values_mut().take(1).for_each(|draft| draft.run.set_aside(reason, count));
    }

    fn has_new_label(&mut self, row: &TableRow) -> bool {
        let mut has_changed = false;
        for field in row.fields.iter().filter(|field| field.number.is_none()) {
            if field.name.kind > ColumnKind::Run && !is_phase(field.text)
                || self.layout.role(field).is_some()
            {
                continue;
            }
            let (text, has_room) = (hash(field.text), self.labels.len() < MAX_LABELS);
            match self.labels.get_mut(&field.name.text) {
                Some(old) => has_changed |= std::mem::replace(old, text) != text,
                None if has_room => drop(self.labels.insert(field.name.text.clone(), text)),
                None => {}
            }
        }
        has_changed
    }

    fn check_spellings(&mut self, row: &TableRow) {
        for field in row.fields.iter().filter(|field| field.number.is_none()) {
            if matches!(self.layout.role(field), Some(KeyRole::Prefix | KeyRole::Run))
                && let Some(problem) = self.spellings.check(&clip(field.text))
            {
                self.note(row.line, &problem);
            }
        }
    }

    /// A `loss` by epoch among rows by step is a curve of its own, `epoch/loss`.
    fn keep_axes_apart(&mut self, row: &TableRow, placed: &mut PlacedRow) {
        if *self.axis.get_or_insert_with(|| row.axis.key.clone()) == row.axis.key {
            return;
        }
        let run = self.drafts.get(&placed.run).map(|draft| &draft.run);
        for value in &mut placed.values {
            let own = format!("{}/{}", row.axis.text, value.name);
            let is_taken = run.is_some_and(|run| run.metrics.find(&value.name).is_some());
            let is_renamed = match self.other_axes.get(&own) {
                Some(&is_renamed) => is_renamed,
                None if self.other_axes.len() < MAX_OTHER_AXES => {
                    *self.other_axes.entry(own.clone()).or_insert(is_taken)
                }
                None => true,
            };
            if is_renamed {
                value.name = own.into();
            }
        }
    }
}

impl Output for RowSink {
    fn row(&mut self, row: TableRow) {
        self.rows += 1;
        let mut placed = self.layout.place(&row);
        self.keep_axes_apart(&row, &mut placed);
        if self.axis.as_ref() == Some(&row.axis.key) {
            self.progress = Some(TableProgress::after_row(self.progress, row.round));
        }
        let PlacedRow { run: part, participant, mut values, planned_rounds } = placed;
        let numbers = row.fields.iter().filter(|field| field.number.is_some()).count();
        if values.is_empty() {
            return self.set_aside(Reason::Bookkeeping, numbers);
        }
        if part.eq_ignore_ascii_case("total") {
            self.set_aside(Reason::Bookkeeping, numbers);
            return self.skip(row.line, "it is a total of the runs above it");
        }
        self.check_spellings(&row);
        let part = clip(&part);
        let mut is_doubtful = self.has_new_label(&row)
            || (row.exact_round.fract() != 0.0 && !self.layout.numbers_rows);
        if !self.drafts.contains_key(&*part) {
            if self.drafts.len() >= MAX_RUNS {
                let problem = format!("the file has over {MAX_RUNS} runs; the rest are left out");
                self.set_aside(Reason::Limit, numbers);
                return self.reporter.report_line("run_limit", row.line, &problem);
            }
            let run = Run::draft(self.reporter.path.clone(), self.reporter.skips.clone());
            self.drafts.insert(part.to_string(), TableDraft::new(run));
            is_doubtful |= !part.is_empty();
        }
        let draft = self.drafts.get_mut(&*part).expect("inserted above");
        draft.run.repeats = if self.layout.keeps_last_row { Repeats::Last } else { Repeats::Mean };
        draft.run.set_aside(Reason::Bookkeeping, numbers - values.len());
        let mut round = row.round;
        if self.layout.numbers_rows {
            let collides;
            (round, collides) = draft.number_row(&participant, row.fine_round(), &values);
            is_doubtful |= collides;
            values.push(RowValue {
                name: row.axis.text.as_str().into(),
                number: row.exact_round,
                is_measure: false,
            });
        }
        draft.run.status.planned_rounds = planned_rounds.or(draft.run.status.planned_rounds);
        draft.run.says_rounds = row.axis.key.contains("round");
        row.time().inspect(|&time| draft.set_time(round, time));
        if participant.is_empty() {
            is_doubtful |= draft.set(round, &values);
            draft.reach(round);
        } else {
            let measures = values.iter().filter(|value| value.is_measure);
            let kind = measures.fold(hash(&part), |sum, value| sum.wrapping_add(hash(&value.name)));
            let who = hash(&participant);
            is_doubtful |= self.attempts.note(kind, who, self.rows, round);
            if self.cuts.is_abandoned(kind, who, self.rows, round) {
                draft.run.set_aside(Reason::Restarted, values.len());
            } else {
                // Each cell is a report of its own, because a round may take several rows.
                for value in &values {
                    draft.run.report(
                        round,
                        &participant,
                        &value.name,
                        [(&*value.name, value.number)],
                    );
                }
                draft.reach(round);
            }
        }
        if is_doubtful {
            self.doubt(if self.layout.numbers_rows { row.fine_round() } else { round });
        }
    }

    fn skip(&mut self, line: u64, problem: &str) {
        self.reporter.report_line("bad_row", line, &format!("{problem}; the row is skipped"));
    }

    fn note(&mut self, line: u64, problem: &str) {
        self.reporter.report_line("bad_column", line, problem);
    }
}
