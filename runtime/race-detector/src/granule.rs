//! Checks an access against all entries of a locked granule, and adds it to them.
//!
//! The fast paths rely on these invariants:
//!
//! - Unless the head is `SHARED` or concurrent, every other entry happens before it.
//! - Unless the head is `SHARED`, no read set has an entry for the granule.
//! - A concurrent granule has all its entries in its table, and reads in read sets. Nothing that
//!   conflicts with a `RENEWABLE` entry has been recorded by another thread since that entry was.

use alloc::vec::Vec;

use prustsan_abi::thread::{OVERFLOW, SHARED, SPILLED};

use crate::conflict::Conflicts;
use crate::entry::Entry;
use crate::pool::Cache;
use crate::table::{RENEWABLE, Table};
use crate::{AccessKind, Stamp, ThreadClockSet, VectorClock, shadow};

/// Moves what `access` leaves of an ordered `head` to the spill cell or table, and returns the new
/// head. `access` can neither merge with `head` nor replace it.
#[inline(always)]
pub fn spill_head(address: usize, head: Entry, access: Entry, cache: &mut Cache) -> Entry {
    let displaced = head.remainder_after(access).with_flags(0);
    let spill = shadow::spill(address);
    if head.has(OVERFLOW) {
        return spill_head_to_table(address, head, access, cache);
    }
    if head.has(SPILLED) && !spill.get().is_subsumed_by(head) {
        return spill_head_beside_entry(address, head, access, cache);
    }
    spill.set(displaced);
    access.with_flags(SPILLED)
}

#[inline(never)]
fn spill_head_beside_entry(address: usize, head: Entry, access: Entry, cache: &mut Cache) -> Entry {
    let (spill, displaced) = (shadow::spill(address), head.remainder_after(access).with_flags(0));
    let kept = spill.get().remainder_after(head).remainder_after(access);
    if kept.is_empty() {
        spill.set(displaced);
        return access.with_flags(SPILLED);
    }
    let table = cache.take_table(Table::MIN_LENGTH.ilog2() as usize);
    table.cells().iter().zip([kept, displaced]).for_each(|(cell, entry)| cell.set(entry));
    table.attach(address);
    access.with_flags(SPILLED | OVERFLOW)
}

#[inline(always)]
fn spill_head_to_table(address: usize, head: Entry, access: Entry, cache: &mut Cache) -> Entry {
    let table = Table::from_spill_cell(address).expect("the head has the overflow flag");
    if access.is_whole_write() {
        table.release(cache);
        return access;
    }
    let displaced = head.remainder_after(access).with_flags(0);
    // Loops repeat their shapes, so mostly one entry makes way for its successor.
    for cell in table.cells() {
        if cell.get().is_subsumed_by(head) {
            cell.set(displaced);
            return access.with_flags(SPILLED | OVERFLOW);
        }
    }
    compact_and_insert(address, table, head, access, cache);
    access.with_flags(SPILLED | OVERFLOW)
}

#[inline(never)]
fn compact_and_insert(address: usize, table: Table, head: Entry, access: Entry, cache: &mut Cache) {
    for cell in table.cells() {
        let kept = cell.get().remainder_after(head).remainder_after(access);
        cell.set(if kept.is_empty() { Entry::NONE } else { kept });
    }
    table.insert(head.remainder_after(access).with_flags(0), cache).attach(address);
}

/// Whether a plain `read` can go to its read set with no change to the entries of the granule with
/// `head`. It needs no lock: entries move only to the spill cell or to another table.
#[inline(always)]
pub fn allows_read(
    address: usize,
    head: Entry,
    read: Entry,
    clock: &VectorClock,
    is_locked: bool,
) -> bool {
    match head.has(SPILLED) {
        true => allows_read_with_spill(address, head, read, clock, is_locked),
        false => !head.races_with(read, clock),
    }
}

#[inline(never)]
fn allows_read_with_spill(
    address: usize,
    head: Entry,
    read: Entry,
    clock: &VectorClock,
    is_locked: bool,
) -> bool {
    let allows = |entry: Entry| {
        entry.written() & read.accessed() == 0
            || clock.happens_after(entry.stamp()) && !entry.has(RENEWABLE)
    };
    (head.is_concurrent() || !head.races_with(read, clock))
        && match Table::from_spill_cell(address) {
            Some(table) => {
                table.cells().iter().all(|cell| allows(cell.get())) && table.is_attached(address)
            }
            None => allows(shadow::spill(address).get()),
        }
        && (is_locked || shadow::head(address).get() == head)
}

/// A granule's entries while they change. None has flags, but for `RENEWABLE` in the table.
struct Granule<'a> {
    address: usize,
    head: Entry,
    spill: Entry,
    table: Option<Table>,
    is_shared: bool,
    is_concurrent: bool,
    cache: &'a mut Cache,
}

impl Granule<'_> {
    /// `head` is neither freed nor locked.
    fn open(address: usize, head: Entry, cache: &mut Cache) -> Granule<'_> {
        let has_spilled_entry = head.flags() & (SPILLED | OVERFLOW) == SPILLED;
        Granule {
            address,
            head: if head.is_concurrent() { Entry::NONE } else { head.with_flags(0) },
            spill: if has_spilled_entry { shadow::spill(address).get() } else { Entry::NONE },
            table: head.has(OVERFLOW).then(|| Table::from_spill_cell(address)).flatten(),
            is_shared: head.has(SHARED),
            is_concurrent: head.is_concurrent(),
            cache,
        }
    }

    /// Replaces each entry by what `change` makes of it.
    #[inline(always)]
    fn update(&mut self, mut change: impl FnMut(Entry) -> Entry) {
        let mut apply = |old: Entry| {
            let new = if old.is_empty() { old } else { change(old) };
            if new.is_empty() { Entry::NONE } else { new }
        };
        (self.head, self.spill) = (apply(self.head), apply(self.spill));
        let mut has_entries = false;
        for cell in self.table.map_or(&[][..], Table::cells) {
            let old = cell.get();
            let new = apply(old);
            // An unchanged entry is not stored again, since its thread may be renewing it.
            if new != old {
                cell.set(new);
            }
            has_entries |= new != Entry::NONE;
        }
        if let Some(table) = self.table.take_if(|_| !has_entries && !self.is_concurrent) {
            table.release(self.cache);
        }
    }

    fn insert(&mut self, entry: Entry) {
        if entry.is_empty() {
        } else if self.table.is_none() && self.spill == Entry::NONE && !self.is_concurrent {
            self.spill = entry;
        } else {
            let order = Table::MIN_LENGTH.ilog2() as usize;
            let table = self.table.unwrap_or_else(|| self.cache.take_table(order));
            self.table = Some(table.insert(entry, self.cache));
        }
    }

    /// Inserts a `read` that its thread's sets have displaced, in place of that thread's older reads
    /// of its bytes. Without a write, nothing else would remove those.
    fn insert_displaced_read(&mut self, read: Entry) {
        if read.is_empty() {
            return;
        }
        self.update(|entry| {
            let (older, later) = (entry.stamp(), read.stamp());
            let is_earlier = !older.is_retired()
                && older.slot() == later.slot()
                && older.epoch() <= later.epoch();
            if is_earlier { entry.remainder_after(read) } else { entry }
        });
        self.insert(read);
    }

    /// Stores all but the head, which it returns.
    fn close(mut self) -> Entry {
        let shared = if self.is_shared { SHARED } else { 0 };
        if self.is_concurrent {
            let (head, spill) = (self.head, core::mem::replace(&mut self.spill, Entry::NONE));
            [head, spill].into_iter().for_each(|entry| self.insert(entry));
        } else if self.table.is_some() {
            let spill = core::mem::replace(&mut self.spill, Entry::NONE);
            self.insert(spill);
        }
        let head = if self.head == Entry::NONE { Entry::BLANK } else { self.head };
        if let Some(table) = self.table {
            if !table.is_attached(self.address) {
                table.attach(self.address);
            }
            let head = if self.is_concurrent {
                Entry::concurrent(summarize_plain_entries(table))
            } else {
                head
            };
            head.with_flags(shared | SPILLED | OVERFLOW)
        } else if self.spill != Entry::NONE {
            shadow::spill(self.address).set(self.spill);
            head.with_flags(shared | SPILLED)
        } else {
            head.with_flags(shared)
        }
    }
}

/// The stamp of all plain entries in `table`, if they have one and none is renewable.
fn summarize_plain_entries(table: Table) -> Stamp {
    let entries = table.cells().iter().map(|cell| cell.get());
    entries.filter(|entry| !entry.is_atomic() && *entry != Entry::NONE).fold(
        Stamp::ORIGIN,
        |summary, entry| {
            let is_alike = [Stamp::ORIGIN, entry.stamp()].contains(&summary);
            if is_alike && !entry.has(RENEWABLE) && !entry.stamp().is_retired() {
                entry.stamp()
            } else {
                Stamp::UNKNOWN
            }
        },
    )
}

/// The comparison of one access with a granule's entries.
struct Check<'a> {
    address: usize,
    access: Entry,
    clock: &'a VectorClock,
    conflicts: &'a mut Conflicts,
    was_concurrent: bool,
    /// An entry remains that does not happen before the access.
    has_unordered: bool,
    has_raced: bool,
}

impl Check<'_> {
    /// Notes any race with `entry`, and returns what must be kept of it.
    #[inline(always)]
    fn compare(&mut self, entry: Entry) -> Entry {
        let access = self.access;
        // Dropping other threads' atomic entries would send each of them here in turn.
        if self.was_concurrent && access.is_atomic() && entry.is_atomic() {
            let is_replaced =
                entry.has_same_slot_and_shape(access) && self.clock.happens_after(entry.stamp());
            return if is_replaced { Entry::NONE } else { entry };
        }
        let has_conflict = entry.get_conflicting_bytes(access) != 0;
        if self.clock.happens_after(entry.stamp()) {
            let is_own = entry.stamp().slot() == access.stamp().slot();
            let stays_renewable = self.was_concurrent && (is_own || !has_conflict);
            let kept = entry.remainder_after(access);
            return if stays_renewable { kept } else { kept.with_flags(0) };
        }
        if !has_conflict {
            self.has_unordered = true;
            return if self.was_concurrent { entry } else { entry.with_flags(0) };
        }
        core::hint::cold_path();
        self.conflicts.add(entry, access, self.address);
        // Dropping what has raced spares later accesses a report of the same bug.
        let is_dropped = access.written() != 0 && !self.conflicts.keeps_raced_entries;
        let kept = if is_dropped { entry.remainder_after(access) } else { entry };
        (self.has_raced, self.has_unordered) = (true, self.has_unordered || !kept.is_empty());
        kept.with_flags(0)
    }
}

fn get_read_entry(slot: usize, epoch: u32, bytes: u8) -> Entry {
    Entry::new(Stamp::new(slot, epoch), AccessKind::Read, bytes)
}

/// Adds `read` to its thread's set, if that is prepared. Passes up to two older reads for which the
/// thread's sets have no space to `displace`.
#[inline(always)]
fn add_to_read_set(address: usize, read: Entry, mut displace: impl FnMut(Entry)) -> bool {
    let (page, index, slot) =
        (shadow::page(address), shadow::index_of(address), read.stamp().slot());
    page.read_sets.get(slot).is_some_and(|set| {
        set.add(index, read.stamp(), read.accessed(), |epoch, bytes| {
            let older = page.prepare_displaced_reads(slot);
            older.remove(index, |_| read.accessed(), |_, _| {});
            older.add(index, Stamp::new(slot, epoch), bytes, |epoch, bytes| {
                displace(get_read_entry(slot, epoch, bytes));
            });
        })
    })
}

/// Checks and records `access` in the granule at `address`, and returns its new head. The caller has
/// locked the granule or its page.
#[inline(never)]
pub fn add(address: usize, head: Entry, access: Entry, thread: &mut ThreadClockSet) -> Entry {
    let ThreadClockSet { clock, conflicts, cache, .. } = thread;
    if head.is_freed() {
        conflicts.add(head, access, address);
        return head;
    }
    // Atomics do not race with each other, so a thread's first need not look at every other's.
    if head.is_concurrent()
        && access.is_atomic()
        && clock.happens_after(head.stamp().unretired())
        && (access.written() == 0 || !head.has(SHARED))
        && let Some(table) = Table::from_spill_cell(address)
        && table.find_own(access).is_none()
        && table.try_insert_near(access.with_flags(RENEWABLE))
    {
        return head;
    }
    let (page, index) = (shadow::page(address), shadow::index_of(address));
    if access.is_plain_read() && head.has(SHARED) && allows_read(address, head, access, clock, true)
    {
        let mut displaced = [Entry::NONE; 2];
        let mut next = displaced.iter_mut();
        if add_to_read_set(address, access, |entry| {
            next.next().into_iter().for_each(|it| *it = entry)
        }) {
            if displaced[0] == Entry::NONE {
                return head;
            }
            let mut granule = Granule::open(address, head, cache);
            displaced.into_iter().for_each(|entry| granule.insert_displaced_read(entry));
            return granule.close();
        }
    }
    let mut granule = Granule::open(address, head, cache);
    let (was_concurrent, has_unordered, has_raced) = (granule.is_concurrent, false, false);
    let mut check =
        Check { address, access, clock, conflicts, was_concurrent, has_unordered, has_raced };
    granule.update(|entry| check.compare(entry));
    if granule.is_shared && access.written() != 0 {
        page.reader_fence.synchronize();
        granule.is_shared = false;
        for (slot, set) in page.iter_read_sets() {
            let keep =
                |epoch, bytes| granule.insert(check.compare(get_read_entry(slot, epoch, bytes)));
            granule.is_shared |= set.remove(index, |_| access.written(), keep);
        }
    }

    // In a table, the entries that raced no longer pass their threads' tests for a repeat.
    granule.is_concurrent |= check.has_raced && check.conflicts.keeps_raced_entries;
    let needs_recheck = check.has_raced && check.conflicts.consume_recheck();
    let (stamp, is_beside_others) = (access.stamp(), check.has_unordered || granule.is_shared);
    if needs_recheck && let Some(set) = page.read_sets.get(stamp.slot()) {
        // The fast path may have published this read before it saw the race.
        let keep = |epoch, bytes| granule.insert(get_read_entry(stamp.slot(), epoch, bytes));
        set.remove(index, |_| access.accessed(), keep);
    }
    if access.is_plain_read()
        && is_beside_others
        && !needs_recheck
        && add_to_read_set(address, access, |entry| granule.insert_displaced_read(entry))
    {
        granule.is_shared = true;
    } else if check.has_unordered || access.is_atomic() && (was_concurrent || is_beside_others) {
        granule.is_concurrent = true;
        granule.insert(access.with_flags(if needs_recheck { 0 } else { RENEWABLE }));
    } else {
        granule.is_concurrent = false;
        match core::mem::replace(&mut granule.head, access) {
            former if former.can_merge(access) => granule.head = access.union(former),
            former => granule.insert(former),
        }
    }
    granule.close()
}

/// Gives the entries with `stamp` in a locked granule the retired form of that stamp, and returns the
/// new head. Sets `has_entries` if there were any.
pub fn retire(
    address: usize,
    head: Entry,
    stamp: Stamp,
    cache: &mut Cache,
    has_entries: &mut bool,
) -> Entry {
    let mut granule = Granule::open(address, head, cache);
    // The slot's next owner must not renew an older access past a retired one.
    let mut written = 0;
    granule.update(|entry| {
        written |= if entry.stamp() == stamp { entry.written() } else { 0 };
        if entry.stamp().slot() == stamp.slot() { entry.with_flags(0) } else { entry }
    });
    if let Some(set) = shadow::page(address).read_sets.get(stamp.slot()) {
        let select = |epoch| if epoch == stamp.epoch() { !0 } else { written };
        set.remove(shadow::index_of(address), select, |epoch, bytes| {
            granule.insert(get_read_entry(stamp.slot(), epoch, bytes));
        });
    }
    let mut retired = Vec::new();
    granule.update(|entry| match entry.stamp() == stamp {
        true => *retired.push_mut(entry.with_stamp(stamp.retired())),
        false => entry,
    });
    // A retired entry races with all that an older one of the same shape does. The head stays,
    // since the other entries may rely on happening before it.
    let head = granule.head;
    granule.update(|entry| match entry.stamp() {
        older if older.is_retired() && older != stamp.retired() && entry != head => {
            retired.iter().fold(entry, |entry, &later| entry.remainder_after(later))
        }
        _ => entry,
    });
    *has_entries |= !retired.is_empty();
    granule.close()
}
