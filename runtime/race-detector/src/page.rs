//! What the granules of one page have in common: read sets, sync objects and a lock.

use alloc::boxed::Box;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::Entry;
use crate::read_set::{Directory, ReadSet};
use crate::reader_fence::ReaderFence;
use crate::shadow;
use crate::spin::SpinLock;
use crate::sync::SyncObjects;

/// A pointer to something that is never freed. Zero bytes are an unset one.
#[repr(transparent)]
pub(crate) struct Link<T>(AtomicPtr<T>);

impl<T> Link<T> {
    pub const fn unset() -> Link<T> {
        Link(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only `set` and `publish` store here.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    pub fn set(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(ptr::null(), ptr::from_ref).cast_mut(), SeqCst);
    }

    /// As `set`, without waiting for other threads to see it.
    #[inline(always)]
    pub fn publish(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }
}

/// A value of zero bytes that is never freed.
///
/// # Safety
/// Zero bytes are a valid `T`.
pub(crate) unsafe fn leak_zeroed<T>() -> &'static T {
    // SAFETY: the caller's promise.
    Box::leak(unsafe { Box::<T>::new_zeroed().assume_init() })
}

/// Zero bytes are a page that has not been used.
#[repr(C, align(64))]
pub(crate) struct Page {
    /// Its holder changes the cells of any granule that is not locked, with plain stores.
    pub lock: SpinLock,
    /// Held while a sync object or a read set is added. It comes after `lock`.
    pub growth_lock: SpinLock,
    has_had_tables: AtomicBool,
    pub reader_fence: ReaderFence,
    pub read_sets: Directory,
    /// The older reads for which those have no space, since part of a word was read again.
    pub displaced_reads: Directory,
    pub objects: Link<SyncObjects>,
}

impl Page {
    /// The set of the thread that makes `read`, in a format that can hold it. This page has
    /// `address`, and `is_locked` says whether the caller holds `lock`.
    #[inline(always)]
    pub fn prepare_read_set(&self, address: usize, read: Entry, is_locked: bool) -> ReadSet {
        let (stamp, bytes) = (read.stamp(), read.accessed());
        self.read_sets.get_prepared(stamp, bytes).unwrap_or_else(|| {
            let converts = self.read_sets.get(stamp.slot()).is_some();
            let _guard = (converts && !is_locked).then(|| self.lock.acquire());
            if converts {
                shadow::wait_for_granule_locks(address);
            }
            self.growth_lock.with_lock(|| self.read_sets.prepare(address, stamp, bytes))
        })
    }

    pub fn prepare_displaced_reads(&self, slot: usize) -> ReadSet {
        let add_row = || self.growth_lock.with_lock(|| self.displaced_reads.add_row(slot));
        self.displaced_reads.get(slot).unwrap_or_else(add_row)
    }

    /// Every set that a write must check, with its slot.
    #[inline(always)]
    pub fn iter_read_sets(&self) -> impl Iterator<Item = (usize, ReadSet)> {
        self.read_sets.iter().chain(self.displaced_reads.iter())
    }

    /// Counts a barrier that a reader has executed in this page, which has `address`. Now and then
    /// that removes the page's fence. The caller holds no lock.
    #[inline(always)]
    pub fn count_barrier(&self, address: usize, barrier_count: &mut u32) {
        /// About what one `membarrier` costs.
        const BARRIERS_PER_REMOVAL: u32 = 4096;
        *barrier_count = barrier_count.wrapping_add(1);
        if barrier_count.is_multiple_of(BARRIERS_PER_REMOVAL) {
            self.remove_reader_fence(address);
        }
    }

    #[cold]
    fn remove_reader_fence(&self, address: usize) {
        let _guard = self.lock.acquire();
        shadow::wait_for_granule_locks(address);
        self.reader_fence.remove();
    }

    #[inline(always)]
    pub fn record_table(&self) {
        if !self.has_had_tables.load(Relaxed) {
            self.has_had_tables.store(true, Relaxed);
        }
    }

    /// Whether a granule may have entries that overwriting its head would leave behind.
    #[inline(always)]
    pub fn has_external_entries(&self) -> bool {
        self.has_had_tables.load(Relaxed) || !self.read_sets.is_empty()
    }
}
