//! Thread mode beside a checker that manages the heap and moves locals to fake stacks.

use core::ops::Range;

use prustsan_checker::MemoryObserver;
use prustsan_platform::arch::preserve_vector_registers;
use prustsan_platform::os::Errno;
use prustsan_race_detector::{lifetime, shadow};
use prustsan_report::Report;

use crate::local::{in_runtime, with_task};
use crate::{ThreadChecker, heap, layout};

impl MemoryObserver for ThreadChecker {
    const POOL_COUNT: usize = prustsan_allocator::MAX_POOLS;

    fn reserve_heap() -> Option<Result<Range<usize>, Errno>> {
        Some(layout::reserve())
    }

    fn on_dense_use(chunk: Range<usize>) {
        shadow::expect_dense(chunk);
    }

    /// Its cells hold only the marks of frees, which would take as much memory as the quarantine.
    fn on_retired(chunk: Range<usize>) {
        shadow::discard_entries(chunk);
    }

    /// libc may have unmapped another thread's stack from `range`. A function's prologue calls this.
    fn on_stack_allocated(range: Range<usize>) {
        preserve_vector_registers(|| in_runtime(|| heap::reset_memory(range)));
    }

    fn describe_use_after_free(report: &mut Report, start: usize) {
        if with_task(|task| lifetime::has_unordered_free(&task.clocks, start)) == Some(true) {
            report.add_line(
                "HINT: the free does not happen before this access: the two threads race, and \
                 another schedule may hide the error",
            );
        }
    }
}
