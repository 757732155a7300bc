//! The part of a reading that `collect[]` or `exclude[]` asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::OWN_PROCESS;
use crate::metrics::{Samples, clip};

/// The name for all that is not hardware: runs, workers and the sources' health.
const THE_REST: &str = "swarmscope";

/// Each source's name, with the index at which its parts of a reading end.
#[derive(Default)]
pub struct Origins(pub(super) Vec<(&'static str, usize)>);

impl Origins {
    fn of(&self, part: usize) -> &'static str {
        self.0.iter().find(|(_, end)| part < *end).map_or(THE_REST, |&(source, _)| source)
    }
}

/// Names of host collectors or of sources, to keep or to leave out.
#[derive(Debug, PartialEq)]
pub struct Selection {
    names: BTreeSet<String>,
    keeps_them: bool,
}

impl Selection {
    /// `None` if the query asks for everything.
    pub fn from_query(query: &str) -> Result<Option<Self>, String> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(query).map_err(|error| error.to_string())?;
        let named = |key: &str| {
            pairs
                .iter()
                .filter(|pair| pair.0 == key)
                .map(|pair| pair.1.clone())
                .collect::<BTreeSet<_>>()
        };
        let (kept, excluded) = (named("collect[]"), named("exclude[]"));
        match (kept.is_empty(), excluded.is_empty()) {
            (true, true) => Ok(None),
            (false, true) => Ok(Some(Self { names: kept, keeps_them: true })),
            (true, false) => Ok(Some(Self { names: excluded, keeps_them: false })),
            (false, false) => Err("collect[] cannot be used with exclude[]; remove one".to_owned()),
        }
    }

    pub fn apply(
        &self,
        parts: &[Arc<Samples>],
        origins: &Origins,
    ) -> Result<Vec<Arc<Samples>>, String> {
        let sources = origins.0.iter().map(|&(source, _)| source).chain([THE_REST]);
        let running: BTreeSet<_> =
            parts.iter().filter_map(|part| part.collector).chain(sources).collect();
        // Excluding an unknown collector is harmless, and node_exporter allows it.
        if let Some(name) =
            self.names.iter().find(|name| self.keeps_them && !running.contains(name.as_str()))
        {
            let running = Vec::from_iter(running).join(", ");
            return Err(format!(
                "the collector `{}` is off or unknown; use one of {running}",
                clip(name)
            ));
        }
        let is_wanted = |(at, part): &(usize, &Arc<Samples>)| {
            let is_named = part
                .collector
                .into_iter()
                .chain([origins.of(*at)])
                .any(|name| self.names.contains(name));
            // node_exporter includes its `process_` series whichever collectors are chosen.
            is_named == self.keeps_them || (self.keeps_them && part.collector == Some(OWN_PROCESS))
        };
        Ok(parts.iter().enumerate().filter(is_wanted).map(|(_, part)| part.clone()).collect())
    }
}
