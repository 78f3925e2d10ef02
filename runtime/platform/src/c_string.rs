//! C strings that may be null.

use core::ffi::{CStr, c_char};

/// A C string that may be null.
///
/// # Safety
/// It stays as it is for `'a`.
pub unsafe fn to_bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    unsafe { (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes()) }
}
