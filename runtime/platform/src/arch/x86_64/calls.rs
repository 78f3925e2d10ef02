//! Argument types and calls that Rust cannot express.

use core::ffi::c_void;

/// The widest value that every CPU moves in one step.
pub type Vector = core::arch::x86_64::__m128i;

/// A function's one or two `long double` arguments, which Rust has no type for. They travel on the
/// stack, as a structure of this size does. Such a result is written `()`: it comes back in an x87
/// register, which Rust code never touches.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct LongDoubles([core::mem::MaybeUninit<u8>; 32]);

/// Calls the `malloc` that the program itself calls, which may be one that it defines.
///
/// # Safety
/// The runtime has started, and the calling thread is not inside the allocator.
#[inline(always)]
pub unsafe fn program_malloc(size: usize) -> *mut c_void {
    unsafe {
        let malloc: unsafe extern "C" fn(usize) -> *mut c_void;
        // The optimiser would bind a plain call to the runtime's definition, which ends up weak.
        core::arch::asm!(
            concat!("mov {}, [rip + ", prustsan_abi::interceptor_prefix!(), "malloc@GOTPCREL]"),
            out(reg) malloc,
            options(pure, nomem, nostack, preserves_flags),
        );
        malloc(size)
    }
}
