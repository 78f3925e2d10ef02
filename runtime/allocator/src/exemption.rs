//! Blocks that are never reported as leaks.

use prustsan_platform::thread_local_zeroed;

thread_local_zeroed! {
    /// While this is above zero, the thread's new blocks are never leaks.
    pub fn exemption_depth() -> *mut isize = "__prustsan_exemption_depth";
}

/// The initial mark of a block that is never a leak. That of other blocks is zero.
pub const EXEMPT: u8 = 0x80;

/// Runs a libc `call` whose allocations libc owns and synchronizes internally. The call must
/// return: it is no cancellation point, runs no callback, and has signals blocked.
pub fn for_libc<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: only this thread uses its counter.
    unsafe { *exemption_depth() += 1 };
    let result = call();
    // SAFETY: as above.
    unsafe { *exemption_depth() -= 1 };
    result
}

/// Whether the thread is in such a call, or has otherwise exempted its blocks.
pub fn is_for_libc() -> bool {
    // SAFETY: only this thread uses its counter.
    unsafe { *exemption_depth() > 0 }
}
