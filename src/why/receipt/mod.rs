//! A scheduler's job as Prometheus recorded it: what it asked for, used and wasted.

mod advice;
mod reading;
mod wording;

use serde::Serialize;

/// The report of `swarmscope job`. This is the shape of its JSON, in which an unknown figure is `None`.
#[derive(Default, Serialize)]
pub struct Receipt {
    job_id: String,
    scheduler: String,
    user: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    has_ended: bool,
    /// Unix seconds of the first and the last scrape that had it.
    first_seen: f64,
    last_seen: f64,
    /// The job's run time, without the gaps between its runs if it was requeued.
    seconds: f64,
    /// The sums over all its machines.
    #[serde(flatten)]
    total: ReceiptUsage,
    gpu_hours: Option<f64>,
    idle_gpu_hours: Option<f64>,
    gpu_energy_joules: Option<f64>,
    machines: Vec<ReceiptMachine>,
    gpus: Vec<ReceiptGpu>,
    faults: Vec<ReceiptFault>,
    /// Advice on the resources to ask for next time, in sentences.
    advice: Vec<String>,
    /// Sentences on what the figures leave out.
    remarks: Vec<String>,
}

#[derive(Default, Serialize)]
struct ReceiptUsage {
    cpu_limit_cores: Option<f64>,
    cpu_seconds: Option<f64>,
    /// The mean between the first and the last scrape.
    mean_cpu_cores: Option<f64>,
    /// The mean over the job's busiest five minutes.
    peak_cpu_cores: Option<f64>,
    memory_limit_bytes: Option<f64>,
    peak_memory_bytes: Option<f64>,
    oom_kills: Option<f64>,
}

#[derive(Serialize)]
struct ReceiptMachine {
    hostname: String,
    #[serde(flatten)]
    usage: ReceiptUsage,
}

#[derive(Serialize)]
struct ReceiptGpu {
    hostname: String,
    gpu: String,
    uuid: String,
    held_seconds: Option<f64>,
    idle_seconds: Option<f64>,
    energy_joules: Option<f64>,
    peak_memory_bytes: Option<f64>,
}

/// A fault that one of its machines had while it ran.
#[derive(Serialize)]
struct ReceiptFault {
    hostname: String,
    fault: String,
    gpu: Option<String>,
    /// Whether that GPU was one of the job's.
    is_own_gpu: Option<bool>,
    part: Option<String>,
}

/// `None` unless all are known, since a part would pass for the whole.
fn sum<T>(items: &[T], figure: impl Fn(&T) -> Option<f64>) -> Option<f64> {
    items.iter().map(figure).reduce(|a, b| Some(a? + b?))?
}

impl ReceiptUsage {
    fn total(machines: &[ReceiptMachine]) -> Self {
        let all = |figure: fn(&Self) -> Option<f64>| sum(machines, |own| figure(&own.usage));
        Self {
            cpu_limit_cores: all(|own| own.cpu_limit_cores),
            cpu_seconds: all(|own| own.cpu_seconds),
            mean_cpu_cores: all(|own| own.mean_cpu_cores),
            peak_cpu_cores: all(|own| own.peak_cpu_cores),
            memory_limit_bytes: all(|own| own.memory_limit_bytes),
            peak_memory_bytes: all(|own| own.peak_memory_bytes),
            oom_kills: all(|own| own.oom_kills),
        }
    }
}
