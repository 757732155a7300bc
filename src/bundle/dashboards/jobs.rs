//! Who uses what: the jobs, pods and containers on the nodes, and the GPUs that they leave idle.

use super::queries::{gpu, highest, line_limit, matching, nodes, of, rate, ratio};
use crate::bundle::grafana::{Dashboard, Panel, Variable};

const NO_GPU_JOBS: &str = "No job holds a GPU";
const JOB: &str = "job_id, user";

pub fn dashboard() -> Dashboard {
    let choice = |name, label| {
        Variable::query(name, label, &format!("label_values(swarmscope_job_info, {name})")).or_all()
    };
    let variables =
        [choice("user", "User"), choice("namespace", "Namespace"), nodes(), line_limit()];
    Dashboard::new("jobs", "Jobs", variables)
        .when_empty("No jobs")
        .row(100, "Now", now())
        .row(110, "In the time range", totals())
        .row(120, "By user", by_user())
        .row(130, "By job", by_job())
}

fn job(name: &str) -> String {
    of(&format!("swarmscope_job_{name}"))
}

fn chosen() -> String {
    matching("swarmscope_job_info", r#"user=~"$user", namespace=~"$namespace""#)
}

/// A pod has no user, so its namespace stands in. Only a pod gets a `title`, which is its name.
fn with_owner_and_title(info: &str) -> String {
    let owned = format!(r#"label_replace({info}, "user", "$1", "namespace", "(.+)")"#);
    let titled = format!(r#"label_join({owned}, "title", "/", "scheduler", "name")"#);
    format!(r#"label_replace({titled}, "title", "$1", "title", "kubernetes/(.+)|.*")"#)
}

/// Sums a series of the chosen jobs. `info` may have a job twice, if its name came late.
fn summed(labels: &str, series: &str, info: &str) -> String {
    let one = with_owner_and_title(&format!("topk by (instance, job_id) (1, {info})"));
    let joined = format!(
        "({series}) * on (instance, job_id) group_left (user, scheduler, title) \
         group by (instance, job_id, user, scheduler, title) ({one})"
    );
    // A pod is shown by its name. `uid` keeps it apart from an earlier pod of that name until the sum.
    let kept = format!(r#"label_replace({joined}, "uid", "$1", "job_id", "(.+)")"#);
    format!(r#"sum by ({labels}) (label_replace({kept}, "job_id", "$1", "title", "(.+)"))"#)
}

fn current(labels: &str, series: &str) -> String {
    summed(labels, series, &chosen())
}

/// A counter's rise in the time range, also for jobs that have ended.
fn in_range(labels: &str, counter: &str, per_unit: u32) -> String {
    let rise = format!("increase({}[$__range]) / {per_unit}", job(counter));
    summed(labels, &rise, &format!("count_over_time({}[$__range])", chosen()))
}

/// A GPU that several jobs hold is divided among them.
fn gpus(kind: &str) -> String {
    rate(&job(&format!("gpu_{kind}_seconds_total")))
}

fn now() -> [Panel; 6] {
    let each_gpu = |query: &str| format!("count(count by (instance, uuid) ({query}))");
    let held = current("instance, uuid", &job("gpu_info"));
    let idle = format!("{held} and on (instance, uuid) {} < 0.02", gpu("utilization_ratio"));
    let load = format!(
        "{} * on (instance, uuid) group_left () {}",
        job("gpu_info"),
        gpu("utilization_ratio")
    );
    let row = "user, job_id, scheduler, instance, gpu";
    let columns: Vec<_> = row.split(", ").collect();
    [
        Panel::stat("Jobs", "short", "Jobs, pods and containers. One on several nodes counts once.", &format!("count({})", current(JOB, &job("info"))), "")
            .when_empty("0")
            .size(8, 4)
            .id(101),
        Panel::stat("GPUs held", "short", "GPUs that a job was given, or has a process on.", &each_gpu(&held), "")
            .when_empty("0")
            .size(8, 4)
            .id(102),
        Panel::stat("Of those, idle", "short", "Their utilisation is under 2% at this moment.", &each_gpu(&idle), "")
            .when_empty("0")
            .size(8, 4)
            .id(103),
        Panel::table("Who holds each GPU", "percentunit", "The utilisation is the whole GPU's. One that reports none, as under MIG, is only in the next table.", &current(row, &load), &columns, Some("Utilisation"))
            .when_empty(NO_GPU_JOBS)
            .id(104),
        Panel::table("GPU memory of each job", "bytes", "0 is a GPU that the job was given and has not touched.", &current(row, &job("gpu_memory_bytes")), &columns, Some("Memory"))
            .when_empty(NO_GPU_JOBS)
            .id(105),
        Panel::table("Killed for lack of memory", "short", "Processes of the jobs in the time range. A job that dies of it can be gone before a scrape sees the kill.", &oom_kills(), &["user", "job_id", "instance"], Some("Kills"))
            .when_empty("None")
            .size(24, 5)
            .id(106),
    ]
}

fn oom_kills() -> String {
    let kills = format!("max_over_time({}[$__range]) > 0", job("oom_kills_total"));
    summed("user, job_id, instance", &kills, &format!("count_over_time({}[$__range])", chosen()))
}

fn totals() -> [Panel; 6] {
    let table = |what: &str, unit, counter, per_unit, of_jobs: bool, description| {
        let (whose, labels) = if of_jobs { ("job", JOB) } else { ("user", "user") };
        let query = format!("topk(100, {})", in_range(labels, counter, per_unit));
        let columns: Vec<_> = labels.split(", ").collect();
        Panel::table(&format!("{what} by {whose}"), unit, description, &query, &columns, Some(what))
            .when_empty(NO_GPU_JOBS)
            .third()
    };
    let idle = |of_jobs| {
        table(
            "Idle GPU-hours",
            "short",
            "gpu_idle_seconds_total",
            3600,
            of_jobs,
            "Held with a utilisation under 2%. The 100 highest.",
        )
    };
    let held = |of_jobs| {
        table(
            "GPU-hours",
            "short",
            "gpu_held_seconds_total",
            3600,
            of_jobs,
            "Held, whether used or not. The 100 highest.",
        )
    };
    let energy = |of_jobs| {
        table(
            "GPU energy",
            "watth",
            "gpu_energy_joules_total",
            3600,
            of_jobs,
            "Jobs on one GPU share its energy by their memory on it. The 100 highest.",
        )
    };
    [
        idle(false).id(111),
        held(false).id(112),
        energy(false).id(113),
        idle(true).id(114),
        held(true).id(115),
        energy(true).id(116),
    ]
}

fn by_user() -> [Panel; 4] {
    let graph = |title, unit, description, series: &str| {
        Panel::graph(title, unit, description)
            .line("{{user}}", &highest(&current("user", series)))
            .stacked()
    };
    [
        graph("GPUs held", "short", "A shared GPU is divided among its jobs.", &gpus("held"))
            .when_empty(NO_GPU_JOBS)
            .id(121),
        graph("Idle GPUs", "short", "Held with a utilisation under 2%.", &gpus("idle"))
            .when_empty(NO_GPU_JOBS)
            .id(122),
        graph("CPUs in use", "short", "CPU seconds a second.", &rate(&job("cpu_seconds_total")))
            .id(123),
        graph("Memory", "bytes", "Less inactive page cache.", &job("memory_bytes")).id(124),
    ]
}

fn by_job() -> [Panel; 6] {
    let graph = |title, unit, description, query: &str| {
        Panel::graph(title, unit, description).line("{{job_id}} {{user}}", &highest(query)).third()
    };
    let cpus = rate(&job("cpu_seconds_total"));
    // A pod has no limit if one of its containers has none. Its fullest container is then shown.
    let of_limit = |used: &str, limit: &str| {
        let own = ratio(used, &job(limit));
        let of_containers = own.replace("swarmscope_job_", "swarmscope_job_container_");
        let share =
            format!("{own} or on (instance, job_id) max by (instance, job_id) ({of_containers})");
        format!("max by ({JOB}) ({})", current("job_id, user, instance", &share))
    };
    [
        graph(
            "GPU power",
            "watt",
            "The job's share of its GPUs' power.",
            &current(JOB, &rate(&job("gpu_energy_joules_total"))),
        )
        .when_empty(NO_GPU_JOBS)
        .id(131),
        graph("CPUs in use", "short", "CPU seconds a second.", &current(JOB, &cpus)).id(132),
        graph("Memory", "bytes", "Less inactive page cache.", &current(JOB, &job("memory_bytes")))
            .id(133),
        graph("GPU memory", "bytes", "On all its GPUs.", &current(JOB, &job("gpu_memory_bytes")))
            .when_empty(NO_GPU_JOBS)
            .id(134),
        graph(
            "CPUs against the limit",
            "percentunit",
            "On its busiest node. At 100%, more cores may feed its GPUs better.",
            &of_limit(&cpus, "cpu_limit_cores"),
        )
        .when_empty("No limits")
        .id(135),
        graph(
            "Memory against the limit",
            "percentunit",
            "On its fullest node. At 100% the kernel kills one of its processes.",
            &of_limit(&job("memory_bytes"), "memory_limit_bytes"),
        )
        .when_empty("No limits")
        .id(136),
    ]
}
