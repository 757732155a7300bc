//! The home dashboard. Summaries look back over the whole time range, so they outlive the run.

use super::participants;
use super::queries::{labelled, line_limit, nodes};
use crate::bundle::grafana::{Dashboard, Panel, Variable};

pub(super) const RUN: &str = r#"run=~"$run""#;
const METRIC: &str = r#"metric="$metric""#;
pub(super) const NO_PARTICIPANTS: &str = "The source gives nothing per participant";

pub fn dashboard() -> Dashboard {
    let started = format!("max by (run) ({})", remembered("run_start_timestamp_seconds", ""));
    let titles = titles("");
    let newest_first =
        format!("query_result(sort_desc({titles} * on (run) group_left () {started} or {titles}))");
    let variables = [
        Variable::query("run", "Runs", &newest_first)
            .extracting(r#"/run="(?<value>[^"]+)".*title="(?<text>.+)"/"#)
            .unsorted()
            .multiple(),
        metrics(),
        line_limit(),
        nodes().hidden(),
    ];
    Dashboard::new("run", "Training run", variables)
        .when_empty("No values yet")
        .row(100, "Summary", summary())
        .row(107, "By round", curves())
        .row(113, "Why is it slow?", why())
        .collapsed_row(137, "Ranks", super::ranks::panels())
        .collapsed_row(146, "Participants' time and values", participants::time_and_values())
        .collapsed_row(122, "Participants", participants::overview())
        .collapsed_row(129, "Failures", participants::failures())
        .collapsed_row(133, "Flower", participants::flower())
}

/// Grafana falls back on the first choice, and forgets the chosen one if there are none.
/// So `loss` stands in until there are values, and unseen spaces sort it and other losses first.
fn metrics() -> Variable {
    let stand_in = labelled("vector(0)", "metric", "loss");
    let names = format!("group by (metric) ({}) or on () {stand_in}", of_run("run_value"));
    let indents = [("", ".*"), (" ", "(?i).*loss.*"), ("  ", "loss")];
    let texts = indents.iter().fold(names, |query, (indent, pattern)| {
        format!(r#"label_replace({query}, "text", "{indent}$1", "metric", "({pattern})")"#)
    });
    Variable::query("metric", "Metric", &format!("query_result({texts})"))
        .extracting(r#"/metric="(?<value>.*)",text="(?<text>.*)"/"#)
}

fn remembered(name: &str, matchers: &str) -> String {
    format!("last_over_time(swarmscope_{name}{{{matchers}}}[$__range])")
}

pub(super) fn of_run(name: &str) -> String {
    remembered(name, RUN)
}

pub(super) fn of_metric(name: &str) -> String {
    remembered(name, &format!("{RUN}, {METRIC}"))
}

/// Names need not be unique, so a title is the name and the start of the id; or the id alone.
fn titles(matchers: &str) -> String {
    let info = remembered("run_info", matchers);
    let short = format!(r#"label_replace({info}, "short", "$1", "run", "(.{{1,8}}).*")"#);
    let joined = format!(r#"label_join({short}, "title", " · ", "name", "short")"#);
    let unnamed = format!(r#"label_replace({info}, "title", "$1", "run", "(.*)")"#);
    let named = format!(r#"{joined} and on (run) {}"#, remembered("run_info", r#"name!="""#));
    format!("topk by (run) (1, max by (run, title) ({named} or on (run) {unnamed}))")
}

pub(super) fn titled(query: &str) -> String {
    format!("{query} * on (run) group_left (title) {}", titles(RUN))
}

/// Adds `who`: the participant's own name or else its host's, and the start of its id.
pub(super) fn with_host(query: &str) -> String {
    let latest = |name| format!("last_over_time(swarmscope_participant_{name}[$__range] @ end())");
    let names =
        format!(r#"label_replace({}, "hostname", "$1", "name", "(.*)")"#, latest("name_info"));
    let hosts = format!(
        "topk by (participant) (1, max by (participant, hostname) ({names} or on (participant) {}))",
        latest("info")
    );
    let joined = format!(
        "({query}) * on (participant) group_left (hostname) {hosts} or on (participant) ({query})"
    );
    let whole = format!(r#"label_replace({joined}, "short", "$1", "participant", "(.*)")"#);
    let short = format!(
        r#"label_replace({whole}, "short", "$1", "participant", "([0-9a-f]{{8}})[0-9a-f]{{24}}")"#
    );
    format!(r#"label_join({short}, "who", " ", "hostname", "short")"#)
}

fn summary() -> [Panel; 6] {
    let stat = |title, unit, description, query: &str| {
        Panel::stat(
            title,
            unit,
            description,
            &titled(&format!("max by (run) ({query})")),
            "{{title}}",
        )
    };
    let ended = remembered("run_state", &format!(r#"{RUN}, state=~"completed|stopped|failed""#));
    let state =
        format!("max by (run, state, reason) (swarmscope_run_state{{{RUN}}} or on (run) {ended})");
    let state = format!(
        r#"label_replace({state}, "reason", "", "reason", "completed|failed|stopped|unknown")"#
    );
    [
        Panel::stat(
            "State",
            "string",
            "The run's state, and why it ended.",
            &state,
            "{{state}} {{reason}}",
        )
        .showing_names()
        .id(101),
        stat("Round", "none", "The newest round with a value.", &of_run("run_round")).id(102),
        stat("$metric", "none", "The chosen metric's latest value.", &of_metric("run_value"))
            .id(103),
        stat(
            "Reports",
            "short",
            "Participants in the newest round so far.",
            &of_run("run_reports"),
        )
        .when_empty("n/a")
        .id(104),
        stat(
            "Round time",
            "s",
            "The median of the last 10 rounds.",
            &of_run("run_round_duration_seconds"),
        )
        .when_empty("n/a")
        .id(105),
        stat(
            "Last progress",
            "dateTimeFromNow",
            "When a task last finished or a value last arrived.",
            &format!("1000 * {}", of_run("run_last_progress_timestamp_seconds")),
        )
        .when_empty("n/a")
        .id(106),
    ]
}

/// A curve and its strides' extremes, with `mark` to tell them apart.
fn with_marks(curve: String, marks: &[(&str, String)]) -> String {
    let marks = marks.iter().map(|(mark, query)| labelled(query, "mark", mark));
    Vec::from_iter([curve].into_iter().chain(marks)).join(" or ")
}

/// The chosen metric, with marks for all that a thinned line would hide or overstate.
fn marked_metric() -> String {
    let by_round = |name| format!("max by (run, round) ({})", of_metric(name));
    let [value, lowest, highest, non_finite] =
        ["round_value", "round_lowest_value", "round_highest_value", "round_non_finite_value"]
            .map(by_round);
    // Only a finite number less itself is 0.
    let finite = |query: &str| format!("({query} and ({query} - {query} == 0))");
    // A NaN has no height, so its mark is level with the top of the curve.
    let top = format!(
        "max by (run) ({} or {}) or 0 * group by (run) ({value})",
        finite(&value),
        labelled(&highest, "mark", "top")
    );
    let broken = format!(
        "group by (run, round) (({value} unless {}) or {non_finite}) * on (run) group_left () ({top})",
        finite(&value)
    );
    let [round, reports, before] = ["run_round", "run_reports", "run_previous_reports"]
        .map(|name| format!("max by (run) ({})", of_run(name)));
    let newest = format!(r#"count_values by (run) ("round", {round} and ({reports} < {before}))"#);
    let partial = format!(
        r#"({value} and {newest}) * on (run) group_left (reports) count_values by (run) ("reports", {reports}) * on (run) group_left (of) count_values by (run) ("of", {before})"#
    );
    let partial = format!(r#"label_join({partial}, "mark", " of ", "reports", "of")"#);
    let partial = format!(r#"label_replace({partial}, "mark", "(partial: $1)", "mark", "(.*)")"#);
    let counts = format!("max by (run, round) ({})", of_run("round_reports"));
    let usual = format!("quantile by (run) (0.5, {counts})");
    let earlier =
        format!("({value} and ({counts} < on (run) group_left () {usual})) unless {newest}");
    let marks = [
        ("(lowest)", lowest),
        ("(highest)", highest),
        ("(NaN or Inf)", broken),
        ("(partial)", earlier),
    ];
    with_marks(format!("({} unless {newest}) or {partial}", finite(&value)), &marks)
}

fn curves() -> [Panel; 5] {
    let lines = |query: &str, labels: &str| {
        format!(r#"label_join({}, "line", " ", {labels})"#, titled(&format!("({query})")))
    };
    let per_run = |query: &str| {
        let joined = lines(query, r#""title", "mark""#);
        format!(r#"label_replace({joined}, "line", "$1", "line", "(.*) ")"#)
    };
    let with_extreme =
        |curve, mark, extreme| per_run(&with_marks(of_run(curve), &[(mark, of_run(extreme))]));
    let spread =
        [("highest", "round_max_value"), ("mean", "round_value"), ("lowest", "round_min_value")];
    let spread = spread
        .map(|(statistic, name)| labelled(&of_metric(name), "statistic", statistic))
        .join(" or ");
    [
        Panel::by_round(
            "$metric",
            "none",
            "The chosen metric against round, with a line for each chosen run. Dashed lines bound the \
             rounds between its points. Red marks a NaN or an infinity, and orange a partial round.",
            &per_run(&marked_metric()),
        )
        .faint("[(](lowest|highest)[)]$")
        .marking("[(]NaN or Inf[)]$", "red")
        .marking("[(]partial.*[)]$", "orange")
        .size(16, 11)
        .id(108),
        Panel::cross_table(
            "Latest values",
            "none",
            "Every metric's latest value in each chosen run.",
            &titled(&of_run("run_value")),
            "metric",
            "title",
        )
        .size(8, 11)
        .id(109),
        Panel::by_round(
            "Spread of $metric",
            "none",
            "The highest and lowest participant. A wide band means that their data differ.",
            &lines(&spread, r#""statistic", "title""#),
        )
        .third()
        .id(110),
        Panel::by_round(
            "Reports per round",
            "short",
            "Participants that reported. The newest round is usually partial.",
            &with_extreme("round_reports", "(fewest)", "round_fewest_reports"),
        )
        .faint("[(]fewest[)]$")
        .when_empty(NO_PARTICIPANTS)
        .third()
        .id(111),
        Panel::by_round(
            "Round duration",
            "s",
            "From the end of one round to the end of the next.",
            &with_extreme("round_duration_seconds", "(longest)", "round_longest_duration_seconds"),
        )
        .faint("[(]longest[)]$")
        .when_empty("No round has been timed")
        .third()
        .id(112),
    ]
}

fn why() -> [Panel; 8] {
    let recorded = |name: &str| format!("last_over_time(swarmscope:{name}{{{RUN}}}[$__range])");
    let total = |title, unit, description, query: String| {
        let query = titled(&format!("max by (run) ({query})"));
        Panel::stat(title, unit, description, &query, "{{title}}").when_empty("n/a").size(6, 4)
    };
    let causes = format!(
        "swarmscope:straggler:best_cause{{{RUN}}} or on (run, participant) {} or on (run, participant) {}",
        recorded("straggler:best_cause").replace("}[", r#", cause!~"unexplained|unmatched"}["#),
        recorded("straggler:cause")
    );
    let lags = format!("max by (run, participant) ({})", of_run("straggler_lag_seconds"));
    let columns = [
        ("rounds", "participant_timed_rounds_total"),
        ("finished last", "participant_finished_last_total"),
        ("others waited (s)", "participant_waited_for_seconds_total"),
    ];
    let columns = columns.map(|(heading, name)| labelled(&of_run(name), "figure", heading));
    let per_round = format!("swarmscope:run:gpu_energy_joules:per_round{{{RUN}}} / 3600");
    let ranks = recorded("rank:straggler");
    let ranks = format!(r#"label_replace({ranks}, "participant", "$1", "rank", "(.*)")"#);
    let matches = recorded("participant:machine");
    [
        total(
            "Time lost waiting",
            "s",
            "How much sooner the run would be done if each round ended with its typical participant.",
            of_run("run_wait_seconds_total"),
        ).id(114),
        total(
            "GPU energy",
            "watth",
            "Of the ranks' GPUs, or of every GPU on the participants' machines. Runs that share them get equal parts.",
            recorded("run:gpu_energy_joules:total") + " / 3600",
        ).id(115),
        total("GPU-hours", "short", "Of the same GPUs, busy or not.", recorded("run:gpu_hours:total")).id(116),
        total(
            "GPU-hours waiting",
            "short",
            "The part between a participant's finish and the end of the last one's.",
            recorded("run:waiting_gpu_hours:total"),
        ).id(117),
        Panel::table(
            "Stragglers",
            "s",
            "Who is late persistently, with the part of its round that is long or with what sets its \
             machine apart from its peers. The latter is evidence, not proof.",
            &format!("({causes}) * on (run, participant) group_left () {lags} or {ranks}"),
            &["hostname", "participant", "cause"],
            Some("Lag"),
        )
        .when_empty("None").id(118),
        Panel::cross_table(
            "Who is waited for",
            "short",
            "How often each participant finished last, and how long the typical one waited for it.",
            &with_host(&columns.join(" or ")),
            "who",
            "figure",
        )
        .when_empty(NO_PARTICIPANTS).id(119),
        Panel::graph("GPU energy per round", "watth", "The run's GPU power times its round time.")
            .line("{{title}}", &titled(&per_round))
            .when_empty("No GPU is matched to this run").id(120),
        Panel::table(
            "Unmatched participants",
            "none",
            "They match no machine, or several, so they have no evidence and no cost. Run swarmscope \
             there, with --node.participants if the host names differ.",
            &format!(
                "swarmscope:participant:machine{{{RUN}}} == 0 or ({matches} == 0 unless on (run, participant) {matches} == 1)"
            ),
            &["hostname", "participant"],
            None,
        )
        .when_empty("None").id(121),
    ]
}
