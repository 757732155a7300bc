//! Endless change around one exporter, and sudden death. `SOAK_CYCLES` makes the soak longer.

use std::time::Duration;

use rustix::process::Signal;

use crate::discovery::targets;
use crate::support::exporter::Exporter;
use crate::support::manager::wire::task_status::State::Completed;
use crate::support::manager::wire::{Node, Swarm, node, swarm};
use crate::support::manager::{Manager, TOKEN, at};
use crate::support::nvml::Nvml;
use crate::support::{text, write};

/// Ends the current run, and plays another on participants that are all new.
fn play_run(manager: &Manager, cycle: usize) -> String {
    let (mut world, id, time) = (manager.world(), format!("run{cycle}"), cycle as i64);
    let ended = Swarm {
        state: swarm::State::Stopped.into(),
        last_stop: at(time),
        ..world.swarms[0].clone()
    };
    let started = Swarm {
        swarm_id: id.clone(),
        last_start: at(time),
        iteration: 0,
        ..world.swarms[0].clone()
    };
    (world.swarms, world.current) = (vec![started, ended], id.clone());
    (world.statuses, world.results, world.nodes, world.calls, world.listeners) = Default::default();
    for number in 0..30 {
        let name = format!("n{cycle}-{number}");
        for round in 0..20 {
            world.report(round, &name, f64::from(round).sin() + number as f64);
            world.set_status(round, &name, Completed, i64::from(round) * 100 + number);
        }
        let platform = Some(node::Platform { hostname: name.clone() });
        world.nodes.push(Node { node_id: name, platform, ..Node::default() });
    }
    id
}

#[test]
fn memory_threads_descriptors_and_series_level_off_under_churn() {
    let cycles = std::env::var("SOAK_CYCLES").map_or(15, |count| count.parse().unwrap());
    let (mut manager, nvml) = (Manager::start(None), Nvml::new("count = 4"));
    let (procfs, address) = (nvml.folder.path(), format!("localhost:{}", manager.port));
    let mut command = nvml.command(&["--manta.address", &address, "--path.procfs", text(procfs)]);
    command.args(["--sd.nodes-from=manta", "--sd.file", text(&procfs.join("targets.json"))]);
    let exporter = Exporter::start(command.env("MANTA_TOKEN", TOKEN).env_remove("FAKE_NVML_LOG"));
    let mut levels = Vec::new();
    for cycle in 0..cycles {
        if cycle % 3 == 0 {
            manager.stop();
            manager.resume();
        }
        let run = play_run(&manager, cycle);
        let mounts: String =
            (0..8).map(|at| format!("server:/{cycle} /gone/{cycle}-{at} nfs4 rw\n")).collect();
        write(procfs.join("1/mounts"), mounts);
        exporter.signal(Signal::USR1);
        exporter.wait_for("swarmscope_gpu_driver_status status=released", 1.0);
        nvml.set(&format!("count = 4\n[all]\nprocs = {0}1:5, {0}2:5\n", 900_000 + cycle));
        exporter.signal(Signal::USR2);
        let metrics = exporter.scrape_until(|metrics| {
            metrics.get(&format!("swarmscope_run_round run={run}")) == Some(19.0)
                && metrics.count(&format!("swarmscope_participant_info hostname=n{cycle}-0")) == 1
                && metrics.count("swarmscope_gpu_process_memory_bytes") == 8
        });
        let [threads, descriptors] = ["task", "fd"].map(|folder| exporter.count(folder));
        levels.push([exporter.heap_kib() as usize, threads, descriptors, metrics.series.len()]);
    }
    let thirds: Vec<_> = levels.chunks(cycles.div_ceil(3)).collect();
    // The lowest of each third, because a reading may catch a thread or a file that is on its way out.
    for (at, (name, slack)) in
        [("KiB", 768), ("threads", 1), ("descriptors", 1), ("series", 9)].into_iter().enumerate()
    {
        let [middle, last] =
            [1, 2].map(|third| thirds[third].iter().map(|level| level[at]).min().unwrap());
        println!("{name}: {middle} in the middle third, {last} in the last");
        assert!(last <= middle + slack, "{name}: {levels:?}");
    }
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_file_and_a_restart_gives_the_same_curves() {
    let (manager, folder) = (Manager::start(None), tempfile::tempdir().unwrap());
    (0..700).for_each(|round| manager.world().report(round, "a", f64::from(round).sin()));
    let (file, draft) =
        (folder.path().join("targets.json"), folder.path().join(".targets.json.tmp"));
    let start = |count: usize| {
        let mut command =
            manager.command(&[&format!("--sd.targets=n[1-{count}]"), "--sd.file", text(&file)]);
        Exporter::start(command.env("MANTA_TOKEN", TOKEN))
    };
    let curves = |exporter: Exporter| {
        exporter.wait_for("swarmscope_source_up source=discovery", 1.0);
        let mut series = exporter.wait_for("swarmscope_run_round", 699.0).series;
        series.retain(|(name, ..)| name.starts_with("swarmscope_round_"));
        series
    };
    let first = curves(start(5000));
    let (mut random, mut whole) = (fastrand::Rng::with_seed(21900), 5000);
    for count in 5001..5025 {
        let listed = || targets(&std::fs::read(&file).unwrap(), "swarmscope").len();
        let length = file.metadata().unwrap().len();
        let exporter = start(count);
        // Wait for the write to begin, since a random moment would seldom hit it.
        while !draft.exists() && file.metadata().unwrap().len() == length {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(random.u64(..500)));
        drop(exporter);
        assert!([whole, count].contains(&listed()));
        whole = listed();
    }
    assert!(first.len() > 256 && curves(start(5000)) == first);
}
