//! What a signal handler sees of the CPU, and can change.

use core::arch::{asm, naked_asm};
use core::ffi::{c_int, c_long};
use core::ops::Range;

use super::syscall;

/// The registers of a thread that a signal interrupted.
#[derive(Clone, Copy)]
pub struct SignalContext<'a>(pub &'a libc::ucontext_t);

impl SignalContext<'_> {
    fn register(self, index: libc::c_int) -> usize {
        self.0.uc_mcontext.gregs[index as usize] as usize
    }

    pub fn pc(self) -> usize {
        self.register(libc::REG_RIP)
    }

    pub fn stack_pointer(self) -> usize {
        self.register(libc::REG_RSP)
    }

    pub fn frame_pointer(self) -> usize {
        self.register(libc::REG_RBP)
    }

    /// What the system call that has just ended returned.
    pub fn syscall_result(self) -> isize {
        self.register(libc::REG_RAX) as isize
    }

    pub fn second_argument(self) -> usize {
        self.register(libc::REG_RSI)
    }

    pub fn general_registers(self) -> [(&'static str, usize); 16] {
        const NAMES: [&str; 16] = [
            "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rdi", "rsi", "rbp", "rbx",
            "rdx", "rax", "rcx", "rsp",
        ];
        core::array::from_fn(|index| (NAMES[index], self.register(index as libc::c_int)))
    }

    /// The memory in which the kernel saved the general and the vector registers.
    pub fn saved_registers(self) -> [Range<usize>; 2] {
        /// Where the kernel notes the size of the extended state, after a magic number.
        const SIZE_FIELD: usize = 468;
        let general = self.0.uc_mcontext.gregs.as_ptr_range();
        let vector = self.0.uc_mcontext.fpregs.addr();
        // SAFETY: the legacy area, which holds that field, is 512 bytes long.
        let size = unsafe { ((vector + SIZE_FIELD) as *const u32).read() }.max(512);
        [general.start.addr()..general.end.addr(), vector..vector + size as usize]
    }

    /// Whether a page fault was a write, or `None` for a fault that has no address.
    pub fn faulted_on_write(self) -> Option<bool> {
        const PAGE_FAULT: usize = 14;
        const WRITE: usize = 2;
        (self.register(libc::REG_TRAPNO) == PAGE_FAULT)
            .then(|| self.register(libc::REG_ERR) & WRITE != 0)
    }
}

/// Installs a handler, with all signals blocked in it, where libc would refuse. Returns the old one.
///
/// # Safety
/// The handler has the form that `flags` says.
pub unsafe fn set_raw_handler(signal: c_int, handler: usize, flags: c_int) -> usize {
    unsafe {
        const HAS_RESTORER: usize = 0x0400_0000;
        // Without unwind information, unwinders recognize a signal frame by exactly these
        // instructions.
        #[unsafe(naked)]
        extern "C" fn restore() {
            naked_asm!("nop", "mov rax, {}", "syscall", const libc::SYS_rt_sigreturn)
        }
        let new = [handler, flags as usize | HAS_RESTORER, restore as *const () as usize + 1, !0];
        let mut old = [0usize; 4];
        let (new, old_address) =
            (new.as_ptr().expose_provenance(), old.as_mut_ptr().expose_provenance());
        syscall(libc::SYS_rt_sigaction, [signal as usize, new, old_address, 8]);
        old[0]
    }
}

/// Makes the thread, once its handler returns, make the system call that it was in again.
pub fn restart_syscall(context: &mut libc::ucontext_t, number: c_long) {
    context.uc_mcontext.gregs[libc::REG_RAX as usize] = number;
    context.uc_mcontext.gregs[libc::REG_RIP as usize] -= 2;
}

/// The system call that has just returned, if the instruction before it says which.
/// `try_read` copies from memory that may be unreadable.
pub fn get_finished_syscall(
    context: SignalContext,
    try_read: fn(usize, &mut [u8]) -> bool,
) -> Option<c_long> {
    let mut code = [0; 7];
    try_read(context.pc() - code.len(), &mut code).then_some(())?;
    // mov eax, NUMBER; syscall
    let [0xb8, low, high, 0, 0, 0x0f, 0x05] = code else { return None };
    Some(u16::from_le_bytes([low, high]).into())
}

/// The offsets in `restart` at which signals are unblocked and at which its system call returns.
const UNBLOCKS_AT: usize = 11;
const RETURNS_AT: usize = UNBLOCKS_AT + 36;

/// Sets the signal mask to `*mask`, and calls `restart_syscall`. It keeps all that it needs on the
/// stack, so it can be entered again at `UNBLOCKS_AT` with nothing but the stack pointer.
#[unsafe(naked)]
unsafe extern "C" fn restart(mask: *const libc::sigset_t) -> i64 {
    naked_asm!(
        ".cfi_startproc",
        "2:",
        ".irp name, rbx, rbp, r12, r13, r14, r15, rdi",
        "push \\name", ".cfi_adjust_cfa_offset 8", ".cfi_rel_offset \\name, 0",
        ".endr",
        ".org 2b + {unblocks}, 0x90",
        "mov edi, {set}", "mov rsi, [rsp]", "xor edx, edx", "mov r10d, 8",
        "mov eax, {mask}", "syscall",
        ".org 2b + {returns} - 7, 0x90",
        "mov eax, {restart}", "syscall",
        ".irp name, rdi, r15, r14, r13, r12, rbp, rbx",
        "pop \\name", ".cfi_adjust_cfa_offset -8",
        ".endr",
        "ret",
        ".cfi_endproc",
        unblocks = const UNBLOCKS_AT,
        returns = const RETURNS_AT,
        set = const libc::SIG_SETMASK,
        mask = const libc::SYS_rt_sigprocmask,
        restart = const libc::SYS_restart_syscall,
    )
}

/// From a handler with all signals blocked, continues the timed wait that the signal interrupted,
/// and makes its result that of the interrupted call.
pub fn continue_syscall(context: &mut libc::ucontext_t) {
    // SAFETY: the mask is the one that the handler's return would put back.
    context.uc_mcontext.gregs[libc::REG_RAX as usize] =
        unsafe { restart(&raw const context.uc_sigmask) };
}

/// If the signal interrupted another handler's [`continue_syscall`], goes back there and does not
/// return. Returning from a handler would make the kernel forget the wait.
///
/// # Safety
/// The handler has nothing more to do.
pub unsafe fn finish_continued_syscall(context: SignalContext) {
    unsafe {
        let start = restart as *const () as usize;
        let offset = context.pc().wrapping_sub(start);
        if (UNBLOCKS_AT..RETURNS_AT).contains(&offset)
            || offset == RETURNS_AT && context.syscall_result() == -libc::EINTR as isize
        {
            asm!("mov rsp, {}", "jmp {}", in(reg) context.stack_pointer(), in(reg) start + UNBLOCKS_AT, options(noreturn));
        }
    }
}
