//! What the shadow records of the accesses to one granule under one stamp.

use core::ops::Range;

use prustsan_abi::thread::{
    ATOMIC, GRANULE, OVERFLOW, SHARED, SPILLED, STAMP, UNACCESSED_SHIFT, UNWRITTEN_SHIFT,
};

use crate::{Stamp, VectorClock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    /// A write after which the memory may not be used.
    Free,
}

impl AccessKind {
    pub const ALL: [AccessKind; 5] = [
        AccessKind::Read,
        AccessKind::Write,
        AccessKind::AtomicRead,
        AccessKind::AtomicWrite,
        AccessKind::Free,
    ];

    #[inline(always)]
    pub fn is_write(self) -> bool {
        !matches!(self, AccessKind::Read | AccessKind::AtomicRead)
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        matches!(self, AccessKind::AtomicRead | AccessKind::AtomicWrite)
    }
}

/// Accesses under one stamp, all atomic or all plain, in the layout of a head cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Entry(pub u64);

const UNTOUCHED: u64 = 0xff << UNACCESSED_SHIFT;
const UNWRITTEN: u64 = 0xff << UNWRITTEN_SHIFT;
const BYTES: u64 = UNTOUCHED | UNWRITTEN;
const FLAGS: u64 = SPILLED | SHARED | OVERFLOW;

// No access writes a byte without touching it, so such masks can mark a head that is no entry.
// A marker's stamp is retired: no clock covers it, which keeps it off the fast paths.
const FREED: u64 = ATOMIC | UNTOUCHED;
const LOCKED: u64 = FREED | 1 << UNWRITTEN_SHIFT;
const CONCURRENT: u64 = FREED | 2 << UNWRITTEN_SHIFT;

/// The bytes of its granule that an access covers, one bit each. It must not leave the granule.
#[inline(always)]
pub fn get_byte_mask(address: usize, size: usize) -> u8 {
    (((1u32 << size) - 1) << (address % GRANULE as usize)) as u8
}

impl Entry {
    /// Conflicts with nothing, and passes the test of a single thread.
    pub const NONE: Entry = Entry(0);
    /// Touches no byte.
    pub const BLANK: Entry = Entry(BYTES);

    #[inline(always)]
    pub fn new(stamp: Stamp, kind: AccessKind, bytes: u8) -> Entry {
        let touched = u64::from(bytes) << UNACCESSED_SHIFT;
        let written = if kind.is_write() { u64::from(bytes) << UNWRITTEN_SHIFT } else { 0 };
        let atomic = if kind.is_atomic() { ATOMIC } else { 0 };
        Entry(stamp.word() & STAMP | atomic | BYTES ^ (touched | written))
    }

    #[inline(always)]
    pub fn freed(stamp: Stamp) -> Entry {
        Entry(stamp.retired().word() | FREED)
    }

    /// The head of a granule while the thread with `stamp` changes its entries.
    #[inline(always)]
    pub fn locked(stamp: Stamp) -> Entry {
        Entry(stamp.retired().word() | LOCKED)
    }

    /// The head of a granule whose entries are all in its table. A thread that knows `plain` is
    /// ordered after the plain ones, of which none is renewable.
    pub fn concurrent(plain: Stamp) -> Entry {
        Entry(plain.retired().word() | CONCURRENT | SPILLED | OVERFLOW)
    }

    #[inline(always)]
    pub fn is_freed(self) -> bool {
        self.0 & !STAMP == FREED
    }

    #[inline(always)]
    pub fn is_locked(self) -> bool {
        self.0 & !STAMP == LOCKED
    }

    #[inline(always)]
    pub fn is_concurrent(self) -> bool {
        self.0 & (ATOMIC | BYTES) == CONCURRENT
    }

    /// Freed, locked or concurrent.
    #[inline(always)]
    pub fn is_marker(self) -> bool {
        self.0 & FREED == FREED
    }

    #[inline(always)]
    pub fn stamp(self) -> Stamp {
        Stamp::from_word(self.0)
    }

    pub fn with_stamp(self, stamp: Stamp) -> Entry {
        Entry(self.0 & !STAMP | stamp.word())
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.0 & ATOMIC != 0
    }

    #[inline(always)]
    pub fn accessed(self) -> u8 {
        !(self.0 >> UNACCESSED_SHIFT) as u8
    }

    #[inline(always)]
    pub fn written(self) -> u8 {
        !(self.0 >> UNWRITTEN_SHIFT) as u8
    }

    /// Whether it holds nothing that a later access could race with.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.accessed() == 0 || self.stamp() == Stamp::ORIGIN
    }

    #[inline(always)]
    pub fn is_plain_read(self) -> bool {
        self.0 & (ATOMIC | UNWRITTEN) == UNWRITTEN
    }

    /// Whether it is a plain write of every byte, which subsumes all that happens before it.
    #[inline(always)]
    pub fn is_whole_write(self) -> bool {
        self.0 & (ATOMIC | BYTES) == 0
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    #[inline(always)]
    pub fn flags(self) -> u64 {
        self.0 & FLAGS
    }

    #[inline(always)]
    pub fn with_flags(self, flags: u64) -> Entry {
        Entry(self.0 & !FLAGS | flags)
    }

    /// Whether `access` is among those that this entry records. No marker includes any.
    #[inline(always)]
    pub fn includes(self, access: Entry) -> bool {
        (self.0 ^ access.0) & access.inclusion_mask() == 0
    }

    /// The bits in which an entry that includes this access equals it.
    #[inline(always)]
    pub fn inclusion_mask(self) -> u64 {
        STAMP | ATOMIC | !self.0 & BYTES
    }

    /// This access of whole granules, cut to the first and the last granule of `range`.
    #[inline(always)]
    pub fn clip_to_ends(self, range: &Range<usize>) -> (Entry, Entry) {
        const GRANULE_BYTES: usize = GRANULE as usize;
        let before = (1 << (range.start % GRANULE_BYTES)) - 1;
        let beyond = 0xfe << ((range.end - 1) % GRANULE_BYTES) & 0xff;
        (self.without_bytes(before), self.without_bytes(beyond))
    }

    /// The bytes that two accesses of one kind and stamp have in common.
    #[inline(always)]
    pub fn intersection(self, other: Entry) -> Entry {
        Entry(self.0 | other.0)
    }

    #[inline(always)]
    fn without_bytes(self, bytes: u64) -> Entry {
        Entry(self.0 | bytes << UNACCESSED_SHIFT | bytes << UNWRITTEN_SHIFT)
    }

    /// Whether the two differ in nothing but their epochs and flags.
    #[inline(always)]
    pub fn has_same_slot_and_shape(self, other: Entry) -> bool {
        (self.0 ^ other.0) & (Stamp::SLOT_MASK | ATOMIC | BYTES) == 0
    }

    /// Whether one entry can hold both.
    #[inline(always)]
    pub fn can_merge(self, other: Entry) -> bool {
        (self.0 ^ other.0) & (STAMP | ATOMIC) == 0
    }

    /// Adds the bytes of an entry that can merge with this one.
    #[inline(always)]
    pub fn union(self, other: Entry) -> Entry {
        Entry(self.0 & (other.0 | !BYTES))
    }

    /// The bytes on which the two race unless they are ordered.
    #[inline(always)]
    pub fn get_conflicting_bytes(self, other: Entry) -> u8 {
        let bytes = self.written() & other.accessed() | self.accessed() & other.written();
        if self.is_atomic() && other.is_atomic() { 0 } else { bytes }
    }

    /// Whether `access`, by the thread with `clock`, races with this entry.
    #[inline(always)]
    pub fn races_with(self, access: Entry, clock: &VectorClock) -> bool {
        self.get_conflicting_bytes(access) != 0 && !clock.happens_after(self.stamp())
    }

    /// What `later`, which this happens before, does not subsume.
    ///
    /// A byte can go if all that conflicts with it also conflicts with `later`: whatever is not
    /// ordered after this entry is not ordered after `later` either.
    #[inline(always)]
    pub fn remainder_after(self, later: Entry) -> Entry {
        if later.is_atomic() && !self.is_atomic() {
            return self;
        }
        self.without_bytes((later.written() | later.accessed() & !self.written()).into())
    }

    /// Whether [`Entry::remainder_after`] is empty.
    #[inline(always)]
    pub fn is_subsumed_by(self, later: Entry) -> bool {
        !self.0 & later.0 & (ATOMIC | BYTES) == 0 || self.stamp() == Stamp::ORIGIN
    }

    /// Whether all entries of the granule with this head happen before the thread with `clock`.
    #[inline(always)]
    pub fn is_ordered_head(self, clock: &VectorClock) -> bool {
        !self.has(SHARED) && clock.happens_after(self.stamp())
    }

    /// Whether the head is ordered, and `access` should join it there. Granules that threads read in
    /// turn become shared at random, so that those with a long life stop moving between caches.
    #[inline(always)]
    pub fn is_ordered_for(self, access: Entry, clock: &VectorClock) -> bool {
        let is_read_in_turn = access.is_plain_read()
            && (self.0 ^ access.0) & Stamp::SLOT_MASK != 0
            && self.is_plain_read()
            && access.stamp().epoch().is_multiple_of(4);
        self.is_ordered_head(clock) && !is_read_in_turn
    }

    /// For an ordered head: its successor, if `access` changes no other cell.
    #[inline(always)]
    pub fn get_successor(self, access: Entry) -> Option<Entry> {
        if access.is_whole_write() {
            return (!self.has(OVERFLOW)).then_some(access);
        }
        // Spilled entries that `access` subsumes are dropped when the next one joins them.
        if self.can_merge(access) {
            return Some(self.union(access));
        }
        self.is_subsumed_by(access).then_some(Entry(access.0 | self.flags()))
    }
}
