//! Groups runs by hyperparameters, for example to average over the seeds of one setting.

pub mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::goal::Goal;
use super::listing::natural_order;
use super::params::ParamJson;
use super::run_list::RunRow;
use super::statistics::MeanAndDeviation;
use super::target::Reached;
use crate::model::runs::{Param, Run};

const NAMES_IN_MESSAGE: usize = 30;

/// The full names of the hyperparameters that runs are grouped by.
pub struct Grouping<'a>(pub Vec<&'a str>);

/// The runs that share their values of those hyperparameters.
#[derive(Serialize)]
pub struct RunGroup<'a> {
    /// The group's label, such as `lr=0.01, batch=32`.
    pub group: String,
    pub params: BTreeMap<&'a str, ParamJson<'a>>,
    pub runs: Vec<&'a str>,
    /// Diverged runs are left out of the statistics, which they would flatter or turn into NaN.
    pub diverged: Vec<&'a str>,
    /// The number of runs in the statistics: those that have the metric and have not diverged.
    pub count: usize,
    pub metric: Option<&'a str>,
    pub goal: Option<Goal>,
    pub best_mean: Option<f64>,
    pub best_std: Option<f64>,
    pub last_mean: Option<f64>,
    pub last_std: Option<f64>,
    /// The last rounds of the shortest and the longest run.
    pub shortest_round: Option<i64>,
    pub longest_round: Option<i64>,
    #[serde(flatten)]
    pub target: Option<TargetCosts>,
}

/// The cost of reaching the target, over the group's runs that reached it, diverged or not.
#[derive(Serialize)]
pub struct TargetCosts {
    pub reached: usize,
    pub target_round_mean: Option<f64>,
    pub target_round_std: Option<f64>,
    pub target_seconds_mean: Option<f64>,
    pub target_seconds_std: Option<f64>,
    pub target_bytes_mean: Option<f64>,
    pub target_bytes_std: Option<f64>,
}

impl<'a> Grouping<'a> {
    /// Resolves the names. The last `/` segment of a name is enough if it matches only one hyperparameter.
    pub fn new<'b>(
        wanted: impl IntoIterator<Item = &'b str>,
        runs: impl Iterator<Item = &'a Run>,
    ) -> Result<Self, String> {
        let known = BTreeSet::from_iter(runs.flat_map(|run| run.params.keys().map(String::as_str)));
        let listed = |names: &[&str]| names[..names.len().min(NAMES_IN_MESSAGE)].join(", ");
        let find = |wanted: &str| {
            let fits = |name: &&str| {
                [name, name.rsplit('/').next().unwrap_or(name)]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(wanted))
            };
            match (known.get(wanted), &Vec::from_iter(known.iter().copied().filter(fits))[..]) {
                (Some(&name), _) | (_, &[name]) => Ok(name),
                (_, []) if known.is_empty() => Err(format!(
                    "no run has hyperparameters to group by; save `{wanted}` in an hparams.yaml beside each log"
                )),
                (_, []) => Err(format!(
                    "no run has the hyperparameter `{wanted}`; group by one of: {}",
                    listed(&Vec::from_iter(known.iter().copied()))
                )),
                (_, several) => Err(format!(
                    "several hyperparameters match `{wanted}`; group by one of: {}",
                    listed(several)
                )),
            }
        };
        let mut names = Vec::new();
        for name in wanted.into_iter().map(find) {
            let name = name?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        Ok(Self(names))
    }

    /// The name of the run's group, which no other group has.
    pub fn label(&self, run: &Run) -> String {
        let part = |&name: &&str| match run.params.get(name) {
            // Event files keep 0.001 as the nearest 32-bit float, and it is the same setting.
            Some(&Param::Number(value))
                if value.fract() != 0.0 && f64::from(value as f32) == value =>
            {
                format!("{name}={}", value as f32)
            }
            Some(Param::Text(text)) if text.contains(", ") => format!("{name}={text:?}"),
            Some(value) => format!("{name}={value}"),
            None => format!("no {name}"),
        };
        Vec::from_iter(self.0.iter().map(part)).join(", ")
    }

    /// The groups, best first. Those with a diverged run come after the others.
    pub fn groups(&self, rows: &[&RunRow<'a>], metric: Option<&'a str>) -> Vec<RunGroup<'a>> {
        let mut members = HashMap::<String, Vec<&RunRow>>::new();
        rows.iter().for_each(|row| members.entry(self.label(row.run)).or_default().push(row));
        let mut groups = Vec::from_iter(
            members.into_iter().map(|(label, rows)| self.summarise(label, rows, metric)),
        );
        let cost = |group: &RunGroup| match group.goal {
            Some(Goal::Max) => group.best_mean.map(|mean| -mean),
            Some(Goal::Min) => group.best_mean,
            None => group.last_mean,
        };
        groups.sort_by(|a, b| {
            let class = |group: &RunGroup| (cost(group).is_none(), !group.diverged.is_empty());
            let by_cost = cost(a).unwrap_or(0.0).total_cmp(&cost(b).unwrap_or(0.0));
            class(a).cmp(&class(b)).then(by_cost).then_with(|| natural_order(&a.group, &b.group))
        });
        groups
    }

    fn summarise(
        &self,
        label: String,
        mut rows: Vec<&RunRow<'a>>,
        metric: Option<&'a str>,
    ) -> RunGroup<'a> {
        rows.sort_by(|a, b| natural_order(&a.run.id, &b.run.id));
        let has_metric = |row: &&&RunRow| metric.is_some() && row.metric == metric;
        let sound = Vec::from_iter(rows.iter().filter(has_metric).filter(|row| !row.diverged));
        let best = MeanAndDeviation::of(&Vec::from_iter(sound.iter().filter_map(|row| row.best)));
        let lasts = Vec::from_iter(sound.iter().filter_map(|row| row.run.curve(metric?)?.last()));
        let last = MeanAndDeviation::of(&Vec::from_iter(lasts.iter().map(|point| point.1)));
        let params = self
            .0
            .iter()
            .filter_map(|&name| Some((name, ParamJson(rows[0].run.params.get(name)?))));
        RunGroup {
            group: label,
            params: params.collect(),
            runs: rows.iter().map(|row| &*row.run.id).collect(),
            diverged: rows.iter().filter(|row| row.diverged).map(|row| &*row.run.id).collect(),
            count: sound.len(),
            metric,
            goal: rows.iter().find(has_metric).and_then(|row| row.goal),
            best_mean: best.mean,
            best_std: best.deviation,
            last_mean: last.mean,
            last_std: last.deviation,
            shortest_round: lasts.iter().map(|point| point.0).min(),
            longest_round: lasts.iter().map(|point| point.0).max(),
            target: rows.iter().map(|row| row.target).collect::<Option<_>>().map(TargetCosts::of),
        }
    }
}

impl TargetCosts {
    fn of(mut runs: Vec<Reached>) -> Self {
        runs.retain(|run| run.target_round.is_some());
        // Give no mean if any run lacks the value, since a partial mean would look like the whole group's.
        let of_all = |cost: fn(&Reached) -> Option<f64>| {
            MeanAndDeviation::of(
                &runs.iter().map(cost).collect::<Option<Vec<_>>>().unwrap_or_default(),
            )
        };
        let round = of_all(|run| Some(run.target_round? as f64));
        let seconds = of_all(|run| run.target_seconds);
        let bytes = of_all(|run| Some(run.target_bytes? as f64));
        Self {
            reached: runs.len(),
            target_round_mean: round.mean,
            target_round_std: round.deviation,
            target_seconds_mean: seconds.mean,
            target_seconds_std: seconds.deviation,
            target_bytes_mean: bytes.mean,
            target_bytes_std: bytes.deviation,
        }
    }
}
