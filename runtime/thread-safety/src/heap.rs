//! The heap, and what the beginning and end of a block mean.

use core::ops::Range;

use prustsan_allocator::exemption::is_for_libc;
use prustsan_allocator::{self, Backing, HEAP, HeapLayout};
use prustsan_platform::Site;
use prustsan_platform::os::Errno;
use prustsan_race_detector::{AccessKind, lifetime, shadow};

use crate::local::thread_state;
use crate::task::{MemoryAccess, Task};
use crate::{decrements, layout, modules};

struct PrivateBacking;

impl Backing for PrivateBacking {
    fn on_dense_use(&self, chunk: Range<usize>) {
        shadow::expect_dense(chunk);
    }
}

pub fn open() -> Result<(), Errno> {
    let heap = layout::reserve()?;
    let (base, size) = (heap.start, heap.len());
    // Freeing a block locks its page's shadow, which delays any other thread that uses the page.
    let layout = HeapLayout {
        base,
        size,
        backing: &PrivateBacking,
        idle_limit: 64 << 20,
        pools: prustsan_allocator::MAX_POOLS,
        recycles_pages: false,
    };
    // SAFETY: start-up does this once, and the range has just been reserved.
    unsafe { HEAP.open(layout) }
}

/// Whether a block's allocation at `site` counts as a write. libc passes its own blocks between
/// threads under locks that no interceptor sees.
#[inline(always)]
fn is_allocation_recorded(task: &Task, site: Site) -> bool {
    // SAFETY: the function of the site is still running.
    let caller = unsafe { site.parent() }.pc;
    !task.is_ignored(MemoryAccess::by_library(site, 0, 0, AccessKind::Write))
        && !modules::is_in_libc(caller)
        && !modules::is_in_dynamic_linker(caller)
}

/// Whether a free at `site` may race. libc's own accesses are never recorded, so its frees can only
/// conflict with the program's. The exceptions are thread-local storage and module descriptions,
/// which the dynamic linker and `pthread_create` free under locks of their own.
fn is_free_checked(task: &Task, site: Site) -> bool {
    // SAFETY: the function of the site is still running.
    task.ignoring == 0
        && !modules::is_in_dynamic_linker(unsafe { site.parent() }.pc)
        && !is_for_libc()
}

#[inline(always)]
pub fn on_allocated(site: Site, block: Range<usize>) {
    let record = |task: &mut Task| {
        if !is_allocation_recorded(task, site) {
            return false;
        }
        if !task.clocks.is_single_threaded() {
            task.log_access(MemoryAccess::by_library(
                site,
                block.start,
                block.len(),
                AccessKind::Write,
            ));
        }
        lifetime::allocate(&task.clocks, block.clone());
        true
    };
    if thread_state().with_entered(record) != Some(true) {
        lifetime::reset(block);
    }
}

/// Makes memory as if it had never been used, for a caller that has entered the runtime.
pub fn reset_memory(range: Range<usize>) {
    thread_state().with_entered(|task| task.checked_ranges.clear());
    lifetime::reset(range);
}

#[inline(always)]
pub fn on_freed(site: Site, block: Range<usize>) {
    let record = |task: &mut Task| {
        let access = MemoryAccess::by_library(site, block.start, block.len(), AccessKind::Free);
        task.checked_ranges.clear();
        decrements::acquire_before_free(task, &block);
        if !task.clocks.is_single_threaded() {
            task.log_access(access);
        }
        lifetime::free(&mut task.clocks, block.clone());
        if !task.clocks.conflicts.is_empty() && !is_free_checked(task, site) {
            task.clocks.conflicts.take();
        }
        task.report_conflicts(access);
    };
    if thread_state().with_entered(record).is_none() {
        lifetime::reset(block);
    }
}
