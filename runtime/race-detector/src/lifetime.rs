//! The beginning and end of the life of a block or a mapping.

use core::ops::Range;

use prustsan_abi::thread::OVERFLOW;
use prustsan_platform::arch::PAGE;
use prustsan_platform::os;

use crate::entry::Entry;
use crate::pool::Cache;
use crate::range::{
    for_each_page, get_heads, record_granules, release_external_entries, release_locked_entries,
};
use crate::shadow::{self, GRANULE, count_run, fill};
use crate::{AccessKind, Stamp, ThreadClockSet, sync};

/// A block above this size is not marked byte by byte, since it may never be accessed.
const MAX_MARKED_SIZE: usize = 64 << 10;

/// Starts the life of a block, which begins a granule. This counts as writing it.
#[inline(always)]
pub fn allocate(thread: &ThreadClockSet, block: Range<usize>) {
    let write = Entry::new(thread.stamp(), AccessKind::Write, !0);
    if block.len() > MAX_MARKED_SIZE {
        return reset(block);
    }
    for_each_page(block, |part| {
        let heads = get_heads(&part);
        // Stores would make the kernel supply shadow that a single thread never needs.
        if write != Entry::NONE || count_run(heads, write) < heads.len() {
            fill(heads, write);
        }
    });
}

/// Ends the life of a block, which begins a granule. This writes all of it.
#[inline(always)]
pub fn free(thread: &mut ThreadClockSet, block: Range<usize>) {
    let marked = if block.len() > MAX_MARKED_SIZE { free_large(thread, block) } else { block };
    let marker = Entry::freed(thread.stamp());
    for_each_page(marked.clone(), |part| {
        if thread.stamp() == Stamp::ORIGIN {
            release_external_entries(&part, &mut thread.cache);
            fill(get_heads(&part), marker);
        } else {
            overwrite(thread, part, marker);
        }
    });
    // After a race, another thread may be using or freeing the same objects.
    let mut cache = thread.conflicts.is_empty().then_some(&mut thread.cache);
    for_each_page(marked, |part| sync::forget(part, cache.as_deref_mut()));
}

/// Checks a write to all of `part`, which is in one page, and leaves `marker` in its heads.
#[inline(always)]
fn overwrite(thread: &mut ThreadClockSet, part: Range<usize>, marker: Entry) {
    let (heads, _guard) = (get_heads(&part), shadow::page(part.start).lock.acquire());
    let mut previous = Entry::NONE;
    for (index, cell) in heads.iter().enumerate() {
        let head = cell.get();
        if head == previous {
        } else if head.is_ordered_head(&thread.clock) && !head.has(OVERFLOW) {
            previous = head;
        } else {
            check_last_write(thread, part.start + index * GRANULE, heads.len() - index);
            break;
        }
    }
    fill(heads, marker);
}

#[inline(never)]
fn check_last_write(thread: &mut ThreadClockSet, address: usize, count: usize) {
    let write = Entry::new(thread.stamp(), AccessKind::Write, !0);
    record_granules(thread, address, count, write);
    release_locked_entries(&(address..address + count * GRANULE), &mut thread.cache);
}

/// Handles all but the first page or two, which it returns.
#[inline(never)]
fn free_large(thread: &mut ThreadClockSet, block: Range<usize>) -> Range<usize> {
    let rest = (block.start + PAGE).next_multiple_of(PAGE)..block.end;
    if thread.stamp() != Stamp::ORIGIN {
        shadow::for_pages_with_heads(os::get_enclosing_pages(rest.clone()), |page| {
            let part = page..rest.end.min(page + PAGE);
            if count_run(get_heads(&part), Entry::NONE) < get_heads(&part).len() {
                overwrite(thread, part, Entry::NONE);
            }
        });
    }
    reset(rest.clone());
    block.start..rest.start
}

/// Whether the block at `start` has a free that does not happen before what `thread` does next.
pub fn has_unordered_free(thread: &ThreadClockSet, start: usize) -> bool {
    let head = get_heads(&(start..start + 1))[0].get();
    head.is_freed() && !thread.clock.happens_after(head.stamp().unretired())
}

/// Makes `range` as if it had never been used, by accesses or to synchronize.
pub fn reset(range: Range<usize>) {
    let mut cache = Cache::default();
    let mut forget_records = |part: Range<usize>| {
        release_external_entries(&part, &mut cache);
        sync::forget(part, None);
    };
    let mut forget_part = |part: Range<usize>| {
        let heads = get_heads(&part);
        forget_records(part);
        if count_run(heads, Entry::NONE) < heads.len() {
            fill(heads, Entry::NONE);
        }
    };
    if range.len() <= MAX_MARKED_SIZE {
        return for_each_page(range, forget_part);
    }
    let pages = os::get_enclosed_pages(range.clone());
    for_each_page(range.start..pages.start, &mut forget_part);
    for_each_page(pages.end..range.end, &mut forget_part);
    let mut had_read_sets = false;
    shadow::for_pages_with_records(pages.clone(), |page| {
        had_read_sets |= !shadow::page(page).read_sets.is_empty();
        forget_records(page..page + PAGE);
    });
    shadow::discard_entries(pages.clone());
    if had_read_sets {
        shadow::discard_read_cells(pages);
    }
}
