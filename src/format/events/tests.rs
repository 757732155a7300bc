//! Restarts, several writers and hyperparameters, on files that grow.

use std::fs::File;
use std::io::Write;

use prost::Message;

use super::records::framed;
use super::wire::{Event, Hparams, Value, event, hparams, value};
use super::*;
use crate::model::runs::{Param, RunState};

/// `a5` is writer `a` logging `loss` at step 5, and `a5v` logging `val`. `a+` opens the file, and
/// `a!5` is `purge_step=5`. Each value is its writer's place in the alphabet.
fn records(script: &str) -> Vec<(&str, Vec<u8>)> {
    let mut records = Vec::new();
    for (at, word) in script.split(' ').enumerate() {
        let (writer, what) = word.split_at(1);
        let mut event = Event { wall_time: 1.7e9 + at as f64, ..Default::default() };
        if let Some(step) = what.strip_prefix('!') {
            (event.step, event.session_log) =
                (step.parse().unwrap(), Some(event::SessionLog { status: 1 }));
        } else if what != "+" {
            let (step, tag) = what.strip_suffix('v').map_or((what, "loss"), |step| (step, "val"));
            event = scalar(event.wall_time, step.parse().unwrap(), tag, word.as_bytes()[0].into());
        }
        records.push((writer, framed(&event.encode_to_vec())));
    }
    records
}

fn summary(wall_time: f64, step: i64, value: Value) -> Event {
    let summary = Some(event::Summary { values: vec![value] });
    Event { wall_time, step, summary, session_log: None }
}

fn scalar(time: f64, step: i64, tag: &str, value: f32) -> Event {
    summary(time, step, Value { tag: tag.into(), simple_value: Some(value), ..Default::default() })
}

/// One scalar as it stands in a file.
pub fn record(time: f64, step: i64, tag: &str, value: f32) -> Vec<u8> {
    framed(&scalar(time, step, tag, value).encode_to_vec())
}

struct EventsFixture(tempfile::TempDir, EventFiles);

impl EventsFixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), EventFiles::new("run".into(), Skips::new("test")))
    }

    fn append(&self, name: &str, bytes: &[u8]) {
        let file = File::options().create(true).append(true).open(self.0.path().join(name));
        file.unwrap().write_all(bytes).unwrap();
    }

    fn read(&mut self) -> Option<Run> {
        self.1.set_files(
            self.0.path().read_dir().unwrap().map(|one| one.unwrap().path().into()).collect(),
        );
        self.1.catch_up(&Heartbeat::default());
        self.1.run().map(Run::settled_copy)
    }

    /// The curves in the script's words.
    fn curves(&mut self) -> String {
        let mut words = Vec::new();
        for (name, metric) in self.read().iter().flat_map(|run| run.metrics.iter()) {
            let end = if name == "val" { "v" } else { "" };
            let word = |(step, value)| format!("{}{step}{end}", char::from(value as u8));
            words.extend(metric.value.points().iter().map(word));
        }
        words.join(" ")
    }
}

#[test]
fn only_a_restart_replaces_values_however_the_files_arrive() {
    for (script, expected) in [
        // Writers that take turns, lag, open late, or are idle.
        ("a+ b+ a1 b2 a3 b4 a5 b6", "a1 b2 a3 b4 a5 b6"),
        ("a+ b+ a1 a4 a5 b2 b3", "a1 b2 b3 a4 a5"),
        ("a1 a4 a5 b+ b2 b3 a6", "a1 b2 b3 a4 a5 a6"),
        ("a!0 b!0 a0 a1 a2", "a0 a1 a2"),
        ("a!0 a0 a1 b!0", "a0 a1"),
        ("a!0 a0 a1 b!0 b0v a2", "a0 a1 a2 b0v"),
        ("b1 b2 a+ a3", "b1 b2 a3"),
        // Restarts.
        ("a1 a2 a3 a4 a4v b+ b2", "a1 b2 a4v"),
        ("b1 b2 b3 b4 a+ a2 a3", "b1 a2 a3"),
        ("a1 a2 a3 a4 a4v b!3 b3", "a1 a2 b3"),
        ("a1 a2 a3 a4 a5 a2 a3", "a1 a2 a3"),
        ("a1 a2 a3 a4 a5 a3", "a1 a2 a3"),
        ("a10 a20 a30 b+ b25 b35", "a10 a20 b25 b35"),
        ("a0 a1 a2 a3 a0v a1v b+ b0 b0v b1", "b0 b1 b0v"),
        ("a0 a1 a2 a3 a4 a5 b+ b0 b3 b6", "b0 b3 b6"),
        ("a+ b+ a1 b2 a3 b4 a5 c+ d+ c2 d3", "a1 c2 d3"),
        // Stray steps.
        ("a0 a1 a2 b+ b0", "a0 a1 a2"),
        ("a10 a30 a50 a5 a20 a40 a15 a30 a45", "a5 a10 a15 a20 a30 a40 a45 a50"),
        ("a1 a2 a3 a0", "a0 a1 a2 a3"),
        ("a1 a2 a0 a3 a0 a0 a4", "a0 a1 a2 a3 a4"),
        ("a1 a2 a3 a4 a2 a5", "a1 a2 a3 a4 a5"),
        ("a0 a1 a2 a3 a4 a5 b+ b0 b3 b4", "a0 a1 a2 b3 b4"),
    ] {
        let records = records(script);
        let mut by_file = records.clone();
        by_file.sort_by_key(|&(writer, _)| writer);
        let mut last_file_first = records.clone();
        last_file_first.sort_by_key(|&(writer, _)| Reverse(writer));
        for (way, (records, is_live)) in
            [(&records, false), (&records, true), (&by_file, true), (&last_file_first, true)]
                .into_iter()
                .enumerate()
        {
            let mut folder = EventsFixture::new();
            for (writer, record) in records {
                folder.append(writer, record);
                if is_live {
                    folder.read();
                }
            }
            assert_eq!(folder.curves(), expected, "{script}, way {way}");
        }
    }
}

#[test]
fn times_follow_a_restart_whose_pause_is_no_duration() {
    let mut folder = EventsFixture::new();
    records("a1 a1 a2 a3 a4 a5 b+ b3 b4 c+ c1v")
        .iter()
        .for_each(|(name, one)| folder.append(name, one));
    let run = folder.read().unwrap();
    let times: Vec<_> =
        run.times.points().iter().map(|(step, time)| (step, time - 1.7e9)).collect();
    assert_eq!(times, [(1, 0.0), (2, 2.0), (3, 7.0), (4, 8.0)]);
    assert_eq!(Vec::from_iter(run.durations.points().iter()), [(2, 2.0), (3, 1.0), (4, 1.0)]);
}

#[test]
fn more_writers_than_may_be_open_are_merged() {
    let mut folder = EventsFixture::new();
    for writer in 0..50 {
        let steps = (writer..5000).step_by(50);
        let events = steps.map(|step| scalar(1.7e9 + step as f64, step, "loss", step as f32));
        let bytes: Vec<_> = events.flat_map(|event| framed(&event.encode_to_vec())).collect();
        folder.append(&writer.to_string(), &bytes);
    }
    let run = folder.read().unwrap();
    assert!(run.metrics[0].value.points().iter().eq((0..5000).map(|step| (step, step as f64))));
}

#[test]
fn a_value_rewritten_in_the_middle_is_read_again() {
    let mut folder = EventsFixture::new();
    let path = folder.0.path().join("a");
    for (version, steps) in [(1u8, 99), (2, 99), (3, 100)] {
        let value = |step| if step == 50 { f32::from(version) } else { 0.0 };
        let events = (0..steps).map(|step| scalar(1.7e9, step, "loss", value(step)));
        let mut file = File::create(&path).unwrap();
        events.for_each(|event| file.write_all(&framed(&event.encode_to_vec())).unwrap());
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(version.into()))
            .unwrap();
        assert_eq!(folder.read().unwrap().metrics[0].value.get(50), Some(version.into()));
    }
}

#[test]
fn a_sessions_end_stands_until_the_next_value() {
    let mut folder = EventsFixture::new();
    let mut state_after = |event: Event| {
        folder.append("a", &framed(&event.encode_to_vec()));
        folder.read().map(|run| (run.status.state, run.params.get("lr").cloned()))
    };
    let plugin = |data: Hparams| {
        let plugin =
            value::metadata::Plugin { name: "hparams".into(), content: data.encode_to_vec() };
        let metadata = Some(value::Metadata { plugin: Some(plugin) });
        summary(1.7e9, 0, Value { metadata, ..Default::default() })
    };
    let end = |status| {
        plugin(Hparams { end: Some(hparams::End { status, time: 0.0 }), ..Default::default() })
    };
    let rate = hparams::Value { kind: Some(hparams::value::Kind::Number(0.1)) };
    let start = Some(hparams::Start { params: [("lr".to_owned(), rate)].into() });
    assert_eq!(state_after(plugin(Hparams { start, ..Default::default() })), None);
    assert_eq!(state_after(end(1)), None);
    assert_eq!(state_after(scalar(1.7e9, 0, "hp_metric", -1.0)), None);
    for (event, state) in [
        (scalar(1.7e9, 0, "loss", 1.0), None),
        (end(1), None),
        (scalar(1.7e9, 1, "loss", 1.0), None),
        (end(1), Some(RunState::Completed)),
        (scalar(1.7e9, 2, "loss", 1.0), None),
        (end(2), Some(RunState::Failed)),
    ] {
        assert_eq!(state_after(event), Some((state, Some(Param::Number(0.1)))));
    }
}
