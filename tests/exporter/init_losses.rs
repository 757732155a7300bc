//! `init --force` loses no setting and no node, whatever goes wrong.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::exporter::{Finished, finish, swarmscope};
use crate::support::{append, text, write};

const SETTINGS: &str = "swarmscope.yml";
const NODES: &str = "prometheus/targets/nodes.yml";

/// A bundle with a setting, a node from a flag and a node added by hand.
struct Bundle(TempDir);

impl Bundle {
    fn new() -> Self {
        let bundle = Self(tempfile::tempdir().unwrap());
        let done = finish(&mut bundle.init(&["--sd.targets=gpu1", "--dask.address=localhost:1"]));
        assert_eq!(done.status, 0, "{}", done.stderr);
        append(&bundle.at(NODES), "    - by-hand:21900\n");
        bundle
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn init(&self, flags: &[&str]) -> Command {
        let mut command = swarmscope(&["init", "--force", text(self.0.path())]);
        command.args(flags);
        command
    }

    #[track_caller]
    fn assert_has(&self, path: &str, parts: &[&str]) {
        let content = read_to_string(self.at(path)).unwrap();
        assert!(parts.iter().all(|part| content.contains(part)), "{content}");
    }
}

/// The inode of everything below `folder`, with the size of each file.
fn listing(folder: &Path) -> BTreeMap<PathBuf, (u64, Option<u64>)> {
    let mut found = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let about = entry.metadata().unwrap();
        found.insert(entry.path(), (about.ino(), about.is_file().then_some(about.len())));
        if about.is_dir() {
            found.extend(listing(&entry.path()));
        }
    }
    found
}

/// Runs `init` where no file may grow past `blocks`, so that writes fail as on a full disk.
fn init_without_room(folder: &Path, blocks: u32, flags: &str) -> Finished {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" init \"$1\" {flags}");
    let program = env!("CARGO_BIN_EXE_swarmscope");
    finish(Command::new("/bin/sh").env_clear().args(["-c", &script, program, text(folder)]))
}

#[test]
fn a_full_disk_changes_nothing_and_the_next_try_keeps_everything() {
    let bundle = Bundle::new();
    // With one block, the small files fit and a later one does not.
    append(&bundle.at("docker-compose.yml"), "# mine\n");
    let before = listing(bundle.0.path());
    for blocks in [0, 1] {
        init_without_room(bundle.0.path(), blocks, "--force --sd.targets=gpu2")
            .assert_refused(&["cannot write", "nothing was changed"]);
        assert_eq!(listing(bundle.0.path()), before);
    }
    assert_eq!(finish(&mut bundle.init(&["--sd.targets=gpu2"])).status, 0);
    bundle.assert_has(SETTINGS, &["localhost:1", "gpu1", "gpu2"]);
    bundle.assert_has(NODES, &["gpu1", "by-hand", "gpu2"]);

    let empty = tempfile::tempdir().unwrap();
    init_without_room(&empty.path().join("new"), 1000, "").assert_refused(&["cannot write"]);
    assert_eq!(listing(empty.path()), BTreeMap::new());
}

#[test]
fn settings_or_nodes_that_cannot_be_carried_over_are_refused() {
    let bundle = Bundle::new();
    for (path, broken, cause) in [
        (SETTINGS, "dask: {adress: localhost}", "adress"),
        (SETTINGS, "sd: [", "line"),
        (SETTINGS, "", "is empty"),
        (NODES, "- target: [by-hand]", "targets"),
        (NODES, "- targets: [by-hand", "line"),
        (NODES, "[{targets: [by-hand]}]", "gpu2"),
        (NODES, "", "is empty"),
    ] {
        let good = read_to_string(bundle.at(path)).unwrap();
        write(bundle.at(path), broken);
        let before = listing(bundle.0.path());
        finish(&mut bundle.init(&["--sd.targets=gpu2"])).assert_refused(&[path, cause]);
        assert_eq!(listing(bundle.0.path()), before);
        write(bundle.at(path), good);
    }
}

#[test]
fn another_settings_file_a_variable_or_deleted_settings_cost_nothing_else() {
    let bundle = Bundle::new();
    let other = bundle.at("other.yml");
    write(&other, "limits: {series: 7}\nsd: {targets: gpu2}");
    assert_eq!(finish(&mut bundle.init(&["--config.file", text(&other)])).status, 0);
    assert_eq!(finish(bundle.init(&[]).env("SWARMSCOPE_SD_TARGETS", "gpu3")).status, 0);
    bundle.assert_has(SETTINGS, &["localhost:1", "series: 7", "gpu1", "gpu2", "gpu3"]);

    std::fs::remove_file(bundle.at(SETTINGS)).unwrap();
    assert_eq!(finish(&mut bundle.init(&[])).status, 0);
    bundle.assert_has(NODES, &["gpu1", "by-hand", "gpu3"]);
}

#[test]
fn each_command_that_starts_prometheus_keeps_its_data_out_of_the_systems_database() {
    let bundle = Bundle::new();
    let mut texts = vec![finish(&mut bundle.init(&[])).stdout];
    let files = listing(&bundle.at("prometheus")).into_keys().filter(|path| path.is_file());
    texts.extend(files.map(|path| read_to_string(path).unwrap()));
    let lines = texts.iter().flat_map(|text| text.lines());
    let commands: Vec<_> =
        lines.filter(|line| line.contains("--config.file=prometheus/")).collect();
    assert_eq!(commands.len(), 6, "{commands:#?}");
    for command in commands {
        let storage = match command {
            _ if command.contains("--agent") => "--storage.agent.path=data",
            _ if command.contains("alertmanager") => "--storage.path=data",
            _ => "--storage.tsdb.path=data",
        };
        assert!(
            command.contains(storage) && command.contains("--web.listen-address="),
            "{command}"
        );
    }
}
