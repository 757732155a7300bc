//! Reading the files of ranks, and `exec` around them. The interop tests have the real PyTorch.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::exporter::{Exporter, Finished, finish, rounds, swarmscope};
use crate::support::nvml::Nvml;
use crate::support::ranks::{COMPUTES, STEPS, WAITS, live_rank};
use crate::support::{eventually, fifo, fixture, text, write};

/// A shell line that writes the probe's note, to tell `exec` that `job` is its run.
pub const NOTE_RUN: &str = r#"cd "$SWARMSCOPE_RANKS_DIR"; own=.exec-$SWARMSCOPE_EXEC_ID; mkdir $own; echo job > $own/note"#;

pub fn why(folder: &Path, flags: &[&str]) -> Finished {
    finish(swarmscope(&["why", "--ranks.dir", text(folder)]).args(flags))
}

pub fn account(folder: &Path, flags: &[&str]) -> Value {
    let done = why(folder, &[flags, &["--format=json"]].concat());
    assert_eq!(done.status, 0, "{}", done.stderr);
    serde_json::from_str(&done.stdout).unwrap()
}

/// Two real jobs of three ranks on another machine, long ago. `slow` is the newer.
fn recorded() -> TempDir {
    let copy = tempdir().unwrap();
    for (run, time) in [("killed", 1_600_000_000), ("slow", 1_600_001_000)] {
        for name in (0..3).map(|rank| format!("{run}/rank-{rank}.bin")) {
            write(copy.path().join(&name), std::fs::read(fixture("ranks/v1").join(&name)).unwrap());
            let file = File::open(copy.path().join(&name)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(time)).unwrap();
        }
    }
    copy
}

/// These files stay as they are, because users have such files.
#[test]
fn files_of_format_1_give_their_answers() {
    let folder = recorded();
    let slow = account(folder.path(), &[]);
    let late = &slow["stragglers"][0];
    assert_eq!(
        json!([
            slow["run"],
            late["participant"],
            late["hostname"],
            late["causes"],
            slow["first_failure"]
        ]),
        json!(["slow", "1", "n1", ["data_loading"], null])
    );
    let finding = &slow["findings"][0];
    assert_eq!(
        json!([slow["verdict"], finding["cause"], finding["participants"]]),
        json!(["slow", "data_loading", ["1"]])
    );
    assert!((late["lag_seconds"].as_f64().unwrap() - 0.05).abs() < 0.002);
    let phases: Vec<_> = slow["phases"].as_object().unwrap().keys().collect();
    assert_eq!(
        phases,
        ["data", "forward", "backward", "optimizer", "checkpoint", "waiting", "other"]
    );
    let killed = account(folder.path(), &["--run=kil"]);
    assert_eq!(killed["first_failure"], json!({"participant": "1", "step": 40}));
    assert_eq!(account(&folder.path().join("killed"), &[]), killed);

    let flags = ["--ranks.dir", text(folder.path())];
    let steps = rounds(&[&flags[..], &["--run=slow"]].concat());
    assert_eq!((steps.len(), &steps[99]["round"]), (100, &json!(99)));
    let nodes = finish(swarmscope(&["nodes", "--format=csv"]).args(flags)).stdout;
    assert!(
        nodes.contains("\n1,slow,n1,completed,0.04") && nodes.contains("\n0,killed,n1,stopped"),
        "{nodes}"
    );
    let exporter = Exporter::start(swarmscope(&flags).arg("--ranks.all-machines"));
    exporter.wait_for("swarmscope_source_up source=ranks", 1.0).assert(
        "swarmscope_run_state run=slow state=completed 1
         swarmscope_run_state run=killed state=failed 1
         swarmscope_rank_steps_total run=slow rank=2 100
         swarmscope_rank_up run=slow rank=2 0",
    );
}

#[test]
fn a_torn_foreign_or_huge_file_costs_only_itself() {
    let folder = recorded();
    let (run, whole) = (folder.path().join("slow"), account(folder.path(), &[]));
    let sound = std::fs::read(run.join("rank-0.bin")).unwrap();
    write(run.join("rank-3.bin"), &sound[..3000]);
    write(run.join("rank-4.bin"), "rank,loss\n");
    write(run.join("rank-5.bin"), [&sound[..8], &[9], &sound[9..]].concat());
    File::create(run.join("rank-6.bin")).unwrap().set_len(1 << 40).unwrap();
    fifo(&run.join("rank-7.bin"));
    drop(live_rank(&run, 8, WAITS, json!({"world": 9})));
    write(run.join("machine-n1.json"), "{");
    assert_eq!(account(folder.path(), &[]), whole);
    let stderr = why(folder.path(), &[]).stderr;
    assert!(stderr.lines().count() == 1 && stderr.contains("rank-3.bin is damaged"), "{stderr}");

    // With one slot torn, the other is read.
    for at in [2048 + 30, 2048 + 24576 + 30] {
        write(run.join("rank-0.bin"), [&sound[..at], b"torn", &sound[at + 4..]].concat());
        assert_eq!(account(folder.path(), &[])["unmatched_participants"], 0);
    }
}

#[test]
fn a_folder_without_ranks_gets_the_remedy() {
    let folder = tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("missing")] {
        let done = why(path, &[]);
        assert!(done.status == 1 && done.stderr.contains("swarmscope exec"), "{}", done.stderr);
    }
    assert!(why(recorded().path(), &["--run=other"]).stderr.contains("one of: slow, killed"));
}

#[test]
fn an_exporter_follows_its_own_ranks_from_their_start_through_a_hang_to_their_end() {
    let folder = tempdir().unwrap();
    let (root, run) = (folder.path().join("later"), folder.path().join("later/job"));
    let exporter = Exporter::start(&mut swarmscope(&["--ranks.dir", text(&root)]));
    exporter.wait_for_log("no job has made");
    let waits = json!({"phase": "waiting", "idle": 70, "collectives": 9});
    let mut remote = waits.clone();
    (remote["hostname"], remote["boot_id"]) = (json!("elsewhere"), json!("other"));
    let stuck = json!({"idle": 70, "collectives": 8, "line": "a\"b.py:7 in main", "stack": ["a\"b.py:7 in main"]});
    let _remote = live_rank(&run, 2, WAITS, remote);
    let ranks = [live_rank(&run, 0, WAITS, waits), live_rank(&run, 1, COMPUTES, stuck)];
    let metrics = exporter.scrape_until(|metrics| metrics.count("swarmscope_rank_up") == 2);
    metrics.assert(
        "swarmscope_run_ranks 3
         swarmscope_run_state state=running 1
         swarmscope_rank_stalled_seconds rank=0 state=waiting 70
         swarmscope_rank_stalled_collectives rank=1 8
         swarmscope_rank_phase_seconds_total rank=1 phase=forward 2.4
         swarmscope_run_round 39
         swarmscope_round_value round=39 0.077
         swarmscope_participant_host_info participant=1 1",
    );
    assert_eq!(
        metrics.labels("swarmscope_rank_stalled_seconds state=stuck", "line"),
        ["a\"b.py:7 in main"]
    );
    let hang = &account(&root, &[])["hang"];
    assert_eq!(
        json!([hang["participants"], hang["step"], hang["stack"]]),
        json!([["1"], STEPS, ["a\"b.py:7 in main"]])
    );
    assert_eq!(account(&root, &["--ranks.hang-after=2m"])["hang"], Value::Null);

    drop(ranks);
    exporter.wait_for("swarmscope_run_state state=stopped", 1.0).assert(
        "swarmscope_rank_up rank=0 0
         swarmscope_rank_stalled_seconds absent",
    );
    std::fs::remove_dir_all(&run).unwrap();
    exporter.scrape_until(|metrics| metrics.count("swarmscope_run_info") == 0);
}

#[test]
fn exec_adds_the_evidence_and_the_energy_of_the_slow_ranks_own_gpu() {
    let nvml = Nvml::new(
        "count = 3\n[all]\nutil = 97\nenergy_mj = 0+500000/s\n[gpu 2]\nthrottle = 0x20\n",
    );
    let folder = tempdir().unwrap();
    let run = folder.path().join("job");
    let _ranks = [(WAITS, 1), (COMPUTES, 2), (WAITS, 0)]
        .into_iter()
        .zip(0..)
        .map(|((step, gpu), rank)| {
            let uuid = format!("GPU-fa4e0000-0000-4000-8000-00000000000{gpu}");
            live_rank(&run, rank, step, json!({"gpu": {"index": 0, "uuid": uuid}}))
        })
        .collect::<Vec<_>>();
    let script = format!(
        r#"{NOTE_RUN}; until grep -qs 'energy_joules":[1-9]' job/machine-*; do sleep 0.1; done"#
    );
    let flags =
        ["exec", "--why", "--ranks.dir", text(folder.path()), "--", "/bin/sh", "-c", &script];
    let told = finish(nvml.command(&flags).env("PATH", "/usr/bin:/bin")).stderr;
    let parts = [
        "(GPU 2) is slow in computing (forward)",
        "a GPU was slowed by heat",
        "3.00 GPU-hours",
        "GPUs drew",
    ];
    assert!(parts.iter().all(|part| told.contains(part)), "{told}");
    let causes = &account(folder.path(), &[])["stragglers"][0]["causes"];
    assert_eq!(*causes, json!(["compute", "gpu_thermal"]));
}

#[test]
fn exec_adds_the_evidence_and_the_energy_of_an_amd_gpu_and_of_a_jetson() {
    use crate::support::sysfs::{AMD_NODE, JETSON_ORIN, Sysfs};
    let hot = "[]\nclass/thermal/thermal_zone1/temp = 99500\nclass/hwmon/hwmon1/in1_label = GPU";
    let jetson = format!("{JETSON_ORIN}{hot}");
    for (tree, fast, slow) in
        [(AMD_NODE, "GPU-1111aaaa2222bbbb", "GPU-3333cccc4444dddd"), (&jetson, "", "")]
    {
        let (sysfs, folder) = (Sysfs::new(tree), tempdir().unwrap());
        let run = folder.path().join("job");
        let _ranks =
            [(0, WAITS, fast), (1, COMPUTES, slow), (2, WAITS, fast)].map(|(rank, step, uuid)| {
                live_rank(&run, rank, step, json!({"gpu": {"index": 0, "uuid": uuid}}))
            });
        let script = r#"cd "$SWARMSCOPE_RANKS_DIR"; mkdir ".exec-$SWARMSCOPE_EXEC_ID"; echo job > ".exec-$SWARMSCOPE_EXEC_ID/note"
            until grep -qs 'energy_joules":[1-9]' job/machine-*; do sleep 0.1; done"#;
        let flags = ["exec", "--why", "--ranks.dir", text(folder.path()), "/bin/sh", "-c", script];
        let told = finish(sysfs.command(&flags).env("PATH", "/usr/bin:/bin")).stderr;
        assert!(told.contains("GPUs drew"), "{told}");
        // The Jetson's ranks share its one GPU, so its heat tells none of them apart.
        assert!(slow.is_empty() || told.contains("a GPU was slowed by heat"), "{told}");
    }
}

#[test]
fn exec_says_when_the_probe_did_not_get_in_and_changes_nothing_else() {
    let folder = tempdir().unwrap();
    let script = r#"echo "$PYTHONPATH"; ls "${PYTHONPATH%:*}/sitecustomize.py" >/dev/null; exit 7"#;
    let run = |flags: &[&str]| {
        let mut command = swarmscope(&["exec", "--why"]);
        command.args(flags).args(["--", "/bin/sh", "-c", script]);
        finish(
            command
                .env("TMPDIR", folder.path())
                .env("PYTHONPATH", "own")
                .env("PATH", "/usr/bin:/bin"),
        )
    };
    let done = run(&[]);
    assert!(done.status == 7 && done.stdout.ends_with(":own\n"), "{}", done.stdout);
    assert!(
        done.stderr.lines().count() == 2 && done.stderr.contains("saw no PyTorch"),
        "{}",
        done.stderr
    );
    eventually(
        || "the folder to go".into(),
        || folder.path().read_dir().unwrap().next().is_none().then_some(()),
    );

    let done = run(&["--ranks.dir=/proc/nowhere"]);
    assert_eq!((done.status, &*done.stdout), (7, "own\n"));
    assert!(done.stderr.contains("The command runs without the probe"), "{}", done.stderr);
}

#[test]
fn probe_prints_lines_that_a_shell_can_take() {
    let folder = tempdir().unwrap();
    let odd = folder.path().join("it's $HOME");
    let lines = finish(&mut swarmscope(&["probe", "--ranks.dir", text(&odd)])).stdout;
    let check =
        r#"test -f "$PYTHONPATH/swarmscope_probe/__init__.py" && echo "$SWARMSCOPE_RANKS_DIR""#;
    let done = finish(std::process::Command::new("/bin/sh").args(["-c", &(lines + check)]));
    assert_eq!(done.stdout.trim_end(), text(&odd));
    finish(&mut swarmscope(&["probe"])).assert_refused(&["--ranks.dir"]);
}

#[test]
fn exec_waits_for_a_rank_on_another_machine_to_count_as_gone() {
    let folder = tempdir().unwrap();
    let run = folder.path().join("job");
    for rank in [0, 2] {
        live_rank(&run, rank, WAITS, json!({"ending": "abandoned"}));
    }
    let _killed = live_rank(&run, 1, WAITS, json!({"boot_id": "other", "interval": 0.5}));
    let script = format!("{NOTE_RUN}; exit 1");
    let flags =
        ["exec", "--why", "--ranks.dir", text(folder.path()), "--", "/bin/sh", "-c", &script];
    let told = finish(swarmscope(&flags).env("PATH", "/usr/bin:/bin")).stderr;
    assert!(told.contains("Rank 1 on") && told.contains("went first, in step 40"), "{told}");
}
