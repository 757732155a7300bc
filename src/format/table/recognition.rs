//! Tells a training log from a data set, which may well have a column `step` or `round`.

use std::io::Read;

use super::names::ColumnNames;
use super::reading::TablePass;
use super::sink::BadLineReporter;
use crate::format::reader::{FileSample, Fit, Input};
use crate::format::words;
use crate::io::rotated;
use crate::text::decode;

const HEAD_BYTES: usize = 4 << 10;
/// A file of up to this many lines may have no row yet: only a header, a comment and a half-written line.
const SPARE_LINES: u64 = 3;

/// Classifies a file by parsing only the sample, so that the result does not change with the file's size.
pub fn recognise(sample: &FileSample) -> Fit {
    let Input { path, is_named, is_rotated, .. } = sample.input;
    let mut trial = trial_reading(sample);
    let (lines, skipped) = (trial.parser.lines_read(), trial.parser.lines_skipped());
    // A printed log may have rows among its other lines.
    let is_clean = trial.parser.has_numbers()
        && (skipped <= 1 || 5 * skipped < trial.sink.rows)
        && !trial.parser.is_json_after_text();
    let fit = if is_clean { Fit::Yes } else { Fit::Perhaps };
    if *is_named {
        return fit;
    }
    let copy_speaks_of_training = |copy: &rotated::RotatedCopy| {
        let mut head = Vec::new();
        let read = copy.open().and_then(|copy| copy.take(HEAD_BYTES as u64).read_to_end(&mut head));
        read.is_ok() && speaks_of_training(&decode(&head))
    };
    let says_log = sample.is_named_like_log && !sample.is_among_data;
    if *is_rotated && (says_log || rotated::copies(path).iter().any(copy_speaks_of_training)) {
        return fit;
    }
    let head = &sample.text[..sample.text.floor_char_boundary(HEAD_BYTES)];
    let is_likely = says_log || speaks_of_training(head);
    if !trial.parser.is_log() {
        let may_lack_header = sample.has_hole || *is_rotated || sample.is_named_like_log;
        return match trial.parser.fault() {
            _ if !sample.is_among_data && starts_with_rows(head, may_lack_header) => Fit::Damaged(
                "has rows but no header, as after `copytruncate`; keep the rotated copy that has the header beside it, or put the header back".into(),
            ),
            Some((line, problem)) if is_likely && has_form_of_table(head) => Fit::Refused(format!("line {line}: {problem}")),
            _ => Fit::No,
        };
    }
    if is_likely {
        return fit;
    }
    let is_alone = trial.unclear.is_none() && trial.sink.drafts.len() == 1;
    let run = trial.sink.drafts.values_mut().next().map(|draft| draft.run.settled_copy());
    match run.filter(|_| is_alone && !sample.is_among_data) {
        None if lines <= SPARE_LINES && sample.is_whole => Fit::No,
        // A log has a row for each round, or for each participant in it.
        Some(run) if trial.sink.rows + skipped <= (run.all_rounds().len() * run.members.len().max(1)) as u64 + 1 => fit,
        _ if sample.is_among_data => Fit::No,
        _ => Fit::Refused("looks like a data set, since it has several rows for a round and no heading such as `loss`; if it is a log, give it to --rounds.file".into()),
    }
}

fn trial_reading(sample: &FileSample) -> TablePass {
    let Input { path, is_named, columns, skips, .. } = sample.input;
    let mut reading = TablePass::new(
        ColumnNames::new(columns.clone(), *is_named),
        BadLineReporter::new(path.display(), skips.muted()),
    );
    reading.parser.feed(sample.bytes, &mut reading.sink);
    match sample.is_whole {
        true => reading.finish(),
        false => reading.parser.pause(&mut reading.sink),
    }
    let reviewed = reading.review(&|take| {
        take(sample.bytes);
        Ok(())
    });
    reviewed.expect("the sample is in memory");
    reading
}

/// Whether its last lines have the same number of cells, or are objects.
fn has_form_of_table(text: &str) -> bool {
    let whole_lines = text.rsplit_once(['\r', '\n']).map_or(text, |(lines, _)| lines);
    let last = Vec::from_iter(
        whole_lines.split(['\r', '\n']).filter(|line| !line.is_empty()).rev().take(5),
    );
    let is_delimiter = |delimiter: char| {
        last.iter().all(|line| {
            line.contains(delimiter)
                && line.matches(delimiter).count() == last[0].matches(delimiter).count()
        })
    };
    [',', ';', '\t'].into_iter().any(is_delimiter) || last.iter().all(|line| line.starts_with('{'))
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
    let has_word = words::speaks_of_training;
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
