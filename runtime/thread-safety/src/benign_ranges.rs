//! Where an annotation or a suppression has said that races are harmless, until the memory is freed
//! or unmapped. The callers are inside the runtime.

use alloc::vec::Vec;
use core::ops::Range;

use prustsan_allocator::HEAP;
use prustsan_platform::sync::Mutex;

use crate::address_filter::AddressFilter;

pub static RANGES: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
/// The starts of the heap blocks in which a range begins.
static BLOCKS: AddressFilter = AddressFilter::new();

fn overlaps(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start < second.end && second.start < first.end
}

pub fn insert(range: Range<usize>) {
    if let Some(block) = HEAP.find_live_block(range.start) {
        BLOCKS.insert(block.start());
    }
    let mut ranges = RANGES.lock();
    if !ranges.contains(&range) {
        ranges.push(range);
    }
}

pub fn find_overlapping(bytes: Range<usize>) -> Option<Range<usize>> {
    RANGES.lock().iter().find(|range| overlaps(range, &bytes)).cloned()
}

/// Keeps only the parts of each range that lie outside `bytes`.
#[cold]
pub fn remove(bytes: Range<usize>) {
    let mut ranges = RANGES.lock();
    let affected: Vec<_> = ranges.extract_if(.., |range| overlaps(range, &bytes)).collect();
    let parts = affected.into_iter().flat_map(|it| [it.start..bytes.start, bytes.end..it.end]);
    ranges.extend(parts.filter(|part| !part.is_empty()));
}

#[inline(always)]
pub fn on_freed(block: Range<usize>) {
    if BLOCKS.may_contain(block.start) {
        remove(block);
    }
}
