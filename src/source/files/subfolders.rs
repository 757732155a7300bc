//! Runs that a writer spreads over several folders: Keras's `train` and `validation`, the folder of
//! `add_hparams`, Trainer's event files before its first checkpoint, and W&B's resumed runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::duplicates::DuplicateRole;
use super::merge::{LogRelation, join};
use super::names::{last_part, parent};
use crate::model::runs::Run;

const PHASE_FOLDERS: [&str; 6] = ["train", "validation", "val", "valid", "eval", "test"];

/// The role of a sub-folder in its run.
#[derive(Clone, Copy, PartialEq)]
enum SubfolderRole {
    Phase,
    Hyperparameters,
    TrainersEvents,
    /// One start of a W&B run.
    Start,
}

#[derive(Default)]
struct RunWithSubfolders {
    /// The run of the folder above the parts.
    own: Option<Run>,
    parts: BTreeMap<String, (SubfolderRole, Run)>,
}

/// The runs that are parts of another, and the runs that have such parts.
#[derive(Default)]
pub struct Subfolders {
    /// Keyed by the id under which the merged run is shown. For W&B, the key is not the id of any run.
    families: HashMap<String, RunWithSubfolders>,
    family_of: HashMap<String, String>,
    unsettled: BTreeSet<String>,
}

/// The key of the run that this run is a part of, and its role there, if it looks like a part.
fn family_key(id: &str, role: DuplicateRole, run: &Run) -> Option<(String, SubfolderRole)> {
    let (above, name) = (parent(id), last_part(id));
    let is_time = name
        .split_once('.')
        .is_some_and(|(seconds, _)| seconds.len() == 10 && name.parse::<f64>().is_ok());
    let has_all = |names: &[&str]| names.iter().all(|name| run.curve(name).is_some());
    match role {
        DuplicateRole::Events if PHASE_FOLDERS.contains(&name) => {
            Some((above.into(), SubfolderRole::Phase))
        }
        DuplicateRole::Events if is_time && !run.params.is_empty() => {
            Some((above.into(), SubfolderRole::Hyperparameters))
        }
        DuplicateRole::TrainersEvents
            if last_part(above) == "runs"
                && has_all(&["train/epoch", "train/learning_rate", "train/loss"]) =>
        {
            // Custom scripts write into `runs` too, under any name.
            let is_trainers = name
                .get(5..)
                .is_some_and(|rest| rest.starts_with('_') && rest.matches('-').count() >= 2);
            (is_trainers || has_all(&["train/grad_norm"]))
                .then(|| (parent(above).into(), SubfolderRole::TrainersEvents))
        }
        DuplicateRole::Start => Some((
            format!("{above}/\0{}", name.split_once("run-")?.1.split_once('-')?.1),
            SubfolderRole::Start,
        )),
        _ => None,
    }
}

impl Subfolders {
    /// Returns `None` if the update is held until [`Self::settle`]. Otherwise returns `Some(run)` to publish
    /// now, where an inner `None` removes the run. `shown` looks up a published run by id.
    pub fn take(
        &mut self,
        id: &str,
        role: DuplicateRole,
        run: Option<Run>,
        shown: impl Fn(&str) -> Option<Run>,
    ) -> Option<Option<Run>> {
        if let Some(key) = self.family_of.remove(id) {
            self.families.get_mut(&key).map(|family| family.parts.remove(id));
            self.unsettled.insert(key);
        }
        if let Some(family) = self.families.get_mut(id) {
            family.own = run;
            self.unsettled.insert(id.to_owned());
            return None;
        }
        let key = run
            .as_ref()
            .and_then(|run| family_key(id, role, run))
            .filter(|(key, _)| !self.family_of.contains_key(key));
        let Some(((key, part), run)) = key.zip(run.clone()) else { return Some(run) };
        let family = self
            .families
            .entry(key.clone())
            .or_insert_with(|| RunWithSubfolders { own: shown(&key), parts: BTreeMap::new() });
        family.parts.insert(id.to_owned(), (part, run));
        self.family_of.insert(id.to_owned(), key.clone());
        self.unsettled.insert(key);
        None
    }

    /// Calls `publish` with each run that has changed, and with `None` for a run that is now part of another.
    pub fn settle(&mut self, mut publish: impl FnMut(&str, Option<Run>)) {
        for key in std::mem::take(&mut self.unsettled) {
            let Some(family) = self.families.get(&key) else { continue };
            let mut alone = BTreeMap::from_iter(
                family.parts.iter().map(|(id, (_, run))| (id.as_str(), run.clone())),
            );
            join_starts(family, &mut alone);
            let whole = whole_run(family, &mut alone);
            if !key.contains('\0') {
                publish(&key, whole);
            }
            family.parts.keys().for_each(|id| publish(id, alone.remove(id.as_str())));
            if family.parts.is_empty() {
                self.families.remove(&key);
            }
        }
    }
}

impl RunWithSubfolders {
    fn of_kind(&self, kind: SubfolderRole) -> Vec<(&str, &Run)> {
        self.parts
            .iter()
            .filter(|(_, (own, _))| *own == kind)
            .map(|(id, (_, run))| (id.as_str(), run))
            .collect()
    }
}

/// Merges each W&B start that resumes where the previous one ended into that previous one.
fn join_starts<'a>(family: &'a RunWithSubfolders, alone: &mut BTreeMap<&'a str, Run>) {
    let mut starts = family.of_kind(SubfolderRole::Start);
    starts.sort_by(|a, b| {
        a.1.status.started_at.unwrap_or(0.0).total_cmp(&b.1.status.started_at.unwrap_or(0.0))
    });
    let mut host: Option<&str> = None;
    for (id, run) in starts {
        let first = run
            .metrics
            .iter()
            .filter_map(|(_, metric)| Some(metric.value.points().iter().next()?.0))
            .min();
        let earlier = host
            .map(|host| (host, &alone[host]))
            .filter(|(_, earlier)| first > earlier.newest_round());
        match earlier.and_then(|(host, earlier)| {
            Some((host, join(earlier, run, LogRelation::SameFormat)?.run))
        }) {
            Some((host, joined)) => {
                alone.insert(host, joined);
                alone.remove(id);
            }
            None => host = Some(id),
        }
    }
}

/// The run of the folder above, with the parts that it takes out of `alone`.
fn whole_run<'a>(family: &'a RunWithSubfolders, alone: &mut BTreeMap<&'a str, Run>) -> Option<Run> {
    let mut whole = family.own.clone();
    let mut add = |whole: &mut Option<Run>, id: &str, part: Option<Run>| {
        let joined = part.and_then(|part| match whole {
            Some(run) => Some(join(run, &part, LogRelation::SameFormat)?.run),
            None => Some(part),
        });
        if joined.is_some() {
            *whole = joined;
            alone.remove(id);
        }
    };
    let phases = family.of_kind(SubfolderRole::Phase);
    // Keras writes `validation` only after the first epoch, and the run's id must not change then.
    let is_keras =
        |(_, run): &(&str, &Run)| run.metrics.iter().any(|(name, _)| name.starts_with("epoch_"));
    if phases.len() > 1 || phases.iter().any(is_keras) {
        for (id, run) in phases {
            let prefix = format!("{}/", last_part(id));
            add(
                &mut whole,
                id,
                run.renamed(|name| {
                    format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(name))
                }),
            );
        }
    }
    // A sweep with one writer has a folder of hyperparameters for each of its trials.
    if let ([(id, run)], Some(host)) = (&family.of_kind(SubfolderRole::Hyperparameters)[..], &whole)
    {
        let mut results = run.renamed(|name| {
            if host.curve(name).is_some() { format!("hparam/{name}") } else { name.to_owned() }
        });
        if let Some(results) =
            results.as_mut().filter(|own| own.last_progress_at < host.last_progress_at)
        {
            results.status.mark_end(None, None);
        }
        add(&mut whole, id, results);
    }
    let attempts = family.of_kind(SubfolderRole::TrainersEvents).into_iter();
    let newest = attempts.max_by(|a, b| {
        a.1.last_progress_at.unwrap_or(0.0).total_cmp(&b.1.last_progress_at.unwrap_or(0.0))
    });
    if let Some((id, run)) = newest
        && whole.is_none()
    {
        add(
            &mut whole,
            id,
            run.renamed(|name| LogRelation::TrainerAndEvents.host_name(name).into_owned()),
        );
    }
    whole
}
