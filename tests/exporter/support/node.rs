use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::exporter::Exporter;
use super::metrics::Metrics;
use super::nvml::Nvml;
use super::{text, write};

pub const SLURM: &str = "system.slice/slurmstepd.scope";
pub const STILL_GPUS: &str = "count = 4\n[all]\nutil = 0\nenergy_mj = 1000000\n";

/// A machine's `/`, with stand-in GPUs.
pub struct Node {
    pub root: TempDir,
    pub nvml: Nvml,
}

impl Node {
    pub fn new(gpus: &str) -> Self {
        let nvml = Nvml::new(&format!("{STILL_GPUS}{gpus}"));
        let node = Self { root: tempfile::tempdir().unwrap(), nvml };
        node.write("etc/passwd", "root:x:0:0::/:\nalice:x:1000:100::/:\nbob:x:1001:100::/:\n");
        node.write("proc/vmstat", "oom_kill 0\n");
        std::fs::create_dir_all(node.path("sys/fs/cgroup")).unwrap();
        node
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, content: &str) {
        write(self.path(path), content);
    }

    pub fn cgroup(&self, folder: &str, files: &[(&str, &str)]) {
        for (name, content) in files {
            self.write(&format!("sys/fs/cgroup/{folder}/{name}"), content);
        }
    }

    /// Puts a process into a cgroup of version 2.
    pub fn process(&self, pid: u32, uid: u32, folder: &str) {
        self.write(&format!("proc/{pid}/status"), &format!("Name:\tpython\nUid:\t{uid}\t{uid}\n"));
        self.write(&format!("proc/{pid}/cgroup"), &format!("0::/{folder}\n"));
        self.cgroup(folder, &[("cgroup.procs", &format!("{pid}\n"))]);
    }

    pub fn slurm_job(&self, number: u32, uid: u32) {
        self.process(number, uid, &format!("{SLURM}/job_{number}/step_0/user/task_0"));
    }

    /// Moves the folder away, so that no new one gets its inode.
    pub fn end(&self, folder: &str) {
        let away = tempfile::tempdir_in(self.root.path()).unwrap().keep();
        std::fs::rename(self.path(&format!("sys/fs/cgroup/{folder}")), away).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.nvml.command(args);
        command.arg("--no-collector.host");
        command.env_remove("SWARMSCOPE_NO_COLLECTOR_JOBS");
        for (flag, folder) in [("rootfs", ""), ("sysfs", "sys"), ("procfs", "proc")] {
            command.arg(format!("--path.{flag}={}", text(&self.path(folder))));
        }
        command
    }

    pub fn exporter(&self) -> Exporter {
        self.exporter_with(&[])
    }

    pub fn exporter_with(&self, args: &[&str]) -> Exporter {
        let exporter = Exporter::start(&mut self.command(args));
        exporter.wait_for("swarmscope_gpus_working", 4.0);
        exporter
    }
}

/// Waits for all of these at once. Each line is as for `Metrics::assert`, less `swarmscope_`.
#[track_caller]
pub fn expect(exporter: &Exporter, lines: &str) -> Metrics {
    exporter.scrape_until(|metrics| {
        lines.lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
            let (selector, value) = line.rsplit_once(' ').unwrap();
            metrics.get(&format!("swarmscope_{selector}")) == value.parse().ok()
        })
    })
}
