//! The entries of a granule that has more than two, or whose accesses are concurrent.
//!
//! A table's memory only ever serves as a table, so a thread may scan one without a lock.

use alloc::boxed::Box;
use core::{ptr, slice};

use prustsan_abi::thread::{EPOCH_SHIFT, OVERFLOW, SHARED};

use crate::entry::Entry;
use crate::pool::Cache;
use crate::shadow::{self, Cell};

/// The flag of an entry in a concurrent granule that nothing has conflicted with since it was
/// checked. Its thread may move it to a later epoch without a check.
pub(crate) const RENEWABLE: u64 = SHARED;

/// Open addressing by slot. The length is a power of two, and an unused cell is zero.
#[derive(Clone, Copy)]
pub(crate) struct Table(&'static [Cell]);

impl Table {
    pub const MIN_LENGTH: usize = 4;
    const MAX_PROBES: usize = 8;
    const ALIGNMENT_BITS: u32 = (Table::MIN_LENGTH * size_of::<Cell>()).ilog2();

    /// `count` empty tables of `length` cells.
    pub fn allocate_batch(length: usize, count: usize) -> impl Iterator<Item = Table> {
        #[repr(align(64))]
        struct Line(#[expect(dead_code)] [Cell; 8]);
        // SAFETY: zero bytes are valid cells, and a line consists of cells.
        let cells = unsafe {
            let lines = Box::<[Line]>::new_zeroed_slice((length * count).div_ceil(8)).assume_init();
            slice::from_raw_parts(Box::leak(lines).as_ptr().cast::<Cell>(), length * count)
        };
        cells.chunks_exact(length).map(Table)
    }

    /// The table that the spill cell of the granule at `address` points to, if it does.
    #[inline(always)]
    pub fn from_spill_cell(address: usize) -> Option<Table> {
        let word = shadow::spill(address).get();
        let start = ((word.0 >> EPOCH_SHIFT) << Table::ALIGNMENT_BITS) as usize;
        // SAFETY: only `attach` stores this flag in a spill cell, and tables are never unmapped.
        word.has(OVERFLOW).then(|| unsafe {
            Table(slice::from_raw_parts(ptr::with_exposed_provenance(start), 1 << word.0 as u8))
        })
    }

    /// Makes it the table of the granule at `address`.
    #[inline(always)]
    pub fn attach(self, address: usize) {
        let start = self.0.as_ptr().expose_provenance() as u64 >> Table::ALIGNMENT_BITS;
        shadow::page(address).record_table();
        shadow::spill(address).set(Entry(start << EPOCH_SHIFT | OVERFLOW | self.order() as u64));
    }

    /// Whether it is still the table of the granule at `address`.
    #[inline(always)]
    pub fn is_attached(self, address: usize) -> bool {
        Table::from_spill_cell(address).is_some_and(|table| table.0.as_ptr() == self.0.as_ptr())
    }

    /// The logarithm of its length.
    #[inline(always)]
    pub fn order(self) -> usize {
        self.0.len().trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn cells(self) -> &'static [Cell] {
        self.0
    }

    /// Where the search for `entry` starts.
    #[inline(always)]
    fn get_position(self, entry: Entry) -> usize {
        // Fibonacci hashing spaces consecutive keys evenly.
        let key = 2 * entry.stamp().slot() as u32 + u32::from(entry.written() != 0);
        ((u64::from(key.wrapping_mul(0x9e37_79b9)) * self.0.len() as u64) >> u32::BITS) as usize
    }

    #[inline(always)]
    pub fn prefetch(self, entry: Entry) {
        let index = self.get_position(entry);
        prustsan_platform::arch::prefetch(self.0.as_ptr().wrapping_add(index).addr());
    }

    /// Of the `count` cells from where `entry` belongs, the first whose entry `matches`, and that.
    #[inline(always)]
    fn probe(
        self,
        entry: Entry,
        count: usize,
        matches: impl Fn(Entry) -> bool,
    ) -> Option<(&'static Cell, Entry)> {
        let first = self.get_position(entry);
        let mut index = first;
        loop {
            // SAFETY: the length is a power of two.
            let cell = unsafe { self.0.get_unchecked(index & (self.0.len() - 1)) };
            let found = cell.get();
            if matches(found) {
                return Some((cell, found));
            }
            index += 1;
            if index == first + count {
                return None;
            }
        }
    }

    /// The entry with the slot and shape of `access`, if it is near its position.
    #[inline(always)]
    pub fn find_own(self, access: Entry) -> Option<(&'static Cell, Entry)> {
        // An unused cell looks like a write by slot zero.
        self.probe(access, Table::MAX_PROBES, |entry| {
            entry.has_same_slot_and_shape(access) && entry != Entry::NONE
        })
    }

    /// Adds `entry`, if there is space where [`Table::find_own`] looks.
    pub fn try_insert_near(self, entry: Entry) -> bool {
        let found = self.probe(entry, Table::MAX_PROBES, |old| old == Entry::NONE);
        found.map(|(cell, _)| cell.set(entry)).is_some()
    }

    /// Adds `entry`, and returns the table, which is another if this one had no space.
    pub fn insert(self, entry: Entry, cache: &mut Cache) -> Table {
        // Growing separates slots, but not one slot's entries.
        let must_be_near = entry.has(RENEWABLE) && self.0.len() < 8 * (entry.stamp().slot() + 1);
        let count = if must_be_near { Table::MAX_PROBES } else { self.0.len() };
        if let Some((cell, _)) = self.probe(entry, count, |old| old == Entry::NONE) {
            cell.set(entry);
            return self;
        }
        let larger = cache.take_table(self.order() + 1);
        let entries = self.0.iter().map(Cell::get).filter(|&old| old != Entry::NONE).chain([entry]);
        let larger = entries.fold(larger, |larger, entry| larger.insert(entry, cache));
        self.release(cache);
        larger
    }

    #[inline(always)]
    pub fn release(self, cache: &mut Cache) {
        shadow::fill(self.0, Entry::NONE);
        cache.return_table(self);
    }
}
