use proptest::collection::vec;
use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};
use proptest::sample::{Index, select};

use super::*;
use crate::metrics::Skips;
use crate::testing::curve_of;

fn log(name: &str, points: impl IntoIterator<Item = Point>) -> Run {
    let mut run = Run::draft("log".into(), Skips::new("test"));
    points.into_iter().for_each(|(round, value)| run.set_value(round, name, value));
    run.settled_copy()
}

fn from_one(name: &str, values: &[f64]) -> Run {
    log(name, (1..).zip(values.iter().copied()))
}

/// How a format may store a number.
fn stored(value: f64, way: &str) -> f64 {
    match way {
        "exact" => value,
        "32 bits" => f64::from(value as f32),
        "5 digits" => format!("{value:.4e}").parse().unwrap(),
        "4 decimals" => format!("{value:.4}").parse().unwrap(),
        _ => unreachable!(),
    }
}

#[test]
fn small_or_short_numbers_are_not_taken_for_rounded_ones() {
    let pairs: [(&[f64], &[f64]); 7] = [
        (&[5e-5, 5e-5], &[1e-5, 1e-5]),
        (&[1e-5, 1e-5], &[1.234_567e-5, 1.123_456e-5]),
        (&[0.0, 0.0, 0.0], &[0.0, 0.0, 0.312_345_67]),
        (&[0.9, 0.7], &[0.9, 0.71]),
        (&[0.7931, 0.5001], &[0.7931, 0.5002]),
        (&[1e-300, 1e300], &[2e-300, 2e300]),
        (&[1.2345, 0.0], &[1.234_512_3, f64::NAN]),
    ];
    for (a, b) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let joined = join(&from_one("x", a), &from_one("x", b), LogRelation::OtherFormat);
        assert!(joined.is_none(), "{a:?} and {b:?}");
    }
}

#[test]
fn a_small_column_counts_as_rounded_if_its_log_has_fixed_decimals() {
    let with_rates = |losses: &[f64], rates: &[f64]| {
        let mut run = from_one("loss", losses);
        (1..).zip(rates).for_each(|(round, &rate)| run.set_value(round, "lr", rate));
        run
    };
    let table = with_rates(&[0.7931, 0.5123], &[0.0009, 0.0]);
    let is_same_run = |rates: &[f64]| {
        join(&table, &with_rates(&[0.793_112, 0.512_345], rates), LogRelation::OtherFormat)
            .is_some()
    };
    assert!(is_same_run(&[0.000_876_543, 0.000_012_345_6]));
    assert!(!is_same_run(&[0.000_876_543, 0.000_062_345_6]));
    assert!(!is_same_run(&[0.000_9, 0.000_01]));
}

#[test]
fn a_curve_is_dropped_as_an_alias_only_if_the_host_has_all_of_it() {
    let host = from_one("learning_rate", &[6.0, 5.0, 4.0, 3.0, 2.0, 1.0]);
    let is_kept = |values: &[f64]| {
        join(&host, &from_one("lr", values), LogRelation::OtherFormat)
            .unwrap()
            .run
            .curve("lr")
            .is_some()
    };
    assert!(!is_kept(&[6.0, 5.0, 4.0, 3.0]));
    assert!(is_kept(&[6.0, 5.0, 9.0, 3.0, 2.0, 1.0]));
    assert!(is_kept(&[6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.5]));
}

#[test]
fn ultralyticss_best_model_is_kept_beside_the_epochs() {
    let table = from_one("metrics/mAP50", &[0.25, 0.5]);
    for (events, expected) in [(&[0.25, 0.75][..], "2=0.75"), (&[0.25, 0.5, 0.75], "3=0.75")] {
        let events = from_one("metrics/mAP50", events);
        let mut run = join(&table, &events, LogRelation::Ultralytics).unwrap().run;
        assert_eq!(curve_of(&mut run, "metrics/mAP50"), "1=0.25 2=0.5");
        assert_eq!(curve_of(&mut run, "repeated/metrics/mAP50"), expected);
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    /// Each log lacks some rounds, and one of them is stored less exactly.
    #[test]
    fn copies_are_one_run_with_every_round_until_one_value_differs(
        drawn in vec((1.0..10.0f64, any::<bool>(), any::<bool>()), 20..200),
        way in select(&["exact", "32 bits", "5 digits", "4 decimals"][..]),
        exponent in -12..6i32,
        is_host_rounded in any::<bool>(),
        changed in any::<Index>(),
        factor in select(&[0.0, -1.0, 0.999, 1.001, 5.0, f64::NAN][..]),
    ) {
        let scale = if way == "4 decimals" { 1.0 } else { 10f64.powi(exponent) };
        let changed = changed.index(drawn.len());
        let joined = |factor: f64| {
            let (mut exact, mut copy) = (Vec::new(), Vec::new());
            for (place, &(value, is_in_both, is_in_copy)) in drawn.iter().enumerate() {
                let (round, value) = (place as i64, value * scale);
                let is_in_both = is_in_both || place == changed;
                let factor = if place == changed { factor } else { 1.0 };
                if is_in_both || is_in_copy {
                    copy.push((round, stored(value * factor, way)));
                }
                if is_in_both || !is_in_copy {
                    exact.push((round, value));
                }
            }
            let (host, guest) = if is_host_rounded { (copy, exact) } else { (exact, copy) };
            join(&log("loss", host), &log("loss", guest), LogRelation::OtherFormat)
        };
        prop_assert!(joined(factor).is_none());

        let same_run = joined(1.0);
        prop_assert!(same_run.is_some());
        let run = same_run.unwrap().run;
        let points = run.curve("loss").unwrap().points();
        prop_assert_eq!(points.len(), drawn.len());
        for ((_, shown), (value, ..)) in points.iter().zip(&drawn) {
            prop_assert!((shown / scale - value).abs() < 1e-4);
        }
    }

    /// Values come from a few, so that logs often agree in part.
    #[test]
    fn no_pair_of_logs_loses_a_value(
        logs in vec(vec((0..3usize, 0..6i64, 0..4usize), 1..8), 2),
        pair in select(&[
            LogRelation::SameFormat, LogRelation::OtherFormat, LogRelation::TableAndEvents,
            LogRelation::TrainerAndEvents, LogRelation::TrainerAndTracker,
        ][..]),
    ) {
        let runs = Vec::from_iter(logs.iter().map(|points| {
            let mut run = log("", []);
            for &(name, round, value) in points {
                let (names, values) = (["loss", "eval_loss", "epoch"], [0.0, 0.5, 1.0, f64::NAN]);
                run.set_value(round, names[name], values[value]);
            }
            run.settled_copy()
        }));
        if let Some(JoinedLogs { run, .. }) = join(&runs[0], &runs[1], pair) {
            for (name, metric) in runs.iter().flat_map(|log| log.metrics.iter()) {
                for (round, value) in metric.value.points().iter() {
                    let has = |name: &str| {
                        let shown = run.curve(name).and_then(|curve| curve.get(round));
                        shown.is_some_and(|shown| is_identical(shown, value))
                    };
                    let is_kept = has(name) || has(&format!("repeated/{name}"));
                    prop_assert!(is_kept, "{name} at {round}");
                }
            }
        }
    }
}
