//! Finds the calls into libc that are active on the calling thread.

use core::ffi::CStr;

use prustsan_dynamic_linker::real;
use prustsan_symbolizer::Module;
use prustsan_unwinder::{LiveFrame, find_frame};

/// The address of libc's own definition of `name`, or 0.
fn find_libc_function(name: &CStr) -> usize {
    real::find_next_definition(name).unwrap_or(0)
}

/// The frame that called the innermost one which `is_callee` accepts.
pub fn get_caller(is_callee: impl Fn(&LiveFrame) -> bool) -> Option<LiveFrame> {
    let mut is_next = false;
    find_frame(|frame| core::mem::replace(&mut is_next, is_callee(frame)).then(|| frame.clone()))
}

/// The frame that called libc's function `name`, if such a call is active.
pub fn get_caller_of_libc(name: &CStr) -> Option<LiveFrame> {
    let function = find_libc_function(name);
    get_caller(|frame| frame.function == Some(function))
}

/// The thread's outermost frame, if all from `first` up to it are libc's: `main` has returned.
pub fn get_outermost_frame_past_libc(first: &LiveFrame) -> Option<LiveFrame> {
    let libc = Module::find(find_libc_function(c"exit"))?.range;
    let mut has_reached_first = false;
    let outermost = find_frame(|frame| {
        has_reached_first |= frame.stack == first.stack;
        (has_reached_first && !libc.contains(&frame.return_address)).then(|| frame.clone())
    })?;
    (outermost.function.is_some() && outermost.stack.is_empty()).then_some(outermost)
}
