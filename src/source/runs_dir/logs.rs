//! The logs that lie in one folder, other than MLflow's.

use std::collections::HashSet;

use super::Context;
use super::grouping::{Origin, Surroundings};
use super::names::below;
use super::settings::{self, Settings};
use super::tables::Tables;
use super::trial::{self, Trial};
use super::twins::Role;
use crate::format::events::EventFiles;
use crate::format::trainer_state::TrainerState;
use crate::io::input::InputPath;
use crate::model::runs::Run;

/// A folder's files, by what they are.
#[derive(Default)]
pub struct Listing {
    pub events: Vec<InputPath>,
    pub states: Vec<InputPath>,
    /// With their names.
    pub tables: Vec<(String, InputPath)>,
    /// The names of the tables that have rotated copies.
    pub rotated: HashSet<String>,
    pub settings: Vec<InputPath>,
    pub error: Option<InputPath>,
}

impl Listing {
    pub fn has_logs(&self) -> bool {
        !(self.events.is_empty() && self.states.is_empty() && self.tables.is_empty())
    }
}

/// Follows them, and makes runs of them.
#[derive(Default)]
pub struct Logs {
    events: Option<Box<EventFiles>>,
    /// With whether its problem has been reported.
    trainer: Option<Box<(TrainerState, bool)>>,
    tables: Tables,
    settings: Settings,
    trial: Trial,
    /// Its event files then tell only whether it has ended.
    is_trial: bool,
    is_listed_anew: bool,
    has_changed: bool,
    has_runs: bool,
}

impl Logs {
    pub fn set_files(&mut self, listing: Listing, id: &str, context: &Context) {
        if self.events.is_some() || !listing.events.is_empty() {
            let new = || EventFiles::new(id.to_owned(), context.skips.clone()).into();
            self.events.get_or_insert_with(new).set_files(listing.events);
        }
        if self.trainer.is_some() || !listing.states.is_empty() {
            let new = || (TrainerState::new(context.skips.clone()), false).into();
            self.trainer.get_or_insert_with(new).0.set_files(listing.states);
        }
        self.settings.set_files(listing.settings);
        let results = listing.tables.iter().find(|(name, _)| name == trial::RESULTS);
        let results = results.filter(|_| self.settings.has(settings::TUNE));
        let trial = Trial::new(results.map(|(_, path)| path.clone()), listing.error);
        self.has_changed |= self.trial != trial;
        self.trial = trial;
        self.has_changed |= self.tables.set_files(listing.tables, listing.rotated);
        self.is_listed_anew = true;
    }

    pub fn is_waiting(&self) -> bool {
        self.tables.is_waiting()
    }

    /// Returns whether the runs may have changed.
    pub fn catch_up(&mut self, id: &str, context: &Context) -> bool {
        let mut changed = std::mem::take(&mut self.has_changed);
        // Ray Tune writes each result three times, and only this file has every key.
        if self.settings.has(settings::TUNE) {
            let (has_run, has_changed) = self.tables.read_first(trial::RESULTS, id, context);
            changed |= has_changed;
            self.is_trial = has_run;
            if has_run {
                self.tables.leave_out(trial::TABLE);
            }
        }
        changed |= self.tables.catch_up(id, context);
        changed |= self.events.as_mut().is_some_and(|events| events.catch_up(&context.pulse));
        if let Some((trainer, is_reported)) = self.trainer.as_deref_mut() {
            changed |= trainer.catch_up(&context.pulse);
            context.report(trainer.problem(), is_reported);
        }
        if (std::mem::take(&mut self.is_listed_anew) && self.has_runs) || changed {
            changed |= self.settings.catch_up(context);
        }
        changed
    }

    /// Each run with its id.
    pub fn runs(&mut self, id: &str, context: &Context) -> Vec<(String, Role, Run)> {
        let (settings, trial) = (&self.settings, &self.trial);
        let mut events = self.events.as_mut().and_then(|events| events.run());
        let is_closed = events.take_if(|_| self.is_trial).is_some_and(|run| run.has_ended());
        let surroundings = Surroundings { id, settings, trial, is_closed, skips: &context.skips };
        let state = self.trainer.as_mut().and_then(|trainer| trainer.0.run());
        let mut logs = Vec::from_iter(state.map(|run| (Origin::Trainer, run.settled_copy())));
        let mut runs = Vec::new();
        for (name, run) in self.trainer.iter_mut().flat_map(|trainer| trainer.0.earlier_runs()) {
            runs.push((below(id, name), Role::EarlierTrainer, run.settled_copy()));
        }
        for (name, part, run) in self.tables.runs() {
            let mut run = run.settled_copy();
            match part {
                Some(part) => {
                    surroundings.add_params(&mut run);
                    runs.push((below(id, &format!("{name}/{part}")), Role::Alone, run));
                }
                None => logs.push((Origin::Table(name), run)),
            }
        }
        logs.extend(events.map(|run| (Origin::Events, run.settled_copy())));
        runs.extend(surroundings.group(logs));
        self.has_runs = !runs.is_empty();
        runs
    }
}
