//! Tells a training log from a data set, which may well have a column `step` or `round`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{Context, names};
use crate::format::table::TableFile;
use crate::text::decode;

const HEAD_BYTES: u64 = 4 << 10;
/// A larger table must have a word of training in its name or headings.
const MAX_UNSURE_BYTES: u64 = 1 << 20;
/// A heading, a comment and a last line that is half written.
const SPARE_LINES: usize = 3;
const TRAINING_WORDS: [&str; 24] = [
    "acc",
    "accuracy",
    "reward",
    "rew",
    "lr",
    "metric",
    "val",
    "valid",
    "validation",
    "eval",
    "train",
    "training",
    "auc",
    "perplexity",
    "ppl",
    "mse",
    "mae",
    "rmse",
    "bleu",
    "iou",
    "miou",
    "dice",
    "psnr",
    "grad",
];

/// What a file seems to be.
pub enum Verdict {
    Log,
    Data,
    /// It has no rows yet.
    TooEarly,
    /// Its end is held back for a moment, in case it is half written.
    Waiting,
}

pub fn vet(path: &Path, folder: &str, context: &Context) -> io::Result<Verdict> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Ok(Verdict::Data);
    }
    if metadata.len() == 0 {
        return Ok(Verdict::TooEarly);
    }
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_among_data = names::is_among_data(folder);
    if speaks_of_training(&decode(&bytes)) || (names::says_log(&name) && !is_among_data) {
        return Ok(Verdict::Log);
    }
    if is_among_data || metadata.len() > MAX_UNSURE_BYTES {
        return Ok(Verdict::Data);
    }
    file.take(MAX_UNSURE_BYTES).read_to_end(&mut bytes)?;
    let rows = decode(&bytes).split(['\r', '\n']).filter(|line| !line.trim().is_empty()).count();
    let (columns, pulse) = (context.columns.clone(), context.pulse.clone());
    let mut table = TableFile::new(path.to_owned(), columns, context.skips.muted(), pulse);
    if table.catch_up().is_err() {
        return Ok(Verdict::Data);
    }
    let is_waiting = table.is_waiting();
    let run = table.runs().next().map(|(part, run)| (part.is_none(), run.settled_copy()));
    Ok(match run {
        None if is_waiting => Verdict::Waiting,
        None if rows <= SPARE_LINES => Verdict::TooEarly,
        // A log has a row for each round, or for each participant in it.
        Some((true, run)) => {
            let members = run.members.iter().count().max(1);
            let rounds = run.all_rounds().len();
            if rows <= rounds * members + SPARE_LINES.min(rounds) {
                Verdict::Log
            } else {
                Verdict::Data
            }
        }
        _ => Verdict::Data,
    })
}

/// Only headings and keys count, since a data set's text may hold any word.
fn speaks_of_training(head: &str) -> bool {
    let has_word = |text: &str| {
        text.to_ascii_lowercase().contains("loss")
            || names::words(text).any(|word| names::is_one_of(word, &TRAINING_WORDS))
    };
    if head.trim_start().starts_with(['{', '[']) {
        let before_colons = head.split_inclusive(':').filter_map(|part| part.strip_suffix(':'));
        let quoted = before_colons.filter_map(|part| part.trim_end().strip_suffix(['"', '\'']));
        return quoted.filter_map(|part| part.rsplit(['"', '\'']).next()).any(has_word);
    }
    let is_number = |cell: &str| cell.trim_matches([' ', '"']).parse::<f64>().is_ok();
    let cells = |line| str::split(line, [',', ';', '\t']);
    let mut headings = head.split(['\r', '\n']).take_while(|line| !cells(line).any(is_number));
    headings
        .any(|line| cells(line).any(|cell| cell.trim().split(' ').count() <= 4 && has_word(cell)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_headings_and_keys_speak_of_training() {
        for head in ["# seed 1\nround,trainLoss\n", "step;Val Acc\n", "{\"step\": 1, \"lr\" : 2}"] {
            assert!(speaks_of_training(head), "{head}");
        }
        for head in ["step,split\n1,train\n", "{\"step\": 1, \"text\": \"a loss: of words\"}"] {
            assert!(!speaks_of_training(head), "{head}");
        }
    }
}
