//! x86-64's registers, as DWARF numbers them.

use gimli::{Register, X86_64};

use crate::arch::SignalContext;

pub const STACK_POINTER: Register = X86_64::RSP;
pub const FRAME_POINTER: Register = X86_64::RBP;
pub const PC: Register = X86_64::RA;

/// How many words below the canonical frame address a function's return address is saved.
pub const RETURN_ADDRESS_DEPTH: usize = 1;
/// The same for its frame record, if it has one.
pub const FRAME_RECORD_DEPTH: usize = 2;

/// The callee-saved registers.
pub const PRESERVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

/// Each register's index in a signal's context.
const IN_CONTEXT: [libc::c_int; 17] = {
    use libc::*;
    [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    ]
};

/// What is known of the registers in one frame.
#[derive(Clone, Default)]
pub struct Registers {
    values: [Option<usize>; IN_CONTEXT.len()],
    /// Whether the frame stopped at its `PC`, rather than in a call that returns there.
    pub is_interrupted: bool,
}

/// `hlt`, which raises SIGSEGV in user mode.
pub const FAULTING_INSTRUCTION: [u8; 1] = [0xf4];

impl Registers {
    pub fn from_context(context: SignalContext) -> Registers {
        let value = |index| Some(context.0.uc_mcontext.gregs[index as usize] as usize);
        Registers { values: IN_CONTEXT.map(value), is_interrupted: true }
    }

    /// The registers of the enclosing function.
    #[inline(always)]
    pub fn current() -> Registers {
        let mut words = [0usize; 8];
        // SAFETY: writes to `words` only.
        unsafe {
            core::arch::asm!(
                "mov [rax], rbx",
                "mov [rax + 8], rbp",
                "mov [rax + 16], r12",
                "mov [rax + 24], r13",
                "mov [rax + 32], r14",
                "mov [rax + 40], r15",
                "mov [rax + 48], rsp",
                "lea rcx, [rip]",
                "mov [rax + 56], rcx",
                in("rax") words.as_mut_ptr(),
                out("rcx") _,
            );
        }
        let mut registers = Registers::default();
        for (register, word) in PRESERVED.into_iter().chain([STACK_POINTER, PC]).zip(words) {
            registers.set(register, Some(word));
        }
        registers
    }

    /// The caller's registers, if this frame is at the first instruction of a function.
    pub fn get_caller_at_entry(
        &self,
        read_word: impl FnOnce(usize) -> Option<usize>,
    ) -> Option<Registers> {
        let top = self.get(STACK_POINTER)?;
        let mut caller = Registers { is_interrupted: false, ..self.clone() };
        caller.set(PC, Some(read_word(top)?));
        caller.set(STACK_POINTER, Some(top + size_of::<usize>()));
        Some(caller)
    }

    pub fn get(&self, register: Register) -> Option<usize> {
        *self.values.get(usize::from(register.0))?
    }

    /// Vector registers are left out.
    pub fn set(&mut self, register: Register, value: Option<usize>) {
        if let Some(slot) = self.values.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }

    /// One past an address in the frame's current instruction.
    pub fn return_address(&self) -> usize {
        self.get(PC).unwrap_or(0).wrapping_add(usize::from(self.is_interrupted))
    }

    /// Makes `context` show this frame at its current instruction. It is not fit to run.
    pub fn store_in_context(mut self, context: &mut libc::ucontext_t) {
        self.set(PC, Some(self.return_address() - 1));
        for (value, index) in self.values.into_iter().zip(IN_CONTEXT) {
            context.uc_mcontext.gregs[index as usize] = value.unwrap_or(0) as i64;
        }
    }
}
