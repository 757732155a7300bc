//! A rank's latest report. A field that its file does not have keeps its default.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Phase, Phases};

/// A rank's latest report.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RankStatus {
    /// Steps finished, which is also the number of the current step.
    pub steps: u64,
    /// Seconds since the rank started.
    pub seconds: f64,
    pub totals: Phases,
    pub stage: RankStage,
    pub phase: Phase,
    /// Seconds since the rank last changed phase.
    pub idle: f64,
    /// The longest `idle` time that the rank has recovered from, after its first step.
    pub longest_pause: f64,
    /// The longest `idle` time that was not a wait for other ranks.
    pub pause: Option<Pause>,
    /// Seconds that it waited for other ranks before it began to train.
    pub start_wait: Option<f64>,
    /// Seconds that its training thread was ready to run but had no CPU.
    pub cpu_wait: f64,
    /// Seconds that the process waited for a CPU before it became a rank.
    pub earlier_cpu_wait: f64,
    /// How much of `seconds` and `cpu_wait` went by until the end of the warm-up.
    pub warm_up_seconds: f64,
    pub warm_up_cpu_wait: f64,
    /// How many threads torch computes with, and how many CPUs the process may use.
    pub threads: u32,
    pub cpus: f64,
    pub memory: RankMemory,
    pub gpu: Option<RankGpu>,
    /// The kind of accelerator that it trains on, if the probe cannot time that kind.
    pub untimed_device: Option<String>,

    /// How many worker processes its loader has.
    pub workers: u32,
    /// Seconds that one loader worker has spent on batches. Zero if none was timed.
    pub worker_seconds: f64,
    /// Batches that it took from a `DataLoader` for training.
    pub batches: u64,
    pub has_loader_ended: bool,
    pub backwards: u64,
    /// Backward passes that began at a scalar, which is taken to be a loss. `None` in format 1.
    pub losses: Option<u64>,
    pub non_finite: Option<NonFinite>,
    /// Replays of a CUDA graph outside any model.
    pub replays: u64,
    /// Sends and receives between two ranks.
    pub transfers: u64,
    /// The name of its latest collective.
    pub collective: String,
    /// The evenly spaced process groups that it belongs to.
    pub groups: Vec<ProcessGroup>,
    /// The shortest collective timeout among the rank's process groups, in seconds.
    pub timeout: Option<f64>,
    /// The rank has called `destroy_process_group`.
    pub has_left: bool,

    pub saves: Option<Saves>,
    /// The first rank's set-up, such as its arguments and versions, by name.
    pub setup: BTreeMap<String, String>,

    /// Where the training thread was most often found, outside waits for other ranks.
    pub hot_lines: Vec<HotLine>,
    /// The share of the time in which some thread waited for room in a queue.
    pub full_queue_share: f64,

    /// The rank's code location. This and the fields below are known only while it is stalled, or
    /// after it ended.
    #[serde(flatten)]
    pub place: CodeLocation,
    pub is_busy: bool,
    pub is_compiling: bool,
    /// A save goes on in the background.
    pub is_saving: bool,
    /// In how many different functions the rank was recently sampled.
    pub functions: u32,
    /// In format 1, how many collectives the rank has started with all other ranks.
    pub collectives: Option<u64>,
    /// How many collectives the rank has started in each process group, by the group's name.
    pub begun: BTreeMap<String, u64>,
    /// How many started collectives have not finished, according to torch's flight recorder.
    pub unfinished: Option<u64>,
    /// The loader's worker that has been at its batch for longest.
    pub worker: Option<LoaderWorker>,
    /// The threads that Python waits for before it exits.
    pub open_threads: Vec<OtherThread>,
    pub ending: Option<RankEnding>,
    pub error: String,
    /// The chain of errors that led to `error`, the nearest first.
    pub error_causes: Vec<String>,
    /// The error came out of a wait for other ranks.
    pub has_failed_waiting: bool,
    /// Bytes that were free in /dev/shm, and on the disk of a save that failed.
    pub shared_memory_free: Option<f64>,
    pub free_at_failed_save: Option<f64>,
}

/// How far a rank has come.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum RankStage {
    /// Before `init_process_group`.
    Starting,
    Joining,
    /// In its group, and not yet training.
    SettingUp,
    /// In `destroy_process_group`.
    Leaving,
    /// The rank's script has ended.
    Exiting,
    #[default]
    #[serde(other)]
    Training,
}

/// How a rank said that it ended.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum RankEnding {
    Exited,
    /// Failed with an error of its own.
    Failed,
    /// Failed in a collective, because another rank died or hung.
    Abandoned,
    /// By Ctrl-C or SIGTERM.
    Stopped,
}

/// Where a thread is in the code, or where it failed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CodeLocation {
    /// The stack trace, with the innermost frame last.
    pub stack: Vec<String>,
    /// The innermost frame of the job's own code, and its text.
    pub line: String,
    pub source: String,
}

/// A rank's finished checkpoint saves. Several saves after the same step count as one.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Saves {
    pub count: u64,
    pub seconds: f64,
    /// The rank's step count at the latest save. `earlier_step` is that at the save before.
    pub step: u64,
    pub earlier_step: u64,
}

/// A time in which a rank did not change phase.
#[derive(Clone, Debug, Deserialize)]
pub struct Pause {
    pub seconds: f64,
    pub step: u64,
    #[serde(flatten)]
    pub place: CodeLocation,
}

/// The memory of a rank's cgroup, or of its machine. Figures are bytes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RankMemory {
    pub free: Option<f64>,
    pub limit: Option<f64>,
    /// The file that counts the processes killed for lack of memory.
    pub kills_file: String,
    /// The count in `kills_file` now. `earlier_kills` is the count some seconds ago.
    pub kills: Option<u64>,
    pub earlier_kills: Option<u64>,
}

/// The GPU that a rank trains on.
#[derive(Clone, Debug, Deserialize)]
pub struct RankGpu {
    /// As CUDA numbers it for this process.
    pub index: u32,
    /// Empty where torch does not say.
    pub uuid: String,
    /// The GPU's total memory in bytes.
    #[serde(default)]
    pub memory: Option<f64>,
    #[serde(default)]
    pub name: String,
}

/// The first and the last step with a loss that was NaN or infinite, and the count of such losses.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct NonFinite {
    pub first: u64,
    pub last: u64,
    pub count: u64,
}

/// A process group with the ranks `first`, `first + stride` and so on.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct ProcessGroup {
    pub first: u32,
    pub stride: u32,
    pub size: u32,
}

impl ProcessGroup {
    pub fn members(self) -> impl Iterator<Item = u32> {
        (0..self.size).map_while(move |at| self.first.checked_add(at.checked_mul(self.stride)?))
    }
}

/// A line of the job's own code, with the share of the time in which the rank was found there.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HotLine {
    pub phase: Phase,
    pub share: f64,
    pub line: String,
    pub source: String,
    /// The job's functions that led there, the outermost first.
    pub callers: Vec<String>,
    /// The library's function that the line called, as its file and its name.
    pub callee: String,
    /// The innermost function of a library other than torch.
    pub inside: String,
    /// The sample was inside compiled code. `is_compiling` means inside the compiler.
    pub is_compiled: bool,
    pub is_compiling: bool,
}

/// One of a loader's worker processes.
#[derive(Clone, Debug, Deserialize)]
pub struct LoaderWorker {
    /// Seconds spent on the current batch.
    pub seconds: f64,
    #[serde(flatten)]
    pub place: CodeLocation,
}

/// A thread other than the one that trains.
#[derive(Clone, Debug, Deserialize)]
pub struct OtherThread {
    pub name: String,
    #[serde(flatten)]
    pub place: CodeLocation,
}

impl RankStatus {
    /// Whether the error or one of its causes contains any of `words`, which must be in lower case.
    pub fn error_has(&self, words: &[&str]) -> bool {
        let mut texts = self.error_causes.iter().chain([&self.error]).map(|one| one.to_lowercase());
        texts.any(|text| words.iter().any(|word| text.contains(word)))
    }
}
