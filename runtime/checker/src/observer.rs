//! What a checker that manages the heap tells another checker beside it.

use core::ops::Range;

use prustsan_platform::os::Errno;
use prustsan_report::Report;

/// A checker with a shadow of its own for the memory that another one manages. `()` is none.
#[allow(unused_variables)]
pub trait MemoryObserver: Sync + 'static {
    /// How many pools of spans the heap has, so that threads do not share pages.
    const POOL_COUNT: usize = 1;

    /// Reserves the heap's address range, or returns `None` to accept any.
    fn reserve_heap() -> Option<Result<Range<usize>, Errno>> {
        None
    }

    /// This `chunk` of the heap is used densely.
    fn on_dense_use(chunk: Range<usize>) {}

    /// This `chunk` of the heap has no live block, and gives up its memory. The heap is locked.
    fn on_retired(chunk: Range<usize>) {}

    /// `range` is the calling thread's new fake stack, or a frame there that another fiber may have used.
    fn on_stack_allocated(range: Range<usize>) {}

    /// Adds to the `report` of the calling thread's access to the freed block at `start`.
    fn describe_use_after_free(report: &mut Report, start: usize) {}
}

impl MemoryObserver for () {}
