//! Lazy tagging of large heap blocks, so that the shadow of their untouched parts costs nothing.
//!
//! Shadow pages in a block's interior that are still zero are left so. A check there fails on the
//! tag and reaches the runtime, which soon tags that page. A zero cell matches no tagged
//! pointer, so these pages need no poison when the block is freed.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_abi::shadow::{Poison, SCALE};
use prustsan_abi::tag::ALIAS_SIZE;
use prustsan_allocator::{Block, HEAP, UNIT};
use prustsan_platform::arch::PAGE;

use super::{MAX_EXTENT, Shadow};

/// The bytes that one page of shadow describes.
pub(super) const REGION_SIZE: usize = PAGE << SCALE;
/// The shadow of a larger interior is discarded rather than scanned. A check of a larger range
/// tags nothing, since it may stand for a loop with a long stride.
const MAX_DENSE_SIZE: usize = 32 << 20;

/// Only one in this many single accesses tags its region, which saves most regions that are accessed
/// once a page fault.
const MISSES_PER_TAGGING: usize = 7;
static MISS_COUNT: AtomicUsize = AtomicUsize::new(0);

const UNIT_COUNT: usize = if cfg!(feature = "tags") { ALIAS_SIZE as usize / UNIT } else { 1 };
/// For the first unit of each large block, whether zero cells in its interior stand for its tag.
static IS_LAZY: [AtomicBool; UNIT_COUNT] = [const { AtomicBool::new(false) }; UNIT_COUNT];

fn get_lazy_flag(block: Block) -> &'static AtomicBool {
    &IS_LAZY[(block.slot().start / UNIT).rem_euclid(UNIT_COUNT)]
}

fn is_lazy(block: Block) -> bool {
    block.is_large() && get_lazy_flag(block).load(Relaxed)
}

/// The whole regions of `block` in which every cell has the maximum extent.
fn get_interior(block: Block) -> Range<usize> {
    let start = block.start().next_multiple_of(REGION_SIZE);
    start..start.max((block.range().end - MAX_EXTENT) / REGION_SIZE * REGION_SIZE)
}

fn iter_regions(interior: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    interior.step_by(REGION_SIZE).map(|start| start..start + REGION_SIZE)
}

impl Shadow {
    /// Makes the large `block` an object with the block's tag.
    #[inline(never)]
    pub fn mark_large_block(self, block: Block) {
        let (bytes, interior, tag) = (block.range(), get_interior(block), block.tag());
        let is_lazy = tag != 0 && !interior.is_empty();
        get_lazy_flag(block).store(is_lazy, Relaxed);
        if !is_lazy {
            return self.mark_range(bytes.start, tag, bytes.len());
        }
        self.fill(bytes.start..interior.start, tag, 0);
        self.fill_written_regions(interior.clone(), tag, 0);
        self.mark_range(interior.end, tag, bytes.end - interior.end);
    }

    /// Makes the large `block`, which has been freed, inaccessible with the block's tag.
    #[inline(never)]
    pub fn poison_large_block(self, block: Block) {
        let (bytes, interior, tag) = (block.range(), get_interior(block), block.tag());
        if !is_lazy(block) {
            return self.fill(bytes, tag, Poison::Freed as u8);
        }
        self.fill(bytes.start..interior.start, tag, Poison::Freed as u8);
        self.fill_written_regions(interior.clone(), tag, Poison::Freed as u8);
        self.fill(interior.end..bytes.end, tag, Poison::Freed as u8);
    }

    /// Tags all of the live `block`, after which a zero cell in it means tag 0.
    pub fn finish_lazy_tagging(self, block: Block) {
        if is_lazy(block) {
            iter_regions(get_interior(block)).for_each(|it| self.tag_zero_cells(it, block.tag()));
            get_lazy_flag(block).store(false, Relaxed);
        }
    }

    /// Leaves each region of `interior` either filled with `tag` and `code`, or zero.
    fn fill_written_regions(self, interior: Range<usize>, tag: u8, code: u8) {
        if interior.len() > MAX_DENSE_SIZE {
            return self.clear_untagged(interior);
        }
        let written = iter_regions(interior).filter(|region| !self.is_uniform(region.clone(), 0));
        written.for_each(|region| self.fill(region, tag, code));
    }

    /// Whether every cell of `region` has `tag` and the maximum extent.
    pub(super) fn is_uniform(self, region: Range<usize>, tag: u8) -> bool {
        // SAFETY: the region has cells.
        region.end <= self.get_limit(region.start)
            && unsafe { self.all_cells_equal(region, self.splat_cell(tag, 0)) }
    }

    /// Other cells belong to frames, if the block is a stack.
    fn tag_zero_cells(self, region: Range<usize>, tag: u8) {
        if self.is_uniform(region.clone(), 0) {
            return self.fill(region, tag, 0);
        }
        for granule in region.step_by(self.granule()).filter(|&it| self.read_cell(it) == 0) {
            self.fill(granule..granule + 1, tag, 0);
        }
    }

    /// Handles a zero cell at `address` during a check of `check_size` bytes with `tag`. If the cell
    /// stands for that tag, returns the address from which to continue. Calls nothing in libc.
    #[cold]
    pub(super) fn resolve_lazy_cell(
        self,
        address: usize,
        tag: u8,
        check_size: usize,
    ) -> Option<usize> {
        let block = HEAP.find_live_block(address).filter(|&it| is_lazy(it) && it.tag() == tag)?;
        let start = address / REGION_SIZE * REGION_SIZE;
        let region =
            get_interior(block).contains(&address).then_some(start..start + REGION_SIZE)?;
        if check_size > MAX_DENSE_SIZE && self.is_uniform(region.clone(), 0) {
            return Some(region.end);
        }
        if check_size <= MAX_EXTENT
            && !MISS_COUNT.fetch_add(1, Relaxed).is_multiple_of(MISSES_PER_TAGGING)
        {
            return Some(self.align_down(address) + self.granule());
        }
        self.tag_zero_cells(region, tag);
        Some(address)
    }
}
