//! The delivery of a signal to a handler of the program.

use core::cell::Cell;
use core::ffi::{c_int, c_void};

use libc::{SIG_DFL, siginfo_t};
use prustsan_platform::critical_section::DeferredSignals;
use prustsan_platform::os;

/// One delivery of a signal to the runtime's handler.
#[derive(Clone, Copy)]
pub struct SignalDelivery {
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
    handler: usize,
    /// The runtime's handler, which the kernel has called.
    dispatcher: usize,
}

impl SignalDelivery {
    /// # Safety
    /// The kernel passed `signal`, `info` and `context` to `dispatcher`, which does not return
    /// while the result is in use. `handler` is the address of a signal handler.
    #[inline(always)]
    pub unsafe fn new(
        signal: c_int,
        info: *mut siginfo_t,
        context: *mut c_void,
        handler: usize,
        dispatcher: usize,
    ) -> SignalDelivery {
        SignalDelivery { signal, info, context, handler, dispatcher }
    }

    pub fn signal(self) -> c_int {
        self.signal
    }

    /// The address of the program's handler.
    pub fn handler(self) -> usize {
        self.handler
    }

    /// Whether the interrupted instruction caused the signal.
    pub fn is_fault(self) -> bool {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        // SAFETY: the kernel passed it.
        [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS].contains(&self.signal)
            && unsafe { (*self.info).si_code } > 0
    }

    /// A fault would repeat for ever, and `abort` does not wait for its signal.
    pub fn is_deferrable(self) -> bool {
        // SAFETY: the kernel passed it.
        let is_abort =
            self.signal == libc::SIGABRT && unsafe { (*self.info).si_code } == libc::SI_TKILL;
        !self.is_fault() && !is_abort
    }

    /// The signal mask that the thread has again when this delivery returns.
    fn saved_mask(&self) -> &Cell<u64> {
        // SAFETY: the kernel passed the context, and its masks are one word long.
        unsafe { &*(&raw const (*self.context.cast::<libc::ucontext_t>()).uc_sigmask).cast() }
    }

    /// Blocks the signal in the interrupted code, adds it to `deferred` and queues it again.
    #[cold]
    #[inline(never)]
    pub fn defer(self, deferred: &DeferredSignals) {
        // Another signal that came now would add itself to a mask that is about to be replaced.
        os::swap_signal_mask(!0);
        let bit = 1 << (self.signal - 1);
        self.saved_mask().update(|mask| mask | bit);
        deferred.insert(bit);
        self.rearm();
        // SAFETY: the kernel passed `info`.
        os::queue_signal_info(os::thread_id(), self.signal, unsafe { &*self.info.cast() });
    }

    /// Unblocks `deferred` in the interrupted code, which may have been just about to do so.
    #[inline(always)]
    pub fn release_deferred(self, deferred: &DeferredSignals) {
        if deferred.mask() != 0 {
            self.saved_mask().update(|mask| mask & !deferred.take());
        }
    }

    /// Undoes `SA_RESETHAND`, since the signal will be delivered again.
    fn rearm(self) {
        // SAFETY: zero bytes are a valid action, and only the handler is changed.
        unsafe {
            let mut action: libc::sigaction = core::mem::zeroed();
            libc::sigaction(self.signal, core::ptr::null(), &mut action);
            if action.sa_flags & libc::SA_RESETHAND != 0 && action.sa_sigaction == SIG_DFL {
                action.sa_sigaction = self.dispatcher;
                libc::sigaction(self.signal, &action, core::ptr::null_mut());
            }
        }
    }

    /// Calls the program's handler.
    #[inline(always)]
    pub fn run_handler(self) {
        // SAFETY: a handler that takes one argument ignores the others' registers.
        let handler: extern "C" fn(c_int, *mut siginfo_t, *mut c_void) =
            unsafe { core::mem::transmute(self.handler) };
        handler(self.signal, self.info, self.context);
    }
}
