//! The table of signals: what a machine can show that would explain why it is slow. The judge and
//! the shipped rules both read it.

use super::window::WindowView;
use crate::clock::unix_now;

/// Where a cause lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Component {
    Gpu,
    Host,
}

/// One reason for a machine to be slow.
#[derive(PartialEq)]
pub struct MachineCause {
    pub name: &'static str,
    pub part: Component,
    /// The cause is abnormal in itself, so it counts even without a peer to compare with.
    pub is_never_normal: bool,
    pub seen: &'static str,
    pub advice: &'static str,
}

/// One way to measure a cause, scaled so that [`super::judge::NOTABLE`] is worth a mention.
pub struct Signal {
    pub cause: &'static MachineCause,
    pub name: &'static str,
    /// PromQL that gives it for each `instance`. `deriv` stands in for `rate`, which reads low until
    /// a series is as old as the window.
    pub query: &'static str,
    /// Computes the signal from local readings instead, for the host or for one GPU.
    pub read: fn(WindowView) -> Option<f64>,
}

static GPU_THERMAL: MachineCause = MachineCause {
    name: "gpu_thermal",
    part: Component::Gpu,
    is_never_normal: true,
    seen: "a GPU was slowed by heat",
    advice: "check its fans and airflow",
};
static GPU_POWER_CAP: MachineCause = MachineCause {
    name: "gpu_power_cap",
    part: Component::Gpu,
    is_never_normal: false,
    seen: "a GPU was held back by its power limit",
    advice: "compare that limit with a peer's (for NVIDIA, `nvidia-smi -q -d POWER`)",
};
static GPU_ERRORS: MachineCause = MachineCause {
    name: "gpu_errors",
    part: Component::Gpu,
    is_never_normal: true,
    seen: "a GPU had errors",
    advice: "read `dmesg` there",
};
static GPU_SHARED: MachineCause = MachineCause {
    name: "gpu_shared",
    part: Component::Gpu,
    is_never_normal: false,
    seen: "more processes shared a GPU",
    advice: "find them in the GPUs dashboard",
};
static CPU_PRESSURE: MachineCause = MachineCause {
    name: "cpu_pressure",
    part: Component::Host,
    is_never_normal: false,
    seen: "tasks waited for a CPU",
    advice: "move other work off, or use fewer loader workers",
};
static MEMORY_PRESSURE: MachineCause = MachineCause {
    name: "memory_pressure",
    part: Component::Host,
    is_never_normal: false,
    seen: "memory was short",
    advice: "free some, or load less at once",
};
static IO_PRESSURE: MachineCause = MachineCause {
    name: "io_pressure",
    part: Component::Host,
    is_never_normal: false,
    seen: "tasks waited for a disk",
    advice: "put the data on a faster one",
};
static NETWORK: MachineCause = MachineCause {
    name: "network",
    part: Component::Host,
    is_never_normal: false,
    seen: "the network lost packets",
    advice: "check its link",
};

/// Every signal. Those of one cause must be adjacent, since `causes` groups them.
pub static SIGNALS: &[Signal] = &[
    Signal {
        cause: &GPU_THERMAL,
        name: "time",
        query: r#"max by (instance) (deriv(swarmscope_gpus_throttled_seconds_total{reason="thermal"}[2m]))
/ on (instance) group_left () swarmscope:instance:gpu_busy"#,
        read: |gpu| {
            Some(gpu.rate("swarmscope_gpu_throttled_seconds_total", &["thermal"])? / busy(gpu)?)
        },
    },
    Signal {
        cause: &GPU_THERMAL,
        name: "flag",
        query: r#"max by (instance) (avg_over_time(swarmscope_gpus_throttled{reason="thermal"}[2m]))
/ on (instance) group_left () swarmscope:instance:gpu_busy"#,
        read: |gpu| Some(gpu.mean("swarmscope_gpu_throttled", HOT)? / busy(gpu)?),
    },
    Signal {
        cause: &GPU_POWER_CAP,
        name: "time",
        query: r#"max by (instance) (deriv(swarmscope_gpus_throttled_seconds_total{reason="power"}[2m]))
/ on (instance) group_left () swarmscope:instance:gpu_busy"#,
        read: |gpu| {
            Some(gpu.rate("swarmscope_gpu_throttled_seconds_total", &["power"])? / busy(gpu)?)
        },
    },
    Signal {
        cause: &GPU_POWER_CAP,
        name: "flag",
        query: r#"max by (instance) (avg_over_time(swarmscope_gpus_throttled{reason="power"}[2m]))
/ on (instance) group_left () swarmscope:instance:gpu_busy"#,
        read: |gpu| Some(gpu.mean("swarmscope_gpu_throttled", CAPPED)? / busy(gpu)?),
    },
    // Busy GPUs often all sit at their cap, so a lower cap than others of the model is a signal too.
    Signal {
        cause: &GPU_POWER_CAP,
        name: "limit",
        query: r#"max by (instance) (1 - swarmscope_gpus_lowest_power_limit_watts
  / on (name) group_left () max by (name) (swarmscope_gpus_lowest_power_limit_watts))
* on (instance) group_left () max by (instance) (swarmscope_gpus_throttled{reason="power"})"#,
        read: |gpu| {
            let limit = |view: WindowView| view.last("swarmscope_gpu_power_limit_watts", &[]);
            Some(
                (1.0 - limit(gpu)? / limit(gpu.all_gpus())?)
                    * gpu.last("swarmscope_gpu_throttled", CAPPED)?,
            )
        },
    },
    Signal {
        cause: &GPU_ERRORS,
        name: "any",
        query: r#"(
  group by (instance) (
    swarmscope_gpus_working < swarmscope_gpus_seen
    or time() - swarmscope_gpu_xid_last_timestamp_seconds < 600
    or time() - swarmscope_gpus_last_error_timestamp_seconds < 120
  )
  or 0 * group by (instance) (swarmscope_gpus_seen)
)"#,
        read: |gpu| {
            let xid_at = gpu.last("swarmscope_gpu_xid_last_timestamp_seconds", &[]);
            let errors = [
                gpu.last("swarmscope_gpu_up", &[]).map(|up| 1.0 - up),
                xid_at.map(|time| 600.0 - (unix_now() - time)),
                gpu.last("swarmscope_gpu_ecc_errors_total", &["uncorrected"]),
                gpu.rate("swarmscope_gpu_ecc_errors_total", &["corrected"]),
                gpu.rate("swarmscope_gpu_pcie_replays_total", &[]),
                gpu.rate("swarmscope_gpu_nvlink_errors_total", &[]),
            ];
            Some(errors.iter().any(|&count| count > Some(0.0)).into())
        },
    },
    Signal {
        cause: &GPU_SHARED,
        name: "processes",
        query: "max by (instance) (swarmscope_gpus_most_processes - 1 >= 0)",
        read: |gpu| Some((gpu.mean("swarmscope_gpu_processes", &[])? - 1.0).max(0.0)),
    },
    Signal {
        cause: &CPU_PRESSURE,
        name: "waiting",
        query: "max by (instance) (deriv(node_pressure_cpu_waiting_seconds_total[2m]))",
        read: |host| host.rate("node_pressure_cpu_waiting_seconds_total", &[]),
    },
    // Load, swapping and blocked tasks serve on kernels that have no pressure counters.
    Signal {
        cause: &CPU_PRESSURE,
        name: "load",
        query: "clamp_min(max by (instance) (node_load1) / max by (instance) (
  swarmscope:instance:machine * on (machine) group_left () max by (machine) (swarmscope_machine_cpus)
) - 1, 0)",
        read: |host| {
            Some(
                (host.last("node_load1", &[])? / host.count("node_cpu_seconds_total", &["idle"])
                    - 1.0)
                    .max(0.0),
            )
        },
    },
    Signal {
        cause: &MEMORY_PRESSURE,
        name: "waiting",
        query: "max by (instance) (deriv(node_pressure_memory_waiting_seconds_total[2m]))",
        read: |host| host.rate("node_pressure_memory_waiting_seconds_total", &[]),
    },
    Signal {
        cause: &MEMORY_PRESSURE,
        name: "swap",
        query: "max by (instance) (deriv(node_vmstat_pswpin[2m])) / 1000",
        read: |host| Some(host.rate("node_vmstat_pswpin", &[])? / 1000.0),
    },
    Signal {
        cause: &IO_PRESSURE,
        name: "waiting",
        query: "max by (instance) (deriv(node_pressure_io_waiting_seconds_total[2m]))",
        read: |host| host.rate("node_pressure_io_waiting_seconds_total", &[]),
    },
    Signal {
        cause: &IO_PRESSURE,
        name: "blocked",
        query: "max by (instance) (quantile_over_time(0.5, node_procs_blocked[2m])) / 10
unless on (instance) node_pressure_io_waiting_seconds_total",
        read: |host| {
            let has_pressure = host.count("node_pressure_io_waiting_seconds_total", &[]) > 0.0;
            if has_pressure {
                return None;
            }
            Some(host.mean("node_procs_blocked", &[])? / 10.0)
        },
    },
    Signal {
        cause: &NETWORK,
        name: "errors",
        query: "max by (instance) (deriv(node_network_receive_errs_total[2m]) + deriv(node_network_transmit_errs_total[2m])) / 10",
        read: |host| both_ways(host, "errs"),
    },
    Signal {
        cause: &NETWORK,
        name: "drops",
        query: "max by (instance) (deriv(node_network_receive_drop_total[2m]) + deriv(node_network_transmit_drop_total[2m])) / 10",
        read: |host| both_ways(host, "drop"),
    },
    Signal {
        cause: &NETWORK,
        name: "infiniband",
        query: "max by (instance) (deriv(node_infiniband_port_errors_received_total[2m])) / 10",
        read: |host| Some(host.rate("node_infiniband_port_errors_received_total", &[])? / 10.0),
    },
    Signal {
        cause: &NETWORK,
        name: "retransmits",
        query: "max by (instance) (10 * deriv(swarmscope_host_tcp_retransmitted_segments_total[2m])
  / (clamp_min(deriv(swarmscope_host_tcp_sent_segments_total[2m]), 0) + 100))",
        read: |host| {
            let sent = host.rate("swarmscope_host_tcp_sent_segments_total", &[])?;
            Some(
                10.0 * host.rate("swarmscope_host_tcp_retransmitted_segments_total", &[])?
                    / (sent + 100.0),
            )
        },
    },
];

pub fn causes() -> impl Iterator<Item = &'static MachineCause> {
    SIGNALS.chunk_by(|a, b| a.cause == b.cause).map(|alike| alike[0].cause)
}

const HOT: &[&str] = &["sw_thermal", "hw_thermal"];
const CAPPED: &[&str] = &["sw_power_cap", "hw_power_brake"];

/// The GPU's busy share, by which throttled time is divided. `None` for a GPU that is idle and not
/// throttled.
fn busy(gpu: WindowView) -> Option<f64> {
    let is_throttled = gpu.last("swarmscope_gpu_throttled", &[HOT, CAPPED].concat()) == Some(1.0);
    match gpu.mean("swarmscope_gpu_utilization_ratio", &[]) {
        Some(ratio) if ratio > 0.1 => Some(ratio),
        ratio => (is_throttled || ratio.is_none()).then_some(1.0),
    }
}

fn both_ways(host: WindowView, counter: &str) -> Option<f64> {
    let rate = |direction| host.rate(&format!("node_network_{direction}_{counter}_total"), &[]);
    Some((rate("receive")? + rate("transmit")?) / 10.0)
}
