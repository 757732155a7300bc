//! Reads the findings of `prometheus/rules/ranks.yml`, which compares the ranks of all a job's machines.

use super::account::{Account, HangSummary, Straggler};
use super::from_prometheus::{NOTABLE_SHARE, last, over_time};
use super::joined_findings::{self, given};
use super::prometheus::{Prometheus, is};
use crate::model::finding::Verdict;

const NOT_COMPARED: &str = "Its ranks have not been compared. That needs prometheus/rules/ranks.yml, and \
    every rank scraped, warmed up and making steps.";
const IN_DOUBT: &str = "Prometheus's data cannot rule out that something slows the job down. \
    `swarmscope why --ranks.dir DIR` can tell more, given all its ranks' files in one folder.";
/// A hang within this time before a job's failure counts as the way that the job ended.
const BEFORE_THE_END: &str = "2m";

/// Adds the findings, if the run is a job with ranks.
pub async fn add(
    prometheus: &Prometheus,
    account: &mut Account,
    ended_at: Option<f64>,
) -> Result<(), String> {
    let of_run = is("run", &account.run);
    let size = format!("max({})", last("swarmscope_run_ranks", &of_run));
    let Some(size) = prometheus.value(&size).await? else { return Ok(()) };
    let evaluations = over_time("count", "swarmscope:run:step_seconds", &of_run);
    let evaluations = prometheus.value(&evaluations).await?;
    account.is_joined_job = true;
    account.participants = Some(size as u64);
    // A rank's GPU counts by its id, whether or not its host name matches a machine.
    account.unmatched_participants = None;
    // Each machine counts only what its own ranks lost to each other.
    account.wait_seconds = None;
    account.stragglers = stragglers(prometheus, &of_run, evaluations.unwrap_or(0.0)).await?;
    account.hang = hang(prometheus, &of_run, ended_at).await?;
    joined_findings::conclude(prometheus, account, evaluations.unwrap_or(0.0)).await?;
    if account.verdict == Verdict::Unknown {
        account.remarks.push(if evaluations.is_none() { NOT_COMPARED } else { IN_DOUBT }.into());
    }
    Ok(())
}

async fn stragglers(
    prometheus: &Prometheus,
    of_run: &str,
    evaluations: f64,
) -> Result<Vec<Straggler>, String> {
    const LAG: &str = "swarmscope:rank:straggler";
    let (now, counts) = (format!("{LAG}{{{of_run}}}"), over_time("count", LAG, of_run));
    // A rank that is no longer late is reported with the cause that it had longest.
    let notable = format!("sum by (rank) ({counts}) >= {}", NOTABLE_SHARE * evaluations);
    let earlier = format!("topk by (rank) (1, {counts}) and on (rank) ({notable})");
    let lags = format!("{now} or on (rank) ({} and ({earlier}))", over_time("avg", LAG, of_run));
    let is_judged =
        format!("swarmscope:run:step_seconds{{{of_run}}} unless on (run) swarmscope:run:hung");
    let is_judged = prometheus.value(&is_judged).await?.is_some();
    let late_now = prometheus.by("rank", &now).await?;
    let mut rows = prometheus.rows(&lags).await?;
    rows.sort_by(|a, b| b.value.total_cmp(&a.value));
    let mut stragglers = Vec::new();
    for row in rows {
        let rank = row.label("rank");
        let own =
            format!("{of_run}, {}, {}", is("rank", rank), is("hostname", row.label("hostname")));
        let info = prometheus.rows(&last("swarmscope_rank_info", &own)).await?;
        stragglers.push(Straggler {
            participant: rank.into(),
            hostname: given(&row, "hostname"),
            lag_seconds: row.value,
            causes: vec![row.label("cause").into()],
            has_recovered: is_judged && !late_now.contains_key(rank),
            gpu: info.iter().find_map(|info| given(info, "uuid").or(given(info, "gpu"))),
            ..Straggler::default()
        });
    }
    Ok(stragglers)
}

async fn hang(
    prometheus: &Prometheus,
    of_run: &str,
    ended_at: Option<f64>,
) -> Result<Option<HangSummary>, String> {
    let mut query = format!("swarmscope:run:hung{{{of_run}}}");
    if let Some(time) = ended_at {
        // The verdict changes as the ranks die, so the one that held longest counts.
        let window = format!("{query}[{BEFORE_THE_END}] @ {time}");
        let failed = last("swarmscope_run_state", &format!(r#"{of_run}, state=~"failed|stopped""#));
        query = format!(
            "max_over_time({window}) and topk(1, count_over_time({window})) and on (run) {failed}"
        );
    }
    let Some(row) = prometheus.rows(&query).await?.pop() else { return Ok(None) };
    let (rank, line) = (given(&row, "rank"), given(&row, "line"));
    let own =
        rank.iter().fold(of_run.to_owned(), |run, rank| format!("{run}, {}", is("rank", rank)));
    let step = format!("min({})", last("swarmscope_rank_steps_total", &own));
    Ok(Some(HangSummary {
        participants: rank.into_iter().collect(),
        hostname: given(&row, "hostname"),
        step: prometheus.value(&step).await?.unwrap_or(0.0) as u64,
        seconds: row.value,
        // Only this one frame is exported.
        stack: line.iter().cloned().collect(),
        line,
    }))
}
