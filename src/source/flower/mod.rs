//! Flower. It has no metrics endpoint and no round number in its API, so rounds come from the
//! server's log: through a SuperLink, or from a file or a pipe.

mod api;
mod frames;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod grammar;
mod log_file;
mod log_stream;
mod prefix;
mod run_log;
mod superlink;
mod wrapped;

pub use log_file::{LogFollower, ReadMode};
pub use superlink::SuperLink;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/flower.rs"));
}
