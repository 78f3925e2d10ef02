//! `<sanitizer/lsan_interface.h>`.

use core::ffi::c_int;

use prustsan_allocator::HEAP;
use prustsan_allocator::exemption::{EXEMPT, exemption_depth};
use prustsan_platform::startup::is_started;
use prustsan_platform::{FrameGuard, Site, TaggedPointer, program_hooks};
use prustsan_report::fatal;

use super::TRACKED_ROOTS;
use crate::shadow;

program_hooks! {
    fn turned_off_hook() -> extern "C" fn() -> c_int = "__lsan_is_turned_off";
}

pub fn is_disabled() -> bool {
    turned_off_hook().is_some_and(|hook| hook() != 0)
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_disable() {
    // SAFETY: only this thread uses its counter.
    unsafe { *exemption_depth() += 1 };
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_enable() {
    // SAFETY: only this thread uses its counter.
    let depth = unsafe { &mut *exemption_depth() };
    if *depth == 0 {
        fatal!("Unmatched call to __lsan_enable().");
    }
    *depth -= 1;
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_ignore_object(pointer: TaggedPointer) {
    if let Some(block) = HEAP.find_live_block(shadow().untag(pointer)) {
        block.set_mark(block.mark() | EXEMPT);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_register_root_region(start: usize, size: usize) {
    TRACKED_ROOTS.lock().regions.push(start..start.saturating_add(size));
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_unregister_root_region(start: usize, size: usize) {
    let mut tracked = TRACKED_ROOTS.lock();
    let Some(index) =
        tracked.regions.iter().rposition(|region| *region == (start..start.saturating_add(size)))
    else {
        drop(tracked);
        fatal!(
            "__lsan_unregister_root_region(): region at {start:#x} of size {size} has not been registered."
        );
    };
    tracked.regions.swap_remove(index);
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_do_leak_check() {
    let _frame = FrameGuard;
    if is_started() {
        super::check_once(Site::current(), false);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __lsan_do_recoverable_leak_check() -> c_int {
    let _frame = FrameGuard;
    (is_started() && super::check(Site::current(), false)).into()
}
