//! All rows of a few rounds, from the whole file, to find out what tells them apart.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::counters::CounterColumns;
use super::names::{ColumnKind, ColumnName};
use super::row::{Output, TableRow};
use crate::format::words::is_listed;

const FIRST_ROUNDS: usize = 16;
const MAX_CELLS: usize = 400_000;
/// How many ordinary numeric cells are sampled per row. A few show a collision as well as all would.
const MAX_PLAIN_CELLS: usize = 48;
const PHASES: &str = "train training fit val valid validation validate dev eval evaluate \
    evaluation test testing";

pub fn is_phase(text: &str) -> bool {
    is_listed(PHASES, text)
}

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// One column's statistics in the sample.
pub struct SampledColumn {
    pub name: Arc<ColumnName>,
    pub has_text: bool,
    pub has_fraction: bool,
    /// The minimum and maximum of the column's numbers.
    pub range: (f64, f64),
    pub has_phase: bool,
    /// The column has a time of day, such as `12:30:05`.
    pub has_time: bool,
    /// For each value, the first and the last round that has it.
    pub spans: HashMap<u64, (i64, i64)>,
    pub count: usize,
    /// How often its value differs from the row before, and how often the round goes back there.
    pub changes: usize,
    pub changes_going_back: usize,
    previous: Option<(i64, u64)>,
}

struct SampledCell {
    column: usize,
    value: u64,
    number: Option<f64>,
    is_measure: bool,
}

struct Sampled {
    round: i64,
    participant: u64,
    cells: Vec<SampledCell>,
}

impl Sampled {
    fn group(&self, keys: &[usize]) -> u64 {
        keys.iter().fold(self.participant, |group, &key| hash((group, self.get(key))))
    }

    fn get(&self, column: usize) -> Option<u64> {
        self.cells.iter().find(|cell| cell.column == column).map(|cell| cell.value)
    }
}

/// The rows of the file's first rounds, and of the doubtful rounds, in which the layout seemed wrong.
#[derive(Default)]
pub struct RowSample {
    doubtful: Vec<i64>,
    /// The number of rows in each sampled round.
    pub rounds: HashMap<i64, usize>,
    rows: Vec<Sampled>,
    pub columns: Vec<SampledColumn>,
    places: HashMap<String, usize>,
    pub axis: Option<Arc<ColumnName>>,
    /// The number of cells sampled from the first rounds, and from the doubtful ones.
    cells: [usize; 2],
    /// This field and `has_fractions` cover all rows, not only the sampled ones.
    pub counters: CounterColumns,
    pub has_fractions: bool,
    /// Rounds are compared with their fractions.
    pub is_fine: bool,
}

impl Output for RowSample {
    fn row(&mut self, mut row: TableRow) {
        self.counters.add(&row);
        self.has_fractions |= row.exact_round.fract() != 0.0;
        if self.is_fine {
            row.round = row.fine_round();
        }
        let is_doubtful = self.doubtful.contains(&row.round);
        let is_wanted =
            is_doubtful || self.rounds.len() < FIRST_ROUNDS || self.rounds.contains_key(&row.round);
        if !is_wanted || self.cells[usize::from(is_doubtful)] > MAX_CELLS / 2 {
            return;
        }
        *self.rounds.entry(row.round).or_default() += 1;
        self.axis.get_or_insert_with(|| row.axis.clone());
        let (is_measure, mut cells, mut plain) = (row.is_measure(), Vec::new(), 0);
        for field in &row.fields {
            let is_plain = field.name.kind == ColumnKind::Plain && field.number.is_some();
            plain += usize::from(is_plain);
            if is_plain && plain > MAX_PLAIN_CELLS {
                continue;
            }
            let value = hash((field.text, field.number.map(f64::to_bits)));
            let column = self.place(&field.name);
            self.columns[column].add(row.round, value, field.text, field.number);
            cells.push(SampledCell {
                column,
                value,
                number: field.number,
                is_measure: is_measure(field),
            });
        }
        self.cells[usize::from(is_doubtful)] += cells.len() + 1;
        let participant = hash((row.participant, &row.axis.key));
        self.rows.push(Sampled { round: row.round, participant, cells });
    }
}

impl SampledColumn {
    fn add(&mut self, round: i64, value: u64, text: &str, number: Option<f64>) {
        self.has_text |= number.is_none();
        self.has_fraction |= number.is_some_and(|number| number.fract() != 0.0);
        self.range =
            number.map_or(self.range, |one| (self.range.0.min(one), self.range.1.max(one)));
        self.has_phase |= is_phase(text);
        self.has_time |=
            text.starts_with(|c: char| c.is_ascii_digit()) && text.matches(':').count() > 1;
        let span = self.spans.entry(value).or_insert((round, round));
        *span = (span.0.min(round), span.1.max(round));
        self.count += 1;
        if let Some((before, other)) = self.previous.replace((round, value))
            && other != value
        {
            self.changes += 1;
            self.changes_going_back += usize::from(round < before);
        }
    }

    /// Whether a value comes back after another.
    pub fn takes_turns(&self) -> bool {
        self.changes >= self.spans.len()
    }
}

impl RowSample {
    pub fn new(doubtful: Vec<i64>, is_fine: bool) -> Self {
        Self { doubtful, is_fine, ..Self::default() }
    }

    /// Whether these columns are all there, and are enough to tell the rows apart.
    pub fn is_explained_by<'a>(&self, names: impl Iterator<Item = &'a String>) -> bool {
        let keys: Option<Vec<_>> = names.map(|name| self.places.get(name).copied()).collect();
        keys.is_some_and(|keys| self.collisions(&keys, true).is_empty())
    }

    fn place(&mut self, name: &Arc<ColumnName>) -> usize {
        if let Some(&at) = self.places.get(&name.text) {
            return at;
        }
        self.places.insert(name.text.clone(), self.columns.len());
        self.columns.push(SampledColumn {
            name: name.clone(),
            has_text: false,
            has_fraction: false,
            range: (f64::INFINITY, f64::NEG_INFINITY),
            has_phase: false,
            has_time: false,
            spans: HashMap::default(),
            count: 0,
            changes_going_back: 0,
            changes: 0,
            previous: None,
        });
        self.columns.len() - 1
    }

    /// The round of each row that would overwrite a measure with another value, if rows were told
    /// apart by these columns. With `allows_restarts`, going back to an earlier round begins anew.
    pub fn collisions(&self, keys: &[usize], allows_restarts: bool) -> Vec<i64> {
        let (mut attempts, mut held) = (HashMap::default(), HashMap::default());
        let collides = |row: &&Sampled| {
            let group = row.group(keys);
            let (last, attempt) = attempts.entry(group).or_insert((row.round, 0_usize));
            *attempt +=
                usize::from(allows_restarts && row.round < std::mem::replace(last, row.round));
            let measures =
                row.cells.iter().filter(|cell| cell.is_measure && !keys.contains(&cell.column));
            let overwritten = measures.filter(|cell| {
                let old = held.insert(hash((group, *attempt, row.round, cell.column)), cell.value);
                old.is_some_and(|old| old != cell.value)
            });
            overwritten.count() > 0
        };
        self.rows.iter().filter(collides).map(|row| row.round).collect()
    }

    /// Whether this column ever rises as the round goes back, among rows that the keys do not tell apart.
    pub fn rises_going_back(&self, keys: &[usize], column: usize) -> bool {
        let mut previous = HashMap::default();
        self.rows.iter().any(|row| {
            let number =
                row.cells.iter().find(|cell| cell.column == column).and_then(|cell| cell.number);
            let before =
                number.and_then(|number| previous.insert(row.group(keys), (row.round, number)));
            before.is_some_and(|(round, other)| row.round < round && number > Some(other))
        })
    }

    /// Whether most measures of some rows also come with another value in this column.
    pub fn shares_measures(&self, column: usize) -> bool {
        let mut owners: HashMap<usize, HashSet<u64>> = HashMap::default();
        let labelled = || self.rows.iter().filter_map(|row| Some((row.get(column)?, &row.cells)));
        for (value, cells) in labelled() {
            for cell in cells {
                owners.entry(cell.column).or_default().insert(value);
            }
        }
        labelled().any(|(_, cells)| {
            let measures = || cells.iter().filter(|cell| cell.is_measure && cell.column != column);
            2 * measures().filter(|cell| owners[&cell.column].len() > 1).count()
                > measures().count()
        })
    }
}
