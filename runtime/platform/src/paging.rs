//! Choosing between huge and small pages, by their recently measured fault times.
//!
//! A huge page usually faults in ten times faster than the equivalent small pages. But it can be
//! several times slower: the kernel may have to compact memory for it, and a virtual machine
//! returns its free huge pages to the host, while it keeps its small ones. A heap with a quarantine
//! faults in hundreds, so the difference can dominate a short run.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::HUGE_PAGE;
use crate::os::{self, Advice};

static COSTS: Costs = Costs::new();

/// Nanoseconds to fault in `HUGE_PAGE` bytes. A concurrent update only loses a sample.
struct Costs {
    huge: AtomicU64,
    small: AtomicU64,
    /// While small pages are preferred: the choices since the last huge-page sample, and the number
    /// of choices between samples.
    skipped_count: AtomicU64,
    sample_interval: AtomicU64,
}

impl Costs {
    /// Huge pages are preferred up to this cost ratio: they reduce TLB misses and are faster to
    /// free.
    const BIAS: u64 = 2;
    const DEFAULT_SMALL: u64 = 600_000;

    const fn new() -> Costs {
        let small = AtomicU64::new(Costs::DEFAULT_SMALL);
        Costs {
            huge: AtomicU64::new(0),
            small,
            skipped_count: AtomicU64::new(0),
            sample_interval: AtomicU64::new(1),
        }
    }

    fn prefers_huge(&self) -> bool {
        self.huge.load(Relaxed) <= self.small.load(Relaxed) * Costs::BIAS
    }

    /// Chooses a page size. `cost_of(is_huge)` faults the memory in, and returns the time taken.
    fn choose(&self, cost_of: impl FnOnce(bool) -> u64) {
        if self.prefers_huge()
            || self.skipped_count.fetch_add(1, Relaxed) >= self.sample_interval.load(Relaxed)
        {
            self.huge.store(cost_of(true), Relaxed);
            // Halve the small-page cost estimate, so that small pages are sampled again while huge
            // pages are slow.
            self.small.store((self.small.load(Relaxed) / 2).max(Costs::DEFAULT_SMALL), Relaxed);
            self.skipped_count.store(0, Relaxed);
            self.sample_interval.store(
                if self.prefers_huge() {
                    1
                } else {
                    (self.sample_interval.load(Relaxed) * 4).min(256)
                },
                Relaxed,
            );
        } else {
            self.small.store(cost_of(false), Relaxed);
        }
    }
}

pub fn prefers_huge_pages() -> bool {
    COSTS.prefers_huge()
}

/// Faults in the whole huge pages of `range`, each in the cheaper way. `make_huge` asks for one.
pub fn populate(range: Range<usize>, make_huge: impl Fn(Range<usize>)) {
    for index in range.start.div_ceil(HUGE_PAGE)..range.end / HUGE_PAGE {
        let page = index * HUGE_PAGE..(index + 1) * HUGE_PAGE;
        COSTS.choose(|is_huge| {
            let start = os::thread_nanoseconds();
            if is_huge {
                make_huge(page.clone());
            }
            os::advise(page, Advice::Populate);
            os::thread_nanoseconds() - start
        });
    }
}

/// Lets a private range take huge pages when it is touched, if they are cheap at present.
pub fn advise_huge_pages(range: Range<usize>) {
    if prefers_huge_pages() {
        os::advise(range, Advice::HugePages);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 200 choices are a huge page, at these costs in microseconds.
    fn count_huge_choices(costs: &Costs, huge: u64, small: u64) -> usize {
        let mut count = 0;
        for _ in 0..200 {
            costs.choose(|is_huge| {
                count += usize::from(is_huge);
                1000 * if is_huge { huge } else { small }
            });
        }
        count
    }

    #[test]
    fn page_size_choice_follows_measured_costs() {
        let costs = Costs::new();
        assert_eq!(count_huge_choices(&costs, 80, 600), 200);
        assert!(count_huge_choices(&costs, 4000, 600) <= 4);
        assert!(count_huge_choices(&costs, 4000, 5000) >= 100);
        assert!(count_huge_choices(&costs, 4000, 600) <= 6);
        count_huge_choices(&costs, 80, 600);
        assert_eq!(count_huge_choices(&costs, 80, 600), 200);
    }
}
