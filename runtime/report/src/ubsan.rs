//! The output of clang's UBSan runtime, which `packaging/src/ubsan_shim.c` sends here.
//!
//! For each report, UBSan writes the message and its notes, calls `finish_report`, passes the
//! summary to `__sanitizer_report_error_summary`, and calls `die` if the report is fatal.

use alloc::format;
use alloc::string::String;
use core::ffi::c_char;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_options::{LogFormat, options};
use prustsan_platform::Site;
use prustsan_platform::report_lock::{ReportLocked, with_report_lock};
use prustsan_report_format::frame_parser::parse_location;
use prustsan_report_format::{Frame, Record, Section, ubsan};
use prustsan_unwinder::unwind;

use crate::text::ReportFormatter;
use crate::{Report, Tool, collector, hook, log, print, termination};

/// The text of the report in progress. UBSan holds a lock of its own during each report.
static PENDING_TEXT: ReportLocked<String> = ReportLocked::new(String::new());

/// The return address of the check that failed last, for a debugger.
static LATEST_PC: AtomicUsize = AtomicUsize::new(0);

/// The options that override those which UBSan has read for itself.
#[unsafe(no_mangle)]
extern "C" fn __prustsan_ubsan_format_options() -> *const c_char {
    let options = options();
    let switches = format!(
        "print_stacktrace=1 color=never help=0 print_summary={} symbolize_vs_style={} \
         strip_path_prefix=",
        options.print_summary, options.symbolize_vs_style
    );
    let prefix = options.strip_path_prefix;
    let quote: &[u8] = match [b"'", b"\""].into_iter().find(|quote| !prefix.contains(&quote[0])) {
        Some(quote) => quote,
        // A value with both quotes was itself written without any.
        None => b"",
    };
    hook::to_c_string(&[switches.as_bytes(), quote, prefix, quote].concat()).leak().as_ptr().cast()
}

/// # Safety
/// `text` points to `length` readable bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_ubsan_write(text: *const u8, length: usize) {
    with_report_lock(|| {
        // SAFETY: guaranteed by the caller.
        let text = String::from_utf8_lossy(unsafe { core::slice::from_raw_parts(text, length) });
        let is_buffered = PENDING_TEXT.with(|pending| {
            let is_report = !pending.is_empty() || text.contains(ubsan::SEPARATOR);
            is_report.then(|| pending.push_str(&text))
        });
        if is_buffered.flatten().is_none() {
            log::write_text(&text);
        }
    });
}

fn take_pending_text() -> String {
    PENDING_TEXT.with(core::mem::take).unwrap_or_default()
}

/// `pc` is the return address of the program's call of UBSan.
#[unsafe(no_mangle)]
extern "C" fn __prustsan_ubsan_finish_report(pc: usize) {
    let site = Site::current();
    with_report_lock(|| {
        LATEST_PC.store(pc, Relaxed);
        let text = take_pending_text();
        let is_text = options().log_format == LogFormat::Text;
        if is_text {
            let formatter = ReportFormatter::new(Tool::current(), options(), log::is_colored());
            log::write_text(&formatter.format_ubsan_message(&text));
        }
        let (prints_stack, writes_record) =
            (is_text && options().print_stacktrace, !is_text || collector::is_enabled());
        if !prints_stack && !writes_record {
            return;
        }
        let stack = unwind(site);
        let index = stack.iter().position(|&return_address| return_address == pc);
        let stack = index.map_or(core::slice::from_ref(&pc), |index| &stack[index..]);
        if prints_stack {
            print::print_stack(stack);
        }
        if writes_record {
            print::write_record(&create_record(&text, stack));
        }
    });
}

/// The record that `prustsan report` would parse from `text` and `stack`, with the notes added.
fn create_record(text: &str, stack: &[usize]) -> Record {
    let (headline, notes) = text.split_once('\n').unwrap_or((text, ""));
    let (location_text, message) = headline.split_once(ubsan::SEPARATOR).unwrap_or(("", headline));
    let mut record =
        Report::error(ubsan::classify_message(message), message).add_culprit("", stack).record();
    record.tool = ubsan::TOOL.into();
    let mut location = Frame::default();
    parse_location(location_text, &mut location);
    if location.line.is_some() {
        ubsan::add_location(&mut record, location);
    }
    if !notes.is_empty() {
        record.sections.push(Section { text: notes.trim_end().into(), ..Section::default() });
    }
    record
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_ubsan_die() -> ! {
    with_report_lock(|| {
        let text = take_pending_text();
        if !text.is_empty() {
            log::write_text(&text);
        }
        termination::die_at(Some(LATEST_PC.load(Relaxed)).filter(|&pc| pc != 0))
    })
}
