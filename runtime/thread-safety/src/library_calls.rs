//! The effects of the library calls that instrumented code announces.

use prustsan_abi::library_calls::CallEffect;
use prustsan_platform::Site;

use crate::io_uring::LibraryRing;
use crate::local::with_task;

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_record_call(effect: CallEffect, object: usize) {
    if object == 0 {
        return;
    }
    let (site, _frame) = (Site::current(), prustsan_platform::FrameGuard);
    // SAFETY: the effects on a ring are those of functions that take one.
    let get_ring = || unsafe { &*(object as *const LibraryRing) };
    match effect {
        CallEffect::Acquire => _ = with_task(|task| task.acquire(object)),
        CallEffect::Release => _ = with_task(|task| task.release(object)),
        // SAFETY: the call has succeeded, and `io_uring_queue_exit` is announced too.
        CallEffect::RingCreated => unsafe { get_ring().on_created() },
        CallEffect::RingClosing => get_ring().on_closing(),
        CallEffect::RingSubmit => get_ring().before_submit(site),
        CallEffect::RingWait => get_ring().after_wait(site),
    }
}
