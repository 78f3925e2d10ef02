//! An instrumented program that a host under `prustsan run` starts has a runtime of its own, and
//! inherits the preloaded one too. Two cannot share a process.

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char};

use prustsan_abi::Mode;
use prustsan_platform::{os, reexec};

use crate::real;

const LIBRARY_PREFIX: &[u8] = b"libprustsan-";

/// Re-executes the program without a preloaded runtime, if one follows ours in lookup order.
pub fn reexec_without_preloaded_runtime() {
    let Some(list) = os::get_variable("LD_PRELOAD") else { return };
    let is_loaded_later = |mode: Mode| {
        CString::new(mode.start_symbol())
            .is_ok_and(|name| real::find_next_definition(&name).is_some())
    };
    let is_runtime = |path: &&[u8]| {
        path.rsplit(|&byte| byte == b'/')
            .next()
            .is_some_and(|name| name.starts_with(LIBRARY_PREFIX))
    };
    let (runtimes, others): (Vec<_>, Vec<_>) =
        list.split(|byte| b": ".contains(byte)).partition(is_runtime);
    if runtimes.is_empty() || !Mode::ALL.into_iter().any(is_loaded_later) {
        return;
    }

    let preload = [b"LD_PRELOAD=", others.join(&b':').as_slice(), b"\0"].concat();
    let is_kept = |entry: &*const c_char| {
        // SAFETY: an entry of the environment.
        let entry = unsafe { CStr::from_ptr(*entry) }.to_bytes();
        !entry.starts_with(b"LD_PRELOAD=") && !entry.starts_with(b"PRUSTSAN_HOST=")
    };
    let mut variables: Vec<_> = os::iter_environment().filter(is_kept).collect();
    variables.extend([preload.as_ptr().cast(), core::ptr::null()]);
    // SAFETY: C strings and a final null, and this is start-up.
    unsafe { reexec::reexec(variables.as_ptr()) };
}
