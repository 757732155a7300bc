//! A federated run's stragglers, delays, failures and participants' times, as Prometheus last scraped them.

use std::collections::BTreeMap;

use super::account::{Account, Dropout};
use super::from_prometheus::{last, stragglers};
use super::prometheus::{Prometheus, QuerySeries, is};
use crate::model::runs::{ClientPhase, Delay, DelayCause, RequestFailure, Run, Split};
use crate::views::goal::is_loss;

/// `run` is the same run from its source, which alone has the texts of errors.
pub async fn add(
    prometheus: &Prometheus,
    account: &mut Account,
    run: Option<&Run>,
) -> Result<(), String> {
    let of_run = is("run", &account.run);
    // A cause can change, so only the series of one scrape agree with each other.
    let scraped_at = last("swarmscope:run:scraped_timestamp_seconds", &of_run);
    let scraped_at = format!("{scraped_at} unless on (run) swarmscope_run_info");
    let at = prometheus.value(&scraped_at).await?.map(|time| format!(" @ {time:.3}"));
    let series = |name| format!("swarmscope_{name}{{{of_run}}}{}", at.as_deref().unwrap_or(""));
    let rows = async |name| prometheus.rows(&series(name)).await;
    let value = async |name| prometheus.value(&format!("max({})", series(name))).await;
    let count = async |name| Ok::<_, String>(value(name).await?.unwrap_or(0.0) as u64);

    let timed_seconds = value("run_timed_seconds_total").await?;
    account.run_seconds = account.run_seconds.or(timed_seconds);
    let server_seconds = value("run_server_seconds_total").await?;
    account.server_share = server_seconds.zip(timed_seconds).map(|(own, all)| own / all);
    account.split_rounds = count("run_split_rounds_total").await?;
    account.crowded_out = count("run_crowded_out_requests_total").await?;
    account.unnamed_failures = count("run_unnamed_failures_total").await?;
    account.is_flower = rows("run_info").await?.iter().any(|row| row.label("source") == "flower");
    let not_finite = format!("group by (metric) ({} * 0 != 0)", series("participant_value"));
    account.has_non_finite_participant =
        prometheus.by("metric", &not_finite).await?.keys().any(|name| is_loss(name));

    let (delays, named) = (rows("run_delay_seconds").await?, rows("participant_name_info").await?);
    let names =
        named.iter().chain(&delays).map(|row| (row.label("participant"), row.label("name")));
    let names = BTreeMap::from_iter(names);
    let name = |id: &str| names.get(id).map_or(id, |name| name).to_owned();
    account.delays = delays.iter().filter_map(delay).collect();
    account.delays.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    // Two hubs may follow one manager.
    account.delays.dedup_by(|a, b| (a.cause, &a.participant) == (b.cause, &b.participant));

    let mut splits = BTreeMap::<String, Split>::new();
    for row in rows("participant_seconds").await? {
        if let Some(part) =
            ClientPhase::ALL.into_iter().find(|part| part.label() == row.label("part"))
        {
            splits.entry(row.label("participant").into()).or_default()[part] = Some(row.value);
        }
    }
    let lags =
        ["straggler_lag_seconds", "recovered_straggler_lag_seconds"].map(series).join(" or ");
    account.stragglers =
        stragglers(prometheus, &of_run, prometheus.by("participant", &lags).await?).await?;
    let ratios = prometheus.by("participant", &series("straggler_examples_ratio")).await?;
    for straggler in &mut account.stragglers {
        let id = &straggler.participant;
        straggler.name = names.get(&**id).map(|&name| name.to_owned());
        straggler.seconds = splits.get(id).copied().unwrap_or_default();
        straggler.examples_ratio = ratios.get(id).copied();
    }
    account.set_splits(splits.iter().map(|(id, &split)| (name(id), split)).collect());

    let mut failures = BTreeMap::<String, [u64; 3]>::new();
    for row in rows("participant_dropouts_total").await? {
        if let Some(kind) =
            RequestFailure::ALL.iter().position(|kind| kind.label() == row.label("kind"))
        {
            failures.entry(row.label("participant").into()).or_default()[kind] = row.value as u64;
        }
    }
    let dropout = |(id, counts): (String, _)| {
        let is_own = |one: &&Delay| {
            one.cause == DelayCause::Dropout && one.participant.as_ref() == Some(&id)
        };
        let seconds = account.delays.iter().find(is_own).map(|one| one.seconds);
        let own = run.and_then(|run| run.members[run.members.find(&id)?].dropouts.as_ref());
        let error = own.map(|own| own.error.clone()).filter(|text| !text.is_empty());
        Dropout { error, ..Dropout::new(&id, name(&id), counts, seconds) }
    };
    account.dropouts = failures.into_iter().map(dropout).collect();
    Ok(())
}

fn delay(row: &QuerySeries) -> Option<Delay> {
    Some(Delay {
        cause: DelayCause::ALL.into_iter().find(|cause| cause.label() == row.label("cause"))?,
        participant: Some(row.label("participant").to_owned()).filter(|id| !id.is_empty()),
        seconds: row.value,
    })
}
