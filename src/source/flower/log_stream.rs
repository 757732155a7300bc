//! Streams one run's log from a SuperLink, and resumes after every disconnect.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::api::{ControlApi, ControlCall};
use super::frames::Frames;
use super::grammar::{FlowerLine, Grammar};
use super::run_log::RunLog;
use super::wire::{StreamLogsRequest, StreamLogsResponse};
use super::wrapped::WrappedLines;
use crate::io::lines::{Lines, plain};
use crate::metrics::Skips;
use crate::model::runs::Feed;

/// A dead connection looks like a quiet run, so a silent stream is opened again.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// The SuperLink sends the backlog at once, so a first frame that takes longer than this is live.
const BACKLOG_WAIT: Duration = Duration::from_secs(2);
const FINISHED_LOG_DEADLINE: Duration = Duration::from_secs(30);

struct StreamState {
    id: String,
    runs: Feed,
    lines: Lines,
    wrapped: WrappedLines,
    grammar: Grammar,
    log: RunLog,
    /// The SuperLink's time of the last line read.
    cursor: f64,
    /// The run began while the SuperLink was being followed, and none of its log has been read.
    is_fresh: bool,
}

impl StreamState {
    fn take(&mut self, frame: &StreamLogsResponse, is_live: bool) {
        self.cursor = self.cursor.max(frame.latest_timestamp);
        // In pieces, so that a long backlog does not hold the lock for long.
        for piece in frame.log_output.chunks(64 << 10) {
            let mut runs = self.runs.lock();
            let run = runs.run(&self.id);
            self.lines.feed(piece, &mut |_, line| {
                let Some(line) = line else {
                    return self.log.skip_line("is longer than 1 MiB", run);
                };
                for text in self.wrapped.take(plain(line)) {
                    let Some(line) = self.grammar.classify(&text) else { continue };
                    if !matches!(line, FlowerLine::Other(_)) {
                        run.note_progress(frame.latest_timestamp);
                    }
                    self.log.apply(line, run);
                }
            });
        }
        let is_live = std::mem::take(&mut self.is_fresh) || is_live;
        let written_at = is_live.then_some(frame.latest_timestamp);
        self.log.end_batch(written_at, self.runs.lock().run(&self.id));
    }
}

/// Follows one run's log on a SuperLink.
pub struct LogStream {
    run_id: u64,
    state: Arc<Mutex<StreamState>>,
    task: Option<JoinHandle<Result<bool, String>>>,
    /// The run has finished and its log has been read to the end.
    pub is_done: bool,
}

impl LogStream {
    /// `is_fresh` means that the run has only just begun, so its first lines are live and not a backlog.
    pub fn new(run_id: u64, is_fresh: bool, runs: Feed, skips: Skips) -> Self {
        let (id, log) = (run_id.to_string(), RunLog::new(skips));
        let state = StreamState {
            id,
            runs,
            lines: Lines::default(),
            wrapped: WrappedLines::default(),
            grammar: Grammar::default(),
            log,
            cursor: 0.0,
            is_fresh,
        };
        Self { run_id, state: Arc::new(Mutex::new(state)), task: None, is_done: false }
    }

    /// Returns once the backlog has been read, and keeps reading in the background.
    pub async fn catch_up(&mut self, api: &ControlApi, has_finished: bool) -> Result<(), String> {
        // How an earlier stream ended does not matter: the new one goes on from the cursor.
        if self.task.as_ref().is_some_and(|task| task.is_finished()) {
            self.task = None;
        }
        let is_new = self.task.is_none();
        let task = self.task.get_or_insert_with(|| {
            tokio::spawn(follow(api.clone(), self.run_id, self.state.clone()))
        });
        let ended = if has_finished {
            let late = |_| {
                format!(
                    "timed out reading the log of the finished run {}; check the SuperLink's log",
                    self.run_id
                )
            };
            timeout(FINISHED_LOG_DEADLINE, task).await.map_err(late)?
        } else {
            let (started, cursor) = (Instant::now(), self.state.lock().cursor);
            while is_new
                && !task.is_finished()
                && started.elapsed() < BACKLOG_WAIT
                && self.state.lock().cursor == cursor
            {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            if !task.is_finished() {
                return Ok(());
            }
            task.await
        };
        self.task = None;
        self.is_done = ended.map_err(|error| format!("internal error: {error}"))?? && has_finished;
        Ok(())
    }
}

impl Drop for LogStream {
    fn drop(&mut self) {
        self.task.as_ref().inspect(|task| task.abort());
    }
}

/// Returns whether the SuperLink ended the stream itself.
async fn follow(
    api: ControlApi,
    run_id: u64,
    state: Arc<Mutex<StreamState>>,
) -> Result<bool, String> {
    let request = StreamLogsRequest { run_id, after_timestamp: state.lock().cursor };
    let mut body = api.open(ControlCall::StreamLogs, &request).await?.into_body();
    let (opened_at, mut frames, mut is_live) = (Instant::now(), Frames::default(), false);
    let broken = |what: &str| {
        format!("the log of run {run_id} {what}; follow a copy of it with --flower.log")
    };
    while let Ok(piece) = timeout(LONGEST_SILENCE, body.frame()).await {
        let Some(piece) = piece else {
            return if frames.is_between_frames() {
                Ok(true)
            } else {
                Err(broken("is cut off in the middle of a message"))
            };
        };
        is_live |= frames.is_between_frames()
            && opened_at.elapsed() > BACKLOG_WAIT
            && request.after_timestamp > 0.0;
        let piece = piece.map_err(|error| api.0.unreachable(&error))?.into_data();
        let take = |frame| state.lock().take(&frame, std::mem::replace(&mut is_live, true));
        frames.feed(&piece.unwrap_or_default(), take).map_err(broken)?;
    }
    Ok(false)
}
