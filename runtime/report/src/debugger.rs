//! Stopping a debugger in the program's faulting frame, rather than deep in the runtime.
//!
//! A signal's handler may choose the registers that its return restores. Ours picks those of the
//! faulting frame, and leaves two signals pending, so that no instruction runs there. The debugger
//! stops at the first, SIGTRAP. When it goes on, the second ends the process. A tracer that is no
//! debugger passes SIGTRAP on, which ends the process in the same way.
//!
//! If the debugger calls a function instead, the second signal arrives at that function. No signal
//! can stay pending during the call, so a trap in the faulting frame's code takes its place.

use core::ffi::{c_int, c_void};

use prustsan_platform::arch::registers::{FAULTING_INSTRUCTION, Registers};
use prustsan_platform::arch::{PAGE, SignalContext};
use prustsan_platform::report_lock::{ReportLocked, signal_mask};
use prustsan_platform::{file, os};
use prustsan_unwinder::Walk;

/// By default, debuggers pass this signal on silently.
const SILENT_SIGNAL: c_int = libc::SIGURG;

enum Step {
    Rewind { return_address: usize, end: fn() -> ! },
    End { stop_pc: usize, end: fn() -> ! },
}

static NEXT: ReportLocked<Option<Step>> = ReportLocked::new(None);

fn is_traced() -> bool {
    let status = file::read(b"/proc/thread-self/status").unwrap_or_default();
    let mut lines = status.split(|&byte| byte == b'\n');
    lines
        .find_map(|line| line.strip_prefix(b"TracerPid:"))
        .is_some_and(|id| id.trim_ascii() != b"0")
}

/// Returns if nothing traces this thread, or if the frame is not on its stack.
pub fn stop_at(return_address: usize, end: fn() -> !) {
    if !is_traced() {
        return;
    }
    NEXT.with(|next| *next = Some(Step::Rewind { return_address, end }));
    // The faulting frame's stack may be full, but the present one must not be overwritten.
    install_handler(&[libc::SIGTRAP, SILENT_SIGNAL], 0);
    os::swap_signal_mask(!signal_mask(&[SILENT_SIGNAL]));
    _ = os::signal_thread(os::thread_id(), SILENT_SIGNAL);
}

fn install_handler(signals: &[c_int], flags: c_int) {
    // SAFETY: zeros are an empty action, and the process is about to end.
    unsafe {
        let mut action: libc::sigaction = core::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | flags;
        libc::sigfillset(&raw mut action.sa_mask);
        for &signal in signals {
            libc::sigaction(signal, &raw const action, core::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context, which is the handler's to change.
    let context = unsafe { &mut *context.cast::<libc::ucontext_t>() };
    match NEXT.with(Option::take).flatten() {
        Some(Step::Rewind { return_address, end }) => {
            let mut frames = Walk::new(Registers::from_context(SignalContext(context)));
            let Some(frame) = frames.find(|frame| frame.return_address() == return_address) else {
                return;
            };
            frame.store_in_context(context);
            let stop_pc = SignalContext(context).pc();
            NEXT.with(|next| *next = Some(Step::End { stop_pc, end }));
            install_handler(&[libc::SIGTRAP, SILENT_SIGNAL], libc::SA_ONSTACK);
            for signal in [libc::SIGTRAP, SILENT_SIGNAL] {
                // SAFETY: changes the context's own mask.
                unsafe { libc::sigdelset(&raw mut context.uc_sigmask, signal) };
                _ = os::signal_thread(os::thread_id(), signal);
            }
        }
        Some(Step::End { stop_pc, end }) => {
            let is_call = signal == SILENT_SIGNAL && SignalContext(context).pc() != stop_pc;
            // SAFETY: the program does not run on, but for the debugger's calls.
            if !is_call || unsafe { write_trap(stop_pc) }.is_err() {
                end();
            }
            NEXT.with(|next| *next = Some(Step::End { stop_pc, end }));
            install_handler(&[libc::SIGSEGV], libc::SA_ONSTACK);
            // SAFETY: changes the context's own mask.
            unsafe { libc::sigdelset(&raw mut context.uc_sigmask, libc::SIGSEGV) };
        }
        None => {}
    }
}

/// Makes the code at `pc` raise SIGSEGV.
///
/// # Safety
/// No correct execution needs the instruction that holds `pc`.
unsafe fn write_trap(pc: usize) -> Result<(), os::Errno> {
    let format_text = pc / PAGE * PAGE;
    // SAFETY: this only adds permissions.
    unsafe {
        os::protect(
            format_text..format_text + PAGE,
            libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
        )
    }?;
    // SAFETY: the page is now writable, and the caller guarantees the rest.
    unsafe { (pc as *mut [u8; _]).write_volatile(FAULTING_INSTRUCTION) };
    Ok(())
}
