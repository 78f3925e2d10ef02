//! Everything that is particular to x86-64.

mod calls;
mod early;
mod preserve;
mod preserve_most;
pub mod pthread;
mod pushed;
pub mod registers;
pub mod relocation;
pub mod scan;
mod signal;
pub mod syscalls;
#[cfg(test)]
mod tests;
pub mod variadic;

use core::arch::asm;

pub use calls::*;
pub use preserve::preserve_vector_registers;
pub use signal::{
    SignalContext, continue_syscall, finish_continued_syscall, get_finished_syscall,
    restart_syscall, set_raw_handler,
};

/// A program counter and frame pointer in a running function, from which a stack walk starts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Site {
    /// Just past an instruction of the function, as a return address is.
    pub pc: usize,
    /// The function's frame pointer.
    pub frame: usize,
}

impl Site {
    /// The site of the enclosing function, which an interceptor uses to appear in stacks.
    #[inline(always)]
    pub fn current() -> Site {
        let (pc, frame);
        // LLVM's shrink-wrapping delays a prologue until the first instruction that needs one.
        // Clobbering a callee-saved register makes this such an instruction.
        // SAFETY: reads two registers.
        unsafe {
            asm!("lea {}, [rip]", "mov r15, rbp", out(reg) pc, out("r15") frame, options(nomem, preserves_flags));
        }
        Site { pc, frame }
    }

    /// The caller of the function that this is written in.
    #[inline(always)]
    pub fn caller() -> Site {
        // SAFETY: the site is of the running function, which has a frame record.
        unsafe { Site::current().parent() }
    }

    /// The canonical frame address of this site's function: its caller's stack pointer.
    #[inline(always)]
    pub fn frame_base(self) -> usize {
        self.frame + registers::FRAME_RECORD_DEPTH * size_of::<usize>()
    }

    /// The caller of this site's function.
    ///
    /// # Safety
    /// `self.frame` points at a readable frame record, as it does while that function is running.
    #[inline(always)]
    pub unsafe fn parent(self) -> Site {
        // SAFETY: guaranteed by the caller.
        let [frame, pc] = unsafe { (self.frame as *const [usize; 2]).read_volatile() };
        Site { pc, frame }
    }
}

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;
/// The end of the address space that a program gets without asking for more.
pub const ADDRESS_LIMIT: usize = prustsan_abi::memory_map::ADDRESS_LIMIT as usize;
/// Whether the CPU translates tag bits, so that each tag needs its own mapping of the heap.
pub const TAGS_NEED_ALIASES: bool = true;
/// How far below the stack pointer a function may keep data.
pub const STACK_RED_ZONE: usize = 128;
/// The signature with which glibc registers restartable sequences.
pub const RSEQ_SIGNATURE: usize = 0x5305_3053;

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// The address of this thread's control block. Static thread-local storage ends there.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the block's own address in its first word.
    unsafe {
        asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags))
    };
    pointer
}

/// The calling thread's `pthread_t`.
#[inline(always)]
pub fn thread_handle() -> usize {
    thread_pointer()
}

/// The size of glibc's `struct pthread`, for a libc that does not export it.
pub const THREAD_CONTROL_BLOCK_SIZE: usize = 2304;

/// How far a thread's static storage reaches below and above its `pthread_t`, given its `total` size
/// and that of its control block.
pub fn split_thread_area(total: usize, control_block_size: usize) -> (usize, usize) {
    (total.saturating_sub(control_block_size), control_block_size)
}

/// The body of a naked function that jumps to the function `$symbol`.
#[macro_export]
macro_rules! jump_to {
    ($symbol:expr) => {
        core::arch::naked_asm!(concat!("jmp ", $symbol, "@PLT"))
    };
}

/// The start of a naked function that has a frame record, with its unwind directives.
#[doc(hidden)]
#[macro_export]
macro_rules! frame_prologue {
    () => {
        ".cfi_startproc
        push rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov rbp, rsp
        .cfi_def_cfa_register rbp"
    };
}

/// An instruction that always faults.
#[macro_export]
macro_rules! trap_instruction {
    () => {
        "ud2"
    };
}

#[inline(always)]
pub fn prefetch(address: usize) {
    use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}

/// The greater of each pair of numbers, which are below 2^31. The compiler would not use vectors.
#[inline(always)]
pub fn elementwise_max(one: [u32; 4], other: [u32; 4]) -> [u32; 4] {
    use core::arch::x86_64::{__m128i, _mm_and_si128, _mm_cmpgt_epi32, _mm_xor_si128};
    // SAFETY: both types are 16 plain bytes, and every x86-64 has these instructions.
    unsafe {
        let [one, other] = [one, other].map(|it| core::mem::transmute::<_, __m128i>(it));
        let change = _mm_and_si128(_mm_xor_si128(one, other), _mm_cmpgt_epi32(other, one));
        core::mem::transmute(_mm_xor_si128(one, change))
    }
}

/// A compare-exchange that is no memory barrier. It is atomic with respect to this thread's
/// preemption, but need not be with respect to a simultaneous store by another CPU.
#[inline(always)]
pub fn compare_exchange_unfenced(cell: &core::sync::atomic::AtomicU64, old: u64, new: u64) -> bool {
    let found: u64;
    // SAFETY: at most one atomic load and one atomic store of the cell.
    unsafe {
        asm!("cmpxchg [{}], {}", in(reg) cell.as_ptr(), in(reg) new, inout("rax") old => found, options(nostack));
    }
    found == old
}

/// Loads 16 bytes that another thread may be changing. The result may be torn.
///
/// # Safety
/// `source` is readable.
#[inline(always)]
pub unsafe fn load_racy_vector(source: *const [u32; 4]) -> [u32; 4] {
    let vector: core::arch::x86_64::__m128i;
    // SAFETY: the caller's promise. Both types are 16 plain bytes.
    unsafe {
        asm!("movups {}, [{}]", out(xmm_reg) vector, in(reg) source, options(nostack, preserves_flags));
        core::mem::transmute(vector)
    }
}

/// Returns `value`, which the compiler must then keep and cannot rematerialize.
#[inline(always)]
pub fn opaque(mut value: usize) -> usize {
    // SAFETY: does nothing.
    unsafe { asm!("/* {} */", inout(reg) value, options(nostack, preserves_flags)) };
    value
}

/// An atomic compare-exchange of 16 bytes, which returns what was there.
///
/// # Safety
/// `pointer` is valid and aligned.
pub unsafe fn compare_exchange_wide(pointer: *mut u128, expected: u128, new: u128) -> u128 {
    unsafe {
        let (mut low, mut high) = (expected as u64, (expected >> 64) as u64);
        // The intrinsic becomes a call of libatomic when it is inlined. LLVM keeps rbx for itself.
        asm!("xchg rsi, rbx", "lock cmpxchg16b [rdi]", "mov rbx, rsi",
        in("rdi") pointer, inout("rsi") new as u64 => _, in("rcx") (new >> 64) as u64,
        inout("rax") low, inout("rdx") high, options(nostack));
        u128::from(high) << 64 | u128::from(low)
    }
}

/// A system call that leaves `errno` alone. A failure is the negated error number.
///
/// # Safety
/// As for the call itself.
#[inline]
pub unsafe fn syscall<const N: usize>(number: libc::c_long, arguments: [usize; N]) -> isize {
    unsafe {
        let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
        let result;
        asm!("syscall", inlateout("rax") number as isize => result,
        in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
        in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
        lateout("rcx") _, lateout("r11") _, options(nostack));
        result
    }
}

/// Runs `work` on the stack that ends at `top`. Unwinders can walk back from there.
///
/// # Safety
/// `top` is 16-byte aligned, with enough writable memory below it that nothing else uses.
pub unsafe fn run_on_stack(top: usize, mut work: &mut dyn FnMut()) {
    unsafe {
        extern "C" fn call(work: *mut &mut dyn FnMut()) {
            // SAFETY: points at the argument of `run_on_stack`.
            unsafe { (*work)() }
        }
        #[unsafe(naked)]
        unsafe extern "C" fn switch(work: *mut &mut dyn FnMut(), top: usize) {
            core::arch::naked_asm!(
                crate::frame_prologue!(),
                "mov rsp, rsi",
                "call {call}",
                "leave",
                ".cfi_def_cfa rsp, 8",
                "ret",
                ".cfi_endproc",
                call = sym call,
            )
        }
        switch(&raw mut work, top);
    }
}

/// Defines `fn NAME() -> *mut TYPE`: this thread's copy of a variable that starts as zero bytes.
/// `SYMBOL` names it in the object file. Reaching it never calls the dynamic linker. With
/// `each sym STATIC`, every word of it starts as that static's address instead.
#[macro_export]
macro_rules! thread_local_zeroed {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident() -> *mut $type:ty = $symbol:literal;) => {
        $crate::thread_local_zeroed!(@ $(#[$attribute])* $visibility $name, $type, $symbol,
            ".tbss", "@nobits", "0", );
    };
    ($visibility:vis fn $name:ident() -> *mut $type:ty = $symbol:literal, each sym $first:path;) => {
        $crate::thread_local_zeroed!(@ $visibility $name, $type, $symbol,
            ".tdata", "@progbits", "{first}", $first);
    };
    (@ $(#[$attribute:meta])* $visibility:vis $name:ident, $type:ty, $symbol:literal,
        $section:literal, $kind:literal, $word:literal, $($first:path)?) => {
        core::arch::global_asm!(
            concat!(".pushsection ", $section, ".", $symbol, ",\"awT\",", $kind),
            concat!(".globl ", $symbol),
            concat!(".type ", $symbol, ",@object"),
            concat!(".size ", $symbol, ",{size}"),
            ".balign {alignment}",
            concat!($symbol, ":"),
            ".rept ({size} + 7) / 8",
            concat!(".quad ", $word),
            ".endr",
            ".popsection",
            size = const size_of::<$type>(),
            alignment = const align_of::<$type>(),
            $(first = sym $first,)?
        );
        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name() -> *mut $type {
            let address: *mut $type;
            // SAFETY: only computes an address.
            unsafe {
                core::arch::asm!(
                    "mov {0}, qword ptr fs:0",
                    concat!("add {0}, qword ptr [rip + ", $symbol, "@GOTTPOFF]"),
                    out(reg) address,
                    options(pure, nomem, nostack),
                );
            }
            address
        }
    };
}

/// Defines an interceptor that calls `$before` with the first two arguments and then jumps to the
/// hidden function. That one sees the program's own return address, and may be variadic in
/// integers or return twice. If `$condition` returns true, the jump goes to `$replacement` instead.
#[macro_export]
macro_rules! intercept_before {
    ($name:ident => $before:path $(, unless $condition:path => $replacement:path)?) => {
        const _: () = {
            const _: unsafe extern "C" fn(usize, usize) = $before;

            #[unsafe(naked)]
            #[cfg_attr(not(test), unsafe(export_name =
                        concat!($crate::interceptor_prefix!(), stringify!($name))))]
            #[allow(dead_code)]
            unsafe extern "C" fn interceptor() {
                core::arch::naked_asm!(
                    $crate::frame_prologue!(),
                    "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9",
                    "call {before}",
                    $(concat!("call {condition} /* ", stringify!($condition), " */"),)?
                    "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi",
                    "pop rbp",
                    ".cfi_def_cfa rsp, 8",
                    $(concat!("test al, al; jnz {replacement} /* ", stringify!($replacement), " */"),)?
                    concat!("jmp ", stringify!($name), "@PLT"),
                    ".cfi_endproc",
                    before = sym $before,
                    $(condition = sym $condition, replacement = sym $replacement,)?
                )
            }
        };
    };
}

/// The one-byte instruction that returns from a function.
pub const RETURN_OPCODE: u8 = 0xc3;

/// Calls `function(first, second)` so that it sees `return_address` as its caller.
///
/// # Safety
/// As for that call. `return_address` is executable and holds [`RETURN_OPCODE`].
#[unsafe(naked)]
pub unsafe extern "C" fn call_with_return_address(
    first: usize,
    second: usize,
    function: usize,
    return_address: usize,
) -> usize {
    core::arch::naked_asm!(
        crate::frame_prologue!(),
        "lea rax, [rip + 2f]",
        // The first copy only aligns the stack.
        "push rax",
        "push rax",
        "push rcx",
        "jmp rdx",
        "2: leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Defines the interceptor of `vfork`, which calls `$before`, makes the system call and returns what
/// `$finish` makes of its raw result.
///
/// The child overwrites the stack, so the return address waits in a register.
#[macro_export]
macro_rules! intercept_vfork {
    ($before:path, $finish:path) => {
        const _: () = {
            const _: extern "C" fn() = $before;
            const _: extern "C" fn(isize) -> core::ffi::c_int = $finish;

            #[unsafe(naked)]
            #[cfg_attr(not(test), unsafe(export_name =
                                                concat!($crate::interceptor_prefix!(), "vfork")))]
            #[allow(dead_code)]
            unsafe extern "C" fn interceptor() {
                core::arch::naked_asm!(
                    ".cfi_startproc",
                    "push rax",
                    ".cfi_adjust_cfa_offset 8",
                    "call {before}",
                    "pop rax",
                    ".cfi_adjust_cfa_offset -8",
                    "pop rdi",
                    ".cfi_adjust_cfa_offset -8",
                    ".cfi_register rip, rdi",
                    "mov eax, {number}",
                    "syscall",
                    "push rdi",
                    ".cfi_adjust_cfa_offset 8",
                    ".cfi_offset rip, -8",
                    "mov rdi, rax",
                    "jmp {finish}",
                    ".cfi_endproc",
                    number = const libc::SYS_vfork,
                    before = sym $before,
                    finish = sym $finish,
                )
            }
        };
    };
}

/// The stack pointer that `longjmp` will restore from glibc's `jmp_buf`.
///
/// # Safety
/// `buffer` was filled by `setjmp` in this process.
pub unsafe fn jump_target(buffer: *const usize) -> usize {
    unsafe {
        let guard: usize;
        asm!("mov {}, fs:0x30", out(reg) guard, options(readonly, nostack, preserves_flags));
        buffer.add(6).read().rotate_right(17) ^ guard
    }
}
