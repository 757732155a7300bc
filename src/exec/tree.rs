//! CPU time and peak memory of the command's whole process tree.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::resource::{Usage, UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::descendants::Descendants;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause is this multiple of a sample's CPU time, so sampling takes 2% of a CPU, up to `LONGEST_PAUSE`.
const PAUSE_FACTOR: u32 = 50;
const MAXRSS_BYTES: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// Samples the tree on a thread of its own.
pub struct TreeMeter {
    stop: Sender<()>,
    /// Returns the CPU seconds of the processes still running, and the peak of their summed RSS in bytes.
    thread: JoinHandle<(f64, u64)>,
}

impl TreeMeter {
    pub fn start(descendants: Descendants) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let (mut peak, mut pause) = (0, SHORTEST_PAUSE);
            loop {
                let is_last = stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
                let (tree, cost) = with_cost(|| descendants.list());
                peak = tree.iter().map(|process| process.resident_bytes).sum::<u64>().max(peak);
                if is_last {
                    return (tree.iter().map(|process| process.cpu_seconds).sum(), peak);
                }
                pause = pause_after(cost);
            }
        })?;
        Ok(Self { stop, thread })
    }

    /// Returns CPU seconds and peak bytes. `getrusage` covers the processes that ended between samples.
    pub fn finish(self) -> io::Result<(f64, u64)> {
        drop(self.stop);
        let (running_seconds, sampled_peak) = self.thread.join().unwrap_or_default();
        let ended = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        Ok((
            running_seconds + cpu_time(ended).as_secs_f64(),
            sampled_peak.max(ended.max_rss() as u64 * MAXRSS_BYTES),
        ))
    }
}

/// Runs `work` and measures its CPU time. On a busy machine, wall time is mostly waiting for a CPU.
fn with_cost<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let used = || getrusage(UsageWho::RUSAGE_SELF).map(cpu_time).unwrap_or_default();
    let before = used();
    (work(), used().saturating_sub(before))
}

fn pause_after(cost: Duration) -> Duration {
    (cost * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

fn cpu_time(usage: Usage) -> Duration {
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dearer_samples_are_further_apart_but_never_more_than_a_second() {
        let pauses = [0, 4, 2000].map(|cost| pause_after(Duration::from_millis(cost)).as_millis());
        assert_eq!(pauses, [50, 200, 1000]);
    }
}
