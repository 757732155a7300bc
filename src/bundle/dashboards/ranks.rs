//! The run dashboard's row for PyTorch jobs. A rank may be scraped twice, so nothing sums instances.

use super::queries::labelled;
use super::run::RUN;
use crate::bundle::grafana::Panel;

const NO_RANKS: &str = "Needs --ranks.dir";

pub fn panels() -> impl Iterator<Item = Panel> {
    findings().into_iter().chain(phases()).chain(stalls())
}

fn findings() -> [Panel; 3] {
    [
        Panel::table(
            "Findings",
            "percentunit",
            "The causes that were found in this time range. One without a rank is the whole run's, or \
             the evidence cannot tell whose. Only a slowdown has a share of the time; others show 100%.",
            &format!("last_over_time(swarmscope:run:finding{{{RUN}}}[$__range])"),
            &["run", "kind", "cause", "rank", "line"],
            Some("Share"),
        )
        .size(24, 6)
        .id(145),
        Panel::table(
            "Slow ranks",
            "s",
            "Ranks that kept the others waiting in this time range, and the seconds a step that it cost.",
            &format!("last_over_time(swarmscope:rank:straggler{{{RUN}}}[$__range])"),
            &["run", "rank", "hostname", "cause"],
            Some("Lost each step"),
        )
        .size(12, 5)
        .id(138),
        Panel::table(
            "Hang",
            "s",
            "A job that hangs now. It has a rank only if that one alone is at fault.",
            &format!("swarmscope:run:hung{{{RUN}}}"),
            &["run", "cause", "rank", "hostname", "line"],
            Some("For"),
        )
        .size(12, 5)
        .id(139),
    ]
    .map(|panel| panel.when_empty("None"))
}

fn per_step(matchers: &str, window: &str) -> String {
    format!(
        "max by (run, rank, phase) (rate(swarmscope_rank_phase_seconds_total{{{matchers}}}[{window}]) \
         / ignoring (phase) group_left () (rate(swarmscope_rank_steps_total{{{RUN}}}[{window}]) > 0))"
    )
}

fn phases() -> [Panel; 3] {
    let waiting = format!(r#"{RUN}, phase="waiting""#);
    let typical = |window| format!("quantile by (run, phase) (0.5, {})", per_step(RUN, window));
    let hosts = format!(
        "topk by (run, rank) (1, group by (run, rank, hostname) \
         (last_over_time(swarmscope_rank_info{{{RUN}}}[$__range])))"
    );
    let latest = format!(
        "({} and on (run, rank) bottomk by (run) ($top, {})) * on (run, rank) group_left (hostname) {hosts}",
        per_step(RUN, "$__range"),
        per_step(&waiting, "$__range"),
    );
    let rows = format!("{} or {latest}", labelled(&typical("$__range"), "rank", "typical"));
    let spent = |matchers: &str| {
        format!(
            "sum by (instance, job, run, rank) \
             (rate(swarmscope_rank_phase_seconds_total{{{matchers}}}[$__rate_interval]))"
        )
    };
    [
        Panel::graph("A step of the typical rank in $run", "s", "Each phase's median over the ranks.")
            .line("{{phase}}", &typical("$__rate_interval"))
            .stacked()
            .for_each("run")
            .size(24, 8)
            .id(140),
        Panel::heat_map(
            "Time not spent waiting, by rank of $run",
            "The rank that the others wait for is the band that stays near 100%.",
            &format!("max by (rank) (1 - {} / ({} > 0))", spent(&waiting), spent(RUN)),
            "{{rank}}",
        )
        .for_each("run")
        .size(24, 12)
        .id(141),
        Panel::cross_table(
            "Phases by rank",
            "s",
            "Seconds a step in this time range, for the typical rank and for those that wait least. \
             Lines per graph says how many.",
            &format!(r#"label_join({rows}, "who", " ", "rank", "hostname", "run")"#),
            "who",
            "phase",
        )
        .size(24, 10)
        .id(142),
    ]
    .map(|panel| panel.when_empty(NO_RANKS))
}

fn stalls() -> [Panel; 2] {
    let stalled = format!("swarmscope_rank_stalled_seconds{{{RUN}}}");
    [
        Panel::table(
            "Where stalled ranks stand",
            "none",
            "How many ranks stand on each line of Python. Look at the line with the fewest.",
            &format!("count by (run, state, line) (group by (run, rank, state, line) ({stalled}))"),
            &["run", "state", "line"],
            Some("Ranks"),
        )
        .id(143),
        Panel::table(
            "Stalled ranks",
            "s",
            "Ranks that have made no step for too long, and what each is doing.",
            &format!(
                "{stalled} * ignoring (state, line, hostname, gpu, uuid, boot) group_left (hostname) \
                 swarmscope_rank_info{{{RUN}}}"
            ),
            &["run", "rank", "hostname", "state", "line"],
            Some("For"),
        )
        .id(144),
    ]
    .map(|panel| panel.when_empty("None"))
}
