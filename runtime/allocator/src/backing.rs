//! The address range of a heap, and the memory behind it.

use core::ops::Range;

use prustsan_platform::arch::HUGE_PAGE;
use prustsan_platform::os::{self, Advice};
use prustsan_platform::paging;
use prustsan_platform::residency::for_each_resident_run;

use super::chunk::intersect;
use super::class::UNIT;

/// Larger ranges are always zeroed by discarding their pages. The kernel also reports a page that
/// was only read as resident, so this bounds the memory that a wrong estimate of density can cost.
pub const MAX_DENSE_SIZE: usize = 128 << 20;

/// The memory behind a heap. The defaults suit a private range that was reserved inaccessible.
pub trait Backing: Sync {
    /// Makes the next part of the heap's range accessible. Returns false on failure.
    fn grow(&self, range: Range<usize>) -> bool {
        // SAFETY: only adds access.
        let is_committed = unsafe { os::protect(range.clone(), os::READ_WRITE) }.is_ok();
        os::advise(range, Advice::KeepInDumps);
        is_committed
    }

    /// Faults in a huge page's worth of memory that is about to be used densely.
    fn populate(&self, chunk: Range<usize>) {
        paging::populate(chunk, |page| os::advise(page, Advice::HugePages));
    }

    /// `chunk` has received pages that are expected to be used densely.
    fn on_dense_use(&self, _chunk: Range<usize>) {}

    /// `chunk` has no live block, and is about to lose its pages.
    fn on_retired(&self, _chunk: Range<usize>) {}

    /// The heap has grown by `range`, which belongs to no span yet.
    fn on_spare_range(&self, _range: Range<usize>) {}

    /// `range` is about to be divided into slots.
    fn on_new_span(&self, _range: Range<usize>) {}

    /// The free `range` is about to be discarded because too much memory is idle.
    fn on_purge(&self, _range: Range<usize>) {}

    /// The span at `range`, whose slots are larger than two pages, has become free.
    fn on_sparse_span_freed(&self, _range: Range<usize>) {}

    /// Releases `pages` to the kernel. Returns whether they now read as zero.
    ///
    /// # Safety
    /// `pages` is in the heap, and nothing needs its contents.
    unsafe fn discard(&self, pages: Range<usize>) -> bool {
        // SAFETY: guaranteed by the caller.
        unsafe { os::discard(pages) }.is_ok()
    }
}

/// The configuration of a heap.
#[derive(Clone, Copy)]
pub struct HeapLayout {
    /// Aligned to a huge page.
    pub base: usize,
    pub size: usize,
    pub backing: &'static dyn Backing,
    /// How many free bytes may stay resident while the heap takes more from the kernel.
    pub idle_limit: usize,
    /// Among how many pools threads are spread: a power of two, up to [`super::MAX_POOLS`].
    pub pools: usize,
    /// Whether the pages of quarantined blocks serve new blocks. Requires private memory.
    pub recycles_pages: bool,
}

impl HeapLayout {
    pub(super) fn to_addresses(self, units: Range<usize>) -> Range<usize> {
        self.base + units.start * UNIT..self.base + units.end * UNIT
    }

    /// Zeroes `bytes`. Memory that is largely resident is overwritten, which avoids page faults.
    /// Other memory is discarded, so that untouched pages stay untouched.
    ///
    /// # Safety
    /// `bytes` is in the grown part of the heap, and the caller has exclusive use of it.
    pub(super) unsafe fn zero_sparsely(&self, bytes: Range<usize>) {
        let pages = os::get_enclosed_pages(bytes.clone());
        // SAFETY: every range is within `bytes`.
        unsafe {
            if pages.is_empty() {
                return write_zeros(bytes);
            }
            write_zeros(bytes.start..pages.start);
            write_zeros(pages.end..bytes.end);
            if pages.len() > MAX_DENSE_SIZE && self.backing.discard(pages.clone()) {
                return;
            }
            for index in pages.start / HUGE_PAGE..pages.end.div_ceil(HUGE_PAGE) {
                let part = intersect(&pages, &(index * HUGE_PAGE..(index + 1) * HUGE_PAGE));
                if is_resident(part.clone(), 4) || !self.backing.discard(part.clone()) {
                    write_zeros(part);
                }
            }
        }
    }
}

/// # Safety
/// `bytes` is writable, and the caller has exclusive use of it.
pub unsafe fn write_zeros(bytes: Range<usize>) {
    // SAFETY: guaranteed by the caller.
    unsafe { (bytes.start as *mut u8).write_bytes(0, bytes.len()) };
}

/// Whether at least one in `divisor` of `pages` is in memory.
pub fn is_resident(pages: Range<usize>, divisor: usize) -> bool {
    let mut resident_bytes = 0;
    for_each_resident_run(pages.clone(), &mut |run| resident_bytes += run.len());
    resident_bytes * divisor >= pages.len()
}
