//! Accesses of any size.
//!
//! These lock a page at a time, and treat each run of equal heads as one.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use prustsan_abi::thread::{OVERFLOW, SHARED, SPILLED};
use prustsan_platform::arch::PAGE;

use crate::access::Access;
use crate::entry::{Entry, get_byte_mask};
use crate::pool::Cache;
use crate::shadow::{self, Cell, GRANULE, count_run, fill};
use crate::table::Table;
use crate::{AccessKind, Stamp, ThreadClockSet, granule};

/// See [`Access::record`].
type Log<'a> = &'a mut dyn FnMut() -> bool;

/// Calls `visit` with the part of `range` in each page.
#[inline(always)]
pub(crate) fn for_each_page(range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    let mut start = range.start;
    while start < range.end {
        let end = range.end.min((start | (PAGE - 1)) + 1);
        visit(start..end);
        start = end;
    }
}

/// Calls `visit` with the address, count and byte mask of granules that `range` covers alike.
#[inline(always)]
fn for_each_mask(range: Range<usize>, mut visit: impl FnMut(usize, usize, u8)) {
    let mut start = range.start;
    while start < range.end {
        let (size, offset) = (range.end - start, start % GRANULE);
        let count = if offset == 0 { (size / GRANULE).max(1) } else { 1 };
        visit(start - offset, count, get_byte_mask(start, size.min(GRANULE - offset)));
        start += count * GRANULE - offset;
    }
}

#[inline(always)]
pub(crate) fn get_heads(part: &Range<usize>) -> &'static [Cell] {
    shadow::heads(part.start, part.end.div_ceil(GRANULE) - part.start / GRANULE)
}

/// The indexes in their page of `count` granules.
#[inline(always)]
pub(crate) fn get_indexes(address: usize, count: usize) -> Range<usize> {
    shadow::index_of(address)..shadow::index_of(address) + count
}

/// Whether the heads show the access to be a repeat: see [`crate::access`].
#[inline(always)]
pub fn is_repeat(stamp: Stamp, range: Range<usize>, kind: AccessKind) -> bool {
    if range.is_empty() || range.start / PAGE != (range.end - 1) / PAGE {
        return is_repeat_across_pages(stamp, range, kind);
    }
    let (whole, heads) = (Entry::new(stamp, kind, !0), get_heads(&range));
    let (first, last) = whole.clip_to_ends(&range);
    match heads {
        [] => true,
        [only] => only.get().includes(first.intersection(last)),
        [start, middle @ .., end] => {
            start.get().includes(first)
                && end.get().includes(last)
                && shadow::get_differences(middle, whole) & whole.inclusion_mask() == 0
        }
    }
}

#[inline(never)]
fn is_repeat_across_pages(stamp: Stamp, range: Range<usize>, kind: AccessKind) -> bool {
    let mut pages = (range.start / PAGE * PAGE..range.end).step_by(PAGE);
    range.is_empty()
        || pages
            .all(|page| is_repeat(stamp, page.max(range.start)..range.end.min(page + PAGE), kind))
}

#[inline(never)]
fn is_repeat_beyond_heads(stamp: Stamp, part: Range<usize>, kind: AccessKind) -> bool {
    let set =
        shadow::page(part.start).read_sets.get(stamp.slot()).filter(|_| kind == AccessKind::Read);
    let mut is_repeat = true;
    for_each_mask(part, |address, count, bytes| {
        let is_granule_repeat = |index| {
            let access =
                Access::from_entry(address + index * GRANULE, Entry::new(stamp, kind, bytes));
            access.is_repeat(access.load_head())
        };
        is_repeat = is_repeat
            && (count > 1
                && set.is_some_and(|set| set.contains_all(get_indexes(address, count), stamp))
                || (0..count).all(is_granule_repeat));
    });
    is_repeat
}

/// Checks and records an access to `range`, as [`Access::record`] does. It calls `log` at most once.
#[inline(always)]
pub fn record(
    thread: &mut ThreadClockSet,
    range: Range<usize>,
    kind: AccessKind,
    mut log: impl FnMut() -> bool,
) {
    if thread.stamp() == Stamp::ORIGIN {
        return if log() {
            record_single_threaded(thread, range)
        };
    }
    let mut verdict = None;
    let log = &mut || *verdict.get_or_insert_with(&mut log);
    if range.is_empty() || (range.end - 1) / GRANULE - range.start / GRANULE > 1 {
        return record_long(thread, range, kind, log);
    }
    // The exchanges of two granules cost no more than the page's lock.
    let (first, last) = Entry::new(thread.stamp(), kind, !0).clip_to_ends(&range);
    if range.start / GRANULE == (range.end - 1) / GRANULE {
        return record_granule(thread, range.start, first.intersection(last), log);
    }
    record_granule(thread, range.start, first, log);
    record_granule(thread, range.end - 1, last, log);
}

/// Takes the fast paths of the access's kind.
#[inline(always)]
fn record_granule(thread: &mut ThreadClockSet, address: usize, entry: Entry, log: Log) {
    #[inline(never)]
    fn record_as<const IS_PLAIN_READ: bool>(
        thread: &mut ThreadClockSet,
        address: usize,
        entry: Entry,
        log: Log,
    ) {
        if entry.is_plain_read() == IS_PLAIN_READ {
            let access = Access::from_entry(address, entry);
            access.record(access.load_head(), thread, log);
        }
    }
    match entry.is_plain_read() {
        true => record_as::<true>(thread, address, entry, log),
        false => record_as::<false>(thread, address, entry, log),
    }
}

#[inline(never)]
fn record_long(thread: &mut ThreadClockSet, range: Range<usize>, kind: AccessKind, log: Log) {
    let stamp = thread.stamp();
    for_each_page(range, |part| {
        let (page, heads) = (shadow::page(part.start), get_heads(&part));
        if kind == AccessKind::Read && heads[0].get().has(SHARED) {
            return for_each_mask(part, |address, count, bytes| {
                let entry = Entry::new(stamp, kind, bytes);
                match count {
                    1 => record_granule(thread, address, entry, log),
                    _ => record_shared_reads(thread, address, count, entry, log),
                }
            });
        }
        let is_repeat = page.has_external_entries()
            && may_repeat_beyond_heads(heads)
            && is_repeat_beyond_heads(stamp, part.clone(), kind);
        if !is_repeat && log() {
            let _guard = page.lock.acquire();
            for_each_mask(part, |address, count, bytes| {
                record_granules(thread, address, count, Entry::new(stamp, kind, bytes));
            });
        }
    });
}

#[inline(always)]
fn may_repeat_beyond_heads(heads: &[Cell]) -> bool {
    let union = Entry(shadow::get_differences(heads, Entry::NONE));
    union.has(SHARED) || union.stamp().is_retired()
}

/// Records a `read` of all bytes of `count` granules in one page, which are likely to be shared.
#[inline(never)]
fn record_shared_reads(
    thread: &mut ThreadClockSet,
    address: usize,
    count: usize,
    read: Entry,
    log: Log,
) {
    let (page, heads, stamp) = (shadow::page(address), shadow::heads(address, count), read.stamp());
    let (set, state) = (page.read_sets.get(stamp.slot()), page.reader_fence.state());
    if set.is_some_and(|set| set.contains_all(get_indexes(address, count), stamp)) || !log() {
        return;
    }
    let mut added_count = 0;
    if state.needs_barrier() {
        page.count_barrier(address, &mut thread.barrier_count);
    } else if let Some(set) = set {
        added_count = set.add_while(get_indexes(address, count), stamp, |index, is_renewal| {
            let head = heads[index].get();
            head.has(SHARED)
                && (is_renewal
                    || granule::allows_read(
                        address + index * GRANULE,
                        head,
                        read,
                        &thread.clock,
                        false,
                    ))
        });
        compiler_fence(SeqCst);
        let is_confirmed = !page.lock.is_held()
            && heads[..added_count].iter().all(|cell| cell.get().has(SHARED))
            && page.reader_fence.state() == state;
        for index in (0..added_count).take_while(|_| !is_confirmed) {
            Access::from_entry(address + index * GRANULE, read).record_locked(thread);
        }
    }
    if added_count < count {
        let _guard = page.lock.acquire();
        record_granules(thread, address + added_count * GRANULE, count - added_count, read);
    }
}

/// Every entry happens before a single thread, and that thread before all that is to come.
fn record_single_threaded(thread: &mut ThreadClockSet, range: Range<usize>) {
    for_each_page(range, |part| {
        release_external_entries(&part, &mut thread.cache);
        for_each_mask(part, |address, count, bytes| {
            for (index, cell) in shadow::heads(address, count).iter().enumerate() {
                match cell.get() {
                    Entry::NONE => {}
                    head if head.is_freed() => {
                        let access = Entry::new(Stamp::ORIGIN, AccessKind::Write, bytes);
                        thread.conflicts.add(head, access, address + index * GRANULE);
                    }
                    _ => cell.set(Entry::NONE),
                }
            }
        });
    });
}

/// Records `access` for `count` granules of a locked page.
#[inline(always)]
pub(crate) fn record_granules(
    thread: &mut ThreadClockSet,
    mut address: usize,
    mut count: usize,
    access: Entry,
) {
    while count > 0 {
        let heads = shadow::heads(address, count);
        let head = heads[0].get_unlocked();
        let width = 1 + count_run(&heads[1..], head);
        if head.includes(access) {
        } else if head.is_ordered_for(access, &thread.clock)
            && let Some(new) = head.get_successor(access)
        {
            fill(&heads[..width], new);
        } else {
            record_run(thread, address, width, head, access);
        }
        address += width * GRANULE;
        count -= width;
    }
}

/// Records `access` for `width` granules that have `head`, where it changes other cells too.
#[inline(never)]
fn record_run(
    thread: &mut ThreadClockSet,
    address: usize,
    width: usize,
    head: Entry,
    access: Entry,
) {
    let (heads, indexes) = (shadow::heads(address, width), get_indexes(address, width));
    let addresses = (address..).step_by(GRANULE).zip(heads);
    if head.is_ordered_for(access, &thread.clock) {
        if head.has(SPILLED) {
            for (address, cell) in addresses {
                cell.set(granule::spill_head(address, head, access, &mut thread.cache));
            }
            return;
        }
        fill(shadow::spills(address, width), head.remainder_after(access));
        return fill(heads, access.with_flags(SPILLED));
    }
    let (stamp, bytes) = (access.stamp(), access.accessed());
    let is_race_free = |entry: Entry| !entry.races_with(access, &thread.clock);
    let is_column_race_free = !head.has(OVERFLOW)
        && !head.is_marker()
        && is_race_free(head)
        && (!head.has(SPILLED)
            || shadow::spills(address, width).iter().map(Cell::get).all(is_race_free));
    let mut own_set = None;
    if access.is_plain_read() && !head.is_freed() {
        let set = own_set.insert(shadow::page(address).prepare_read_set(address, access, true));
        if is_column_race_free && bytes == !0 {
            set.add_all(indexes, stamp);
            if !head.has(SHARED) {
                fill(heads, head.with_flags(head.flags() | SHARED));
            }
            return;
        }
    } else if access.is_whole_write() && is_column_race_free && head.has(SHARED) {
        shadow::page(address).reader_fence.synchronize();
        let mut sets = shadow::page(address).iter_read_sets();
        if !sets.any(|(slot, set)| set.remove_all(indexes.clone(), thread.clock.get(slot))) {
            return fill(heads, access);
        }
    }
    for (address, cell) in addresses {
        let update =
            own_set.and_then(|set| set.plan_update(shadow::index_of(address), stamp, bytes));
        match update.filter(|update| update.is_renewal && head.has(SHARED)) {
            Some(update) => update.cell.store(update.new, Relaxed),
            None => cell.set(granule::add(address, head, access, thread)),
        }
    }
}

/// Makes the accesses with `stamp` in `range` happen before nothing, whoever has its slot later.
/// `stamp` is the last of a detached thread. Returns whether there were any.
pub fn retire(stamp: Stamp, range: Range<usize>) -> bool {
    let (mut cache, mut has_entries) = (Cache::default(), false);
    for_each_page(range, |part| {
        let _guard = shadow::page(part.start).lock.acquire();
        for (address, cell) in (part.start..).step_by(GRANULE).zip(get_heads(&part)) {
            let head = cell.get_unlocked();
            if !head.is_freed() && head != Entry::NONE {
                cell.set(granule::retire(address, head, stamp, &mut cache, &mut has_entries));
            }
        }
    });
    has_entries
}

/// Whether the shadow may still have an entry with `stamp` in `range`. It takes no lock.
pub fn may_have_entry(stamp: Stamp, range: Range<usize>) -> bool {
    let is_match = |entry: Entry| entry.stamp().unretired() == stamp;
    (range.start / GRANULE * GRANULE..range.end).step_by(GRANULE).any(|address| {
        let head = shadow::head(address).get();
        let page = shadow::page(address);
        let mut sets = [&page.read_sets, &page.displaced_reads]
            .into_iter()
            .filter_map(|it| it.get(stamp.slot()));
        is_match(head)
            || head.is_locked()
            || head.has(SPILLED)
                && match Table::from_spill_cell(address) {
                    Some(table) => table.cells().iter().map(Cell::get).any(is_match),
                    None => is_match(shadow::spill(address).get()),
                }
            || head.has(SHARED)
                && sets.any(|set| set.has_epoch(shadow::index_of(address), stamp.epoch()))
    })
}

/// Empties the granules of `part`, which is in one page, that have a table or are shared.
#[inline(always)]
pub(crate) fn release_external_entries(part: &Range<usize>, cache: &mut Cache) {
    let page = shadow::page(part.start);
    if page.has_external_entries()
        && shadow::get_differences(get_heads(part), Entry::NONE) & (SHARED | OVERFLOW) != 0
    {
        page.lock.with_lock(|| release_locked_entries(part, cache));
    }
}

#[inline(never)]
pub(crate) fn release_locked_entries(part: &Range<usize>, cache: &mut Cache) {
    let (heads, mut flags) = (get_heads(part), 0);
    for (address, cell) in (part.start..).step_by(GRANULE).zip(heads) {
        let head = cell.get_unlocked();
        if head.has(OVERFLOW) {
            Table::from_spill_cell(address).expect("the head has the overflow flag").release(cache);
        }
        if head.has(SHARED | OVERFLOW) {
            cell.set(Entry::NONE);
        }
        flags |= head.flags();
    }
    if flags & SHARED != 0 {
        shadow::page(part.start).reader_fence.synchronize();
        for (_, set) in shadow::page(part.start).iter_read_sets() {
            set.remove_all(get_indexes(part.start, heads.len()), u32::MAX);
        }
    }
}
