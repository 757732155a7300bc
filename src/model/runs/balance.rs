//! Accounts for every value that was read: it is shown, or it is set aside for a reason.

use std::fmt;
use std::ops::AddAssign;

use super::run::Run;

/// A run gets a remark once this share of its values is set aside for reasons that can hide results.
const NOTABLE_SHARE: f64 = 0.1;
const MIN_NOTABLE: u64 = 3;

/// Why a value is not shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Restarted,
    Replaced,
    NoRound,
    Limit,
    Once,
    Unnamed,
    Progress,
    Bookkeeping,
}

impl Reason {
    const ALL: [Self; 8] = [
        Self::Restarted,
        Self::Replaced,
        Self::NoRound,
        Self::Limit,
        Self::Once,
        Self::Unnamed,
        Self::Progress,
        Self::Bookkeeping,
    ];

    fn words(self) -> &'static str {
        match self {
            Self::Restarted => "replaced after a restart",
            Self::Replaced => "replaced by a later value for the same round",
            Self::NoRound => "outside any round",
            Self::Limit => "past a limit",
            Self::Once => "in no curve, as settings and final results are",
            Self::Unnamed => "without a name",
            Self::Progress => "from a progress bar",
            Self::Bookkeeping => "the writer's own bookkeeping, labels or totals",
        }
    }

    fn can_hide_results(self) -> bool {
        matches!(self, Self::Restarted | Self::Replaced | Self::NoRound | Self::Limit)
    }
}

/// Counts of values by [`Reason`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SetAside([u64; Reason::ALL.len()]);

impl SetAside {
    pub fn add(&mut self, reason: Reason, count: usize) {
        self.0[reason as usize] += count as u64;
    }

    /// Undoes `add`, for values that are shown after all.
    pub fn take_back(&mut self, reason: Reason, count: usize) {
        self.0[reason as usize] = self.0[reason as usize].saturating_sub(count as u64);
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Reason, u64)> {
        Reason::ALL.into_iter().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

/// How many values were read, shown and set aside, for a curve, a run or several runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ValueTally {
    pub read: u64,
    /// Values shown as a point of a curve, or as a part of a round's mean.
    pub shown: u64,
    pub set_aside: SetAside,
}

impl ValueTally {
    pub fn of_set_aside(reason: Reason, count: usize) -> Self {
        let mut balance = Self { read: count as u64, ..Self::default() };
        balance.set_aside.add(reason, count);
        balance
    }

    /// Values that are neither shown nor set aside, which only a bug can cause.
    pub fn missing(&self) -> i64 {
        self.read as i64 - self.shown as i64 - self.set_aside.total() as i64
    }

    /// Completes "In this run, ...", if so much is set aside that a reader should know.
    pub fn remark(&self) -> Option<String> {
        let notable =
            Vec::from_iter(self.set_aside.iter().filter(|(reason, _)| reason.can_hide_results()));
        let count: u64 = notable.iter().map(|(_, count)| count).sum();
        let reasons = Vec::from_iter(
            notable.iter().map(|(reason, count)| format!("{count} {}", reason.words())),
        );
        (count >= MIN_NOTABLE && count as f64 >= NOTABLE_SHARE * (self.shown + count) as f64).then(
            || format!("{count} of {} values are not shown: {}", self.read, reasons.join(", ")),
        )
    }
}

impl AddAssign for ValueTally {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.shown += other.shown;
        other
            .set_aside
            .iter()
            .for_each(|(reason, count)| self.set_aside.add(reason, count as usize));
    }
}

impl fmt::Display for ValueTally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} values read: {} shown", self.read, self.shown)?;
        self.set_aside
            .iter()
            .try_for_each(|(reason, count)| write!(out, "; {count} {}", reason.words()))?;
        match self.missing() {
            0 => Ok(()),
            count => write!(out, "; {count} unaccounted for, which is a bug that you may report"),
        }
    }
}

impl Run {
    /// Counts values that a reader discards before they reach a curve.
    pub fn set_aside(&mut self, reason: Reason, count: usize) {
        self.outside_curves += ValueTally::of_set_aside(reason, count);
    }

    /// The counts for the whole run. Call `settle` first.
    pub fn balance(&self) -> ValueTally {
        self.joined_balance.as_deref().copied().unwrap_or_else(|| {
            let mut balance = self.outside_curves;
            self.metrics.iter().for_each(|(_, metric)| balance += metric.value.balance());
            balance
        })
    }

    /// Sets the balance of a run that was merged from two logs. A value that both have counts twice.
    pub fn take_balances_of(&mut self, logs: [&Run; 2]) {
        let mut balance = logs[0].balance();
        balance += logs[1].balance();
        self.joined_balance = Some(balance.into());
    }

    /// See [`ValueTally::remark`]. Only for runs read from files, since a manager routinely replaces
    /// its reports.
    pub fn set_aside_remark(&self) -> Option<String> {
        self.is_log.then(|| self.balance().remark())?
    }
}
