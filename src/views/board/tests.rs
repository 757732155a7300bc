use serde_json::{Value, json};

use super::*;
use crate::metrics::Skips;
use crate::model::runs::{Feed, Param, RunStore};

fn store() -> (RunStore, Feed) {
    let store = RunStore::default();
    let feed = store.feed(String::new(), Skips::new("test"));
    for (id, rate, losses) in [
        ("run_9", 0.1, [0.9, 0.5]),
        ("run_10", 0.01, [0.2, 0.6]),
        ("lr=7", 1.0, [0.1, f64::NAN]),
        ("other", 0.001f32.into(), [0.4, 0.3]),
    ] {
        let mut open = feed.lock();
        let run = open.run(id);
        run.status.state = Some(if id == "run_9" { RunState::Running } else { RunState::Stopped });
        let params = [("optimizer/lr", rate), ("epochs", 3.0)];
        run.params = Arc::new(params.map(|(name, own)| (name.into(), Param::Number(own))).into());
        let name = if id == "other" { "loss" } else { "val_loss" };
        (0..).zip(losses).for_each(|(round, loss)| run.set_value(round, name, loss));
    }
    (store, feed)
}

fn ask(store: &RunStore, memo: &mut BoardCache, search: &str, sort: &str) -> Value {
    let request = BoardRequest {
        part: Paging::new(search, 0, 10),
        metric: Some("gone".into()),
        sort: SortColumn::named(sort.trim_start_matches('-')).unwrap(),
        is_reversed: sort.starts_with('-'),
        only: Vec::new(),
        group_by: &[],
        judge: &|_| Verdict::Unknown,
    };
    json!(board(&store.snapshot().runs, &request, memo))
}

fn ids(search: &str, sort: &str) -> String {
    let board = ask(&store().0, &mut BoardCache::default(), search, sort);
    let rows = board["rows"].as_array().unwrap().iter();
    Vec::from_iter(rows.map(|row| row["run"].as_str().unwrap())).join(" ")
}

#[test]
fn values_of_different_metrics_are_not_ranked_together() {
    assert_eq!(ids("", "best"), "run_10 run_9 lr=7 other");
    assert_eq!(ids("", "-best"), "lr=7 run_9 run_10 other");
    assert_eq!(ids("", "last"), "run_9 run_10 lr=7 other");
    assert_eq!(ids("", "run"), "lr=7 other run_9 run_10");
    assert_eq!(ids("", "-params/optimizer/lr"), "lr=7 run_9 run_10 other");
}

#[test]
fn a_search_takes_words_and_comparisons() {
    for (search, found) in [
        ("RUN_ stop", "run_10"),
        ("state=diverged", "lr=7"),
        ("lr>=1e-2 lr<1", "run_10 run_9"),
        ("optimizer/lr=0.001", "other"),
        ("best<0.25 epochs!=4", "run_10 lr=7"),
        ("lr=", "lr=7"),
        ("<=>", ""),
        ("lr < 0.05 lr>= 0.01", "run_10"),
        ("val_loss<0.3 state!=diverged", "run_10"),
        ("loss<0.35", "other"),
        ("step>0 step <2 run_", "run_10 run_9"),
    ] {
        assert_eq!(ids(search, "best"), found, "{search}");
    }
    for (search, hint) in [
        ("rate<1", "No run has a hyperparameter or a metric `rate`"),
        ("lr<small", "with a number"),
        ("val_loss<0.3", "best value"),
    ] {
        let board = ask(&store().0, &mut BoardCache::default(), search, "best");
        assert!(board["hint"].as_str().unwrap().contains(hint), "{board}");
    }
}

#[test]
fn live_runs_are_suggested_first_and_only_what_differs_is_sent() {
    let board = ask(&store().0, &mut BoardCache::default(), "run_9", "best");
    assert_eq!(board["suggested"], json!(["run_9", "run_10", "lr=7", "other"]));
    assert_eq!(board["rows"][0]["params"], json!({"optimizer/lr": 0.1}));
    assert_eq!(board["states"], json!({"diverged": 1, "running": 1, "stopped": 2}));
}

#[test]
fn what_is_remembered_changes_with_the_data_and_only_then() {
    let ((store, feed), mut memo) = (store(), BoardCache::default());
    let mut after = |first_loss| {
        feed.lock().run("run_9").set_value(0, "val_loss", first_loss);
        let best = ask(&store, &mut memo, "run_9", "best")["rows"][0]["best"].as_f64();
        (best, picked(&store.snapshot().runs, &["run_9".into()], &[], &mut memo).remove(0).revision)
    };
    let (first, same, changed) = (after(0.9), after(0.9), after(0.05));
    assert_eq!(first, same);
    assert_eq!((first.0, changed.0), (Some(0.5), Some(0.05)));
    assert_ne!(first.1, changed.1);
}
