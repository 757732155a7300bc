//! Labels that were probably meant to be one, such as `fit` and `FIT`.

use foldhash::{HashMap, HashSet};

const MAX_KEPT: usize = 2_000;

/// The labels that have named a run or a metric.
#[derive(Default)]
pub struct Spellings {
    seen: HashSet<String>,
    /// The first spelling of each label, keyed by its lower-case form.
    first: HashMap<String, String>,
}

impl Spellings {
    /// Returns a warning if a new label differs from an earlier one only in case or in a trailing full stop.
    pub fn check(&mut self, label: &str) -> Option<String> {
        if self.seen.contains(label) || self.seen.len() >= MAX_KEPT {
            return None;
        }
        self.seen.insert(label.to_owned());
        let folded = label.trim_end_matches('.').to_lowercase();
        let first = self.first.entry(folded).or_insert_with(|| label.to_owned());
        (first != label).then(|| {
            format!("`{label}` is shown separately from `{first}`; if they mean the same, spell them alike")
        })
    }
}
