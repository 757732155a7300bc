//! Where a job's wall time went over all its attempts, and how often it should save.
//!
//! Each attempt is measured on the clock of one rank: the one that saves, or else the first.

use std::collections::BTreeMap;

use serde::Serialize;

use super::timeline::median;
use super::{Job, Phase, Phases, Rank, Reading, StepRow, Work};

/// A first step that takes this many times the usual is mostly start-up, such as compiling.
const FIRST_STEP_FACTOR: f64 = 3.0;

/// Seconds by use, which add up to the wall time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Uses {
    pub start_up: f64,
    pub training: f64,
    pub data: f64,
    pub checkpoint: f64,
    pub evaluation: f64,
    pub waiting: f64,
    pub hung: f64,
    /// Time in steps after an attempt's last save, which the next attempt has to repeat.
    pub lost: f64,
    /// From one attempt's last work to the next one's start.
    pub restart: f64,
    pub other: f64,
}

impl Uses {
    pub fn named(&self) -> [(&'static str, f64); 10] {
        [
            ("start-up", self.start_up),
            ("training", self.training),
            ("data", self.data),
            ("saving", self.checkpoint),
            ("evaluation", self.evaluation),
            ("waiting", self.waiting),
            ("hangs", self.hung),
            ("lost steps", self.lost),
            ("restarts", self.restart),
            ("other", self.other),
        ]
    }

    pub fn total(&self) -> f64 {
        self.named().iter().map(|(_, seconds)| seconds).sum()
    }
}

/// A job's time over all its attempts.
#[derive(Clone, Debug, Default)]
pub struct TimeUse {
    pub uses: Uses,
    pub attempts: u64,
    pub lost_steps: u64,
    pub saves: u64,
    kept_seconds: f64,
    kept_steps: u64,
}

/// How often to save.
#[derive(Clone, Copy, Serialize)]
pub struct SaveInterval {
    pub seconds: f64,
    pub steps: Option<u64>,
    /// The inputs: the time of one save, and the mean time between failures.
    pub save_seconds: f64,
    pub seconds_between_failures: f64,
}

/// One attempt, as measured by its chosen rank.
struct Attempt<'a> {
    rank: &'a Rank,
    has_hung: bool,
}

impl TimeUse {
    /// `hangs` says whether the latest attempt hangs or hung. Returns `None` if an attempt has no
    /// file here.
    pub fn of(job: &Job, hangs: bool, hang_after: f64) -> Option<Self> {
        let mut by_number = BTreeMap::<u32, Vec<&Rank>>::new();
        for rank in job.history.iter().chain(&job.earlier).chain(&job.ranks) {
            by_number.entry(rank.identity.attempt).or_default().push(rank);
        }
        let latest = job.restarts();
        by_number.retain(|&number, _| number <= latest);
        if by_number.len() <= latest as usize {
            return None;
        }
        let attempts = by_number.iter().filter_map(|(&number, ranks)| {
            let rank = *ranks
                .iter()
                .min_by_key(|rank| (std::cmp::Reverse(rank.saved_steps()), rank.number()))?;
            let was_still = rank.status.idle >= hang_after.min(rank.deadline(hang_after))
                && !matches!(rank.status.phase, Phase::Checkpoint | Phase::Evaluation);
            let was_ended = ranks.iter().any(|rank| rank.exit.was_hung);
            Some(Attempt {
                rank,
                has_hung: was_ended || if number == latest { hangs } else { was_still },
            })
        });
        let mut time = Self { attempts: u64::from(latest) + 1, ..Self::default() };
        let mut previous_end = None;
        for (attempt, number) in attempts.zip(0..) {
            let created = attempt.rank.identity.created;
            // The gap between two attempts is the only time that is read from the files' own times.
            let gap = previous_end.map(|end: f64| (created - end).max(0.0));
            let start_up_seconds = attempt.start_up_seconds(gap);
            time.uses.restart += gap.map_or(0.0, |gap| gap - start_up_seconds);
            time.uses.start_up += start_up_seconds;
            previous_end = Some(created + time.add(&attempt, number < latest));
        }
        Some(time)
    }

    /// Adds an attempt's time since its rank's file was created, and returns those seconds.
    fn add(&mut self, attempt: &Attempt, is_restarted: bool) -> f64 {
        let (rank, status) = (attempt.rank, &attempt.rank.status);
        let (usual, end) = (attempt.usual_step(), attempt.end());
        let last = rank.rows.last().copied().unwrap_or_default();
        let saved = if is_restarted { rank.saved_steps().min(last.steps) } else { last.steps };
        let (all, kept) = (attempt.totals_after(last.steps), attempt.totals_after(saved));
        let steps_end = attempt.clock(&last).min(end);
        let in_steps = |own: Phases| own.total() - own[Phase::Checkpoint] - own[Phase::Evaluation];

        // The time after the last complete step.
        let tail = status.totals - last.totals;
        let saving = status.saves.map_or(0.0, |own| own.seconds - last.totals[Phase::Checkpoint]);
        let (saving, evaluating) =
            (saving.max(tail[Phase::Checkpoint]).max(0.0), tail[Phase::Evaluation].max(0.0));
        let unreported = status.steps.saturating_sub(last.steps) as f64 * usual;
        let busy_until = match attempt.has_hung {
            true if rank.rows.is_empty() => status.seconds - status.idle,
            true => (status.seconds - status.idle)
                .min(steps_end + saving + evaluating + unreported + usual),
            false => status.seconds.max(steps_end + unreported),
        };
        let busy_until = busy_until.max(steps_end).min(end);
        let saving = saving.min(busy_until - steps_end);
        let evaluating = evaluating.min(busy_until - steps_end - saving);
        let rest = busy_until - steps_end - saving - evaluating;

        let uses = &mut self.uses;
        uses.start_up += (steps_end - all.total()).max(0.0);
        uses.training += kept.of(Work::Compute) - kept[Phase::Evaluation];
        uses.data += kept[Phase::Data];
        uses.waiting += kept[Phase::Waiting];
        uses.other += kept[Phase::Other];
        uses.checkpoint += all[Phase::Checkpoint] + saving;
        uses.evaluation += all[Phase::Evaluation] + evaluating;
        uses.lost += (in_steps(all) - in_steps(kept)).max(0.0);
        *match (rank.rows.is_empty(), is_restarted) {
            (true, _) => &mut uses.start_up,
            (_, true) => &mut uses.lost,
            (_, false) => &mut uses.other,
        } += rest;
        *match (attempt.has_hung, is_restarted) {
            (true, _) => &mut uses.hung,
            (_, true) => &mut uses.restart,
            (_, false) => &mut uses.other,
        } += end - busy_until;
        self.kept_seconds += in_steps(kept);
        self.kept_steps += saved;
        self.lost_steps += if is_restarted { status.steps.saturating_sub(saved) } else { 0 };
        self.saves += status.saves.map_or(0, |own| own.count);
        end
    }

    /// The share of the wall time that went into steps which were kept.
    pub fn goodput(&self) -> Option<f64> {
        Some(self.kept_seconds / self.uses.total()).filter(|share| share.is_finite())
    }

    /// The best interval by Young's formula, which balances time spent saving against work lost in
    /// a failure. `has_failed` says whether the latest attempt failed. `None` without a failure or
    /// a save.
    pub fn save_interval(&self, has_failed: bool) -> Option<SaveInterval> {
        let failures = (self.attempts - 1 + u64::from(has_failed)) as f64;
        let save_seconds = self.uses.checkpoint / self.saves as f64;
        let at_work = self.uses.total() - self.uses.start_up - self.uses.hung - self.uses.restart;
        let seconds_between_failures = at_work / failures;
        let seconds = (2.0 * save_seconds * seconds_between_failures).sqrt();
        let steps = seconds * self.kept_steps as f64 / self.kept_seconds;
        (seconds.is_finite() && seconds > 0.0).then(|| SaveInterval {
            seconds,
            steps: steps.is_finite().then(|| (steps.round() as u64).max(1)),
            save_seconds,
            seconds_between_failures,
        })
    }
}

impl Rank {
    /// How many steps its last finished save holds.
    fn saved_steps(&self) -> u64 {
        match self.status.saves {
            Some(saves) if self.status.is_saving => saves.earlier_step,
            Some(saves) => saves.step,
            // Format 1 shows a save only by its time, in the step that follows it.
            None if self.identity.measures.is_empty() => {
                let has_saved = |pair: &&[StepRow]| {
                    pair[1].totals[Phase::Checkpoint] > pair[0].totals[Phase::Checkpoint]
                };
                self.rows.windows(2).rfind(has_saved).map_or(0, |pair| pair[1].steps - 1)
            }
            None => 0,
        }
    }
}

impl Attempt<'_> {
    /// The start-up seconds before the rank's file was created, at most the `gap` since the
    /// previous attempt.
    fn start_up_seconds(&self, gap: Option<f64>) -> f64 {
        let (identity, room) = (&self.rank.identity, gap.unwrap_or(f64::INFINITY));
        // A command may run several jobs, and a launcher may restart its ranks within one command.
        let by_exec =
            self.rank.exit.command_seconds.and(identity.exec_seconds).filter(|&own| own <= room);
        by_exec.unwrap_or(identity.process_seconds).min(room).max(0.0)
    }

    /// When the attempt ended. Like the other times, it is in seconds since the rank's file was created.
    fn end(&self) -> f64 {
        let (rank, identity) = (self.rank, &self.rank.identity);
        let by_exec =
            rank.exit.command_seconds.zip(identity.exec_seconds).map(|(all, before)| all - before);
        let reported = rank.status.seconds
            + if rank.is_alive() && rank.has_missed_reports() { rank.silence } else { 0.0 };
        by_exec.map_or(reported, |own| own.max(reported))
    }

    /// When a row's last step ended. Format 1 has no clock, so the sum of the phases stands in for it.
    fn clock(&self, row: &StepRow) -> f64 {
        row[Reading::Clock].max(row.totals.total())
    }

    fn usual_step(&self) -> f64 {
        let lengths = self.rank.rows.windows(2);
        median(lengths.map(|pair| {
            (pair[1].totals - pair[0].totals).total()
                / (pair[1].steps - pair[0].steps).max(1) as f64
        }))
    }

    /// The phase totals of the first `steps` steps, without the start-up time within the first step.
    fn totals_after(&self, steps: u64) -> Phases {
        let rows = &self.rank.rows;
        if steps == 0 {
            return Phases::default();
        }
        let Some(first) = rows.first() else { return Phases::default() };
        let at = rows.partition_point(|row| row.steps < steps).min(rows.len() - 1);
        let (from, to) = (at.checked_sub(1).map(|own| rows[own]).unwrap_or_default(), rows[at]);
        let part = (steps - from.steps) as f64 / (to.steps - from.steps).max(1) as f64;
        let totals = from.totals + (to.totals - from.totals).times(part);
        let usual = self.usual_step() * first.steps as f64;
        match first.totals.total() {
            seconds
                if usual > 0.0 && seconds > FIRST_STEP_FACTOR * usual && steps >= first.steps =>
            {
                totals - first.totals.times(1.0 - usual / seconds)
            }
            _ => totals,
        }
    }
}
