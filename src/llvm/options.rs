//! Options of the form `-mllvm -NAME[=VALUE]`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

unsafe extern "C" {
    fn prustsan_add_option(name: *const c_char, help: *const c_char) -> *mut c_void;
    fn prustsan_get_boolean_option(name: *const c_char) -> bool;
    fn prustsan_option_value(option: *mut c_void) -> *const c_char;
}

pub struct CommandLineOption {
    pub name: &'static CStr,
    help: &'static CStr,
    /// The address of the `cl::opt`.
    address: OnceLock<usize>,
}

impl CommandLineOption {
    pub const fn new(name: &'static CStr, help: &'static CStr) -> CommandLineOption {
        CommandLineOption { name, help, address: OnceLock::new() }
    }

    /// Adds the option to LLVM's parser, on the first call.
    pub fn register(&self) -> *mut c_void {
        let add = || unsafe { prustsan_add_option(self.name.as_ptr(), self.help.as_ptr()) };
        *self.address.get_or_init(|| add() as usize) as *mut c_void
    }

    /// The value, which is empty for a bare `-NAME`.
    pub fn value(&self) -> Option<String> {
        let value = unsafe { prustsan_option_value(self.register()).as_ref() }?;
        Some(unsafe { CStr::from_ptr(value) }.to_string_lossy().into_owned())
    }
}

/// The value of one of LLVM's own options, or false if `name` is not registered.
///
/// # Safety
/// If `name` is registered, its type is `cl::opt<bool>`.
pub unsafe fn get_boolean_option(name: &CStr) -> bool {
    unsafe { prustsan_get_boolean_option(name.as_ptr()) }
}
