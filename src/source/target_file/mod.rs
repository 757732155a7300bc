//! Keeps the file_sd file current. It runs as a source to get a source's health and retries.

mod replace;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use self::replace::{probe, replace_if_changed};
use crate::io::Heartbeat;
use crate::model::targets::Discovery;
use crate::supervisor::{Follower, Polled, SourceError};

/// Writes the file_sd file again whenever the targets change.
pub struct TargetFile {
    path: PathBuf,
    discovery: Arc<Discovery>,
    written: Option<Bytes>,
    heartbeat: Heartbeat,
}

impl TargetFile {
    pub fn new(path: PathBuf, discovery: Arc<Discovery>) -> Self {
        Self { path, discovery, written: None, heartbeat: Heartbeat::default() }
    }

    pub fn probe(path: &Path) -> Result<(), String> {
        probe(path).map_err(|error| explain(path, &error))
    }
}

fn explain(path: &Path, error: &io::Error) -> String {
    format!(
        "cannot write {}: {error}; give --sd.file a name in a folder that this user may write to",
        path.display()
    )
}

impl Follower for TargetFile {
    fn poll(&mut self) -> Polled<'_> {
        Box::pin(async {
            let json = self.discovery.json();
            if self.written.as_ref() != Some(&json) || !self.path.exists() {
                let written = replace_if_changed(&self.path, &json);
                written.map_err(|error| SourceError::Failed(explain(&self.path, &error)))?;
                self.written = Some(json);
            }
            Ok(())
        })
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        Some(self.heartbeat.clone())
    }

    fn interrupted(&mut self) {
        self.written = None;
    }
}
