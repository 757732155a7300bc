//! The files of hyperparameters that lie beside a log.

use std::sync::Arc;

use super::FilesContext;
use crate::format::hyperparameters;
use crate::io::input::InputPath;
use crate::io::tail::Stamp;
use crate::model::runs::{MAX_PARAMS, Params};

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
    /// The settings files. Where two define one name, the later file wins.
    paths: Vec<InputPath>,
    stamps: Vec<Option<Stamp>>,
    is_reported: bool,
    pub params: Arc<Params>,
}

impl Settings {
    pub fn set_files(&mut self, mut paths: Vec<InputPath>) {
        paths.sort_by(|a, b| a.as_path().cmp(b.as_path()));
        self.paths = paths;
    }

    pub fn has(&self, name: &str) -> bool {
        self.paths.iter().any(|path| path.as_path().ends_with(name))
    }

    /// Rereads the files if any has changed, and returns whether it did.
    pub fn catch_up(&mut self, context: &FilesContext) -> bool {
        let stamps: Vec<_> = self.paths.iter().map(|path| path.stamp().ok()).collect();
        if stamps == self.stamps {
            return false;
        }
        let (mut params, mut problem) = (Params::new(), None);
        for (path, _) in self.paths.iter().zip(&stamps).filter(|(_, stamp)| stamp.is_some()) {
            let text = match path.read_small() {
                Err(error) if !path.is_unreported(&error) => continue,
                text => text.map_err(|error| error.to_string()),
            };
            match text.and_then(|text| hyperparameters::parse(&text)) {
                Ok(found) => {
                    if found.is_cut {
                        let (path, levels) = (path.display(), hyperparameters::MAX_DEPTH);
                        let limits = format!("over {MAX_PARAMS} values or {levels} levels");
                        let message = format!("{path} has {limits}; the rest are left out");
                        context.skips.add("param_limit", message);
                    }
                    params.extend(found.params);
                }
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
