//! Tells a training log from a data set, which may well have a column `step` or `round`.

use std::io::{self, Read};

use super::{Context, names};
use crate::format::table::TableFile;
use crate::io::input::InputPath;
use crate::io::rotated::{self, skip_hole};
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

pub fn vet(
    path: &InputPath,
    is_rotated: bool,
    folder: &str,
    context: &Context,
) -> io::Result<Verdict> {
    // A pipe with a table's name holds nothing that could be lost, so it is not reported.
    if path.as_path().metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(Verdict::Data);
    }
    let length = path.stamp()?.length;
    if length == 0 && !is_rotated {
        return Ok(Verdict::TooEarly);
    }
    let ((mut file, _), mut bytes) = (skip_hole(path.open()?, &context.pulse)?, Vec::new());
    (&mut file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let copy_speaks_of_training = |copy: &rotated::RotatedCopy| {
        let mut head = Vec::new();
        let read = copy.open().and_then(|copy| copy.take(HEAD_BYTES).read_to_end(&mut head));
        read.is_ok() && speaks_of_training(&decode(&head))
    };
    let is_among_data = names::is_among_data(folder);
    if speaks_of_training(&decode(&bytes))
        || (names::says_log(&path.name()) && !is_among_data)
        || (is_rotated && rotated::copies(path).iter().any(copy_speaks_of_training))
    {
        return Ok(Verdict::Log);
    }
    if is_among_data || length > MAX_UNSURE_BYTES {
        return Ok(Verdict::Data);
    }
    file.take(MAX_UNSURE_BYTES).read_to_end(&mut bytes)?;
    let rows = decode(&bytes).split(['\r', '\n']).filter(|line| !line.trim().is_empty()).count();
    let (columns, pulse) = (context.columns.clone(), context.pulse.clone());
    let mut table = TableFile::new(path.clone(), is_rotated, columns, context.skips.muted(), pulse);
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

/// Whether a table that is no log has the rows of one, as it does once rotation has taken its header.
pub fn has_lost_header(
    path: &InputPath,
    is_rotated: bool,
    folder: &str,
    context: &Context,
) -> bool {
    if names::is_among_data(folder) {
        return false;
    }
    let mut bytes = Vec::new();
    let has_hole = path.open().and_then(|file| {
        let (file, has_hole) = skip_hole(file, &context.pulse)?;
        file.take(HEAD_BYTES).read_to_end(&mut bytes).map(|_| has_hole)
    });
    let Ok(has_hole) = has_hole else { return false };
    let is_likely = has_hole || is_rotated || names::may_be_log(&path.name());
    starts_with_rows(&decode(&bytes), is_likely)
}

/// Whether the text has no headings, and has a column that counts. Unless the file is likely to be a
/// log, the count must start past 1 and below a Unix time, unlike a data set's ids and clocks.
fn starts_with_rows(head: &str, is_likely: bool) -> bool {
    let whole_lines = head.rsplit_once(['\r', '\n']).map_or(head, |(lines, _)| lines);
    let lines = whole_lines.split(['\r', '\n']).filter(|line| !line.is_empty());
    let numbers = |line: &str| -> Vec<Option<f64>> {
        let delimiter = [';', '\t', '|'].into_iter().find(|&one| line.contains(one));
        let cells = line.split(delimiter.unwrap_or(','));
        cells.map(|cell| cell.trim_matches([' ', '"']).replace(',', ".").parse().ok()).collect()
    };
    let mut rows: Vec<_> = lines.map(numbers).collect();
    // Rotation may have cut the first line.
    if rows.len() > 1 && rows[0].len() < rows[1].len() && rows[0].iter().any(Option::is_some) {
        rows.remove(0);
    }
    let counts = |column: usize| {
        let whole = |row: &Vec<Option<f64>>| row.get(column)?.filter(|one| one.fract() == 0.0);
        let Some(rounds) = rows.iter().map(whole).collect::<Option<Vec<_>>>() else { return false };
        rounds.is_sorted()
            && (is_likely || ((2.0..1e9).contains(&rounds[0]) && rounds.first() < rounds.last()))
    };
    rows.first()
        .is_some_and(|first| first.iter().flatten().count() > 1 && (0..first.len()).any(counts))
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
