//! Forking from a thread whose control block is in the heap, as after `pthread_attr_setstack`.
//!
//! The kernel writes to that block as the child starts, when the heap is not mapped. It kills a
//! child whose rseq area is missing, and skips the store of the thread's id.

use core::ffi::c_int;

use crate::aliases::is_in_aliased_heap;
use prustsan_platform::arch::{self, syscall};
use prustsan_platform::{TaggedPointer, os, program_hooks};

const RSEQ_UNREGISTER: usize = 1;

program_hooks! {
    fn rseq_offset() -> &'static isize = "__rseq_offset";
}

/// Dropping this registers the rseq area again, and restores the signal mask.
pub struct ThreadBlock {
    /// The address and the size of the area that was unregistered.
    rseq_area: Option<(usize, usize)>,
    signal_mask: u64,
}

impl ThreadBlock {
    /// If the calling thread's control block is in the heap, unregisters glibc's rseq area. It also
    /// blocks signals, since deferring one writes to thread-local storage, which the copy would miss.
    pub fn detach() -> Option<ThreadBlock> {
        is_in_aliased_heap(TaggedPointer::from_bits(arch::thread_handle())).then(|| {
            let address = rseq_offset().map(|&it| arch::thread_pointer().wrapping_add_signed(it));
            // The size must be the registered one, which depends on glibc and on the kernel.
            let mut candidates =
                address.into_iter().flat_map(|it| (32..=256).map(move |size| (it, size)));
            ThreadBlock {
                signal_mask: os::swap_signal_mask(!0),
                rseq_area: candidates.find(|&area| call_rseq(area, RSEQ_UNREGISTER)),
            }
        })
    }

    /// Stores the id where glibc's `fork` asked the kernel to.
    ///
    /// # Safety
    /// This is the child, and its heap is mapped.
    pub unsafe fn store_child_id(&self) {
        let mut address = 0usize;
        let output = (&raw mut address).expose_provenance();
        // SAFETY: writes to `address` only.
        unsafe { syscall(libc::SYS_prctl, [libc::PR_GET_TID_ADDRESS as usize, output]) };
        if address.wrapping_sub(arch::thread_handle()) < arch::PAGE {
            // SAFETY: the address is in this thread's control block, which is mapped.
            unsafe { (address as *mut c_int).write(os::thread_id()) };
        }
    }
}

impl Drop for ThreadBlock {
    fn drop(&mut self) {
        self.rseq_area.inspect(|&area| _ = call_rseq(area, 0));
        os::swap_signal_mask(self.signal_mask);
    }
}

fn call_rseq((address, size): (usize, usize), flags: usize) -> bool {
    // SAFETY: only glibc's area is ever registered.
    unsafe { syscall(libc::SYS_rseq, [address, size, flags, arch::RSEQ_SIGNATURE]) == 0 }
}
