//! Reads a run's history, config, name and end state from its records.
//!
//! Most of a file is records that are of no use here, and most of the rest is short strings. So the
//! protobuf fields are read in place, which takes a fraction of the time of decoding messages.

use prost::encoding::decode_varint;

use crate::clock::unix_now;
use crate::format::hyperparameters;
use crate::io::literal::{self, Literal};
use crate::io::names::escape_bytes;
use crate::metrics::clip;
use crate::model::runs::{Point, Reason, Repeats, Run, RunState};

/// Points go to their curve in batches, which costs less than one by one.
const BATCH_POINTS: usize = 256;
/// The exit code that wandb records after Ctrl-C.
const INTERRUPTED: u64 = 255;

/// A field's value, by its wire type.
#[derive(Clone, Copy)]
enum Wire<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
    Other,
}

/// Each field of a message with its number, up to the first that is damaged.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, Wire<'_>)> {
    std::iter::from_fn(move || {
        let key = (!message.is_empty()).then(|| decode_varint(&mut message).ok())??;
        let value = match key & 7 {
            0 => Wire::Varint(decode_varint(&mut message).ok()?),
            1 => Wire::Double(f64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
            2 => {
                let length = usize::try_from(decode_varint(&mut message).ok()?).ok()?;
                Wire::Bytes(message.split_off(..length)?)
            }
            5 => message.split_off(..4).map(|_| Wire::Other)?,
            _ => return None,
        };
        Some((key >> 3, value))
    })
}

fn messages(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    fields(message).filter_map(move |field| match field {
        (own, Wire::Bytes(bytes)) if own == number => Some(bytes),
        _ => None,
    })
}

fn varint(message: &[u8], number: u64) -> u64 {
    let found = fields(message).find_map(|field| match field {
        (own, Wire::Varint(value)) if own == number => Some(value),
        _ => None,
    });
    found.unwrap_or(0)
}

/// Puts an item's key into `key`, and returns its value: JSON, or in newer files a number.
fn item<'a>(message: &'a [u8], key: &mut Vec<u8>) -> Wire<'a> {
    key.clear();
    let mut value = Wire::Other;
    for field in fields(message) {
        match field {
            (1 | 2, Wire::Bytes(part)) => {
                key.extend((!key.is_empty()).then_some(b'/'));
                key.extend_from_slice(part);
            }
            (5, Wire::Varint(zigzag)) => {
                value = Wire::Double(((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)) as f64)
            }
            (6, number @ Wire::Double(_)) | (8 | 16, number @ Wire::Bytes(_)) => value = number,
            _ => {}
        }
    }
    value
}

/// The keys of a row's images, tables and histograms, each with a `/`. Newer writers make an item of
/// each of their parts, such as an image's width.
fn media_in(history: &[u8]) -> Vec<Vec<u8>> {
    if memchr::memmem::find(history, b"_type").is_none() {
        return Vec::new();
    }
    let start = |message| {
        let mut key = Vec::new();
        item(message, &mut key);
        key.ends_with(b"/_type").then(|| key[..key.len() - "_type".len()].to_vec())
    };
    messages(history, 1).filter_map(start).collect()
}

/// The numbers in a value, named by their paths. An image, a table or a histogram has a `_type`.
fn numbers_in(name: &str, value: &Literal, out: &mut Vec<(String, f64)>) {
    match value {
        Literal::Map(_) if value.get("_type").is_some() => {}
        Literal::Map(_) => value
            .entries()
            .for_each(|(key, own)| numbers_in(&format!("{}/{key}", clip(name)), own, out)),
        _ => {
            value.flatten(name, out);
        }
    }
}

/// A draft run, and the state that is needed to interpret its next records.
pub struct WandbDraft {
    pub run: Run,
    /// By metric, the points that its curve does not have yet.
    batches: Vec<Vec<Point>>,
    /// The metric of each key. Most rows have the same keys, in any order.
    metrics: foldhash::HashMap<Vec<u8>, usize>,
    /// The newest step, and when it was logged.
    newest: Option<(i64, f64)>,
    key: Vec<u8>,
    /// The values of the row that is being read, by metric.
    row: Vec<(usize, f64)>,
    end: Option<RunState>,
}

impl WandbDraft {
    pub fn new(mut run: Run) -> Self {
        run.repeats = Repeats::Mean;
        let (batches, metrics, newest, key, row, end) = Default::default();
        Self { run, batches, metrics, newest, key, row, end }
    }

    /// `None` stands for records that are damaged.
    pub fn take(&mut self, record: Option<&[u8]>) {
        let Some(record) = record else {
            return self.run.skip(
                "damaged_record",
                "a block is damaged or a record is over 16 MiB, and is skipped",
            );
        };
        for field in fields(record) {
            match field {
                (2, Wire::Bytes(history)) => self.add_history(history),
                (5, Wire::Bytes(config)) => self.add_config(config),
                (17, Wire::Bytes(about)) => self.describe(about),
                (18, Wire::Bytes(exit)) if varint(exit, 3) == 0 => {
                    self.end = Some(match varint(exit, 1) {
                        0 => RunState::Completed,
                        INTERRUPTED => RunState::Stopped,
                        _ => RunState::Failed,
                    })
                }
                _ => {}
            }
        }
    }

    /// Brings the run up to date after some records.
    pub fn pause(&mut self, written_at: f64) {
        for (metric, batch) in self.batches.iter_mut().enumerate() {
            self.run.add_points(metric, &std::mem::take(batch));
        }
        let logged_at = self.newest.map(|(_, time)| time).filter(|&time| time > 0.0);
        let time = logged_at.or(self.run.status.started_at).unwrap_or(written_at).min(unix_now());
        self.run.note_progress(time);
        self.run.status.mark_end(self.end, Some(time));
    }

    fn describe(&mut self, about: &[u8]) {
        messages(about, 4).for_each(|config| self.add_config(config));
        if let Some(name) = messages(about, 8).next() {
            self.run.status.name = escape_bytes(name).into();
        }
        let started_at = messages(about, 17).next().map(|time| varint(time, 1) as f64);
        self.run.status.started_at =
            self.run.status.started_at.or(started_at.filter(|&time| time > 0.0));
    }

    fn add_config(&mut self, config: &[u8]) {
        for update in messages(config, 1) {
            let Wire::Bytes(json) = item(update, &mut self.key) else { continue };
            if self.key.starts_with(b"_wandb") {
                continue;
            }
            let document = format!(
                "{{{}: {}}}",
                serde_json::json!(escape_bytes(&self.key)),
                escape_bytes(json)
            );
            for (name, value) in hyperparameters::parse(&document).unwrap_or_default().params {
                self.run.add_param(&name, value);
            }
        }
    }

    fn add_history(&mut self, history: &[u8]) {
        let (mut step, mut time, mut key) = (None, 0.0, std::mem::take(&mut self.key));
        let media = media_in(history);
        for field in fields(history) {
            let (1, Wire::Bytes(message)) = field else {
                if let (2, Wire::Bytes(own)) = field {
                    step = step.or(Some(varint(own, 1) as i64));
                }
                continue;
            };
            let (number, json) = match item(message, &mut key) {
                Wire::Double(number) => (Some(number), &[][..]),
                Wire::Bytes(json) => {
                    (str::from_utf8(json).ok().and_then(|text| text.parse().ok()), json)
                }
                _ => continue,
            };
            match (&key[..], number) {
                (b"_step", Some(number)) => step = Some(number as i64),
                (b"_timestamp", Some(number)) => time = number,
                (b"_runtime", _) => {}
                (own, _) if own.starts_with(b"_wandb") => {}
                (own, _) if media.iter().any(|start| own.starts_with(start)) => {}
                (own, Some(number)) => self.add_value(own, number),
                (own, None) => self.add_nested(own, json),
            }
        }
        self.key = key;
        self.add_row(
            step.unwrap_or(self.newest.map_or(0, |(newest, _)| newest.saturating_add(1))),
            time,
        );
    }

    fn add_value(&mut self, key: &[u8], value: f64) {
        let metric = match self.metrics.get(key) {
            Some(&known) => Some(known),
            None => {
                let metric = self.run.metric(&escape_bytes(key));
                self.metrics.extend(metric.map(|own| (key.to_vec(), own)));
                metric
            }
        };
        match metric {
            Some(metric) => self.row.push((metric, value)),
            None => self.run.set_aside(Reason::Limit, 1),
        }
    }

    /// A dict or a list of numbers, or NaN in quotes.
    fn add_nested(&mut self, key: &[u8], json: &[u8]) {
        let mut numbers = Vec::new();
        literal::parse(&escape_bytes(json))
            .inspect(|value| numbers_in(&escape_bytes(key), value, &mut numbers));
        numbers.iter().for_each(|(name, number)| self.add_value(name.as_bytes(), *number));
    }

    fn add_row(&mut self, step: i64, time: f64) {
        self.batches.resize_with(self.run.metrics.len(), Vec::new);
        for (metric, value) in self.row.drain(..) {
            let batch = &mut self.batches[metric];
            if batch.len() == BATCH_POINTS || batch.last().is_some_and(|&(last, _)| last >= step) {
                self.run.add_points(metric, batch);
                batch.clear();
            }
            batch.push((step, value));
        }
        if self.newest.is_none_or(|(newest, _)| newest < step) {
            if let Some((_, since)) = self.newest.filter(|&(_, since)| 0.0 < since && since < time)
            {
                self.run.set_duration(step, time - since);
            }
            if time > 0.0 {
                self.run.set_time(step, time);
            }
            self.newest = Some((step, time));
        }
    }
}
