//! The tools that report. Beside address mode's, thread mode's has options and a log of its own.

use prustsan_abi::Mode;
use prustsan_options::{Options, thread_tool_options};
use prustsan_report_format::LEAK_TOOL;

prustsan_platform::thread_local_zeroed! {
    /// Whether the thread acts for [`Tool::Thread`].
    fn is_thread_tool() -> *mut bool = "__prustsan_is_thread_tool";
}

/// The options of the current tool.
pub(crate) fn options() -> &'static Options {
    Tool::current().options()
}

/// The name that a report goes under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Address,
    Leak,
    Hwaddress,
    Thread,
}

impl Tool {
    /// The running mode's tool for crashes and messages.
    pub fn primary() -> Tool {
        match prustsan_options::mode() {
            Mode::Address | Mode::AddressThread => Tool::Address,
            Mode::Hwaddress => Tool::Hwaddress,
            Mode::Thread => Tool::Thread,
        }
    }

    /// The tool whose name, options and log apply to the calling thread.
    pub fn current() -> Tool {
        // SAFETY: only this thread uses its flag.
        if unsafe { *is_thread_tool() } { Tool::Thread } else { Tool::primary() }
    }

    /// Runs `work` with this tool as the current one. [`Tool::Leak`] is part of the primary tool.
    pub fn with_current<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: only this thread uses its flag.
        let swap_flag = |value| unsafe { is_thread_tool().replace(value) };
        let outer = swap_flag(self == Tool::Thread);
        let result = work();
        swap_flag(outer);
        result
    }

    /// The options that govern this tool's reports and exit status.
    pub fn options(self) -> &'static Options {
        if self == Tool::Thread { thread_tool_options() } else { prustsan_options::options() }
    }

    pub fn name(self) -> &'static str {
        match self {
            Tool::Address if prustsan_options::is_leak_only() => LEAK_TOOL,
            Tool::Address => "AddressSanitizer",
            Tool::Leak => LEAK_TOOL,
            Tool::Hwaddress => "HWAddressSanitizer",
            Tool::Thread => "ThreadSanitizer",
        }
    }
}
