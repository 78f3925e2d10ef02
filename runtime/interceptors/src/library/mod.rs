//! What libc's functions read, write and synchronise, said once for every mode.
//!
//! Most functions are one entry in a [`describe!`] table, where the types in [`signature`] and the
//! verbs in [`effect`] say what the call does. The rest are written out with `intercept!`. Every
//! unsafe function here has one condition: its arguments are those that the program gave libc, so
//! it touches only memory that the call itself would.

mod describe;
mod effect;
mod format;
mod fuzzer;
mod send;
mod signature;
mod stream;

#[cfg(test)]
pub mod tests;

// The families of functions.
mod accounts;
#[cfg(any(test, libc_has = "strlcpy"))]
mod bounded;
mod compare;
mod copies;
mod descriptors;
mod files;
mod formatted;
mod locale;
mod network;
mod numbers;
mod process;
mod search;
mod semaphores;
mod signals;
mod sockets;
mod spawn;
mod stdio;
mod strings;
mod syscall_hooks;
mod time;
mod utilities;
mod xdr;

/// What every table needs.
mod prelude {
    pub use core::ffi::{c_char, c_int, c_long, c_uint, c_void};

    pub use libc::wchar_t;
    pub use prustsan_checker::Checker as _;
    pub use prustsan_checker::DescriptorEvent;
    pub use prustsan_platform::Site;

    pub(crate) use crate::{checker, intercept};

    pub(crate) use crate::library::describe::{describe, describe_variadic};
    pub use crate::library::effect::*;
    pub use crate::library::signature::*;
}
