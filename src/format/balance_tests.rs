//! No value is lost: whatever the steps do, each reader shows every number or sets it aside for a reason.

use std::fmt::Write;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::{Strategy, prop_assert, prop_assert_eq, prop_oneof, proptest};

use super::reader::{Input, LogFormat, LogProblem};
use super::{
    FORMATS, console, document, dvclive, events, mlflow, nvflare, sacred, table, trainer_state,
    wandb,
};
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::metrics::Skips;
use crate::model::runs::ValueTally;
use crate::testing::write_tree;

/// A value of `loss` or of `val_loss`, from one of two writers.
#[derive(Clone, Copy, Debug)]
struct WrittenValue {
    step: i64,
    name: &'static str,
    writer: usize,
    value: f32,
}

/// Steps that mostly go on, and also repeat, go back, jump to 0 and start over.
fn histories() -> impl Strategy<Value = Vec<WrittenValue>> {
    let moves = prop_oneof![8 => 1..4i64, 3 => 0..1i64, 2 => -6..0i64, 1 => -99..-98i64];
    vec((moves, 0..4usize, 0..9usize, 0..40u8), 4..40).prop_map(|draws| {
        let mut step = 0;
        let logged = |(by, name, writer, value): (i64, usize, usize, u8)| {
            step = (step + by).max(0);
            WrittenValue {
                step,
                name: ["loss", "val_loss"][name / 3],
                writer: writer / 8,
                value: f32::from(value) + 0.5,
            }
        };
        draws.into_iter().map(logged).collect()
    })
}

fn lines(history: &[WrittenValue], line: impl Fn(&WrittenValue) -> String) -> String {
    history.iter().fold(String::new(), |mut text, own| {
        writeln!(text, "{}", line(own)).map(|()| text).unwrap()
    })
}

fn of_name<'a>(history: &'a [WrittenValue], name: &'a str) -> Vec<WrittenValue> {
    history.iter().copied().filter(|own| own.name == name).collect()
}

/// Writes a history below a folder, and returns the log's path there and its files.
type LogWriter = fn(&Path, &[WrittenValue]) -> (&'static str, Vec<&'static str>);

fn one_file(folder: &Path, content: impl AsRef<[u8]>) -> (&'static str, Vec<&'static str>) {
    std::fs::write(folder.join("log"), content).unwrap();
    ("log", vec!["log"])
}

fn rows(history: &[WrittenValue]) -> String {
    Vec::from_iter(
        history
            .iter()
            .map(|own| format!(r#"{{"step": {}, "{}": {}}}"#, own.step, own.name, own.value)),
    )
    .join(",\n")
}

fn mlflow_lines(history: &[WrittenValue]) -> String {
    lines(history, |own| format!("1700000000000 {} {}", own.value, own.step))
}

fn writers() -> Vec<(&'static LogFormat, LogWriter)> {
    vec![
        (&table::FORMAT, |folder, history| one_file(folder, rows(history) + "\n")),
        (&table::FORMAT, |folder, history| {
            one_file(
                folder,
                "round,client,loss\n".to_owned()
                    + &lines(history, |own| format!("{},c{},{}", own.step, own.writer, own.value)),
            )
        }),
        (&document::FORMAT, |folder, history| {
            one_file(folder, format!(r#"{{"log": [{}]}}"#, rows(history)))
        }),
        (&trainer_state::FORMAT, |folder, history| {
            one_file(folder, format!(r#"{{"log_history": [{}]}}"#, rows(history)))
        }),
        (&console::FORMAT, |folder, history| {
            one_file(
                folder,
                lines(history, |own| {
                    format!("[rank{}]: step {} | {} {}", own.writer, own.step, own.name, own.value)
                }),
            )
        }),
        (&console::FORMAT, |folder, history| {
            one_file(
                folder,
                lines(history, |own| format!("Epoch {}\n{}: {}", own.step, own.name, own.value)),
            )
        }),
        (&wandb::FORMAT, |folder, history| {
            let records = history
                .iter()
                .map(|own| wandb::tests::row(own.step, &[(own.name, &own.value.to_string())]));
            one_file(folder, wandb::tests::file_of(&Vec::from_iter(records)))
        }),
        (&events::FORMAT, |folder, history| {
            for (writer, name) in ["a", "b"].into_iter().enumerate() {
                let own = history.iter().zip(0..).filter(|(own, _)| own.writer == writer);
                let records = own.flat_map(|(own, at)| {
                    events::tests::record(1.7e9 + f64::from(at), own.step, own.name, own.value)
                });
                std::fs::write(folder.join(name), Vec::from_iter(records)).unwrap();
            }
            (".", vec!["a", "b"])
        }),
        (&mlflow::METRIC_FILE, |folder, history| one_file(folder, mlflow_lines(history))),
        (&mlflow::RUN_FOLDER, |folder, history| {
            let [loss, other] =
                ["loss", "val_loss"].map(|name| mlflow_lines(&of_name(history, name)));
            write_tree(
                folder,
                &[
                    ("meta.yaml", "status: 1"),
                    ("metrics/loss", &loss),
                    ("metrics/val_loss", &other),
                ],
            );
            (".", Vec::new())
        }),
        (&mlflow::DATABASE, |folder, history| {
            let inserts = lines(history, |own| {
                format!(
                    "INSERT INTO metrics VALUES ('{}', {}, 1, 'a', {}, 0);",
                    own.name, own.value, own.step
                )
            });
            let script = format!(
                "PRAGMA synchronous = 0; {}; DELETE FROM metrics; {inserts}",
                mlflow::tests::TABLES
            );
            rusqlite::Connection::open(folder.join("log")).unwrap().execute_batch(&script).unwrap();
            ("log", Vec::new())
        }),
        (&dvclive::FORMAT, |folder, history| {
            let [loss, other] = ["loss", "val_loss"].map(|name| {
                "step\tx\n".to_owned()
                    + &lines(&of_name(history, name), |own| format!("{}\t{}", own.step, own.value))
            });
            write_tree(
                folder,
                &[("plots/metrics/loss.tsv", &loss), ("plots/metrics/val/loss.tsv", &other)],
            );
            (".", Vec::new())
        }),
        (&sacred::FORMAT, |folder, history| {
            let (steps, values): (Vec<_>, Vec<_>) =
                history.iter().map(|own| (own.step, own.value)).unzip();
            write_tree(
                folder,
                &[(
                    "metrics.json",
                    &format!(r#"{{"loss": {{"steps": {steps:?}, "values": {values:?}}}}}"#),
                )],
            );
            (".", Vec::new())
        }),
        (&nvflare::FORMAT, |folder, history| {
            let line = |own: &WrittenValue| {
                let site = format!(
                    r#"{{"name": "site-{}", "metrics": [{{"name": "{}", "value": {}}}]}}"#,
                    own.writer, own.name, own.value
                );
                format!(r#"{{"round": {}, "sites": [{site}]}}"#, own.step)
            };
            write_tree(folder, &[("metrics/round_metrics.jsonl", &lines(history, line))]);
            (".", Vec::new())
        }),
    ]
}

#[test]
fn every_format_has_a_writer_here() {
    let writers = writers();
    assert!(
        FORMATS.iter().all(|&format| writers.iter().any(|(own, _)| std::ptr::eq(*own, format)))
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn values_written_equal_values_shown_plus_values_set_aside(history in histories()) {
        for (format, write) in writers() {
            let folder = tempfile::tempdir().unwrap();
            let (log, files) = write(folder.path(), &history);
            let root = InputPath::root(folder.path().into(), Skips::new("test").muted());
            let path = if log == "." { root.clone() } else { root.join(log) };
            let mut reader = (format.open)(Input { path, is_named: true, skips: root.skips().clone(), ..Input::found(folder.path()) });
            reader.set_files(files.into_iter().map(|name| root.join(name)).collect());
            reader.catch_up(&Heartbeat::default());
            // A reader that refuses the log reports a problem, so nothing is lost silently.
            if let Some(problem) = reader.problem() {
                prop_assert!(matches!(problem, LogProblem::Unclear(_)), "{problem}");
                continue;
            }
            let mut balance = ValueTally::default();
            reader.runs().iter_mut().for_each(|(_, run)| balance += run.shown_copy().balance());
            prop_assert_eq!((balance.read, balance.missing()), (history.len() as u64, 0), "{}: {}", format.name, balance);
            prop_assert!(balance.shown > 0);
        }
    }
}
