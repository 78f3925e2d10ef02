//! Stacks that the program switches between by itself.

use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_allocator::{BlockState, HEAP};
use prustsan_platform::{TaggedPointer, thread_local_zeroed};
use prustsan_report::fatal;
use prustsan_threads::{current_thread, thread};

use crate::shadow;

/// Whether some fiber's stack has been a local on a thread's.
static ANY_NESTED: AtomicBool = AtomicBool::new(false);

/// Whether a function may still be suspended below the stack pointer of a thread's stack.
pub fn may_be_nested() -> bool {
    ANY_NESTED.load(Relaxed)
}

/// Clears the poison on `stack`, where a new context will run and an old one may have been
/// abandoned.
pub fn prepare_stack(stack: Range<usize>) {
    if thread::current().is_some_and(|thread| thread.stack.get().contains(&stack.start)) {
        ANY_NESTED.store(true, Relaxed);
    }
    // An overflow or a use after free of the stack itself must still be reported.
    let address = shadow().untag(TaggedPointer::from_bits(stack.start));
    let block = HEAP.find_nearest_block(address);
    if block.is_none_or(|block| {
        block.state() == BlockState::Live && address + stack.len() <= block.range().end
    }) {
        super::clear_stack(stack);
    }
}

thread_local_zeroed! {
    /// The bottom and the size of the stack to which this thread has announced a switch.
    fn target_stack() -> *mut [usize; 2] = "__prustsan_fiber_destination";
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_start_switch_fiber(save: Option<&mut usize>, bottom: usize, size: usize) {
    // SAFETY: only this thread uses its slot.
    if unsafe { target_stack().replace([bottom, size.max(1)]) }[1] != 0 {
        fatal!(
            "__sanitizer_start_switch_fiber was called again before __sanitizer_finish_switch_fiber"
        );
    }
    // All of a thread's fibers share its fake stack, so there is nothing to save.
    match save {
        Some(save) => *save = 0,
        None => crate::frames::clear_above(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_finish_switch_fiber(
    _saved: usize,
    old_bottom: Option<&mut usize>,
    old_size: Option<&mut usize>,
) {
    // SAFETY: only this thread uses its slot.
    let [bottom, size] = unsafe { target_stack().replace([0, 0]) };
    if size == 0 {
        fatal!("__sanitizer_finish_switch_fiber was called without __sanitizer_start_switch_fiber");
    }
    let stack = &current_thread().stack;
    for (output, value) in [(old_bottom, stack.get().start), (old_size, stack.get().len())] {
        if let Some(output) = output {
            *output = value;
        }
    }
    stack.set(bottom..bottom + size);
}
