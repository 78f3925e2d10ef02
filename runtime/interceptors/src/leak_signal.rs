//! `leak_check_on_signal`: the check runs in the signal's handler, before the program's own.

use core::ffi::c_int;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::Relaxed;

use libc::{SIG_DFL, SIG_IGN, sighandler_t};
use prustsan_checker::Checker;
use prustsan_options::options;
use prustsan_platform::os;

use crate::{checker, signals};

/// The process that the table of handlers describes. A child of `vfork` must leave it alone.
static PROCESS_ID: AtomicI32 = AtomicI32::new(0);

/// Runs at start-up, and in a forked child.
pub fn install() {
    let signal = options().leak_check_on_signal.0;
    if signal != 0 && options().detect_leaks {
        PROCESS_ID.store(os::process_id(), Relaxed);
        // SAFETY: zeros are a valid action, which the first call fills.
        unsafe {
            let mut action = core::mem::zeroed();
            signals::change_action(signal, None, &mut action);
            signals::change_action(signal, Some(action), core::ptr::null_mut());
        }
    }
}

pub fn is_selected(signal: c_int) -> bool {
    signal == options().leak_check_on_signal.0 && PROCESS_ID.load(Relaxed) == os::process_id()
}

/// Adapts the program's `action` for `signal` to the check.
pub fn adjust_flags(signal: c_int, action: &mut libc::sigaction) {
    if is_selected(signal) {
        // The check finds the interrupted registers on the thread's own stack.
        action.sa_flags &= !libc::SA_ONSTACK;
        if [SIG_DFL, SIG_IGN].contains(&action.sa_sigaction) {
            action.sa_flags = libc::SA_RESTART;
        }
    }
}

/// If the program's `handler` is the default one, only a user-defined signal lets it run on.
pub fn check_leaks(signal: c_int, handler: sighandler_t) {
    let errno = os::errno();
    checker().on_leak_check_signal();
    if handler == SIG_DFL && ![libc::SIGUSR1, libc::SIGUSR2].contains(&signal) {
        // SAFETY: zeros are the default action.
        unsafe { libc::sigaction(signal, &core::mem::zeroed(), core::ptr::null_mut()) };
        _ = os::signal_thread(os::thread_id(), signal);
    }
    os::set_errno(errno);
}
