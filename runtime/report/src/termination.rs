//! The end of a process after a report.

use prustsan_options::{Handling, LogFormat};
use prustsan_platform::arch::set_raw_handler;
use prustsan_platform::report_lock::{ReportLocked, signal_mask, with_report_lock};
use prustsan_platform::{file, os};

use crate::hook::Action;
use crate::log::{Prefix, print};
use crate::print::{claim_crash, finish_interrupted};
use crate::tool::options;
use crate::{Report, Severity, Tool, debugger};

static CALLBACK: ReportLocked<Option<Action>> = ReportLocked::new(None);

pub fn set_callback(callback: Option<Action>) {
    CALLBACK.with(|slot| *slot = callback);
}

impl Report {
    /// Prints the report and dies.
    pub fn print_fatal(&self) -> ! {
        self.with_lock(|| {
            claim_crash();
            let record = self.emit();
            let is_leak = self.tool == Tool::Leak;
            if self.severity == Severity::Error
                && !is_leak
                && options().log_format == LogFormat::Text
            {
                print(format_args!("{Prefix}ABORTING\n"));
            }
            die_at(record.location().filter(|_| !is_leak).map(|frame| frame.pc.wrapping_add(1)))
        })
    }

    /// Ends the process after [`Report::print`]. A debugger first stops at the report's location.
    pub fn die(&self) -> ! {
        self.with_lock(|| die_at(self.record().location().map(|frame| frame.pc.wrapping_add(1))))
    }

    /// Prints the report, and dies if `halt_on_error` is set.
    pub fn print_recoverable(&self) {
        if options().halt_on_error { self.print_fatal() } else { self.print() }
    }
}

/// Runs the death callback and ends the process as the options say.
pub fn die() -> ! {
    die_at(None)
}

/// As [`die`]. A debugger first stops in the frame that `return_address` returns to.
pub fn die_at(return_address: Option<usize>) -> ! {
    with_report_lock(|| {
        finish_interrupted();
        // Taken, so that a bug in the callback does not run it again.
        if let Some(callback) = CALLBACK.with(Option::take).flatten() {
            callback();
        }
        let seconds = options().sleep_before_dying;
        if seconds > 0 {
            print(format_args!("{Prefix}Sleeping for {seconds} second(s) before dying\n"));
            file::sleep(u64::from(seconds) * 1000);
        }
        if let Some(return_address) = return_address.filter(|_| options().stop_in_debugger) {
            debugger::stop_at(return_address, end);
        }
        end()
    })
}

fn end() -> ! {
    if options().abort_on_error {
        abort();
    }
    os::exit(options().exitcode)
}

fn abort() {
    os::swap_signal_mask(!signal_mask(&[libc::SIGABRT]));
    // The program's handler runs, as with abort(). The runtime's would report again.
    if Tool::primary().options().handle_abort == Handling::No {
        _ = os::signal_thread(os::thread_id(), libc::SIGABRT);
    }
    // SAFETY: `SIG_DFL` installs no handler.
    unsafe { set_raw_handler(libc::SIGABRT, libc::SIG_DFL, 0) };
    _ = os::signal_thread(os::thread_id(), libc::SIGABRT);
}
