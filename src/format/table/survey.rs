//! Decides from a sample why rows collide: a column tells them apart, training restarted, or the cause is
//! unclear.

use super::layout::KeyRole;
use super::names::ColumnKind;
use super::sample::{RowSample, SampledColumn};

/// The limit on key columns to try, since each costs a pass over the sample.
const MAX_CANDIDATES: usize = 24;
const MAX_KEYS: usize = 8;
/// Fewer rounds than this that come twice in a row are put down to restarts.
const MIN_REPEATS: usize = 3;

/// The cause of a file's colliding rows.
pub enum CollisionCause {
    /// The columns that tell the rows apart, with a warning if most rounds still have several rows.
    Keys {
        keys: Vec<(String, KeyRole)>,
        keeps_last_row: bool,
        warning: Option<String>,
    },
    /// The round column does not keep rising, and the named column does.
    OtherRound(String),
    Unclear(String),
}

struct TableSurvey<'a> {
    sample: &'a RowSample,
    /// The most rows that one round has.
    widest: usize,
    keys: Vec<usize>,
    roles: Vec<(String, KeyRole)>,
    /// The number of colliding rows that the adopted keys do not explain.
    left: usize,
    has_inner_counter: bool,
}

/// `is_round_named` means that the user chose the round's column, and so its last row.
pub fn judge(sample: &RowSample, is_round_named: bool) -> CollisionCause {
    let widest = sample.rounds.values().copied().max().unwrap_or(0);
    let left = sample.collisions(&[], false).len();
    let mut survey = TableSurvey {
        sample,
        widest,
        keys: Vec::new(),
        roles: Vec::new(),
        left,
        has_inner_counter: false,
    };
    let axis = sample.axis.as_ref().map_or("round", |axis| &axis.text);
    survey.adopt_known();
    let is_unexplained = survey.roles.is_empty() || survey.left > 0;
    // A column of text may still explain the rows that a counter only numbers.
    let has_text_key =
        || !survey.candidates(|column| column.has_text && survey.is_regular(column)).is_empty();
    if let Some(name) = sample.counters.counting_on()
        && is_unexplained
        && !is_round_named
        && (survey.left == 0 || !has_text_key())
    {
        return CollisionCause::OtherRound(name.to_owned());
    }
    if sample.is_fine {
        survey.adopt_regular(|column| column.has_text);
        return CollisionCause::Keys { keys: survey.roles, keeps_last_row: false, warning: None };
    }
    // Tried before the counters, since a counter that numbers the rows would seem to explain every collision.
    survey.adopt_regular(|column| column.has_text || !column.takes_turns());
    let outer = survey.outer_counters();
    let counts_on = |column: &&&SampledColumn| {
        let key = &column.name.key;
        key.contains("global") && key.contains("step")
            || key.starts_with("iter") && column.spans.len() == column.count
    };
    if let Some(column) = outer.iter().find(counts_on)
        && !is_round_named
    {
        return CollisionCause::OtherRound(column.name.text.clone());
    }
    if let Some(column) =
        outer.iter().find(|column| column.spans.values().any(|span| span.0 < span.1))
    {
        let name = &column.name.text;
        return CollisionCause::Unclear(format!(
            "`{axis}` starts again in each `{name}`, so it does not number the rounds; give \
             `--rounds.column {name}` to take the last row of each, or write a step that keeps rising"
        ));
    }
    survey.adopt_regular(|_| true);
    survey.conclude(axis, is_round_named)
}

impl<'a> TableSurvey<'a> {
    /// Columns that vary and are not yet in use.
    fn candidates(&self, fits: impl Fn(&SampledColumn) -> bool) -> Vec<(usize, &'a SampledColumn)> {
        let unused =
            self.sample.columns.iter().enumerate().filter(|(at, _)| !self.keys.contains(at));
        let mut found: Vec<_> = unused
            .filter(|(_, column)| column.spans.len() > 1 && !column.has_time && fits(column))
            .collect();
        found.sort_by_key(|(_, column)| (column.name.kind, !column.has_text, column.has_fraction));
        found.truncate(MAX_CANDIDATES);
        found
    }

    fn collisions_with(&self, column: usize, allows_restarts: bool) -> usize {
        self.sample.collisions(&[&self.keys[..], &[column]].concat(), allows_restarts).len()
    }

    fn adopt(&mut self, column: usize, role: Option<KeyRole>) {
        self.left = self.collisions_with(column, false);
        self.keys.push(column);
        self.roles.extend(role.map(|role| (self.sample.columns[column].name.text.clone(), role)));
    }

    /// Unlike a measure or a file's name, a label has few values.
    fn is_label(&self, column: &SampledColumn) -> bool {
        column.has_phase || column.spans.len() <= self.widest.max(column.count * 3 / 4)
    }

    /// Adopts as keys the columns whose name or values show their role.
    fn adopt_known(&mut self) {
        for (at, column) in self.candidates(|column| known_role(column).is_some()) {
            let role = known_role(column);
            let explains = || self.is_label(column) && self.collisions_with(at, false) < self.left;
            // Curves can be mixed up without ever meeting in one round.
            let is_mixed = match role {
                Some(KeyRole::Prefix) => {
                    column.has_text && (column.has_phase || column.takes_turns())
                }
                _ => {
                    self.keys.is_empty()
                        && self.left == 0
                        && column.has_text
                        && (column.takes_turns() || column.changes_going_back > 0)
                }
            };
            let is_needed = explains()
                || is_mixed
                    && self.is_label(column)
                    && self.sample.shares_measures(at)
                    && self.splits_further(at);
            if is_needed && self.keys.len() < MAX_KEYS {
                self.adopt(at, role);
            }
        }
    }

    /// False for a column that only repeats one in use.
    fn splits_further(&self, column: usize) -> bool {
        let changes = |at: usize| self.sample.columns[at].changes;
        self.keys.iter().all(|&key| changes(key) != changes(column))
    }

    /// Adopts the counters that run within a round, whose last row then counts. Returns the counters that run
    /// outside the rounds.
    fn outer_counters(&mut self) -> Vec<&'a SampledColumn> {
        let mut helpful = self.candidates(|column| column.name.kind == ColumnKind::Counter);
        helpful.retain(|&(at, _)| self.collisions_with(at, false) < self.left);
        let (outer, inner): (Vec<_>, Vec<_>) =
            helpful.into_iter().partition(|&(at, _)| self.sample.rises_going_back(&self.keys, at));
        self.has_inner_counter = !inner.is_empty();
        inner.into_iter().for_each(|(at, _)| self.adopt(at, None));
        outer.into_iter().map(|(_, column)| column).collect()
    }

    /// Adopts any other column in which most values cover the rounds from the first one on. Making a run for
    /// each value loses no data.
    fn adopt_regular(&mut self, fits: fn(&SampledColumn) -> bool) {
        while self.left > 0 && self.keys.len() < MAX_KEYS {
            let candidates = self.candidates(|column| fits(column) && self.is_regular(column));
            let tried = candidates
                .into_iter()
                .map(|(at, column)| (self.collisions_with(at, false), at, column));
            let Some((_, at, column)) =
                tried.min_by_key(|&(left, ..)| left).filter(|&(left, ..)| left < self.left)
            else {
                return;
            };
            let is_long = column.has_text
                && self.sample.columns.iter().any(|other| other.name.kind == ColumnKind::Value);
            self.adopt(
                at,
                Some(if is_long && self.roles.iter().all(|(_, role)| *role != KeyRole::Prefix) {
                    KeyRole::Prefix
                } else {
                    KeyRole::Run
                }),
            );
        }
    }

    fn is_regular(&self, column: &SampledColumn) -> bool {
        let spans = || column.spans.values();
        let start = spans().map(|span| span.0).min();
        let is_most = |count: usize| 4 * count >= 3 * column.spans.len();
        !column.name.is_incidental()
            && !matches!(column.name.kind, ColumnKind::Host | ColumnKind::Value)
            && column.spans.len() <= self.widest
            && is_most(spans().filter(|span| Some(span.0) == start).count())
            && (column.has_text || is_most(spans().filter(|span| span.0 < span.1).count()))
    }

    fn conclude(self, axis: &str, is_round_named: bool) -> CollisionCause {
        let mut repeated = self.sample.collisions(&self.keys, true);
        let left = repeated.len();
        repeated.sort_unstable();
        repeated.dedup();
        let is_the_rule = repeated.len() > 1 && 2 * repeated.len() >= self.sample.rounds.len();
        let keeps_last_row = is_round_named || self.has_inner_counter;
        let Some(round) = repeated.first().filter(|_| is_the_rule) else {
            return CollisionCause::Keys { keys: self.roles, keeps_last_row, warning: None };
        };
        let mut suspects = self.candidates(|column| {
            !column.name.is_incidental()
                && column.name.kind != ColumnKind::Value
                && (column.has_text || !column.has_fraction)
        });
        suspects.retain(|&(at, _)| 2 * self.collisions_with(at, true) <= left);
        let names: Vec<_> =
            suspects.iter().map(|(_, column)| format!("`{}`", column.name.text)).collect();
        let problem = format!("several rows have `{axis}` {round}");
        if names.is_empty() || is_round_named {
            let warning = format!(
                "{problem}, and no column tells them apart, so their mean and extremes are shown"
            );
            let warning = (!keeps_last_row && left >= MIN_REPEATS).then_some(warning);
            return CollisionCause::Keys { keys: self.roles, keeps_last_row, warning };
        }
        CollisionCause::Unclear(format!(
            "{problem}, and they differ in {}; name the one that says who wrote a row with \
             --rounds.participant-column, or give `--rounds.column {axis}` to take the last row of each",
            names.join(", ")
        ))
    }
}

fn known_role(column: &SampledColumn) -> Option<KeyRole> {
    match column.name.kind {
        _ if column.has_phase => Some(KeyRole::Prefix),
        // Process ranks start at 0, or run from 1 without gaps. A sweep over a low-rank adapter's `rank` does
        // neither.
        ColumnKind::Participant
            if column.name.key == "rank"
                && column.range.0 != 0.0
                && column.range != (1.0, column.spans.len() as f64) =>
        {
            None
        }
        ColumnKind::Participant if !column.has_fraction => Some(KeyRole::Participant),
        // Hosts that follow each other mean a restart. Hosts that take turns are participants.
        ColumnKind::Host if column.takes_turns() => Some(KeyRole::Participant),
        ColumnKind::Prefix if column.has_text => Some(KeyRole::Prefix),
        ColumnKind::Run if column.has_text || !column.has_fraction => Some(KeyRole::Run),
        _ => None,
    }
}
