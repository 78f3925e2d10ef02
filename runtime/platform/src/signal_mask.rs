//! The system call that changes a thread's signal mask.

use core::ffi::c_int;

use crate::arch::syscall;

/// Returns the mask that the thread had.
pub fn unblock_signals(mask: u64) -> u64 {
    change_signal_mask(libc::SIG_UNBLOCK, mask)
}

pub fn block_signals(mask: u64) {
    change_signal_mask(libc::SIG_BLOCK, mask);
}

pub(crate) fn change_signal_mask(operation: c_int, mask: u64) -> u64 {
    let mut old = 0u64;
    let (new, old_address) =
        ((&raw const mask).expose_provenance(), (&raw mut old).expose_provenance());
    // SAFETY: writes to `old` only.
    unsafe { syscall(libc::SYS_rt_sigprocmask, [operation as usize, new, old_address, 8]) };
    old
}
