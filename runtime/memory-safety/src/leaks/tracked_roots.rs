//! Roots that interceptors track: the program's mappings, and its threads' results.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;

use prustsan_allocator::HEAP;
use prustsan_allocator::exemption::EXEMPT;
use prustsan_options::options;
use prustsan_platform::mapping::MappingSource;
use prustsan_platform::sync::Mutex;
use prustsan_platform::{arch, thread_local_zeroed};
use prustsan_threads::thread::Thread;
use rangemap::RangeSet;

pub struct TrackedRoots {
    /// The program's anonymous mappings.
    pub(super) mappings: RangeSet<usize>,
    /// From `__lsan_register_root_region`. One may be there several times.
    pub(super) regions: Vec<Range<usize>>,
    /// By handle, the threads that can still be joined, each with its result or zero.
    pub(super) results: BTreeMap<usize, usize>,
    /// Threads that did not survive a fork. The blocks that they were using are not leaks in the
    /// child.
    pub(super) lost: Vec<&'static Thread>,
}

pub static TRACKED_ROOTS: Mutex<TrackedRoots> = Mutex::new(TrackedRoots {
    mappings: RangeSet::new(),
    regions: Vec::new(),
    results: BTreeMap::new(),
    lost: Vec::new(),
});

thread_local_zeroed! {
    /// Whether the pages that this thread last unmapped or moved were anonymous.
    fn was_anonymous() -> *mut bool = "__prustsan_was_anonymous";
}

fn update_mappings(update: impl FnOnce(&mut RangeSet<usize>)) {
    if options().detect_leaks {
        update(&mut TRACKED_ROOTS.lock().mappings);
    }
}

pub fn on_mapped(pages: Range<usize>, source: MappingSource) {
    // SAFETY: only this thread uses its flag.
    if source == MappingSource::Anonymous
        || source == MappingSource::Moved && unsafe { *was_anonymous() }
    {
        update_mappings(|mappings| mappings.insert(pages));
    }
}

pub fn on_unmapping(pages: Range<usize>) {
    update_mappings(|mappings| {
        // SAFETY: as above.
        unsafe { *was_anonymous() = mappings.contains(&pages.start) };
        mappings.remove(pages);
    });
}

pub fn on_thread_started(thread: &Thread, is_joinable: bool) {
    if is_joinable {
        TRACKED_ROOTS.lock().results.insert(thread.handle(), 0);
    }
}

pub fn on_thread_returned(result: usize) {
    if result != 0 {
        TRACKED_ROOTS
            .lock()
            .results
            .entry(arch::thread_handle())
            .and_modify(|stored| *stored = result);
    }
}

pub fn on_thread_lost(thread: &'static Thread) {
    TRACKED_ROOTS.lock().lost.push(thread);
}

/// A new thread may reuse a lost one's stack and overwrite its roots, so all live blocks become
/// exempt.
pub fn on_thread_creating() {
    if !core::mem::take(&mut TRACKED_ROOTS.lock().lost).is_empty() && options().detect_leaks {
        let live = HEAP.iter_live_blocks(HEAP.usage().grown);
        live.for_each(|block| block.set_mark(block.mark() | EXEMPT));
    }
}

/// Forgets the result of a thread that `call` joins or detaches.
pub fn release_thread_result(handle: usize, call: impl FnOnce() -> c_int) -> c_int {
    let error = call();
    if error == 0 {
        TRACKED_ROOTS.lock().results.remove(&handle);
    }
    error
}
