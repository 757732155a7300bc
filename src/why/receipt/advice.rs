//! Advice on the resources that a job should ask for next time.

use super::{Receipt, ReceiptGpu, ReceiptUsage};
use crate::text::in_binary_units;
use crate::units::{counted, percent};

/// Scrapes miss short peaks, so the advice leaves this much room above the highest that was seen.
const HEADROOM: f64 = 1.25;
/// A smaller request is advised only if it is at most this share of the current one.
const WORTHWHILE_SHARE: f64 = 0.75;
/// A job this close to its memory limit is told to ask for more.
const TIGHT_SHARE: f64 = 0.95;
const AFTER_KILL_FACTOR: f64 = 2.0;
/// A GPU that is idle for this share of the time was not used.
const UNUSED_SHARE: f64 = 0.98;
const OFTEN_IDLE_SHARE: f64 = 0.5;
/// A job that ran for less time than this says little about what it needs.
const MIN_SECONDS: f64 = 10.0;
const MIB: f64 = 1024.0 * 1024.0;

pub fn next_time(receipt: &Receipt) -> Vec<String> {
    let highest = |figure: fn(&ReceiptUsage) -> Option<f64>| {
        receipt.machines.iter().filter_map(|own| figure(&own.usage)).reduce(f64::max)
    };
    let each = if receipt.machines.len() > 1 { " on each machine" } else { "" };
    let option = |slurm: String, kubernetes: String| match &*receipt.scheduler {
        "slurm" => format!(" (`{slurm}`)"),
        "kubernetes" => format!(" (`{kubernetes}`)"),
        _ => String::new(),
    };
    let ask_memory = |bytes: f64, why: &str| {
        let step = if bytes > 4096.0 * MIB { 1024.0 } else { 32.0 };
        let mebibytes = (bytes / MIB / step).ceil().max(1.0) * step;
        let written = option(format!("--mem={mebibytes}M"), format!("memory: {mebibytes}Mi"));
        format!(
            "Ask for {} of memory{each}{written}, since {why}.",
            in_binary_units(mebibytes * MIB)
        )
    };
    let was_killed = highest(|own| own.oom_kills) > Some(0.0);
    // A job that was cut short has not shown what it needs.
    let has_shown_needs = receipt.seconds >= MIN_SECONDS && !was_killed;
    let memory = highest(|own| own.memory_limit_bytes).zip(highest(|own| own.peak_memory_bytes));
    let memory = memory.and_then(|(limit, peak)| match peak {
        _ if was_killed => {
            Some(ask_memory(AFTER_KILL_FACTOR * limit, "it ran out; how much it needs is unknown"))
        }
        _ if peak >= TIGHT_SHARE * limit => {
            Some(ask_memory(HEADROOM * limit, "it came close to its limit"))
        }
        _ if has_shown_needs && HEADROOM * peak <= WORTHWHILE_SHARE * limit => Some(ask_memory(
            HEADROOM * peak,
            &format!("it used at most {} of its limit", percent(peak / limit)),
        )),
        _ => None,
    });
    let cpus = highest(|own| own.cpu_limit_cores).zip(highest(|own| own.peak_cpu_cores));
    let cpus = cpus.filter(|_| has_shown_needs).and_then(|(limit, peak)| {
        let enough = (HEADROOM * peak).ceil().max(1.0);
        let why = format!("it used {} of its CPUs when it was busiest", percent(peak / limit));
        (enough <= WORTHWHILE_SHARE * limit)
            .then(|| format!("Ask for {}{each}, since {why}.", counted(enough as u64, "CPU")))
    });
    let gpus = if receipt.seconds >= MIN_SECONDS { gpus(receipt) } else { None };
    [gpus, memory, cpus].into_iter().flatten().collect()
}

fn gpus(receipt: &Receipt) -> Option<String> {
    let idle_share = |gpu: &ReceiptGpu| Some(gpu.idle_seconds? / gpu.held_seconds?);
    let (unused, used): (Vec<_>, Vec<_>) =
        receipt.gpus.iter().partition(|gpu| idle_share(gpu) >= Some(UNUSED_SHARE));
    let idle = receipt.idle_gpu_hours? / receipt.gpu_hours?;
    match (unused.len(), used.len()) {
        (1.., 0) => Some(
            "Ask for no GPU, or check that the code uses one, since its GPUs were idle throughout."
                .into(),
        ),
        (1.., _) => Some(format!(
            "Ask for {}, since {} of its {} did no work.",
            counted(used.len() as u64, "GPU"),
            unused.len(),
            receipt.gpus.len()
        )),
        _ if idle >= OFTEN_IDLE_SHARE => Some(format!(
            "Run it with `swarmscope exec --why` to learn why its GPUs were idle for {} of the time.",
            percent(idle)
        )),
        _ => None,
    }
}
