//! Follows one tag of one swarm: the history once, then the live stream.
//!
//! The stream replays nothing and never says when it is live. So it is opened first, and the history
//! is read again after every break, at the end, and when a finished task's result has not come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tonic::{Code, Status};

use super::client::{HISTORY, MantaClient, list};
use super::pieces::{Joiner, ResultKey};
use super::sink::ResultSink;
use super::wire::ResultsRequest;
use crate::metrics::Skips;
use crate::model::runs::Feed;
use crate::supervisor::pace::Pace;

/// The first back-off after reading the history for a missing result finds nothing. It grows
/// fourfold each time, so a task that seldom reports does not cause a read at every round.
const FIRST_BACKOFF: Duration = Duration::from_secs(60);

/// Follows the results under one tag of one swarm.
pub struct TagFollower {
    request: ResultsRequest,
    sink: Arc<Mutex<ResultSink>>,
    live: Option<LiveStream>,
    needs_history: bool,
    history_pace: Pace,
    /// Tasks that had finished by the previous poll.
    awaited: Vec<ResultKey>,
    backoff: Duration,
    recheck_at: Instant,
}

struct LiveStream(JoinHandle<Result<(), Status>>);

impl Drop for LiveStream {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl TagFollower {
    pub fn new(swarm: &str, tag: &str, runs: Feed, skips: Skips) -> Self {
        Self {
            request: ResultsRequest { swarm_id: swarm.to_owned(), tag: tag.to_owned() },
            sink: Arc::new(Mutex::new(ResultSink::new(swarm, tag, runs, skips))),
            live: None,
            needs_history: true,
            history_pace: Pace::at_least(Duration::ZERO),
            awaited: Vec::new(),
            backoff: FIRST_BACKOFF,
            recheck_at: Instant::now(),
        }
    }

    pub fn keep_listening(&mut self, client: &MantaClient) {
        if self.live.as_ref().is_none_or(|live| live.0.is_finished()) {
            self.stop_listening();
            let stream = listen(client.clone(), self.request.clone(), self.sink.clone());
            self.live = Some(LiveStream(tokio::spawn(stream)));
        }
    }

    pub fn stop_listening(&mut self) {
        if self.live.take().is_some() {
            self.needs_history = true;
        }
    }

    pub fn take_arrivals(&self) -> Vec<(ResultKey, f64)> {
        std::mem::take(&mut self.sink.lock().arrivals)
    }

    /// `finished` lists the tasks that have newly completed; `is_stored` is whether the manager
    /// lists this tag. Returns whether nothing is known to be missing.
    pub async fn fill_gaps(
        &mut self,
        client: &MantaClient,
        finished: &[ResultKey],
        is_stored: bool,
    ) -> Result<bool, Status> {
        let mut missing = std::mem::replace(&mut self.awaited, finished.to_vec());
        missing.retain(|key| self.sink.lock().lacks(key));
        let has_nothing = is_stored && self.sink.lock().is_empty();
        let suspects_gap =
            (has_nothing || !missing.is_empty()) && Instant::now() >= self.recheck_at;
        let is_recheck = !self.needs_history;
        self.needs_history |= suspects_gap;
        if !self.needs_history || !self.history_pace.is_due() {
            return Ok(!self.needs_history);
        }

        self.history_pace.time(read_history(client, &self.request, &self.sink)).await?;
        self.needs_history = false;
        self.awaited.clear();
        if is_recheck {
            let mut sink = self.sink.lock();
            if (has_nothing && !sink.is_empty()) || missing.iter().any(|key| !sink.lacks(key)) {
                self.backoff = FIRST_BACKOFF;
            } else {
                self.recheck_at = Instant::now() + self.backoff;
                self.backoff *= 4;
            }
        }
        Ok(true)
    }
}

async fn read_history(
    client: &MantaClient,
    request: &ResultsRequest,
    sink: &Mutex<ResultSink>,
) -> Result<(), Status> {
    let (mut swarms, mut joiner) = (client.swarms(), Joiner::default());
    sink.lock().begin_history();
    let take = |joined| sink.lock().take(&joined);
    let call = swarms.select_results(request.clone());
    let outcome = list(call, &HISTORY, |piece| joiner.push(piece, take)).await;
    if outcome.is_ok() {
        joiner.finish(take);
    }
    sink.lock().end_history();
    // A tag that nobody has written yet may count as not found.
    outcome.or_else(|status| if status.code() == Code::NotFound { Ok(()) } else { Err(status) })
}

/// Reads the live stream. No timeout: the manager sends nothing, not even headers, until a result
/// is written.
async fn listen(
    client: MantaClient,
    request: ResultsRequest,
    sink: Arc<Mutex<ResultSink>>,
) -> Result<(), Status> {
    let mut stream = client.swarms().stream_results(request).await?.into_inner();
    let (mut joiner, mut first_round) = (Joiner::default(), None);
    while let Some(piece) = stream.message().await? {
        let is_timed = piece.iteration > *first_round.get_or_insert(piece.iteration);
        joiner.push(piece, |joined| sink.lock().take_live(joined, is_timed));
    }
    Ok(())
}
