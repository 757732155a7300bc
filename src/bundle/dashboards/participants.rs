//! The run dashboard's rows about the participants of a federated run.

use super::queries::{highest, labelled};
use super::run::{NO_PARTICIPANTS, RUN, of_metric, of_run, titled, with_host};
use crate::bundle::grafana::Panel;

const NOT_SPLIT: &str = "Needs Manta, NVFlare, or Flower with swarmscope_flower";

/// Where participants' time goes, and how their values and traffic differ.
pub(super) fn time_and_values() -> [Panel; 6] {
    let by_line = |query: String, label: &str| {
        format!(r#"label_join({}, "line", " ", "{label}", "title")"#, titled(&format!("({query})")))
    };
    let delays = format!(
        "swarmscope_run_delay_seconds{{{RUN}}} or on (run) {}",
        of_run("run_delay_seconds")
    );
    let means = [
        ("curve", "round_value"),
        ("plain", "round_mean_value"),
        ("weighted", "round_weighted_mean_value"),
    ];
    let means = means.map(|(mean, name)| labelled(&of_metric(name), "mean", mean)).join(" or ");
    let values = format!("max by (run, participant) ({})", of_metric("participant_value"));
    let ends = [("highest", "topk"), ("lowest", "bottomk")]
        .map(|(end, choose)| labelled(&format!("{choose} by (run) (1, {values})"), "end", end));
    [
        Panel::table(
            "Time lost, by cause",
            "s",
            "The time that fixing each cause would have saved. A cause without a participant belongs to the whole run.",
            &titled(&format!("max by (run, name, cause) ({delays})")),
            &["title", "name", "cause"],
            Some("Lost"),
        )
        .when_empty("None")
        .id(147),
        Panel::cross_table(
            "A participant's round",
            "s",
            "Its mean download, queue, compute and upload time in its last 10 rounds.",
            &with_host(&of_run("participant_seconds")),
            "who",
            "part",
        )
        .when_empty(NOT_SPLIT)
        .id(148),
        Panel::graph(
            "The typical and the longest",
            "s",
            "The median and the highest participant, for each part of a round.",
        )
        .line("{{part}}", &format!("quantile by (part) (0.5, swarmscope_participant_seconds{{{RUN}}})"))
        .line("{{part}} (longest)", &format!("max by (part) (swarmscope_participant_seconds{{{RUN}}})"))
        .when_empty(NOT_SPLIT)
        .id(149),
        Panel::by_round(
            "Means of $metric",
            "none",
            "The run's own curve, beside the plain mean and the one weighted by participants' examples.",
            &by_line(means, "mean"),
        )
        .id(150),
        Panel::cross_table(
            "Highest and lowest $metric",
            "none",
            "The participants with the extreme latest values. One of the two is the worst off.",
            &with_host(&ends.join(" or ")),
            "who",
            "end",
        )
        .when_empty(NO_PARTICIPANTS)
        .id(151),
        Panel::by_round(
            "Bytes per round",
            "bytes",
            "Model bytes that the server sent and received.",
            &by_line(of_run("round_bytes"), "direction"),
        )
        .when_empty("Needs swarmscope_flower")
        .id(152),
    ]
}

pub(super) fn overview() -> [Panel; 6] {
    let lag = format!("max by (participant) (swarmscope_participant_lag_seconds{{{RUN}}})");
    let columns = [("lag (s)", "participant_lag_seconds"), ("round", "participant_round")];
    let columns =
        columns.map(|(heading, name)| labelled(&of_run(name), "metric", heading)).join(" or ");
    let per_participant = |name: &str| highest(&format!("max by (who) ({})", with_host(name)));
    [
        Panel::cross_table(
            "Latest values and lag",
            "none",
            "Each participant's newest round, its values, and how far behind the median it finished.",
            &with_host(&format!("{columns} or {}", of_run("participant_value"))),
            "who",
            "metric",
        )
        .when_empty(NO_PARTICIPANTS).id(123),
        Panel::graph("Lag", "s", "Seconds behind the median, for the latest participants. One that stays high is a straggler.")
            .line("{{who}}", &per_participant(&lag))
            .when_empty(NO_PARTICIPANTS).id(124),
        Panel::timeline("Task by node", "What each node was running. Tasks shorter than the scrape interval may not show.", &with_host("swarmscope_participant_task"), "who", "task")
            .when_empty("The source gives no tasks")
            .size(24, 12).id(125),
        Panel::graph("Participants online", "short", "Nodes that the manager counts as connected.")
            .line("Online", "sum(max by (participant) (swarmscope_participant_available))")
            .ceiling("Known", "count(max by (participant) (swarmscope_participant_available))")
            .when_empty(NO_PARTICIPANTS)
            .third().id(126),
        Panel::graph("CPU, as the manager reports it", "percentunit", "For nodes that Prometheus cannot reach.")
            .line("{{who}}", &per_participant("swarmscope_participant_cpu_usage_ratio"))
            .when_empty("Not reported")
            .third().id(127),
        Panel::graph("Memory, as the manager reports it", "bytes", "For nodes that Prometheus cannot reach.")
            .line("{{who}}", &per_participant("swarmscope_participant_memory_used_bytes"))
            .when_empty("Not reported")
            .third().id(128),
    ]
}

pub(super) fn failures() -> [Panel; 3] {
    let table = |title, description, name, label| {
        Panel::table(
            title,
            "short",
            description,
            &titled(&of_run(name)),
            &["title", label],
            Some("Count"),
        )
    };
    [
        table(
            "Failed tasks",
            "A run can go on after some of its tasks fail.",
            "run_task_failures_total",
            "task",
        )
        .id(130),
        table(
            "Errors",
            "Errors that the manager recorded. Its own log has their text.",
            "run_errors_total",
            "kind",
        )
        .id(131),
        Panel::table(
            "Offline participants",
            "none",
            "Nodes that have left or stopped sending heartbeats.",
            &with_host("swarmscope_participant_available == 0"),
            &["hostname", "participant"],
            None,
        )
        .id(132),
    ]
    .map(|panel| panel.when_empty("None").third())
}

pub(super) fn flower() -> [Panel; 3] {
    let clients = format!(
        r#"label_join({}, "line", " ", "phase", "outcome", "title")"#,
        titled(&of_run("round_clients"))
    );
    let failures = labelled(&of_run("participant_failures_total"), "direction", "failures");
    let per_client = with_host(&format!("{} or {failures}", of_run("participant_bytes_total")));
    [
        Panel::by_round(
            "Clients per round",
            "short",
            "Clients sampled, succeeded and failed in each phase.",
            &clients,
        )
        .when_empty("Flower only")
        .id(134),
        Panel::stat(
            "Traffic",
            "bytes",
            "What the SuperLink sent and received. A simulation counts none.",
            &format!(
                "sum by (direction) (max by (run, direction) ({}))",
                of_run("run_bytes_total")
            ),
            "{{direction}}",
        )
        .showing_both()
        .when_empty("Not counted")
        .size(8, 8)
        .id(135),
        Panel::cross_table(
            "Bytes and failures by client",
            "short",
            "Model bytes that the server sent and received, and failed requests.",
            &per_client,
            "who",
            "direction",
        )
        .when_empty("Needs swarmscope_flower")
        .id(136),
    ]
    .map(Panel::third)
}
