//! The `SIGSEGV` handler that maps a child's heap when glibc first accesses it.

use core::ffi::c_int;
use core::mem::zeroed;
use core::ptr::{null, null_mut};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use prustsan_platform::arch::syscall;
use prustsan_platform::os;

const FAULT_MASK: u64 = 1 << (libc::SIGSEGV - 1);

/// The forking thread's kernel id while the handler is installed, or else 0.
static FORKING_THREAD: AtomicU32 = AtomicU32::new(0);

/// Dropping this restores the program's handler, signal mask and signal stack.
pub struct FaultHandler {
    was_blocked: bool,
    previous_action: libc::sigaction,
    previous_stack: Option<libc::stack_t>,
}

impl FaultHandler {
    /// Also unblocks `SIGSEGV`, and disables this thread's signal stack, which may be a heap block.
    pub fn install() -> FaultHandler {
        FORKING_THREAD.store(os::thread_id() as u32, SeqCst);
        // SAFETY: zeros are a valid action, and `on_fault` has the form that the flags say.
        let previous_action = unsafe {
            let (mut action, mut previous): (libc::sigaction, _) = (zeroed(), zeroed());
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigaction(libc::SIGSEGV, &action, &mut previous);
            previous
        };
        let was_blocked = os::unblock_signals(FAULT_MASK) & FAULT_MASK != 0;
        let disabled = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        FaultHandler { was_blocked, previous_action, previous_stack: swap_signal_stack(disabled) }
    }
}

impl Drop for FaultHandler {
    fn drop(&mut self) {
        if self.was_blocked {
            os::block_signals(FAULT_MASK);
        }
        self.previous_stack.and_then(swap_signal_stack);
        // SAFETY: restores an action that was installed, unless a thread has set another since.
        unsafe {
            let mut current: libc::sigaction = zeroed();
            libc::sigaction(libc::SIGSEGV, null(), &mut current);
            if current.sa_sigaction == on_fault as *const () as usize {
                libc::sigaction(libc::SIGSEGV, &self.previous_action, null_mut());
            }
        }
        FORKING_THREAD.store(0, SeqCst);
        os::futex_wake(&FORKING_THREAD, i32::MAX);
    }
}

/// Returns the previous signal stack, or `None` if the thread is running on it and must keep it.
fn swap_signal_stack(stack: libc::stack_t) -> Option<libc::stack_t> {
    let mut previous = stack;
    let arguments =
        [(&raw const stack).expose_provenance(), (&raw mut previous).expose_provenance()];
    // SAFETY: writes to `previous` only.
    (unsafe { syscall(libc::SYS_sigaltstack, arguments) } == 0).then_some(previous)
}

/// Returning repeats the faulting instruction. A fault in the parent is the program's own, and
/// reaches the program's handler that way once the fork is over.
extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t) {
    if super::is_heap_missing() {
        // SAFETY: only a child lacks the heap.
        return unsafe { super::map_copy() };
    }
    let (own_id, forking_id) = (os::thread_id(), FORKING_THREAD.load(SeqCst));
    match forking_id as c_int {
        0 => {}
        os_id if os_id != own_id && os::signal_thread(os_id, 0).is_ok() => {
            os::futex_wait(&FORKING_THREAD, forking_id, None)
        }
        // The forking thread itself has crashed, in the parent or in the child.
        // SAFETY: only changes the signal's action.
        _ => _ = unsafe { libc::signal(signal, libc::SIG_DFL) },
    }
    if info.si_code <= 0 {
        _ = os::signal_thread(own_id, signal);
    }
}
