//! How often each folder is looked at, so that a large tree that lies idle costs little.
//!
//! Work is counted in `stat` calls: one for a folder, and one for each file that is followed in it.

/// A tree that takes no more calls than this is looked at whole in each walk.
const FEW_CALLS: usize = 200;
const MANY_CALLS: usize = 500;
/// A larger tree takes more walks up to this many, then more calls in each, then more walks again.
const USUAL_WALKS: usize = 20;
const MOST_WALKS: usize = 60;

/// How likely a folder is to have news.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// The root, and those whose files changed lately.
    Active,
    /// Where a new run would show: folders of folders, and empty or new ones.
    Watched,
    Quiet,
}

/// The calls that it takes to look at every folder of a lane.
#[derive(Clone, Copy, Default)]
pub struct Load {
    watched: usize,
    quiet: usize,
}

impl Load {
    pub fn add(&mut self, lane: Lane, calls: usize) {
        match lane {
            Lane::Active => {}
            Lane::Watched => self.watched += calls,
            Lane::Quiet => self.quiet += calls,
        }
    }

    /// How many walks lie between a folder's turns.
    pub fn period(&self, lane: Lane) -> usize {
        let calls = match lane {
            Lane::Active => 0,
            Lane::Watched => self.watched,
            Lane::Quiet => self.quiet,
        };
        let most = calls.div_ceil(MANY_CALLS).clamp(USUAL_WALKS, MOST_WALKS);
        calls.div_ceil(FEW_CALLS).clamp(1, most)
    }
}

/// One folder's place in the rota.
pub struct PollSlot {
    /// Counts walks, from a start that spreads the folders evenly.
    count: usize,
    waited: usize,
}

impl PollSlot {
    pub fn new(number: usize) -> Self {
        Self { count: number, waited: 0 }
    }

    /// Is asked once in each walk.
    pub fn has_come(&mut self, period: usize) -> bool {
        (self.count, self.waited) = (self.count + 1, self.waited + 1);
        let has_come = self.count.is_multiple_of(period) || self.waited >= period;
        if has_come {
            self.waited = 0;
        }
        has_come
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_walk_takes_an_even_share_of_a_large_tree() {
        let mut turns: Vec<_> = (0..10_000).map(PollSlot::new).collect();
        let load = Load { watched: 300, quiet: 2 * turns.len() };
        assert_eq!([Lane::Active, Lane::Watched].map(|lane| load.period(lane)), [1, 2]);
        let mut visits = vec![0; turns.len()];
        for _ in 0..80 {
            let period = load.period(Lane::Quiet);
            let due = Vec::from_iter((0..turns.len()).filter(|&at| turns[at].has_come(period)));
            assert_eq!(due.len(), 250);
            due.into_iter().for_each(|at| visits[at] += 1);
        }
        assert!(visits.iter().all(|&count| count == 2));
    }
}
