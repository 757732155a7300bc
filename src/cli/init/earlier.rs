//! What an earlier `init` and its user left in the folder, which a new one builds on.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::bundle::{self, BundleFile, settings, targets};
use crate::config::{self, Config, Given};
use crate::text::read_small_file;

const TARGETS: &str = "sd.targets";

/// The settings that a bundle's folder already has.
pub struct Earlier {
    folder: PathBuf,
    config: Config,
}

impl Earlier {
    pub fn read(folder: &Path) -> Result<Option<Self>, String> {
        let file = folder.join(settings::PATH);
        let config = file.exists().then(|| config::load(&[], Some(&file))).transpose()?;
        Ok(config.map(|config| Self { folder: folder.to_owned(), config }))
    }

    /// Its settings with these flags on top. Targets add up, since that is how a node is added.
    pub fn beneath(&self, flags: &[&ArgMatches]) -> Result<Config, String> {
        let mut config = config::load(flags, Some(&self.folder.join(settings::PATH)))?;
        let targets = &mut config.discovery.targets;
        let mut dropped = self.config.discovery.targets.clone();
        dropped.retain(|target| !targets.contains(target));
        if let Some(Given::List(old)) = self.config.given.get(TARGETS)
            && !dropped.is_empty()
        {
            targets.splice(..0, dropped);
            if let Given::List(new) = config.given.entry(TARGETS).or_insert(Given::List(vec![])) {
                new.splice(..0, old.iter().cloned());
            }
        }
        Ok(config)
    }

    /// Keeps the user's list of nodes in `files`. Returns the files in which no edit would be lost.
    pub fn keep_targets(&self, config: &Config, files: &mut [BundleFile]) -> Vec<BundleFile> {
        let mut own = bundle::files(&self.config, &self.folder).unwrap_or_default();
        if let Ok(text) = read_small_file(&self.folder.join(targets::PATH))
            && let Some(extended) = targets::extended(&text, &self.config, config)
            && let Some(file) = files.iter_mut().find(|file| file.path == targets::PATH)
        {
            file.content = extended.into();
            own.push(BundleFile::new(targets::PATH, text));
        }
        own
    }
}
