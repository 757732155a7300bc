//! Decides whether a watched job hangs, and which ranks the others wait for.

use std::collections::{BTreeMap, HashSet};

use super::discovery::FoundJob;
use super::watching::{SeenStack, Watched, WatchedRank};
use crate::model::finding::Finding;
use crate::model::ranks::{CodeLocation, Phase};
use crate::units::duration;

/// A rank seen in more functions than this is working, not spinning.
const SPINNING_FUNCTIONS: usize = 3;
/// A job counts as stalled after this many seconds without progress.
const MIN_STALL_SECONDS: f64 = 1.5;
/// For a stall of fewer seconds than this, the finding warns that it could be just a pause.
const CERTAIN_SECONDS: f64 = 60.0;
const MAX_LISTED: usize = 16;

/// Seconds without progress after which a job counts as hung, by situation.
#[derive(Clone, Copy)]
pub struct HangThresholds {
    /// Applies if some ranks sleep in their own code and all others wait for them.
    clear: f64,
    /// Applies if a rank keeps a CPU busy, or all ranks do the same thing.
    unclear: f64,
    /// Applies if a rank is saving, evaluating, compiling or importing.
    excused: f64,
}

impl HangThresholds {
    pub fn new(hang_after: Option<f64>) -> Self {
        match hang_after {
            Some(seconds) => Self { clear: seconds, unclear: seconds, excused: 5.0 * seconds },
            None => Self { clear: 3.0, unclear: 10.0, excused: 300.0 },
        }
    }

    /// The longest time to watch, in seconds. A polling rank takes longest to show that it is stalled.
    pub fn max_watch_seconds(self) -> f64 {
        self.unclear + 1.0
    }
}

/// A job that makes no progress.
pub struct Standstill {
    pub seconds: f64,
    /// Set if the stall counts as a hang.
    pub finding: Option<Finding>,
    /// The text to show if the stall is not a hang.
    pub remark: String,
    /// Watching a little longer could turn the stall into a hang.
    pub may_become_hang: bool,
}

type StillRanks<'a> = Vec<(&'a WatchedRank, &'a SeenStack)>;

pub fn listed(ranks: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let ids = Vec::from_iter(ranks);
    let shown = Vec::from_iter(ids.iter().take(MAX_LISTED).map(AsRef::as_ref)).join(", ");
    let more = if ids.len() > MAX_LISTED {
        format!(" and {} more", ids.len() - MAX_LISTED)
    } else {
        String::new()
    };
    format!("rank{} {shown}{more}", if ids.len() == 1 { "" } else { "s" })
}

fn names(ranks: &[(&WatchedRank, &SeenStack)]) -> String {
    listed(ranks.iter().map(|(rank, _)| &rank.id))
}

fn at(place: &CodeLocation) -> String {
    let line = Some(&place.line).filter(|line| !line.is_empty()).or(place.stack.last());
    line.map(|line| format!(" at {line}")).unwrap_or_default()
}

fn is_waiting(rank: &WatchedRank) -> bool {
    let recent = rank.samples.iter().rev().take(10);
    2 * recent.clone().filter(|sample| sample.phase == Phase::Waiting).count() > recent.count()
}

/// Splits the ranks into those that wait for other ranks, and the rest.
fn split(ranks: StillRanks) -> (StillRanks, StillRanks) {
    let is_stopped =
        |rank: &WatchedRank| rank.thread.is_some_and(|(_, latest)| latest.state == 'T');
    let (waiting, others): (StillRanks, StillRanks) =
        ranks.into_iter().partition(|(rank, _)| is_waiting(rank) && !is_stopped(rank));
    if !waiting.is_empty() {
        return (waiting, others);
    }
    // An idle process, waiting for work or for a result, blocks nobody.
    let mut others = others;
    if others.iter().any(|(_, seen)| !seen.activity.is_idle) {
        others.retain(|(_, seen)| !seen.activity.is_idle);
    }
    // A collective in a compiled function has no frame. Infer it when ranks sleep on one line while another
    // rank is clearly in a local wait.
    let (own, unknown): (StillRanks, StillRanks) =
        others.into_iter().partition(|(rank, seen)| seen.activity.is_own_wait || is_stopped(rank));
    let is_one_wait = unknown
        .iter()
        .all(|(rank, seen)| !rank.is_busy() && seen.place.line == unknown[0].1.place.line);
    if is_one_wait && !own.is_empty() {
        (unknown, own)
    } else {
        (Vec::new(), [own, unknown].concat())
    }
}

/// Returns `None` if the job makes progress, or if a rank's stack is unknown.
pub fn judge(watched: &Watched, job: &FoundJob, thresholds: HangThresholds) -> Option<Standstill> {
    let living = watched.ranks.iter().filter(|rank| !rank.has_ended);
    let (waiting, absent) =
        split(living.map(|rank| Some((rank, rank.latest()?))).collect::<Option<_>>()?);
    let least = |ranks: &StillRanks, seconds: fn(&WatchedRank) -> f64| {
        ranks.iter().map(|(rank, _)| seconds(rank)).reduce(f64::min)
    };
    let asleep = least(&absent, WatchedRank::asleep_seconds).unwrap_or(0.0);
    // Ranks that busy-wait on a GPU have no sleep time, so use that of the ranks they wait for.
    let is_steady = waiting.iter().all(|(rank, _)| rank.stacks_seen.len() == 1);
    let seconds = match least(&waiting, WatchedRank::still_seconds) {
        Some(seconds) => seconds.max(if is_steady { asleep } else { 0.0 }),
        None => least(&absent, WatchedRank::still_seconds)?,
    };
    if seconds < MIN_STALL_SECONDS.min(thresholds.clear) {
        return None;
    }

    let functions = |rank: &WatchedRank| {
        rank.stacks_seen
            .iter()
            .filter_map(|seen| seen.stack.last())
            .map(|own| (&own.path, &own.function))
            .collect::<HashSet<_>>()
            .len()
    };
    let is_at_work = absent.iter().any(|(rank, _)| functions(rank) > SPINNING_FUNCTIONS);
    let excuse = absent.iter().find_map(|(_, seen)| seen.activity.excuse);
    let is_idle = waiting.is_empty() && absent.iter().all(|(_, seen)| seen.activity.is_idle);
    let is_busy = absent.iter().any(|(rank, _)| rank.is_busy());
    let needed = match (is_at_work || is_idle || (is_busy && waiting.is_empty()), excuse) {
        (true, _) => f64::INFINITY,
        (_, Some(_)) => thresholds.excused,
        _ if waiting.is_empty() || is_busy => thresholds.unclear,
        _ if absent.is_empty() && by_call(&waiting).len() == 1 => thresholds.unclear,
        _ => thresholds.clear,
    };
    // A busy rank must be sampled for a while to show that it stays in a few functions.
    let is_seen = absent
        .iter()
        .all(|(rank, _)| !rank.is_busy() || rank.watched_seconds() >= thresholds.clear);
    let doing = match excuse {
        _ if is_idle => "waiting for work",
        Some(excuse) => excuse,
        None if is_at_work || is_busy => "at work",
        None => "staying",
    };
    let remark = match absent.first() {
        Some((_, seen)) => format!(
            "No step has been seen for {}, with {} {doing}{}.{}",
            duration(seconds),
            names(&absent),
            at(&seen.place),
            others(&waiting)
        ),
        None => format!("All ranks have waited for each other for {}.", duration(seconds)),
    };
    Some(Standstill {
        seconds,
        finding: (seconds >= needed && is_seen)
            .then(|| explain(watched, job, &waiting, &absent, seconds)),
        remark: format!("{remark} That may pass, so ask again later."),
        may_become_hang: needed - seconds < thresholds.max_watch_seconds(),
    })
}

/// Groups the waiting ranks by collective and line.
fn by_call<'a>(waiting: &StillRanks<'a>) -> BTreeMap<(&'a str, &'a str), StillRanks<'a>> {
    let mut groups = BTreeMap::<_, StillRanks>::new();
    for &(rank, seen) in waiting {
        let name = seen.activity.collective.as_deref().unwrap_or("");
        groups.entry((name, &*seen.place.line)).or_default().push((rank, seen));
    }
    groups
}

/// A sentence for each group of waiting ranks, each with a space before it.
fn others(waiting: &StillRanks) -> String {
    let sentence = |((name, _), ranks): ((&str, &str), StillRanks)| {
        let call = if name.is_empty() { String::new() } else { format!(" in `{name}`") };
        let verb = if ranks.len() == 1 { "waits" } else { "wait" };
        format!(" {} {verb}{call}{}.", names(&ranks).replacen('r', "R", 1), at(&ranks[0].1.place))
    };
    by_call(waiting).into_iter().take(6).map(sentence).collect()
}

fn explain(
    watched: &Watched,
    job: &FoundJob,
    waiting: &StillRanks,
    absent: &StillRanks,
    seconds: f64,
) -> Finding {
    let (mut finding, place) = match absent.is_empty() {
        true => all_waiting(watched, job, waiting),
        false => some_absent(job, waiting, absent),
    };
    let doubt =
        if seconds < CERTAIN_SECONDS { " A pause of that length would look the same." } else { "" };
    finding.detail = format!(
        "It has made no progress for at least {}. {}{}{doubt}",
        duration(seconds),
        finding.detail,
        others(waiting)
    );
    Finding { stack: place.stack.clone(), ..finding.at(&place.line, &place.source) }
}

fn some_absent(
    job: &FoundJob,
    waiting: &StillRanks,
    absent: &StillRanks,
) -> (Finding, CodeLocation) {
    let (rank, seen) = absent[0];
    let is_alike = absent.iter().all(|(_, own)| own.place.line == seen.place.line);
    // Blame nobody if the ranks are on different lines: some may be in a wait that no stack shows.
    let is_named = is_alike && (!waiting.is_empty() || absent.len() == 1);
    let blamed = absent.iter().filter(|_| is_named).map(|(rank, _)| &rank.id);
    if !is_alike {
        let places =
            absent.iter().take(6).map(|(rank, own)| format!("rank {}{}", rank.id, at(&own.place)));
        let detail = format!(
            "The stacks do not show which rank holds up the others. They show {}.",
            Vec::from_iter(places).join(", ")
        );
        return (
            Finding::new("stuck", detail, "look at those lines for a wait that cannot end"),
            CodeLocation::default(),
        );
    }
    let (who, verb) =
        (names(absent).replacen('r', "R", 1), if absent.len() == 1 { "s" } else { "" });
    let children = job
        .ranks
        .iter()
        .find(|found| found.process.pid == rank.process.pid)
        .map(|found| &found.children[..]);
    let workers =
        children.filter(|_| seen.activity.awaits_worker).map(|own| rank.busy_workers(own));
    if let Some((place, _)) = workers.and_then(|own| own.into_iter().next()) {
        let detail =
            format!("{who} wait{verb} for a batch, and a loader's worker is stuck{}.", at(&place));
        let advice = "check the storage that this line reads, or a lock that the worker inherited when it was forked";
        return (Finding::new("loader_worker", detail, advice).naming(blamed), place);
    }
    let is = if absent.len() == 1 { "is" } else { "are" };
    let (what, advice) = match rank.thread.map(|(_, latest)| latest.state) {
        Some('T') => (format!("{is} stopped by a signal"), "resume it with `kill -CONT`"),
        Some('D') => {
            (format!("wait{verb} in the kernel"), "check the disk or the mount that this line uses")
        }
        _ if rank.is_busy() => {
            (format!("keep{verb} a CPU busy"), "look there for a loop that cannot end")
        }
        _ => (
            format!("{is} stuck"),
            "look there for a wait that cannot end, or a branch that only some ranks take",
        ),
    };
    let is_joining = |(_, own): &(&WatchedRank, &SeenStack)| {
        own.activity.collective.as_deref() == Some("init_process_group")
    };
    let cause = if waiting.iter().any(is_joining) { "start_up" } else { "stuck" };
    let detail = format!("{who} (process {}) {what}{}.", rank.process.pid, at(&seen.place));
    (Finding::new(cause, detail, advice).naming(blamed), seen.place.clone())
}

fn all_waiting(watched: &Watched, job: &FoundJob, waiting: &StillRanks) -> (Finding, CodeLocation) {
    let mut groups = Vec::from_iter(by_call(waiting).into_values());
    groups.sort_by_key(Vec::len);
    let place = groups[0][0].1.place.clone();
    let gone =
        Vec::from_iter(watched.ranks.iter().filter(|rank| rank.has_ended).map(|rank| &rank.id));
    let finding = if !gone.is_empty() {
        Finding::new(
            "stuck",
            format!("The job waits for {}, which has ended.", listed(&gone)),
            "stop the job, since it cannot go on",
        )
        .naming(gone)
    } else if let Some(world) = job.world.filter(|&world| world > waiting.len()) {
        let detail = format!(
            "This machine has {} of its {world} ranks and they all wait, so the cause is on another machine.",
            waiting.len()
        );
        Finding::new(
            "stuck",
            detail,
            "ask on the job's other machines, and check that all its ranks still run",
        )
    } else if groups.len() > 1 {
        let is_odd_one = groups.len() == 2 && groups[0].len() == 1 && groups[1].len() > 1;
        let advice = "check that all ranks call the same collectives in the same order";
        let finding =
            Finding::new("collective_mismatch", "All ranks wait, but in different calls.", advice);
        finding.naming(groups[0].iter().filter(|_| is_odd_one).map(|(rank, _)| &rank.id))
    } else {
        Finding::new(
            "device_or_network",
            "All ranks wait in the same collective.",
            "check the network and the GPUs, and that all ranks are in the same step",
        )
    };
    (finding, place)
}
