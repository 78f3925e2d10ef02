//! `<sanitizer/allocator_interface.h>`.

use core::ffi::c_int;

use prustsan_allocator::HEAP;
use prustsan_checker::Checker;
use prustsan_platform::{FrameGuard, Site};
use prustsan_threads::thread;

use super::{hooks, malloc};
use crate::start::ensure_started;
use crate::{checker, in_runtime};

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_install_malloc_and_free_hooks(on_malloc: usize, on_free: usize) -> c_int {
    ensure_started();
    hooks::install(on_malloc, on_free)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_estimated_allocated_size(size: usize) -> usize {
    size
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_ownership(pointer: usize) -> c_int {
    super::find_live_block(pointer).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_begin(pointer: usize) -> usize {
    let address = checker().untag(pointer);
    HEAP.find_live_block(address).map_or(0, |block| pointer - (address - block.start()))
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_size(pointer: usize) -> usize {
    let _frame = FrameGuard;
    malloc::size_of(Site::current(), pointer, "__sanitizer_get_allocated_size")
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_size_fast(pointer: usize) -> usize {
    super::find_block(pointer).map_or(0, |block| block.size())
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_current_allocated_bytes() -> usize {
    in_runtime(thread::get_allocation_totals).bytes
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_heap_size() -> usize {
    let usage = in_runtime(|| HEAP.usage());
    usage.in_spans + usage.idle
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_free_bytes() -> usize {
    let held = __sanitizer_get_current_allocated_bytes() + in_runtime(|| HEAP.usage()).quarantined;
    __sanitizer_get_heap_size().saturating_sub(held)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_unmapped_bytes() -> usize {
    let usage = in_runtime(|| HEAP.usage());
    usage.grown - usage.in_spans - usage.idle
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_purge_allocator() {
    ensure_started();
    malloc::purge();
}
