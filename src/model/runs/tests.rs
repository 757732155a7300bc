use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::{Just, Strategy, any, prop_assert, prop_assert_eq, proptest};

use super::*;
use crate::metrics::{Samples, Skips};

fn exported(limit: usize, fill: impl FnOnce(&mut store::OpenFeed)) -> Arc<Samples> {
    let feed = Feed::alone(&Skips::new("test"));
    fill(&mut feed.lock());
    feed.export(limit)
}

fn one_run(fill: impl FnOnce(&mut Run)) -> Arc<Samples> {
    exported(50_000, |runs| fill(runs.run("r")))
}

#[test]
fn a_mean_is_over_those_who_reported_the_key() {
    let out = one_run(|run| {
        run.report(0, "a", "", [("loss", 1.0), ("acc", 0.5)]);
        run.report(0, "b", "", [("loss", 3.0)]);
    });
    assert_eq!(out.get("swarmscope_round_value", &["r", "loss", "0"]), Some(2.0));
    assert_eq!(out.get("swarmscope_round_value", &["r", "acc", "0"]), Some(0.5));
    assert_eq!(out.get("swarmscope_round_max_value", &["r", "loss", "0"]), Some(3.0));
    assert_eq!(out.get("swarmscope_run_reports", &["r"]), Some(2.0));
}

#[test]
fn a_repeated_report_replaces_the_whole_of_the_earlier_one() {
    let out = one_run(|run| {
        run.report(0, "a", "", [("loss", 9.0), ("gone", 9.0)]);
        run.settle();
        run.report(0, "a", "", [("loss", 1.0)]);
    });
    assert_eq!(out.get("swarmscope_run_value", &["r", "loss"]), Some(1.0));
    assert_eq!(out.count("swarmscope_round_value"), 1);
    assert_eq!(out.count("swarmscope_participant_value"), 1);
}

#[test]
fn two_tasks_on_one_participant_count_once() {
    let out = one_run(|run| {
        run.report(0, "a", "train", [("loss", 1.0)]);
        run.report(0, "a", "test", [("loss", 3.0)]);
        run.report(0, "b", "train", [("loss", 6.0)]);
    });
    assert_eq!(out.get("swarmscope_run_value", &["r", "loss"]), Some(4.0));
    assert_eq!(out.get("swarmscope_run_reports", &["r"]), Some(2.0));
}

#[test]
fn a_reported_nan_shows_in_the_mean_but_not_in_the_spread() {
    let out = one_run(|run| {
        run.report(0, "a", "", [("loss", f64::NAN)]);
        run.report(0, "b", "", [("loss", 3.0)]);
    });
    assert!(out.get("swarmscope_run_value", &["r", "loss"]).unwrap().is_nan());
    assert_eq!(out.get("swarmscope_round_min_value", &["r", "loss", "0"]), Some(3.0));
    assert_eq!(out.get("swarmscope_participant_value", &["r", "b", "loss"]), Some(3.0));
}

#[test]
fn sealed_rounds_take_missing_reports_and_own_up_to_a_missed_rewrite() {
    let names: Vec<_> = (0..500).map(|n| n.to_string()).collect();
    let out = one_run(|run| {
        for (participant, value, rounds) in [("a", 1.0, 1200), ("b", 4.0, 2)] {
            for round in 0..rounds {
                run.report(round, participant, "", names.iter().map(|name| (&**name, value)));
            }
        }
        let repeat =
            |run: &mut Run| run.report(0, "a", "", names.iter().map(|name| (&**name, 1.0)));
        repeat(run);
        assert_eq!(run.omissions.first(), None);
        run.report(0, "a", "", [("7", 100.0)]);
        assert!(run.omissions.first().unwrap().contains("round 0 was rewritten"));
        repeat(run);
        assert_eq!(run.omissions.first(), None);
    });
    assert_eq!(out.get("swarmscope_round_value", &["r", "7", "0"]), Some(2.5));
    assert_eq!(out.get("swarmscope_round_reports", &["r", "0"]), Some(2.0));
}

#[test]
fn lag_is_against_the_median_of_the_newest_round() {
    let out = one_run(|run| {
        run.record_finishes(1, &[("a", 10.0), ("b", 12.0), ("c", 19.0)]);
        run.record_finishes(0, &[("a", 9.0), ("b", 1.0), ("c", 1.0)]);
    });
    let lag = |participant| out.get("swarmscope_participant_lag_seconds", &["r", participant]);
    assert_eq!(["a", "b", "c"].map(lag), [Some(-2.0), Some(0.0), Some(7.0)]);
}

#[test]
fn at_the_limit_curves_thin_and_then_finished_runs_go() {
    let two_runs = |limit| {
        exported(limit, |runs| {
            for (id, state) in [("done", RunState::Completed), ("live", RunState::Running)] {
                let run = runs.run(id);
                run.status.state = Some(state);
                (0..200).for_each(|round| run.report(round, "a", "", [("loss", 1.0)]));
            }
        })
    };
    let thinned = two_runs(1100);
    assert_eq!(thinned.get("swarmscope_round_value", &["live", "loss", "197"]), Some(1.0));
    assert_eq!(thinned.get("swarmscope_curve_points_limit", &[]), Some(64.0));
    assert_eq!(thinned.get("swarmscope_series_dropped", &[]), Some(0.0));
    assert_eq!(thinned.get("swarmscope_round_value", &["done", "loss", "199"]), Some(1.0));

    let cut = two_runs(40);
    assert_eq!(cut.len(), 40 + 2);
    assert_eq!(cut.get("swarmscope_participant_value", &["live", "a", "loss"]), Some(1.0));
    assert_eq!(cut.get("swarmscope_run_round", &["done"]), None);
    assert!(cut.get("swarmscope_series_dropped", &[]) > Some(0.0));
}

#[test]
fn finished_runs_take_no_point_from_a_live_curve() {
    let out = exported(50_000, |runs| {
        for number in 0..=1000 {
            let run = runs.run(&number.to_string());
            run.status.state =
                Some(if number == 7 { RunState::Running } else { RunState::Completed });
            for metric in 0..10 {
                (0..200).for_each(|round| run.set_value(round, &metric.to_string(), 1.0));
            }
        }
    });
    let series = out.names().filter(|named| named.name == "swarmscope_round_value");
    let live = series
        .flat_map(|named| named.series())
        .filter(|one| one.labels().next() == Some(("run", "7")));
    assert_eq!((live.count(), out.len()), (10 * 200, 50_000 + 2));
}

fn two_feeds() -> (RunStore, [Feed; 2]) {
    let store = RunStore::default();
    (store.clone(), ["one", "two"].map(|source| store.feed(String::new(), Skips::new(source))))
}

#[test]
fn runs_with_one_id_stay_apart_whichever_comes_first_or_starts_over() {
    for order in [[0, 1], [1, 0]] {
        let (store, feeds) = two_feeds();
        let write = |at: usize| feeds[at].lock().run("r").set_value(0, "loss", at as f64);
        let shown = || -> Vec<_> {
            let value = |run: &Run| run.metrics[0].value.get(0).unwrap();
            store.snapshot().runs.iter().map(|run| format!("{}={}", run.id, value(run))).collect()
        };
        write(order[0]);
        assert_eq!(shown(), [format!("r={}", order[0])]);
        write(order[1]);
        assert_eq!(shown(), ["one:r=0", "two:r=1"]);
        feeds.iter().for_each(|feed| feed.lock().remove("r"));
        write(1);
        assert_eq!(shown(), ["two:r=1"]);
        feeds[0].lock().run("two:r").set_value(0, "loss", 5.0);
        assert_eq!(shown(), ["one:two:r=5", "two:two:r=1"]);
    }
}

#[test]
fn a_participant_has_only_the_host_that_its_own_source_gives() {
    let (_, feeds) = two_feeds();
    let node = Participant {
        id: "0".into(),
        hostname: "gpu1".into(),
        activity: ParticipantActivity::default(),
    };
    feeds[0].lock().set_roster(vec![node]);
    for (feed, id) in feeds.iter().zip(["a", "b"]) {
        feed.lock().run(id).report(0, "0", "", [("loss", 1.0)]);
    }
    let out = feeds[0].export(100);
    assert!(out.get("swarmscope_participant_host_info", &["a", "0", "gpu1", "gpu1", ""]).is_some());
    assert!(out.get("swarmscope_participant_host_info", &["b", "0", "", "", ""]).is_some());
}

#[test]
fn a_reader_keeps_its_moment_and_holds_up_no_writer() {
    let (store, [feed, _]) = two_feeds();
    feed.lock().run("r").report(0, "a", "", [("loss", 1.0)]);
    let held = store.snapshot();
    feed.lock().run("r").report(0, "b", "", [("loss", 3.0)]);
    assert_eq!(feed.export(100).get("swarmscope_run_value", &["r", "loss"]), Some(2.0));
    assert_eq!(held.runs[0].metrics[0].value.get(0), Some(1.0));
}

/// Round, participant, task and value.
type TestReport = (i64, u8, u8, f64);

/// Distinct reports, and a shuffle of them with repeats and with scrapes in between.
fn deliveries() -> impl Strategy<Value = (Vec<TestReport>, Vec<(TestReport, bool)>)> {
    let report = ((-1..5i64, 0..5u8, 0..2u8), -1e6..1e6f64, 1..4usize, any::<bool>());
    proptest::collection::vec(report, 1..60).prop_flat_map(|drawn| {
        let distinct: BTreeMap<_, _> =
            drawn.into_iter().map(|(key, v, n, s)| (key, (v, n, s))).collect();
        let (mut once, mut repeated) = (Vec::new(), Vec::new());
        for ((round, participant, task), (value, times, scrape)) in distinct {
            once.push((round, participant, task, value));
            repeated
                .extend(std::iter::repeat_n(((round, participant, task, value), scrape), times));
        }
        (Just(once), Just(repeated).prop_shuffle())
    })
}

fn deliver(run: &mut Run, (round, participant, task, value): TestReport) {
    run.report(round, &participant.to_string(), &task.to_string(), [("loss", value)]);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_order_and_repetition_gives_the_same_means((once, shuffled) in deliveries()) {
        let in_order = one_run(|run| once.iter().for_each(|&report| deliver(run, report)));
        let out_of_order = one_run(|run| {
            for (report, scrape) in shuffled {
                deliver(run, report);
                if scrape {
                    run.settle();
                }
            }
        });
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        for reports in once.chunk_by(|a, b| a.0 == b.0) {
            let each = reports.chunk_by(|a, b| a.1 == b.1);
            let expected = mean(each.map(|own| mean(own.iter().map(|r| r.3).collect())).collect());
            let labels = ["r", "loss", &reports[0].0.to_string()];
            let got = in_order.get("swarmscope_round_value", &labels);
            prop_assert!((got.unwrap() - expected).abs() < 1e-6);
            prop_assert_eq!(out_of_order.get("swarmscope_round_value", &labels), got);
        }
        for participant in 0..5 {
            let labels = ["r", &participant.to_string(), "loss"];
            let latest = |out: &Samples| out.get("swarmscope_participant_value", &labels);
            prop_assert_eq!(latest(&out_of_order), latest(&in_order));
        }
    }
}
