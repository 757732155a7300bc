//! Spreads slow work over the machine's cores. No thread outlives the call.

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Each thread needs its own buffers and heap, and one disk cannot keep many threads busy.
const MAX_THREADS: usize = 16;

/// Runs `work` on each item, in any order. It starts on the calling thread, and spawns more threads only if
/// items remain after `alone_for`.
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
    let drain_queue = || std::iter::from_fn(next).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads.min(MAX_THREADS) {
            // If no thread can be spawned, the calling thread does all the work.
            let _ = thread::Builder::new().spawn_scoped(scope, drain_queue);
        }
        drain_queue();
    });
}
