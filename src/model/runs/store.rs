//! Every source's runs. Sources write through a feed; readers get a snapshot, and never the lock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::intake::Intake;
use super::{Participant, ParticipantActivity, Run};
use crate::metrics::{Skips, clip};

/// The runs of all sources, keyed by feed and by the source's own id.
#[derive(Clone, Default)]
pub struct RunStore(Arc<Mutex<StoreState>>);

/// The part of the store that one manager, file or folder writes to.
#[derive(Clone)]
pub struct Feed {
    store: RunStore,
    number: usize,
}

/// A locked feed, for writing.
pub struct OpenFeed<'a> {
    state: MutexGuard<'a, StoreState>,
    number: usize,
}

/// The store at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// The runs that have finished loading: active ones first, then the newest first.
    pub runs: Vec<Arc<Run>>,
    /// Each feed's list of nodes. `None` for a source that lists no nodes.
    pub rosters: Vec<Option<Arc<[Participant]>>>,
}

#[derive(Default)]
struct StoreState {
    feeds: Vec<FeedState>,
    /// The feed and own id of the run that is shown under each id.
    shown: HashMap<String, (usize, String)>,
    /// Ids that two runs have had at once. They are not used again, or one run would carry on the
    /// other's series.
    contested: HashSet<String>,
    revision: u64,
}

struct FeedState {
    folder: String,
    skips: Skips,
    runs: BTreeMap<String, StoredRun>,
    roster: Option<Arc<[Participant]>>,
}

struct StoredRun {
    run: Arc<Run>,
    /// The run's intake, moved out while readers may hold the run, so that it is never copied.
    parked: Option<Intake>,
    is_shown: bool,
}

impl StoredRun {
    /// Copies the run if a reader still holds it. The copy shares the curves' memory.
    fn writable(&mut self) -> &mut Run {
        let run = Arc::make_mut(&mut self.run);
        if let Some(intake) = self.parked.take() {
            run.intake = intake;
        }
        run
    }

    fn readable(&mut self) -> Arc<Run> {
        if self.parked.is_none() {
            let run = self.writable();
            run.settle();
            self.parked = Some(std::mem::take(&mut run.intake));
        }
        self.run.clone()
    }
}

impl RunStore {
    /// A feed for the source that `skips` belongs to. Its runs' ids are paths below `folder`, if
    /// that is not empty.
    pub fn feed(&self, folder: String, skips: Skips) -> Feed {
        let feeds = &mut self.0.lock().feeds;
        feeds.push(FeedState { folder, skips, runs: BTreeMap::new(), roster: None });
        Feed { store: self.clone(), number: feeds.len() - 1 }
    }

    /// A counter that rises with every write, so that a reader can cache what it derives from a snapshot.
    pub fn revision(&self) -> u64 {
        self.0.lock().revision
    }

    /// Takes a snapshot. It copies one pointer for each run, however long the runs are.
    pub fn snapshot(&self) -> Snapshot {
        let mut state = self.0.lock();
        state.name_new_runs();
        let rosters = state.feeds.iter().map(|feed| feed.roster.clone()).collect();
        let entries = state.feeds.iter_mut().flat_map(|feed| feed.runs.values_mut());
        let mut runs: Vec<_> =
            entries.filter(|one| !one.run.loading).map(StoredRun::readable).collect();
        drop(state);
        runs.sort_by(|a, b| {
            let recency = |run: &Run| run.status.ended_at.or(run.status.started_at).unwrap_or(0.0);
            let by_state = a.has_ended().cmp(&b.has_ended());
            by_state.then(recency(b).total_cmp(&recency(a))).then(a.source().cmp(b.source()))
        });
        Snapshot { runs, rosters }
    }

    /// Rounds read so far, in runs that are still loading too.
    pub fn rounds_read(&self) -> usize {
        let state = self.0.lock();
        state
            .feeds
            .iter()
            .flat_map(|feed| feed.runs.values())
            .map(|one| one.run.rounds_read())
            .sum()
    }
}

impl StoreState {
    /// `run` is the only label of a curve that names its run, so it must be unique. Where two runs
    /// have one id, both get their source in front, so that it does not matter which came first.
    fn name_new_runs(&mut self) {
        let mut waiting = Vec::new();
        for (number, feed) in self.feeds.iter().enumerate().rev() {
            let new = feed.runs.iter().filter(|(_, one)| !one.is_shown && !one.run.loading);
            waiting.extend(new.map(|(own_id, _)| (number, own_id.clone())));
        }
        while let Some((number, own_id)) = waiting.pop() {
            let feed = &mut self.feeds[number];
            let source = feed.skips.source();
            let Some(entry) = feed.runs.get_mut(&own_id) else { continue };
            let mut id = entry.run.id.clone();
            let rival = self.shown.remove(&id);
            if rival.is_some() || self.contested.contains(&id) {
                let ends = std::iter::once(String::new()).chain((2..).map(|n| format!("#{n}")));
                let mut ids = ends.map(|end| clip(&format!("{source}:{id}{end}")).into_owned());
                let free =
                    ids.find(|id| !self.shown.contains_key(id)).expect("the list is endless");
                self.contested.insert(std::mem::replace(&mut id, free));
                entry.writable().id = id.clone();
            }
            entry.is_shown = true;
            self.shown.insert(id, (number, own_id));
            waiting.extend(rival);
        }
    }
}

impl Feed {
    /// Locks the store. Scrapes block meanwhile, so do nothing slow while holding the lock.
    pub fn lock(&self) -> OpenFeed<'_> {
        OpenFeed { state: self.store.0.lock(), number: self.number }
    }

    /// Replaces the run with this id by a copy of the draft, atomically for readers.
    pub fn publish(&self, own_id: &str, draft: &mut Run) {
        let mut copy = draft.shown_copy();
        copy.status.name = clip(&copy.status.name).into_owned();
        let mut feed = self.lock();
        let run = feed.run(own_id);
        (copy.id, copy.feed) = (std::mem::take(&mut run.id), run.feed);
        std::mem::swap(run, &mut copy);
        // The old curves are freed without the lock.
        drop(feed);
    }

    /// A feed in a store of its own.
    #[cfg(any(test, fuzzing))]
    pub fn alone(skips: &Skips) -> Self {
        RunStore::default().feed(String::new(), skips.clone())
    }

    /// The series of its whole store.
    #[cfg(any(test, fuzzing))]
    pub fn export(&self, limit: usize) -> Arc<crate::metrics::Samples> {
        super::RunExporter::new(self.store.clone()).export(limit)
    }
}

impl OpenFeed<'_> {
    fn changed(&mut self) -> &mut FeedState {
        self.state.revision += 1;
        &mut self.state.feeds[self.number]
    }

    /// Finds or adds the run with the source's own id.
    pub fn run(&mut self, own_id: &str) -> &mut Run {
        let number = self.number;
        let feed = self.changed();
        if !feed.runs.contains_key(own_id) {
            let id = match (&*feed.folder, own_id) {
                ("", id) | (id, ".") => id.to_owned(),
                (folder, id) => format!("{folder}/{id}"),
            };
            let run = Run::new(clip(&id).into_owned(), number, feed.skips.clone()).into();
            feed.runs.insert(own_id.to_owned(), StoredRun { run, parked: None, is_shown: false });
        }
        feed.runs.get_mut(own_id).expect("inserted above").writable()
    }

    pub fn is_empty(&self) -> bool {
        self.state.feeds[self.number].runs.is_empty()
    }

    pub fn remove(&mut self, own_id: &str) {
        if let Some(entry) = self.changed().runs.remove(own_id).filter(|entry| entry.is_shown) {
            self.state.shown.remove(&entry.run.id);
        }
    }

    pub fn set_roster(&mut self, participants: Vec<Participant>) {
        if self.state.feeds[self.number].roster.as_deref() != Some(&participants) {
            self.changed().roster = Some(participants.into());
        }
    }

    /// Clears the participants' activity and the unfinished runs' state, for when the source is down.
    pub fn withdraw_live(&mut self) {
        let feed = self.changed();
        for participant in feed.roster.iter_mut().flat_map(Arc::make_mut) {
            participant.activity = ParticipantActivity::default();
        }
        for entry in feed.runs.values_mut().filter(|entry| !entry.run.has_ended()) {
            entry.writable().status.state = None;
        }
    }
}

impl Snapshot {
    /// Every listed node, with the number of its feed.
    pub fn participants(&self) -> impl Iterator<Item = (usize, &Participant)> {
        let rosters = self.rosters.iter().enumerate();
        rosters.flat_map(|(feed, roster)| {
            roster.iter().flat_map(|all| all.iter()).map(move |one| (feed, one))
        })
    }

    /// Finds a run by its id, with or without the `source:` prefix.
    pub fn find(&self, id: &str) -> Option<&Arc<Run>> {
        let exact = self.runs.iter().find(|run| run.id == id);
        exact.or_else(|| self.runs.iter().find(|run| run.own_id() == id))
    }
}
