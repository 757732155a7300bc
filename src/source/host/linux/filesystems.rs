//! Space and inodes of each mount, without ever waiting on a dead one twice.
//!
//! Local mounts share one thread. A network mount, or any mount that has once failed to answer, has
//! a thread of its own, so that several dead servers cost one deadline between them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::mounts::Mount;
use crate::metrics::{Samples, Skips};
use crate::source::host::families as f;
use crate::supervisor::READ_DEADLINE;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;

const MAX_OWN_THREADS: usize = 256;
const NETWORK_TYPES: [&str; 11] =
    ["nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse", "9p", "virtiofs", "wekafs"];

/// Size, free and available bytes, then inodes and free inodes.
type Usage = [f64; 5];
type Statvfs = fn(&Path) -> Option<Usage>;

pub fn statvfs(path: &Path) -> Option<Usage> {
    let stat = rustix::fs::statvfs(path).ok()?;
    let bytes = |blocks: u64| blocks as f64 * stat.f_frsize as f64;
    let [size, free, available] = [stat.f_blocks, stat.f_bfree, stat.f_bavail].map(bytes);
    Some([size, free, available, stat.f_files as f64, stat.f_ffree as f64])
}

/// Mounts to ask in turn. Answers arrive one by one, so their number tells which mount is stuck.
struct Batch {
    mounts: Arc<[Mount]>,
    indexes: Vec<usize>,
    answers: Weak<Mutex<Vec<Option<Usage>>>>,
}

type Lane = Worker<Batch, ()>;
type Answers = Arc<Mutex<Vec<Option<Usage>>>>;

pub struct Filesystems {
    pool: Pool,
    statvfs: Statvfs,
    shared: Lane,
    own: HashMap<PathBuf, Lane>,
    skips: Skips,
}

impl Filesystems {
    pub fn new(pool: Pool, statvfs: Statvfs, skips: Skips) -> Self {
        Self { shared: lane(&pool, statvfs), pool, statvfs, own: HashMap::new(), skips }
    }

    pub fn read(&mut self, mounts: &Arc<[Mount]>) -> Samples {
        self.forget_departed(mounts);
        let (mut together, mut alone) = (Vec::new(), Vec::new());
        for (index, mount) in mounts.iter().enumerate() {
            let remote = NETWORK_TYPES.iter().any(|start| mount.fstype.starts_with(start));
            if remote && self.own.len() < MAX_OWN_THREADS {
                self.own
                    .entry(mount.path.clone())
                    .or_insert_with(|| lane(&Pool::new("statvfs"), self.statvfs));
            }
            match self.own.get_mut(&mount.path) {
                Some(lane) => alone.push((index, ask(lane, mounts, vec![index]))),
                None => together.push(index),
            }
        }
        let mut out = Samples::default();
        // A second pass serves the mounts that queued behind a stuck one.
        for _ in 0..2 {
            together = self.read_together(mounts, together, &mut out);
        }
        for (index, answers) in alone {
            let mount = &mounts[index];
            match self.own.get_mut(&mount.path).and_then(|lane| lane.answer(READ_DEADLINE)) {
                Some(()) => push(mount, answers.lock().pop().flatten(), &mut out),
                None => self.push_stuck(mount, &mut out),
            }
        }
        out
    }

    /// Returns the mounts that were not reached.
    fn read_together(
        &mut self,
        mounts: &Arc<[Mount]>,
        indexes: Vec<usize>,
        out: &mut Samples,
    ) -> Vec<usize> {
        if indexes.is_empty() || self.shared.is_busy() {
            return Vec::new();
        }
        let answers = ask(&mut self.shared, mounts, indexes.clone());
        self.shared.answer(READ_DEADLINE);
        let answers = std::mem::take(&mut *answers.lock());
        for (&index, usage) in indexes.iter().zip(&answers) {
            push(&mounts[index], *usage, out);
        }
        let Some((&stuck, rest)) = indexes[answers.len()..].split_first() else {
            return Vec::new();
        };
        self.push_stuck(&mounts[stuck], out);
        if self.own.len() < 2 * MAX_OWN_THREADS {
            let stuck_lane = std::mem::replace(&mut self.shared, lane(&self.pool, self.statvfs));
            self.own.insert(mounts[stuck].path.clone(), stuck_lane);
        }
        rest.to_vec()
    }

    /// A busy lane stays, so that mounting the same dead server again sends no second call.
    fn forget_departed(&mut self, mounts: &[Mount]) {
        if !self.own.is_empty() {
            let present: HashSet<_> = mounts.iter().map(|mount| &mount.path).collect();
            self.own.retain(|path, lane| present.contains(path) || lane.is_busy());
        }
    }

    fn push_stuck(&self, mount: &Mount, out: &mut Samples) {
        let Mount { mountpoint, device, .. } = mount;
        self.skips
            .add("mount_timeout", format_args!("{mountpoint} does not answer; check {device}"));
        push(mount, None, out);
    }
}

fn lane(pool: &Pool, statvfs: Statvfs) -> Lane {
    Worker::new(pool, move |batch: Batch| {
        for index in batch.indexes {
            let usage = statvfs(&batch.mounts[index].path);
            // The scrape that asked has given up, and another thread has the remaining mounts.
            let Some(answers) = batch.answers.upgrade() else { return };
            answers.lock().push(usage);
        }
    })
}

fn ask(lane: &mut Lane, mounts: &Arc<[Mount]>, indexes: Vec<usize>) -> Answers {
    let answers = Answers::default();
    lane.ask(Batch { mounts: mounts.clone(), indexes, answers: Arc::downgrade(&answers) });
    answers
}

fn push(mount: &Mount, usage: Option<Usage>, out: &mut Samples) {
    let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
    out.push(&f::FS_ERROR, &labels, usage.is_none().into());
    let Some(usage) = usage else { return };
    out.push(&f::FS_READ_ONLY, &labels, mount.read_only.into());
    let families = [&f::FS_SIZE, &f::FS_FREE, &f::FS_AVAILABLE, &f::FS_FILES, &f::FS_FILES_FREE];
    for (family, value) in families.into_iter().zip(usage) {
        out.push(family, &labels, value);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;

    static SERVER_IS_GONE: AtomicBool = AtomicBool::new(true);
    static CALLS_TO_DEAD_MOUNTS: AtomicUsize = AtomicUsize::new(0);

    fn blocking_statvfs(path: &Path) -> Option<Usage> {
        if path.starts_with("/dead") {
            CALLS_TO_DEAD_MOUNTS.fetch_add(1, SeqCst);
            while SERVER_IS_GONE.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        Some([100.0; 5])
    }

    #[test]
    fn failure_01_dead_mounts_are_flagged_asked_once_and_return() {
        let table = b"a /before ext4 rw\nb /dead/local ext4 rw\nc /after ext4 rw\n\
                      d /dead/one nfs4 rw\ne /dead/two lustre rw\nf /alive nfs4 rw\n";
        let mounts: Arc<[Mount]> = super::super::mounts::parse(table, Path::new("/")).into();
        let mut filesystems =
            Filesystems::new(Pool::new("test"), blocking_statvfs, Skips::new("host"));
        for _ in 0..100 {
            let out = filesystems.read(&mounts);
            for mount in mounts.iter() {
                let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
                let dead = mount.mountpoint.starts_with("/dead");
                assert_eq!(out.get(f::FS_ERROR.name, &labels), Some(dead.into()), "{mount:?}");
                assert_eq!(out.get(f::FS_SIZE.name, &labels), (!dead).then_some(100.0));
            }
        }
        assert_eq!(CALLS_TO_DEAD_MOUNTS.load(SeqCst), 3);

        SERVER_IS_GONE.store(false, SeqCst);
        while filesystems.own.values_mut().any(Lane::is_busy) {
            std::thread::yield_now();
        }
        assert_eq!(filesystems.read(&mounts).count(f::FS_SIZE.name), 6);
        filesystems.read(&Arc::default());
        assert!(filesystems.own.is_empty());
    }
}
