//! One run of the file store: `meta.yaml`, and a file for each metric and each parameter.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::metric_file::MetricLog;
use super::record::{Info, MlflowDraft};
use crate::format::reader::{LogProblem, RunReader, only_run};
use crate::io::Heartbeat;
use crate::io::input::{InputPath, MAX_DEPTH_BELOW, MAX_ENTRIES_BELOW};
use crate::io::tail::Stamp;
use crate::metrics::Skips;
use crate::model::runs::{Run, RunState};

pub const META_FILE: &str = "meta.yaml";
/// The longest interval between scans of an ended run. Values can still be added to one, but seldom are.
const MAX_RESCAN_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct Meta {
    run_name: Option<String>,
    status: u8,
    start_time: Option<f64>,
    end_time: Option<f64>,
    lifecycle_stage: Option<String>,
}

/// Follows one run's folder, and fills a draft.
pub struct MlflowRunFolder {
    path: InputPath,
    meta: Option<Stamp>,
    /// `None` for a deleted run.
    info: Option<Info>,
    metrics: BTreeMap<String, MetricLog>,
    /// The stamp of each parameter's file when it was last read.
    params: BTreeMap<String, Stamp>,
    record: MlflowDraft,
    changed_at: Instant,
    scanned_at: Instant,
    problem: Option<String>,
    is_limit_reported: bool,
    skips: Skips,
}

impl MlflowRunFolder {
    pub fn new(path: InputPath, skips: Skips) -> Self {
        let record = MlflowDraft::new(path.display(), skips.clone());
        let (meta, info, metrics, params, problem) = Default::default();
        let (changed_at, scanned_at) = (Instant::now(), Instant::now());
        Self {
            path,
            meta,
            info,
            metrics,
            params,
            record,
            changed_at,
            scanned_at,
            problem,
            is_limit_reported: false,
            skips,
        }
    }

    pub fn run(&mut self) -> Option<&mut Run> {
        self.info.as_ref().and(self.record.shown())
    }

    fn start_over(&mut self) {
        let listed: BTreeSet<_> = self.list("metrics").into_iter().map(|(name, ..)| name).collect();
        self.metrics.retain(|name, _| listed.contains(name));
        self.metrics.values_mut().for_each(MetricLog::start_over);
        self.params.clear();
        self.record = MlflowDraft::new(self.path.display(), self.skips.clone());
    }

    fn read_meta(&mut self) -> bool {
        let path = self.path.join(META_FILE);
        let stamp = path.stamp().ok();
        // MLflow truncates `meta.yaml` before rewriting it, so an empty file is ignored.
        if std::mem::replace(&mut self.meta, stamp) == stamp
            || stamp.is_none_or(|stamp| stamp.length == 0)
        {
            return false;
        }
        let read = path
            .read_small()
            .and_then(|text| serde_yaml::from_str::<Meta>(&text).map_err(io::Error::other));
        self.problem = None;
        let Ok(meta) = read.inspect_err(|error| note(&mut self.problem, &path, error)) else {
            return false;
        };
        let tag = || self.path.join("tags/mlflow.runName").read_small().ok();
        self.info = (meta.lifecycle_stage.as_deref() != Some("deleted")).then(|| Info {
            name: meta.run_name.filter(|name| !name.is_empty()).or_else(tag).unwrap_or_default(),
            end: match meta.status {
                3 => Some(RunState::Completed),
                4 => Some(RunState::Failed),
                5 => Some(RunState::Stopped),
                _ => None,
            },
            started_at: meta.start_time,
            ended_at: meta.end_time,
        });
        if self.info.is_none() {
            self.start_over();
        }
        true
    }

    /// `None` if a file has gone, or no longer holds what was read.
    fn read_metrics(&mut self, heartbeat: &Heartbeat) -> Option<bool> {
        let mut files = self.list("metrics");
        let known = files.iter().filter(|(name, ..)| self.metrics.contains_key(name)).count();
        if known < self.metrics.len() {
            return None;
        }
        // The longest file has the most steps, so it is read first and gives the rounds their times.
        files.sort_by_key(|(.., stamp)| std::cmp::Reverse(stamp.length));
        let (mut changed, mut is_stale) = (false, false);
        for (name, path, _) in files {
            let new = || MetricLog::new(name.clone(), path.clone());
            let log = self.metrics.entry(name.clone()).or_insert_with(new);
            match log.read(&mut self.record, &self.skips, heartbeat) {
                Ok(Some(read)) => changed |= read,
                // The other files are still read, so that one more pass is enough for all.
                Ok(None) => is_stale = true,
                Err(error) => note(&mut self.problem, &path, &error),
            }
        }
        (!is_stale).then_some(changed)
    }

    fn read_params(&mut self) -> bool {
        let mut changed = false;
        for (name, path, stamp) in self.list("params") {
            if self.params.insert(name.clone(), stamp) != Some(stamp) {
                match path.read_small() {
                    Ok(text) => self.record.add_param(&name, text.trim()),
                    Err(error) => note(&mut self.problem, &path, &error),
                }
                changed = true;
            }
        }
        changed
    }

    /// The name, path and stamp of each file below a folder. A `/` in a name makes sub-folders.
    fn list(&mut self, folder: &str) -> Vec<(String, InputPath, Stamp)> {
        let (files, is_cut) = self.path.join(folder).files_below();
        if is_cut && !self.is_limit_reported {
            self.is_limit_reported = true;
            let path = self.path.join(folder).display();
            let limits = format!("over {MAX_ENTRIES_BELOW} entries or {MAX_DEPTH_BELOW} levels");
            self.skips
                .add("file_limit", format_args!("{path} has {limits}; the rest are not read"));
        }
        files
    }
}

impl RunReader for MlflowRunFolder {
    /// A run that has ended mostly costs one `stat`.
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        // The run's state is read before its values, so that a run shown as ended has all of them.
        let mut changed = self.read_meta();
        let Some(info) = &self.info else { return changed };
        let rest = (self.scanned_at - self.changed_at).min(MAX_RESCAN_INTERVAL);
        if changed || info.end.is_none() || self.scanned_at.elapsed() >= rest {
            changed |= self.read_metrics(heartbeat).unwrap_or_else(|| {
                self.start_over();
                self.read_metrics(heartbeat);
                true
            });
            changed |= self.read_params();
            self.scanned_at = Instant::now();
        }
        if changed {
            self.info.as_ref().inspect(|info| self.record.describe(info));
            self.changed_at = self.scanned_at;
        }
        changed
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run())
    }

    fn problem(&self) -> Option<LogProblem> {
        self.problem.clone().map(LogProblem::Unreadable)
    }
}

fn note(problem: &mut Option<String>, path: &InputPath, error: &io::Error) {
    if path.is_unreported(error) {
        problem.get_or_insert_with(|| format!("cannot read {}: {error}", path.display()));
    }
}
