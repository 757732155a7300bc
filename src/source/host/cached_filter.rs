//! A filter that caches its results, since a file has the same names at nearly every reading.

use crate::config::Filter;

/// Filters the names of one file. The cache relies on their coming in the same order each time.
#[derive(Default)]
pub struct CachedFilter {
    filter: Filter,
    /// The names of the last reading, concatenated. `verdicts` has each name's end offset and result.
    names: String,
    verdicts: Vec<(usize, bool)>,
    position: usize,
}

impl CachedFilter {
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    /// Begins a reading.
    pub fn rewind(&mut self) {
        self.position = 0;
    }

    pub fn keeps(&mut self, name: &str) -> bool {
        self.keeps_as(name, || name)
    }

    /// Like `keeps`, but the filter is applied to another spelling of the name, which `spelled` gives.
    pub fn keeps_as<T: AsRef<str>>(&mut self, name: &str, spelled: impl FnOnce() -> T) -> bool {
        let at = self.position;
        self.position += 1;
        let start = at.checked_sub(1).map_or(0, |before| self.verdicts[before].0);
        if let Some(&(end, verdict)) = self.verdicts.get(at)
            && self.names.as_bytes()[start..end] == *name.as_bytes()
        {
            return verdict;
        }
        let verdict = self.filter.keeps(spelled().as_ref());
        self.names.replace_range(start.., name);
        self.verdicts.truncate(at);
        self.verdicts.push((self.names.len(), verdict));
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_follow_names_that_come_go_and_move() {
        let mut filter = Filter::default();
        filter.exclude("^veth").unwrap();
        let mut cached_filter = CachedFilter::new(filter);
        for names in ["lo veth1 eth0", "lo eth0", "veth2 lo eth0 veth3", "veth2 lo eth0 veth3"] {
            cached_filter.rewind();
            assert_eq!(
                names.split(' ').filter(|name| cached_filter.keeps(name)).collect::<Vec<_>>(),
                ["lo", "eth0"]
            );
        }
    }
}
