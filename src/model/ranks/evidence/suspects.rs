//! A rank can be last without being at fault. This module separates real stragglers from such ranks.

use std::collections::HashMap;

use super::Evidence;
use super::bottleneck::{self, Bottleneck, SeenOn};
use super::lateness::LateRank;
use crate::model::ranks::remarks::Remark;
use crate::model::ranks::status::HotLine;
use crate::model::ranks::timeline::{Timeline, median};
use crate::model::ranks::{Job, Phase, Rank, Reading, Work};

/// The other ranks count as equally slow if the work takes them this share of the late rank's time.
const EQUALLY_SLOW_SHARE: f64 = 0.75;
/// A producer that waits for room in its queue this much of the time has time to spare.
const SPARE_SHARE: f64 = 0.2;
/// The most on-time ranks that a late rank is compared with.
const MAX_PEERS: usize = 32;

struct Peers<'a> {
    job: &'a Job,
    timeline: &'a Timeline,
    places: Vec<usize>,
}

/// Puts each of `found` among the evidence's late ranks, its bottlenecks or its remarks.
pub fn sort_out(
    job: &Job,
    timeline: &Timeline,
    on_time: &[usize],
    mut found: Vec<LateRank>,
    evidence: &mut Evidence,
) {
    let is_on_time = |at: &usize| found.binary_search_by_key(at, |late| late.at).is_err();
    let places = on_time.iter().copied().filter(is_on_time).take(MAX_PEERS).collect();
    let peers = Peers { job, timeline, places };
    for late in &mut found {
        late.line = peers.slower_line(late).cloned();
        if late.kinds[0] == Work::OtherCode && late.line.as_ref().is_some_and(HotLine::is_loading) {
            late.kinds.retain(|&work| work != Work::DataLoading);
            late.kinds[0] = Work::DataLoading;
        }
    }
    let mut shared = without_compiled_waits(job, &mut found);
    for late in found {
        let own =
            timeline.spent(late.at, late.spans.clone()).per(timeline.steps(late.spans.clone()));
        let (work, line) = (late.kinds[0], late.line.clone());
        if peers.are_as_slow(&late) {
            let (seconds, seen) = (own[late.phase], SeenOn::OnSlowest(late.rank));
            shared.push(Bottleneck {
                work,
                seconds,
                share: seconds / own.total(),
                line,
                seen,
                is_doubtful: false,
            });
        } else if late.phase == Phase::Data && peers.load_nothing() {
            let seen = SeenOn::OnLoader(late.rank);
            shared.push(Bottleneck {
                work,
                seconds: late.lag_seconds,
                share: late.share,
                line,
                seen,
                is_doubtful: false,
            });
        } else if !job.is_whole() && own[Phase::Waiting] > late.lag_seconds {
            evidence.remarks.push(Remark::LateOnlyHere { rank: late.rank });
        } else {
            evidence.late.push(late);
        }
    }
    shared.append(&mut evidence.bottlenecks);
    shared.sort_by(|a, b| b.share.total_cmp(&a.share));
    for one in shared {
        if evidence.bottlenecks.iter().all(|larger| larger.work != one.work) {
            evidence.bottlenecks.push(one);
        }
    }
}

impl Peers<'_> {
    fn median(&self, figure: impl Fn(usize, &Rank) -> f64) -> f64 {
        median(self.places.iter().map(|&at| figure(at, &self.job.ranks[at])))
    }

    fn load_nothing(&self) -> bool {
        self.median(|at, _| self.timeline.spent(at, self.timeline.warm())[Phase::Data]) == 0.0
    }

    /// The line that explains most of the rank's lag.
    fn slower_line(&self, late: &LateRank) -> Option<&HotLine> {
        let rank = &self.job.ranks[late.at];
        let excess =
            |line: &HotLine| rank.share_on(line) - self.median(|_, peer| peer.share_on(line));
        // Host samples do not show where a GPU's time goes. If the probe sees no `nn.Module` call,
        // forward is sampled as other.
        let phases: &[Phase] = match late.phase {
            _ if rank.status.gpu.is_some() && late.kinds[0] == Work::Compute => &[],
            Phase::Forward => &[Phase::Forward, Phase::Other],
            Phase::Data => &[Phase::Data],
            Phase::Other => &[Phase::Other],
            _ => late.kinds[0].phases(),
        };
        // Time in C code that holds the GIL is sampled at the next call, often the model's.
        let is_misplaced = |line: &&HotLine| {
            late.phase == Phase::Other && line.callee.starts_with("torch/nn/modules/")
        };
        let lines = rank
            .lines_in(phases)
            .filter(|line| !is_misplaced(line))
            .map(|line| (excess(line), line));
        let (excess, line) =
            lines.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.share.total_cmp(&b.1.share)))?;
        let whole_share = late.cost_seconds / self.timeline.seconds(self.timeline.warm());
        (excess >= whole_share / 3.0 || self.share_line(late, line)).then_some(line)
    }

    /// Whether the other ranks' hosts spend about as long on this line as the late rank's.
    fn share_line(&self, late: &LateRank, line: &HotLine) -> bool {
        let (rank, theirs) = (&self.job.ranks[late.at], self.median(|_, peer| peer.share_on(line)));
        rank.status.gpu.is_some()
            && theirs
                >= EQUALLY_SLOW_SHARE * rank.share_on(line).max(late.share).max(bottleneck::SHARE)
    }

    /// Whether the other ranks are as slow at the same work. Loaders prefetch while their rank
    /// waits, and a host runs ahead of a waiting GPU, so only the slowest rank shows it. Fixing
    /// that rank alone would gain nothing.
    fn are_as_slow(&self, late: &LateRank) -> bool {
        let (timeline, spans, rank) = (self.timeline, late.spans.clone(), &self.job.ranks[late.at]);
        let own = timeline.spent(late.at, spans.clone());
        let rise = |at: usize, reading| timeline.rise(at, reading, spans.clone());
        if late.phase == Phase::Data
            && (rank.status.workers > 0 || rank.status.worker_seconds > 0.0)
        {
            let steps = timeline.steps(spans.clone()) as f64;
            let workers = |at: usize, rank: &Rank| {
                let mean = rank.status.worker_seconds / rank.status.steps.max(1) as f64;
                // Workers load ahead, so their seconds need not fall within a short part of a run.
                if late.steps.is_some() {
                    rise(at, Reading::Workers).max(mean * steps)
                } else {
                    mean * steps
                }
            };
            let theirs = self.median(workers);
            let are_untimed =
                theirs == 0.0 && self.median(|_, peer| peer.status.workers.into()) > 0.0;
            return (are_untimed && !self.load_nothing())
                || theirs >= EQUALLY_SLOW_SHARE * own.total().max(workers(late.at, rank));
        }
        if late.kinds[0] == Work::DataLoading
            && late.line.as_ref().is_some_and(HotLine::is_prefetched)
        {
            return self.median(|_, peer| peer.status.full_queue_share) < SPARE_SHARE;
        }
        let Some(on_host) = Reading::on_host(late.phase).filter(|_| rank.status.gpu.is_some())
        else {
            return late.line.as_ref().is_some_and(|line| self.share_line(late, line));
        };
        let (host, theirs) = (rise(late.at, on_host), self.median(|at, _| rise(at, on_host)));
        let is_alike = |a: f64, b: f64| a.min(b) >= EQUALLY_SLOW_SHARE * a.max(b);
        // A host's time in the model includes its waits for the GPU, so there it must also match
        // the GPU's time.
        let is_host_bound = late.phase == Phase::Data || is_alike(host, own[late.phase]);
        host > late.cost_seconds / 2.0 && is_host_bound && is_alike(host, theirs)
    }
}

/// Waits within compiled code cannot be seen, so a slow rank's tensor-parallel peers seem as slow.
/// Where a whole group is late, this keeps only the ranks that are slow outside compiled code. If
/// there are none, it returns the group as a bottleneck.
fn without_compiled_waits(job: &Job, found: &mut Vec<LateRank>) -> Vec<Bottleneck> {
    let by_number: HashMap<u32, LateRank> =
        found.iter().map(|late| (late.rank, late.clone())).collect();
    let is_in_compiled_code = |late: &LateRank| {
        let compiles = job.ranks[late.at].rows.last().is_some_and(|row| row[Reading::Graphs] > 0.0);
        compiles
            && late.kinds[0] == Work::Compute
            && late.line.as_ref().is_none_or(|line| line.is_compiled)
    };
    let mut groups = Vec::<Bottleneck>::new();
    found.retain(|late| {
        let candidates =
            job.ranks[late.at].status.groups.iter().filter(|group| group.size < job.world());
        let mut wholly_late =
            candidates.filter(|group| group.members().all(|one| by_number.contains_key(&one)));
        let Some(group) = wholly_late.find(|_| is_in_compiled_code(late)) else { return true };
        if group.first == late.rank
            && group.members().all(|one| is_in_compiled_code(&by_number[&one]))
        {
            groups.push(Bottleneck {
                work: Work::Compute,
                seconds: late.lag_seconds,
                share: late.share,
                line: None,
                seen: SeenOn::InGroup(group.members().collect()),
                is_doubtful: false,
            });
        }
        false
    });
    groups
}
