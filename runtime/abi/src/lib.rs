//! Every constant, layout and symbol name that instrumented code and a runtime must agree on.
//!
//! Instrumented code refers to the runtime through weak symbols only. A shared library therefore
//! links under `--no-undefined` and takes the runtime from whichever program loads it. Each
//! module's constructor calls [`Mode::start_symbol`], or stops with a message if that is absent:
//! the runtime is missing, of another mode or of another version.
#![cfg_attr(not(test), no_std)]

pub mod entry;
pub mod frame;
pub mod global;
pub mod library_calls;
pub mod memory_map;
pub mod shadow;
pub mod tag;
pub mod thread;

/// Names a directory in which a runtime appends each report to the file `PID`, as JSON Lines.
pub const COLLECTOR_VARIABLE: &str = "PRUSTSAN_REPORT_DIRECTORY";

/// What a build checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Address,
    Hwaddress,
    Thread,
    /// The checks of both address and thread mode.
    AddressThread,
}

impl Mode {
    pub const ALL: [Mode; 4] = [Mode::Address, Mode::Hwaddress, Mode::Thread, Mode::AddressThread];

    /// The name in files, packages and passes.
    pub const fn name(self) -> &'static str {
        match self {
            Mode::AddressThread => "address-thread",
            _ => self.sanitizers(),
        }
    }

    /// The value of `-fsanitize=`.
    pub const fn sanitizers(self) -> &'static str {
        match self {
            Mode::Address => "address",
            Mode::Hwaddress => "hwaddress",
            Mode::Thread => "thread",
            Mode::AddressThread => "address,thread",
        }
    }

    /// Takes a mode's name, or its sanitizers in any order.
    pub fn from_name(name: &str) -> Option<Mode> {
        let is_match = |mode: &Mode| {
            name == mode.name()
                || name == mode.sanitizers()
                || name.rsplit(',').eq(mode.sanitizers().split(','))
        };
        Mode::ALL.into_iter().find(is_match)
    }

    /// The mode whose checks of addressability this one makes.
    pub const fn memory_mode(self) -> Option<Mode> {
        match self {
            Mode::Address | Mode::AddressThread => Some(Mode::Address),
            Mode::Hwaddress => Some(Mode::Hwaddress),
            Mode::Thread => None,
        }
    }

    pub const fn detects_races(self) -> bool {
        matches!(self, Mode::Thread | Mode::AddressThread)
    }

    /// `void ()`: starts the runtime if it has not started. The suffix is the ABI version.
    pub const fn start_symbol(self) -> &'static str {
        match self {
            Mode::Address => crate::start_symbol!("address"),
            Mode::Hwaddress => crate::start_symbol!("hwaddress"),
            Mode::Thread => crate::start_symbol!("thread"),
            Mode::AddressThread => crate::start_symbol!("address_thread"),
        }
    }
}

/// [`Mode::start_symbol`] as a literal, for `export_name`.
#[macro_export]
macro_rules! start_symbol {
    ($mode:literal) => {
        concat!("__prustsan_start_", $mode, "_v2")
    };
}

/// `void (ptr sanitizers)`: stops the program, whose runtime lacks the start symbol of a module that
/// was built with the C string `sanitizers`.
#[macro_export]
macro_rules! reject_mode_symbol {
    () => {
        "__prustsan_reject_mode"
    };
}

/// A function that only a program of `-fsanitize=leak` defines, beside the address runtime.
#[macro_export]
macro_rules! leak_only_symbol {
    () => {
        "__prustsan_leak_only"
    };
}

/// The prefix of an interceptor in a runtime's object file. Packaging strips it and makes the
/// symbol weak, after pointing the runtime's own uses of that name at the next definition.
#[macro_export]
macro_rules! interceptor_prefix {
    () => {
        "__prustsan_wrap_"
    };
}
