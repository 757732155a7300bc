use super::*;
use crate::metrics::Skips;
use crate::model::runs::Run;

const IDS: [&str; 5] = ["a", "b", "c", "d", "e"];
const DEPLOYMENT: Precision = Precision {
    finish: 3.0,
    parts: [3.0, 2.0, 0.1, 2.0],
    shares_workers: false,
    is_compute_exact: true,
    polls_for_download: true,
};
const SIMULATION: Precision = Precision {
    finish: 0.2,
    parts: [0.2; 4],
    shares_workers: true,
    polls_for_download: false,
    ..DEPLOYMENT
};

impl Run {
    /// A round of one step that began at 0, of which only the finishing times are known.
    pub fn record_finishes(&mut self, round: i64, finishes: &[(&str, f64)]) {
        let turn = |&(participant, at)| ClientTurn {
            participant,
            ended_at: Some(at),
            ..ClientTurn::default()
        };
        let turns = finishes.iter().map(turn).collect();
        self.record_step(&Step { round, began_at: Some(0.0), turns, ..Step::default() });
        self.close_round();
    }
}

fn new_run() -> Run {
    Run::draft("run".into(), Skips::new("test"))
}

/// Rounds of 10 s, in which `finishes` gives each participant's time.
fn play(rounds: i64, mut finishes: impl FnMut(i64) -> Vec<f64>) -> Run {
    let mut run = new_run();
    for round in 0..rounds {
        run.set_duration(round, 10.0);
        run.record_finishes(round, &Vec::from_iter(IDS.into_iter().zip(finishes(round))));
    }
    run
}

fn stragglers(rounds: i64, finishes: impl FnMut(i64) -> Vec<f64>) -> String {
    let run = play(rounds, finishes);
    run.members
        .iter()
        .filter(|(_, one)| run.straggler_lag(one).is_some())
        .map(|(id, _)| id)
        .collect()
}

/// A turn from its seconds of download, queue, compute and upload.
fn turn(participant: &str, parts: [f64; 4]) -> ClientTurn<'_> {
    let split = Split::from_fn(|part| Some(parts[part as usize]));
    ClientTurn { participant, ended_at: Some(parts.iter().sum()), split, ..ClientTurn::default() }
}

/// Turns that one worker does one after another.
fn in_a_queue(work: &[f64]) -> Vec<ClientTurn<'static>> {
    let mut wait = 0.0;
    let next = |(id, &seconds)| {
        let own = ClientTurn { worker_wait: wait, ..turn(id, [0.0, wait, seconds, 0.0]) };
        wait += seconds;
        own
    };
    IDS.into_iter().zip(work).map(next).collect()
}

/// Plays rounds of one step each, back to back, and gives each delay with its rounded seconds.
fn delays(
    run: &mut Run,
    precision: Precision,
    rounds: impl IntoIterator<Item = Vec<ClientTurn<'static>>>,
) -> Vec<String> {
    let mut now = 0.0;
    for (turns, round) in rounds.into_iter().zip(0..) {
        let began_at = Some(now);
        now += turns.iter().filter_map(|turn| turn.ended_at).fold(0.0, f64::max);
        run.record_step(&Step { round, phase: "", began_at, turns, precision });
    }
    run.close_round();
    let told = |Delay { cause, participant, seconds }| {
        format!("{} {} {seconds:.0}", participant.unwrap_or("run".into()), cause.label())
    };
    run.settled_copy().delays().into_iter().map(told).collect()
}

fn deployed(parts: &[[f64; 4]]) -> Vec<String> {
    let turns = Vec::from_iter(IDS.into_iter().zip(parts).map(|(id, &own)| turn(id, own)));
    delays(&mut new_run(), DEPLOYMENT, vec![turns; 4])
}

const USUAL: [f64; 4] = [1.0, 2.0, 1.0, 0.0];

#[test]
fn the_counters_add_up_every_round() {
    let run = play(100, |_| vec![3.0, 4.0, 5.0, 9.0]);
    let counters = |own: &Timing| (own.rounds, own.finished_last, own.waited_for_seconds);
    assert_eq!(
        [0, 3].map(|at| counters(&run.members[at].timing)),
        [(100, 0, 0.0), (100, 100, 500.0)]
    );
    let verdicts = [0, 3].map(|at| run.verdict(&run.members[at]).unwrap());
    let verdicts = verdicts.map(|verdict| (verdict.straggler_lag, verdict.waiting_ratio));
    assert_eq!(verdicts, [(None, 0.6), (Some(4.5), 0.0)]);
}

#[test]
fn a_straggler_is_late_persistently_and_by_a_real_share() {
    assert_eq!(stragglers(3, |_| vec![3.0, 9.0]), "b");
    assert_eq!(stragglers(20, |_| vec![3.0, 3.1, 8.9, 9.0]), "cd");
    assert_eq!(stragglers(20, |_| vec![1.0, 1.0, 1.0, 3.0, 9.0]), "e", "d holds nothing up");
    assert_eq!(stragglers(2, |_| vec![3.0, 9.0]), "", "too early to say");
    assert_eq!(stragglers(50, |_| vec![8.9, 9.0, 9.5]), "", "always last, by little");
    let in_turn = |round| (0..3).map(|own| if round % 3 == own { 9.0 } else { 3.0 }).collect();
    assert_eq!(stragglers(50, in_turn), "");
    assert_eq!(stragglers(50, |round| vec![3.0, if round < 47 { 9.0 } else { 3.0 }]), "");
    assert_eq!(
        stragglers(50, |round| [3.0, 3.0, 9.0][..if round < 30 { 3 } else { 2 }].to_vec()),
        ""
    );
}

#[test]
fn a_round_of_two_steps_has_one_last_finisher() {
    let mut run = new_run();
    for (round, times) in (0..8).flat_map(|round| [(round, [1.0, 1.5]), (round, [5.0, 1.0])]) {
        let turns =
            vec![turn("a", [0.0, 0.0, times[0], 0.0]), turn("b", [0.0, 0.0, times[1], 0.0])];
        run.record_step(&Step { round, began_at: Some(0.0), turns, ..Step::default() });
    }
    run.close_round();
    let counts = |at: usize| (run.members[at].timing.rounds, run.members[at].timing.finished_last);
    assert_eq!([counts(0), counts(1)], [(8, 8), (8, 0)]);
    assert_eq!(run.split(&run.members[0])[ClientPhase::Compute], Some(6.0));
}

#[test]
fn each_long_part_is_its_own_cause_and_costs_only_what_mending_it_saves() {
    assert_eq!(deployed(&[USUAL, [1.0, 2.0, 7.0, 0.0], [1.0, 2.0, 1.0, 25.0]]), ["c upload 76"]);
    assert_eq!(deployed(&[USUAL, USUAL, [1.0, 12.0, 1.0, 0.0]]), ["c queued 40"]);
    assert_eq!(deployed(&[USUAL, USUAL, [13.0, 2.0, 1.0, 8.0]]), ["c download 48", "c upload 32"]);
    // The last client's process noticed the end of the download late.
    assert_eq!(deployed(&[USUAL, USUAL, [13.0, 10.0, 1.0, 0.0]]), ["c download 80"]);
    assert_eq!(deployed(&[[1.0, 2.0, 1.0, 20.0]; 3]), ["run upload 72"]);
}

#[test]
fn a_client_that_polls_at_a_bad_moment_is_no_straggler() {
    assert!(
        deployed(&[[0.1, 2.0, 1.0, 0.0], [0.1, 2.0, 1.0, 0.0], [3.0, 3.5, 1.0, 0.5]]).is_empty()
    );
}

#[test]
fn counts_of_examples_tell_more_data_from_a_slow_machine() {
    let cause = |examples: f64, is_compute_exact| {
        let mut run = new_run();
        for (id, count) in [("a", 100.0), ("b", 100.0), ("c", examples)] {
            run.report(0, id, "", [("num_examples", count)]);
        }
        let turns = vec![turn("a", USUAL), turn("b", USUAL), turn("c", [1.0, 2.0, 5.0, 0.0])];
        delays(&mut run, Precision { is_compute_exact, ..DEPLOYMENT }, vec![turns; 4]).join("")
    };
    assert_eq!(
        [500.0, 400.0, 150.0].map(|own| cause(own, true)),
        ["c more_data 16", "c more_data 16", "c compute 16"]
    );
    assert_eq!([500.0, 400.0].map(|own| cause(own, false)), ["c more_data 16", "c unexplained 16"]);
}

#[test]
fn the_last_in_a_queue_is_not_blamed_but_a_long_turn_in_it_is() {
    let queued = |work: &[f64]| delays(&mut new_run(), SIMULATION, vec![in_a_queue(work); 4]);
    assert_eq!(queued(&[2.0; 4]), ["run queued 24"]);
    assert_eq!(queued(&[10.0, 2.0, 2.0, 2.0]), ["a compute 32", "run queued 24"]);
}

#[test]
fn slow_participants_that_take_turns_are_the_runs_own_trouble() {
    let round = |slow: usize| {
        let parts = |at| if at == slow % 3 { [1.0, 2.0, 9.0, 0.0] } else { USUAL };
        Vec::from_iter((0..3).map(|at| turn(IDS[at], parts(at))))
    };
    assert_eq!(delays(&mut new_run(), DEPLOYMENT, (0..12).map(round)), ["run compute 96"]);
}

#[test]
fn a_straggler_that_has_recovered_keeps_its_cost() {
    let round =
        |at| vec![turn("a", USUAL), turn("b", if at < 10 { [1.0, 2.0, 1.0, 9.0] } else { USUAL })];
    assert_eq!(delays(&mut new_run(), DEPLOYMENT, (0..20).map(round)), ["b upload 90"]);
}

fn timed_out(participant: &str, after: f64) -> ClientTurn<'_> {
    let outcome = RequestOutcome::Failed(RequestFailure::Timeout);
    ClientTurn { participant, outcome, ended_at: Some(after), ..ClientTurn::default() }
}

#[test]
fn a_timeout_costs_the_wait_for_it_and_for_the_work_that_goes_on() {
    let with = |last| vec![turn("a", USUAL), turn("b", USUAL), last];
    let rounds = [
        with(turn("c", USUAL)),
        with(timed_out("c", 48.0)),
        with(turn("c", [11.0, 2.0, 1.0, 0.0])),
    ];
    let mut run = new_run();
    assert_eq!(delays(&mut run, DEPLOYMENT, rounds), ["c dropout 54"]);
    assert_eq!((run.wait_seconds, run.members[2].failures()), (Some(54.0), 1));
}

#[test]
fn those_that_time_out_behind_a_stuck_client_are_not_blamed() {
    let never = |id| ClientTurn { outcome: RequestOutcome::NeverStarted, ..timed_out(id, 20.0) };
    let rounds = [
        vec![timed_out("a", 20.0), never("b"), never("c")],
        vec![never("a"), never("b"), never("c")],
    ];
    let mut run = new_run();
    assert_eq!(delays(&mut run, SIMULATION, rounds), ["a dropout 40"]);
    assert_eq!(Vec::from_iter(run.members.iter().map(|(_, one)| one.failures())), [1, 0, 0]);

    let mut too_many = in_a_queue(&[9.0, 9.0]);
    too_many.extend([ClientTurn { worker_wait: 18.0, ..timed_out("c", 20.0) }, never("d")]);
    let mut run = new_run();
    assert_eq!(delays(&mut run, SIMULATION, [too_many]), ["run queued 9"]);
    assert_eq!(run.timing.crowded_out, 2);
}
