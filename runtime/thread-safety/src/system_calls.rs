//! The calls through `syscall` that order threads.

use core::ffi::{c_int, c_long};

use prustsan_platform::Site;

use crate::{io_uring, membarrier};

/// Makes `call`, which is the system call `number`.
///
/// # Safety
/// `arguments` are the first two of that call.
#[inline(always)]
pub unsafe fn run(
    site: Site,
    number: c_long,
    arguments: [usize; 2],
    call: impl FnOnce() -> c_long,
) -> c_long {
    match number {
        libc::SYS_membarrier => membarrier::run(arguments[0] as u32, call),
        libc::SYS_io_uring_enter => io_uring::enter(site, arguments[0] as c_int, call),
        libc::SYS_io_uring_setup => {
            let descriptor = call();
            if descriptor >= 0 {
                // SAFETY: the kernel has just filled the parameters.
                io_uring::on_created(descriptor as c_int, unsafe { *(arguments[1] as *const _) });
            }
            descriptor
        }
        _ => call(),
    }
}
