//! An access within one granule.
//!
//! A fast path publishes the access with one exchange, and then confirms that no thread had locked
//! the granule or its page meanwhile. A thread that locks either later sees the access.
//!
//! Each `record_*` function calls `log` before it publishes anything, unless the access is a
//! *repeat*: the thread has done the same since its last release, so any conflict has been found
//! already. Races go to [`ThreadClockSet::conflicts`].

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use prustsan_abi::thread::SHARED;
use prustsan_platform::arch;

use crate::entry::{Entry, get_byte_mask};
use crate::read_set::Update;
use crate::shadow::{self, GRANULE};
use crate::table::{RENEWABLE, Table};
use crate::{AccessKind, Stamp, ThreadClockSet, VectorClock, granule, spin};

/// Up to 8 bytes of one granule, and what a thread does with them.
#[derive(Clone, Copy)]
pub struct Access {
    address: usize,
    entry: Entry,
}

impl Access {
    /// `None` if the bytes are in more than one granule.
    #[inline(always)]
    pub fn new(stamp: Stamp, address: usize, size: usize, kind: AccessKind) -> Option<Access> {
        (size <= GRANULE - address % GRANULE)
            .then(|| Access::within_granule(stamp, address, size, kind))
    }

    #[inline(always)]
    pub fn within_granule(stamp: Stamp, address: usize, size: usize, kind: AccessKind) -> Access {
        let bytes = if size == GRANULE { !0 } else { get_byte_mask(address, size) };
        Access::from_entry(address, Entry::new(stamp, kind, bytes))
    }

    #[inline(always)]
    pub(crate) fn from_entry(address: usize, entry: Entry) -> Access {
        Access { address, entry }
    }

    #[inline(always)]
    pub fn load_head(self) -> Entry {
        shadow::head(self.address).get()
    }

    /// Whether `head` shows the access to be a repeat.
    #[inline(always)]
    pub fn is_in_head(self, head: Entry) -> bool {
        head.includes(self.entry)
    }

    /// Whether any cell does.
    #[inline(always)]
    pub(crate) fn is_repeat(self, head: Entry) -> bool {
        if self.entry.is_plain_read() && head.has(SHARED) {
            return self.is_in_head(head) || self.plan_read().is_some_and(|it| it.old == it.new);
        }
        let get_own = || Table::from_spill_cell(self.address)?.find_own(self.entry);
        self.is_in_head(head)
            || head.is_concurrent()
                && get_own().is_some_and(|(_, own)| own == self.entry.with_flags(RENEWABLE))
    }

    /// Checks and records the access, which has `thread`'s stamp. `head` is a recent value of the
    /// granule's head. `log` may veto the access by returning false.
    #[inline(always)]
    pub fn record(self, head: Entry, thread: &mut ThreadClockSet, mut log: impl FnMut() -> bool) {
        if self.is_in_head(head) {
        } else if !self.is_ordered(head, &thread.clock) {
            self.record_unordered(head, thread, log);
        } else if log() {
            match head.get_successor(self.entry) {
                Some(new) if self.try_replace_head(head, new) => {}
                Some(_) => self.record_locked(thread),
                None => self.record_spilling(head, thread),
            }
        }
    }

    /// Whether every entry of the granule with `head` happens before the thread with `clock`, and
    /// the access is to become the head.
    #[inline(always)]
    pub fn is_ordered(self, head: Entry, clock: &VectorClock) -> bool {
        head.is_ordered_for(self.entry, clock)
    }

    /// Starts the cache misses of recording an atomic access, which would otherwise follow others.
    #[inline(always)]
    pub fn prefetch_table(self) {
        if self.load_head().is_concurrent()
            && let Some(table) = Table::from_spill_cell(self.address)
        {
            table.prefetch(self.entry);
        }
    }

    /// For an ordered head: its successor, if no other cell need change.
    #[inline(always)]
    pub fn get_next_head(self, head: Entry) -> Option<Entry> {
        head.get_successor(self.entry)
    }

    /// Stores what [`Access::get_next_head`] gave. If that fails, use [`Access::record_locked`].
    #[inline(always)]
    pub fn try_replace_head(self, head: Entry, new: Entry) -> bool {
        let cell = shadow::head(self.address);
        cell.replace(head, new) && !shadow::page(self.address).lock.is_held() && cell.get() == new
    }

    #[inline(always)]
    fn try_lock(self, head: Entry) -> bool {
        let locked = Entry::locked(self.entry.stamp());
        self.try_replace_head(head, locked) || {
            core::hint::cold_path();
            shadow::head(self.address).replace(locked, head);
            false
        }
    }

    /// For an ordered head that has no successor, and an access that has been logged.
    #[inline(always)]
    pub fn record_spilling(self, head: Entry, thread: &mut ThreadClockSet) {
        if !self.try_lock(head) {
            return self.record_locked(thread);
        }
        let new = granule::spill_head(self.address, head, self.entry, &mut thread.cache);
        shadow::head(self.address).set(new);
    }

    /// For a head that is not ordered, and does not include the access.
    #[inline(always)]
    pub fn record_unordered(
        self,
        head: Entry,
        thread: &mut ThreadClockSet,
        mut log: impl FnMut() -> bool,
    ) {
        if self.entry.is_plain_read() {
            return match head.has(SHARED).then(|| self.plan_read()).flatten() {
                Some(update) if update.old == update.new || !log() => {}
                Some(update) if self.try_publish_read(update, thread) => {}
                Some(_) => self.record_locked(thread),
                None if log() => self.record_first_shared_read(thread),
                None => {}
            };
        }
        let table = head.is_concurrent().then(|| Table::from_spill_cell(self.address)).flatten();
        let new = self.entry.with_flags(RENEWABLE);
        let Some((table, (cell, old))) = table.and_then(|it| Some((it, it.find_own(self.entry)?)))
        else {
            return if log() {
                self.record_locked(thread)
            };
        };
        if old == new && table.is_attached(self.address) || !log() {
            return;
        }
        // Moves the thread's entry of the same shape to the current epoch.
        if old.has(RENEWABLE) && cell.replace(old, new) {
            let page = shadow::page(self.address);
            let is_unlocked = !page.lock.is_held() && self.load_head().is_concurrent();
            if !table.is_attached(self.address) {
                // The table may be another granule's by now.
                cell.replace(new, old);
            } else if is_unlocked && cell.get() == new {
                return;
            }
        }
        self.record_locked(thread);
    }

    #[inline(always)]
    fn plan_read(self) -> Option<Update> {
        let stamp = self.entry.stamp();
        let set = shadow::page(self.address).read_sets.get(stamp.slot())?;
        set.plan_update(shadow::index_of(self.address), stamp, self.entry.accessed())
    }

    /// Writes to no cache line but the thread's own. After a failure the read set may hold the read
    /// unchecked, so only [`Access::record_locked`] may follow.
    #[inline(always)]
    fn try_publish_read(self, update: Update, thread: &mut ThreadClockSet) -> bool {
        let page = shadow::page(self.address);
        let state = page.reader_fence.state();
        let is_published = if state.needs_barrier() {
            page.count_barrier(self.address, &mut thread.barrier_count);
            update.cell.compare_exchange(update.old, update.new, SeqCst, Relaxed).is_ok()
        } else {
            arch::compare_exchange_unfenced(update.cell, update.old, update.new)
        };
        if !is_published || page.lock.is_held() {
            return false;
        }
        // A locked head has no flags.
        let head = self.load_head();
        head.has(SHARED)
            && update.cell.load(SeqCst) == update.new
            && (update.is_renewal
                || granule::allows_read(self.address, head, self.entry, &thread.clock, false))
            && page.reader_fence.state() == state
    }

    /// For a granule that is not shared yet, or a page in which the thread has no suitable set.
    #[inline(never)]
    fn record_first_shared_read(self, thread: &mut ThreadClockSet) {
        let (cell, page) = (shadow::head(self.address), shadow::page(self.address));
        let head = cell.get();
        if !head.is_freed() {
            page.prepare_read_set(self.address, self.entry, false);
            let shared = head.with_flags(head.flags() | SHARED);
            if !head.is_locked()
                && (head == shared || cell.replace(head, shared))
                && self.plan_read().is_some_and(|it| self.try_publish_read(it, thread))
            {
                return;
            }
        }
        self.record_locked(thread);
    }

    /// For an access that has been logged, and that no fast path has recorded.
    #[inline(never)]
    pub fn record_locked(self, thread: &mut ThreadClockSet) {
        let (page, cell) = (shadow::page(self.address), shadow::head(self.address));
        loop {
            let head = cell.get();
            if head.is_freed() {
                return thread.conflicts.add(head, self.entry, self.address);
            }
            if !head.is_locked() && self.try_lock(head) {
                return cell.set(granule::add(self.address, head, self.entry, thread));
            }
            spin::wait_until(|| !page.lock.is_held() && !cell.get().is_locked());
        }
    }
}
