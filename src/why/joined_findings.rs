//! A job's verdict and findings, from what `prometheus/rules/ranks.yml` has recorded.

use std::collections::BTreeMap;

use super::account::Account;
use super::from_prometheus::{NOTABLE_SHARE, last, over_time};
use super::joined_wording;
use super::prometheus::{Prometheus, QuerySeries, is};
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::causes::TroubleKind;

const FINDING: &str = "swarmscope:run:finding";
/// The kinds that are recorded, the worst first, and the verdict that each leads to.
const KINDS: [(TroubleKind, Verdict); 6] = [
    (TroubleKind::Death, Verdict::Failed),
    (TroubleKind::Hang, Verdict::Hung),
    (TroubleKind::Stop, Verdict::Stopped),
    (TroubleKind::Divergence, Verdict::Diverged),
    (TroubleKind::Slowdown, Verdict::Slow),
    (TroubleKind::Warning, Verdict::Unknown),
];

/// Sets the verdict and findings, replacing those from the run's state alone. `evaluations` is the
/// number of rule evaluations that compared the job's ranks.
pub async fn conclude(
    prometheus: &Prometheus,
    account: &mut Account,
    evaluations: f64,
) -> Result<(), String> {
    let of_run = is("run", &account.run);
    let end = Some(account.verdict).filter(|own| matches!(own, Verdict::Failed | Verdict::Stopped));
    (account.verdict, account.findings) = (end.unwrap_or_default(), Vec::new());
    let Some(time) = judged_at(prometheus, &of_run).await? else { return Ok(()) };
    let then = |name: &str| format!("{name}{{{of_run}}} @ {time:.3}");

    // If one exporter had all the ranks, its own verdict is used.
    let whole = prometheus.by("verdict", &then("swarmscope:run:verdict")).await?;
    let mut query = then(FINDING);
    if whole.is_empty() {
        // Ranks are compared only while they make steps, so a slowdown that has passed counts too.
        let slow = format!(r#"{of_run}, kind="slowdown""#);
        let (counts, shares) =
            (over_time("count", FINDING, &slow), over_time("avg", FINDING, &slow));
        let least = (NOTABLE_SHARE * evaluations).max(2.0);
        query += &format!(
            " or on (cause, rank) ({shares} and topk by (cause, rank) (1, {counts}) \
             and on (cause, rank) sum by (cause, rank) ({counts}) >= {least})"
        );
    }
    let found = findings(&prometheus.rows(&query).await?, account);
    let worst = found.iter().map(|(verdict, _)| *verdict).chain(end).min();
    account.findings = found.into_iter().map(|(_, finding)| finding).collect();
    // The rule behind `hang` names a rank only if there is just one.
    if let (Some(hang), Some(Verdict::Hung)) = (&mut account.hang, worst) {
        hang.participants.clone_from(&account.findings[0].participants);
    }

    let exporters = then("swarmscope:run:exporter");
    let checked = format!(
        "count by (check) ({} and on (instance, run) {exporters}) >= scalar(count({exporters})) \
         and on () {}",
        then("swarmscope_run_checked_info"),
        then("swarmscope:run:all_seen")
    );
    let checked: Vec<_> = prometheus.by("check", &checked).await?.into_keys().collect();
    let is_whole_and = |verdict: &Verdict| whole.contains_key(verdict.label());
    let mut verdicts = KINDS.into_iter().map(|(_, verdict)| verdict).chain([Verdict::Healthy]);
    account.verdict = match verdicts.find(is_whole_and) {
        // The exporter may have seen the end since the rules last ran.
        Some(verdict) => end.map_or(verdict, |end| end.min(verdict)),
        None if worst.is_none() && !checked.is_empty() => {
            let is_clear = was_in_step(prometheus, account, evaluations).await?;
            if is_clear { Verdict::Healthy } else { Verdict::Unknown }
        }
        None => worst.unwrap_or_default(),
    };
    if account.verdict == Verdict::Healthy {
        account.checked = checked;
    }
    Ok(())
}

/// The time of the rule evaluation to read. Exporters forget an ended job one by one, so this is
/// the last in which all of them had it, unless the job has run again since.
async fn judged_at(prometheus: &Prometheus, of_run: &str) -> Result<Option<f64>, String> {
    let times = last("swarmscope:run:judged_timestamp_seconds", of_run);
    let times = prometheus.by("state", &times).await?;
    let ended = times.get("ended").filter(|&ended| Some(ended) > times.get("running"));
    Ok(ended.copied().or_else(|| times.into_values().reduce(f64::max)))
}

/// Whether the ranks of all machines were compared for long enough, and nearly always kept in step.
async fn was_in_step(
    prometheus: &Prometheus,
    account: &Account,
    evaluations: f64,
) -> Result<bool, String> {
    const CLEARED: &str = "swarmscope:run:cleared";
    let of_run = is("run", &account.run);
    let cleared = match account.has_ended {
        true => last(CLEARED, &of_run),
        false => format!("{CLEARED}{{{of_run}}}"),
    };
    let in_step = over_time("count", "swarmscope:run:in_step", &of_run);
    let query = format!("{in_step} >= {} and {cleared}", (1.0 - NOTABLE_SHARE) * evaluations);
    Ok(prometheus.value(&query).await?.is_some())
}

pub fn given(row: &QuerySeries, label: &str) -> Option<String> {
    Some(row.label(label).to_owned()).filter(|value| !value.is_empty())
}

/// One finding for each cause and its ranks, and one for what it costs the whole run. The worst first.
fn findings(rows: &[QuerySeries], account: &Account) -> Vec<(Verdict, Finding)> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let kind = KINDS.iter().position(|(kind, _)| kind.label() == row.label("kind"));
        let key = kind.map(|kind| (kind, row.label("cause"), row.label("rank").is_empty()));
        key.into_iter().for_each(|key| by_cause.entry(key).or_default().push(row));
    }
    let finding = |((place, cause, _), mut rows): ((usize, &str, bool), Vec<&QuerySeries>)| {
        let (kind, verdict) = KINDS[place];
        rows.sort_by_key(|row| row.label("rank").parse::<u32>().ok());
        let mut finding = Finding::new(cause, "", "");
        finding.participants = rows.iter().filter_map(|row| given(row, "rank")).collect();
        finding.participants.dedup();
        finding.line = rows.iter().find_map(|row| given(row, "line"));
        if kind == TroubleKind::Slowdown {
            finding = finding.saving(rows.iter().map(|row| row.value).fold(0.0, f64::max));
        }
        (place, verdict, joined_wording::in_words(finding, kind, account))
    };
    let mut found: Vec<_> = by_cause.into_iter().map(finding).collect();
    let share = |finding: &Finding| finding.share.unwrap_or(0.0);
    found.sort_by(|a, b| a.0.cmp(&b.0).then(share(&b.2).total_cmp(&share(&a.2))));
    found.into_iter().map(|(_, verdict, finding)| (verdict, finding)).collect()
}
