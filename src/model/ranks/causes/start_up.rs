//! A rank does not reach its first step, or reaches it long after the others.

use super::phrases::{collective_of, others_wait};
use super::{Case, TroubleKind};
use crate::model::finding::Finding;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::timeline::median;
use crate::model::ranks::words::{at, at_place, likewise, listed, numbers, who};
use crate::model::ranks::{Phase, Rank, RankStage};
use crate::units::{duration, percent};

const CAUSE: &str = "start_up";
const ADVICE: &str = "check what that line waits for, such as a file server or a download";
/// A late start is reported from this many seconds, if that is also `LATE_SHARE` of the run.
const LATE_SECONDS: f64 = 10.0;
const LATE_SHARE: f64 = 0.25;

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let (job, ranks, waiting) = (case.job, case.ranks(&hang.ranks), case.ranks(&hang.waiting));
    if hang.is_unclear {
        return None;
    }
    let Some(rank) = ranks.first() else {
        let is_joining = |rank: &&Rank| {
            rank.status.stage == RankStage::Joining || rank.status.start_wait.is_none()
        };
        if job.steps() > 0
            || waiting.iter().any(|rank| rank.identity.measures.is_empty())
            || !waiting.iter().all(is_joining)
        {
            return None;
        }
        let (what, advice) = match &hang.ranks[..] {
            [] => (
                "All ranks are in `init_process_group`, and cannot reach each other.".to_owned(),
                "check MASTER_ADDR, MASTER_PORT and the firewall",
            ),
            missing => (
                format!(
                    "The others wait in `init_process_group` for {}, which never got there.",
                    listed(missing.iter().copied())
                ),
                "read that rank's log, and check that as many ranks are started as the world's size says",
            ),
        };
        return Some(case.hung(hang, CAUSE, &what, advice).naming(&hang.ranks));
    };
    // A rank that has stopped reporting may have made steps since its last report.
    if rank.status.steps > 0 || (rank.has_missed_reports() && job.steps() > 1) {
        return None;
    }
    let progress = match rank.status.stage {
        RankStage::Starting => "has not reached `init_process_group`",
        RankStage::SettingUp => "has joined its group, but not begun to train",
        _ => return None,
    };
    let theirs = waiting
        .first()
        .map(|other| format!(" Rank {} is in {}.", other.number(), collective_of(other)));
    let what = format!(
        "{} {progress}: it is stuck{}.{}{}{}",
        who(job, rank),
        at_place(rank.place()),
        likewise(numbers(&ranks)),
        others_wait(hang),
        theirs.unwrap_or_default()
    );
    Some(case.hung(hang, CAUSE, &what, ADVICE).blaming(job, &ranks).with_stack(rank.place()))
}

pub fn of_late_start(case: &Case) -> Option<(TroubleKind, Finding)> {
    let job = case.job;
    if !job.is_whole() {
        return None;
    }
    let waited =
        |rank: &Rank| Some(rank.status.start_wait? + rank.rows.first()?.totals[Phase::Waiting]);
    let waits: Vec<_> = job.ranks.iter().map(waited).collect::<Option<_>>()?;
    let (at_place, least) = waits.iter().copied().enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let others = waits.iter().enumerate().filter(|&(at, _)| at != at_place).map(|(_, &wait)| wait);
    let (rank, late) = (&job.ranks[at_place], median(others) - least);
    let pause =
        rank.status.pause.as_ref().filter(|pause| pause.step == 0 && pause.seconds >= late / 2.0);
    let place = pause.map(|pause| pause.place.clone()).unwrap_or_default();
    // Time that the rank waited for a CPU, beyond what the others waited, is not its fault.
    let cpu_wait = |rank: &Rank| rank.status.warm_up_cpu_wait + rank.status.earlier_cpu_wait;
    let own = late - (cpu_wait(rank) - median(job.ranks.iter().map(cpu_wait))).max(0.0);
    (own >= LATE_SECONDS && own >= LATE_SHARE * job.seconds()).then(|| {
        let share = late / job.seconds();
        let detail = format!(
            "{} came {} late to the start, which is {} of the run.{}",
            who(job, rank),
            duration(late),
            percent(share),
            if place.line.is_empty() {
                String::new()
            } else {
                format!(" It spent most of that{}.", at(&place.line))
            }
        );
        let finding = Finding::new(
            CAUSE,
            detail,
            "do that work once before the job, or share it among the ranks",
        );
        (
            TroubleKind::Slowdown,
            finding.naming([rank.number()]).at(&place.line, &place.source).saving(share),
        )
    })
}
