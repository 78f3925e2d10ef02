//! Where a granule's entries are.
//!
//! | Cell | In use if the head is | Holds |
//! |---|---|---|
//! | head | | the latest entry, which instrumented code tests |
//! | spill | `SPILLED` | one older entry, or with `OVERFLOW` the address of a [table](crate::table) |
//! | a thread's [read set](crate::read_set) | `SHARED` | its reads beside other threads' |
//!
//! Heads, spill cells and the first slots' read cells each form a *plane*, in which an address gives
//! its cell directly. Only the pages that are written take memory.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::{ptr, slice};

use prustsan_abi::Mode;
use prustsan_abi::thread::{ADDRESS_MASK, get_shadow_offset};
use prustsan_platform::arch::{HUGE_PAGE, PAGE};
use prustsan_platform::os::{self, Errno};
use prustsan_platform::residency::for_each_populated_run;

use crate::entry::Entry;
use crate::page::Page;
use crate::read_set::Row;
use crate::{Stamp, reader_fence, spin};

pub const GRANULE: usize = prustsan_abi::thread::GRANULE as usize;
pub(crate) const PAGE_GRANULES: usize = PAGE / GRANULE;
/// Addresses this far apart share their shadow.
pub const SPAN: usize = ADDRESS_MASK as usize + GRANULE;

const IS_SECOND_SHADOW: bool = cfg!(feature = "second-shadow");
const OFFSET: u64 =
    get_shadow_offset(if IS_SECOND_SHADOW { Mode::AddressThread } else { Mode::Thread });
/// How many slots have a plane for their read cells. The shadow ends below any executable.
pub(crate) const PLANE_SLOTS: usize = if IS_SECOND_SHADOW { 6 } else { 7 };
/// An inline test may reach a little beyond a plane, from a pointer near its end.
/// The odd pages keep a granule's cells from competing for one cache set.
const PLANE: usize = SPAN + (1 << 31) + 0x135 * PAGE;
const HEADS: Range<usize> = OFFSET as usize..OFFSET as usize + PLANE;
const SPILLS_START: usize = HEADS.end;
const READS_START: usize = SPILLS_START + PLANE;
const PAGES_START: usize = READS_START + PLANE_SLOTS * PLANE;
const PAGES: Range<usize> = PAGES_START..PAGES_START + SPAN / PAGE * size_of::<Page>();
/// The addresses that the shadow takes from the program.
pub const EXTENT: Range<usize> = HEADS.start..PAGES.end;

/// Maps the shadow, which must come before any other use of this crate. A forked child finds it
/// blank: all that its parent's threads did happens before it, and none of them holds a lock.
pub fn map() -> Result<(), Errno> {
    reader_fence::initialize();
    os::reserve(EXTENT, os::READ_WRITE)?;
    os::advise(EXTENT, os::Advice::SmallPages);
    // SAFETY: changes nothing in this process.
    unsafe { os::madvise(EXTENT, libc::MADV_WIPEONFORK) }
}

#[repr(transparent)]
pub(crate) struct Cell(AtomicU64);

impl Cell {
    #[inline(always)]
    pub fn get(&self) -> Entry {
        Entry(self.0.load(SeqCst))
    }

    /// For a head. Waits while it is locked.
    #[inline(always)]
    pub fn get_unlocked(&self) -> Entry {
        loop {
            match self.get() {
                head if head.is_locked() => spin::wait_until(|| !self.get().is_locked()),
                head => return head,
            }
        }
    }

    #[inline(always)]
    pub fn set(&self, entry: Entry) {
        self.0.store(entry.0, Release);
    }

    #[inline(always)]
    pub fn replace(&self, old: Entry, new: Entry) -> bool {
        self.0.compare_exchange(old.0, new.0, SeqCst, Relaxed).is_ok()
    }
}

/// Sets every cell.
#[inline(always)]
pub(crate) fn fill(cells: &[Cell], entry: Entry) {
    cells.iter().for_each(|cell| cell.0.store(entry.0, Relaxed));
}

/// The bits in which any cell differs from `entry`.
#[inline(always)]
pub(crate) fn get_differences(cells: &[Cell], entry: Entry) -> u64 {
    cells.iter().fold(0, |bits, cell| bits | cell.get().0 ^ entry.0)
}

/// How many of the first cells hold `entry`.
#[inline(always)]
pub(crate) fn count_run(cells: &[Cell], entry: Entry) -> usize {
    const BATCH: usize = 8;
    let batches = cells.as_chunks::<BATCH>().0.iter();
    let whole = batches.take_while(|batch| get_differences(*batch, entry) == 0).count() * BATCH;
    whole + cells[whole..].iter().take_while(|cell| cell.get() == entry).count()
}

#[inline(always)]
fn offset_of(address: usize) -> usize {
    address & ADDRESS_MASK as usize
}

#[inline(always)]
pub(crate) fn head(address: usize) -> &'static Cell {
    &heads(address, 1)[0]
}

#[inline(always)]
pub(crate) fn spill(address: usize) -> &'static Cell {
    &spills(address, 1)[0]
}

#[inline(always)]
pub(crate) fn heads(address: usize, count: usize) -> &'static [Cell] {
    get_cells(HEADS.start, address, count)
}

#[inline(always)]
pub(crate) fn spills(address: usize, count: usize) -> &'static [Cell] {
    get_cells(SPILLS_START, address, count)
}

/// The cells of `count` granules, which must not be more than a page has.
#[inline(always)]
fn get_cells(plane: usize, address: usize, count: usize) -> &'static [Cell] {
    debug_assert!(count <= PAGE_GRANULES);
    // SAFETY: `map` made this memory permanently, and a plane extends beyond its last cell.
    unsafe { slice::from_raw_parts((plane + offset_of(address)) as *const Cell, count) }
}

/// A granule's cell at `distance` from its head.
///
/// # Safety
/// `distance` is zero or from [`get_read_plane_distance`].
#[inline(always)]
pub unsafe fn get_cell(address: usize, distance: usize) -> &'static AtomicU64 {
    &get_cells(HEADS.start + distance, address, 1)[0].0
}

#[inline(always)]
pub(crate) fn has_read_plane(stamp: Stamp) -> bool {
    stamp.slot() < PLANE_SLOTS && stamp != Stamp::ORIGIN
}

/// [`prustsan_abi::thread::ThreadState::read_plane`] for a thread with `stamp`.
#[inline(always)]
pub fn get_read_plane_distance(stamp: Stamp) -> usize {
    if has_read_plane(stamp) { READS_START + stamp.slot() * PLANE - HEADS.start } else { 0 }
}

/// The read cells of one of the first slots, for the page at `address`.
pub(crate) fn get_row_in_plane(slot: usize, address: usize) -> Option<&'static Row> {
    let start = READS_START + slot * PLANE + offset_of(address) / PAGE * PAGE;
    // SAFETY: as in `get_cells`.
    (slot < PLANE_SLOTS).then(|| unsafe { &*(start as *const Row) })
}

/// For the holder of the lock of the page at `address`: waits until no granule of it is locked.
pub(crate) fn wait_for_granule_locks(address: usize) {
    let heads = heads(address / PAGE * PAGE, PAGE_GRANULES);
    if Entry(get_differences(heads, Entry::NONE)).stamp().is_retired() {
        heads.iter().for_each(|cell| _ = cell.get_unlocked());
    }
}

#[inline(always)]
pub(crate) fn page(address: usize) -> &'static Page {
    // SAFETY: `map` made this memory for good, and zero bytes are a valid page.
    unsafe { &*(PAGES.start as *const Page).add(offset_of(address) / PAGE) }
}

/// A granule's index in its page.
#[inline(always)]
pub(crate) fn index_of(address: usize) -> usize {
    address / GRANULE % PAGE_GRANULES
}

/// Asks for huge pages for the heads of memory that will be used densely.
pub fn expect_dense(range: Range<usize>) {
    let start = HEADS.start + offset_of(range.start);
    let [start, end] = [start, start + range.len()].map(|it| it.next_multiple_of(HUGE_PAGE));
    prustsan_platform::paging::advise_huge_pages(start..end);
}

/// Zeroes the heads and spill cells of whole pages, by giving their memory back.
pub fn discard_entries(pages: Range<usize>) {
    discard(HEADS.start, pages.clone());
    discard(SPILLS_START, pages);
}

fn discard(plane: usize, pages: Range<usize>) {
    let start = plane + offset_of(pages.start);
    // SAFETY: a zero cell is valid, and the range stays within the plane.
    let _ = unsafe { os::discard(start..(start + pages.len()).min(plane + PLANE)) };
}

/// Gives back the memory of the planes' read cells for whole pages, which are empty.
pub(crate) fn discard_read_cells(pages: Range<usize>) {
    (0..PLANE_SLOTS).for_each(|slot| discard(READS_START + slot * PLANE, pages.clone()));
}

/// Calls `visit` for each of `pages` whose heads may not all be zero.
pub(crate) fn for_pages_with_heads(pages: Range<usize>, visit: impl FnMut(usize)) {
    for_resident(pages, |page| ptr::from_ref(head(page)).addr(), PAGE, visit);
}

/// Calls `visit` for each of `pages` that may have tables, read sets or sync objects.
pub(crate) fn for_pages_with_records(pages: Range<usize>, visit: impl FnMut(usize)) {
    for_resident(pages, |page| ptr::from_ref(self::page(page)).addr(), size_of::<Page>(), visit);
}

/// Skips the pages whose record, `size` bytes at `record(page)`, the kernel has never supplied.
fn for_resident(
    pages: Range<usize>,
    record: impl Fn(usize) -> usize,
    size: usize,
    mut visit: impl FnMut(usize),
) {
    let mut start = pages.start;
    // The records of one span are contiguous.
    while start < pages.end {
        let end = pages.end.min((start + 1).next_multiple_of(SPAN));
        let first = record(start);
        let records = first..first + (end - start) / PAGE * size;
        for_each_populated_run(os::get_enclosing_pages(records.clone()), |run| {
            let [low, high] = [run.start.max(first), run.end.min(records.end)]
                .map(|address| start + (address - first) / size * PAGE);
            (low..high).step_by(PAGE).for_each(&mut visit);
        });
        start = end;
    }
}
