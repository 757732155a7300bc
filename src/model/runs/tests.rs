use proptest::prelude::{Just, Strategy, any, prop_assert, prop_assert_eq, proptest};

use super::*;

fn exported(limit: usize, fill: impl FnOnce(&mut Runs, &Skips)) -> Arc<Samples> {
    let runs = Runs::shared(limit);
    let mut runs = runs.lock();
    fill(&mut runs, &Skips::new("test"));
    runs.export()
}

fn one_run(fill: impl FnOnce(&mut Run)) -> Arc<Samples> {
    exported(50_000, |runs, skips| fill(runs.run("r", skips)))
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
fn sealed_rounds_take_missing_reports_and_ignore_repeats() {
    let names: Vec<_> = (0..500).map(|n| n.to_string()).collect();
    let out = one_run(|run| {
        for (participant, value, rounds) in [("a", 1.0, 1200), ("b", 4.0, 2)] {
            for round in 0..rounds {
                run.report(round, participant, "", names.iter().map(|name| (&**name, value)));
            }
        }
        run.report(0, "a", "", [("7", 100.0)]);
    });
    assert_eq!(out.get("swarmscope_round_value", &["r", "7", "0"]), Some(2.5));
    assert_eq!(out.get("swarmscope_round_reports", &["r", "0"]), Some(2.0));
}

#[test]
fn lag_is_against_the_median_of_the_newest_round() {
    let out = one_run(|run| {
        run.record_finishes(1, &[("a", 10.0), ("b", 12.0), ("c", 19.0)], None);
        run.record_finishes(0, &[("a", 9.0), ("b", 1.0), ("c", 1.0)], None);
    });
    let lag = |participant| out.get("swarmscope_participant_lag_seconds", &["r", participant]);
    assert_eq!(["a", "b", "c"].map(lag), [Some(-2.0), Some(0.0), Some(7.0)]);
}

#[test]
fn at_the_limit_curves_thin_and_then_finished_runs_go() {
    let two_runs = |limit| {
        exported(limit, |runs, skips| {
            for (id, state) in [("done", RunState::Completed), ("live", RunState::Running)] {
                let run = runs.run(id, skips);
                run.status.state = Some(state);
                (0..200).for_each(|round| run.report(round, "a", "", [("loss", 1.0)]));
            }
        })
    };
    let thinned = two_runs(600);
    assert_eq!(thinned.get("swarmscope_curve_points_limit", &[]), Some(64.0));
    assert_eq!(thinned.get("swarmscope_series_dropped", &[]), Some(0.0));
    assert_eq!(thinned.get("swarmscope_round_value", &["done", "loss", "199"]), Some(1.0));

    let cut = two_runs(37);
    assert_eq!(cut.len(), 37 + 2);
    assert_eq!(cut.get("swarmscope_participant_value", &["live", "a", "loss"]), Some(1.0));
    assert_eq!(cut.get("swarmscope_run_round", &["done"]), None);
    assert!(cut.get("swarmscope_series_dropped", &[]) > Some(0.0));
}

#[test]
fn two_sources_cannot_share_a_run_label() {
    let out = exported(100, |runs, skips| {
        runs.run("r", skips);
        runs.run("r", &Skips::new("other"));
    });
    assert_eq!(out.get("swarmscope_run_info", &["other:r", "other", ""]), Some(1.0));
}

/// Round, participant, task and value.
type Report = (i64, u8, u8, f64);

/// Distinct reports, and a shuffle of them with repeats and with scrapes in between.
fn deliveries() -> impl Strategy<Value = (Vec<Report>, Vec<(Report, bool)>)> {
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

fn deliver(run: &mut Run, (round, participant, task, value): Report) {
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
