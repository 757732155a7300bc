//! Logs go to stderr, as text or JSON.

use std::sync::atomic::{AtomicBool, Ordering};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::Config;

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// `quiet` are the targets of lines that the command reports in its own way.
pub fn start(config: &Config, quiet: &[&'static str]) {
    // Only our own lines: libraries log request headers, tokens included.
    let own = Targets::new().with_target("swarmscope", config.log.level.unwrap_or(Level::INFO));
    let filter = own.with_targets(quiet.iter().map(|&target| (target, Level::ERROR)));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let registry = tracing_subscriber::registry().with(filter);
    match config.log.json {
        true => registry.with(lines.json().flatten_event(true)).init(),
        false => registry.with(lines).init(),
    }
    IS_JSON.store(config.log.json, Ordering::Relaxed);
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}

/// Keeps a JSON log valid to its last line. Returns false if the log is not JSON.
pub fn log_fatal_as_json(message: &str) -> bool {
    let is_json = IS_JSON.load(Ordering::Relaxed);
    if is_json {
        tracing::error!("{message}");
    }
    is_json
}
