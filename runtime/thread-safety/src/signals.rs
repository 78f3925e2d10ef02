//! Running the program's signal handlers.
//!
//! A handler runs at once, unless its thread is inside the runtime. Then the signal is blocked and
//! queued again, and the kernel delivers it when the thread leaves.

use core::cell::Cell;
use core::ffi::c_int;

use prustsan_checker::SignalDelivery;
use prustsan_platform::arch::stack_pointer;
use prustsan_platform::critical_section::DeferredSignals;
use prustsan_platform::{Site, os};
use prustsan_unwinder::find_frame;

use crate::local::{ThreadState, thread_state, with_task};
use crate::{atomics, report};

/// Zero bytes are a thread with no signal under way.
pub struct State {
    /// The signals that have been deferred.
    pending: DeferredSignals,
    /// The signal that the thread is sending, whose delivery is synchronous.
    sending: Cell<c_int>,
    is_raising: Cell<bool>,
    /// Where the stack was when a handler last interrupted the thread, while that runs.
    handler: Cell<usize>,
}

impl State {
    #[inline(always)]
    pub fn has_pending(&self) -> bool {
        self.pending.mask() != 0
    }
}

/// One address for each signal, which orders installing a handler before running it.
fn get_handler_key(signal: c_int) -> usize {
    static SYNC_KEYS: [u8; 128] = [0; _];
    SYNC_KEYS.as_ptr().addr() + signal as usize % SYNC_KEYS.len()
}

pub fn on_handler_set(signal: c_int) {
    with_task(|task| task.release(get_handler_key(signal)));
}

/// Unblocks the deferred signals, if the thread has left the runtime.
#[cold]
pub fn unblock_pending(local: &ThreadState) {
    if !local.is_inside() {
        local.signals.pending.unblock();
    }
}

pub fn deliver(delivery: SignalDelivery) {
    let (local, signal) = (thread_state(), delivery.signal());
    let state = &local.signals;
    let is_expected = delivery.is_fault()
        || signal == state.sending.get()
        || [libc::SIGABRT, libc::SIGPIPE].contains(&signal);
    if local.is_inside() {
        return if delivery.is_deferrable() {
            delivery.defer(&state.pending)
        } else {
            atomics::with_atomic_suspended(|| delivery.run_handler())
        };
    }
    delivery.release_deferred(&state.pending);

    let (entered, errno) = (local.entered.get(), os::errno());
    let ignoring = with_task(|task| {
        task.acquire(get_handler_key(signal));
        (core::mem::take(&mut task.ignoring), core::mem::take(&mut task.ignoring_order))
    });
    // The handler may never return, and a later delivery must not count as sent by this thread.
    let (outer, sending) = (state.handler.get(), state.sending.replace(0));
    // C lets a handler do anything if `join_epochs` or `abort` called it.
    if signal == sending && state.is_raising.get() || signal == libc::SIGABRT {
        delivery.run_handler();
    } else {
        run_restricted(state, delivery);
    }
    state.handler.set(outer);
    state.sending.set(sending);
    if !is_expected && signal != libc::SIGTERM && os::errno() != errno {
        with_task(|_| report::report_errno_clobber(signal, delivery.handler()));
    }
    with_task(|task| (task.ignoring, task.ignoring_order) = ignoring.unwrap_or_default());
    local.entered.set(entered.max(local.entered.get()));
}

/// Runs a handler that may only make async-signal-safe calls.
#[inline(never)]
fn run_restricted(state: &State, delivery: SignalDelivery) {
    let _frame = prustsan_platform::FrameGuard;
    state.handler.set(Site::current().frame);
    delivery.run_handler();
}

/// Whether that call is still on the stack. An exception, a cancellation or `setcontext` leaves it
/// without notice.
#[cold]
fn is_handler_running(state: &State) -> bool {
    let function = Some(run_restricted as *const () as usize);
    find_frame(|frame| (frame.function == function).then_some(())).is_some() || {
        state.handler.set(0);
        false
    }
}

/// The thread is about to jump to the frame at `target`, which may leave a handler.
pub fn on_jump(target: usize) {
    let handler = &thread_state().signals.handler;
    if !(stack_pointer()..handler.get()).contains(&target) {
        handler.set(0);
    }
}

/// Reports the allocator's use at `site` if a handler may have interrupted the allocator itself.
#[inline(always)]
pub fn check_allocation(site: Site) {
    if thread_state().signals.handler.get() != 0 {
        core::hint::cold_path();
        if is_handler_running(&thread_state().signals) {
            thread_state().with_entered(|_| report::report_signal_unsafe_call(site));
        }
    }
}

/// Makes `call`, which sends `signal`.
pub fn with_signal_sent(signal: c_int, is_raise: bool, call: impl FnOnce() -> c_int) -> c_int {
    let state = &thread_state().signals;
    let outer = (state.sending.replace(signal), state.is_raising.replace(is_raise));
    let result = call();
    state.sending.set(outer.0);
    state.is_raising.set(outer.1);
    result
}
