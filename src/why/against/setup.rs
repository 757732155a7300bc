//! A run's set-up, and the differences between two runs' set-ups.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::ranks::{Job, Rank};
use crate::model::runs::Run;
use crate::secrets::redact;

const MAX_LISTED: usize = 8;

/// The values that a run was started with, by name.
#[derive(Default)]
pub struct RunSetup {
    /// The values that every run of this kind records, such as its number of ranks.
    facts: BTreeMap<String, String>,
    /// The run's arguments, variables or hyperparameters. Empty if they were not recorded.
    settings: BTreeMap<String, String>,
}

/// One setting that differs between the runs. `None` means that it was not set in that run.
#[derive(Serialize)]
pub struct Difference {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

pub fn of_job(job: &Job) -> RunSetup {
    let over_ranks = |value: fn(&Rank) -> Option<String>| {
        let distinct = BTreeSet::from_iter(job.ranks.iter().filter_map(value));
        let more = if distinct.len() > MAX_LISTED {
            format!(" and {} more", distinct.len() - MAX_LISTED)
        } else {
            String::new()
        };
        Vec::from_iter(distinct.into_iter().take(MAX_LISTED)).join(", ") + &more
    };
    let facts = [
        ("script", over_ranks(|rank| Some(rank.identity.script.clone()))),
        ("ranks", job.world().to_string()),
        ("machines", over_ranks(|rank| Some(rank.identity.hostname.clone()))),
        ("GPU", over_ranks(|rank| Some(rank.status.gpu.as_ref()?.name.clone()))),
        (
            "CPUs of a rank",
            over_ranks(|rank| (rank.status.cpus > 0.0).then(|| rank.status.cpus.to_string())),
        ),
        (
            "threads of a rank",
            over_ranks(|rank| (rank.status.threads > 0).then(|| rank.status.threads.to_string())),
        ),
        ("loader workers", over_ranks(|rank| Some(rank.status.workers.to_string()))),
    ];
    let mut settings = job.ranks[0].status.setup.clone();
    let arguments = settings.remove("arguments").unwrap_or_default();
    settings.extend(options(&redact(&arguments)));
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    RunSetup { facts: known.map(|(name, value)| (name.to_owned(), value)).collect(), settings }
}

pub fn of_run(run: &Run) -> RunSetup {
    let settings = run.params.iter().map(|(name, value)| (name.clone(), value.to_string()));
    let participants =
        (run.members.len() > 0).then(|| ("participants".to_owned(), run.members.len().to_string()));
    RunSetup { facts: participants.into_iter().collect(), settings: settings.collect() }
}

/// Splits a command line into `--name value`, `--name=value` and `name=value`, so that the order of
/// its options is no difference.
fn options(arguments: &str) -> BTreeMap<String, String> {
    let (mut options, mut name) = (BTreeMap::<&str, Vec<&str>>::new(), "arguments");
    for word in arguments.split_whitespace() {
        match word.split_once('=') {
            Some((own, value)) => options.entry(own).or_default().push(value),
            None if word.starts_with('-') && word.parse::<f64>().is_err() => {
                name = word;
                options.entry(name).or_default();
            }
            None => options.entry(name).or_default().push(word),
        }
    }
    let text =
        |values: Vec<&str>| if values.is_empty() { "(set)".to_owned() } else { values.join(" ") };
    options.into_iter().map(|(name, values)| (name.to_owned(), text(values))).collect()
}

/// The values that differ. Anything that one of the runs did not record is skipped.
pub fn differences(new: &RunSetup, old: &RunSetup) -> Vec<Difference> {
    let difference = |name: &String, old: Option<&String>, new: Option<&String>| {
        (old != new).then(|| Difference {
            name: name.clone(),
            old: old.cloned(),
            new: new.cloned(),
        })
    };
    let facts = new
        .facts
        .iter()
        .filter_map(|(name, value)| difference(name, Some(old.facts.get(name)?), Some(value)));
    let has_both = !new.settings.is_empty() && !old.settings.is_empty();
    let names =
        BTreeSet::from_iter(new.settings.keys().chain(old.settings.keys()).filter(|_| has_both));
    facts
        .chain(
            names.into_iter().filter_map(|name| {
                difference(name, old.settings.get(name), new.settings.get(name))
            }),
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use super::options;

    #[test]
    fn options_are_compared_by_name_however_they_are_written() {
        let parsed = options("conf.yaml --lr 1e-3 --shift -2 --amp model.depth=4 --dims 3 4");
        assert_eq!(
            parsed,
            options("conf.yaml --dims 3 4 model.depth=4 --amp --shift=-2 --lr=1e-3")
        );
        assert_eq!(
            [&parsed["--shift"], &parsed["--amp"], &parsed["arguments"]],
            ["-2", "(set)", "conf.yaml"]
        );
    }
}
