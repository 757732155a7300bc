//! Why one run is slower than another, and what differs in how they were started.

mod rounds;
mod setup;
mod steps;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use self::setup::{Difference, RunSetup};
use super::account::Account;
use super::job_wording::lines_of;
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::{JobDiagnosis, Phase};
use crate::model::runs::Run;
use crate::output::{Cell, Screen, write_table};
use crate::text::printable;
use crate::units::{percent, short_duration};

/// A change counts if it is at least this share of a step, and at least `MIN_ERRORS` standard errors.
const MIN_CHANGE: f64 = 0.05;
const MIN_ERRORS: f64 = 3.0;
/// A cause is named if it makes up this share of the change.
const NOTABLE_PART: f64 = 0.2;
/// The first `1 / WARM_UP_PART` of the rounds includes the start-up, so it is left out of the noise
/// estimate.
const WARM_UP_PART: usize = 5;

/// One of the two runs.
pub struct ComparedRun {
    account: Account,
    job: Option<Arc<JobDiagnosis>>,
    setup: RunSetup,
    /// The standard error of its seconds a round. `None` where single rounds are unknown.
    error: Option<f64>,
}

impl ComparedRun {
    pub fn of_job(judged: Arc<JobDiagnosis>) -> Self {
        Self {
            account: Account::of_job(&judged),
            setup: setup::of_job(&judged.job),
            error: standard_error(judged.curve.iter().map(|point| point.seconds).collect()),
            job: Some(judged),
        }
    }

    /// `run` is the same run as its source gives it.
    pub fn of_run(account: Account, run: Option<&Run>) -> Self {
        let durations =
            |run: &Run| run.durations.points().iter().map(|(_, seconds)| seconds).collect();
        Self {
            account,
            job: None,
            setup: run.map(setup::of_run).unwrap_or_default(),
            error: run.map(durations).and_then(standard_error),
        }
    }

    fn unit(&self) -> &'static str {
        if self.account.phases.is_some() { "step" } else { "round" }
    }
}

fn standard_error(seconds: Vec<f64>) -> Option<f64> {
    let warm = seconds.get(seconds.len().div_ceil(WARM_UP_PART)..).filter(|own| own.len() > 1)?;
    let count = warm.len() as f64;
    let mean = warm.iter().sum::<f64>() / count;
    let variance = warm.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count - 1.0);
    Some((variance / count).sqrt())
}

/// The seconds of a step or round in both runs.
#[derive(Clone, Copy)]
struct TimeChange {
    old: f64,
    new: f64,
    /// The smallest difference in seconds that is more than chance.
    min_clear: f64,
}

impl TimeChange {
    fn is_clear(self) -> bool {
        self.seconds().abs() >= self.min_clear
    }

    fn seconds(self) -> f64 {
        self.new - self.old
    }

    fn is_notable_part(self, seconds: f64) -> bool {
        seconds >= NOTABLE_PART * self.seconds()
    }

    /// The share of the new run's time that undoing `seconds` of the change would save.
    fn share(self, seconds: f64) -> f64 {
        seconds.min(self.seconds()) / self.new
    }
}

/// The new run's account, in which the findings are what has changed.
#[derive(Serialize)]
pub struct RunDifference {
    #[serde(flatten)]
    account: Account,
    against: Against,
    #[serde(skip)]
    summary: String,
}

#[derive(Serialize)]
struct Against {
    run: String,
    round_seconds: Option<f64>,
    /// The new run's seconds a round, divided by the old one's.
    ratio: Option<f64>,
    /// Whether it is slower by more than chance.
    is_slower: Option<bool>,
    /// The typical participant's seconds a round by phase, in the old run and in the new.
    phases: BTreeMap<&'static str, [f64; 2]>,
    setup: Vec<Difference>,
}

impl RunDifference {
    pub fn new(new: ComparedRun, old: ComparedRun) -> Result<Self, String> {
        if new.account.run == old.account.run {
            return Err(format!(
                "--run and --against both mean run {}; name two different runs",
                old.account.run
            ));
        }
        let seconds = old.account.round_seconds.zip(new.account.round_seconds);
        let noise = MIN_ERRORS * old.error.unwrap_or(0.0).hypot(new.error.unwrap_or(0.0));
        let change = seconds.filter(|&(old, _)| old > 0.0).map(|(old, new)| TimeChange {
            old,
            new,
            min_clear: noise.max(MIN_CHANGE * old),
        });
        let slowdown = change.filter(|own| own.is_clear() && own.seconds() > 0.0);
        let summary = summary(&new, &old, change);
        let against = Against {
            run: old.account.run.clone(),
            round_seconds: old.account.round_seconds,
            ratio: change.map(|own| own.new / own.old),
            is_slower: change.map(|_| slowdown.is_some()),
            phases: phases(&new.account, &old.account),
            setup: setup::differences(&new.setup, &old.setup),
        };
        let changed = slowdown.map(|change| findings(&new, &old, change)).unwrap_or_default();
        let mut account = new.account;
        // An end or a hang matters more than a slower step, and so stays first.
        let is_worse = account.verdict < Verdict::Slow;
        let (first, rest) =
            account.findings.split_at(usize::from(is_worse).min(account.findings.len()));
        let is_new = |own: &&Finding| {
            !is_among(own, &old.account.findings)
                && changed.iter().all(|one| one.cause != own.cause)
        };
        account.findings =
            first.iter().chain(&changed).chain(rest.iter().filter(is_new)).cloned().collect();
        if slowdown.is_some() && !is_worse {
            account.verdict = Verdict::Slow;
        }
        Ok(Self { account, against, summary })
    }

    pub fn write(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        let paragraphs = [vec![self.summary.clone()]]
            .into_iter()
            .chain(self.account.findings.iter().map(lines_of));
        for lines in paragraphs {
            lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
            writeln!(out)?;
        }
        let Against { phases, setup, .. } = &self.against;
        if !phases.is_empty() {
            let is_job = self.account.phases.is_some();
            let (title, scale) = if is_job { ("ms a step", 1e3) } else { ("seconds a round", 1.0) };
            let rows = phases.iter().map(|(name, [old, new])| {
                [Cell::Text(name)]
                    .into_iter()
                    .chain([*old, *new, new - old].map(|own| Cell::Tenths(own * scale)))
                    .collect()
            });
            write_table(
                out,
                [[title, "old", "new", "change"].map(Cell::Text).to_vec()].into_iter().chain(rows),
                screen,
            )?;
            writeln!(out)?;
        }
        if setup.is_empty() {
            return writeln!(out, "Nothing differs in what is recorded of their set-up.");
        }
        let rows = setup.iter().map(|own| {
            let [old, new] =
                [&own.old, &own.new].map(|value| value.as_deref().unwrap_or("(not set)"));
            [&*own.name, old, new].map(Cell::Text).to_vec()
        });
        write_table(
            out,
            [["set-up", "old", "new"].map(Cell::Text).to_vec()].into_iter().chain(rows),
            screen,
        )
    }
}

fn is_among(finding: &Finding, others: &[Finding]) -> bool {
    others.iter().any(|own| own.cause == finding.cause && own.participants == finding.participants)
}

fn findings(new: &ComparedRun, old: &ComparedRun, change: TimeChange) -> Vec<Finding> {
    let mut found = match new.account.phases.and(old.account.phases) {
        Some(_) => steps::findings(new, old, change),
        None => rounds::findings(&new.account, &old.account, change),
    };
    found.sort_by(|a, b| b.share.unwrap_or(0.0).total_cmp(&a.share.unwrap_or(0.0)));
    found
}

fn phases(new: &Account, old: &Account) -> BTreeMap<&'static str, [f64; 2]> {
    let of_steps =
        old.phases.zip(new.phases).into_iter().flat_map(|(old, new)| {
            Phase::ALL.map(|phase| (phase.label(), [old[phase], new[phase]]))
        });
    let of_rounds = new.typical_seconds.known();
    let of_rounds = of_rounds
        .filter_map(|(part, seconds)| Some((part.label(), [old.typical_seconds[part]?, seconds])));
    of_steps.chain(of_rounds).filter(|(_, both)| *both != [0.0; 2]).collect()
}

fn summary(new: &ComparedRun, old: &ComparedRun, change: Option<TimeChange>) -> String {
    let (unit, new_run, old_run) = (new.unit(), &new.account.run, &old.account.run);
    let Some(change) = change else {
        let untimed = if new.account.round_seconds.is_none() { new_run } else { old_run };
        return format!("Run {untimed} has no timed {unit}, so only the set-up can be compared.");
    };
    let size = percent(change.seconds().abs() / change.old);
    let judgement = match (change.is_clear(), change.seconds() > 0.0) {
        (false, _) => "That is not a clear difference".to_owned(),
        (_, true) => format!("That is {size} longer"),
        (_, false) => format!("That is {size} shorter"),
    };
    format!(
        "A {unit} takes {} in run {new_run}, and took {} in run {old_run}. {judgement}.",
        short_duration(change.new),
        short_duration(change.old)
    )
}
