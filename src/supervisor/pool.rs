//! Threads for calls that may never return.
//!
//! Waking a thread costs as much as a reading, so one thread takes the calls in turn, and others join
//! only when it is slow. Nothing ever joins the threads, so they cannot hold up the exit.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// How long calls wait behind a slow one before another thread takes them.
pub(super) const PATIENCE: Duration = Duration::from_millis(10);

type Call = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct PoolState {
    /// The waiting calls, each with whether its thread is to exit afterwards.
    queue: VecDeque<(Call, bool)>,
    /// The parked threads. The latest is woken first, because its memory is still in the cache.
    resting: Vec<Thread>,
    awake: usize,
    /// The kernel's ids of the threads that are in a call.
    working: Vec<i32>,
}

impl PoolState {
    fn wake_one(&mut self) -> bool {
        self.resting.pop().inspect(|_| self.awake += 1).map(|thread| thread.unpark()).is_some()
    }
}

#[derive(Default)]
struct SharedPool {
    state: Mutex<PoolState>,
    emptied: Condvar,
}

/// A named set of threads that run calls which may block.
#[derive(Clone)]
pub struct Pool {
    name: &'static str,
    shared: Arc<SharedPool>,
}

/// Tells when a pool that was dropped has no thread left.
pub struct Retired(Weak<SharedPool>);

impl Retired {
    pub fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl Pool {
    pub fn new(name: &'static str) -> Self {
        Self { name, shared: Arc::default() }
    }

    /// Starts a thread. If that fails, calls wait for the other threads or miss their deadline.
    pub fn add_thread(&self) {
        let (mut state, shared) = (self.shared.state.lock(), self.shared.clone());
        let spawned = thread::Builder::new().name(self.name.into()).spawn(move || work(&shared));
        state.awake += usize::from(spawned.is_ok());
    }

    pub fn run(&self, call: impl FnOnce() + Send + 'static) {
        let mut state = self.shared.state.lock();
        state.queue.push_back((Box::new(call), false));
        if state.awake == 0 {
            state.wake_one();
        }
    }

    pub fn end_thread_after(&self, call: impl FnOnce() + Send + 'static) {
        let mut state = self.shared.state.lock();
        state.queue.push_back((Box::new(call), true));
        state.wake_one();
    }

    /// Returns once every call has a thread. If they are quick, they have then all returned.
    pub fn start_all(&self) {
        let mut state = self.shared.state.lock();
        while !state.queue.is_empty() {
            let is_slow = self.shared.emptied.wait_for(&mut state, PATIENCE).timed_out();
            if is_slow && (state.queue.is_empty() || !state.wake_one()) {
                return;
            }
        }
    }

    /// Gives every waiting call a thread at once.
    pub fn hurry(&self) {
        let mut state = self.shared.state.lock();
        for _ in 0..state.queue.len() {
            state.wake_one();
        }
    }

    /// Whether a call is ready to go on and only needs a CPU. One that hangs is asleep in the kernel.
    pub fn waits_for_cpu(&self) -> bool {
        let is_runnable = |id: &i32| {
            let stat = std::fs::read_to_string(format!("/proc/self/task/{id}/stat"));
            stat.is_ok_and(|stat| {
                stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R'))
            })
        };
        let state = self.shared.state.lock();
        let (is_waking, working) = (state.awake > state.working.len(), state.working.clone());
        drop(state);
        is_waking || working.iter().any(is_runnable)
    }

    pub fn retire(self) -> Retired {
        Retired(Arc::downgrade(&self.shared))
    }
}

#[cfg(target_os = "linux")]
fn thread_id() -> i32 {
    rustix::thread::gettid().as_raw_nonzero().get()
}

#[cfg(not(target_os = "linux"))]
fn thread_id() -> i32 {
    0
}

fn work(shared: &SharedPool) {
    let (mut state, own, id) = (shared.state.lock(), thread::current(), thread_id());
    loop {
        while let Some((call, is_last)) = state.queue.pop_front() {
            state.working.push(id);
            // The caller sees a call that panics as one without an answer.
            MutexGuard::unlocked(&mut state, || catch_unwind(AssertUnwindSafe(call)).ok());
            let at = state.working.iter().position(|&other| other == id);
            at.map(|at| state.working.swap_remove(at));
            if is_last {
                state.awake -= 1;
                if !state.queue.is_empty() {
                    state.wake_one();
                }
                return;
            }
        }
        state.awake -= 1;
        state.resting.push(own.clone());
        shared.emptied.notify_all();
        while state.resting.iter().any(|thread| thread.id() == own.id()) {
            MutexGuard::unlocked(&mut state, thread::park);
        }
    }
}
