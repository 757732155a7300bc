//! The lines that `swarmscope_flower.py` prints: one for each request, with its reply and its times.

use super::RunLog;
use crate::io::literal::Literal;
use crate::metrics::clip;
use crate::model::runs::{
    ClientPhase, ClientTurn, Precision, RequestFailure, RequestOutcome, Run, Split, Step,
};
use crate::source::flower::grammar::{EVALUATE, TRAIN};

pub const MAX_REQUESTS_IN_STEP: usize = 100_000;
/// How often a SuperNode asks for requests, in seconds.
const NODE_POLL_SECONDS: f64 = 3.0;
/// Timing error: a poll each second starts a ClientApp's process, and another poll finds its reply.
const START_NOISE_SECONDS: f64 = 1.5;
/// Timing error in a simulation, which hands requests to its workers ten times a second.
const SIMULATION_NOISE_SECONDS: f64 = 0.2;
const WORK_NOISE_SECONDS: f64 = 0.1;

/// One request. Its times are seconds after `sent_at`, which is on the server's clock.
pub struct ClientRequest {
    node: String,
    outcome: RequestOutcome,
    error: String,
    sent_at: Option<f64>,
    /// When the SuperLink saw that the client had downloaded the whole request.
    downloaded: Option<f64>,
    /// When a simulation's worker picked up the request.
    started: Option<f64>,
    /// When the client began to upload its reply.
    listed: Option<f64>,
    ended: Option<f64>,
    /// Seconds spent in the client's own code, from the client mod `timed`.
    work: Option<f64>,
    /// The largest error of the times from the SuperLink, in seconds.
    resolution: f64,
    is_simulated: bool,
    is_warm_up: bool,
}

impl ClientRequest {
    fn read(node: &str, row: &Literal) -> Self {
        let seconds = |key| row.get(key)?.number().filter(|own| own.is_finite() && *own >= 0.0);
        let is_set = |key| seconds(key) == Some(1.0);
        Self {
            node: clip(node).into_owned(),
            outcome: match row.get("status").and_then(Literal::text) {
                Some("ok") => RequestOutcome::Replied,
                _ if is_set("never_started") => RequestOutcome::NeverStarted,
                Some("no_reply") => RequestOutcome::Failed(RequestFailure::Timeout),
                Some("unavailable") => RequestOutcome::Failed(RequestFailure::Unavailable),
                _ => RequestOutcome::Failed(RequestFailure::Error),
            },
            error: row.get("error").and_then(Literal::text).map(clip).unwrap_or_default().into(),
            sent_at: seconds("sent_at"),
            downloaded: seconds("downloaded_after_s"),
            started: seconds("started_after_s"),
            listed: seconds("listed_after_s"),
            ended: seconds("reply_after_s"),
            work: seconds("work_s"),
            resolution: seconds("resolution_s").unwrap_or(0.0),
            is_simulated: is_set("simulated"),
            is_warm_up: is_set("warm_up"),
        }
    }

    /// The request's timing, in seconds after `first_sent_at`, the start of its step. `uses_work`
    /// means that every client has the mod `timed`: exact and estimated compute times cannot be
    /// compared.
    fn turn(&self, first_sent_at: f64, uses_work: bool) -> ClientTurn<'_> {
        // A legacy server has a limited thread pool, so a request may wait before it is sent.
        let unsent = self.sent_at.map_or(0.0, |time| time - first_sent_at);
        let work = if uses_work { self.work } else { None };
        let started =
            self.started.or_else(|| Some(self.ended? - work?).filter(|_| self.is_simulated));
        let (began, finished) = (started.or(self.downloaded), self.listed.or(self.ended));
        let busy = finished.zip(began).map(|(to, from)| (to - from).max(0.0));
        let split = Split::from_fn(|part| match part {
            _ if self.outcome != RequestOutcome::Replied => None,
            ClientPhase::Download => self.downloaded,
            ClientPhase::Queue if self.is_simulated || work.is_some() => {
                let before_work = work.zip(busy).map_or(0.0, |(work, busy)| (busy - work).max(0.0));
                busy.map(|_| unsent + started.unwrap_or(0.0) + before_work)
            }
            ClientPhase::Queue => (unsent > NODE_POLL_SECONDS).then_some(unsent),
            ClientPhase::Compute => work.or(busy.filter(|_| !self.is_warm_up)),
            ClientPhase::Upload => Some((self.ended? - self.listed?).max(0.0)),
        });
        // Without its start, a simulated client's time may be nearly all queueing.
        let is_timed =
            !self.is_simulated || started.is_some() || self.outcome != RequestOutcome::Replied;
        ClientTurn {
            participant: &self.node,
            outcome: self.outcome,
            error: &self.error,
            ended_at: self.ended.filter(|_| is_timed).map(|seconds| unsent + seconds),
            worker_wait: unsent + started.unwrap_or(0.0),
            is_warm_up: self.is_warm_up,
            split,
        }
    }
}

fn precision(requests: &[ClientRequest], uses_work: bool) -> Precision {
    if requests.iter().any(|request| request.is_simulated) {
        return Precision {
            finish: SIMULATION_NOISE_SECONDS,
            parts: [SIMULATION_NOISE_SECONDS; 4],
            shares_workers: true,
            is_compute_exact: true,
            polls_for_download: false,
        };
    }
    if requests.iter().all(|request| request.sent_at.is_none()) {
        return Precision::default();
    }
    let resolution = requests.iter().map(|request| request.resolution).fold(0.0, f64::max);
    let start = START_NOISE_SECONDS + resolution;
    Precision {
        finish: NODE_POLL_SECONDS + resolution,
        parts: ClientPhase::ALL.map(|part| match part {
            ClientPhase::Download => NODE_POLL_SECONDS + resolution,
            ClientPhase::Compute if uses_work => WORK_NOISE_SECONDS,
            ClientPhase::Queue | ClientPhase::Compute | ClientPhase::Upload => start,
        }),
        shares_workers: false,
        is_compute_exact: uses_work,
        polls_for_download: true,
    }
}

impl RunLog {
    pub(super) fn add_request(&mut self, row: &Literal, run: &mut Run) {
        let text = |key| row.get(key).and_then(Literal::text);
        let number = |key| row.get(key).and_then(Literal::number);
        let (Some("grid"), Some(node), Some(kind)) = (text("src"), text("node"), text("phase"))
        else {
            return;
        };
        let is_phase = |phase: &&str| kind.split('.').next() == Some(phase);
        let Some(phase) = [TRAIN, EVALUATE].into_iter().find(is_phase) else { return };
        self.enter(number("round").map_or(self.round, |round| round as i64), phase, run);

        let request = ClientRequest::read(node, row);
        if request.outcome == RequestOutcome::Replied {
            let values = self.numbers(phase, row.get("metrics").unwrap_or(&Literal::Other), run);
            let values = values.iter().map(|(name, value)| (name.as_str(), *value));
            run.report(self.round, node, kind, values);
        } else if self.failed_nodes.len() < MAX_REQUESTS_IN_STEP {
            self.failed_nodes.insert(request.node.clone());
        }
        if let Some((name, member)) = text("name").zip(run.member_mut(node)) {
            member.name = clip(name).into_owned();
        }
        for (key, direction) in [("bytes_sent", "sent"), ("bytes", "received")] {
            number(key)
                .inspect(|&bytes| run.count_bytes(self.round, node, direction, bytes as u64));
        }

        self.requests.push(request);
        // A legacy server sends each request by itself, and logs beforehand how many there are.
        let expected = match number("of") {
            Some(together) if together > 1.0 => together as usize,
            Some(_) => self.sampled.unwrap_or(1) as usize,
            // Without either count, the step ends only when the next one begins.
            None => self.sampled.map_or(usize::MAX, |count| count as usize),
        };
        if self.requests.len() >= expected.min(MAX_REQUESTS_IN_STEP) {
            self.end_step(run);
        }
    }

    /// Records the pending requests as one step.
    pub(super) fn end_step(&mut self, run: &mut Run) {
        let requests = std::mem::take(&mut self.requests);
        if requests.is_empty() {
            return;
        }
        let mut replied =
            requests.iter().filter(|request| request.outcome == RequestOutcome::Replied);
        let uses_work = replied.all(|request| request.work.is_some());
        let sent_at = requests.iter().filter_map(|request| request.sent_at).reduce(f64::min);
        let began_at = sent_at.unwrap_or(self.step_ended_at);
        let turns = requests.iter().map(|request| request.turn(began_at, uses_work));
        let step = Step {
            round: self.round,
            phase: self.phase,
            began_at: Some(began_at),
            turns: turns.collect(),
            precision: precision(&requests, uses_work),
        };
        let ends = step.turns.iter().filter_map(|turn| turn.ended_at);
        self.step_ended_at = began_at + ends.fold(0.0, f64::max);
        if sent_at.is_some() {
            self.time_round(began_at, self.step_ended_at, run);
        }
        run.record_step(&step);
    }

    /// A round lasts from its first request to the next round's, by the server's own clock.
    fn time_round(&mut self, began_at: f64, ended_at: f64, run: &mut Run) {
        let first_sent_at = match self.sent_round {
            Some((round, from, _)) if round == self.round => from,
            Some((round, from, _))
                if round.checked_add(1) == Some(self.round) && from < began_at =>
            {
                run.set_duration(round, began_at - from);
                began_at
            }
            _ => began_at,
        };
        self.sent_round = Some((self.round, first_sent_at, ended_at));
        run.set_time(self.round, ended_at);
    }
}
