//! The arguments and the environment on the initial stack.

use core::ffi::{CStr, c_char};
use core::ops::Range;

use super::{Resource, get_limit};
use crate::arch::PAGE;

unsafe extern "C" {
    /// Set by the dynamic linker: where the kernel left `argc`, `argv` and the environment.
    static __libc_stack_end: *const usize;
    static environ: *const *const c_char;
}

/// The program's `argv`.
pub fn get_arguments() -> *const *const c_char {
    // SAFETY: `argv` follows `argc`.
    unsafe { __libc_stack_end.add(1).cast() }
}

/// The program's `environ`, even before libc's constructor has set that.
pub fn get_environ() -> *const *const c_char {
    // SAFETY: the first environment follows the null that ends `argv`.
    unsafe { if environ.is_null() { get_arguments().add(*__libc_stack_end + 1) } else { environ } }
}

/// Each `NAME=VALUE` of the environment.
pub fn iter_environment() -> impl Iterator<Item = *const c_char> {
    // SAFETY: an array that ends with a null.
    (0..).map(|index| unsafe { *get_environ().add(index) }).take_while(|entry| !entry.is_null())
}

/// The value of an environment variable.
pub fn get_variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: each entry is a C string.
    iter_environment()
        .map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes())
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

/// The maximum extent of the main thread's stack.
pub fn get_main_stack() -> Range<usize> {
    const MAX_STACK_SIZE: u64 = 1 << 30;
    // SAFETY: the kernel puts this string at the very top of the stack.
    let path = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char) };
    let top = (path.as_ptr().addr() + path.count_bytes()).next_multiple_of(PAGE);
    top - get_limit(Resource::Stack).min(MAX_STACK_SIZE) as usize / PAGE * PAGE..top
}
