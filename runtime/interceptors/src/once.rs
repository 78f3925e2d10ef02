//! One-time initialization.

use core::ffi::c_int;

use prustsan_checker::Checker;
use prustsan_platform::thread_local_zeroed;

use crate::sync_objects::check_object;
use crate::{checker, intercept};

/// Only libc++'s routines look at their argument.
pub type Routine = extern "C" fn(usize);

thread_local_zeroed! {
    /// The flag, routine and argument of the `once` call that this thread has just made.
    fn pending_once() -> *mut (usize, Option<Routine>, usize) = "prustsan_pending_once";
}

/// Makes `call`, which runs the routine that it is given unless that has been done for `flag`.
///
/// # Safety
/// `call` runs its routine at most once, on the calling thread.
pub unsafe fn once<T>(
    flag: usize,
    routine: Routine,
    argument: usize,
    call: impl FnOnce(Routine) -> T,
) -> T {
    unsafe {
        extern "C" fn run(_: usize) {
            // SAFETY: only this thread uses its variable.
            let (flag, routine, argument) = unsafe { *pending_once() };
            // An earlier attempt may have ended in an exception, which skips the release after it.
            checker().acquire(flag);
            routine.inspect(|routine| routine(argument));
            checker().release(flag);
        }
        if !checker().tracks_order() {
            return call(routine);
        }
        let outer = pending_once().replace((flag, Some(routine), argument));
        let result = call(run);
        *pending_once() = outer;
        checker().acquire(flag);
        result
    }
}

intercept! {
    fn pthread_once(site; flag: usize, routine: Routine) -> c_int {
        check_object(site, flag as *const c_int, true);
        once(flag, routine, 0, |routine| real(flag, routine))
    }

    fn call_once(site; flag: usize, routine: Routine) {
        check_object(site, flag as *const c_int, true);
        once(flag, routine, 0, |routine| real(flag, routine))
    }
}
