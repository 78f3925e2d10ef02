//! OpenMP's runtime says what it orders through a tool, Archer, which it loads by name. Debian keeps
//! Archer off the library path, and without it every parallel region seems to race.

use core::ffi::{c_char, c_uint};
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::os;

use crate::modules::USES_OPENMP;

const ARCHERS: [&core::ffi::CStr; 6] = [
    c"libarcher.so",
    c"/usr/lib/llvm-23/lib/libarcher.so",
    c"/usr/lib/llvm-22/lib/libarcher.so",
    c"/usr/lib/llvm-21/lib/libarcher.so",
    c"/usr/lib/llvm-20/lib/libarcher.so",
    c"/usr/lib/llvm-19/lib/libarcher.so",
];

/// OpenMP asks the program for a tool first. Null makes it go on to those that the user named.
#[unsafe(export_name = "__prustsan_weak_ompt_start_tool")]
unsafe extern "C" fn start_tool(version: c_uint, runtime: *const c_char) -> usize {
    USES_OPENMP.store(true, Relaxed);
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let start = |library| {
            let start: Option<extern "C" fn(c_uint, *const c_char) -> usize> =
                core::mem::transmute(libc::dlsym(library, c"ompt_start_tool".as_ptr()));
            start.map(|start| start(version, runtime)).filter(|&tool| tool != 0)
        };
        let archers = ARCHERS.iter().filter(|_| os::get_variable("OMP_TOOL_LIBRARIES").is_none());
        let mut archers = archers
            .map(|path| libc::dlopen(path.as_ptr(), libc::RTLD_LAZY))
            .filter(|it| !it.is_null());
        start(libc::RTLD_NEXT).or_else(|| start(archers.next()?)).unwrap_or(0)
    }
}
