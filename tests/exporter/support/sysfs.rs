use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::exporter::{finish, swarmscope};
use super::write;

pub const AMD_NODE: &str = include_str!("../../rigs/amd.tree");
pub const JETSON_ORIN: &str = include_str!("../../rigs/jetson.tree");

/// A made-up `/sys`.
pub struct Sysfs(TempDir);

impl Sysfs {
    pub fn new(description: &str) -> Self {
        let sysfs = Self(tempfile::tempdir().unwrap());
        sysfs.set(description);
        sysfs
    }

    /// tests/rigs/amd.tree describes the format.
    pub fn set(&self, description: &str) {
        let mut folder = self.path("");
        for line in description.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                folder = self.path(name.trim_end_matches(']'));
            } else if let Some((link, target)) = line.split_once(" -> ") {
                std::fs::create_dir_all(folder.join(link).parent().unwrap()).unwrap();
                std::os::unix::fs::symlink(self.path(target), folder.join(link)).unwrap();
            } else if let Some((file, content)) = line.split_once(" = ") {
                let content = content.replace("\\n", "\n").replace("\\0", "\0");
                let end = if content.ends_with('\0') { "" } else { "\n" };
                write(folder.join(file), content + end);
            }
        }
    }

    pub fn path(&self, below: &str) -> PathBuf {
        self.0.path().join(below)
    }

    pub fn under(&self, mut command: Command) -> Command {
        command.env("SWARMSCOPE_PATH_SYSFS", self.0.path());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.under(swarmscope(args))
    }

    /// A shell script's output under `exec --gpus`, and the report's GPUs.
    pub fn exec(&self, mut command: Command, gpus: &str, script: &str) -> (String, Value) {
        let report = self.path("report.json");
        command.args(["exec", "--gpus", gpus, "--report"]).arg(&report);
        let done = finish(self.under(command).args(["--", "/bin/sh", "-c", script]));
        assert_eq!(done.status, 0, "{}", done.stderr);
        let mut report: Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
        (done.stdout, report["gpus"].take())
    }
}
