//! Explains a Python job that has no probe, from its processes' stacks and from `/proc`.
//!
//! Stacks are copied out of a process's memory while it runs. No process is ever stopped or
//! signalled, so nothing is left to undo if this program is killed.

mod activity;
mod discovery;
mod hang;
mod numbering;
mod pace;
mod process;
mod report;
mod sockets;
mod stacks;
mod watching;

use std::time::{Duration, Instant};

pub use self::discovery::{FoundJob, own_jobs};
pub use self::report::AttachReport;
use self::watching::Watched;

/// How long a job that makes progress is sampled.
const SAMPLING_TIME: Duration = Duration::from_secs(3);
const SAMPLE_INTERVAL: Duration = Duration::from_millis(15);
/// Nothing is concluded from fewer samples.
const MIN_SAMPLES: usize = 4;

/// Samples the job of process `pid` and reports on it. `hang_after` overrides the seconds without progress
/// that count as a hang.
pub fn explain(pid: u32, hang_after: Option<f64>) -> Result<AttachReport, String> {
    let job = discovery::job_of(pid)?;
    let thresholds = hang::HangThresholds::new(hang_after);
    let mut watched = Watched::attach(&job);
    let started = Instant::now();
    for samples in 1.. {
        let began = Instant::now();
        watched.sample();
        if watched.has_ended() {
            return Err(format!(
                "the job of process {pid} ended while it was being read; to learn why a job ends, \
                 run it with `swarmscope exec --why`"
            ));
        }
        if samples >= MIN_SAMPLES {
            let is_sampled = started.elapsed() >= SAMPLING_TIME;
            let standstill = hang::judge(&watched, &job, thresholds);
            let may_become_hang = standstill.as_ref().is_some_and(|own| own.may_become_hang)
                && started.elapsed().as_secs_f64() < thresholds.max_watch_seconds();
            let is_hang = standstill.as_ref().is_some_and(|own| own.finding.is_some());
            if is_hang || (is_sampled && !may_become_hang) || watched.is_unreadable_for_long() {
                return Ok(AttachReport::new(&job, &watched, standstill));
            }
        }
        // Jitter keeps the samples from locking onto the step period. Sleeping twice the cost of a sample
        // leaves a large job most of a CPU.
        let pause = SAMPLE_INTERVAL.mul_f64(0.5 + fastrand::f64());
        std::thread::sleep(if samples < MIN_SAMPLES {
            pause
        } else {
            pause.max(2 * began.elapsed())
        });
    }
    unreachable!("the loop ends only by returning")
}
