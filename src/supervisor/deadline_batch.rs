//! Many quick calls, of which any may never return, under one deadline.
//!
//! One thread makes them all in turn, so a scrape costs one wake-up. More threads start only behind
//! a slow call, and end when they are done. A [`super::pool::Pool`] keeps a thread for each call
//! instead, which suits a few calls that are often slow.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::pool::PATIENCE;

/// Each stuck call holds a thread. Past this many, further calls are not made.
const MAX_THREADS: usize = 512;

/// A call that may hang, with the state that it works on and its result.
pub trait Task: Send + 'static {
    fn run(&mut self, deadline: Instant);
}

/// A task that is never run twice at once, so a stuck one costs one thread however often it is due.
pub struct TaskHandle<T>(Arc<TaskSlot<T>>);

struct TaskSlot<T> {
    task: Mutex<T>,
    is_running: AtomicBool,
    has_finished: AtomicBool,
}

impl<T> TaskHandle<T> {
    pub fn new(task: T) -> Self {
        Self(Arc::new(TaskSlot {
            task: Mutex::new(task),
            is_running: false.into(),
            has_finished: false.into(),
        }))
    }

    /// The task, if it finished within the last [`DeadlineBatch::run`]. A late result is stale, and is not given.
    pub fn finished(&self) -> Option<MutexGuard<'_, T>> {
        self.0.has_finished.load(SeqCst).then(|| self.0.task.lock())
    }

    pub fn is_running(&self) -> bool {
        self.0.is_running.load(SeqCst)
    }
}

/// The threads that run jobs. Nothing joins them, so they cannot hold up the exit.
pub struct DeadlineBatch<T> {
    name: &'static str,
    shared: Arc<SharedQueue<T>>,
}

struct SharedQueue<T> {
    state: Mutex<QueueState<T>>,
    called: Condvar,
    all_finished: Condvar,
}

struct QueueState<T> {
    queue: VecDeque<Arc<TaskSlot<T>>>,
    /// Counts the calls of `run`, to tell a job that is late.
    round: u64,
    deadline: Instant,
    /// Jobs of this round that are on a thread.
    running: usize,
    threads: usize,
    /// Threads that were woken or started, and have not reached the queue yet.
    on_their_way: usize,
    spare: Spare,
}

/// The one thread that stays between rounds.
#[derive(PartialEq)]
enum Spare {
    None,
    Resting,
    Called,
    Dismissed,
}

impl<T: Task> DeadlineBatch<T> {
    pub fn new(name: &'static str) -> Self {
        let state = QueueState {
            queue: VecDeque::new(),
            round: 0,
            deadline: Instant::now(),
            running: 0,
            threads: 0,
            on_their_way: 0,
            spare: Spare::None,
        };
        let shared = SharedQueue {
            state: Mutex::new(state),
            called: Condvar::new(),
            all_finished: Condvar::new(),
        };
        Self { name, shared: Arc::new(shared) }
    }

    /// Returns when the jobs have finished, or at the deadline. Those that are still stuck in an
    /// earlier round are neither started nor waited for.
    pub fn run<'a>(&mut self, jobs: impl Iterator<Item = &'a TaskHandle<T>>, deadline: Instant) {
        let mut state = self.shared.state.lock();
        state.deadline = deadline;
        for job in jobs {
            job.0.has_finished.store(false, SeqCst);
            if !job.is_running() {
                state.queue.push_back(job.0.clone());
            }
        }
        while Instant::now() < deadline {
            // More threads would not help one that is only waiting for a CPU.
            if state.on_their_way == 0 {
                // Doubling gets past hundreds of stuck calls well within a deadline.
                for _ in 0..state.running.max(1).min(state.queue.len()) {
                    self.call_thread(&mut state);
                }
            }
            let is_queued = !state.queue.is_empty();
            if state.running == 0 && (!is_queued || state.on_their_way == 0) {
                break;
            }
            let until = if is_queued { deadline.min(Instant::now() + PATIENCE) } else { deadline };
            self.shared.all_finished.wait_until(&mut state, until);
        }
        state.queue.clear();
        state.running = 0;
        state.round += 1;
    }

    fn call_thread(&self, state: &mut QueueState<T>) {
        if state.spare == Spare::Resting {
            state.spare = Spare::Called;
            state.on_their_way += 1;
            self.shared.called.notify_one();
        } else if state.threads < MAX_THREADS {
            let shared = self.shared.clone();
            if thread::Builder::new().name(self.name.into()).spawn(move || work(&shared)).is_ok() {
                state.threads += 1;
                state.on_their_way += 1;
            }
        }
    }
}

impl<T> Drop for DeadlineBatch<T> {
    fn drop(&mut self) {
        self.shared.state.lock().spare = Spare::Dismissed;
        self.shared.called.notify_one();
    }
}

fn work<T: Task>(shared: &SharedQueue<T>) {
    let mut state = shared.state.lock();
    loop {
        state.on_their_way -= 1;
        while let Some(slot) = state.queue.pop_front() {
            let (round, deadline) = (state.round, state.deadline);
            state.running += 1;
            slot.is_running.store(true, SeqCst);
            // The caller sees a task that panics as one that did not finish.
            let run = AssertUnwindSafe(|| slot.task.lock().run(deadline));
            let has_returned = MutexGuard::unlocked(&mut state, || catch_unwind(run).is_ok());
            slot.is_running.store(false, SeqCst);
            if state.round == round {
                slot.has_finished.store(has_returned, SeqCst);
                state.running -= 1;
            }
        }
        if state.running == 0 {
            shared.all_finished.notify_one();
        }
        if state.spare == Spare::None {
            state.spare = Spare::Resting;
            shared.called.wait_while(&mut state, |state| state.spare == Spare::Resting);
            if state.spare == Spare::Called {
                state.spare = Spare::None;
                continue;
            }
        }
        state.threads -= 1;
        return;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use parking_lot::RwLock;

    use super::*;
    use crate::supervisor::READ_DEADLINE;

    /// Counts its runs, and hangs while its gate is held.
    struct Gated(Arc<RwLock<()>>, u32);

    impl Task for Gated {
        fn run(&mut self, _: Instant) {
            drop(self.0.read());
            self.1 += 1;
        }
    }

    #[test]
    fn stuck_jobs_share_one_deadline_are_waited_for_once_and_leave_one_thread() {
        let (gate, mut batch) = (Arc::new(RwLock::new(())), DeadlineBatch::new("test"));
        let held = gate.write();
        let mut jobs: Vec<_> = (0..20).map(|_| TaskHandle::new(Gated(gate.clone(), 0))).collect();
        jobs.push(TaskHandle::new(Gated(Arc::default(), 0)));
        let runs = |job: &TaskHandle<Gated>| job.finished().map(|task| task.1);
        let never = Instant::now() + Duration::from_secs(86_400);
        for (round, deadline) in [(1, Instant::now() + READ_DEADLINE), (2, never)] {
            batch.run(jobs.iter(), deadline);
            assert_eq!(jobs.iter().filter_map(runs).collect::<Vec<_>>(), [round]);
        }

        drop(held);
        while jobs.iter().any(TaskHandle::is_running) || batch.shared.state.lock().threads > 1 {
            thread::yield_now();
        }
        assert_eq!(runs(&jobs[0]), None);
        batch.run(jobs.iter(), never);
        assert_eq!(runs(&jobs[0]), Some(2));
    }
}
