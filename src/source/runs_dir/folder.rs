//! One folder of the tree: what is in it, and which of its sub-folders are worth entering.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;

use super::logs::{Listing, Logs};
use super::twins::Role;
use super::{Context, names, settings, trial};
use crate::format::events::EventFiles;
use crate::format::mlflow::{self, Database, RunFolder};
use crate::format::nvflare::{self, NvflareJob};
use crate::format::trainer_state::{self, TrainerState};
use crate::io::input::InputPath;
use crate::io::names::name_to_text;
use crate::io::rotated;
use crate::io::walker::Contents;
use crate::model::runs::Run;

/// Marks a Python environment.
const ENVIRONMENT_FILE: &str = "pyvenv.cfg";
/// Beside an experiment's runs. A logged model repeats its run's metrics.
const EXPERIMENT_FOLDERS: [&str; 4] = ["models", "traces", "datasets", "tags"];

const MAX_DATABASES: usize = 1_000;

/// The readers of one folder, and the runs that it has shown.
pub struct Folder {
    id: String,
    logs: Option<Box<Logs>>,
    /// With whether its problem has been reported.
    tracked: Option<Box<(RunFolder, bool)>>,
    /// The same for an NVFlare job.
    job: Option<Box<(NvflareJob, bool)>>,
    /// By name.
    databases: BTreeMap<String, Store>,
    shown: Vec<String>,
    has_lost_reader: bool,
}

struct Store {
    database: Database,
    /// Our id of each run, by MLflow's.
    shown: BTreeMap<String, String>,
    is_reported: bool,
}

impl Folder {
    pub fn is_waiting(&self) -> bool {
        self.logs.as_ref().is_some_and(|logs| logs.is_waiting())
    }

    fn set_databases(&mut self, mut listed: Vec<(String, InputPath)>, context: &Context) {
        let mut old = std::mem::take(&mut self.databases);
        listed.sort_by_cached_key(|(name, _)| (!Database::is_surely(name), name.clone()));
        if listed.len() > MAX_DATABASES && old.len() < MAX_DATABASES {
            let folder = context.root.join(&self.id).display();
            let problem = format!("has over {MAX_DATABASES} databases; the rest are not read");
            context.skips.add("file_limit", format_args!("{folder} {problem}"));
        }
        for (name, path) in listed.into_iter().take(MAX_DATABASES) {
            let store = old.remove(&name).unwrap_or_else(|| Store {
                database: Database::new(path, context.skips.clone()),
                shown: BTreeMap::new(),
                is_reported: false,
            });
            self.databases.insert(name, store);
        }
        old.values().flat_map(|store| store.shown.values()).for_each(|id| context.board.remove(id));
    }

    /// Follows the folder as an NVFlare job if it is one, and keeps the walk out of what that reads.
    /// Returns whether the folder's logs are NVFlare's own.
    fn set_job(
        &mut self,
        path: &InputPath,
        folders: &mut Vec<OsString>,
        context: &Context,
    ) -> bool {
        let has = |name: &str| folders.iter().any(|own| own == name);
        let (is_job, is_above_job) = (has(nvflare::SERVER_APP), has(nvflare::SIMULATED_JOB));
        if is_job {
            folders.retain(|name| nvflare::OWN_FOLDERS.iter().all(|own| name != own));
            let log_folder = match path.name() == nvflare::SIMULATED_JOB {
                // Nothing above the root is read.
                true => (self.id != ".").then(|| path.parent()),
                false => Some(path.clone()),
            };
            let new =
                || (NvflareJob::new(path.clone(), log_folder, context.skips.clone()), false).into();
            self.job.get_or_insert_with(new);
        } else if self.job.take().is_some() {
            context.board.remove(&self.id);
        }
        is_job || is_above_job
    }

    fn read_job(&mut self, context: &Context) -> bool {
        let Some((job, is_reported)) = self.job.as_deref_mut() else { return false };
        let changed = job.catch_up(&context.pulse);
        match job.run().filter(|_| changed) {
            Some(run) => context.board.show(&self.id, Role::Alone, run.settled_copy()),
            None if changed => context.board.remove(&self.id),
            None => {}
        }
        context.report(job.problem(), is_reported);
        changed
    }

    fn read_databases(&mut self, context: &Context) -> bool {
        let mut changed = false;
        for (name, Store { database, shown, is_reported }) in &mut self.databases {
            for own_id in database.catch_up(&context.pulse) {
                let id = database.run(&own_id).map(|(experiment, run)| {
                    let id = names::below(&self.id, &format!("{name}/{experiment}/{own_id}"));
                    context.board.show(&id, Role::Tracker, run.settled_copy());
                    id
                });
                let old = shown.remove(&own_id).filter(|old| Some(old) != id.as_ref());
                old.inspect(|old| context.board.remove(old));
                shown.extend(id.map(|id| (own_id, id)));
                changed = true;
            }
            context.report(database.problem(), is_reported);
        }
        changed
    }

    fn show(&mut self, runs: Vec<(String, Role, Run)>, context: &Context) {
        let ids: Vec<_> = runs.iter().map(|(id, ..)| id.clone()).collect();
        for (id, role, mut run) in runs {
            // Its id is only a dot.
            if id == "." && run.status.name.is_empty() {
                let root = context.root.as_path().canonicalize().unwrap_or_default();
                run.status.name = name_to_text(root.file_name().unwrap_or_default()).into();
            }
            context.board.show(&id, role, run);
        }
        let kept: HashSet<_> = ids.iter().collect();
        self.shown.iter().filter(|id| !kept.contains(id)).for_each(|id| context.board.remove(id));
        self.shown = ids;
    }
}

impl Contents for Folder {
    type Context = Context;

    fn new(id: String) -> Self {
        let (logs, tracked, databases, shown) = Default::default();
        Self { id, logs, tracked, job: None, databases, shown, has_lost_reader: false }
    }

    fn wants(name: &str) -> bool {
        names::may_be_table(name)
            || rotated::original_name(name).is_some_and(names::may_be_table)
            || EventFiles::wants(name)
            || Database::wants(name)
            || settings::wants(name)
            || [trainer_state::FILE_NAME, mlflow::META_FILE, trial::ERROR, ENVIRONMENT_FILE]
                .contains(&name)
    }

    fn is_doubtful(name: &str) -> bool {
        let name = rotated::original_name(name).unwrap_or(name);
        names::may_be_table(name) && !names::may_be_log(name) && !settings::wants(name)
    }

    fn listed(
        &mut self,
        path: &InputPath,
        files: Vec<InputPath>,
        folders: &mut Vec<OsString>,
        context: &Context,
    ) {
        let (mut listing, mut databases, mut has_meta) = (Listing::default(), Vec::new(), false);
        let has_nvflare_logs = self.set_job(path, folders, context);
        for file in files {
            let name = file.name().into_owned();
            match &*name {
                name if has_nvflare_logs && nvflare::LOG_FILES.contains(&name) => {}
                trainer_state::FILE_NAME => listing.states.push(file),
                mlflow::META_FILE => has_meta = true,
                trial::ERROR => listing.error = Some(file),
                ENVIRONMENT_FILE => folders.retain(|name| name != "lib" && name != "share"),
                _ if EventFiles::wants(&name) => listing.events.push(file),
                _ if Database::wants(&name) => databases.push((name, file)),
                _ if settings::wants(&name) => listing.settings.push(file),
                _ => match rotated::original_name(&name) {
                    Some(original) => drop(listing.rotated.insert(original.to_owned())),
                    None => listing.tables.push((name, file)),
                },
            }
        }
        let has = |name: &str| folders.iter().any(|own| own == name);
        let has_runs_name = mlflow::is_run_id(names::last_part(&self.id));
        let is_tracked =
            has_meta && has("metrics") && (has_runs_name || has("params") || has("tags"));
        folders.retain(|name| {
            let text = name_to_text(name);
            let is_checkpoint = TrainerState::is_checkpoint(&text);
            if is_checkpoint {
                listing.states.push(path.join(name).join(trainer_state::FILE_NAME));
            } else if text == settings::HYDRA_FOLDER {
                listing.settings.push(path.join(name).join(settings::HYDRA));
            }
            let is_mlflows = is_tracked
                || (has_runs_name && text == "artifacts")
                || (has_meta && EXPERIMENT_FOLDERS.contains(&&*text));
            !(is_checkpoint || is_mlflows || names::is_passed_over(&text))
        });
        // A registry of models lies beside the experiments.
        if names::last_part(&self.id) == "mlruns" {
            folders.retain(|name| name != "models");
        }

        self.set_databases(databases, context);
        if is_tracked {
            let new = || (RunFolder::new(path.clone(), context.skips.clone()), false).into();
            self.tracked.get_or_insert_with(new);
        } else {
            self.has_lost_reader |= self.tracked.take().is_some();
        }
        if listing.has_logs() && !is_tracked {
            self.logs.get_or_insert_default().set_files(listing, &self.id, context);
        } else {
            self.has_lost_reader |= self.logs.take().is_some();
        }
    }

    fn read(&mut self, context: &Context) -> bool {
        let mut runs = std::mem::take(&mut self.has_lost_reader).then(Vec::new);
        if let Some((tracked, is_reported)) = self.tracked.as_deref_mut() {
            if tracked.catch_up(&context.pulse) {
                let run = tracked.run().map(Run::settled_copy);
                runs = Some(Vec::from_iter(run.map(|run| (self.id.clone(), Role::Tracker, run))));
            }
            context.report(tracked.problem(), is_reported);
        }
        if let Some(logs) = &mut self.logs
            && logs.catch_up(&self.id, context)
        {
            let mut found = logs.runs(&self.id, context);
            // An NVFlare job has the folder's own id.
            for (id, ..) in found.iter_mut().filter(|(id, ..)| self.job.is_some() && *id == self.id)
            {
                *id = names::below(id, "logs");
            }
            runs = Some(found);
        }
        let changed = runs.map(|runs| self.show(runs, context)).is_some();
        let changed = self.read_job(context) || changed;
        self.read_databases(context) || changed || self.is_waiting()
    }

    fn gone(mut self, context: &Context) {
        self.set_databases(Vec::new(), context);
        if self.job.is_some() {
            context.board.remove(&self.id);
        }
        self.show(Vec::new(), context);
    }
}
