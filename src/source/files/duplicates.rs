//! Merges runs that are logged to two folders. The secondary log (the guest) is shown as part of the primary
//! log (the host), as long as none of their values differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::merge::{LogRelation, join};
use super::names::{below, last_part, parent};
use crate::model::runs::{Param, Run, RunStatus};

/// If more runs than this share a loss fingerprint, they are repeats with one seed and cannot be paired.
const MAX_ALIKE: usize = 16;
/// How long after a tracker's end the same run may still write its table, or save its state.
const TABLE_LAG_SECONDS: f64 = 5.0;
const SAVING_LAG_SECONDS: f64 = 600.0;

/// How a run may be related to a run in another folder.
#[derive(Clone, Copy, PartialEq)]
pub enum DuplicateRole {
    Alone,
    /// Event files and nothing else, which may be a part of the run in the folder above.
    Events,
    /// One start of a W&B run.
    Start,
    /// Trainer's state, into which other logs may be merged.
    Trainer,
    /// Like `Trainer`, for a checkpoint's state that the newest state beside it does not continue.
    EarlierTrainer,
    /// Lightning's table, into which other logs may be merged.
    Lightning,
    /// Event files in `runs/NAME`, which belong to the Trainer run two folders up.
    TrainersEvents,
    /// An MLflow run or Lightning's event files, which may duplicate a run in any folder.
    Tracker,
}

/// The name and first three points of a run's earliest loss. Two runs do not share these by chance.
type LossFingerprint = (String, [(i64, u32); 3]);

struct DuplicateCandidate {
    role: DuplicateRole,
    run: Run,
    fingerprint: Option<LossFingerprint>,
}

/// The runs that may be duplicates of each other.
#[derive(Default)]
pub struct DuplicateRuns {
    parts: BTreeMap<String, DuplicateCandidate>,
    by_fingerprint: HashMap<LossFingerprint, BTreeSet<String>>,
    /// For each secondary run, the id of its primary run. A secondary run that contradicts the primary or a
    /// later secondary is still shown separately.
    hosts: HashMap<String, String>,
    /// The ids of the runs to merge again, because they or a related run have changed.
    unsettled: BTreeSet<String>,
}

impl DuplicateRuns {
    pub fn insert(&mut self, id: &str, role: DuplicateRole, run: Run) {
        let fingerprint =
            if role == DuplicateRole::TrainersEvents { None } else { fingerprint_of(&run) };
        let is_same = |old: &DuplicateCandidate| old.role == role && old.fingerprint == fingerprint;
        if !self.parts.get(id).is_some_and(is_same) {
            self.remove(id);
        }
        if let Some(fingerprint) = &fingerprint {
            self.by_fingerprint.entry(fingerprint.clone()).or_default().insert(id.to_owned());
        }
        self.parts.insert(id.to_owned(), DuplicateCandidate { role, run, fingerprint });
        self.unsettle(id);
    }

    pub fn remove(&mut self, id: &str) {
        self.unsettle(id);
        self.hosts.remove(id);
        if let Some(fingerprint) = self.parts.remove(id).and_then(|part| part.fingerprint)
            && let Some(alike) = self.by_fingerprint.get_mut(&fingerprint)
            && alike.remove(id)
            && alike.is_empty()
        {
            self.by_fingerprint.remove(&fingerprint);
        }
    }

    /// Calls `publish` with each run that has changed, and with `None` for a run that is now part of another.
    pub fn settle(&mut self, mut publish: impl FnMut(&str, DuplicateRole, Option<Run>)) {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        for id in unsettled.clone() {
            let host = self.find_host(&id);
            unsettled.extend(self.hosts.remove(&id).into_iter().chain(host.clone()));
            self.hosts.extend(host.map(|host| (id, host)));
        }
        let hosts = unsettled.iter().filter(|&id| !self.hosts.contains_key(id));
        for (id, host) in hosts.filter_map(|id| self.parts.get_key_value(id)) {
            let mut run = host.run.clone();
            let (mut has_events, mut merged) = (false, Vec::new());
            for (guest_id, guest) in self.guests(id) {
                let Some(joined) = with_guest(&run, host, guest, has_events) else {
                    publish(guest_id, guest.role, Some(guest.run.clone()));
                    continue;
                };
                run = joined;
                has_events |= guest.role == DuplicateRole::TrainersEvents;
                merged.push(guest_id);
            }
            publish(id, host.role, Some(run));
            merged.into_iter().for_each(|guest_id| publish(guest_id, DuplicateRole::Alone, None));
        }
    }

    fn unsettle(&mut self, id: &str) {
        if self.parts.contains_key(id) {
            let guests = self.guests(id).into_iter().map(|(guest, _)| guest);
            let relatives: Vec<_> =
                self.event_logs(id).chain(self.alike(id)).chain(guests).cloned().collect();
            self.unsettled.extend(relatives.into_iter().chain([id.to_owned()]));
            self.unsettled.extend(self.hosts.get(id).cloned());
        }
    }

    fn alike(&self, id: &str) -> impl Iterator<Item = &String> {
        let all = self.parts[id]
            .fingerprint
            .as_ref()
            .and_then(|fingerprint| self.by_fingerprint.get(fingerprint));
        all.filter(|all| all.len() <= MAX_ALIKE).into_iter().flatten()
    }

    /// The runs whose ids begin with this.
    fn starting_with(&self, start: String) -> impl Iterator<Item = (&String, &DuplicateCandidate)> {
        self.parts.range(start.clone()..).take_while(move |(id, _)| id.starts_with(&start))
    }

    /// The event logs in the output folder of a Trainer's state.
    fn event_logs(&self, id: &str) -> impl Iterator<Item = &String> {
        let output_folder = match self.parts[id].role {
            DuplicateRole::Trainer => Some(id),
            DuplicateRole::EarlierTrainer => Some(parent(id)),
            _ => None,
        };
        let events = output_folder.map(|folder| self.starting_with(below(folder, "runs/")));
        events.into_iter().flatten().map(|(own, _)| own)
    }

    /// The secondary runs of `id`, the most recently written first.
    fn guests(&self, id: &str) -> Vec<(&String, &DuplicateCandidate)> {
        let is_guest = |own: &&String| self.hosts.get(*own).is_some_and(|host| host == id);
        // `alike` is not used, since a pair stays merged however many runs later share its fingerprint.
        let fingerprint = self.parts[id].fingerprint.as_ref();
        let trackers = fingerprint
            .and_then(|fingerprint| self.by_fingerprint.get(fingerprint))
            .into_iter()
            .flatten();
        let guests = self.event_logs(id).chain(trackers).filter(is_guest);
        let mut guests: Vec<_> = guests.map(|own| (own, &self.parts[own])).collect();
        let written_at = |part: &DuplicateCandidate| part.run.last_progress_at.unwrap_or(0.0);
        guests.sort_by(|a, b| written_at(b.1).total_cmp(&written_at(a.1)));
        guests
    }

    /// The states in one output folder, the current one first.
    fn states(&self, folder: &str) -> Vec<(&String, &DuplicateCandidate)> {
        let current =
            self.parts.get_key_value(folder).filter(|(_, one)| one.role == DuplicateRole::Trainer);
        if current.is_none() {
            return Vec::new();
        }
        let inside = self.starting_with(below(folder, ""));
        let earlier = inside
            .filter(|(id, one)| one.role == DuplicateRole::EarlierTrainer && parent(id) == folder);
        current.into_iter().chain(earlier).collect()
    }

    fn find_host(&self, id: &str) -> Option<String> {
        let guest = self.parts.get(id)?;
        match guest.role {
            DuplicateRole::TrainersEvents => {
                let runs = id.rsplit_once('/')?.0;
                let above = if runs == "runs" { "." } else { runs.strip_suffix("/runs")? };
                let states = self.states(above);
                // With one state there is no choice, and the values are compared later anyway.
                let agrees = |state: &DuplicateCandidate| {
                    let joined = join(&state.run, &guest.run, LogRelation::TrainerAndEvents);
                    joined.is_some_and(|joined| joined.shares_values)
                };
                let chosen = states.iter().find(|(_, state)| states.len() > 1 && agrees(state));
                chosen.or(states.first()).map(|(id, _)| (*id).clone())
            }
            DuplicateRole::Tracker => {
                // A pair stays merged, even if one of the two is written to later.
                let old = self.hosts.get(id).filter(|&old| {
                    self.parts.get(old).is_some_and(|host| host.fingerprint == guest.fingerprint)
                });
                let mut fitting =
                    self.alike(id).filter(|own| fits(own, &self.parts[*own], &guest.run));
                old.or_else(|| fitting.next().filter(|_| fitting.next().is_none())).cloned()
            }
            _ => None,
        }
    }
}

/// Merges `guest` into `run`, the primary run with those merged so far. `has_events` says whether a later
/// attempt's event files are among them. `None` if `guest` is a separate run.
fn with_guest(
    run: &Run,
    host: &DuplicateCandidate,
    guest: &DuplicateCandidate,
    has_events: bool,
) -> Option<Run> {
    if guest.role == DuplicateRole::Tracker {
        let is_lightning = host.role == DuplicateRole::Lightning;
        let pair =
            if is_lightning { LogRelation::OtherFormat } else { LogRelation::TrainerAndTracker };
        return Some(join(run, &guest.run, pair)?.run);
    }
    let mut joined = join(run, &guest.run, LogRelation::TrainerAndEvents)?;
    // Each start in one output folder has event files of its own, and need not resume the last.
    let starts = guest.run.metrics.iter().filter_map(|(_, one)| one.value.points().iter().next());
    let resumes = starts.map(|(round, _)| round).min() >= host.run.newest_round();
    if !joined.shares_values && !resumes {
        return None;
    }
    if has_events && joined.run.newest_round() == run.newest_round() {
        // The later attempt says how the run ended.
        joined.run.status =
            RunStatus { started_at: joined.run.status.started_at, ..run.status.clone() };
    } else if has_events && run.newest_round() > host.run.newest_round() {
        // The steps past the later attempt's newest were abandoned, and are not its progress.
        return None;
    }
    Some(joined.run)
}

fn fingerprint_of(run: &Run) -> Option<LossFingerprint> {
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

/// Whether a tracker's run can be the same run as `host`. One seed gives the same losses again, so both must
/// also have been written at the same time.
fn fits(id: &str, host: &DuplicateCandidate, guest: &Run) -> bool {
    let lag = match (host.role, guest.params.get("output_dir")) {
        (DuplicateRole::Lightning, _) => TABLE_LAG_SECONDS,
        (DuplicateRole::Trainer, Some(Param::Text(folder)))
            if id == "." || last_part(folder) == last_part(id) =>
        {
            SAVING_LAG_SECONDS
        }
        (DuplicateRole::EarlierTrainer, Some(Param::Text(folder)))
            if parent(id) == "." || last_part(folder) == last_part(parent(id)) =>
        {
            SAVING_LAG_SECONDS
        }
        _ => return false,
    };
    let ended_at = guest.status.ended_at.or(guest.last_progress_at);
    let written_at = host.run.last_progress_at;
    guest.status.started_at <= written_at && written_at <= ended_at.map(|time| time + lag)
}
