//! Opens the sources in the table, and gives each one the settings and the model to write to.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Purpose;
use super::sources::SOURCES;
use crate::config::{Config, HostPort};
use crate::gather::Local;
use crate::io::names::name_to_text;
use crate::metrics::Skips;
use crate::model::batch::SharedBatch;
use crate::model::runs::{Feed, RunStore};
use crate::model::targets::{Announcer, Discovery};
use crate::supervisor::{FollowedSource, Follower, Healths, LocalSource};

/// The sources that are open, and the model that they write to.
pub struct Opened {
    pub runs: RunStore,
    pub batch: SharedBatch,
    pub discovery: Arc<Discovery>,
    pub gpus_released: Arc<AtomicBool>,
    pub healths: Healths,
    pub followed: Vec<FollowedSource>,
    pub locals: Vec<Local>,
}

/// The argument of a source's `open` function.
pub struct SourceContext<'a> {
    pub config: &'a Config,
    pub purpose: Purpose,
    pub demo_manager: &'a Option<HostPort>,
    skips: Skips,
    opened: &'a mut Opened,
}

/// Opens each source that the settings ask for and the purpose needs.
pub fn open(
    config: &Config,
    purpose: Purpose,
    demo_manager: &Option<HostPort>,
) -> Result<Opened, String> {
    let mut opened = Opened {
        runs: RunStore::default(),
        batch: SharedBatch::default(),
        discovery: Discovery::new(config.discovery.clone()),
        gpus_released: Arc::default(),
        healths: Healths::default(),
        followed: Vec::new(),
        locals: Vec::new(),
    };
    for source in SOURCES.iter().filter(|source| purpose.needs(source.feeds)) {
        let skips = Skips::new(source.name);
        (source.open)(&mut SourceContext {
            config,
            purpose,
            demo_manager,
            skips,
            opened: &mut opened,
        })?;
    }
    Ok(opened)
}

impl SourceContext<'_> {
    pub fn skips(&self) -> Skips {
        self.skips.clone()
    }

    pub fn batch(&self) -> SharedBatch {
        self.opened.batch.clone()
    }

    pub fn discovery(&self) -> Arc<Discovery> {
        self.opened.discovery.clone()
    }

    pub fn announcer(&self) -> Announcer {
        self.opened.discovery.announcer(self.skips())
    }

    pub fn gpus_released(&self) -> Arc<AtomicBool> {
        self.opened.gpus_released.clone()
    }

    pub fn read_at_scrape(&mut self, source: Box<dyn LocalSource>) {
        let health = self.opened.healths.add(self.skips(), None);
        self.opened.locals.push(Local { source, health });
    }

    pub fn follow(
        &mut self,
        source: Result<impl Follower + 'static, String>,
    ) -> Result<(), String> {
        self.add_follower(source, None)
    }

    /// The runs' ids are paths below `folder`, if that is not empty.
    pub fn follow_runs<F: Follower + 'static>(
        &mut self,
        folder: String,
        make: impl FnOnce(Feed, Skips) -> Result<F, String>,
    ) -> Result<(), String> {
        let feed = self.opened.runs.feed(folder, self.skips());
        self.add_follower(make(feed.clone(), self.skips()), Some(feed))
    }

    /// Follows each path on its own. `folder` makes its runs' folder from the name that tells it
    /// apart, which is empty for a lone path.
    pub fn follow_paths<F: Follower + 'static>(
        &mut self,
        paths: &[PathBuf],
        folder: fn(&str) -> &str,
        make: impl Fn(PathBuf, Feed, Skips) -> F,
    ) -> Result<(), String> {
        for (path, name) in paths.iter().zip(tell_apart(paths)) {
            let name = (paths.len() > 1).then_some(name);
            let folder = name.as_deref().map_or("", folder).to_owned();
            self.follow_runs(folder, |feed, skips| Ok(make(path.clone(), feed, skips)))?;
            if let (Some(name), Some(added)) = (name, self.opened.followed.last()) {
                added.health.name_input(&name);
            }
        }
        Ok(())
    }

    fn add_follower(
        &mut self,
        source: Result<impl Follower + 'static, String>,
        feed: Option<Feed>,
    ) -> Result<(), String> {
        let source = Box::new(source.map_err(|why| format!("{}: {why}", self.skips.source()))?);
        let health = self.opened.healths.add(self.skips(), feed);
        self.opened.followed.push(FollowedSource { source, health });
        Ok(())
    }
}

/// Each path's shortest suffix that no other path has.
fn tell_apart(paths: &[PathBuf]) -> Vec<String> {
    let parts = |path: &PathBuf| -> Vec<String> {
        let whole = std::path::absolute(path).unwrap_or(path.to_owned());
        whole.iter().skip(1).map(|part| name_to_text(part).into_owned()).collect()
    };
    let all = Vec::from_iter(paths.iter().map(parts));
    let mut counts = HashMap::<&[String], usize>::new();
    for own in HashSet::<&Vec<String>>::from_iter(&all) {
        (0..own.len()).for_each(|from| *counts.entry(&own[from..]).or_default() += 1);
    }
    let shortest = |own: &Vec<String>| {
        (0..own.len())
            .rev()
            .map(|from| &own[from..])
            .find(|end| counts[end] == 1)
            .unwrap_or(own)
            .join("/")
    };
    all.iter().map(shortest).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_only_as_much_as_tells_them_apart() {
        let all = ["/x/a/log.csv", "/y/a/log.csv", "/x/b/log.csv", "/x/other.csv", "/log.csv"]
            .map(PathBuf::from);
        assert_eq!(
            tell_apart(&all),
            ["x/a/log.csv", "y/a/log.csv", "b/log.csv", "other.csv", "log.csv"]
        );
    }
}
