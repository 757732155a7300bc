//! Writes the bundle's files, and keeps a copy of whatever they replace.
//!
//! Everything that needs room on the disk is done first, and undone if any of it fails. Only then is
//! each file renamed into place, so a file is always either the whole old one or the whole new one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::bundle::BundleFile;

/// The folder that a bundle is written to.
pub struct BundleFolder {
    path: PathBuf,
    /// Relative to the bundle's folder, and outside the folders that Prometheus and Grafana scan.
    pub backup: PathBuf,
}

/// A file that is now in the backup.
pub struct Replaced<'a> {
    pub path: &'a str,
    /// `None` if it could not be read.
    content: Option<Vec<u8>>,
}

/// A temporary file that is written, but not yet renamed to its target.
struct StagedFile {
    path: PathBuf,
    target: PathBuf,
    /// Where the old file must be moved first, if it could not be linked there.
    move_old_to: Option<PathBuf>,
}

impl Replaced<'_> {
    pub fn was(&self, file: &BundleFile) -> bool {
        self.path == file.path && self.content.as_ref() == Some(&file.content)
    }
}

impl BundleFolder {
    pub fn new(path: PathBuf) -> Self {
        let mut backups = (1..).map(|number| Path::new("backup").join(number.to_string()));
        let backup = backups
            .find(|backup| !path.join(backup).exists())
            .expect("the range of numbers is endless");
        Self { path, backup }
    }

    pub fn write<'a>(&self, files: &'a [BundleFile]) -> Result<Vec<Replaced<'a>>, String> {
        let (mut drafts, mut replaced, mut created) = (Vec::new(), Vec::new(), Vec::new());
        for file in files {
            let target = self.path.join(&file.path);
            let content = fs::read(&target).ok();
            if content.as_ref() == Some(&file.content) {
                continue;
            }
            let exists = target.symlink_metadata().is_ok();
            let backup = exists.then(|| self.path.join(&self.backup).join(&file.path));
            match StagedFile::prepare(file, &target, backup, &mut created) {
                Ok(draft) => drafts.push(draft),
                Err(error) => {
                    for path in created.iter().rev() {
                        fs::remove_file(path).or_else(|_| fs::remove_dir(path)).ok();
                    }
                    let remedy = match is_out_of_room(&error) {
                        true => "free some disk space and run `swarmscope init` again",
                        false => "give a folder that you may write to",
                    };
                    let path = target.display();
                    return Err(format!(
                        "cannot write {path}: {error}; nothing was changed, so {remedy}"
                    ));
                }
            }
            replaced.extend(exists.then_some(Replaced { path: &file.path, content }));
        }
        for draft in drafts {
            draft.put_in_place().map_err(|error| {
                let path = draft.target.display();
                format!("cannot replace {path}: {error}; fix the cause, and run `swarmscope init --force` again")
            })?;
        }
        Ok(replaced)
    }
}

impl StagedFile {
    /// Adds each file and folder that it makes to `created`.
    fn prepare(
        file: &BundleFile,
        target: &Path,
        backup: Option<PathBuf>,
        created: &mut Vec<PathBuf>,
    ) -> io::Result<Self> {
        // Prometheus and Grafana ignore this name. It is fixed, so leftovers do not pile up.
        let name = target.file_name().unwrap_or_default().display();
        let path = target.with_file_name(format!(".{name}.tmp"));
        create_parents(&path, created)?;
        fs::remove_file(&path).ok();
        let mut out = File::create_new(&path)?;
        created.push(path.clone());
        out.write_all(&file.content)?;
        set_mode(&path, if file.is_program { 0o755 } else { 0o644 })?;
        out.sync_all()?;

        let mut move_old_to = None;
        if let Some(backup) = backup {
            create_parents(&backup, created)?;
            // A hard link keeps a secret's permissions, and leaves the old file in place until the
            // new one replaces it. A folder cannot have one, nor can a file on some file systems.
            match fs::hard_link(target, &backup) {
                Ok(()) => created.push(backup),
                Err(error) if is_out_of_room(&error) => return Err(error),
                Err(_) => move_old_to = Some(backup),
            }
        }
        Ok(Self { path, target: target.to_owned(), move_old_to })
    }

    /// A rename does not follow a link, and works on a running program.
    fn put_in_place(&self) -> io::Result<()> {
        if let Some(backup) = &self.move_old_to {
            fs::rename(&self.target, backup)?;
        }
        fs::rename(&self.path, &self.target)
    }
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}

fn create_parents(path: &Path, created: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        fs::create_dir(folder)?;
        created.push(folder.to_owned());
        set_mode(folder, 0o755)
    })
}

/// Overrides the umask, because Prometheus and Grafana run as other users.
fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(_path, std::os::unix::fs::PermissionsExt::from_mode(_mode))?;
    Ok(())
}
