//! Sending and blocking signals.

use core::ffi::c_int;

use super::{Errno, decode_result, process_id};
use crate::arch::syscall;
use crate::critical_section::deferred_signals;
use crate::signal_mask::change_signal_mask;
pub use crate::signal_mask::{block_signals, unblock_signals};

/// Sends `signal` to one of this process's threads. Signal 0 asks whether that thread exists.
pub fn signal_thread(thread: c_int, signal: c_int) -> Result<(), Errno> {
    let arguments = [process_id(), thread, signal].map(|value| value as usize);
    // SAFETY: touches no memory.
    decode_result(unsafe { syscall(libc::SYS_tgkill, arguments) }).map(drop)
}

/// Sends `signal`, with a negative `si_code` of `code` and a `value`, to one of this process's threads.
pub fn queue_signal(thread: c_int, signal: c_int, code: c_int, value: usize) {
    let mut info = [0usize; 16];
    (info[0], info[1], info[3]) = (signal as usize, code as u32 as usize, value);
    queue_signal_info(thread, signal, &info);
}

/// As [`queue_signal`], with the words of a complete `siginfo_t`.
pub fn queue_signal_info(thread: c_int, signal: c_int, info: &[usize; 16]) {
    let [process, thread, signal] = [process_id(), thread, signal].map(|value| value as usize);
    // SAFETY: only reads `info`, which is laid out as a `siginfo_t`.
    unsafe {
        syscall(
            libc::SYS_rt_tgsigqueueinfo,
            [process, thread, signal, info.as_ptr().expose_provenance()],
        )
    };
}

/// The signal that stops a thread. Like glibc, whose it is, the runtime never blocks it.
pub const STOP_SIGNAL: c_int = 33;

/// Sets this thread's mask of blocked signals, and returns the one that it had. That excludes
/// deferred signals, which restoring it would otherwise block for ever.
pub fn swap_signal_mask(mask: u64) -> u64 {
    let mask = mask & !(1 << (STOP_SIGNAL - 1));
    change_signal_mask(libc::SIG_SETMASK, mask) & !deferred_signals().mask()
}

/// Runs `work` where no signal handler can interrupt it.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let mask = swap_signal_mask(!0);
    let result = work();
    swap_signal_mask(mask);
    result
}
