//! Search, natural ordering and paging for the page's long lists.

use std::cmp::Ordering;

/// Which part of a list is wanted.
pub struct Paging {
    /// The search words in lower case. All must match.
    pub(super) words: Vec<String>,
    offset: usize,
    limit: usize,
}

/// Some rows of a list.
#[derive(serde::Serialize)]
pub struct Page<T> {
    total: usize,
    matching: usize,
    offset: usize,
    pub rows: Vec<T>,
}

impl Paging {
    pub fn new(search: &str, offset: usize, limit: usize) -> Self {
        Self { words: search.split_whitespace().map(str::to_lowercase).collect(), offset, limit }
    }

    /// An offset past the end gives the last page, since a list may shrink while it is read.
    pub(super) fn of<T>(&self, total: usize, matching: Vec<T>) -> Page<T> {
        let count = matching.len();
        let last_page = count.saturating_sub(1) / self.limit.max(1) * self.limit;
        let offset = if self.offset < count { self.offset } else { last_page };
        let rows = matching.into_iter().skip(offset).take(self.limit).collect();
        Page { total, matching: count, offset, rows }
    }
}

impl<T> Page<T> {
    pub(super) fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        let Self { total, matching, offset, rows } = self;
        Page { total, matching, offset, rows: rows.into_iter().map(change).collect() }
    }
}

/// `word` must be in lower case.
pub fn has_word(text: &str, word: &str) -> bool {
    text.to_lowercase().contains(word)
}

/// `run_9` comes before `run_10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn pieces(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let pieces = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        pieces.map(|piece| match piece[0] {
            b'0'..=b'9' => (b'0', piece.len(), piece),
            other => (other.to_ascii_lowercase(), 0, &[][..]),
        })
    }
    pieces(a).cmp(pieces(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_are_ordered_by_size() {
        let names = ["a", "B", "run_2", "run_9", "Run_10", "run_10/a", "run_a"];
        assert!(names.is_sorted_by(|a, b| natural_order(a, b).is_lt()));
    }

    #[test]
    fn an_offset_past_the_end_gives_the_last_page() {
        let rows = |offset, limit| Paging::new("", offset, limit).of(5, vec![0, 1, 2, 3, 4]).rows;
        assert_eq!([rows(2, 2), rows(9, 2), rows(9, 0)], [vec![2, 3], vec![4], vec![]]);
    }
}
