//! Vector clocks.

use alloc::boxed::Box;

use prustsan_abi::thread::{EPOCH_SHIFT, SLOT_SHIFT, STAMP};
use prustsan_platform::arch;

/// One thread between two of its releases, in the layout of a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Stamp(u64);

impl Stamp {
    /// Happens before everything.
    pub const ORIGIN: Stamp = Stamp(0);
    pub const SLOTS: usize = 1 << (u64::BITS - SLOT_SHIFT);
    pub(crate) const SLOT_MASK: u64 = !0 << SLOT_SHIFT;
    /// The epoch's top bit, which no clock ever reaches.
    const RETIRED: u64 = 1 << (SLOT_SHIFT - 1);
    /// The epoch after it is reserved for a value that no cell holds.
    pub const LAST_EPOCH: u32 = (Stamp::RETIRED >> EPOCH_SHIFT) as u32 - 2;

    /// Happens before nothing.
    pub(crate) const UNKNOWN: Stamp = Stamp((Stamp::LAST_EPOCH as u64 + 1) << EPOCH_SHIFT);

    #[inline(always)]
    pub fn new(slot: usize, epoch: u32) -> Stamp {
        Stamp((slot as u64) << SLOT_SHIFT | u64::from(epoch) << EPOCH_SHIFT)
    }

    /// The stamp in a word that may hold more.
    #[inline(always)]
    pub fn from_word(word: u64) -> Stamp {
        Stamp(word & STAMP)
    }

    /// The form of this stamp that happens before nothing.
    #[inline(always)]
    pub(crate) const fn retired(self) -> Stamp {
        Stamp(self.0 | Stamp::RETIRED)
    }

    pub(crate) fn unretired(self) -> Stamp {
        Stamp(self.0 & !Stamp::RETIRED)
    }

    pub(crate) fn is_retired(self) -> bool {
        self.0 & Stamp::RETIRED != 0
    }

    #[inline(always)]
    pub const fn word(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 >> SLOT_SHIFT) as usize
    }

    #[inline(always)]
    pub fn epoch(self) -> u32 {
        (self.0 >> EPOCH_SHIFT) as u32 & !(!0 << (SLOT_SHIFT - EPOCH_SHIFT))
    }

    #[inline(always)]
    pub fn precedes_in_slot(self, later: Stamp) -> bool {
        self.slot() == later.slot() && self <= later
    }

    /// The next epoch of the same slot, which must have one.
    #[inline(always)]
    pub fn next(self) -> Stamp {
        Stamp(self.0 + (1 << EPOCH_SHIFT))
    }
}

/// How many slots are stored inline.
pub const INLINE_SLOTS: usize = 8;

/// For each slot, the latest epoch that is known to have happened before.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct VectorClock {
    pub(crate) near: [u32; INLINE_SLOTS],
    pub(crate) far: Option<Box<[u32]>>,
}

/// Both lengths are multiples of four.
#[inline(always)]
fn join_epochs(epochs: &mut [u32], to: &[u32]) {
    for (epochs, &others) in epochs.as_chunks_mut().0.iter_mut().zip(to.as_chunks().0) {
        *epochs = arch::elementwise_max(*epochs, others);
    }
}

impl VectorClock {
    #[inline(always)]
    pub fn get(&self, slot: usize) -> u32 {
        match self.near.get(slot) {
            Some(&epoch) => epoch,
            None => {
                core::hint::cold_path();
                self.far.as_ref().and_then(|far| far.get(slot - INLINE_SLOTS)).copied().unwrap_or(0)
            }
        }
    }

    /// Whether what was done under `stamp` happens before.
    #[inline(always)]
    pub fn happens_after(&self, stamp: Stamp) -> bool {
        stamp.epoch() <= self.get(stamp.slot())
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, stamp: Stamp) {
        match self.near.get_mut(stamp.slot()) {
            Some(epoch) => *epoch = stamp.epoch(),
            None => {
                let index = stamp.slot() - INLINE_SLOTS;
                self.grow_far(index + 1)[index] = stamp.epoch();
            }
        }
    }

    pub fn observe(&mut self, stamp: Stamp) {
        if !self.happens_after(stamp) {
            self.set(stamp);
        }
    }

    #[inline(always)]
    pub fn join(&mut self, other: &VectorClock) {
        self.join_inline(&other.near);
        if let Some(far) = &other.far {
            self.join_far(far);
        }
    }

    #[inline(always)]
    pub(crate) fn join_inline(&mut self, near: &[u32; INLINE_SLOTS]) {
        join_epochs(&mut self.near, near);
    }

    #[inline(never)]
    fn join_far(&mut self, far: &[u32]) {
        join_epochs(self.grow_far(far.len()), far);
    }

    /// Becomes a copy of `other`, keeping its storage.
    #[inline(always)]
    pub fn assign(&mut self, other: &VectorClock) {
        self.near = other.near;
        if self.far.is_some() || other.far.is_some() {
            self.assign_far(other);
        }
    }

    #[inline(never)]
    fn assign_far(&mut self, other: &VectorClock) {
        if let Some(far) = &mut self.far {
            far.fill(0);
        }
        other
            .far
            .as_ref()
            .inspect(|far| self.grow_far(far.len())[..far.len()].copy_from_slice(far));
    }

    #[inline(never)]
    fn grow_far(&mut self, min_length: usize) -> &mut [u32] {
        let far = self.far.get_or_insert_default();
        if far.len() < min_length {
            let epochs = far.iter().copied().chain(core::iter::repeat(0));
            *far = epochs.take(min_length.next_multiple_of(8)).collect();
        }
        far
    }
}
