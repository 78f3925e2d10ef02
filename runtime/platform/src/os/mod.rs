//! The kernel, reached directly: these calls work before start-up and leave `errno` alone.

mod clock;
mod descriptors;
mod environment;
mod file;
mod memory;
mod process;
mod signals;

use core::ffi::c_int;

pub use clock::*;
pub use descriptors::*;
pub use environment::*;
pub use file::*;
pub use memory::*;
pub use process::*;
pub use signals::*;

/// An error number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

/// Splits a raw system call's result.
pub fn decode_result(result: isize) -> Result<usize, Errno> {
    if (-4095..0).contains(&result) { Err(Errno(-result as c_int)) } else { Ok(result as usize) }
}

pub fn errno() -> c_int {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = value }
}

impl From<rustix::io::Errno> for Errno {
    fn from(error: rustix::io::Errno) -> Errno {
        Errno(error.raw_os_error())
    }
}
