//! The series of one reading, stored flat so that a reading costs a handful of allocations.

use std::ops::Range;
use std::sync::Arc;

use super::Family;

/// Marks a label that a series does not have.
const NO_LABEL: Range<u32> = u32::MAX..u32::MAX;

/// The series of one reading, with their labels and values.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Every label value and expanded name, back to back.
    text: String,
    /// Where each label value lies in `text`.
    labels: Vec<Range<u32>>,
    groups: Vec<SeriesGroup>,
    rows: Vec<SampleRow>,
    /// Whole families from another program, already validated and encoded.
    verbatim: Option<Arc<str>>,
    /// The host collector that produced the series, by which a scrape can select them.
    pub collector: Option<&'static str>,
}

/// The rows that share a name, as a linked list.
#[derive(Clone, Debug)]
struct SeriesGroup {
    family: &'static Family,
    expanded_name: Option<Range<u32>>,
    first_row: u32,
    last_row: u32,
}

#[derive(Clone, Debug)]
struct SampleRow {
    value: f64,
    first_label: u32,
    next_row: Option<u32>,
}

/// The sizes of a [`Samples`]' buffers, for preallocating the next one.
#[derive(Clone, Copy, Default)]
pub struct Capacity {
    text: usize,
    labels: usize,
    groups: usize,
    rows: usize,
}

impl Capacity {
    /// Adds capacity for two series with one short label each.
    pub fn and_two_series(self) -> Self {
        let Self { text, labels, groups, rows } = self;
        Self { text: text + 32, labels: labels + 2, groups: groups + 2, rows: rows + 2 }
    }
}

/// One name's series within a [`Samples`].
#[derive(Clone, Copy, Debug)]
pub struct Named<'a> {
    pub name: &'a str,
    pub family: &'static Family,
    samples: &'a Samples,
    first_row: u32,
}

/// One series, borrowed from its `Samples`.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    pub value: f64,
    pub(super) row: usize,
    family: &'static Family,
    samples: &'a Samples,
    first_label: usize,
}

impl Samples {
    pub fn push(&mut self, family: &'static Family, labels: &[&str], value: f64) {
        let row = self.push_row(family, labels, value);
        match self.groups.iter_mut().rfind(|group| std::ptr::eq(group.family, family)) {
            Some(group) => {
                self.rows[group.last_row as usize].next_row = Some(row);
                group.last_row = row;
            }
            None => {
                let group =
                    SeriesGroup { family, expanded_name: None, first_row: row, last_row: row };
                self.groups.push(group);
            }
        }
    }

    /// Like `push`, but `None` adds no series.
    pub fn push_some(&mut self, family: &'static Family, labels: &[&str], value: Option<f64>) {
        if let Some(value) = value {
            self.push(family, labels, value);
        }
    }

    /// For a series that lacks some of its family's labels.
    pub fn push_known(&mut self, family: &'static Family, labels: &[Option<&str>], value: f64) {
        let first = self.labels.len();
        self.push(
            family,
            &labels.iter().map(|label| label.unwrap_or_default()).collect::<Vec<_>>(),
            value,
        );
        for (stored, _) in
            self.labels[first..].iter_mut().zip(labels).filter(|(_, label)| label.is_none())
        {
            *stored = NO_LABEL;
        }
    }

    pub fn push_keyed_some(
        &mut self,
        family: &'static Family,
        key: &str,
        labels: &[&str],
        value: Option<f64>,
    ) {
        if let Some(value) = value {
            self.push_keyed(family, key, labels, value);
        }
    }

    pub fn set_verbatim(&mut self, text: Arc<str>) {
        self.verbatim = Some(text);
    }

    pub(super) fn verbatim(&self) -> Option<&str> {
        self.verbatim.as_deref()
    }

    /// Adds a series to a family whose name has a `*`. A key unfit for a name gives no series,
    /// because one bad name fails the whole scrape.
    pub fn push_keyed(&mut self, family: &'static Family, key: &str, labels: &[&str], value: f64) {
        let Some(star) = memchr::memchr(b'*', family.name.as_bytes()) else { return };
        let (before, after) = (&family.name[..star], &family.name[star + 1..]);
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return;
        }
        let expanded_name = Some(self.store(&[before, key, after]));
        let row = self.push_row(family, labels, value);
        self.groups.push(SeriesGroup { family, expanded_name, first_row: row, last_row: row });
    }

    fn push_row(&mut self, family: &Family, labels: &[&str], value: f64) -> u32 {
        assert_eq!(labels.len(), family.labels.len(), "labels of {}", family.name);
        let first_label = self.labels.len() as u32;
        for label in labels {
            let stored = self.store(&[label]);
            self.labels.push(stored);
        }
        self.rows.push(SampleRow { value, first_label, next_row: None });
        self.rows.len() as u32 - 1
    }

    fn store(&mut self, parts: &[&str]) -> Range<u32> {
        let start = self.text.len() as u32;
        parts.iter().for_each(|part| self.text.push_str(part));
        start..self.text.len() as u32
    }

    fn stored(&self, range: &Range<u32>) -> &str {
        &self.text[range.start as usize..range.end as usize]
    }

    /// An empty collection with capacity for as much as `self` holds.
    pub fn with_same_capacity(&self) -> Self {
        Self::with_capacity(self.size())
    }

    pub fn size(&self) -> Capacity {
        Capacity {
            text: self.text.len(),
            labels: self.labels.len(),
            groups: self.groups.len(),
            rows: self.rows.len(),
        }
    }

    pub fn with_capacity(room: Capacity) -> Self {
        Self {
            text: String::with_capacity(room.text),
            labels: Vec::with_capacity(room.labels),
            groups: Vec::with_capacity(room.groups),
            rows: Vec::with_capacity(room.rows),
            ..Self::default()
        }
    }

    pub(super) fn value(&self, row: usize) -> f64 {
        self.rows[row].value
    }

    /// Whether both have the same names and labels in the same order. Values may differ.
    pub(super) fn has_same_series(&self, other: &Self) -> bool {
        let group = |one: &SeriesGroup| {
            (std::ptr::from_ref(one.family), one.expanded_name.clone(), one.first_row)
        };
        let row = |one: &SampleRow| (one.first_label, one.next_row);
        std::ptr::eq(self, other)
            || (self.text == other.text
                && self.labels == other.labels
                && self.groups.iter().map(group).eq(other.groups.iter().map(group))
                && self.rows.iter().map(row).eq(other.rows.iter().map(row)))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn names(&self) -> impl Iterator<Item = Named<'_>> {
        self.groups.iter().map(|group| Named {
            name: group.expanded_name.as_ref().map_or(group.family.name, |name| self.stored(name)),
            family: group.family,
            samples: self,
            first_row: group.first_row,
        })
    }

    /// The value of the series with this name and these label values.
    #[cfg(test)]
    pub fn get(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let mut series = self.names().filter(|named| named.name == name).flat_map(Named::series);
        let found = series.find(|one| one.labels().map(|(_, value)| value).eq(labels.to_vec()));
        found.map(|one| one.value)
    }

    #[cfg(test)]
    pub fn count(&self, name: &str) -> usize {
        self.names().filter(|named| named.name == name).flat_map(Named::series).count()
    }
}

impl<'a> Named<'a> {
    pub fn series(self) -> impl Iterator<Item = Series<'a>> {
        let Self { family, samples, first_row, .. } = self;
        let rows =
            std::iter::successors(Some(first_row), |&row| samples.rows[row as usize].next_row);
        rows.map(move |row| {
            let (row, SampleRow { value, first_label, .. }) =
                (row as usize, &samples.rows[row as usize]);
            Series { value: *value, row, family, samples, first_label: *first_label as usize }
        })
    }
}

impl<'a> Series<'a> {
    pub fn labels(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let values = self.samples.labels[self.first_label..].iter();
        let known = self.family.labels.iter().zip(values).filter(|(_, range)| **range != NO_LABEL);
        known.map(|(&name, range)| (name, self.samples.stored(range)))
    }
}
