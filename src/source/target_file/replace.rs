//! The file_sd file, replaced in one step so that Prometheus never reads half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The temporary file's path: beside `file`, under a name that no `*.json` pattern matches. The
/// name is fixed, so a killed exporter leaves at most one behind.
fn draft_of(file: &Path) -> PathBuf {
    file.with_file_name(format!(".{}.tmp", file.file_name().unwrap_or_default().display()))
}

fn create(draft: &Path) -> io::Result<File> {
    // An existing file is removed and not opened, because in a shared folder it could be someone's link.
    fs::remove_file(draft).ok();
    File::create_new(draft)
}

/// Whether the file could be replaced, without touching it.
pub fn probe(file: &Path) -> io::Result<()> {
    if file.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let draft = draft_of(file);
    create(&draft).map(drop).and_then(|()| fs::remove_file(draft))
}

pub fn replace_if_changed(file: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(file).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let draft = draft_of(file);
    let mut out = create(&draft)?;
    out.write_all(content)?;
    // Prometheus runs as another user.
    #[cfg(unix)]
    out.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    out.sync_all()?;
    drop(out);
    fs::rename(draft, file)
}
