//! Logs go to stderr, as text or JSON, without secrets.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::Config;
use crate::secrets::redact;

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Redacts secrets on their way to stderr. Each write must be one whole log line.
struct RedactedStderr {
    is_json: bool,
}

impl Write for RedactedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let shown = if self.is_json { redact_json(&text)?.into() } else { redact(text.trim_end()) };
        io::stderr().write_all(format!("{shown}\n").as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Redacts field by field, since a match in the encoded line could swallow one of JSON's quotes.
fn redact_json(line: &str) -> io::Result<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(line)?;
    for field in fields.values_mut() {
        if let Value::String(text) = field {
            *text = redact(text).into_owned();
        }
    }
    Ok(Value::Object(fields).to_string())
}

/// Starts logging. The targets in `quiet` log only errors, since the command reports them itself.
pub fn start(config: &Config, quiet: &[&'static str]) {
    // Only our own lines: libraries log request headers, tokens included.
    let own = Targets::new().with_target("swarmscope", config.log.level.unwrap_or(Level::INFO));
    let filter = own.with_targets(quiet.iter().map(|&target| (target, Level::ERROR)));
    let is_json = config.log.json;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(move || RedactedStderr { is_json })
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

/// Logs a fatal error as JSON, so that a JSON log stays valid. Returns false if the log is not JSON.
pub fn log_fatal_as_json(message: &str) -> bool {
    let is_json = IS_JSON.load(Ordering::Relaxed);
    if is_json {
        tracing::error!("{message}");
    }
    is_json
}
