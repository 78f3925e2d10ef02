//! The functions through which a program supplies default options and suppressions.

use core::ffi::c_char;

use prustsan_platform::c_string::to_bytes;

pub type StringHook = extern "C" fn() -> *const c_char;

prustsan_platform::program_hooks! {
    pub fn address_options() -> StringHook = "__asan_default_options";
    pub fn hwaddress_options() -> StringHook = "__hwasan_default_options";
    pub fn leak_options() -> StringHook = "__lsan_default_options";
    pub fn thread_options() -> StringHook = "__tsan_default_options";
    pub fn ubsan_options() -> StringHook = "__ubsan_default_options";
    pub(crate) fn leak_only_marker() -> extern "C" fn() = prustsan_abi::leak_only_symbol!();
    pub fn address_suppressions() -> StringHook = "__asan_default_suppressions";
    pub fn leak_suppressions() -> StringHook = "__lsan_default_suppressions";
    pub fn thread_suppressions() -> StringHook = "__tsan_default_suppressions";
}

/// A leaked copy of the hook's result.
pub fn call_hook(hook: Option<StringHook>) -> Option<&'static [u8]> {
    // SAFETY: the hook's contract is to return a C string.
    Some(unsafe { to_bytes(hook?()) }?.to_vec().leak())
}
