//! Callbacks that a program may define or register.

use alloc::vec::Vec;
use core::ffi::c_char;

pub type Action = extern "C" fn();
pub type TextHook = extern "C" fn(*const c_char);

prustsan_platform::program_hooks! {
    pub fn on_error() -> Action = "__asan_on_error";
    pub fn on_print() -> TextHook = "__sanitizer_on_print";
    pub fn on_summary() -> TextHook = "__sanitizer_report_error_summary";
}

pub fn call_hook(hook: TextHook, text: &str) {
    hook(to_c_string(text.as_bytes()).as_ptr().cast());
}

pub fn to_c_string(text: &[u8]) -> Vec<u8> {
    [text, b"\0"].concat()
}
