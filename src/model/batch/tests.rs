use super::*;

const OURS: &str = "tcp://192.0.2.1:8786";
const THEIRS: &str = "tcp://192.0.2.2:8786";

fn job(scheduler: &str, name: &str, state: JobState, workers: u32) -> CondorJob {
    CondorJob {
        batch_name: name.into(),
        state,
        hold: (state == JobState::Held).then_some((34, "out_of_resources")),
        submitted_at: Some(100.0),
        requested: Amounts { memory_bytes: Some(1000.0), ..Amounts::default() },
        dask: Some(DaskJob { scheduler: scheduler.into(), workers }),
        ..CondorJob::default()
    }
}

fn exported(jobs: Option<Vec<CondorJob>>, workers: &[&str], limit: usize) -> Arc<Samples> {
    let worker = |name: &&str| DaskWorker {
        name: name.to_string(),
        memory_bytes: Some(10.0),
        connected_at: Some(107.0),
        ..DaskWorker::default()
    };
    let mut batch = Batch::default();
    batch.set_pool(Some(CondorPool { schedds: [("s".to_owned(), jobs)].into(), slots: None }));
    batch.set_dask(Some(DaskCluster {
        scheduler: OURS.into(),
        workers: workers.iter().map(worker).collect(),
        tasks: vec![],
    }));
    batch.export(limit)
}

fn funnel(out: &Samples, cluster: &str) -> [Option<f64>; 4] {
    ["queued", "held", "started", "connected"]
        .map(|state| out.get("swarmscope_dask_cluster_workers", &[cluster, state]))
}

#[test]
fn workers_join_only_their_own_clusters_jobs_also_with_several_to_a_job() {
    let jobs = vec![
        job(THEIRS, "C-0", JobState::Running, 1),
        job(OURS, "C-0", JobState::Running, 1),
        job(OURS, "C-1", JobState::Running, 2),
        job(OURS, "C-2", JobState::Idle, 2),
        job(OURS, "C-3", JobState::Held, 1),
        job(OURS, "C-4", JobState::Removed, 1),
    ];
    let out = exported(Some(jobs), &["C-0", "C-1-1", "started-by-hand"], 1000);
    assert_eq!(funnel(&out, OURS), [2.0, 1.0, 1.0, 2.0].map(Some));
    assert_eq!(funnel(&out, THEIRS), [Some(0.0), Some(0.0), Some(1.0), None]);
    assert_eq!(out.get("swarmscope_dask_cluster_requested_workers", &[OURS]), Some(6.0));
    assert_eq!(out.get("swarmscope_dask_cluster_memory_requested_bytes", &[OURS]), Some(1500.0));
    assert_eq!(
        out.get("swarmscope_dask_cluster_held_workers", &[OURS, "34", "out_of_resources"]),
        Some(1.0)
    );
    assert_eq!(out.get("swarmscope_dask_worker_connect_seconds", &["C-0"]), Some(7.0));
    assert_eq!(out.get("swarmscope_dask_workers", &[]), Some(3.0));
}

#[test]
fn a_scheduler_is_recognised_under_its_name_but_not_under_another_address() {
    let with_job_for = |scheduler| {
        funnel(
            &exported(Some(vec![job(scheduler, "C-0", JobState::Running, 1)]), &["C-0"], 1000),
            OURS,
        )[3]
    };
    assert_eq!(["tcp://login.lab:8786", THEIRS].map(with_job_for), [Some(1.0), Some(0.0)]);
}

#[test]
fn a_dead_schedd_does_not_look_like_an_empty_queue() {
    let (dead, empty) = (exported(None, &[], 1000), exported(Some(vec![]), &[], 1000));
    assert_eq!((dead.count("swarmscope_condor_jobs"), funnel(&dead, OURS)), (0, [None; 4]));
    assert_eq!((empty.count("swarmscope_condor_jobs"), funnel(&empty, OURS)), (3, [Some(0.0); 4]));
}

#[test]
fn owners_and_series_are_bounded() {
    let jobs = || {
        Some(
            (0..500)
                .map(|owner| CondorJob { owner: owner.to_string(), ..CondorJob::default() })
                .collect(),
        )
    };
    let out = exported(jobs(), &[], 50_000);
    assert_eq!(out.get("swarmscope_condor_jobs", &["idle", "(other)", "s"]), Some(400.0));
    let cut = exported(jobs(), &[], 20);
    assert_eq!(
        cut.get("swarmscope_batch_series_dropped", &[]),
        Some((out.len() - cut.len()) as f64)
    );
    assert_eq!(cut.len(), 21);
}
