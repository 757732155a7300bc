use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use super::exporter::{Exporter, swarmscope};
use super::write;

pub const BUSY_NODE: &str = include_str!("../../rigs/fake_nvml.state");

/// A stand-in `libnvidia-ml.so.1` with its own state file.
pub struct Nvml {
    build_folder: PathBuf,
    pub folder: TempDir,
}

impl Nvml {
    pub fn new(state: &str) -> Self {
        Self::built_with("FAKE_NVML_CURRENT_DRIVER", state)
    }

    pub fn built_with(variant: &str, state: &str) -> Self {
        let nvml = Self { build_folder: build(variant), folder: tempfile::tempdir().unwrap() };
        nvml.set(state);
        write(nvml.folder.path().join("kmsg"), "");
        nvml
    }

    pub fn set(&self, state: &str) {
        write(self.folder.path().join("state"), state);
    }

    /// Adds a line to the made-up kernel's log, which was written `age` seconds ago.
    pub fn log(&self, age: u64, text: &str) {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        let time = now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000;
        let line = format!("4,1,{},-;{text}\n", time.saturating_sub(age * 1_000_000));
        let file = std::fs::File::options().append(true).open(self.folder.path().join("kmsg"));
        std::io::Write::write_all(&mut file.unwrap(), line.as_bytes()).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = swarmscope(args);
        command
            .env("LD_LIBRARY_PATH", &self.build_folder)
            .env("FAKE_NVML_STATE", self.folder.path().join("state"))
            .env("SWARMSCOPE_PATH_KMSG", self.folder.path().join("kmsg"))
            .env("FAKE_NVML_LOG", self.folder.path().join("calls"));
        command
    }

    pub fn exporter(&self, args: &[&str]) -> Exporter {
        Exporter::start(&mut self.command(args))
    }

    /// How many logged calls, such as `nvmlDeviceGetPowerUsage 3`, contain `part`.
    pub fn calls(&self, part: &str) -> usize {
        let log = std::fs::read_to_string(self.folder.path().join("calls")).unwrap_or_default();
        log.lines().filter(|line| line.contains(part)).count()
    }
}

/// The folder holds only the versioned name, as a driver's install does.
fn build(variant: &str) -> PathBuf {
    static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(variant);
    let mut built = BUILT.lock().unwrap();
    if !built.iter().any(|name| name == variant) {
        std::fs::create_dir_all(&folder).unwrap();
        let draft = folder.join(format!("draft-{}", std::process::id()));
        let status = Command::new("cc")
            .args(["-shared", "-fPIC", "-pthread", &format!("-D{variant}"), "-o"])
            .args([&draft, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rigs/fake_nvml.c")])
            .status();
        assert!(status.unwrap().success());
        std::fs::rename(draft, folder.join("libnvidia-ml.so.1")).unwrap();
        built.push(variant.to_owned());
    }
    folder
}
