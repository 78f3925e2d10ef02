//! The interceptors that only a heap with aliases needs.

use core::ffi::c_int;

use prustsan_platform::mapping::to_libc_result;
use prustsan_tagging::pages;

use crate::intercept;
use crate::start::ensure_started;

mod nodes;

#[unsafe(no_mangle)]
extern "C" fn __hwasan_init_static() {
    ensure_started();
}

intercept! {
    fn mprotect(_; address: usize, size: usize, protection: c_int) -> c_int {
        match pages::protect(address, size, protection) {
            Some(result) => to_libc_result(result) as c_int,
            None => real(address, size, protection),
        }
    }

    fn madvise(_; address: usize, size: usize, advice: c_int) -> c_int {
        match pages::advise(address, size, advice) {
            Some(result) => to_libc_result(result) as c_int,
            None => real(address, size, advice),
        }
    }
}
