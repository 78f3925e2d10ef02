//! The races that one access has found.

use alloc::vec::Vec;
use core::ops::Range;

use crate::entry::Entry;
use crate::shadow::GRANULE;
use crate::{AccessKind, Stamp};

/// An earlier access that does not happen before the current one, or the memory's release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The bytes that both access.
    pub range: Range<usize>,
    pub stamp: Stamp,
    pub kind: AccessKind,
    /// It was in the last epoch of a detached thread: see [`crate::range::retire`].
    pub is_retired: bool,
}

/// A thread's conflicts that have yet to be reported.
#[derive(Default)]
pub struct Conflicts {
    pending: Vec<Conflict>,
    /// Whether a race may be suppressed, and so must not remove the evidence of another.
    pub(crate) keeps_raced_entries: bool,
    /// How many more racing accesses are recorded so that a repeat is checked again.
    recheck_budget: u32,
}

impl Conflicts {
    /// Of one access. Only a long range has more.
    const MAX_PENDING: usize = 4096;
    /// A suppressed race in a hot loop exhausts this in some milliseconds, and is cheap afterwards.
    const RECHECK_BUDGET: u32 = 1 << 16;

    /// Makes later accesses find the races that a suppressed one would hide.
    pub fn keep_raced_entries(&mut self) {
        (self.keeps_raced_entries, self.recheck_budget) = (true, Conflicts::RECHECK_BUDGET);
    }

    pub(crate) fn consume_recheck(&mut self) -> bool {
        let has_budget = self.recheck_budget > 0;
        self.recheck_budget -= u32::from(has_budget);
        has_budget
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn take(&mut self) -> Vec<Conflict> {
        core::mem::take(&mut self.pending)
    }

    /// Adds `earlier` as the other side of a race with `access`, in the granule at `address`.
    #[cold]
    pub(crate) fn add(&mut self, earlier: Entry, access: Entry, address: usize) {
        let (granule, stamp) = (address - address % GRANULE, earlier.stamp());
        if earlier.is_freed() {
            return self.add_runs(granule, access.accessed(), stamp.unretired(), AccessKind::Free);
        }
        let bytes = earlier.get_conflicting_bytes(access);
        let [read, write] = match earlier.is_atomic() {
            true => [AccessKind::AtomicRead, AccessKind::AtomicWrite],
            false => [AccessKind::Read, AccessKind::Write],
        };
        self.add_runs(granule, bytes & earlier.written(), stamp, write);
        self.add_runs(granule, bytes & !earlier.written(), stamp, read);
    }

    fn add_runs(&mut self, granule: usize, bytes: u8, stamp: Stamp, kind: AccessKind) {
        let (is_retired, stamp) = (stamp != stamp.unretired(), stamp.unretired());
        let addresses = (0..GRANULE).filter(|byte| bytes >> byte & 1 != 0).map(|it| granule + it);
        for address in addresses {
            let has_capacity = self.pending.len() < Conflicts::MAX_PENDING;
            match self.pending.last_mut() {
                Some(last) if (last.range.end, last.stamp, last.kind) == (address, stamp, kind) => {
                    last.range.end += 1;
                }
                _ if has_capacity => {
                    let range = address..address + 1;
                    self.pending.push(Conflict { range, stamp, kind, is_retired });
                }
                _ => {}
            }
        }
    }
}
