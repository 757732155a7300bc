//! swarmscope is a program, not a library: its interface is the command line, the HTTP routes and
//! the metric names. `docs/architecture.md` says which folder may import which.

mod app;
#[cfg(target_os = "linux")]
mod attach;
mod bundle;
mod cli;
mod clock;
mod config;
#[cfg(unix)]
mod exec;
mod format;
mod gather;
mod hostname;
mod http;
mod io;
mod metrics;
mod model;
mod output;
mod secrets;
mod source;
mod supervisor;
mod text;
mod units;
mod views;
mod why;

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(test)]
mod testing;

#[doc(hidden)]
pub use cli::main;
