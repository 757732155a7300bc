//! The phase, the rank and the line in which a job's step has grown.

use std::collections::HashMap;

use super::{ComparedRun, TimeChange, is_among};
use crate::model::finding::Finding;
use crate::model::ranks::{HotLine, Phase, Phases, Work, listed};
use crate::units::short_duration;

/// A rank counts as affected if its time grew by at least this share of the largest growth.
const AFFECTED_SHARE: f64 = 0.5;
/// A line is named if it makes up this share of its phase's growth.
const LINE_SHARE: f64 = 0.3;
/// Causes that lengthen any phase, or make ranks wait for each other in turn.
const DEEPER_CAUSES: [&str; 5] =
    ["cpu_contention", "garbage_collection", "pipeline_stage", "recompilation", "uneven_batches"];

pub fn findings(new: &ComparedRun, old: &ComparedRun, change: TimeChange) -> Vec<Finding> {
    let is_deeper = |own: &&Finding| {
        DEEPER_CAUSES.contains(&&*own.cause) && !is_among(own, &old.account.findings)
    };
    let deeper = Vec::from_iter(new.account.findings.iter().filter(is_deeper).cloned());
    let grown = Work::ALL.into_iter().filter_map(|work| grown_work(new, old, work, change));
    // A phase that such a cause has lengthened is not a cause of its own.
    let explained = deeper.iter().filter_map(|own| own.share).fold(0.0, f64::max);
    let grown = grown.filter(|own| own.share > Some(explained / AFFECTED_SHARE));
    let waiting = if deeper.is_empty() { longer_wait(new, old, change) } else { None };
    grown.chain(waiting).chain(deeper).collect()
}

impl ComparedRun {
    /// A rank's mean step, or the typical one's if this run had no such rank.
    fn phases_of(&self, number: u32) -> Phases {
        let own = self.account.rank_phases.iter().find(|(rank, _)| *rank == number);
        own.map(|(_, phases)| *phases).or(self.account.phases).unwrap_or_default()
    }

    /// A rank's seconds a step on each line. Lines move when a file is edited, so they are told
    /// apart by their function and their text.
    fn lines(
        &self,
        number: u32,
        phases: &'static [Phase],
    ) -> HashMap<(&str, &str), (f64, &HotLine)> {
        let rank = self.job.as_ref().and_then(|own| own.job.rank(number).or(own.job.ranks.first()));
        let (step, mut lines) = (self.phases_of(number).total(), HashMap::new());
        for line in rank.into_iter().flat_map(|rank| rank.lines_in(phases)) {
            lines.entry((line.function(), &*line.source)).or_insert((0.0, line)).0 +=
                line.share * step;
        }
        lines
    }
}

/// The ranks whose time has grown clearly more than the others', given each rank's growth in seconds with
/// the largest first. Empty if most ranks have grown, or if the ranks differ only as two equal runs do.
fn ranks_to_blame(growths: &[(u32, f64)], min_clear: f64) -> Vec<u32> {
    let largest = growths[0].1;
    let count = growths.partition_point(|(_, own)| *own >= AFFECTED_SHARE * largest);
    let (affected, others) = growths.split_at(count);
    if affected.len() > others.len() || largest - others[others.len() / 2].1.max(0.0) < min_clear {
        return Vec::new();
    }
    let mut ranks = Vec::from_iter(affected.iter().map(|(rank, _)| *rank));
    ranks.sort_unstable();
    ranks
}

fn grown_work(
    new: &ComparedRun,
    old: &ComparedRun,
    work: Work,
    change: TimeChange,
) -> Option<Finding> {
    let growth =
        |&(rank, phases): &(u32, Phases)| (rank, phases.of(work) - old.phases_of(rank).of(work));
    let mut growths = Vec::from_iter(new.account.rank_phases.iter().map(growth));
    growths.sort_by(|a, b| b.1.total_cmp(&a.1));
    let &(worst, seconds) =
        growths.first().filter(|(_, seconds)| change.is_notable_part(*seconds))?;
    let ranks = ranks_to_blame(&growths, change.min_clear);

    let (new_lines, old_lines) = (new.lines(worst, work.phases()), old.lines(worst, work.phases()));
    let line_growths = new_lines
        .iter()
        .map(|(key, &(own, line))| (own - old_lines.get(key).map_or(0.0, |one| one.0), line));
    let line = line_growths
        .filter(|(own, _)| *own >= LINE_SHARE * seconds)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let named_work =
        if line.is_some_and(|(_, line)| line.is_loading()) { Work::DataLoading } else { work };
    let mut detail = format!(
        "{} {} a step {}, where it was {}.",
        match &ranks[..] {
            [] => "It spends".to_owned(),
            [rank] => format!("Rank {rank} spends"),
            _ => format!("Each of {} spends up to", listed(ranks.iter().copied())),
        },
        short_duration(new.phases_of(worst).of(work)),
        named_work.activity(),
        short_duration(old.phases_of(worst).of(work)),
    );
    detail.extend(line.map(|(own, line)| {
        format!(" About {} of the rise is at {}.", short_duration(own.min(seconds)), line.line)
    }));
    let advice = if ranks.is_empty() {
        "look at what has changed there, and in the set-up"
    } else {
        "look at what has changed for that rank: its machine, its data or code that only it runs"
    };
    let finding = Finding::new(named_work.label(), detail, advice).saving(change.share(seconds));
    let finding = finding.naming(&ranks);
    Some(line.iter().fold(finding, |finding, (_, line)| finding.at(&line.line, &line.source)))
}

/// A finding if the collectives themselves got slower. The last rank to arrive waits for nobody, so
/// its wait is the collectives' own time.
fn longer_wait(new: &ComparedRun, old: &ComparedRun, change: TimeChange) -> Option<Finding> {
    let least = |own: &ComparedRun| {
        own.account.rank_phases.iter().map(|(_, phases)| phases[Phase::Waiting]).reduce(f64::min)
    };
    let (now, before) =
        least(new).zip(least(old)).filter(|(now, before)| change.is_notable_part(now - before))?;
    let detail = format!(
        "Even the rank that waits least spends {} a step in collectives, where it was {}.",
        short_duration(now),
        short_duration(before)
    );
    let advice = "check the network and the ranks' placement, and whether the model or the number of collectives has grown";
    Some(Finding::new("communication", detail, advice).saving(change.share(now - before)))
}

#[cfg(test)]
mod tests {
    use super::ranks_to_blame;

    #[test]
    fn a_rank_is_blamed_only_for_a_growth_that_is_clear_by_itself() {
        assert_eq!(ranks_to_blame(&[(3, 60.0), (1, 50.0), (0, 0.2), (2, -0.1)], 1.0), [1, 3]);
        assert!(ranks_to_blame(&[(0, 0.8), (1, 0.2)], 1.0).is_empty());
        assert!(ranks_to_blame(&[(0, 0.8), (1, -0.5)], 1.0).is_empty());
        assert!(ranks_to_blame(&[(0, 60.0), (1, 50.0)], 1.0).is_empty());
        assert!(ranks_to_blame(&[(0, 60.0)], 1.0).is_empty());
    }
}
