//! Printing reports and messages, applying suppressions, and ending the process.
//!
//! A stack is a slice of return addresses, innermost first. Each function here may be called on any
//! thread and on a small stack: those that need more use `with_report_lock`.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod collector;
mod debugger;
mod hook;
mod interface;
mod log;
mod print;
mod report;
pub mod suppressions;
mod termination;
mod text;
mod tool;
mod ubsan;

#[doc(hidden)]
pub use log::print_message;
pub use log::{exit_with_error, print};
pub use print::{is_first_at, print_stack};
use prustsan_abi::Mode;
use prustsan_options::{format_help, options};
pub use prustsan_report_format::{Access, Frame, LEAK_MESSAGE, Severity};
pub use report::{Operand, Report};
pub use termination::die;
pub use tool::Tool;

/// Loads the options, opens the log and loads the suppressions, or exits with a message.
///
/// # Safety
/// As for [`prustsan_options::load`].
pub unsafe fn configure(mode: Mode) {
    unsafe {
        for warning in
            prustsan_options::load(mode).unwrap_or_else(|reason| log::exit_with_error(&reason))
        {
            log::print_to_stderr(Severity::Warning, format_args!("{warning}"));
        }
        log::configure();
        collector::configure();
        if options().help {
            print(format_args!("{}", format_help(Tool::current().name())));
        }
        suppressions::load(mode);
    }
}

/// Prints `==PID==ERROR: Tool: ` and a formatted line, then dies.
#[macro_export]
macro_rules! fatal {
    ($($text:tt)*) => {{
        $crate::print_message($crate::Severity::Error, format_args!($($text)*));
        $crate::die()
    }};
}

/// Prints `==PID==WARNING: Tool: ` and a formatted line.
#[macro_export]
macro_rules! warning {
    ($($text:tt)*) => {
        $crate::print_message($crate::Severity::Warning, format_args!($($text)*))
    };
}
