//! Finds the curves in a document, by the shape of its parts.

use std::collections::HashMap;

use crate::format::series;
use crate::format::table::round_rank;
use crate::format::words::{is_listed, is_measure, is_result};
use crate::io::literal::Literal;
use crate::metrics::clip;
use crate::model::runs::{Param, Point, Reason, Run};

/// Keys whose contents are hyperparameters.
const SETTINGS: &str = "config cfg args arguments params parameters hparams hyperparameters hyperparams settings \
    configuration options opt run_config";
/// These keys hold the values of the metric that the key above them names.
const VALUES: &str = "values value data y";
const LABELS: &str = "client client_id cid node rank worker site participant seed fold";
const PHASE_KEYS: &str = "phase split mode stage metric name tag";
const MAX_CURVES: usize = 10_000;

/// A document's numbers.
#[derive(Default)]
pub struct Curves<'a> {
    /// Each curve with its path of keys from the document's root.
    curves: Vec<(Vec<String>, DocumentCurve)>,
    places: HashMap<Vec<String>, usize>,
    settings: Vec<(String, &'a str)>,
    single_numbers: usize,
    without_round: usize,
    bookkeeping: usize,
    past_limit: usize,
}

#[derive(Default)]
struct DocumentCurve {
    points: Vec<Point>,
    /// The document states the points' rounds. Otherwise they are numbered by position.
    is_numbered: bool,
}

fn number(value: &Literal) -> Option<f64> {
    value.text().filter(|text| !text.starts_with(['t', 'T', 'f', 'F']))?.trim().parse().ok()
}

fn whole(value: &Literal) -> Option<i64> {
    number(value).filter(|own| own.fract() == 0.0 && own.abs() < 9e15).map(|own| own as i64)
}

fn count_numbers(value: &Literal) -> usize {
    let inner = value.items().iter().chain(value.entries().map(|(_, own)| own));
    usize::from(number(value).is_some()) + inner.map(count_numbers).sum::<usize>()
}

/// A list of numbers, with `null` or text such as `n/a` for a round that has none.
fn is_number_list(value: &Literal) -> bool {
    let items = value.items();
    let is_gap = |item: &Literal| number(item).is_none() && item.text().is_some();
    let [numbers, words] = [|item: &Literal| number(item).is_some(), is_gap]
        .map(|fits| items.iter().filter(|item| fits(item)).count());
    numbers > words && items.iter().all(|item| item.text().is_some() || *item == Literal::Other)
}

/// The round in a key such as `7` or `epoch_7`.
fn round_in_key(key: &str) -> Option<i64> {
    let word = key.trim_end_matches(|c: char| c.is_ascii_digit());
    (word.is_empty() || round_rank(word).is_some()).then(|| key[word.len()..].parse().ok())?
}

/// The entry that numbers a map's rounds.
fn round_entry<'a, 'b>(
    map: &'b Literal<'a>,
    fits: impl Fn(&Literal) -> bool,
) -> Option<(&'b str, &'b Literal<'a>)> {
    let ranked = map
        .entries()
        .filter(|(_, value)| fits(value))
        .filter_map(|entry| Some((round_rank(entry.0)?, entry)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

fn below(path: &[String], key: &str) -> Vec<String> {
    path.iter().cloned().chain([clip(key).into_owned()]).collect()
}

impl<'a> Curves<'a> {
    pub fn of(document: &'a Literal<'a>) -> Self {
        let mut curves = Self::default();
        curves.visit(&[], document);
        // A short list without rounds, beside real curves of another length, is a setting or a result by
        // class.
        let is_sure = |(path, curve): &(Vec<String>, DocumentCurve)| {
            curve.is_numbered || path.iter().any(|key| is_measure(key))
        };
        let lengths = Vec::from_iter(
            curves.curves.iter().filter(|own| is_sure(own)).map(|(_, own)| own.points.len()),
        );
        let is_kept = |own: &(Vec<String>, DocumentCurve)| {
            lengths.is_empty() || is_sure(own) || lengths.contains(&own.1.points.len())
        };
        let (kept, others): (Vec<_>, Vec<_>) =
            std::mem::take(&mut curves.curves).into_iter().partition(is_kept);
        curves.single_numbers += others.iter().map(|(_, own)| own.points.len()).sum::<usize>();
        Self { curves: kept, ..curves }
    }

    /// Whether the document is a training log. Unless the user named the file, it needs a result such as a
    /// loss over several rounds.
    pub fn is_log(&self, is_named: bool) -> bool {
        let is_telling = |(path, curve): &(Vec<String>, DocumentCurve)| {
            let is_by_class =
                path.iter().any(|key| ["class", "weight"].iter().any(|word| key.contains(word)));
            (curve.points.len() > 1 || curve.is_numbered)
                && !is_by_class
                && path.iter().any(|key| is_result(key))
        };
        self.curves.iter().any(|own| is_named || is_telling(own))
    }

    fn add(&mut self, path: Vec<String>, round: i64, value: f64, is_numbered: bool) {
        let place = match self.places.get(&path) {
            Some(&place) => place,
            None if self.curves.len() >= MAX_CURVES => return self.past_limit += 1,
            None => {
                self.places.insert(path.clone(), self.curves.len());
                self.curves.push((path, DocumentCurve { points: Vec::new(), is_numbered }));
                self.curves.len() - 1
            }
        };
        self.curves[place].1.points.push((round, value));
    }

    fn visit(&mut self, path: &[String], value: &'a Literal<'a>) {
        match value {
            Literal::Map(_) => self.visit_map(path, value),
            Literal::List(items) if is_number_list(value) => self.add_list(path, items, None),
            Literal::List(items) => self.visit_list(path, items),
            _ => self.single_numbers += count_numbers(value),
        }
    }

    fn visit_map(&mut self, path: &[String], map: &'a Literal<'a>) {
        let is_flat = |value: &Literal| {
            !is_number_list(value)
                && value.entries().all(|(_, own)| !is_number_list(own) && own.items().is_empty())
        };
        let by_key = map.entries().map(|(key, value)| {
            let round = round_in_key(key)?;
            (is_flat(value) && value.get("support").is_none()).then_some((round, value))
        });
        if let Some(rows) = by_key.collect::<Option<Vec<_>>>() {
            return rows
                .into_iter()
                .for_each(|(round, row)| self.add_row(path, round, row, "", true));
        }
        let is_counter = |value: &Literal| {
            !value.items().is_empty() && value.items().iter().all(|item| whole(item).is_some())
        };
        let counter = round_entry(map, is_counter);
        for (key, value) in map.entries() {
            let rounds =
                counter.map(|(_, own)| own.items()).filter(|own| own.len() == value.items().len());
            if counter.is_some_and(|(own, _)| own == key) {
                continue;
            } else if is_listed(SETTINGS, key) && value.entries().next().is_some() {
                self.add_settings("", value);
            } else if is_number_list(value) {
                let own = if is_listed(VALUES, key) && !path.is_empty() {
                    path.to_vec()
                } else {
                    below(path, key)
                };
                self.add_list(&own, value.items(), rounds);
            } else {
                self.visit(&below(path, key), value);
            }
        }
    }

    fn add_settings(&mut self, prefix: &str, map: &'a Literal<'a>) {
        for (key, value) in map.entries() {
            let name = format!("{prefix}{}", clip(key));
            match value.text() {
                Some(text) => self.settings.push((name, text)),
                None => self.add_settings(&format!("{}/", clip(&name)), value),
            }
        }
    }

    /// Without rounds, the first item is round 1.
    fn add_list(&mut self, path: &[String], items: &[Literal], rounds: Option<&[Literal]>) {
        for (at, item) in items.iter().enumerate() {
            let round = rounds.and_then(|own| whole(&own[at])).unwrap_or(at as i64 + 1);
            number(item).inspect(|&value| self.add(path.to_vec(), round, value, rounds.is_some()));
        }
    }

    fn visit_list(&mut self, path: &[String], items: &'a [Literal<'a>]) {
        // Flower's History has pairs of round and value, and TensorBoard's export puts the time first.
        let pair = |item: &'a Literal<'a>| match item.items() {
            [round, value] => Some((whole(round)?, value)),
            [time, round, value] if number(time)? > 1e9 => Some((whole(round)?, value)),
            _ => None,
        };
        let pairs = Vec::from_iter(items.iter().filter_map(pair));
        let are_pairs = 2 * pairs.len() > items.len()
            && items.iter().all(|item| item.items().len() == items[0].items().len());
        let is_matrix = |pairs: &[(i64, &Literal)]| {
            pairs.len() == 2
                && pairs
                    .iter()
                    .all(|(_, own)| own.text().is_some_and(|text| text.parse::<u64>().is_ok()))
        };
        if are_pairs && !is_matrix(&pairs) {
            let others = items.iter().filter(|item| pair(item).is_none());
            self.without_round +=
                others.filter_map(|item| item.items().last()).map(count_numbers).sum::<usize>();
            return pairs
                .into_iter()
                .for_each(|(round, value)| self.add_row(path, round, value, "", true));
        }
        let has_curves = |item: &Literal| {
            item.entries().any(|(key, own)| {
                own.items().len() > 1
                    && (is_result(key) || own.items()[0].entries().next().is_some())
            })
        };
        let has_rounds =
            items.iter().any(|item| round_entry(item, |own| whole(own).is_some()).is_some());
        for (at, item) in items.iter().enumerate() {
            match item {
                Literal::Map(_) if has_rounds => {
                    match round_entry(item, |own| whole(own).is_some()) {
                        Some((key, round)) => {
                            self.add_row(path, whole(round).unwrap_or(0), item, key, true)
                        }
                        None => self.single_numbers += count_numbers(item),
                    }
                }
                Literal::Map(_) if !has_curves(item) => {
                    self.add_row(path, at as i64 + 1, item, "", false)
                }
                _ => self.visit(&below(path, &at.to_string()), item),
            }
        }
    }

    /// Adds every number in `row` to one round, except the number under `round_key`.
    fn add_row(
        &mut self,
        path: &[String],
        round: i64,
        row: &Literal,
        round_key: &str,
        is_numbered: bool,
    ) {
        if let Some(value) = number(row) {
            return self.add(path.to_vec(), round, value, is_numbered);
        }
        let phases = row
            .entries()
            .filter(|(key, value)| is_listed(PHASE_KEYS, key) && number(value).is_none());
        let path = phases
            .filter_map(|(_, value)| value.text())
            .fold(path.to_vec(), |path, text| below(&path, text));
        for (key, value) in row.entries().filter(|&(key, _)| key != round_key) {
            match key {
                _ if is_listed(LABELS, key) => self.bookkeeping += count_numbers(value),
                "value" if !path.is_empty() => self.add_row(&path, round, value, "", is_numbered),
                _ => self.add_row(&below(&path, key), round, value, "", is_numbered),
            }
        }
        for (at, item) in row.items().iter().enumerate() {
            self.add_row(&below(&path, &at.to_string()), round, item, "", is_numbered);
        }
    }

    pub fn record(self, run: &mut Run) {
        // Keys that all curves share, such as `history`, are left out of the names.
        let first = self.curves.first().map(|(path, _)| path.clone()).unwrap_or_default();
        let is_shared = |at: &usize| {
            !is_measure(&first[*at])
                && self
                    .curves
                    .iter()
                    .all(|(path, _)| at + 1 < path.len() && path[*at] == first[*at])
        };
        let shared = (0..first.len()).take_while(is_shared).count();
        for (path, curve) in self.curves {
            let name = if path.is_empty() { "value".to_owned() } else { path[shared..].join("/") };
            series::record(run, &name, [curve.points]);
        }
        self.settings.iter().for_each(|(name, text)| run.add_param(name, Param::from_text(text)));
        run.set_aside(Reason::Once, self.single_numbers);
        run.set_aside(Reason::NoRound, self.without_round);
        run.set_aside(Reason::Bookkeeping, self.bookkeeping);
        run.set_aside(Reason::Limit, self.past_limit);
    }
}
