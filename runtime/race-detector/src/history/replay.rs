//! Finds an access among a segment's events, and restores its stack and locks.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::DEPTH;
use super::event::{Event, EventCell, FrameKey, HeldLock};
use crate::{AccessKind, Stamp};

/// An access as a report describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessRecord {
    pub range: Range<usize>,
    pub kind: AccessKind,
    /// An interceptor made it, which is the top of the stack.
    pub by_library: bool,
    pub stack: Vec<usize>,
    pub held_locks: Vec<HeldLock>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedAccess {
    pub range: Range<usize>,
    pub kind: AccessKind,
    pub stamp: Stamp,
    pub stack_hash: u64,
    /// Of its event.
    pub position: u16,
    /// The previous access in its bucket.
    previous: Option<u16>,
}

/// A hash table of a segment's accesses, so that a frequent race costs constant time.
///
/// An access of at most `1 << level` bytes is stored under its level and `start >> level`.
#[derive(Default)]
pub struct AccessIndex {
    event_count: usize,
    stamp: Stamp,
    /// The hash of the callers of each frame.
    frame_hashes: BTreeMap<FrameKey, u64>,
    /// The calls since the last access, from the inside out.
    pending_calls: Vec<(usize, FrameKey, FrameKey)>,
    accesses: Vec<IndexedAccess>,
    buckets: Vec<Option<u16>>,
    /// A bit for each level in use.
    levels: u64,
}

const BUCKET_BITS: u32 = 12;

fn combine_hash(hash: u64, value: usize) -> u64 {
    (hash.rotate_left(23) ^ value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn get_bucket(level: u32, block: usize) -> usize {
    (combine_hash(level.into(), block) >> (u64::BITS - BUCKET_BITS)) as usize
}

/// The bytes of the access at `position`, whose event has `address` and `size`.
fn get_range(
    events: &[EventCell],
    position: usize,
    address: usize,
    size: Option<usize>,
) -> Range<usize> {
    let size = size.unwrap_or_else(|| match events[position - 1].get() {
        Event::Size(size) => size,
        _ => 1,
    });
    address..address.saturating_add(size)
}

/// The stamp and bytes of each access among `events`, oldest first.
pub fn iterate_accesses(events: &[EventCell]) -> impl Iterator<Item = (Stamp, Range<usize>)> {
    let mut current = Stamp::ORIGIN;
    events.iter().enumerate().filter_map(move |(position, cell)| match cell.get() {
        Event::Stamp(stamp) => {
            current = stamp;
            None
        }
        Event::Access { address, size, .. } => {
            Some((current, get_range(events, position, address, size)))
        }
        _ => None,
    })
}

impl AccessIndex {
    /// Adds the events that are new since the last update.
    pub fn update(&mut self, events: &[EventCell]) {
        if self.buckets.is_empty() {
            self.buckets = vec![None; 1 << BUCKET_BITS];
        }
        for (position, cell) in events.iter().enumerate().skip(self.event_count) {
            match cell.get() {
                Event::Stamp(stamp) => self.stamp = stamp,
                Event::Call { pc, frame, parent } => self.pending_calls.push((pc, frame, parent)),
                Event::Access { pc, frame, address, size, kind, .. } => {
                    while let Some((pc, frame, parent)) = self.pending_calls.pop() {
                        self.frame_hashes.insert(frame, self.hash_stack(pc, parent));
                    }
                    let range = get_range(events, position, address, size);
                    let level = (range.len().max(8) - 1).ilog2().min(62) + 1;
                    let latest = Some(self.accesses.len() as u16);
                    let bucket = &mut self.buckets[get_bucket(level, address >> level)];
                    let (previous, stamp) = (core::mem::replace(bucket, latest), self.stamp);
                    let (stack_hash, position) = (self.hash_stack(pc, frame), position as u16);
                    self.accesses.push(IndexedAccess {
                        range,
                        kind,
                        stamp,
                        stack_hash,
                        position,
                        previous,
                    });
                    self.levels |= 1 << level;
                }
                Event::Size(_) | Event::Lock(_) | Event::Unlock(_) => {}
            }
        }
        self.event_count = events.len();
    }

    fn hash_stack(&self, pc: usize, frame: FrameKey) -> u64 {
        combine_hash(self.frame_hashes.get(&frame).copied().unwrap_or(0), pc)
    }

    /// Oldest first.
    pub fn accesses(&self) -> &[IndexedAccess] {
        &self.accesses
    }

    /// The latest access of `kind` to `address` under `stamp`.
    pub fn find(&self, address: usize, stamp: Stamp, kind: AccessKind) -> Option<&IndexedAccess> {
        let get = |index: Option<u16>| self.accesses.get(usize::from(index?));
        let remaining = |levels: &u64| Some(levels & levels.wrapping_sub(1));
        let levels = core::iter::successors(Some(self.levels), remaining).take_while(|&it| it != 0);
        let buckets = levels.map(u64::trailing_zeros).flat_map(|level| {
            [0, 1].map(|back| get_bucket(level, (address >> level).wrapping_sub(back)))
        });
        let matches = buckets.filter_map(|bucket| {
            core::iter::successors(get(self.buckets[bucket]), |access| get(access.previous))
                .find(|it| it.stamp == stamp && it.kind == kind && it.range.contains(&address))
        });
        matches.max_by_key(|access| access.position)
    }
}

/// Restores the access at `position`, by replaying all `events` before it.
pub fn describe_access(events: &[EventCell], position: u16) -> Option<AccessRecord> {
    let position = usize::from(position);
    let Event::Access { pc, frame, address, size, kind, by_library } = events.get(position)?.get()
    else {
        return None;
    };
    let (mut callers, mut holds) = (BTreeMap::new(), Vec::<HeldLock>::new());
    for cell in &events[..position] {
        match cell.get() {
            Event::Call { pc, frame, parent } => _ = callers.insert(frame, (pc, parent)),
            Event::Lock(hold) => holds.push(hold),
            Event::Unlock(address) => {
                holds.iter().rposition(|hold| hold.address == address).map(|it| holds.remove(it));
            }
            _ => {}
        }
    }
    let frames = core::iter::successors(Some((pc, frame)), |(_, frame)| callers.remove(frame));
    let stack = frames.map(|(pc, _)| pc).take(DEPTH).collect();
    let range = get_range(events, position, address, size);
    Some(AccessRecord { range, kind, by_library, stack, held_locks: holds })
}

#[cfg(test)]
mod tests {
    use prustsan_platform::Site;

    use super::*;
    use crate::history::Segment;

    const LEAF: Site = Site { pc: 0x1000, frame: 0x7000 };
    const OUTER: HeldLock = HeldLock { address: 0x50, is_write: true };

    #[test]
    fn an_access_has_the_stack_and_locks_of_its_own_time() {
        let (segment, mut index) = (Segment::allocate(), AccessIndex::default());
        segment.restart(Stamp::new(1, 1), [OUTER].into_iter());
        segment.log_call(LEAF.frame, Site { pc: 0x2000, frame: 0x7100 });
        index.update(segment.events());
        segment.log_call(0x7100, Site { pc: 0x3000, frame: 0 });
        segment.log_access(LEAF, 0x9000, 1 << 20, AccessKind::Write, true);
        segment.log_unlock(OUTER.address);
        segment.log_stamp(Stamp::new(1, 2));
        segment.log_call(LEAF.frame, Site { pc: 0x2008, frame: 0x7100 });
        segment.log_access(LEAF, 0x9006, 4, AccessKind::Write, false);
        index.update(segment.events());

        let find = |address, epoch| index.find(address, Stamp::new(1, epoch), AccessKind::Write);
        let [first, second] = [find(0x10_8fff, 1), find(0x9009, 2)].map(Option::unwrap);
        assert_ne!(first.stack_hash, second.stack_hash);
        assert_eq!([find(0x900a, 2), find(0x10_9000, 1), find(0x9006, 3)], [None; 3]);
        let [first, second] =
            [first, second].map(|it| describe_access(segment.events(), it.position).unwrap());
        assert_eq!((first.stack, first.held_locks), (vec![0x1000, 0x2000, 0x3000], vec![OUTER]));
        assert_eq!((first.range, first.by_library), (0x9000..0x10_9000, true));
        assert_eq!((second.stack, second.held_locks), (vec![0x1000, 0x2008, 0x3000], vec![]));
    }

    #[test]
    fn the_index_finds_the_latest_matching_access_of_a_full_segment() {
        let (segment, mut index, stamp) =
            (Segment::allocate(), AccessIndex::default(), Stamp::new(1, 1));
        segment.restart(stamp, [].into_iter());
        let count = (0..)
            .take_while(|step| segment.try_log_scalar(LEAF, step % 1000 * 8, 8, AccessKind::Read))
            .count();
        index.update(segment.events());
        assert!(segment.is_full() && count >= Segment::MIN_FULL_LENGTH);
        for step in count - 1000..count {
            let found = index.find(step % 1000 * 8 + 7, stamp, AccessKind::Read).unwrap();
            assert_eq!(usize::from(found.position), step + 1);
        }
    }
}
