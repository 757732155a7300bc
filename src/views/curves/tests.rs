use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::{any, proptest};
use proptest::test_runner::Config;

use super::*;
use crate::metrics::{Samples, Skips};
use crate::model::runs::{Feed, Point, RunState};

const UNUSUAL: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 50.0, -50.0];

fn run_with(fill: impl FnOnce(&mut Run)) -> Run {
    let mut run = Run::draft("r".into(), Skips::new("test"));
    fill(&mut run);
    run.settled_copy()
}

fn log(run: &mut Run, name: &str, rounds: impl IntoIterator<Item = i64>) {
    rounds.into_iter().for_each(|round| run.set_value(round, name, 1.0));
}

fn ask(run: &Run, window: AxisRange, buckets: usize) -> ChartLine<'_> {
    line(
        run,
        &CurveRequest { metric: "loss", window, buckets, smoothing: Some(0.5), is_highest: false },
    )
}

fn steps(from: i64, to: i64) -> AxisRange {
    AxisRange { axis: Axis::Step, from: from as f64, to: to as f64 }
}

fn drawn(line: &ChartLine) -> Vec<Point> {
    line.round.iter().zip(&line.value).map(|(&round, value)| (round, value.0)).collect()
}

/// The `round_` series that hold a metric's values, by family.
fn scraped(samples: &Samples) -> Vec<(String, Point)> {
    let mut all = Vec::new();
    for named in samples.names() {
        if !named.name.starts_with("swarmscope_round_") {
            continue;
        }
        for series in named.series() {
            let (_, round) = series.labels().last().unwrap();
            all.push((named.name.to_string(), (round.parse().unwrap(), series.value)));
        }
    }
    all
}

/// Every value has one as high and one as low shown within `reach` rounds, or one of its own kind.
fn assert_nothing_lost(all: &[Point], mut shown: Vec<Point>, reach: i64) {
    shown.sort_by_key(|&(round, _)| round);
    for &(round, value) in all {
        let from = shown.partition_point(|point| point.0 < round - reach);
        let near = || shown[from..].iter().take_while(|near| near.0 <= round + reach).map(|p| p.1);
        let finite = || near().filter(|other| other.is_finite());
        let is_kept = match value.is_finite() {
            true => finite().any(|other| other >= value) && finite().any(|other| other <= value),
            false => near().any(|other| other.to_bits() == value.to_bits()),
        };
        assert!(is_kept, "{value} at round {round} is lost");
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, ..crate::testing::seeded() })]

    #[test]
    fn thinning_loses_no_extreme_and_no_non_finite_stretch(
        (seed, first, interval, count) in (any::<u64>(), -99..999i64, 1..60i64, 300..4000usize),
        stretches in vec((0.0..1.0, 1..4usize, 0..UNUSUAL.len()), 0..12),
        (buckets, zoom, is_tight) in (1..200usize, (0.0..1.0, 0.0..1.0), any::<bool>()),
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let place = |share: f64, of: usize| (share * of as f64) as usize;
        let mut all: Vec<Point> =
            (0..count as i64).map(|at| (first + at * interval, random.f64())).collect();
        for (share, length, kind) in stretches {
            let stretch = all.iter_mut().skip(place(share, count)).take(length);
            stretch.for_each(|point| point.1 = UNUSUAL[kind]);
        }
        let feed = Feed::alone(&Skips::new("test"));
        for (length, state) in [(count / 2, RunState::Running), (count, RunState::Completed)] {
            let (so_far, span) = (&all[..length], length as i64 * interval);
            let mut runs = feed.lock();
            let run = runs.run("r");
            run.status.state = Some(state);
            so_far.iter().for_each(|&(round, value)| run.set_value(round, "loss", value));
            so_far.iter().for_each(|&(round, _)| run.set_time(round, 1e9 + round as f64));
            let mut run = run.settled_copy();
            drop(runs);

            let start = place(zoom.0, length);
            let inside = &so_far[start..=start + place(zoom.1, length - start)];
            let (from, to) = (inside[0].0, inside[inside.len() - 1].0);
            let by_time = AxisRange { axis: Axis::Time, ..steps(from - first, to - first) };
            for window in [steps(from, to), by_time] {
                let line = ask(&run, window, buckets);
                assert_nothing_lost(inside, drawn(&line), (to - from) / buckets as i64 + 1);
                assert!(line.round.len() <= 5 * buckets + 4);
                let not_positive = inside.iter().filter(|point| point.1 == -50.0).count();
                assert_eq!((line.points, line.not_positive), (inside.len(), not_positive));
            }
            let released = pairs(&run, "loss").into_iter().map(|(at, value)| (at, value.unwrap().0));
            assert_nothing_lost(so_far, released.collect(), span / 512 + 1);

            let samples = feed.export(if is_tight { 30 } else { 50_000 });
            let series = scraped(&samples).into_iter().map(|(_, point)| point).collect();
            assert_nothing_lost(so_far, series, if is_tight { span } else { span / 120 });
            assert_eq!(samples.get("swarmscope_series_dropped", &[]), Some(0.0));

            run.thin_beyond(1024);
            let left: Vec<_> = run.metrics[0].value.points().iter().collect();
            assert!(left.len() <= 1024.max(length / 2 + 32));
            assert_nothing_lost(so_far, left, span / 40);
        }
    }
}

#[test]
fn one_spike_in_a_million_steps_shows_at_every_zoom() {
    const SPIKE: i64 = 654_321;
    let point = |round| (round, if round == SPIKE { 50.0 } else { (round % 32) as f64 });
    let (feed, all) = (Feed::alone(&Skips::new("test")), Vec::from_iter((0..1_000_000).map(point)));
    let mut run = run_with(|run| {
        let loss = run.metric("loss").unwrap();
        run.add_points(loss, &all);
    });
    for reach in (0..=20).map(|power| 1 << power) {
        let window = steps(SPIKE - reach, SPIKE + reach / 3);
        let line = line(
            &run,
            &CurveRequest {
                metric: "loss",
                window,
                buckets: 512,
                smoothing: None,
                is_highest: false,
            },
        );
        assert!(drawn(&line).contains(&(SPIKE, 50.0)) && line.round.len() <= 1028);
        assert!(reach > 512 || line.round.windows(2).all(|pair| pair[1] == pair[0] + 1));
    }
    feed.publish("r", &mut run);
    let stride = (SPIKE / 4096 * 4096).to_string();
    let highest =
        feed.export(50_000).get("swarmscope_round_highest_value", &["r", "loss", &stride]);
    assert_eq!(highest, Some(50.0));
}

#[test]
fn a_long_live_run_makes_prometheus_store_few_series() {
    let (feed, mut stored) = (Feed::alone(&Skips::new("test")), BTreeSet::new());
    for round in 0..100_000 {
        // Every step is a new lowest value.
        feed.lock().run("r").set_value(round, "loss", -round as f64);
        if round % 499 == 0 || round == 255 {
            let series = scraped(&feed.export(50_000)).into_iter();
            stored.extend(series.map(|(family, (round, _))| (family, round)));
        }
    }
    for kind in ["round_value", "lowest_value", "highest_value"] {
        let count = stored.iter().filter(|(family, _)| family.ends_with(kind)).count();
        assert!((1000..=1400).contains(&count), "{count} of {kind}");
    }
}

#[test]
fn only_a_round_that_was_due_is_a_gap() {
    let gaps = |loss: Vec<i64>, other: Vec<i64>| {
        let run = run_with(|run| {
            log(run, "loss", loss);
            log(run, "other", other);
        });
        ask(&run, AxisRange::WHOLE, 512).gaps
    };
    let every = |interval| Vec::from_iter((0..5000).step_by(interval));
    let except = |is_out: fn(i64) -> bool| Vec::from_iter((0..5000).filter(|&at| !is_out(at)));
    assert!(gaps(every(4), every(10)).is_empty());
    assert!(gaps(except(|round| round % 20 == 19), every(1)).is_empty());
    assert!(gaps(except(|round| round == 77), vec![77]).is_empty());
    assert_eq!(gaps(except(|round| matches!(round, 77 | 3000..3100)), every(1)), [77, 3000]);
    assert_eq!(gaps(except(|round| round % 10 != 0 || round == 30), every(1)), [30]);
}

#[test]
fn a_partial_round_says_how_many_of_how_many() {
    let run = run_with(|run| {
        for (round, trained, evaluated) in [(0, 4, 4), (1, 3, 3), (2, 4, 4), (3, 4, 2)] {
            (0..trained).for_each(|who| run.report(round, &who.to_string(), "a", [("x", 1.0)]));
            (0..evaluated)
                .for_each(|who| run.report(round, &who.to_string(), "b", [("loss", 1.0)]));
        }
    });
    assert_eq!(ask(&run, AxisRange::WHOLE, 9).partial, [(1, 3, 4), (3, 2, 4)]);
}

#[test]
fn smoothing_covers_the_points_before_the_window_and_passes_over_nan() {
    let run = run_with(|run| {
        (0..)
            .zip([8.0, f64::NAN, 2.0, 0.5])
            .for_each(|(at, value)| run.set_value(at, "loss", value))
    });
    let smoothed = ask(&run, steps(2, 3), 9).smoothed.unwrap();
    assert_eq!(serde_json::to_string(&smoothed).unwrap(), r#"["NaN",4.0,2.0]"#);
}

#[test]
fn time_is_shared_out_between_timed_rounds_and_never_falls() {
    let seconds = |times: &[Point]| {
        let run = run_with(|run| {
            log(run, "loss", 0..6);
            times.iter().for_each(|&(round, time)| run.set_time(round, 1e9 + time));
        });
        let line = ask(&run, AxisRange { axis: Axis::Time, ..AxisRange::WHOLE }, 9);
        (line.timed, serde_json::to_string(&line.x).unwrap())
    };
    let times = [(0, 0.0), (2, 10.0), (3, 4.0), (4, 12.0)];
    assert_eq!(seconds(&times), (true, "[0.0,5.0,10.0,10.0,12.0]".into()));
    // Rows from before the file was followed have no time, and are not all at 0.
    assert_eq!(seconds(&[(2, 0.0), (5, 3.0)]), (true, "[0.0,1.0,2.0,3.0]".into()));
    assert_eq!(seconds(&[(5, 0.0)]), (false, "[]".into()));
}
