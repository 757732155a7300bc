//! Chooses a safe folder for the probe's code. A job runs whatever is at that path, perhaps days later, so
//! only its user and root may be able to write there, even after the code is deleted.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

fn mode_if_owned(folder: &Path, owners: &[u32]) -> Option<u32> {
    let found = folder.symlink_metadata().ok()?;
    (found.is_dir() && owners.contains(&found.uid())).then(|| found.mode())
}

/// Whether only this user and root can write to this folder. Its ancestors are not checked.
pub fn is_closed(folder: &Path) -> bool {
    mode_if_owned(folder, &[0, geteuid().as_raw()])
        .is_some_and(|mode| mode & WRITABLE_BY_OTHERS == 0)
}

/// Whether one of `owners` owns the folder, and nobody else can replace what is in it. In a sticky folder
/// such as /tmp, others can add names but not replace ours.
fn is_closed_or_sticky(folder: &Path, owners: &[u32]) -> bool {
    mode_if_owned(folder, owners)
        .is_some_and(|mode| mode & WRITABLE_BY_OTHERS == 0 || mode & STICKY != 0)
}

/// The canonical path, if the folder passes `is_closed` and all its ancestors pass `is_safe`.
fn checked(folder: &Path, is_safe: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let real = folder.canonicalize().ok()?;
    (is_closed(&real) && real.ancestors().all(is_safe)).then_some(real)
}

/// As `checked`, for a home or cache folder, which the user's own environment names.
///
/// In a user namespace, as under Apptainer or rootless Podman, root cannot be told from other users: all
/// appear as one unmapped owner, who also owns /proc. Such ancestors are accepted here, since Python runs
/// code from the home folder anyway.
fn checked_home(folder: &Path) -> Option<PathBuf> {
    let owners = [0, geteuid().as_raw(), fs::metadata("/proc").map_or(0, |proc| proc.uid())];
    checked(folder, |above| is_closed_or_sticky(above, &owners))
}

/// Persistent places for the code: the ranks folder, which all of a job's machines see, or else a cache
/// folder. A home folder below /tmp is accepted, since Python runs code from there anyway.
pub fn lasting(ranks_folder: &Path) -> Vec<PathBuf> {
    let variable =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let listed_home = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
    let in_home = [variable("HOME"), listed_home]
        .into_iter()
        .flatten()
        .filter_map(|home| checked_home(&home));
    let caches =
        variable("XDG_CACHE_HOME").into_iter().chain(in_home.map(|home| home.join(".cache")));
    let caches = caches.chain(variable("XDG_RUNTIME_DIR")).filter_map(|cache| {
        fs::DirBuilder::new().mode(0o700).create(&cache).ok();
        Some(checked_home(&cache)?.join("swarmscope"))
    });
    let is_usable = |own: &PathBuf| {
        fs::DirBuilder::new().mode(0o755).create(own).ok();
        is_closed(own)
    };
    match checked(ranks_folder, is_closed) {
        Some(own) if rustix::fs::access(&own, rustix::fs::Access::WRITE_OK).is_ok() => vec![own],
        _ => caches.filter(is_usable).take(1).collect(),
    }
}

/// The fallback for a user without a home: their own ranks folder below /tmp.
pub fn temporary(ranks_folder: &Path) -> Vec<PathBuf> {
    let owners = [0, geteuid().as_raw()];
    checked(ranks_folder, |above| is_closed_or_sticky(above, &owners)).into_iter().collect()
}

/// A temporary folder that is addressed through `/proc/PID/fd`, so that nobody can take over its path.
pub struct HeldFolder {
    pub path: PathBuf,
    named: PathBuf,
    _descriptor: File,
}

impl HeldFolder {
    pub fn new() -> io::Result<Self> {
        let named =
            std::env::temp_dir().join(format!("swarmscope-code-{:016x}", fastrand::u64(..)));
        fs::DirBuilder::new().mode(0o700).create(&named)?;
        let descriptor = File::open(&named)?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), descriptor.as_raw_fd()).into();
        let held = Self { path, named, _descriptor: descriptor };
        if is_closed(&held.path.join(".").join("")) {
            Ok(held)
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }
}

impl Drop for HeldFolder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.named).ok();
    }
}
