//! Fuzzes results, cut into pieces, task statuses and tokens.

use prost::Message;

use super::pieces::Joiner;
use super::session::expiry;
use super::sink::ResultSink;
use super::tasks::{SwarmProgress, TaskLog};
use super::wire::{ResultPiece, TaskStatus};
use crate::metrics::Skips;
use crate::metrics::check::assert_scrapable;
use crate::model::runs::Feed;

/// The input is frames, each with a byte for its kind and a byte for its length.
pub fn run(mut data: &[u8]) {
    assert!(expiry(&String::from_utf8_lossy(data)).is_none_or(f64::is_finite));
    let (runs, skips) = (Feed::alone(&Skips::new("manta")), Skips::new("manta"));
    let mut sink = ResultSink::new("swarm", "metrics", runs.clone(), skips.clone());
    let (mut joiner, mut tasks) = (Joiner::default(), TaskLog::new());
    while let Some(&[kind, length]) = data.split_off(..2) {
        let body = data.split_off(..data.len().min(length.into())).unwrap_or_default();
        let status = TaskStatus::decode(body).unwrap_or_default();
        match kind {
            b's' => drop(tasks.add_status(&status)),
            b'e' | b'c' => {
                let progress = SwarmProgress {
                    round: status.iteration,
                    started_at: Some(0.0),
                    is_complete: kind == b'c',
                };
                tasks.end_listing(&progress, runs.lock().run("swarm"));
            }
            _ => {
                let (iteration, node_id) = ((kind % 4).into(), (kind / 64).to_string());
                let piece =
                    ResultPiece { iteration, node_id, data: body.into(), ..Default::default() };
                joiner.push(piece, |joined| sink.take(&joined));
            }
        }
    }
    joiner.finish(|joined| sink.take(&joined));
    assert_scrapable(runs.export(50_000));
}
