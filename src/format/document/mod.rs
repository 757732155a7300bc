//! One JSON document that holds a whole history: lists by metric, rows below a key, or pairs of
//! round and value.

mod curves;
#[cfg(test)]
mod tests;

use self::curves::Curves;
use super::reader::{FileSample, Fit, Input, LogFormat, LogProblem, Origin, RunReader, only_run};
use super::rereading::Rereading;
use super::table::round_rank;
use super::{series, words};
use crate::clock::unix_now;
use crate::io::Heartbeat;
use crate::io::input::InputPath;
use crate::io::literal::{self, Literal};
use crate::model::runs::Run;

pub const MAX_BYTES: u64 = 256 << 20;
/// A document that the user did not name is read only up to this size. Larger ones are taken for a data set's
/// labels.
const MAX_FOUND_BYTES: u64 = 32 << 20;
/// The file is written in place, so a parse error is not reported until this long after the last write.
const WRITING_SECONDS: f64 = 10.0;
const NO_CURVES: &str =
    "is valid JSON, but has no list of a metric's values and no rows with numbers";

pub static FORMAT: LogFormat =
    LogFormat { recognise, ..LogFormat::new("JSON documents", Origin::Text, open) };

/// Strips leading comments and a surrounding Markdown code fence.
fn bare(text: &str) -> &str {
    let mut rest = text.trim_start();
    while ["//", "#", "```"].iter().any(|mark| rest.starts_with(mark)) {
        rest = rest.split_once('\n').map_or("", |(_, later)| later.trim_start());
    }
    rest.trim_end().trim_end_matches("```")
}

fn recognise(sample: &FileSample) -> Fit {
    let (text, input) = (bare(sample.text), sample.input);
    let second = text.get(1..).unwrap_or("").trim_start();
    let opens = text.starts_with('{') || (text.starts_with('[') && second.starts_with(['{', '[']));
    let first_row = text.strip_prefix('[').and_then(literal::parse_start);
    let has_rounds = first_row.is_some_and(|(row, _)| {
        row.entries().any(|(key, value)| value.number().is_some() && round_rank(key).is_some())
    });
    // JSON Lines and arrays of rows with rounds are left to the table and console readers.
    if !opens
        || has_rounds
        || input.path.name().ends_with("jsonl")
        || literal::parse_start(text).is_some_and(|(_, rest)| !rest.trim().is_empty())
    {
        return Fit::No;
    }
    let mut keys = text
        .split(':')
        .filter_map(|part| part.trim_end().strip_suffix(['"', '\''])?.rsplit(['"', '\'']).next());
    let is_likely = input.is_named
        || (!sample.is_among_data
            && (sample.is_named_like_log || keys.any(words::speaks_of_training)));
    if !is_likely {
        return Fit::No;
    }
    let whole = input.path.read_text(if input.is_named { MAX_BYTES } else { MAX_FOUND_BYTES });
    match whole.as_deref().map(bare).map(literal::parse) {
        Ok(Some(document)) if Curves::of(&document).is_log(input.is_named) => Fit::Yes,
        // One row on one line is the start of a table.
        Ok(Some(row))
            if text.trim_end().lines().count() == 1
                && row.entries().any(|(key, _)| round_rank(key).is_some()) =>
        {
            Fit::No
        }
        Ok(Some(_)) => Fit::Refused(NO_CURVES.into()),
        Ok(None) if text.lines().next().is_some_and(|line| line.trim_end().ends_with('}')) => {
            Fit::No
        }
        Ok(None) => {
            Fit::Refused("begins like JSON, but is cut short or damaged; save it again".into())
        }
        Err(error) => Fit::Refused(format!("cannot be read: {error}")),
    }
}

fn open(input: Input) -> Box<dyn RunReader> {
    Box::new(Document {
        path: input.path,
        rereading: Rereading::default(),
        run: None,
        problem: None,
    })
}

struct Document {
    path: InputPath,
    rereading: Rereading,
    run: Option<Run>,
    /// The problem, and the file's modification time in Unix seconds.
    problem: Option<(LogProblem, f64)>,
}

/// The run in a parsed document.
pub fn to_run(document: &Literal, path: &InputPath, written_at: f64) -> Run {
    let mut run = series::draft(path, written_at);
    run.is_table = true;
    Curves::of(document).record(&mut run);
    run
}

impl RunReader for Document {
    fn catch_up(&mut self, heartbeat: &Heartbeat) -> bool {
        let Self { path, rereading, run, problem } = self;
        rereading.if_changed([&*path], |written_at| {
            heartbeat.beat();
            let text = path.read_text(MAX_BYTES);
            *problem = match text.as_deref().map(bare).map(literal::parse) {
                Ok(Some(document)) => {
                    *run = Some(to_run(&document, path, written_at));
                    None
                }
                Ok(None) => Some((
                    LogProblem::NoLog(format!(
                        "{} is no longer valid JSON; if nothing is still writing it, save it again",
                        path.display()
                    )),
                    written_at,
                )),
                Err(error) => Some((LogProblem::unreadable(path, error), 0.0)),
            };
        })
    }

    fn runs(&mut self) -> Vec<(String, Run)> {
        only_run(self.run.as_mut().filter(|run| run.metrics.len() > 0))
    }

    fn problem(&self) -> Option<LogProblem> {
        let (problem, written_at) = self.problem.as_ref()?;
        (unix_now() - written_at >= WRITING_SECONDS).then(|| problem.clone())
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(text: &str, path: &InputPath) -> Option<Run> {
    literal::parse(bare(text)).map(|document| to_run(&document, path, 0.0))
}
