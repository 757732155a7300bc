//! Builds the account of one run, live or finished, from Prometheus's data.

use std::collections::BTreeMap;

use super::account::{Account, Straggler, UNEXPLAINED, UNMATCHED};
use super::judge::{self, Readings};
use super::prometheus::{Prometheus, QuerySeries, is, is_one_of};
use super::{joined_ranks, recorded_delays};
use crate::model::runs::{Run, RunState, choose_runs};

pub(super) const LOOKBACK: &str = "90d";
/// The tolerance for timestamps, since two readers of one file may see its latest value this far apart.
const SAME_TIME_SECONDS: f64 = 5.0;
const HOUR: f64 = 3600.0;
const LONGEST_EVALUATION_INTERVAL: f64 = 60.0;
/// A straggler that has recovered is still named if it was late for this share of the run.
pub(super) const NOTABLE_SHARE: f64 = 0.1;
/// A past cause is still named if it held for this share of the time that the participant was late.
const LASTING_SHARE: f64 = 0.2;

pub(super) fn over_time(function: &str, name: &str, matchers: &str) -> String {
    format!("{function}_over_time({name}{{{matchers}}}[{LOOKBACK}])")
}

pub(super) fn last(name: &str, matchers: &str) -> String {
    over_time("last", name, matchers)
}

/// PromQL for a recorded total, extended by `rate` since the last rule evaluation, which matters in
/// a young run. It is a single query, since an evaluation between two queries would count the same
/// seconds twice.
fn total(name: &str, rate: &str, of_run: &str) -> String {
    let name = format!("swarmscope:run:{name}:total");
    let until = format!("max(swarmscope_run_end_timestamp_seconds{{{of_run}}}) or vector(time())");
    let age = format!("({until}) - max(timestamp({name}{{{of_run}}}))");
    let pending = format!("{rate} * clamp({age}, 0, {LONGEST_EVALUATION_INTERVAL})");
    format!("max({}) + ({pending} or vector(0))", last(&name, of_run))
}

impl Account {
    pub async fn read(prometheus: &Prometheus, wanted: Option<&str>) -> Result<Self, String> {
        Self::read_with(prometheus, wanted, None).await
    }

    /// `own` is the same run as its source gives it.
    async fn read_with(
        prometheus: &Prometheus,
        wanted: Option<&str>,
        own: Option<&Run>,
    ) -> Result<Self, String> {
        if prometheus.value("swarmscope:rules:loaded").await?.is_none() {
            return Err(format!(
                "{} has not evaluated swarmscope's rules; add prometheus/rules/why.yml, which \
                 `swarmscope init` writes, to its rule_files, reload it, and wait one evaluation_interval",
                prometheus.address()
            ));
        }
        let (run, name) = choose(prometheus, wanted).await?;
        let of_run = is("run", &run);
        let get = async |name| prometheus.value(&format!("max({})", last(name, &of_run))).await;
        let count = |value: Option<f64>| value.map(|value| value as u64);

        let ended_at = get("swarmscope_run_end_timestamp_seconds").await?;
        let is_live =
            format!("swarmscope_run_state{{{of_run}, state=~\"pending|running|paused\"}}");
        let has_ended = ended_at.is_some() && prometheus.value(&is_live).await?.is_none();
        let ended_at = if has_ended { ended_at } else { None };
        let until = match ended_at {
            None => get("swarmscope_run_last_progress_timestamp_seconds").await?,
            time => time,
        };
        let started_at = get("swarmscope_run_start_timestamp_seconds").await?;
        let participants = get("swarmscope:run:participants").await?;
        let matched = get("swarmscope:run:matched_participants").await?;
        let total = async |name, rate: String| prometheus.value(&total(name, &rate, &of_run)).await;
        let rate = |name, unit: f64| format!("max(swarmscope:run:{name}{{{of_run}}}) / {unit}");
        let per_round = over_time("avg", "swarmscope:run:gpu_energy_joules:per_round", &of_run);
        let mut account = Self {
            has_ended,
            timed_rounds: count(get("swarmscope_run_timed_rounds_total").await?),
            round_seconds: get("swarmscope_run_round_duration_seconds").await?,
            run_seconds: until
                .zip(started_at)
                .map(|(to, from)| to - from)
                .filter(|&span| span > 0.0),
            wait_seconds: get("swarmscope_run_wait_seconds_total").await?,
            participants: count(participants),
            unmatched_participants: count(participants.zip(matched).map(|(all, some)| all - some)),
            counted_seconds: total("counted_seconds", "1".into()).await?,
            gpu_energy_joules: total("gpu_energy_joules", rate("gpu_power_watts", 1.0)).await?,
            gpu_energy_joules_per_round: prometheus.value(&per_round).await?,
            gpu_hours: total("gpu_hours", rate("gpus", HOUR)).await?,
            waiting_gpu_hours: total("waiting_gpu_hours", rate("waiting_gpus", HOUR)).await?,
            run,
            name,
            ..Self::default()
        };
        recorded_delays::add(prometheus, &mut account, own).await?;
        let marked = format!(r#"{of_run}, reason!~"|idle""#);
        let ends = prometheus.by("state", &last("swarmscope_run_state", &marked)).await?;
        let has_state = |state: &RunState| has_ended && ends.contains_key(state.label());
        // A finite value times 0 is 0, and any other gives NaN.
        let latest = last("swarmscope_run_value", &of_run);
        let not_finite =
            prometheus.by("metric", &format!("group by (metric) ({latest} * 0 != 0)")).await?;
        let end =
            [RunState::Failed, RunState::Stopped, RunState::Completed].into_iter().find(has_state);
        account.conclude(end, not_finite.keys().map(|name| (name.as_str(), f64::NAN)));
        joined_ranks::add(prometheus, &mut account, ended_at).await?;
        Ok(account)
    }

    /// `None` unless Prometheus knows this very run. A file's id is only its name, which files in
    /// other folders and on other machines have too, so its times and latest values must also agree.
    pub async fn read_same_run(
        prometheus: &Prometheus,
        run: &Run,
        has_unique_id: bool,
    ) -> Result<Option<Self>, String> {
        let of_run = is("run", &run.id);
        let latest = async |name| prometheus.rows(&last(name, &of_run)).await;
        let is_own = |row: &QuerySeries| {
            let curve = run.metrics.find(row.label("metric")).map(|at| &run.metrics[at].value);
            curve.is_some_and(|curve| curve.points().iter().any(|(_, own)| own == row.value))
        };
        let are_near = |rows: Vec<QuerySeries>, own: Option<f64>| {
            rows.iter()
                .all(|row| own.is_some_and(|own| (own - row.value).abs() <= SAME_TIME_SECONDS))
        };
        let values = latest("swarmscope_run_value").await?;
        let is_same_round = latest("swarmscope_run_round")
            .await?
            .iter()
            .all(|row| Some(row.value as i64) == run.newest_round());
        let agrees = !values.is_empty()
            && values.iter().all(is_own)
            && are_near(
                latest("swarmscope_run_start_timestamp_seconds").await?,
                run.status.started_at,
            )
            && (!is_same_round
                || are_near(
                    latest("swarmscope_run_last_progress_timestamp_seconds").await?,
                    run.last_progress_at,
                ));
        if !agrees && !has_unique_id {
            return Ok(None);
        }
        Ok(Some(Self::read_with(prometheus, Some(&run.id), Some(run)).await?)
            .filter(|known| known.run == run.id))
    }
}

/// The id and name of the newest run that fits. A live run comes before a finished one.
async fn choose(prometheus: &Prometheus, wanted: Option<&str>) -> Result<(String, String), String> {
    let runs = format!("group by (run, name) ({})", last("swarmscope_run_info", ""));
    let mut runs = prometheus.rows(&runs).await?;
    let live = prometheus.by("run", r#"swarmscope_run_state{state="running"}"#).await?;
    let times = ["start", "last_progress"].map(|event| {
        format!("max by (run) ({})", last(&format!("swarmscope_run_{event}_timestamp_seconds"), ""))
    });
    let times = prometheus.by("run", &times.join(" or ")).await?;
    let recency = |row: &QuerySeries| {
        let run = row.label("run");
        (live.contains_key(run), times.get(run).map(|&time| (time * 1e3) as i64))
    };
    runs.sort_by_key(|row| std::cmp::Reverse(recency(row)));
    let mut runs: Vec<_> = runs.iter().collect();
    if let Some(wanted) = wanted
        && !runs.is_empty()
    {
        runs = choose_runs(&runs, wanted, |row| (row.label("run"), row.label("name")))?;
    }
    runs.first().map(|row| (row.label("run").into(), row.label("name").into())).ok_or_else(|| {
        format!(
            "{} has no data on any run; check that it scrapes the swarmscope that follows your manager",
            prometheus.address()
        )
    })
}

/// The run's stragglers, costliest first. `named_lags` holds those that the exporter named at its
/// last scrape.
pub(super) async fn stragglers(
    prometheus: &Prometheus,
    of_run: &str,
    named_lags: BTreeMap<String, f64>,
) -> Result<Vec<Straggler>, String> {
    const LAG: &str = "swarmscope_straggler_lag_seconds";
    const WHILE_LIVE: &str = "swarmscope:straggler:machine";
    let each = async |query: String| prometheus.by("participant", &query).await;
    let mut mean_lags = each(over_time("avg", LAG, of_run)).await?;
    mean_lags.extend(named_lags.clone());
    if mean_lags.is_empty() {
        return Ok(Vec::new());
    }
    let current_lags = each(format!("{LAG}{{{of_run}}}")).await?;
    let is_exported =
        prometheus.value(&format!("swarmscope_run_info{{{of_run}}}")).await?.is_some();
    let evaluations = over_time("count", "swarmscope:run:participants", of_run);
    let evaluations = prometheus.value(&evaluations).await?.unwrap_or(0.0);
    let straggled = over_time("count", WHILE_LIVE, of_run);
    let straggled = each(format!("sum by (participant) ({straggled})")).await?;
    let causes = over_time("count", "swarmscope:straggler:cause", of_run);
    let causes = prometheus.rows(&causes).await?;
    let current_causes = current_causes(prometheus, of_run).await?;

    // By name, so that Prometheus does not read every participant's history.
    let named = is_one_of("participant", mean_lags.keys().map(String::as_str));
    let counter = async |name| each(last(name, &format!("{of_run}, {named}"))).await;
    let timed = counter("swarmscope_participant_timed_rounds_total").await?;
    let finished_last = counter("swarmscope_participant_finished_last_total").await?;
    let waited_for = counter("swarmscope_participant_waited_for_seconds_total").await?;
    let listed = prometheus.rows(&last("swarmscope_participant_info", &named)).await?;

    let mut stragglers = Vec::new();
    for (id, &mean_lag) in &mean_lags {
        let straggled = straggled.get(id).copied().unwrap_or(0.0);
        if !named_lags.contains_key(id) && straggled < NOTABLE_SHARE * evaluations {
            continue;
        }
        let is_own = |row: &&QuerySeries| row.label("participant") == id;
        let hostnames =
            causes.iter().chain(&listed).filter(is_own).map(|row| row.label("hostname"));
        let mut held = BTreeMap::new();
        for row in causes.iter().filter(is_own) {
            *held.entry(row.label("cause")).or_default() += row.value / straggled;
        }
        held.extend(current_causes.get(id).into_iter().flatten().map(|&cause| (cause, 1.0)));
        stragglers.push(Straggler {
            participant: id.clone(),
            hostname: hostnames.filter(|name| !name.is_empty()).map(str::to_owned).next(),
            lag_seconds: current_lags.get(id).copied().unwrap_or(mean_lag),
            causes: lasting_causes(&held),
            has_recovered: is_exported && !current_lags.contains_key(id),
            timed_rounds: timed.get(id).map(|&count| count as u64),
            finished_last: finished_last.get(id).map(|&count| count as u64),
            waited_for_seconds: waited_for.get(id).copied(),
            ..Straggler::default()
        });
    }
    stragglers.sort_by(|a, b| b.cost().total_cmp(&a.cost()));
    Ok(stragglers)
}

/// The causes that each current straggler's machine shows, by participant.
async fn current_causes(
    prometheus: &Prometheus,
    of_run: &str,
) -> Result<BTreeMap<String, Vec<&'static str>>, String> {
    let late = format!("swarmscope:straggler:machine{{{of_run}}}");
    let on_time = format!("swarmscope:participant:machine{{{of_run}}} unless {late}");
    let signals = format!("avg_over_time(swarmscope:compared:signal{{{of_run}}}[10m])");
    let mut machines = BTreeMap::<String, Readings>::new();
    for row in prometheus.rows(&signals).await? {
        let key = judge::key(row.label("cause"), row.label("signal"));
        machines.entry(row.label("machine").into()).or_default().insert(key, row.value);
    }
    let on_time = prometheus.by("machine", &on_time).await?;
    let peers: Vec<_> = on_time.keys().filter_map(|machine| machines.get(machine)).collect();
    let judged = |row: &QuerySeries| {
        let own = machines.get(row.label("machine"));
        let evidence = own.map(|own| judge::evidence(own, &peers)).unwrap_or_default();
        let otherwise = if row.value == 1.0 { UNEXPLAINED } else { UNMATCHED };
        let causes = evidence.iter().map(|cause| cause.name).chain([otherwise]);
        (row.label("participant").to_owned(), causes.collect())
    };
    Ok(prometheus.rows(&late).await?.iter().map(judged).collect())
}

/// The causes worth naming. `held` gives the share of the participant's late time that each cause held for.
fn lasting_causes(held: &BTreeMap<&str, f64>) -> Vec<String> {
    let is_evidence = |cause: &str| ![UNEXPLAINED, UNMATCHED].contains(&cause);
    let lasting =
        held.iter().filter(|&(cause, &share)| is_evidence(cause) && share >= LASTING_SHARE);
    let lasting: Vec<_> = lasting.map(|(&cause, _)| cause.to_owned()).collect();
    if !lasting.is_empty() || held.is_empty() {
        return lasting;
    }
    let was_matched = held.keys().any(|&cause| cause != UNMATCHED);
    vec![if was_matched { UNEXPLAINED } else { UNMATCHED }.to_owned()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn evidence_beats_its_absence_unless_it_was_brief() {
        let causes = |held: &[_]| super::lasting_causes(&held.iter().copied().collect()).join(" ");
        assert_eq!(causes(&[("unexplained", 0.7), ("network", 0.3)]), "network");
        assert_eq!(causes(&[("unmatched", 0.9), ("network", 0.1)]), "unexplained");
        assert_eq!(causes(&[("unmatched", 1.0)]), "unmatched");
        assert_eq!(causes(&[]), "");
    }
}
