//! Defining functions that replace libc's.

/// Defines interceptors. In each body, the name before the semicolon is the interceptor's
/// [`Site`](prustsan_platform::Site), and `real` is the function that it hides. A name after a second semicolon
/// is the list of variable arguments.
///
/// ```ignore
/// intercept! {
///     fn strlen(site; text: *const c_char) -> usize {
///         let length = real(text);
///         checker().read(site, text.addr(), length + 1);
///         length
///     }
/// }
/// ```
///
/// Anywhere in a runtime, a call such as `libc::strlen` also goes to the hidden function. An
/// exception or a cancellation may unwind through a body, which runs no destructors.
macro_rules! intercept {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident($site:tt $(; $($argument:ident: $type:ty),* $(,)? $(; $rest:ident)?)?)
        $(-> $result:ty)?
        $body:block
    )*) => {$(
        $(#[$attribute])*
        #[cfg_attr(not(test), unsafe(export_name =
            concat!(prustsan_abi::interceptor_prefix!(), stringify!($name))))]
        #[allow(non_snake_case, dead_code, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($($argument: $type,)* $(mut $rest: ...)?)?) $(-> $result)? {
            #[allow(dead_code, clashing_extern_declarations)]
            #[allow(invalid_runtime_symbol_definitions, suspicious_runtime_symbol_definitions)]
            unsafe extern "C" {
                #[link_name = stringify!($name)]
                fn real($($($argument: $type,)* $($rest: ...)?)?) $(-> $result)?;
            }
            // LLVM merges equal functions, which would give reports and suppressions another name.
            core::arch::asm!(
                concat!("/* ", stringify!($name), " */"),
                options(nomem, nostack, preserves_flags)
            );
            $crate::start::ensure_started();
            let _frame = prustsan_platform::FrameGuard;
            let $site = prustsan_platform::Site::current();
            $body
        }
    )*};
}

pub(crate) use intercept;
