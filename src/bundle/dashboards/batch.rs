//! Dask on HTCondor: the way from a request to a worker, the pool, and Dask's work.

use super::queries::{highest, line_limit, nodes, rate, ratio, sum};
use crate::bundle::grafana::{Dashboard, Panel, Variable};

const NEEDS_PROMETHEUS_CLIENT: &str = "Needs prometheus_client beside Dask";

pub fn dashboard() -> Dashboard {
    let variables = [
        Variable::query(
            "cluster",
            "Dask cluster",
            "label_values(swarmscope_dask_cluster_requested_workers, cluster)",
        )
        .or_all(),
        Variable::query("owner", "Owner", "label_values(swarmscope_condor_jobs, owner)").or_all(),
        line_limit(),
        nodes().hidden(),
    ];
    Dashboard::new("batch", "Batch", variables)
        .when_empty("Needs Dask on HTCondor")
        .row(100, "Where are my workers?", funnel())
        .when_empty("Needs Dask")
        .collapsed_row(110, "Dask", dask())
        .when_empty("No HTCondor jobs")
        .collapsed_row(116, "Pool", pool())
}

fn cluster(name: &str) -> String {
    format!(r#"swarmscope_dask_cluster_{name}{{cluster=~"$cluster"}}"#)
}

fn owned(name: &str) -> String {
    format!(r#"swarmscope_condor_{name}{{owner=~"$owner"}}"#)
}

fn funnel() -> [Panel; 9] {
    let stage = |title, state: &str, description| {
        let query = format!(
            r#"sum(swarmscope_dask_cluster_workers{{cluster=~"$cluster", state="{state}"}})"#
        );
        Panel::stat(title, "short", description, &query, "")
    };
    [
        Panel::stat(
            "Requested",
            "short",
            "Workers that the pool's jobs are to provide.",
            &sum(&cluster("requested_workers")),
            "",
        ).id(101),
        stage(
            "Queued",
            "queued",
            "Waiting for a slot. The pool may be full, or the request too large.",
        ).id(102),
        stage("Held", "held", "Stopped by HTCondor until someone releases them.")
            .coloured("green", &[(1.0, "red")]).id(103),
        stage(
            "Started",
            "started",
            "Running, but not seen to connect. If they stay here, check the firewall and their environment.",
        ).id(104),
        stage("Connected", "connected", "Known to the scheduler.").id(105),
        Panel::stat(
            "Time to connect",
            "s",
            "From submission to connection, for the slowest worker.",
            "max(swarmscope_dask_worker_connect_seconds)",
            "",
        )
        .when_empty("Not seen").id(106),
        Panel::graph("Workers by stage", "short", "Together they make up what was requested.")
            .line("{{state}}", &format!("sum by (state) ({})", cluster("workers")))
            .stacked()
            .third().id(107),
        Panel::graph(
            "Memory: used and requested",
            "bytes",
            "For the connected workers. If use stays far below, ask for less and start sooner.",
        )
        .line("Used", &sum(&cluster("memory_used_bytes")))
        .ceiling("Requested", &sum(&cluster("memory_requested_bytes")))
        .third().id(108),
        Panel::table(
            "Why held",
            "short",
            "`swarmscope nodes` prints HTCondor's own words.",
            &cluster("held_workers"),
            &["cluster", "reason", "code"],
            Some("Workers"),
        )
        .when_empty("None")
        .third().id(109),
    ]
}

fn dask() -> [Panel; 5] {
    let full =
        ratio("swarmscope_dask_worker_memory_bytes", "swarmscope_dask_worker_memory_limit_bytes");
    [
        Panel::graph("Tasks", "short", "Tasks by state. `other` is mostly those queued.").line("{{state}}", "sum by (state) (swarmscope_dask_tasks)").stacked().third().id(111),
        Panel::graph("Workers and threads", "short", "What the scheduler can use.")
            .line("Workers", "sum(swarmscope_dask_workers)")
            .line("Threads", "sum(swarmscope_dask_threads)")
            .third().id(112),
        Panel::graph("Worker memory", "percentunit", "Against each worker's limit. By default Dask spills at 70%, pauses at 80% and restarts at 95%.")
            .line("{{worker}}", &highest(&full))
            .third().id(113),
        Panel::graph("Compute by task", "short", "Busy threads, by the task's name.")
            .line("{{task_prefix_name}}", &highest(&format!("sum by (task_prefix_name) ({})", rate("dask_scheduler_tasks_compute_seconds_total"))))
            .stacked()
            .when_empty(NEEDS_PROMETHEUS_CLIENT).id(114),
        Panel::graph("Spilled to disk", "bytes", "Results that did not fit in a worker's memory.")
            .line("{{worker}}", &highest(r#"sum by (worker) (dask_worker_memory_bytes{type="spilled"})"#))
            .when_empty(NEEDS_PROMETHEUS_CLIENT).id(115),
    ]
}

fn pool() -> [Panel; 10] {
    let slots = |title, unit, name: &str| {
        Panel::graph(title, unit, "The pool's capacity, by the state of its slots.")
            .line("{{state}}", &format!("sum by (state) (swarmscope_condor_slot_{name})"))
            .stacked()
            .when_empty("None, or not read with --condor.owner")
            .third()
    };
    let usage = |title, unit, name: &str| {
        Panel::graph(title, unit, "What running jobs use, against what they asked for. HTCondor updates use every few minutes.")
            .line("Used", &sum(&owned(&format!("used_{name}"))))
            .ceiling("Requested", &sum(&owned(&format!("requested_{name}"))))
            .third()
    };
    [
        Panel::stat(
            "Schedds",
            "bool",
            "One that is down has no job series, so totals leave its jobs out.",
            "min by (schedd) (swarmscope_condor_schedd_up)",
            "{{schedd}}",
        )
        .showing_both()
        .coloured("red", &[(1.0, "green")])
        .when_empty("Needs HTCondor")
        .size(6, 8)
        .id(117),
        Panel::graph("Jobs", "short", "Jobs by state.")
            .line("{{state}}", &format!("sum by (state) ({})", owned("jobs")))
            .stacked()
            .size(6, 8)
            .id(118),
        Panel::graph(
            "Queue wait",
            "s",
            "The longest wait so far, and the mean wait of the jobs that now run.",
        )
        .line("Oldest idle job", &format!("max({})", owned("oldest_idle_seconds")))
        .line("Running jobs", &format!("avg({})", owned("start_wait_seconds")))
        .size(6, 8)
        .id(119),
        Panel::table(
            "Held jobs",
            "short",
            "By hold code.",
            &owned("held_jobs"),
            &["owner", "schedd", "reason"],
            Some("Jobs"),
        )
        .when_empty("None")
        .size(6, 8)
        .id(120),
        usage("CPUs: used and requested", "short", "cpus").id(121),
        usage("Memory of jobs", "bytes", "memory_bytes").id(122),
        usage("GPUs: used and requested", "short", "gpus").when_empty("No GPU jobs").id(123),
        slots("Pool CPUs", "short", "cpus").id(124),
        slots("Pool memory", "bytes", "memory_bytes").id(125),
        slots("Pool GPUs", "short", "gpus").id(126),
    ]
}
