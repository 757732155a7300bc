//! Runs that are written to two folders. A guest's values are shown as part of its host.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::merge::{self, Rename, absorb, begin_alike, curve};
use super::names::{below, last_part};
use crate::model::runs::{Param, Run};

/// More runs than this that begin alike are repeats with one seed, and cannot be paired.
const MOST_ALIKE: usize = 16;
/// How long after a tracker's end the same run may still write its table, or save its state.
const TABLE_LAG_SECONDS: f64 = 5.0;
const SAVING_LAG_SECONDS: f64 = 600.0;

/// What a run may have to do with one in another folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Alone,
    /// A host: Trainer's state.
    Trainer,
    /// A host: Lightning's table.
    Lightning,
    /// A guest of the state two folders up.
    TrainersEvents,
    /// A guest from anywhere: MLflow's run, or Lightning's event files.
    Tracker,
}

/// The first three points of a run's first loss, which chance does not repeat.
type Opening = (String, [(i64, u32); 3]);

struct Part {
    role: Role,
    run: Run,
    opening: Option<Opening>,
}

/// The runs that are not sure to be alone.
#[derive(Default)]
pub struct Twins {
    parts: BTreeMap<String, Part>,
    by_opening: HashMap<Opening, BTreeSet<String>>,
    /// By guest.
    hosts: HashMap<String, String>,
    /// Those that have changed, or whose relatives have.
    unsettled: BTreeSet<String>,
}

impl Twins {
    pub fn insert(&mut self, id: &str, role: Role, run: Run) {
        let opening = opening_of(&run).filter(|_| role != Role::TrainersEvents);
        let is_same = |old: &Part| old.role == role && old.opening == opening;
        if !self.parts.get(id).is_some_and(is_same) {
            self.remove(id);
        }
        if let Some(opening) = &opening {
            self.by_opening.entry(opening.clone()).or_default().insert(id.to_owned());
        }
        self.parts.insert(id.to_owned(), Part { role, run, opening });
        self.unsettle(id);
    }

    pub fn remove(&mut self, id: &str) {
        self.unsettle(id);
        self.hosts.remove(id);
        if let Some(opening) = self.parts.remove(id).and_then(|part| part.opening)
            && let Some(alike) = self.by_opening.get_mut(&opening)
            && alike.remove(id)
            && alike.is_empty()
        {
            self.by_opening.remove(&opening);
        }
    }

    /// Hands over each run that has changed, and `None` for one that is now part of another.
    pub fn settle(&mut self, mut publish: impl FnMut(&str, Option<Run>)) {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        for id in unsettled.clone() {
            let host = self.find_host(&id);
            unsettled.extend(self.hosts.remove(&id).into_iter().chain(host.clone()));
            self.hosts.extend(host.map(|host| (id, host)));
        }
        for id in &unsettled {
            if let Some(part) = self.parts.get(id) {
                publish(id, (!self.hosts.contains_key(id)).then(|| self.joined(id, part)));
            }
        }
    }

    fn unsettle(&mut self, id: &str) {
        if self.parts.contains_key(id) {
            let relatives: Vec<_> = self.possible_guests(id).cloned().collect();
            self.unsettled.extend(relatives.into_iter().chain([id.to_owned()]));
            self.unsettled.extend(self.hosts.get(id).cloned());
        }
    }

    fn alike(&self, id: &str) -> impl Iterator<Item = &String> {
        let all = self.parts[id].opening.as_ref().and_then(|opening| self.by_opening.get(opening));
        all.filter(|all| all.len() <= MOST_ALIKE).into_iter().flatten()
    }

    fn possible_guests(&self, id: &str) -> impl Iterator<Item = &String> {
        let start = below(id, "runs/");
        let later = self.parts.range(start.clone()..).map(|(own, _)| own);
        let is_trainer = self.parts[id].role == Role::Trainer;
        later.take_while(move |own| is_trainer && own.starts_with(&start)).chain(self.alike(id))
    }

    fn find_host(&self, id: &str) -> Option<String> {
        let guest = self.parts.get(id)?;
        match guest.role {
            Role::TrainersEvents => {
                let runs = id.rsplit_once('/')?.0;
                let above = if runs == "runs" { "." } else { runs.strip_suffix("/runs")? };
                let host = self.parts.get(above).filter(|host| host.role == Role::Trainer)?;
                is_same_attempt(&host.run, &guest.run).then(|| above.to_owned())
            }
            Role::Tracker => {
                // A pair stays one, although either may be written later than the other.
                let old = self.hosts.get(id).filter(|&old| {
                    self.parts.get(old).is_some_and(|host| host.opening == guest.opening)
                });
                let mut fitting =
                    self.alike(id).filter(|own| fits(own, &self.parts[*own], &guest.run));
                old.or_else(|| fitting.next().filter(|_| fitting.next().is_none())).cloned()
            }
            _ => None,
        }
    }

    fn joined(&self, id: &str, host: &Part) -> Run {
        let is_guest = |own: &&String| self.hosts.get(*own).is_some_and(|host| host == id);
        let mut guests: Vec<_> =
            self.possible_guests(id).filter(is_guest).map(|own| &self.parts[own]).collect();
        let written_at = |part: &Part| part.run.last_progress_at.unwrap_or(0.0);
        guests.sort_by(|a, b| written_at(b).total_cmp(&written_at(a)));
        let (mut run, mut has_events) = (host.run.clone(), false);
        for guest in guests {
            // The events of an earlier attempt go on past the checkpoint that the next began from.
            let (rename, extends): (Rename, _) = match guest.role {
                Role::TrainersEvents => {
                    (merge::trainers_name, !std::mem::replace(&mut has_events, true))
                }
                _ => (merge::same_name, true),
            };
            absorb(&mut run, &guest.run, rename, extends);
        }
        run
    }
}

fn opening_of(run: &Run) -> Option<Opening> {
    let losses = run.metrics.iter().filter(|(name, _)| name.to_ascii_lowercase().contains("loss"));
    let starts = losses.filter_map(|(name, metric)| {
        let points = metric.value.points();
        Some((points.iter().next()?.0, points.iter().nth(2)?.0, name, points))
    });
    let (.., name, points) = starts.min_by_key(|&(first, third, name, _)| (third, first, name))?;
    let first =
        [0, 1, 2].map(|at| points.at(at)).map(|(round, value)| (round, (value as f32).to_bits()));
    (first[0].1 != first[2].1).then(|| (name.to_owned(), first))
}

/// Each start in one output folder has event files of its own, and need not resume the last.
fn is_same_attempt(state: &Run, events: &Run) -> bool {
    let verdicts = ["loss", "learning_rate", "eval_loss"].into_iter().filter_map(|name| {
        let logged = events.metrics.iter().find(|(own, _)| merge::trainers_name(own) == name)?;
        begin_alike(curve(state, name)?, &logged.1.value)
    });
    let starts = events.metrics.iter().filter_map(|(_, one)| one.value.points().iter().next());
    let goes_on = || starts.map(|(round, _)| round).min() >= state.newest_round();
    verdicts.reduce(|all, one| all && one).unwrap_or_else(goes_on)
}

/// One seed gives the same losses again, so both must also have been written at the same time.
fn fits(id: &str, host: &Part, guest: &Run) -> bool {
    let lag = match (host.role, guest.params.get("output_dir")) {
        (Role::Lightning, _) => TABLE_LAG_SECONDS,
        (Role::Trainer, Some(Param::Text(folder)))
            if id == "." || last_part(folder) == last_part(id) =>
        {
            SAVING_LAG_SECONDS
        }
        _ => return false,
    };
    let ended_at = guest.status.ended_at.or(guest.last_progress_at);
    let written_at = host.run.last_progress_at;
    guest.status.started_at <= written_at && written_at <= ended_at.map(|time| time + lag)
}
