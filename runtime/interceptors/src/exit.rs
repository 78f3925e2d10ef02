//! Every regular way to end the process. Each waits for reports in progress, and then asks the
//! mode for the status.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use prustsan_checker::Checker;
use prustsan_options::options;
use prustsan_platform::exit_barrier::wait_for_reports;
use prustsan_platform::os;

use crate::checker;

/// glibc passes the exit status after the registered argument.
type ExitHandler = extern "C" fn(*mut c_void, c_int);

unsafe extern "C" {
    fn __cxa_atexit(handler: ExitHandler, argument: *mut c_void, library: *mut c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: ExitHandler, library: *mut c_void) -> c_int;
    fn fcloseall() -> c_int;
}

/// Handlers run in reverse order, so these follow all of the program's.
pub(crate) fn install() {
    // A thread that finds no handler left ends the process inside libc, so one is always spare.
    register_exit_handler();
    register_exit_handler();
    // SAFETY: the handler lasts as long as the process.
    unsafe { __cxa_at_quick_exit(handle_quick_exit, null_mut()) };
}

fn register_exit_handler() {
    // SAFETY: the handler lasts as long as the process.
    unsafe { __cxa_atexit(handle_exit, null_mut(), null_mut()) };
}

extern "C" fn handle_exit(_: *mut c_void, status: c_int) {
    register_exit_handler();
    checker().before_exit();
    checker().on_exit();
    // All that remains of `exit`: it flushes the streams and closes none. It may block, and other
    // threads may find bugs meanwhile, so the status is chosen afterwards.
    // SAFETY: the process ends next.
    unsafe { fcloseall() };
    terminate(status)
}

extern "C" fn handle_quick_exit(_: *mut c_void, status: c_int) {
    terminate(status)
}

/// Ends the process with `status`, unless a report overrides it.
fn terminate(status: c_int) -> ! {
    os::exit(resolve_status(status))
}

pub(crate) fn resolve_status(status: c_int) -> c_int {
    let is_report_stuck = !wait_for_reports();
    let is_success = status as u8 == 0;
    let failure_status =
        checker().get_failure_status().or(is_report_stuck.then(|| options().exitcode));
    failure_status.filter(|_| is_success).unwrap_or(status)
}
