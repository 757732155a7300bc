//! `round_metrics.jsonl`: a line for each round, with the server's aggregates and each site's values.

use serde::Deserialize;
use serde_json::Value;

use crate::model::runs::Run;

/// A site's share in the aggregate, which is its number of steps unless the job says otherwise.
const WEIGHT: &str = "aggregation_weight";

#[derive(Deserialize)]
struct NvflareRound {
    round: i64,
    #[serde(default)]
    aggregated_metrics: Vec<NamedValue>,
    #[serde(default)]
    sites: Vec<Site>,
    #[serde(default)]
    skipped_metrics: Vec<SkippedMetric>,
}

#[derive(Deserialize)]
struct Site {
    name: String,
    metrics: Vec<NamedValue>,
    weight: Option<f64>,
}

#[derive(Deserialize)]
struct NamedValue {
    name: String,
    value: Value,
}

/// A value that NVFlare did not write.
#[derive(Deserialize)]
struct SkippedMetric {
    site: Option<String>,
    #[serde(default)]
    name: String,
    reason: String,
}

impl NamedValue {
    fn number(&self) -> Option<(&str, f64)> {
        Some((&self.name, self.value.as_f64().or(self.value.as_bool().map(f64::from))?))
    }
}

pub fn take(line: &str, run: &mut Run) {
    if line.trim().is_empty() {
        return;
    }
    let NvflareRound { round, aggregated_metrics, mut sites, skipped_metrics } =
        match serde_json::from_str(line) {
            Ok(round) => round,
            Err(error) => {
                return run.skip(
                    "bad_line",
                    format_args!("a line of round_metrics.jsonl is not in NVFlare's format, and is skipped: {error}"),
                );
            }
        };
    // The file does not say whether such a value was NaN or infinite.
    let non_finite =
        Vec::from_iter(skipped_metrics.iter().filter(|one| one.reason == "non_finite_number"));
    let non_finite_of = |site: Option<&str>| {
        let own = non_finite
            .iter()
            .filter(|one| one.site.as_deref().filter(|name| !name.is_empty()) == site);
        Vec::from_iter(own.map(|one| (&*one.name, f64::NAN)))
    };
    for name in
        non_finite.iter().filter_map(|one| one.site.as_ref()).filter(|name| !name.is_empty())
    {
        if sites.iter().all(|site| site.name != *name) {
            sites.push(Site { name: name.clone(), metrics: Vec::new(), weight: None });
        }
    }
    for (name, value) in
        aggregated_metrics.iter().filter_map(NamedValue::number).chain(non_finite_of(None))
    {
        run.set_value(round, name, value);
    }
    for site in &sites {
        let values = site
            .metrics
            .iter()
            .filter_map(NamedValue::number)
            .chain(non_finite_of(Some(&site.name)));
        run.report(round, &site.name, "", values.chain(site.weight.map(|weight| (WEIGHT, weight))));
    }
    run.report_counts.set(round, sites.len() as f64);
}
