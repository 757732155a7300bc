//! The Manta source: its readings and their updates.

use rmpv::Value;
use tonic::Code;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::manager::wire::task_error::SplitId;
use crate::support::manager::wire::task_status::State::{Completed, Failed, Running};
use crate::support::manager::wire::{Node, Swarm, TaskError, node, swarm};
use crate::support::manager::{Manager, SWARM, at, pack};

fn node(id: &str, hostname: &str, cpus: i32) -> Node {
    let snapshot = node::Snapshot {
        cpu: Some(node::Cpu { usage_percent: if cpus > 0 { 50.0 } else { 0.0 }, count: cpus }),
        memory: Some(node::Memory { total_bytes: cpus as u64 * 100, used_bytes: cpus as u64 }),
        timestamp: at(0),
    };
    let platform = Some(node::Platform { hostname: hostname.into() });
    Node { node_id: id.into(), platform, snapshot: Some(snapshot), updated_at: at(10) }
}

#[test]
fn history_is_read_once_and_rounds_faster_than_polls_all_appear() {
    let manager = Manager::start(None);
    manager.world().report(0, "a", 4.0);
    let exporter = manager.exporter(&[]);
    for round in 1..200 {
        for (node, loss) in [("a", 1.0), ("b", 2.0)] {
            manager.world().report(round, node, loss * f64::from(round));
            manager.world().set_status(round, node, Completed, round.into());
        }
    }
    manager.wait_for_polls(3);
    let metrics = exporter.wait_for("swarmscope_round_reports round=199", 2.0);
    assert_eq!(metrics.count("swarmscope_round_value metric=loss"), 200);
    metrics.assert(
        "swarmscope_round_value round=0 4
         swarmscope_round_value round=100 150
         swarmscope_round_min_value round=100 100
         swarmscope_run_round 199
         swarmscope_run_round_duration_seconds 1
         swarmscope_participant_value participant=b 398",
    );
    assert_eq!(manager.world().calls_with("swarms/history"), 1);
}

#[test]
fn an_outage_withdraws_live_gauges_and_its_gap_is_filled() {
    let mut manager = Manager::start(None);
    manager.world().nodes.push(node("a", "gpu01", 8));
    manager.world().report(0, "a", 4.0);
    manager.world().write("metrics", 0, "b", b"\xc1".into());
    let exporter = manager.exporter(&[]);

    manager.stop();
    exporter.wait_for("swarmscope_source_up source=manta", 0.0).assert(
        "swarmscope_round_value round=0 4
         swarmscope_run_state absent
         swarmscope_participant_task absent
         swarmscope_participant_available absent
         swarmscope_participant_cpu_usage_ratio absent",
    );
    manager.world().report(1, "a", 3.0);
    manager.resume();
    exporter.wait_for("swarmscope_source_up source=manta", 1.0).assert(
        "swarmscope_round_value round=1 3
         swarmscope_round_reports round=0 1
         swarmscope_run_state state=running 1
         swarmscope_participant_task task=idle 1
         swarmscope_skipped_total reason=undecodable_result 1",
    );
    manager.world().report(2, "a", 2.0);
    exporter.wait_for("swarmscope_round_value round=2", 2.0);
}

#[test]
fn a_result_that_the_live_stream_missed_is_fetched_but_a_silent_task_is_not_chased() {
    let manager = Manager::start(None);
    manager.world().report(0, "a", 4.0);
    let exporter = manager.exporter(&[]);
    let deaf = std::mem::take(&mut manager.world().listeners);
    manager.world().report(1, "a", 3.0);
    manager.world().listeners = deaf;
    manager.world().set_status(1, "a", Completed, 10);
    exporter.wait_for("swarmscope_round_value round=1", 3.0);

    for round in 2..6 {
        manager.world().set_status(round, "a", Completed, 10 + i64::from(round));
        manager.wait_for_polls(1);
    }
    assert_eq!(manager.world().calls_with("swarms/history"), 3);
}

#[test]
fn a_manager_without_a_live_stream_is_polled() {
    let manager = Manager::start(None);
    manager.world().refusals.insert("swarms/live", Code::Unimplemented);
    let exporter = manager.exporter(&[]);
    manager.world().report(0, "a", 4.0);
    exporter.wait_for("swarmscope_round_value round=0", 4.0);
}

#[test]
fn awkward_payloads_cost_only_themselves() {
    let manager = Manager::start(None);
    {
        let mut world = manager.world();
        let split = pack(&[("loss", 1.0.into()), ("a", Value::Map(vec![("b".into(), 2.into())]))]);
        for (index, piece) in split.chunks(5).enumerate() {
            world.write("metrics", 0, "split", piece.into());
            world.report(0, "repeats", index as f64);
        }
        world.report(0, "repeats", 3.0);
        world.write(
            "metrics",
            0,
            "huge",
            pack(&[("loss", 9.into()), ("w", vec![0u8; 5 << 20].into())]),
        );
        world.write("metrics", 0, "cut", split[..7].into());
        world.write(
            "metrics",
            1,
            "odd",
            pack(&[("x\"\n\\", 1.into()), ("s", "text".into()), ("n", Value::Nil)]),
        );
        world.report(1, "diverged", f64::NAN);
        world.write(
            "train_metrics",
            1,
            "odd",
            pack(&[("loss", Value::Array(vec![5.into(), 6.into()]))]),
        );
    }
    let exporter = manager.exporter(&["--manta.tags=metrics,train_metrics"]);
    let metrics = exporter.scrape();
    metrics.assert(
        "swarmscope_round_value round=0 metric=loss 2
         swarmscope_round_value round=0 metric=a/b 2
         swarmscope_round_reports round=0 2
         swarmscope_run_value metric=loss NaN
         swarmscope_run_value metric=train_metrics/loss/1 6
         swarmscope_run_reports 2
         swarmscope_skipped_total reason=undecodable_result 1
         swarmscope_skipped_total reason=result_too_large 1",
    );
    assert_eq!(metrics.get("swarmscope_run_value metric=x\"\n\\"), Some(1.0));
    assert_eq!(metrics.count("swarmscope_run_value"), 5);
    assert_eq!(exporter.request("GET /api/v1/rounds", "").status, 409);
}

#[test]
fn weights_are_never_requested() {
    let manager = Manager::start(None);
    manager.world().tag_gigabytes =
        [("model_params".into(), 0.1), ("checkpoints".into(), 9.0)].into();
    let exporter = manager.exporter(&["--manta.tags", "metrics", "--manta.tags", "checkpoints"]);
    exporter.scrape().assert("swarmscope_skipped_total reason=tag_too_large 1");
    assert_eq!(exporter.request("GET /api/v1/rounds", "").status, 409);
    let world = manager.world();
    assert_eq!(
        ["model_params", "checkpoints", "history metrics"].map(|tag| world.calls_with(tag)),
        [0, 0, 1]
    );
}

#[test]
fn nodes_show_their_task_load_failures_and_errors() {
    let manager = Manager::start(None);
    {
        let mut world = manager.world();
        world.nodes =
            vec![node("a", "gpu01", 8), node("new", "gpu02", 0), node("gone", "gpu03", 8)];
        world.departed.push("gone".into());
        world.set_status(0, "a", Running, 1);
        world.set_status(0, "new", Failed, 2);
        world.set_status(0, "gone", Running, 1);
        let swarm_id = Some(SplitId { head: 10, tail: 11 });
        world.errors = [1, 500]
            .map(|time| TaskError { swarm_id, kind: 18, timestamp: at(time), ..Default::default() })
            .into();
    }
    let exporter = manager.exporter(&[]);
    manager.wait_for_polls(4);
    assert!(manager.world().calls_with("clusters/errors") > 1);
    exporter.scrape().assert(
        "swarmscope_participant_info participant=a hostname=gpu01 1
         swarmscope_participant_task participant=a task=worker 1
         swarmscope_participant_cpu_usage_ratio participant=a 0.5
         swarmscope_participant_memory_total_bytes participant=a 800
         swarmscope_participant_task participant=new task=idle 1
         swarmscope_participant_cpu_usage_ratio participant=new absent
         swarmscope_participant_available participant=gone 0
         swarmscope_participant_task participant=gone absent
         swarmscope_participant_cpus participant=gone absent
         swarmscope_run_task_failures_total task=worker 1
         swarmscope_run_errors_total kind=docker 2",
    );
}

#[test]
fn the_newest_finished_swarms_stay_with_their_reason_and_cost_no_further_call() {
    let manager = Manager::start(None);
    (0..300).for_each(|round| manager.world().report(round, "a", 1.0));
    let ended = |id: &str, reason: i32, time| {
        let state = swarm::State::Stopped.into();
        Swarm { swarm_id: id.into(), state, reason, last_stop: at(time), ..Swarm::default() }
    };
    manager
        .world()
        .swarms
        .extend([ended("older", 99, 1), ended("newer", swarm::Reason::NodeFailure.into(), 2)]);
    let exporter = manager.exporter(&["--manta.finished-swarms=2"]);
    exporter.scrape().assert(
        "swarmscope_run_state run=newer state=failed reason=node_failure 1
         swarmscope_run_state run=older state=stopped reason=unknown 1
         swarmscope_round_value round=299 absent",
    );

    manager.world().swarms[0] = ended(SWARM, swarm::Reason::Completed.into(), 3);
    exporter.wait_for("swarmscope_run_state state=completed", 1.0).assert(
        "swarmscope_round_value round=299 1
         swarmscope_run_info run=older absent",
    );
    manager.wait_for_polls(1);
    manager.world().calls.clear();
    manager.wait_for_polls(1);
    let world = manager.world();
    assert_eq!(world.calls_with("swarms/"), world.calls_with("swarms/list"));
}

#[test]
fn without_cluster_rights_the_rounds_and_tasks_still_show() {
    let manager = Manager::start(None);
    manager.world().refusals.insert("clusters/", Code::PermissionDenied);
    manager.world().report(0, "a", 4.0);
    manager.world().set_status(0, "a", Running, 1);
    let exporter = manager.exporter(&[]);
    exporter.scrape().assert(
        "swarmscope_run_value 4
         swarmscope_participant_task participant=a task=worker 1",
    );
    exporter.wait_for_log("cluster_viewer");
}

#[test]
fn the_demo_really_learns_and_has_a_slow_node() {
    let exporter = Exporter::start(&mut swarmscope(&["demo", "--no-collector.gpu"]));
    let metrics = exporter.wait_for("swarmscope_round_reports round=2", 4.0);
    let loss = |round| {
        metrics.get(&format!("swarmscope_round_value metric=val_loss round={round}")).unwrap()
    };
    assert!(loss(2) < loss(1) && loss(1) < loss(0));
    assert!(metrics.get("swarmscope_participant_lag_seconds participant=demo-node-3") > Some(0.5));
    assert!(metrics.labels("swarmscope_run_info", "name")[0].starts_with("demo: "));

    // With no source and no Prometheus, `why` asks the exporter.
    let why = |run| {
        finish(&mut swarmscope(&["why", "--run", run, "--web.listen-address", &exporter.address]))
    };
    let run = metrics.labels("swarmscope_run_info", "run")[0].to_string();
    let done = why(&*run);
    assert!(done.status == 0 && done.stdout.starts_with("Run demo: "), "{}", done.stderr);
    assert!(why("another").stderr.contains("another"));
    metrics.assert("swarmscope_participant_cpu_usage_ratio absent");
}
