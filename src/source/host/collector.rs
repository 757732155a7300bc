//! The interface of a host collector, and the settings that it is given.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::fault::ReadError;
use super::kernel_file::{KernelFile, Reader, SharedFile};
use crate::config::{CollectorOptions, HostConfig, Paths};
use crate::metrics::{Samples, Skips};
use crate::model::hardware::Hardware;

/// Reads one part of the host, such as its memory. It runs on a worker thread, so it may block.
pub trait Collector: Send {
    /// Adds the collector's series. If it fails midway, the series added so far are still served.
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError>;

    /// Copies the main figures of the last successful reading into `Hardware`. Must not block.
    fn fill(&self, _: &mut Hardware) {}

    /// Adds series that depend on those of the collectors before it. It must not block.
    fn complete(&mut self, _others: &[Arc<Samples>], _: &mut Samples) {}

    /// Warnings for `check` about what the collector left out without failing.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Makes a collector from a `read` function alone.
pub fn from_fn(
    read: impl FnMut(&mut Reader, &mut Samples) -> Result<(), ReadError> + Send + 'static,
) -> Box<dyn Collector> {
    Box::new(FromFn(read))
}

struct FromFn<F>(F);

impl<F: FnMut(&mut Reader, &mut Samples) -> Result<(), ReadError> + Send> Collector for FromFn<F> {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.0(reader, out)
    }
}

/// Makes a collector, at its first reading.
pub type Open = fn(&CollectorSetup, &mut Reader) -> Box<dyn Collector>;

/// A line in the table of collectors.
pub struct CollectorSpec {
    pub name: &'static str,
    pub need: Need,
    pub when: When,
    pub open: Open,
    #[cfg(test)]
    pub families: &'static [&'static crate::metrics::Family],
}

/// What it means when a collector's file is missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// `check` fails. If all core collectors fail, the host source is down.
    Core,
    /// A warning: Linux has the file, but a sandbox may hide it.
    Expected,
    /// No warning, because many machines lack the file, unless it was there before.
    Optional,
    /// Like `Optional`, but without `node_scrape_` series: node_exporter has no such separate collector.
    Extra,
}

/// When a collector is read.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Scrape,
    /// At a scrape, but only once a cycle, because its values change slowly.
    Seldom,
    /// On the background thread, because the files query a device or are many.
    Background,
}

/// The settings and shared state that collectors are created with.
pub struct CollectorSetup {
    pub paths: Paths,
    pub options: Arc<CollectorOptions>,
    pub skips: Skips,
    shared_files: Mutex<HashMap<&'static str, SharedFile>>,
}

impl CollectorSetup {
    pub fn new(config: &HostConfig, skips: Skips) -> Self {
        Self {
            paths: config.paths.clone(),
            options: config.options.clone().into(),
            skips,
            shared_files: Mutex::default(),
        }
    }

    /// Whether `/proc` and `/sys` are the kernel's own, going by their paths. A copy may change in any way.
    pub fn is_the_kernels(&self) -> bool {
        let is_usual =
            |path: &Path, name| ["/", "/host"].iter().any(|top| path == Path::new(top).join(name));
        is_usual(&self.paths.procfs, "proc") && is_usual(&self.paths.sysfs, "sys")
    }

    /// A file in `/proc` that several collectors parse, and that is read once for them all.
    pub fn shared_proc_file(&self, name: &'static str) -> SharedFile {
        self.share(name, self.proc_record(name))
    }

    pub fn shared_net_file(&self, name: &'static str) -> SharedFile {
        self.share(name, KernelFile::single_record(self.net_file(name)))
    }

    fn share(&self, name: &'static str, file: KernelFile) -> SharedFile {
        self.shared_files.lock().entry(name).or_insert_with(|| SharedFile::new(file)).clone()
    }

    /// A file in `/proc` that the kernel writes in one piece.
    pub fn proc_record(&self, name: &str) -> KernelFile {
        KernelFile::single_record(self.paths.procfs.join(name))
    }

    /// A file in `/proc/net`. That shows the reader's own network namespace, so a container reads PID 1's.
    pub fn net_file(&self, name: &str) -> PathBuf {
        let root = &self.paths.procfs;
        let through_init = root != Path::new("/proc") && File::open(root.join("1/net")).is_ok();
        root.join(if through_init { "1/net" } else { "net" }).join(name)
    }
}

impl KernelFile {
    /// Makes a collector for this file, given a parser that keeps no state between readings.
    pub fn parsed_by(mut self, parse: fn(&str, &mut Samples)) -> Box<dyn Collector> {
        from_fn(move |reader, out| reader.text(&mut self).map(|text| parse(&text, out)))
    }
}

/// Runs one collector once on these files, which stand for both `/proc` and `/sys`.
#[cfg(test)]
pub fn read_tree(open: Open, files: &[(&str, &str)]) -> (Samples, Hardware) {
    let root = tempfile::tempdir().unwrap();
    crate::testing::write_tree(root.path(), files);
    let paths = Paths { procfs: root.path().into(), sysfs: root.path().into(), ..Paths::default() };
    let (mut out, mut hardware, place) = Default::default();
    let mut reader = Reader::new(&place, std::time::Instant::now());
    let config = HostConfig { paths, ..HostConfig::default() };
    let mut collector = open(&CollectorSetup::new(&config, Skips::new("host")), &mut reader);
    collector.read(&mut reader, &mut out).unwrap();
    collector.fill(&mut hardware);
    (out, hardware)
}
