//! swarmscope is a program, not a library: its interface is the command line, the HTTP routes and
//! the metric names.
//!
//! Imports point one way:
//! `cli > app, bundle, profile, why > http, resources > report, supervisor > source > runs, batch, discovery > config > metrics`.
//! `backoff`, `clock`, `hostname` and `text` depend on nothing and serve all.

mod app;
mod backoff;
mod batch;
mod bundle;
mod cli;
mod clock;
mod config;
mod discovery;
mod hostname;
mod http;
mod metrics;
#[cfg(unix)]
mod profile;
mod report;
mod resources;
mod runs;
mod source;
mod supervisor;
mod text;
mod why;

#[cfg(test)]
mod catalog;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(test)]
mod testing;

#[doc(hidden)]
pub use cli::main;
