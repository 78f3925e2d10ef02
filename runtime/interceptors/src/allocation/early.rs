//! What libc allocates while the runtime, or a thread's part of it, is still starting.

use alloc::vec;
use core::ops::Range;

use prustsan_allocator::Request;
use prustsan_platform::thread_local_zeroed;

const ALIGNMENT: usize = 16;

/// A bump allocator over zeroed memory.
#[derive(Clone, Copy)]
struct Scratch {
    start: usize,
    next: usize,
    end: usize,
}

thread_local_zeroed! {
    /// All zero unless this thread's allocations are being diverted.
    fn scratch_slot() -> *mut Scratch = "__prustsan_scratch";
}

/// The scratch memory of start-up, which stays: libc keeps its last `dlerror` message there.
static mut STARTUP_SCRATCH: Range<usize> = 0..0;

/// Runs a libc call that frees all that it allocates, without the program's heap.
pub(crate) fn with_scratch<T>(call: impl FnOnce() -> T) -> T {
    let mut memory = vec![0u128; 512];
    redirect_allocations(memory.as_mut_ptr().expose_provenance(), size_of_val(&*memory), call)
}

/// Runs the start-up, which has no heap to allocate from yet.
pub(crate) fn with_startup_scratch<T>(work: impl FnOnce() -> T) -> T {
    const SIZE: usize = 1 << 20;
    let start = prustsan_platform::os::map(SIZE).unwrap_or(0);
    // SAFETY: there is one thread as yet.
    unsafe { STARTUP_SCRATCH = start..start + SIZE };
    redirect_allocations(start, SIZE, work)
}

fn redirect_allocations<T>(start: usize, size: usize, call: impl FnOnce() -> T) -> T {
    // SAFETY: only this thread uses its variable.
    let outer =
        unsafe { scratch_slot().replace(Scratch { start, next: start, end: start + size }) };
    let result = call();
    // SAFETY: as above.
    unsafe { scratch_slot().write(outer) };
    result
}

#[inline(always)]
pub(super) fn is_active() -> bool {
    // SAFETY: as above.
    unsafe { (*scratch_slot()).end != 0 }
}

#[cold]
#[inline(never)]
pub(super) fn allocate(request: Request) -> usize {
    // SAFETY: as above.
    let scratch = unsafe { &mut *scratch_slot() };
    let start = (scratch.next + ALIGNMENT).next_multiple_of(request.alignment.max(ALIGNMENT));
    if request.size > scratch.end.saturating_sub(start) {
        return 0;
    }
    scratch.next = start + request.size;
    // SAFETY: within the part just claimed.
    unsafe { (start as *mut usize).sub(1).write(request.size) };
    start
}

pub(super) fn owns(pointer: usize) -> bool {
    // SAFETY: `STARTUP_SCRATCH` is set before there is a second thread.
    let (Scratch { start, end, .. }, first) =
        unsafe { (*scratch_slot(), (&raw const STARTUP_SCRATCH).read()) };
    (start..end).contains(&pointer) || first.contains(&pointer)
}

/// # Safety
/// `pointer` is a result of [`allocate`] for which [`owns`] is true.
pub(super) unsafe fn size_of_block(pointer: usize) -> usize {
    // SAFETY: `allocate` put it there.
    unsafe { (pointer as *const usize).sub(1).read() }
}
