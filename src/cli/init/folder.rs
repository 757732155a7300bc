//! Writes the bundle's files, and moves aside whatever they replace.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::app::Failure;
use crate::bundle::BundleFile;

/// The folder that a bundle is written to.
pub struct Folder {
    path: PathBuf,
    /// What `init` itself would have written there.
    own_files: Vec<BundleFile>,
    /// Below the folder, and outside those that Prometheus and Grafana search.
    pub backup: PathBuf,
    /// The replaced files that were not as `init` writes them.
    pub edited: Vec<String>,
}

impl Folder {
    pub fn new(path: PathBuf, own_files: Vec<BundleFile>) -> Self {
        let mut backups = (1..).map(|number| Path::new("backup").join(number.to_string()));
        let backup = backups.find(|backup| !path.join(backup).exists()).expect("it has no end");
        Self { path, own_files, backup, edited: Vec::new() }
    }

    pub fn write(&mut self, file: &BundleFile) -> Result<(), Failure> {
        let path = self.path.join(&file.path);
        let old = fs::read(&path).ok();
        if old.as_ref() == Some(&file.content) {
            return Ok(());
        }
        // A rename keeps a secret's permissions, does not follow a link, and works on a running program.
        if path.symlink_metadata().is_ok() {
            let copy = self.path.join(&self.backup).join(&file.path);
            let moved = create_parents(&copy).and_then(|()| fs::rename(&path, &copy));
            moved.map_err(|error| unwritable(&copy, error))?;
            let is_it =
                |own: &BundleFile| own.path == file.path && old.as_ref() == Some(&own.content);
            if !self.own_files.iter().any(is_it) {
                self.edited.push(file.path.clone());
            }
        }
        create_parents(&path)
            .and_then(|()| fs::write(&path, &file.content))
            .and_then(|()| set_mode(&path, if file.is_program { 0o755 } else { 0o644 }))
            .map_err(|error| unwritable(&path, error))
    }
}

pub fn unwritable(path: &Path, error: io::Error) -> Failure {
    let path = path.display();
    Failure::Settings(format!("cannot write {path}: {error}; give a folder that you may write to"))
}

fn create_parents(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        fs::create_dir(folder)?;
        set_mode(folder, 0o755)
    })
}

/// Prometheus and Grafana run as other users, whatever this user's umask.
fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode))?;
    Ok(())
}
