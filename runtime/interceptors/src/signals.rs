//! The program's signal handlers. Each goes through `dispatch`, which defers it while its thread is
//! in a critical section.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering};

use libc::{SA_SIGINFO, SIG_DFL, SIG_ERR, SIG_IGN, sighandler_t, siginfo_t};
use prustsan_checker::{Checker, SignalDelivery};
use prustsan_platform::critical_section;
use prustsan_platform::{Site, os};

use crate::{checker, faults, intercept, leak_signal};

const SIGNALS: usize = 65;
/// Set in an entry of `HANDLERS` if the program asked for `SA_SIGINFO`.
const HAS_SIGINFO: usize = 1 << 63;

/// The program's handlers, while the kernel has `dispatch` in their place.
static HANDLERS: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];

extern "C" fn dispatch(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let handler = HANDLERS[signal as usize].load(Ordering::Acquire) & !HAS_SIGINFO;
    // SAFETY: only the kernel calls this function, and `HANDLERS` has the program's handler.
    let delivery = unsafe {
        SignalDelivery::new(signal, info, context, handler, dispatch as *const () as usize)
    };
    if !critical_section::is_active() {
        delivery.release_deferred(critical_section::deferred_signals());
    } else if delivery.is_deferrable() {
        return delivery.defer(critical_section::deferred_signals());
    }
    if leak_signal::is_selected(signal) {
        if checker().is_inside() && checker().deliver_signal(delivery) {
            return;
        }
        leak_signal::check_leaks(signal, handler);
    }
    if ![SIG_DFL, SIG_IGN].contains(&handler) && !checker().deliver_signal(delivery) {
        delivery.run_handler();
    }
}

/// Whether `handler` is a disposition of `signal` that must go through `dispatch`.
fn needs_dispatch(signal: c_int, handler: sighandler_t) -> bool {
    handler != dispatch as *const () as usize
        && (![SIG_DFL, SIG_IGN].contains(&handler) || leak_signal::is_selected(signal))
}

/// `sigaction` as the program sees it.
pub(crate) unsafe fn change_action(
    signal: c_int,
    new: Option<libc::sigaction>,
    old: *mut libc::sigaction,
) -> c_int {
    unsafe {
        let mut new = new.filter(|_| !faults::is_exclusive(signal));
        let entry = HANDLERS.get(signal as usize);
        let previous = entry.map_or(0, |entry| entry.load(Ordering::Relaxed));
        if let (Some(entry), Some(action)) = (entry, &mut new)
            && needs_dispatch(signal, action.sa_sigaction)
        {
            let info_flag = if action.sa_flags & SA_SIGINFO != 0 { HAS_SIGINFO } else { 0 };
            checker().on_handler_set(signal);
            leak_signal::adjust_flags(signal, action);
            entry.store(action.sa_sigaction | info_flag, Ordering::Release);
            action.sa_sigaction = dispatch as *const () as usize;
            action.sa_flags |= SA_SIGINFO;
        }
        let result =
            libc::sigaction(signal, new.as_ref().map_or(core::ptr::null(), |new| new), old);
        if let Some(old) = old
            .as_mut()
            .filter(|old| result == 0 && old.sa_sigaction == dispatch as *const () as usize)
        {
            old.sa_sigaction = previous & !HAS_SIGINFO;
            if previous & HAS_SIGINFO == 0 {
                old.sa_flags &= !SA_SIGINFO;
            }
        }
        result
    }
}

unsafe fn check_sigaction(
    site: Site,
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    unsafe {
        if !new.is_null() {
            checker().read(site, new.addr(), size_of::<sighandler_t>());
        }
        if !old.is_null() {
            checker().write(site, old.addr(), size_of::<libc::sigaction>());
        }
        change_action(signal, new.as_ref().copied(), old)
    }
}

/// Lets libc choose the flags, as only it knows of `siginterrupt`, and then wraps the handler.
unsafe fn set_handler(signal: c_int, set: impl FnOnce() -> sighandler_t) -> sighandler_t {
    unsafe {
        let (mut old, mut new) = (core::mem::zeroed(), core::mem::zeroed());
        if change_action(signal, None, &mut old) != 0 {
            return SIG_ERR;
        }
        if faults::is_exclusive(signal) {
            return old.sa_sigaction;
        }
        let result = set();
        if result != SIG_ERR {
            libc::sigaction(signal, core::ptr::null(), &mut new);
            if needs_dispatch(signal, new.sa_sigaction) {
                change_action(signal, Some(new), core::ptr::null_mut());
            }
        }
        if result == dispatch as *const () as usize { old.sa_sigaction } else { result }
    }
}

macro_rules! intercept_signal {
    ($($name:ident)*) => {intercept! {$(
        fn $name(_; number: c_int, handler: sighandler_t) -> sighandler_t {
            os::with_signals_blocked(|| set_handler(number, || real(number, handler)))
        }
    )*}};
}

intercept_signal!(signal bsd_signal ssignal sysv_signal __sysv_signal);

intercept! {
    fn sigaction(site; signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
        check_sigaction(site, signal, new, old)
    }

    fn __sigaction(site; signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
        check_sigaction(site, signal, new, old)
    }

    // It reads and changes the signal mask, so it cannot run with signals blocked.
    fn sigset(_; signal: c_int, handler: sighandler_t) -> sighandler_t {
        set_handler(signal, || real(signal, handler))
    }
}
