//! A set of free runs of units, which merges neighbors and allocates the best fit.

use alloc::collections::{BTreeMap, BTreeSet};
use core::ops::Range;

#[derive(Default)]
pub struct FreeRuns {
    /// Each run's end, by its start.
    ends: BTreeMap<usize, usize>,
    /// Each run as (length, start).
    by_length: BTreeSet<(usize, usize)>,
    total: usize,
}

impl FreeRuns {
    pub const fn new() -> FreeRuns {
        FreeRuns { ends: BTreeMap::new(), by_length: BTreeSet::new(), total: 0 }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn add(&mut self, mut run: Range<usize>) {
        if run.is_empty() {
            return;
        }
        if let Some(before) = self.take_ending_at(run.start) {
            run.start = before.start;
        }
        if let Some(&end) = self.ends.get(&run.end) {
            run.end = self.remove(run.end..end).end;
        }
        self.insert(run);
    }

    /// Takes `length` units from the start of the shortest run that has them.
    pub fn take(&mut self, length: usize) -> Option<Range<usize>> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start..start + found);
        if found > length {
            self.insert(start + length..start + found);
        }
        Some(start..start + length)
    }

    pub fn take_longest(&mut self) -> Option<Range<usize>> {
        let &(length, start) = self.by_length.last()?;
        Some(self.remove(start..start + length))
    }

    pub fn take_ending_at(&mut self, end: usize) -> Option<Range<usize>> {
        let (&start, &found) = self.ends.range(..end).next_back()?;
        (found == end).then(|| self.remove(start..end))
    }

    /// Removes the free units in `bounds`, and returns how many there were.
    pub fn remove_within(&mut self, bounds: &Range<usize>) -> usize {
        let before = self.total;
        while let Some((&start, &end)) = self.ends.range(..bounds.end).next_back()
            && end > bounds.start
        {
            self.remove(start..end);
            for rest in [start..bounds.start, bounds.end..end] {
                if !rest.is_empty() {
                    self.insert(rest);
                }
            }
        }
        before - self.total
    }

    fn insert(&mut self, run: Range<usize>) {
        self.ends.insert(run.start, run.end);
        self.by_length.insert((run.len(), run.start));
        self.total += run.len();
    }

    fn remove(&mut self, run: Range<usize>) -> Range<usize> {
        self.ends.remove(&run.start);
        self.by_length.remove(&(run.len(), run.start));
        self.total -= run.len();
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_neighbors_and_takes_best_fit() {
        let mut runs = FreeRuns::new();
        for run in [0..2, 4..6, 2..4, 10..13] {
            runs.add(run);
        }
        assert_eq!(runs.take(7), None);
        assert_eq!(runs.take(2), Some(10..12));
        assert_eq!(runs.remove_within(&(4..5)), 1);
        assert_eq!(runs.take(4), Some(0..4));
        assert_eq!(runs.total(), 2);
    }
}
