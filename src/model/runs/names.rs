//! Names as small numbers, so that a stored value need not hold its metric's or participant's name.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;

use crate::metrics::clip;

/// Items in order of first appearance, up to a limit.
#[derive(Clone)]
pub struct ByName<T> {
    items: Vec<(String, T)>,
    numbers: HashMap<String, usize, RandomState>,
    limit: usize,
}

impl<T: Default> ByName<T> {
    pub fn new(limit: usize) -> Self {
        Self { items: Vec::new(), numbers: HashMap::default(), limit }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        // Nearly every name is stored as it is, and so need not be searched for secrets again.
        self.numbers.get(name).or_else(|| self.numbers.get(&*clip(name))).copied()
    }

    /// `None` for a new name past the limit.
    pub fn find_or_add(&mut self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| {
            let number = Some(self.items.len()).filter(|&count| count < self.limit)?;
            let name = clip(name).into_owned();
            self.numbers.insert(name.clone(), number);
            self.items.push((name, T::default()));
            Some(number)
        })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn name(&self, number: usize) -> &str {
        &self.items[number].0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.items.iter().map(|(name, item)| (name.as_str(), item))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.iter_mut().map(|(_, item)| item)
    }
}

impl<T> Index<usize> for ByName<T> {
    type Output = T;

    fn index(&self, number: usize) -> &T {
        &self.items[number].1
    }
}

impl<T> IndexMut<usize> for ByName<T> {
    fn index_mut(&mut self, number: usize) -> &mut T {
        &mut self.items[number].1
    }
}
