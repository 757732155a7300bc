//! Spreads slow work over the machine's cores. No thread outlives it.

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Each thread has buffers and a heap of its own, and a disk keeps few of them busy.
const MAX_THREADS: usize = 16;

/// Does the work for each item, in no order. Other threads join in once it has taken `alone_for`.
pub fn on_all_cores<T: Send>(
    mut items: &mut [T],
    alone_for: Duration,
    work: impl Fn(&mut T) + Sync,
) {
    let started = Instant::now();
    while started.elapsed() < alone_for
        && let Some(item) = items.split_off_first_mut()
    {
        work(item);
    }
    let threads = match items.len() {
        0 | 1 => 1,
        count => thread::available_parallelism().map_or(1, NonZero::get).min(count),
    };
    let waiting = Mutex::new(items.iter_mut());
    let next = || waiting.lock().next();
    let take_turns = || std::iter::from_fn(next).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads.min(MAX_THREADS) {
            // If no thread is to be had, this one does it all.
            let _ = thread::Builder::new().spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
}
