//! Samples the stacks and thread states of a job's ranks.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::activity::{StackActivity, is_worker_loop};
use super::discovery::{FoundJob, FoundRank};
use super::numbering::if_consecutive;
use super::process::{Process, ThreadState};
use super::sockets;
use super::stacks::{Frame, PythonThread, Sources, Stack, StackReader, Unreadable};
use crate::model::ranks::{CodeLocation, Phase};

/// Names of local variables that may hold the rank number, for when no launcher gives it.
const RANK_NAMES: [&str; 7] =
    ["rank", "global_rank", "world_rank", "process_id", "process_index", "local_rank", "gpu"];
/// A thread that is ready to run for this share of the time is busy.
const BUSY_SHARE: f64 = 0.5;
/// A thread that wakes, but runs for less than this share of the time, is only polling.
const POLLING_SHARE: f64 = 0.002;
/// A polling thread may also make rare short steps, so only this share of its stall time counts.
const POLLING_STALL_WEIGHT: f64 = 0.3;
/// If no stacks can be read, CPU use is measured for this long.
const UNREADABLE_TIME: Duration = Duration::from_secs(1);

/// A distinct stack that a rank was seen in.
pub struct SeenStack {
    pub activity: StackActivity,
    pub place: CodeLocation,
    pub stack: Stack,
}

/// One sample of a rank's stack and thread state.
#[derive(Clone, Copy)]
pub struct StackSample {
    /// An index into `WatchedRank::stacks_seen`.
    pub seen: usize,
    pub phase: Phase,
    pub thread: ThreadState,
}

/// One rank with its samples.
pub struct WatchedRank {
    /// The rank number, or else `pid:` and the process id.
    pub id: String,
    pub process: Process,
    pub has_gpu: bool,
    pub has_ended: bool,
    pub unreadable: Option<Unreadable>,
    pub stacks_seen: Vec<SeenStack>,
    pub samples: Vec<StackSample>,
    /// The first and the latest state of the training thread. Available even without stacks.
    pub thread: Option<(ThreadState, ThreadState)>,
    /// Seconds since the connections to other ranks last carried data.
    traffic_idle: Option<f64>,
    reader: Option<StackReader>,
    /// Python's and the kernel's id of the training thread.
    thread_ids: (Option<u64>, Option<u32>),
    sockets: HashSet<u32>,
    known: HashMap<Stack, usize>,
    sources: Sources,
    watched_from: Instant,
    stack_changed_at: Instant,
    /// The latest time at which the training thread can have last run.
    ran_at: Instant,
}

/// A job's ranks, in the order of `FoundJob::ranks`.
pub struct Watched {
    pub ranks: Vec<WatchedRank>,
}

/// Maps `work` over the items on all CPUs, keeping their order.
fn parallel_map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let chunks = items.chunks(items.len().div_ceil(cpus).max(1));
        let threads = Vec::from_iter(
            chunks.map(|chunk| scope.spawn(|| Vec::from_iter(chunk.iter().map(&work)))),
        );
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("reading does not panic"))
            .collect()
    })
}

impl Watched {
    pub fn attach(job: &FoundJob) -> Self {
        let mut ranks = parallel_map(&job.ranks, WatchedRank::attach);
        if job.ranks.iter().any(|rank| rank.number.is_none()) {
            let own = |rank: &mut WatchedRank| {
                rank.reader.as_mut().map(StackReader::own_numbers).unwrap_or_default()
            };
            let variables = Vec::from_iter(ranks.iter_mut().map(own));
            let numbers = RANK_NAMES
                .iter()
                .find_map(|&name| if_consecutive(variables.iter().map(|own| own.get(name))));
            for (rank, number) in ranks.iter_mut().zip(numbers.into_iter().flatten()) {
                rank.id = number.to_string();
            }
        }
        Self { ranks }
    }

    pub fn sample(&mut self) {
        self.ranks.iter_mut().for_each(WatchedRank::sample);
        let all = sockets::connections();
        let of = |rank: &WatchedRank| {
            Vec::from_iter(rank.sockets.iter().filter_map(|inode| all.get(inode)))
        };
        let connections = Vec::from_iter(self.ranks.iter().map(of));
        let ends: HashSet<_> =
            connections.iter().flatten().map(|own| (own.local_port, own.remote_port)).collect();
        for (rank, own) in self.ranks.iter_mut().zip(connections) {
            // GPU collectives bypass these sockets, so their idle time says nothing about a GPU rank.
            let to_ranks = own
                .iter()
                .filter(|one| ends.contains(&(one.remote_port, one.local_port)) && !rank.has_gpu);
            rank.traffic_idle = to_ranks.map(|one| one.idle_seconds).reduce(f64::min);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ranks.iter().all(|rank| rank.has_ended)
    }

    pub fn is_unreadable_for_long(&self) -> bool {
        self.ranks
            .iter()
            .all(|rank| rank.unreadable.is_some() && rank.watched_from.elapsed() > UNREADABLE_TIME)
    }
}

/// The main thread, unless it runs none of the job's code or only waits for a thread that does.
fn training_thread(threads: &[PythonThread]) -> Option<&PythonThread> {
    let (main, others) = threads.split_last()?;
    let has_own = |thread: &&PythonThread| thread.stack.iter().any(Frame::is_own);
    let joins = |frame: &Frame| {
        frame.is_standard()
            && ["join", "_shutdown"].contains(&&*frame.function)
            && frame.file() == "threading.py"
    };
    let is_vacant = !has_own(&main) || main.stack.iter().any(joins);
    others
        .iter()
        .filter(|_| is_vacant)
        .filter(has_own)
        .max_by_key(|thread| thread.stack.len())
        .or(Some(main))
}

impl WatchedRank {
    fn attach(found: &FoundRank) -> Self {
        let process = found.process.clone();
        let (sockets, has_gpu) = process.open_files();
        let (mut reader, unreadable) = match StackReader::open(&process) {
            Ok(reader) => (Some(reader), None),
            Err(why) => (None, Some(why)),
        };
        let threads = reader.as_mut().map(StackReader::threads).unwrap_or_default();
        let thread_ids = match training_thread(&threads).zip(threads.last()) {
            // In a container, Python's native thread ids belong to another PID namespace.
            Some((own, main)) if own.id != main.id => {
                (Some(own.id), own.native_id.filter(|_| main.native_id == Some(process.pid)))
            }
            main => (main.map(|(own, _)| own.id), Some(process.pid)),
        };
        let thread = thread_ids.1.and_then(|id| process.thread(id));
        let asleep = thread_ids.1.filter(|_| thread.is_some_and(|own| own.state != 'R'));
        let asleep = asleep.and_then(|id| process.seconds_since_run(id)).unwrap_or(0.0);
        let now = Instant::now();
        Self {
            id: found.number.map_or(format!("pid:{}", process.pid), |number| number.to_string()),
            process,
            has_gpu,
            has_ended: false,
            unreadable,
            stacks_seen: Vec::new(),
            samples: Vec::new(),
            thread: thread.map(|own| (own, own)),
            traffic_idle: None,
            reader,
            thread_ids,
            sockets,
            known: HashMap::new(),
            sources: Sources::default(),
            watched_from: now,
            stack_changed_at: now,
            ran_at: now.checked_sub(Duration::from_secs_f64(asleep)).unwrap_or(now),
        }
    }

    fn sample(&mut self) {
        let state = self.thread_ids.1.and_then(|id| self.process.thread(id));
        if let Some((state, (_, latest))) = state.zip(self.thread.as_mut()) {
            if state.state == 'R' || (state.turns, state.ran) != (latest.turns, latest.ran) {
                self.ran_at = Instant::now();
            }
            *latest = state;
        }
        let threads = self.reader.as_mut().map(StackReader::threads).unwrap_or_default();
        let own =
            threads.into_iter().find(|thread| self.thread_ids.0.is_none_or(|id| id == thread.id));
        let Some(PythonThread { stack, .. }) = own else {
            self.has_ended = !self.process.is_alive();
            return;
        };
        let seen = self.seen(stack);
        if self.samples.last().is_some_and(|last| last.seen != seen) {
            self.stack_changed_at = Instant::now();
        }
        let (activity, thread) = (&self.stacks_seen[seen].activity, state.unwrap_or_default());
        // A CPU thread that runs inside a collective is computing. A GPU rank busy-waits there.
        let waits = activity.collective.is_some() && (thread.state != 'R' || self.has_gpu);
        self.samples.push(StackSample {
            seen,
            phase: if waits { Phase::Waiting } else { activity.phase },
            thread,
        });
    }

    fn seen(&mut self, stack: Stack) -> usize {
        *self.known.entry(stack).or_insert_with_key(|stack| {
            let place = self.sources.place(stack, &self.process);
            let activity = StackActivity::of(stack, &place.source, self.has_gpu);
            self.stacks_seen.push(SeenStack { activity, place, stack: stack.clone() });
            self.stacks_seen.len() - 1
        })
    }

    pub fn latest(&self) -> Option<&SeenStack> {
        Some(&self.stacks_seen[self.samples.last()?.seen])
    }

    /// The shares of the watched time in which the thread ran, and in which it waited for a CPU.
    pub fn cpu_shares(&self) -> Option<(f64, f64)> {
        let ((first, latest), seconds) = (self.thread?, self.watched_seconds());
        Some(((latest.ran - first.ran) / seconds, (latest.waited - first.waited) / seconds))
    }

    pub fn watched_seconds(&self) -> f64 {
        self.watched_from.elapsed().as_secs_f64()
    }

    pub fn is_busy(&self) -> bool {
        let running = self.samples.iter().filter(|sample| sample.thread.state == 'R').count();
        running as f64 > BUSY_SHARE * self.samples.len() as f64
    }

    /// Seconds since the thread last ran, or 0 if unknown.
    pub fn asleep_seconds(&self) -> f64 {
        self.thread.map_or(0.0, |_| self.ran_at.elapsed().as_secs_f64())
    }

    /// Seconds for which the rank is known to have made no progress.
    pub fn still_seconds(&self) -> f64 {
        let unchanged = self.stack_changed_at.elapsed().as_secs_f64();
        let by_stack = match self.cpu_shares() {
            _ if self.is_busy() => unchanged,
            Some((ran, _)) if ran >= POLLING_SHARE => 0.0,
            _ => POLLING_STALL_WEIGHT * unchanged,
        };
        // A rank sends data as it enters a collective, so it has waited at least since the last traffic.
        let waits = self.samples.iter().all(|sample| sample.phase == Phase::Waiting);
        let by_traffic =
            self.traffic_idle.filter(|_| waits && self.stacks_seen.len() == 1).unwrap_or(0.0);
        self.asleep_seconds().max(by_stack).max(by_traffic)
    }

    /// The loader workers among `children` that are working on a batch, each with its location and the
    /// seconds since it last ran. The longest asleep comes first.
    pub fn busy_workers(&self, children: &[Process]) -> Vec<(CodeLocation, f64)> {
        let read = |child: &Process| {
            let stack = StackReader::open(child).ok()?.threads().pop()?.stack;
            let at = stack.iter().rposition(is_worker_loop)?;
            // A forked worker's stack begins with its parent's.
            let own = &stack[at..];
            let is_at_work =
                own.iter().any(|frame| frame.is_own() || frame.file().ends_with("fetch.py"));
            let asleep = child.seconds_since_run(child.pid).unwrap_or(0.0);
            is_at_work.then(|| (Sources::default().place(own, child), asleep))
        };
        let mut workers = Vec::from_iter(parallel_map(children, read).into_iter().flatten());
        workers.sort_by(|a, b| b.1.total_cmp(&a.1));
        workers
    }
}
