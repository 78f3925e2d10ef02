//! The CPU, the kernel and the dynamic linker's module list, with the locks and the internal
//! allocator that are built on them. This crate knows no sanitizer.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod arch;
pub mod c_string;
pub mod critical_section;
pub mod exit_barrier;
pub mod file;
pub mod internal_allocator;
pub mod mapping;
pub mod modules;
pub mod os;
pub mod paging;
mod program_hooks;
pub mod reexec;
pub mod report_lock;
pub mod residency;
mod signal_mask;
pub mod startup;
pub mod streams;
pub mod sync;
mod tagged_pointer;
mod thread_id;

pub use arch::Site;
#[doc(hidden)]
pub use prustsan_abi::interceptor_prefix;
pub use report_lock::with_report_lock;
pub use tagged_pointer::TaggedPointer;
pub use thread_id::{ThreadId, is_threaded, set_threaded};

/// While one of these is alive, its function makes no tail call, which would take away the frame
/// that a [`Site`] names.
pub struct FrameGuard;

impl Drop for FrameGuard {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: does nothing.
        unsafe { core::arch::asm!("", options(nomem, nostack, preserves_flags)) };
    }
}
