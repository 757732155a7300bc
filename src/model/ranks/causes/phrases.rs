//! Builds the findings for late ranks, bottlenecks, deaths and hangs, whose wording many causes share.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::bottleneck::{Bottleneck, SeenOn};
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::status::HotLine;
use crate::model::ranks::words::{at, likewise, listed, numbers, who};
use crate::model::ranks::{Rank, Work};
use crate::units::{counted, duration, percent, short_duration};

fn on_line(finding: Finding, line: Option<&HotLine>) -> Finding {
    match line {
        Some(line) => finding.at(&line.line, &line.source),
        None => finding,
    }
}

fn place_of(line: Option<&HotLine>) -> String {
    match line.map(|line| (at(&line.line), line.inside.rsplit_once(' '))) {
        Some((place, Some((file, function)))) => {
            format!(",{place} (within `{function}` of {file})")
        }
        Some((place, None)) => format!(",{place}"),
        None => String::new(),
    }
}

impl Case<'_> {
    /// One finding for all the ranks that are late in this work. Its text describes the costliest rank.
    pub(super) fn late_in(&self, work: Work, advice: &str) -> Option<Finding> {
        let all = Vec::from_iter(self.evidence.late.iter().filter(|late| late.kinds[0] == work));
        let late = *all.first()?;
        let activity = |&kind: &Work| match kind {
            Work::Compute if kind == work => format!("computing ({})", late.phase.label()),
            _ => kind.activity().to_owned(),
        };
        let when = match &late.steps {
            Some(steps) if late.has_recovered => {
                format!("was slow in steps {} to {}", steps.start, steps.end - 1)
            }
            Some(steps) => format!("has been slow since step {}", steps.start),
            None => "is slow".to_owned(),
        };
        let detail = format!(
            "{} {when} in {}{}: the others wait {} a step for it, which is {} of the time and {} in all.{}",
            who(self.job, &self.job.ranks[late.at]),
            late.kinds.iter().map(activity).collect::<Vec<_>>().join(" and "),
            place_of(late.line.as_ref()),
            short_duration(late.lag_seconds),
            percent(late.share),
            duration(late.cost_seconds),
            likewise(all.iter().map(|late| late.rank)),
        );
        let mut ranks = Vec::from_iter(all.iter().map(|late| late.rank));
        ranks.sort_unstable();
        let finding = Finding::new(work.label(), detail, advice).naming(ranks);
        Some(on_line(finding.saving(late.cost_seconds / self.seconds()), late.line.as_ref()))
    }

    pub(super) fn held_back_by(
        &self,
        work: Work,
        advice: impl Fn(&Bottleneck) -> &'static str,
    ) -> Option<Finding> {
        let found = self.evidence.bottlenecks.iter().find(|one| one.work == work)?;
        let (activity, place) = (work.activity(), place_of(found.line.as_ref()));
        let cost = format!(
            "{} a step, {} of the time",
            short_duration(found.seconds),
            percent(found.share)
        );
        let opening = format!("The whole job is held back by {activity}{place}");
        let detail = match &found.seen {
            SeenOn::OnAll => format!("{opening}: {cost}."),
            SeenOn::OnLoader(rank) => format!("{opening}, which rank {rank} does for all: {cost}."),
            SeenOn::OnSlowest(rank) => format!(
                "{opening}: {cost}. That shows only on rank {rank}, but the others do the same work while \
                 they wait, and are not seen to be much quicker at it."
            ),
            SeenOn::InGroup(ranks) => format!(
                "The group of {} is slow in {activity}: {cost}. Its ranks wait for each other in compiled \
                 code, so the evidence cannot tell which of them it is.",
                listed(ranks.iter().copied())
            ),
        };
        let finding = Finding::new(work.label(), detail, advice(found)).saving(found.share);
        Some(on_line(finding, found.line.as_ref()))
    }

    /// A finding for a death. `what` completes a sentence such as "Rank 1 went first, in step 20: ...".
    pub(super) fn died(&self, death: &Death, cause: &str, what: &str, advice: &str) -> Finding {
        let (ranks, first) = (Vec::from_iter(&death.ranks), &death.ranks[0]);
        let when = match death.step {
            0 => "before the first step".to_owned(),
            step => format!("in step {step}"),
        };
        let opening = match (ranks.len(), first.identity.world) {
            (_, 1) => format!("{} ended {when}", who(self.job, first)),
            (1, _) => format!("{} went first, {when}", who(self.job, first)),
            _ => format!(
                "{} ended at the same time ({}), {when}. Rank {}",
                counted(ranks.len() as u64, "rank"),
                listed(numbers(&ranks)),
                first.number()
            ),
        };
        let past = if death.was_restarted { "Before the last restart: " } else { "" };
        // A fault that the program itself triggered is not the cause, but it confirms the program's error.
        let faults = if cause == "hardware" { None } else { first.exit.faults.last() };
        let fault =
            faults.map(|fault| format!(" While it ran, its machine reported: {}.", fault.text));
        let what = what.trim_end_matches('.');
        let detail = format!("{past}{opening}: {what}.{}", fault.unwrap_or_default());
        // A rank that was killed while making progress has no code location in its last report.
        Finding::new(cause, detail, advice).blaming(self.job, &ranks).with_stack(first.place())
    }

    /// A finding for a hang. `what` is one or more whole sentences.
    pub(super) fn hung(&self, hang: &Hang, cause: &str, what: &str, advice: &str) -> Finding {
        let is_exiting = cause == "at_exit";
        let place = match hang.step {
            _ if is_exiting => "while exiting".to_owned(),
            0 => "before its first step".to_owned(),
            step => format!("in step {step}"),
        };
        let length = duration(hang.seconds);
        let opening = if hang.has_timed_out {
            format!("It hung {place}, until a collective timed out.")
        } else if self.job.is_live() {
            format!("It hangs {place}, and has for {length}.")
        } else {
            format!("It hung {place}, for {length} until its last report.")
        };
        Finding::new(cause, format!("{opening} {what}"), advice)
    }
}

/// A sentence on the ranks that wait for the hung ones, with a leading space.
pub fn others_wait(hang: &Hang) -> String {
    match (hang.waiting.len(), hang.ranks.len()) {
        (0, _) => String::new(),
        (1, 1) => " The other rank only waits for it.".into(),
        (1, _) => " The other rank only waits for them.".into(),
        (count, 1) => format!(" The other {count} only wait for it."),
        (count, _) => format!(" The other {count} only wait for them."),
    }
}

/// The collective that a rank waits in, as in "rank 1 is in `barrier`".
pub fn collective_of(rank: &Rank) -> String {
    match rank.waits_in().unwrap_or(&rank.status.collective) {
        "" => "a collective".into(),
        "gradients" => "the all-reduce of its gradients".into(),
        name => format!("`{name}`"),
    }
}
