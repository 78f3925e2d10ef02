//! What the heap checker of each mode supplies to this crate.

use alloc::vec::Vec;
use core::ops::Range;

use once_cell::race::OnceRef;
use prustsan_allocator::{Block, BlockRecord, HEADER, HEAP};
use prustsan_platform::TaggedPointer;
use prustsan_report::Report;

/// The heap checker's part in setting up a thread's fake stack and in reports.
pub trait HeapScheme: Sync {
    /// The maximum size in bytes of a thread's ring of frames of `frame_size`.
    fn get_max_ring_size(&self, frame_size: usize) -> usize;

    /// Returns `size` bytes of zeroed pages, which are never released.
    fn allocate_fake_stack(&self, size: usize) -> Option<usize>;

    /// The calling thread has allocated `frame`, after [`crate::frames::announce_frames`].
    fn on_frame_allocated(&self, _frame: Range<usize>) {}

    /// The live or freed block from which the invalid `pointer` was most likely derived.
    fn find_block_record(&self, pointer: TaggedPointer) -> Option<BlockRecord>;

    /// Adds to the `report` of the calling thread's access to the freed block at `start`.
    fn describe_use_after_free(&self, _report: &mut Report, _start: usize) {}
}

static SCHEME: OnceRef<&dyn HeapScheme> = OnceRef::new();

/// Called once, when the heap is opened.
pub fn set_scheme(scheme: &'static &'static dyn HeapScheme) {
    _ = SCHEME.set(scheme);
}

#[inline(always)]
pub fn get_scheme() -> &'static dyn HeapScheme {
    *SCHEME.get().expect("the heap is open")
}

/// The block that holds `address`, or else the most likely one within `max_distance` bytes of it,
/// among those that satisfy `is_candidate`.
pub fn find_nearest_record(
    address: usize,
    max_distance: usize,
    is_candidate: impl Fn(&BlockRecord) -> bool,
) -> Option<BlockRecord> {
    let get_slot =
        |position| HEAP.find_nearest_block(position).map_or(position..position, Block::slot);
    let step_forward = |&position: &usize| Some(get_slot(position).end.max(position + HEADER));
    let step_back = |&position: &usize| get_slot(position).start.min(position).checked_sub(HEADER);
    let search = |step: &dyn Fn(&usize) -> Option<usize>| {
        core::iter::successors(Some(address), step)
            .take_while(|position| position.abs_diff(address) <= max_distance)
            .filter_map(|position| HEAP.find_record(position))
            .filter(&is_candidate)
            .take(2)
            .collect::<Vec<_>>()
    };
    // Between two blocks, a live one is more likely, and an overflow more likely than an underflow.
    search(&step_back).into_iter().chain(search(&step_forward)).min_by_key(|record| {
        let distance = measure_distance(address, &record.range());
        (distance > 0, record.release.is_some(), distance)
    })
}

/// How far `address` is from `range`. The byte just past the end is at distance 1.
pub fn measure_distance(address: usize, range: &Range<usize>) -> usize {
    match address < range.start {
        true => range.start - address,
        false => (address + 1).saturating_sub(range.end),
    }
}
