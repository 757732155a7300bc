//! The Linux back end, which reads `/proc` and `/sys` itself.

mod cgroup;
mod cpu;
mod disks;
mod filesystems;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod infiniband;
mod kernel_file;
mod mounts;
mod parse;
mod procfs;
mod sysfs;

use std::sync::Arc;

use self::filesystems::Filesystems;
use self::procfs::{ProcReading, Procfs};
use self::sysfs::Sysfs;
use crate::config::Paths;
use crate::metrics::{Samples, Skips};
use crate::model::hardware::Hardware;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;
use crate::supervisor::{LocalSource, READ_DEADLINE, SourceError};

pub struct LinuxHost {
    procfs: Worker<(), ProcReading>,
    /// Apart from the rest: a sysfs read can wait on a device's firmware.
    sysfs: Worker<(), Samples>,
    filesystems: Filesystems,
    paths: Paths,
    skips: Skips,
}

impl LinuxHost {
    pub fn new(paths: &Paths, skips: Skips) -> Self {
        let (for_procfs, for_sysfs) = (paths.clone(), paths.clone());
        let pool = Pool::new("host");
        Self {
            procfs: Worker::with_state(&pool, move || Procfs::new(&for_procfs), Procfs::read),
            sysfs: Worker::with_state(&pool, move || Sysfs::new(&for_sysfs), Sysfs::read),
            filesystems: Filesystems::new(pool, filesystems::statvfs, skips.clone()),
            paths: paths.clone(),
            skips,
        }
    }
}

impl LocalSource for LinuxHost {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        self.procfs.ask(());
        self.sysfs.ask(());
        let procfs = self.paths.procfs.display();
        let outcome = match self.procfs.answer(READ_DEADLINE) {
            Some(reading) => {
                out.push(reading.samples.into());
                out.push(self.filesystems.read(&reading.mounts).into());
                let nothing = || format!("{procfs} has no readable file; check --path.procfs");
                reading.found_a_file.then_some(()).ok_or_else(nothing)
            }
            None => Err(format!("a file in {procfs} does not answer; check the kernel's log")),
        };
        match self.sysfs.answer(READ_DEADLINE) {
            Some(samples) => out.push(samples.into()),
            None => self.skips.add(
                "sysfs_timeout",
                format_args!(
                    "a file in {} does not answer, so InfiniBand and cgroup series are left out \
                     until it does; check the kernel's log",
                    self.paths.sysfs.display()
                ),
            ),
        }
        super::summary::fill(out, hardware);
        outcome.map_err(SourceError::Failed)
    }
}
