//! Keeping the vector registers of a caller that expects no register to change.

use core::arch::asm;
use core::arch::x86_64::__cpuid;
use core::mem::MaybeUninit;

use once_cell::race::OnceBool;

/// Runs `work`, and then puts the whole of each vector and mask register back.
#[inline(never)]
pub fn preserve_vector_registers<T>(work: impl FnOnce() -> T) -> T {
    /// The XSAVE components of AVX and AVX-512, and that of SSE, which AVX requires.
    const COMPONENTS: u32 = 0b1110_0110;
    const HEADER: usize = 512;
    #[repr(align(64))]
    struct Area(#[allow(dead_code)] [u8; 2752]);

    if !has_xsave() {
        return work();
    }
    let mut area = MaybeUninit::<Area>::uninit();
    // SAFETY: the area is large enough for these parts, and its header starts as zeros.
    unsafe {
        area.as_mut_ptr().byte_add(HEADER).cast::<[u64; 8]>().write_volatile([0; 8]);
        asm!("xsave [{}]", in(reg) area.as_mut_ptr(), in("eax") COMPONENTS, in("edx") 0, options(nostack));
    }
    let result = work();
    // SAFETY: filled above.
    unsafe {
        asm!("xrstor [rdi]", in("rdi") area.as_ptr(), in("eax") COMPONENTS, in("edx") 0, clobber_abi("C"))
    };
    result
}

fn has_xsave() -> bool {
    // `cpuid` is slow in a virtual machine.
    static HAS_XSAVE: OnceBool = OnceBool::new();
    HAS_XSAVE.get_or_init(|| __cpuid(1).ecx >> 27 & 1 != 0)
}
