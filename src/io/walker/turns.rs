//! How often each folder is polled, so that a large idle tree costs little.
//!
//! Work is counted in `stat` calls: one for a folder, and one for each file that is followed in it.

/// A lane that needs at most this many calls is polled in full in each walk.
const FEW_CALLS: usize = 200;
const MANY_CALLS: usize = 500;
/// A larger lane is spread over up to this many walks. Beyond that, each walk makes up to [`MANY_CALLS`]
/// calls, and beyond that the period grows again, up to [`MAX_WALKS`].
const USUAL_WALKS: usize = 20;
const MAX_WALKS: usize = 60;

/// A folder's polling priority, by how likely it is to change.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// The root, and folders whose files changed recently.
    Active,
    /// Where a new run would show: folders of folders, and empty or new ones.
    Watched,
    Quiet,
}

/// The number of `stat` calls that it takes to poll every folder of each lane.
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

    /// The lane's polling period, in walks.
    pub fn period(&self, lane: Lane) -> usize {
        let calls = match lane {
            Lane::Active => 0,
            Lane::Watched => self.watched,
            Lane::Quiet => self.quiet,
        };
        let most = calls.div_ceil(MANY_CALLS).clamp(USUAL_WALKS, MAX_WALKS);
        calls.div_ceil(FEW_CALLS).clamp(1, most)
    }
}

/// One folder's offset in the polling schedule.
pub struct PollSlot {
    /// Counts walks, from a start that spreads the folders evenly.
    count: usize,
    waited: usize,
}

impl PollSlot {
    pub fn new(number: usize) -> Self {
        Self { count: number, waited: 0 }
    }

    /// Whether the folder is due in this walk. Call it once per walk.
    pub fn is_due(&mut self, period: usize) -> bool {
        (self.count, self.waited) = (self.count + 1, self.waited + 1);
        let is_due = self.count.is_multiple_of(period) || self.waited >= period;
        if is_due {
            self.waited = 0;
        }
        is_due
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
            let due = Vec::from_iter((0..turns.len()).filter(|&at| turns[at].is_due(period)));
            assert_eq!(due.len(), 250);
            due.into_iter().for_each(|at| visits[at] += 1);
        }
        assert!(visits.iter().all(|&count| count == 2));
    }
}
