//! Keeps the stacks of suppressed accesses when they leave the history, so that a `race:`
//! suppression still matches a race with one of them.
//!
//! Only accesses that the shadow still has are kept, each until its thread repeats it.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::sync::Mutex;
use prustsan_race_detector::history::{
    AccessIndex, AccessRecord, Event, EventCell, describe_access, iterate_accesses,
};
use prustsan_race_detector::{AccessKind, Conflict, Stamp, range};
use prustsan_report::suppressions;
use prustsan_stack_depot::StackId;

/// Beyond this, each new interval replaces another. That is about 80 MB.
const MAX_INTERVALS: usize = 1 << 20;

pub static RETAINED: Mutex<Retained> = Mutex::new(Retained {
    intervals: BTreeMap::new(),
    is_pc_suppressed: BTreeMap::new(),
    stacks: BTreeMap::new(),
});

pub struct Retained {
    /// By slot, kind and first byte. Those of one slot and kind are disjoint.
    intervals: BTreeMap<(usize, AccessKind, usize), Interval>,
    is_pc_suppressed: BTreeMap<usize, bool>,
    /// By their hashes in the history. `None` if no suppression matches.
    stacks: BTreeMap<u64, Option<StackId>>,
}

#[derive(Clone, Copy)]
struct Interval {
    end: usize,
    stamp: Stamp,
    stack: StackId,
}

/// Instructions that no suppression matches, each at its hash.
static UNSUPPRESSED_PCS: [AtomicUsize; 1 << 14] = [const { AtomicUsize::new(0) }; _];

#[inline]
pub fn has_suppressions() -> bool {
    [suppressions::Kind::Race, suppressions::Kind::RaceTop].into_iter().any(suppressions::has_kind)
}

/// Symbolizes each `pc` once.
#[inline]
fn is_pc_suppressed(pc: usize) -> bool {
    let entry = &UNSUPPRESSED_PCS[(pc ^ pc >> 14) % UNSUPPRESSED_PCS.len()];
    if entry.load(Relaxed) == pc {
        return false;
    }
    let known = RETAINED.lock().is_pc_suppressed.get(&pc).copied();
    let is_suppressed = known.unwrap_or_else(|| {
        let is_suppressed = suppressions::would_match_race(&[pc]);
        RETAINED.lock().is_pc_suppressed.insert(pc, is_suppressed);
        is_suppressed
    });
    if !is_suppressed {
        entry.store(pc, Relaxed);
    }
    is_suppressed
}

impl Retained {
    fn insert(&mut self, kind: AccessKind, mut start: usize, new: Interval) {
        let key = |start| (new.stamp.slot(), kind, start);
        while let Some((&(.., old_start), &old)) =
            self.intervals.range(key(0)..key(new.end)).next_back()
            && old.end >= start
        {
            if old.end > new.end {
                self.intervals.insert(key(new.end), old);
            }
            self.intervals.remove(&key(old_start));
            if old_start < start {
                if (old.stamp, old.stack) == (new.stamp, new.stack) {
                    start = old_start;
                } else {
                    self.intervals.insert(key(old_start), Interval { end: start, ..old });
                }
                break;
            }
        }
        if self.intervals.len() >= MAX_INTERVALS {
            self.intervals.pop_first();
        }
        self.intervals.insert(key(start), new);
    }
}

/// Takes what is needed of a segment's `events`, which are about to be overwritten.
pub fn retain(events: &[EventCell]) {
    let has_suppressed_pc = events.iter().any(|cell| match cell.get() {
        Event::Access { pc, .. } | Event::Call { pc, .. } => is_pc_suppressed(pc),
        _ => false,
    });
    let is_live = |(stamp, bytes): (Stamp, Range<usize>)| range::may_have_entry(stamp, bytes);
    if !has_suppressed_pc || !iterate_accesses(events).any(is_live) {
        return;
    }
    let mut index = AccessIndex::default();
    index.update(events);
    for access in index.accesses().iter().filter(|it| is_live((it.stamp, it.range.clone()))) {
        let known = RETAINED.lock().stacks.get(&access.stack_hash).copied();
        let stack = known.unwrap_or_else(|| {
            let frames = describe_access(events, access.position).map(|record| record.stack);
            let stack = frames.filter(|it| suppressions::would_match_race(it));
            let stack = stack.map(|frames| StackId::from_frames(&frames));
            RETAINED.lock().stacks.insert(access.stack_hash, stack);
            stack
        });
        if let Some(stack) = stack {
            let interval = Interval { end: access.range.end, stamp: access.stamp, stack };
            RETAINED.lock().insert(access.kind, access.range.start, interval);
        }
    }
}

/// The earlier access of a race at `address`, if it has been kept.
pub fn describe(conflict: &Conflict, address: usize) -> Option<AccessRecord> {
    let key = |start| (conflict.stamp.slot(), conflict.kind, start);
    let (&(.., start), &interval) =
        RETAINED.lock().intervals.range(key(0)..=key(address)).next_back()?;
    (address < interval.end && interval.stamp == conflict.stamp).then(|| AccessRecord {
        range: start..interval.end,
        kind: conflict.kind,
        by_library: false,
        stack: interval.stack.frames().to_vec(),
        held_locks: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_access_replaces_only_its_own_bytes() {
        let stack = StackId::from_frames(&[0x1000]);
        for (bytes, epoch) in [(0..100, 1), (40..50, 2), (50..60, 2), (90..110, 3)] {
            let interval = Interval { end: bytes.end, stamp: Stamp::new(1, epoch), stack };
            RETAINED.lock().insert(AccessKind::Write, bytes.start, interval);
        }
        let find = |address, epoch| {
            let stamp = Stamp::new(1, epoch);
            let conflict =
                Conflict { range: 0..0, stamp, kind: AccessKind::Write, is_retired: false };
            describe(&conflict, address).map(|record| record.range)
        };
        let found = [find(39, 1), find(40, 1), find(59, 2), find(60, 1), find(90, 3), find(110, 3)];
        assert_eq!(found, [Some(0..40), None, Some(40..60), Some(60..90), Some(90..110), None]);
    }
}
