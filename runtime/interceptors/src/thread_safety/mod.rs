//! The interceptors that only race detection needs.

use core::ffi::{c_int, c_uint};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use prustsan_checker::Checker;
use prustsan_thread_safety::signals::with_signal_sent;
use prustsan_thread_safety::task::Task;

use crate::once::{Routine, once};
use crate::{checker, intercept};

mod cxx;

/// # Safety
/// As for [`prustsan_thread_safety::switch_to_fiber`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_switch_to_fiber(fiber: Option<NonNull<Task>>, flags: c_uint) {
    checker().on_task_switch();
    // SAFETY: the caller's promise.
    unsafe { prustsan_thread_safety::switch_to_fiber(fiber, flags) }
}

intercept! {
    fn raise(_; signal: c_int) -> c_int {
        with_signal_sent(signal, true, || real(signal))
    }

    fn kill(_; process: c_int, signal: c_int) -> c_int {
        with_signal_sent(signal, false, || real(process, signal))
    }

    fn pthread_kill(_; thread: libc::pthread_t, signal: c_int) -> c_int {
        with_signal_sent(signal, false, || real(thread, signal))
    }
}

intercept! {
    // libc++'s `call_once`, which a static link would leave with nothing to hide. Its inline part
    // waits for a flag of all ones, and glibc takes that for done too.
    fn _ZNSt3__111__call_onceERVmPvPFvS2_E(_; flag: usize, argument: usize, routine: Routine) {
        unsafe extern "C" {
            #[allow(clashing_extern_declarations)]
            fn pthread_once(flag: usize, routine: Routine) -> c_int;
        }
        once(flag, routine, argument, |routine| pthread_once(flag, routine));
        AtomicUsize::from_ptr(flag as *mut usize).store(!0, Ordering::Release);
    }
}
