//! Reads the settings and nodes in an existing bundle, so that `init --force` keeps them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::bundle::{self, BundleFile, settings, targets};
use crate::config::{self, Config, Given};
use crate::text::read_small_file;

const TARGETS: &str = "sd.targets";
const REMEDY: &str =
    "nothing was changed, so fix that file, or delete it to start from the defaults";

/// The settings and the nodes that a bundle's folder already has.
pub struct Earlier {
    folder: PathBuf,
    settings_file: Option<PathBuf>,
    config: Config,
    nodes: Option<String>,
}

impl Earlier {
    /// Fails if a file exists but cannot be parsed, since continuing would drop its content.
    pub fn read(folder: &Path) -> Result<Self, String> {
        let file = folder.join(settings::PATH);
        let settings_file = read_if_present(&file)?.map(|_| file);
        let config = match &settings_file {
            Some(file) => config::load_file(file).map_err(|why| format!("{why}; {REMEDY}"))?,
            None => config::defaults()?,
        };
        let nodes = read_if_present(&folder.join(targets::PATH))?;
        Ok(Self { folder: folder.to_owned(), settings_file, config, nodes })
    }

    /// The earlier settings, overridden by `flags`. Targets are merged, since that is how a node is added.
    pub fn beneath(&self, flags: &[&ArgMatches]) -> Result<Config, String> {
        let mut config = config::load(flags, self.settings_file.as_deref())?;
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

    /// Keeps the user's list of nodes in `files`. Returns the old files that can be replaced without losing
    /// an edit.
    pub fn keep_targets(
        &self,
        config: &Config,
        files: &mut [BundleFile],
    ) -> Result<Vec<BundleFile>, String> {
        let mut own = bundle::files(&self.config, &self.folder).unwrap_or_default();
        if let Some(text) = &self.nodes
            && let Some(file) = files.iter_mut().find(|file| file.path == targets::PATH)
        {
            let path = self.folder.join(targets::PATH);
            let refuse = |why| format!("{}: {why}; {REMEDY}", path.display());
            file.content = targets::extended(text, &self.config, config).map_err(refuse)?.into();
            own.push(BundleFile::new(targets::PATH, text.as_str()));
        }
        Ok(own)
    }
}

/// `init` never writes an empty file, so an empty one is an error: a failed write has truncated it.
fn read_if_present(file: &Path) -> Result<Option<String>, String> {
    let shown = file.display();
    match read_small_file(file) {
        Ok(text) if text.is_empty() => {
            Err(format!("{shown} is empty, but backup/ may have a copy; {REMEDY}"))
        }
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound && !file.is_symlink() => Ok(None),
        Err(error) => Err(format!("cannot read {shown}: {error}; {REMEDY}")),
    }
}
