//! Signals that mean the program has crashed.

use alloc::format;
use core::ffi::{c_int, c_void};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use prustsan_checker::Checker;
use prustsan_options::{Handling, options};
use prustsan_platform::arch::{PAGE, SignalContext, syscall};
use prustsan_platform::{os, with_report_lock};
use prustsan_report::Report;
use prustsan_threads::thread::{self, Thread};
use prustsan_unwinder::unwind_interrupted;

use crate::checker;

/// The program's own `SA_ONSTACK` handlers run here too, unless it sets a stack of its own.
const SIGNAL_STACK_SIZE: usize = 256 << 10;

fn list_faults() -> [(c_int, &'static str, Handling); 6] {
    let options = options();
    [
        (SIGSEGV, "SEGV", options.handle_segv),
        (SIGBUS, "BUS", options.handle_sigbus),
        (SIGFPE, "FPE", options.handle_sigfpe),
        (SIGILL, "ILL", options.handle_sigill),
        (SIGABRT, "ABRT", options.handle_abort),
        (SIGTRAP, "TRAP", options.handle_sigtrap),
    ]
}

/// Whether the program is kept from handling `signal`.
pub fn is_exclusive(signal: c_int) -> bool {
    list_faults()
        .into_iter()
        .any(|(fault, _, handling)| fault == signal && handling == Handling::Exclusive)
}

pub fn install() {
    for (signal, ..) in list_faults().into_iter().filter(|fault| fault.2 != Handling::No) {
        // SAFETY: zeros are an empty action, and the handler has the form that the flags say.
        unsafe {
            let mut action: libc::sigaction = core::mem::zeroed();
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, core::ptr::null_mut());
        }
    }
}

/// Returns the calling thread a stack on which its own stack's overflow can be reported.
pub fn install_signal_stack(thread: &Thread) {
    if !options().use_sigaltstack {
        return;
    }
    if thread.signal_stack.get().is_empty()
        && let Ok(start) = os::map(SIGNAL_STACK_SIZE)
    {
        thread.signal_stack.set(start..start + SIGNAL_STACK_SIZE);
    }
    let range = thread.signal_stack.get();
    let stack =
        libc::stack_t { ss_sp: range.start as *mut c_void, ss_flags: 0, ss_size: range.len() };
    // SAFETY: the memory stays this thread's for as long as it exists.
    unsafe { syscall(libc::SYS_sigaltstack, [(&raw const stack).expose_provenance(), 0]) };
}

unsafe extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    unsafe {
        let context = SignalContext(context);
        // A signal that was sent has no address.
        let address = if info.si_code > 0 { info.si_addr().addr() } else { 0 };
        let is_access = [SIGSEGV, SIGBUS].contains(&signal) && info.si_code > 0;
        with_report_lock(|| {
            let (pc, bp, sp) = (context.pc(), context.frame_pointer(), context.stack_pointer());
            let id = thread::current().map(Thread::id).unwrap_or_default();
            let location =
                format!("address {address:#014x} (pc {pc:#014x} bp {bp:#014x} sp {sp:#014x} {id})");
            let name = list_faults()
                .into_iter()
                .find(|fault| fault.0 == signal)
                .map_or("UNKNOWN SIGNAL", |fault| fault.1);
            let mut report = if is_access && is_stack_overflow(address, sp) {
                Report::error("stack-overflow", format!("stack-overflow on {location}"))
            } else {
                let mut report = Report::error(name, format!("{name} on unknown {location}"));
                if is_access {
                    describe_access(&mut report, address, context);
                }
                report
            };
            if options().dump_registers {
                report.add_line("Register values:");
                for row in context.general_registers().chunks(4) {
                    let cells =
                        row.iter().map(|(name, value)| format!("{name:>3} = {value:#018x}"));
                    report.add_line(cells.collect::<alloc::vec::Vec<_>>().join("  "));
                }
            }
            report.add_culprit("", &unwind_interrupted(context));
            checker().describe_fault(&mut report, address);
            report.print_fatal()
        })
    }
}

/// A push or a probe lands just below the stack pointer, and a new frame's locals just above it.
fn is_stack_overflow(address: usize, stack_pointer: usize) -> bool {
    let is_near =
        (stack_pointer.saturating_sub(PAGE)..stack_pointer + (64 << 10)).contains(&address);
    let below = thread::current().map_or(0, |thread| thread.stack.get().start);
    is_near
        && !os::try_read_memory(address, &mut [0])
        && (address < stack_pointer + PAGE || !os::try_read_memory(stack_pointer, &mut [0]))
        || (stack_pointer..below).contains(&address) && below - stack_pointer < 1 << 30
}

fn describe_access(report: &mut Report, address: usize, context: SignalContext) {
    let prefix = format!("=={}==", os::process_id());
    let Some(is_write) = context.faulted_on_write() else {
        report.add_line(format!("{prefix}The signal is caused by a READ memory access."));
        report.add_line(format!(
            "{prefix}Hint: general protection fault; the address is non-canonical, or a vector access is misaligned."
        ));
        return;
    };
    let access = if is_write { "WRITE" } else { "READ" };
    report.add_line(format!("{prefix}The signal is caused by a {access} memory access."));
    if address == context.pc() {
        report.add_line(format!(
            "{prefix}Hint: the program jumped to an address that holds no code."
        ));
    }
    if address < PAGE {
        report.add_line(format!("{prefix}Hint: address points to the zero page."));
    }
}
