//! The hooks through which a fuzzer learns what the program compares.

use crate::library::prelude::*;

/// Defines, for each hook, a function that calls it if the program has it.
macro_rules! hooks {
    ($($name:ident = $symbol:literal ($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        /// See [`crate::library`].
        #[inline(always)]
        pub unsafe fn $name(site: Site, $($argument: $type),*) {
            if let Some(hook) = defined::$name() {
                hook(site.parent().pc, $($argument),*);
            }
        }
    )*
        mod defined {
            use super::*;

            prustsan_platform::program_hooks! {
                $(pub fn $name() -> unsafe extern "C" fn(usize, $($type),*) = $symbol;)*
            }
        }
    };
}

hooks! {
    memcmp = "__sanitizer_weak_hook_memcmp"
        (left: Bytes, right: Bytes, size: usize, result: c_int);
    strcmp = "__sanitizer_weak_hook_strcmp"
        (left: Chars, right: Chars, result: c_int);
    strncmp = "__sanitizer_weak_hook_strncmp"
        (left: Chars, right: Chars, limit: usize, result: c_int);
    strcasecmp = "__sanitizer_weak_hook_strcasecmp"
        (left: Chars, right: Chars, result: c_int);
    strncasecmp = "__sanitizer_weak_hook_strncasecmp"
        (left: Chars, right: Chars, limit: usize, result: c_int);
    strstr = "__sanitizer_weak_hook_strstr"
        (text: Chars, needle: Chars, result: Chars);
    strcasestr = "__sanitizer_weak_hook_strcasestr"
        (text: Chars, needle: Chars, result: Chars);
    memmem = "__sanitizer_weak_hook_memmem"
        (data: Bytes, size: usize, needle: Bytes, needle_size: usize, result: Bytes);
}
