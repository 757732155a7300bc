//! Which column counts the rows, going by what the columns do and not by their names.

use std::sync::Arc;

use super::names::ColumnName;
use super::row::TableRow;

const MAX_COUNTERS: usize = 16;

/// How one column moves from row to row.
struct ColumnTrend {
    name: Arc<ColumnName>,
    previous: f64,
    rows: usize,
    rises: usize,
    falls: usize,
    /// How often it falls where the round rises, as a batch does in each epoch.
    restarts: usize,
    has_fraction: bool,
}

impl ColumnTrend {
    fn new(name: &Arc<ColumnName>, value: f64) -> Self {
        Self {
            name: name.clone(),
            previous: value,
            rows: 0,
            rises: 0,
            falls: 0,
            restarts: 0,
            has_fraction: false,
        }
    }

    /// Returns whether the column's value has risen.
    fn add(&mut self, value: f64, has_round_risen: bool) -> bool {
        let previous = std::mem::replace(&mut self.previous, value);
        self.rows += 1;
        self.rises += usize::from(value > previous);
        self.falls += usize::from(value < previous);
        self.restarts += usize::from(value <= previous && has_round_risen);
        self.has_fraction |= value.fract() != 0.0;
        value > previous
    }
}

/// The round's column, and the others whose names could number rounds too.
#[derive(Default)]
pub struct CounterColumns {
    round: Option<ColumnTrend>,
    others: Vec<ColumnTrend>,
    has_participants: bool,
}

impl CounterColumns {
    pub fn add(&mut self, row: &TableRow) {
        let round = self.round.get_or_insert_with(|| ColumnTrend::new(row.axis, row.exact_round));
        if round.name.text != row.axis.text {
            return;
        }
        let has_risen = round.add(row.exact_round, false);
        self.has_participants |= row.participant.is_some();
        for field in row.fields.iter().filter(|field| field.name.may_number_rounds()) {
            let Some(value) = field.number else { continue };
            if self.others.len() < MAX_COUNTERS
                && self.others.iter().all(|own| own.name.text != field.name.text)
            {
                self.others.push(ColumnTrend::new(&field.name, value));
            }
            if let Some(own) = self.others.iter_mut().find(|own| own.name.text == field.name.text) {
                own.add(value, has_risen);
            }
        }
    }

    /// A column that keeps rising while the round column repeats, or goes up and down as a length does.
    pub fn counting_on(&self) -> Option<&str> {
        if self.has_participants {
            return None;
        }
        let round = self.round.as_ref()?;
        let counts_on = |own: &&ColumnTrend| {
            let is_everywhere = own.rows == round.rows && !own.has_fraction;
            let is_steady = 4 * own.falls <= own.rises && 4 * own.restarts < round.rises.max(1);
            // Until the round has risen, a batch cannot show that it starts again.
            let is_proven = round.rises > 0 || own.name.key != "batch";
            is_everywhere && is_steady && is_proven && own.rises > round.rises
        };
        self.others
            .iter()
            .filter(counts_on)
            .min_by_key(|own| std::cmp::Reverse(own.rises))
            .map(|own| own.name.text.as_str())
    }
}
