//! Runs a command, with retries, and measures its whole process tree.

mod child;
mod code_folder;
mod descendants;
mod exit_log;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gpus;
mod guard;
mod machine_log;
mod notices;
mod placement;
pub mod probe;
mod records;
mod report_file;
mod signals;
mod survivors;
mod tree;
mod watch;
mod watched_job;
mod watcher;
mod webhook;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, setrlimit};
use serde::Serialize;

use self::child::{AttemptEnding, Runner};
use self::descendants::Descendants;
use self::gpus::{GpuMeter, GpuUse};
use self::notices::Notices;
pub use self::placement::{choose_cpus, choose_gpus};
pub use self::report_file::ReportFile;
use self::tree::TreeMeter;
use self::watch::Watch;
use self::watcher::WatcherOptions;
pub use self::webhook::{URL_VARIABLE, Webhook};
use crate::clock::unix_now;
use crate::config::RanksConfig;
use crate::gather::Gatherer;
use crate::hostname;
use crate::model::faults::HardwareFault as Fault;
use crate::model::hardware::GpuFigures;
use crate::text::{in_binary_units, printable};

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(600);

/// The command to run, with its CPUs, GPUs, retries and probe options.
pub struct Plan {
    pub command: Vec<OsString>,
    /// Variables that the command gets on top of ours.
    pub environment: Vec<(OsString, OsString)>,
    pub cpus: Option<Vec<usize>>,
    /// The UUIDs of the GPUs to measure. `None` is all that are visible.
    pub gpus: Option<Vec<String>>,
    pub retries: u32,
    pub retry_delay: Duration,
    pub ranks: RanksConfig,
    pub explains: bool,
    pub ends_hangs: bool,
    pub webhook: Option<Arc<Webhook>>,
}

impl Plan {
    fn needs_probe(&self) -> bool {
        self.asks_for_probe() || self.webhook.is_some()
    }

    fn asks_for_probe(&self) -> bool {
        self.explains || self.ends_hangs || self.ranks.folder.is_some()
    }

    fn notices(&self) -> Option<Notices> {
        let program = std::path::Path::new(&self.command[0]).file_name().unwrap_or_default();
        let title = format!("`{}` on {}", program.display(), hostname::own());
        self.webhook.clone().map(|webhook| Notices::new(webhook, title))
    }

    fn watch(&self, runner: &Runner, faults: &[Fault]) -> Option<Watch> {
        let options = WatcherOptions {
            explains: self.explains,
            expects_training: self.asks_for_probe(),
            alarm: self.ends_hangs.then(|| runner.alarm()),
            notices: self.notices(),
        };
        self.needs_probe().then(|| Watch::start(&self.ranks, options, faults)).flatten()
    }
}

/// The resources that the command used over all attempts, without the waits between them.
#[derive(Serialize)]
pub struct ExecReport {
    exit_code: i32,
    signal: Option<i32>,
    attempts: u32,
    wall_seconds: f64,
    cpu_seconds: f64,
    peak_memory_bytes: u64,
    gpus: Vec<GpuUse>,
}

pub fn say(message: &str) {
    writeln!(io::stderr(), "swarmscope: {}", printable(message)).ok();
}

/// Runs the plan. `faults` are the hardware faults that the machine had before the command.
pub fn run(
    plan: &Plan,
    mut visible: Vec<GpuFigures>,
    gatherer: Gatherer,
    faults: &[Fault],
) -> io::Result<ExecReport> {
    let is_chosen = |gpu: &GpuFigures| {
        gpu.mig_uuids
            .iter()
            .chain([&gpu.uuid])
            .any(|uuid| plan.gpus.as_ref().is_none_or(|chosen| chosen.contains(uuid)))
    };
    visible.retain(is_chosen);
    let (runner, descendants) = (Runner::new()?, Descendants::from_now_on());
    let watch = plan.watch(&runner, faults);
    let (gpus, tree) = (
        GpuMeter::start(visible, gatherer, watch.as_ref().map(|watch| watch.readings.clone()))?,
        TreeMeter::start(descendants.clone())?,
    );
    let (mut attempts, mut wall, mut delay) = (0, Duration::ZERO, plan.retry_delay);
    let ending = loop {
        attempts += 1;
        let started = Instant::now();
        let own = [
            (watch::ATTEMPT_VARIABLE, attempts.to_string()),
            (watch::STARTED_VARIABLE, unix_now().to_string()),
        ];
        let own = own.map(|(name, value)| (name.into(), value.into()));
        let probe = watch.iter().flat_map(|watch| watch.probe.variables.iter().chain(&own));
        let on_stop = || watch.iter().for_each(Watch::note_stop);
        let ending = runner.run(plan, attempts, &descendants, probe.cloned(), on_stop);
        let ending = AttemptEnding { seconds: Some(started.elapsed().as_secs_f64()), ..ending };
        watch.iter().for_each(|watch| watch.note_ending(&ending));
        wall += started.elapsed();
        if !ending.is_worth_retrying || attempts > plan.retries {
            break ending;
        }
        say(&format!(
            "attempt {attempts} ended with status {}; trying again in {delay:?}",
            ending.code
        ));
        watch.iter().for_each(|watch| watch.note_retry(delay));
        let stop = survivors::end(&descendants, &runner, "that the failed attempt left running");
        if let Some(signal) = stop.or_else(|| runner.sleep(delay)) {
            break AttemptEnding::by_signal(signal, false);
        }
        delay = delay.saturating_mul(2).min(LONGEST_RETRY_DELAY.max(plan.retry_delay));
    };
    let (cpu_seconds, peak_memory_bytes) = tree.finish()?;
    let AttemptEnding { code, signal, .. } = ending;
    if code != 0 {
        survivors::mention(&descendants);
    }
    let gpus = gpus.finish();
    match (watch, plan.notices()) {
        (Some(watch), _) => watch.finish(code),
        (None, Some(mut notices)) => {
            notices.post_event("end", &format!("has ended with status {code}."), attempts, None)
        }
        (None, None) => {}
    }
    plan.webhook.iter().for_each(|webhook| webhook.finish());
    Ok(ExecReport {
        exit_code: code,
        signal,
        attempts,
        wall_seconds: wall.as_secs_f64(),
        cpu_seconds,
        peak_memory_bytes,
        gpus,
    })
}

impl ExecReport {
    pub fn summary(&self) -> String {
        let Self { exit_code, attempts, wall_seconds, cpu_seconds, .. } = self;
        let tries =
            if *attempts > 1 { format!(" after {attempts} attempts") } else { String::new() };
        let memory = in_binary_units(self.peak_memory_bytes as f64);
        let own = format!(
            "status {exit_code}{tries}, wall {wall_seconds:.2} s, CPU {cpu_seconds:.2} s, peak memory {memory}"
        );
        self.gpus.iter().fold(own, |line, gpu| format!("{line}; {gpu}"))
    }

    /// Re-raises the signal that killed the command, if any, so that a shell loop stops on Ctrl-C.
    pub fn pass_on_exit(&self) -> ExitCode {
        if let Some(signal) = self.signal {
            // Do not dump our own core, which could overwrite the command's.
            setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
            signals::die_of(signal);
        }
        ExitCode::from(self.exit_code as u8)
    }
}
