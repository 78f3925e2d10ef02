//! Code that the program's signal handlers must not interrupt, such as the holder of a lock.
//!
//! Entering costs no system call. A signal that arrives inside is blocked and queued again, and
//! the kernel delivers it when the thread leaves its outermost section.

use core::cell::Cell;
use core::sync::atomic::{Ordering, compiler_fence};

use crate::signal_mask::unblock_signals;

/// The mask of signals that are blocked only because their delivery was deferred.
#[repr(transparent)]
pub struct DeferredSignals(Cell<u64>);

impl DeferredSignals {
    #[inline(always)]
    pub fn mask(&self) -> u64 {
        self.0.get()
    }

    pub fn insert(&self, mask: u64) {
        self.0.update(|deferred| deferred | mask);
    }

    pub fn take(&self) -> u64 {
        self.0.take()
    }

    /// Lets the kernel deliver the signals. The mask is cleared last, so that a handler which
    /// interrupts this call still finds it.
    #[cold]
    #[inline(never)]
    pub fn unblock(&self) {
        unblock_signals(self.mask());
        self.0.set(0);
    }
}

struct State {
    depth: Cell<usize>,
    deferred: DeferredSignals,
}

crate::thread_local_zeroed! {
    fn state_address() -> *mut State = "__prustsan_critical_section";
}

#[inline(always)]
fn state() -> &'static State {
    // SAFETY: zero bytes are a valid value, and `State` is not `Sync`.
    unsafe { &*state_address() }
}

/// Whether the calling thread is inside a critical section.
#[inline(always)]
pub fn is_active() -> bool {
    state().depth.get() != 0
}

/// The signals that the calling thread unblocks when it leaves its outermost section.
pub fn deferred_signals() -> &'static DeferredSignals {
    &state().deferred
}

/// Starts a section that lasts until the matching [`leave`]. Sections may nest.
#[inline(always)]
pub fn enter() {
    state().depth.update(|depth| depth + 1);
    compiler_fence(Ordering::SeqCst);
}

#[inline(always)]
pub fn leave() {
    let state = state();
    compiler_fence(Ordering::SeqCst);
    state.depth.update(|depth| depth - 1);
    compiler_fence(Ordering::SeqCst);
    if state.deferred.mask() != 0 && !is_active() {
        state.deferred.unblock();
    }
}

/// Runs `work` as a critical section.
#[inline(always)]
pub fn defer_signals<T>(work: impl FnOnce() -> T) -> T {
    enter();
    let result = work();
    leave();
    result
}
