//! The files of hyperparameters that lie beside a log.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use super::Context;
use crate::format::hyperparameters;
use crate::io::tail::Stamp;
use crate::model::runs::Params;
use crate::text::read_small_file;

pub const LIGHTNING: &str = "hparams.yaml";
pub const TUNE: &str = "params.json";
/// Ultralytics's, and YOLOv5's.
pub const YOLO: [&str; 2] = ["args.yaml", "opt.yaml"];
pub const HYDRA_FOLDER: &str = ".hydra";
pub const HYDRA: &str = "config.yaml";

pub fn wants(name: &str) -> bool {
    name == LIGHTNING || name == TUNE || YOLO.contains(&name)
}

/// The hyperparameters of one folder.
#[derive(Default)]
pub struct Settings {
    /// Where two give one name, the later counts.
    paths: Vec<PathBuf>,
    stamps: Vec<Option<Stamp>>,
    is_reported: bool,
    pub params: Arc<Params>,
}

impl Settings {
    pub fn set_files(&mut self, mut paths: Vec<PathBuf>) {
        paths.sort();
        self.paths = paths;
    }

    pub fn has(&self, name: &str) -> bool {
        self.paths.iter().any(|path| path.ends_with(name))
    }

    /// Returns whether they may have changed.
    pub fn catch_up(&mut self, context: &Context) -> bool {
        let stamp = |path: &PathBuf| {
            path.metadata().ok().filter(|one| one.is_file()).map(|one| Stamp::of(&one))
        };
        let stamps: Vec<_> = self.paths.iter().map(stamp).collect();
        if stamps == self.stamps {
            return false;
        }
        let (mut params, mut problem) = (Params::new(), None);
        for (path, _) in self.paths.iter().zip(&stamps).filter(|(_, stamp)| stamp.is_some()) {
            let text = match read_small_file(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                text => text.map_err(|error| error.to_string()),
            };
            match text.and_then(|text| hyperparameters::parse(&text)) {
                Ok(found) => params.extend(found),
                Err(why) => {
                    let path = path.display();
                    problem = Some(format!("{path}: {why}; its hyperparameters are left out"));
                }
            }
        }
        context.report(problem.as_deref(), &mut self.is_reported);
        (self.stamps, self.params) = (stamps, params.into());
        true
    }
}
