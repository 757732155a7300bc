//! Which of one folder's logs are one run, what each run is called, and what its layout adds.

use std::sync::Arc;

use super::merge::{Pair, join};
use super::names::{self, below};
use super::settings::{self, Settings};
use super::trial::Trial;
use super::twins::Role;
use crate::metrics::Skips;
use crate::model::runs::{Param, Run, RunState};

const PLACEHOLDER: &str = "hp_metric";

/// Where a log's values are from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin<'a> {
    Trainer,
    /// With its file's name.
    Table(&'a str),
    Events,
}

/// The logs that are one run. The first one's values count.
struct Group<'a> {
    origins: Vec<Origin<'a>>,
    run: Run,
}

/// What lies beside the logs.
pub struct Surroundings<'a> {
    pub id: &'a str,
    pub settings: &'a Settings,
    pub trial: &'a Trial,
    /// The trial's event file has an end.
    pub is_closed: bool,
    pub skips: &'a Skips,
}

impl Origin<'_> {
    fn is_plain(self) -> bool {
        !matches!(self, Self::Table(name) if !names::is_plain(name))
    }
}

impl Surroundings<'_> {
    /// Each run with its id. The logs come with the most exact first.
    pub fn group(&self, logs: Vec<(Origin, Run)>) -> Vec<(String, Role, Run)> {
        let mut groups: Vec<Group> = Vec::new();
        for (origin, mut run) in logs {
            if origin == Origin::Events {
                self.tidy(&mut run);
            }
            if run.newest_round().is_none() {
                continue;
            }
            match groups
                .iter_mut()
                .find_map(|group| Some((self.joined(group, origin, &run)?, group)))
            {
                Some((joined, group)) => {
                    group.run = joined;
                    group.origins.push(origin);
                }
                None => groups.push(Group { origins: vec![origin], run }),
            }
        }
        let main = self.main_group(&groups);
        let named = groups.into_iter().enumerate().map(|(place, mut group)| {
            self.complete(&mut group);
            let id = match group.origins[0] {
                _ if main == Some(place) => self.id.to_owned(),
                Origin::Table(name) => below(self.id, name),
                Origin::Trainer | Origin::Events => below(self.id, "events.out.tfevents"),
            };
            let role = if main == Some(place) { self.role(&group) } else { Role::Alone };
            (id, role, group.run)
        });
        named.collect()
    }

    /// The one that takes the folder's name. Of two plain tables, neither does.
    fn main_group(&self, groups: &[Group]) -> Option<usize> {
        let places = |fits: fn(&Origin) -> bool| -> Vec<usize> {
            (0..groups.len()).filter(|&at| groups[at].origins.iter().any(fits)).collect()
        };
        let own_formats = places(|origin| !matches!(origin, Origin::Table(_)));
        let plain = places(|origin| origin.is_plain());
        (own_formats.first().copied())
            .or((plain.len() == 1).then(|| plain[0]))
            .or((groups.len() == 1 && self.id != ".").then_some(0))
    }

    /// The group's run with this log added, if they are one run.
    fn joined(&self, group: &Group, origin: Origin, run: &Run) -> Option<Run> {
        let is_plain = origin.is_plain() && group.origins.iter().any(|own| own.is_plain());
        let is_sibling = |own: &Origin| match (own, origin) {
            (Origin::Table(a), Origin::Table(b)) => names::ending(a) == names::ending(b),
            _ => false,
        };
        let has_sibling = group.origins.iter().any(is_sibling);
        // Participants' values cannot be moved to another run.
        if run.members.iter().next().is_some() || (has_sibling && !is_plain) {
            return None;
        }
        let pair = match (group.origins[0], origin) {
            _ if has_sibling => Pair::SameFormat,
            (Origin::Trainer, Origin::Events) => Pair::TrainerAndEvents,
            (Origin::Trainer, _) => Pair::TrainerAndTracker,
            (_, Origin::Events) if self.is_yolo(group) => Pair::Ultralytics,
            (_, Origin::Events) => Pair::TableAndEvents,
            _ => Pair::OtherFormat,
        };
        let joined = join(&group.run, run, pair)?;
        let is_known_layout =
            origin == Origin::Events && (self.is_lightning(group) || self.is_yolo(group));
        // `train.csv` and `test.csv` may well both start with an accuracy of 0.
        let is_doubtful =
            joined.has_unrelated_metric || (has_sibling && joined.has_constant_result);
        (is_known_layout || (!is_doubtful && (joined.shares_values || is_plain)))
            .then_some(joined.run)
    }

    fn is_lightning(&self, group: &Group) -> bool {
        self.is_lightnings_folder() && group.origins.contains(&Origin::Table("metrics.csv"))
    }

    fn is_lightnings_folder(&self) -> bool {
        self.settings.has(settings::LIGHTNING) || names::last_part(self.id).starts_with("version_")
    }

    fn is_yolo(&self, group: &Group) -> bool {
        settings::YOLO.iter().any(|name| self.settings.has(name))
            && group.origins.contains(&Origin::Table("results.csv"))
    }

    /// Leaves out Lightning's placeholder, and sees the end in Trainer's event files.
    fn tidy(&self, run: &mut Run) {
        if run.curve(PLACEHOLDER).is_some_and(|curve| curve.last() == Some((0, -1.0))) {
            let none = Run::draft(String::new(), self.skips.clone()).metrics;
            for (name, metric) in std::mem::replace(&mut run.metrics, none).iter() {
                if name != PLACEHOLDER
                    && let Some(number) = run.metrics.find_or_add(name)
                {
                    run.metrics[number] = metric.clone();
                }
            }
        }
        // Trainer logs this once, as it ends.
        let closed_at = run.curve("train/train_runtime").and_then(|curve| Some(curve.last()?.0));
        if closed_at.is_some() && closed_at == run.newest_round() {
            run.status.mark_end(Some(RunState::Completed), run.last_progress_at);
        }
    }

    pub fn add_params(&self, run: &mut Run) {
        let beside = &self.settings.params;
        if run.params.is_empty() {
            run.params = beside.clone();
        } else if !beside.is_empty() {
            Arc::make_mut(&mut run.params).extend((**beside).clone());
        }
    }

    /// Adds the hyperparameters, and the plan and end that the layout gives.
    fn complete(&self, group: &mut Group) {
        let (is_yolo, run) = (self.is_yolo(group), &mut group.run);
        self.add_params(run);
        let (newest, mut end) = (run.newest_round(), None);
        if let (true, Some(&Param::Number(epochs @ 1.0..))) = (is_yolo, run.params.get("epochs")) {
            let counts_from_zero = run.metrics.iter().any(|(_, one)| one.value.get(0).is_some());
            run.status.planned_rounds = Some(epochs as u64);
            let last = epochs as i64 - i64::from(counts_from_zero);
            end = (newest >= Some(last)).then_some(RunState::Completed);
        }
        end = end.or(self.trial.end(run.last_progress_at, self.is_closed));
        if end.is_some() {
            run.status.mark_end(end, run.last_progress_at);
        }
    }

    fn role(&self, group: &Group) -> Role {
        let is_trainers = ["train/epoch", "train/learning_rate"]
            .iter()
            .any(|name| group.run.curve(name).is_some());
        match group.origins[..] {
            [Origin::Trainer, ..] => Role::Trainer,
            [Origin::Events] if is_trainers => Role::TrainersEvents,
            [Origin::Events] if self.is_lightnings_folder() => Role::Tracker,
            _ if self.is_lightning(group) => Role::Lightning,
            _ => Role::Alone,
        }
    }
}
