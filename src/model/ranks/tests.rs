//! The judges, on simulated jobs.

use std::sync::Arc;

use super::evidence::Evidence;
use super::evidence::bottleneck::SeenOn;
use super::remarks::Remark;
use super::*;
use crate::model::finding::Verdict;

const HANG_AFTER: f64 = 60.0;

/// A synchronous job: `extra` gives a rank's delay in a step, and everybody waits for the last.
fn simulated(
    world: u32,
    steps: u64,
    mut extra: impl FnMut(u32, u64) -> Option<(Phase, f64)>,
) -> Job {
    let mut rows = vec![Vec::<StepRow>::new(); world as usize];
    for step in 0..steps {
        let work = (0..world).map(|rank| {
            let mut own = Phases([0.002, 0.008, 0.01, 0.001, 0.0, 0.0, 0.001, 0.0]);
            extra(rank, step).inspect(|&(phase, seconds)| own.0[phase as usize] += seconds);
            own
        });
        let work: Vec<_> = work.collect();
        let length = work.iter().map(Phases::total).fold(0.0, f64::max) + 0.003;
        for (mut own, rows) in work.into_iter().zip(&mut rows) {
            own.0[Phase::Waiting as usize] += length - own.total();
            rows.push(StepRow {
                steps: step + 1,
                totals: own + rows.last().map_or(Phases::default(), |row| row.totals),
                ..StepRow::default()
            });
        }
    }
    let rank = |(rank, mut rows): (u32, Vec<StepRow>)| {
        let totals = rows.last().map_or(Phases::default(), |row| row.totals);
        let stride = (steps / 60).next_power_of_two().max(16);
        rows.retain(|row| row.steps + 128 >= steps || row.steps <= 4 || row.steps % stride == 0);
        Rank {
            identity: RankIdentity { rank, world, interval: 0.5, ..RankIdentity::default() }.into(),
            status: RankStatus { steps, totals, seconds: totals.total(), ..RankStatus::default() }
                .into(),
            rows: rows.into(),
            ..Rank::default()
        }
    };
    Job::new("run".into(), (0..).zip(rows).map(rank).collect(), Vec::new())
}

fn healthy(world: u32) -> Job {
    simulated(world, 40, |_, _| None)
}

fn status(job: &mut Job, rank: usize) -> &mut RankStatus {
    Arc::make_mut(&mut job.ranks[rank].status)
}

fn found(job: Job) -> Evidence {
    job.judge(HANG_AFTER).evidence
}

/// Each finding's cause and participants.
fn causes(job: Job) -> Vec<String> {
    let findings = job.judge(HANG_AFTER).findings.into_iter();
    findings.map(|one| [vec![one.cause], one.participants].concat().join(" ")).collect()
}

fn named(job: Job) -> Vec<(u32, Vec<Work>)> {
    let mut named: Vec<_> =
        found(job).late.into_iter().map(|late| (late.rank, late.kinds)).collect();
    named.sort_by_key(|(rank, _)| *rank);
    named
}

#[test]
fn the_late_rank_is_named_with_its_phase_and_its_lag() {
    for (phase, cause) in [
        (Phase::Data, Work::DataLoading),
        (Phase::Forward, Work::Compute),
        (Phase::Backward, Work::Compute),
        (Phase::Other, Work::OtherCode),
    ] {
        for (world, steps) in [(2, 10), (3, 100), (8, 20_000)] {
            let findings =
                found(simulated(world, steps, |rank, _| (rank == 1).then_some((phase, 0.05))));
            let [late] = &findings.late[..] else { panic!("{:?}", findings.late) };
            assert_eq!(
                (late.rank, &late.kinds[..], late.phase, &late.steps),
                (1, &[cause][..], phase, &None)
            );
            assert!((late.lag_seconds - 0.05).abs() < 1e-6 && findings.bottlenecks.is_empty());
            assert!((findings.pace.unwrap().phases[Phase::Waiting] - 0.053).abs() < 1e-6);
        }
    }
}

#[test]
fn half_of_the_ranks_can_be_slow() {
    let slow = named(simulated(4, 50, |rank, _| (rank >= 2).then_some((Phase::Data, 0.05))));
    assert_eq!(slow, [2, 3].map(|rank| (rank, vec![Work::DataLoading])));
}

#[test]
fn a_fault_that_begins_or_ends_is_measured_over_its_own_steps() {
    for (total, faulty, has_recovered) in
        [(100, 80..100, false), (100, 20..60, true), (50_000, 49_950..50_000, false)]
    {
        let job = simulated(3, total, |rank, step| {
            (rank == 2 && faulty.contains(&step)).then_some((Phase::Data, 0.05))
        });
        let late = found(job).late.remove(0);
        assert_eq!((late.rank, late.steps, late.has_recovered), (2, Some(faulty), has_recovered));
        assert!((late.lag_seconds - 0.05).abs() < 1e-6);
    }
}

#[test]
fn rare_saves_count_by_their_sum() {
    for (steps, every, seconds) in [(100, 10, 0.02), (10_000, 1000, 5.0)] {
        let saves =
            |rank, step| (rank == 0 && step % every == 0).then_some((Phase::Checkpoint, seconds));
        assert_eq!(named(simulated(3, steps, saves)), [(0, vec![Work::Checkpoint])]);
    }
}

#[test]
fn what_holds_all_ranks_back_is_no_straggler() {
    for world in [1, 4] {
        let findings = found(simulated(world, 50, |_, _| Some((Phase::Data, 0.05))));
        assert_eq!((findings.bottlenecks[0].work, findings.late.len()), (Work::DataLoading, 0));
    }
    let one_loads = |rank, _| Some((Phase::Data, if rank == 0 { 0.05 } else { -0.002 }));
    let findings = found(simulated(3, 50, one_loads));
    assert_eq!((&findings.bottlenecks[0].seen, findings.late.len()), (&SeenOn::OnLoader(0), 0));
}

#[test]
fn work_that_passes_after_the_first_steps_is_at_no_time_a_bottleneck() {
    for steps in 1..40 {
        let fills_cache = |_, step| (step < 9).then_some((Phase::Other, 0.2));
        let verdict = simulated(2, steps, fills_cache).judge(HANG_AFTER).verdict;
        assert!(matches!(verdict, Verdict::Unknown | Verdict::Healthy), "{steps}: {verdict:?}");
    }
    let lasting = |steps| simulated(2, steps, |_, _| Some((Phase::Data, 0.05)));
    assert_eq!(lasting(14).judge(HANG_AFTER).verdict, Verdict::Unknown);
    assert_eq!(causes(lasting(15)), ["data_loading"]);
    let mut ended = lasting(10);
    ended.ranks.iter_mut().for_each(|rank| rank.life = Life::Ended(RankEnding::Exited));
    assert_eq!(causes(ended), ["data_loading"]);
}

#[test]
fn the_slowest_of_equally_slow_workers_is_no_straggler() {
    let with_others_at = |seconds: f64| {
        let mut job = simulated(3, 50, |rank, _| (rank == 1).then_some((Phase::Data, 0.075)));
        for (rank, each) in [seconds, 0.1, seconds].into_iter().enumerate() {
            status(&mut job, rank).worker_seconds = 50.0 * each;
        }
        job
    };
    let findings = found(with_others_at(0.095));
    assert_eq!((findings.bottlenecks[0].work, findings.late.len()), (Work::DataLoading, 0));
    assert_eq!(named(with_others_at(0.02)), [(1, vec![Work::DataLoading])]);
}

#[test]
fn a_crowded_warm_up_excuses_nothing_later() {
    let mut job = simulated(2, 40, |rank, _| (rank == 1).then_some((Phase::Forward, 0.05)));
    let own = status(&mut job, 1);
    (own.warm_up_seconds, own.warm_up_cpu_wait) = (60.0, 45.0);
    (own.seconds, own.cpu_wait) = (own.seconds + 60.0, 45.0);
    assert_eq!(named(job), [(1, vec![Work::Compute])]);
}

#[test]
fn no_rank_is_accused_of_what_is_by_design_or_by_chance() {
    let only_remarks = |job| {
        let findings = found(job);
        assert!(findings.late.is_empty() && findings.bottlenecks.is_empty(), "{:?}", findings.late);
        findings.remarks
    };
    let warm_up = |rank, step| (rank == 1 && step < 3).then_some((Phase::Forward, 20.0));
    assert_eq!(only_remarks(simulated(3, 50, warm_up)), []);
    assert_eq!(
        only_remarks(simulated(2, 8, |rank, _| Some((Phase::Data, rank.into())))),
        [Remark::TooEarly]
    );
    let turns = |rank, step| (u64::from(rank) == step % 3).then_some((Phase::Forward, 0.05));
    assert_eq!(causes(simulated(3, 90, turns)), ["uneven_batches"]);
    let once = |rank, step| (rank == 1 && step == 20).then_some((Phase::Data, 30.0));
    assert!(matches!(only_remarks(simulated(3, 50, once))[..], [Remark::OnePause { rank: 1, .. }]));
    let evaluates = |rank, step| (rank == 0 && step % 5 == 0).then_some((Phase::Evaluation, 0.5));
    assert!(matches!(
        only_remarks(simulated(2, 50, evaluates))[..],
        [Remark::EvaluatesAlone { rank: 0, .. }]
    ));

    let slow = || simulated(3, 50, |rank, _| (rank == 1).then_some((Phase::Forward, 0.01)));
    let (mut crowded, mut pipeline) = (slow(), slow());
    status(&mut crowded, 1).cpu_wait = 0.5;
    assert_eq!(only_remarks(crowded), [Remark::LateWithCpuWait { rank: 1 }]);
    status(&mut pipeline, 0).transfers = 100;
    assert_eq!(causes(pipeline), ["pipeline_stage 1"]);
    let mut crowded_pipeline = slow();
    status(&mut crowded_pipeline, 0).transfers = 100;
    status(&mut crowded_pipeline, 1).cpu_wait = 0.5;
    let remarks = only_remarks(crowded_pipeline);
    assert!(
        matches!(&remarks[..], [Remark::CauseWithCpuWait { cause, .. }] if cause == "pipeline_stage"),
        "{remarks:?}"
    );
    let mut half =
        simulated(4, 50, |rank, _| Some((Phase::Forward, [0.0, 0.05, 0.2, 0.0][rank as usize])));
    half.ranks.truncate(2);
    assert_eq!(
        only_remarks(half),
        [Remark::LateOnlyHere { rank: 1 }, Remark::MissingRanks { present: 2, world: 4 }]
    );
}

#[test]
fn batches_of_any_spread_accuse_nobody() {
    let mut random = fastrand::Rng::with_seed(21901);
    for case in 0..400 {
        let (chance, seconds) = ([0.05, 0.1, 0.25, 0.5][case % 4], 0.02 + 0.1 * random.f64());
        let long_batch = |_, _| (random.f64() < chance).then_some((Phase::Forward, seconds));
        let found = causes(simulated(2 + case as u32 % 3, 40 + case as u64, long_batch));
        assert!(found.iter().all(|one| one == "uneven_batches"), "case {case}: {found:?}");
    }
}

#[test]
fn most_ranks_can_be_slow_and_by_different_amounts() {
    let by_rank = |extra: &[f64]| {
        causes(simulated(extra.len() as u32, 50, |rank, _| {
            Some((Phase::Forward, extra[rank as usize]))
        }))
    };
    assert_eq!(by_rank(&[0.0, 0.02, 0.05]), ["compute 1 2"]);
    assert_eq!(by_rank(&[0.05, 0.05, 0.0, 0.05]), ["compute 0 1 3"]);
}

#[test]
fn costs_that_each_stay_below_their_bar_do_not_add_up_to_healthy() {
    let mut job = healthy(2);
    for rank in &mut job.ranks {
        let step = [0.018, 0.01, 0.01, 0.0, 0.018, 0.025, 0.019, 0.0];
        let scaled = |row: &StepRow| StepRow {
            totals: Phases(step.map(|own| own * row.steps as f64)),
            ..*row
        };
        rank.rows = rank.rows.iter().map(scaled).collect();
    }
    let judged = job.judge(HANG_AFTER);
    assert_eq!((judged.verdict, judged.findings.len()), (Verdict::Unknown, 0));
}

#[test]
fn the_first_nan_is_nobodys_until_every_rank_has_reported_its_step() {
    let mut job = healthy(2);
    status(&mut job, 0).non_finite = Some(status::NonFinite { first: 39, last: 39, count: 1 });
    assert_eq!(causes(job.clone()), ["non_finite_loss 0"]);
    job.ranks[1].rows = job.ranks[1].rows[..35].into();
    assert_eq!(causes(job), ["non_finite_loss"]);
}

#[test]
fn a_bottleneck_that_crowding_may_explain_leaves_the_verdict_open() {
    let mut job = simulated(2, 50, |_, _| Some((Phase::Data, 0.006)));
    assert_eq!(causes(job.clone()), ["data_loading"]);
    for rank in 0..2 {
        status(&mut job, rank).cpu_wait = 0.3 * job.ranks[rank].status.seconds;
    }
    assert_eq!(job.judge(HANG_AFTER).verdict, Verdict::Unknown);
}

#[test]
fn jitter_accuses_nobody() {
    let mut random = fastrand::Rng::with_seed(21900);
    for case in 0..300 {
        let jitter = |_, _| Some((Phase::Forward, 0.003 * -random.f64().ln()));
        assert_eq!(named(simulated(2 + case % 3, 20 + u64::from(case), jitter)), [], "case {case}");
    }
}

/// Each rank has stood still in its phase, having begun this many collectives.
fn stalled(idle: f64, ranks: &[(Phase, u64)]) -> Job {
    let mut job = healthy(ranks.len() as u32);
    for (at, &(phase, begun)) in ranks.iter().enumerate() {
        let status = status(&mut job, at);
        (status.idle, status.phase, status.collectives) = (idle, phase, Some(begun));
        status.place.stack = vec![phase.label().to_owned()];
    }
    job
}

fn hung(job: Job) -> Option<Vec<u32>> {
    found(job).hang.map(|hang| hang.ranks)
}

const WAITS: (Phase, u64) = (Phase::Waiting, 26);

#[test]
fn a_hang_names_the_rank_that_did_not_arrive_or_nobody() {
    assert_eq!(hung(stalled(61.0, &[WAITS, (Phase::Other, 25), WAITS])), Some(vec![1]));
    assert_eq!(hung(stalled(61.0, &[(Phase::Data, 0)])), Some(vec![0]));
    // As on NCCL, where Python has gone on to the next `.item()`.
    assert_eq!(hung(stalled(61.0, &[(Phase::Other, 26), (Phase::Data, 25)])), Some(vec![1]));
    assert_eq!(hung(stalled(61.0, &[WAITS, WAITS])), Some(vec![]));
    assert_eq!(
        hung(stalled(61.0, &[WAITS, (Phase::Data, 25), (Phase::Forward, 25)])),
        Some(vec![])
    );

    let mut suspended = stalled(61.0, &[WAITS, WAITS]);
    (status(&mut suspended, 1).idle, suspended.ranks[1].silence) = (0.0, 61.0);
    assert_eq!(hung(suspended.clone()), Some(vec![1]));
    suspended.ranks.iter_mut().for_each(|rank| rank.life = Life::Ended(RankEnding::Stopped));
    assert_eq!(hung(suspended.clone()), Some(vec![1]));
    suspended.ranks[0].life = Life::Ended(RankEnding::Abandoned);
    assert_eq!(hung(suspended), Some(vec![1]));
    let mut timed_out = stalled(600.0, &[WAITS, (Phase::Other, 25)]);
    (timed_out.ranks[0].life, timed_out.ranks[1].life) =
        (Life::Ended(RankEnding::Abandoned), Life::Vanished);
    let findings = found(timed_out);
    assert!(
        findings.hang.unwrap().ranks == [1]
            && findings.death.is_none()
            && findings.remarks.is_empty()
    );
}

#[test]
fn a_stale_report_and_an_end_that_nobody_has_seen_yet_give_no_false_cause() {
    let mut mute = stalled(301.0, &[WAITS, (Phase::Other, 25)]);
    (status(&mut mute, 1).stage, status(&mut mute, 1).steps) = (RankStage::SettingUp, 0);
    mute.ranks[1].silence = 61.0;
    assert_eq!(causes(mute), ["stuck 1"]);

    let mut killed = healthy(2);
    let identity = Arc::make_mut(&mut killed.ranks[1].identity);
    (identity.token, identity.is_launch_local) = ("token".into(), true);
    killed.ranks[1].life = Life::Vanished;
    assert_eq!(killed.clone().judge(HANG_AFTER).verdict, Verdict::Unknown);
    status(&mut killed, 0).seconds += 10.0;
    assert_eq!(causes(killed), ["signal 1"]);
}

#[test]
fn a_pause_is_no_hang() {
    assert_eq!(hung(stalled(59.0, &[WAITS, (Phase::Other, 25)])), None);
    for phase in [Phase::Evaluation, Phase::Checkpoint] {
        assert_eq!(hung(stalled(200.0, &[WAITS, (phase, 25)])), None);
        assert_eq!(hung(stalled(301.0, &[WAITS, (phase, 25)])), Some(vec![1]));
    }
    let changed = |change: fn(&mut Job)| {
        let mut job = stalled(1000.0, &[WAITS, (Phase::Other, 25)]);
        change(&mut job);
        hung(job)
    };
    assert_eq!(changed(|job| status(job, 1).idle = 0.0), None);
    assert_eq!(changed(|job| status(job, 1).longest_pause = 700.0), None);
    assert_eq!(changed(|job| job.ranks.truncate(1)), None);
    assert_eq!(changed(|job| job.ranks[0].life = Life::Ended(RankEnding::Exited)), None);
    // A filesystem that is down silences all ranks, whatever they do.
    let mut silenced = stalled(1.0, &[WAITS, (Phase::Other, 25)]);
    silenced.ranks.iter_mut().for_each(|rank| rank.silence = 999.0);
    assert_eq!(silenced.judge(HANG_AFTER).verdict, Verdict::Unknown);
}

#[test]
fn patience_ends_before_the_timeout_and_a_job_that_stands_still_is_never_healthy() {
    let after_a_pause = |idle, timeout| {
        let mut job = stalled(idle, &[WAITS, (Phase::Other, 25)]);
        for rank in 0..2 {
            (status(&mut job, rank).longest_pause, status(&mut job, rank).timeout) =
                (240.0, timeout);
        }
        job.judge(HANG_AFTER).verdict
    };
    assert_eq!(after_a_pause(0.0, None), Verdict::Healthy);
    assert_eq!(after_a_pause(590.0, None), Verdict::Hung);
    assert_eq!(after_a_pause(590.0, Some(600.0)), Verdict::Hung);
    for idle in [10.0, 590.0] {
        assert_eq!(after_a_pause(idle, Some(1800.0)), Verdict::Unknown);
    }
    let mut impatient = stalled(90.0, &[WAITS, (Phase::Checkpoint, 25)]);
    (0..2).for_each(|rank| status(&mut impatient, rank).timeout = Some(100.0));
    assert_eq!(causes(impatient.clone()), ["stuck 1"]);
    // Where all ranks save, nobody's collective is running out of time.
    (status(&mut impatient, 0).phase, status(&mut impatient, 0).collectives) =
        (Phase::Checkpoint, Some(25));
    assert_eq!(impatient.judge(HANG_AFTER).verdict, Verdict::Unknown);
}

#[test]
fn the_first_to_go_is_told_by_how_each_rank_ended() {
    let [exited, failed, abandoned, stopped] =
        [RankEnding::Exited, RankEnding::Failed, RankEnding::Abandoned, RankEnding::Stopped]
            .map(Life::Ended);
    let first = |ends: &[(Life, f64)]| {
        let mut job = healthy(ends.len() as u32);
        for (at, &(life, seconds)) in ends.iter().enumerate() {
            (job.ranks[at].life, status(&mut job, at).seconds) = (life, seconds);
        }
        found(job).first_failure().map(|death| death.ranks[0].number())
    };
    assert_eq!(first(&[(abandoned, 9.9), (Life::Vanished, 10.0), (stopped, 9.8)]), Some(1));
    assert_eq!(first(&[(Life::Vanished, 40.0), (failed, 10.0)]), Some(1));
    assert_eq!(first(&[(Life::Vanished, 610.0), (Life::Vanished, 10.0)]), Some(1));
    assert_eq!(first(&[(abandoned, 10.0), (exited, 10.0)]), Some(1));
    assert_eq!(first(&[(Life::Alive, 20.0), (Life::Vanished, 10.0)]), Some(1));
    for ends in [
        [(exited, 10.0), (exited, 10.0)],
        [(exited, 10.0), (Life::Vanished, 10.0)],
        [(stopped, 10.0), (abandoned, 10.0)],
        [(stopped, 10.0), (Life::Vanished, 40.0)],
        [(Life::Vanished, 10.0), (Life::Vanished, 10.4)],
        [(failed, 10.0), (failed, 10.1)],
        [(Life::Alive, 60.0), (Life::Silent, 10.0)],
    ] {
        assert_eq!(first(&ends), None, "{ends:?}");
    }
}

#[test]
fn a_restart_with_fewer_ranks_keeps_the_failure_and_drops_the_old_rank() {
    let (mut before, mut files) = (healthy(3).ranks, healthy(2).ranks);
    before.iter_mut().for_each(|rank| rank.life = Life::Ended(RankEnding::Abandoned));
    before[2].life = Life::Vanished;
    Arc::make_mut(&mut before[2].status).steps = 31;
    for rank in &mut files {
        let identity = Arc::make_mut(&mut rank.identity);
        (identity.attempt, identity.created) = (1, 110.0);
    }
    files.extend(before.pop());
    let JobDiagnosis { job, evidence, .. } =
        Job::new("run".into(), files, before).judge(HANG_AFTER);
    let failure = evidence.first_failure().unwrap();
    assert_eq!(failure.step, 40);
    assert_eq!(
        (job.world(), job.ranks.len(), failure.ranks[0].number(), failure.was_restarted),
        (2, 2, 2, true)
    );
}
