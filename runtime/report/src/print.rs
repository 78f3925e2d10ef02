//! From a report to the log, and to the program's callbacks.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize};

use prustsan_options::LogFormat;
use prustsan_platform::report_lock::{ReportLocked, with_report_lock};
use prustsan_platform::{file, os};
use prustsan_report_format::{Access, Frame, Record, Section, Severity, sarif};

use crate::hook::{self, TextHook};
use crate::log::{self, Prefix};
use crate::report::Operands;
use crate::text::{self, ReportFormatter, layout, source};
use crate::tool::options;
use crate::{Report, Tool};

/// For the other tools together, and for [`Tool::Thread`].
static COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
/// The process that `COUNTS` is for. A forked child starts again.
static COUNTED_IN: AtomicI32 = AtomicI32::new(0);

impl Tool {
    /// How many reports this process has printed, without those of tolerated leaks.
    pub fn report_count(self) -> usize {
        let is_current = COUNTED_IN.load(Relaxed) == os::process_id();
        if is_current { COUNTS[usize::from(self == Tool::Thread)].load(Relaxed) } else { 0 }
    }

    fn count_report(self) {
        if COUNTED_IN.load(Relaxed) != os::process_id() {
            COUNTS.iter().for_each(|count| count.store(0, Relaxed));
            COUNTED_IN.store(os::process_id(), Relaxed);
        }
        COUNTS[usize::from(self == Tool::Thread)].fetch_add(1, Relaxed);
    }
}

/// Whether to report an error at `pc` that the program survives (`suppress_equal_pcs`).
pub fn is_first_at(pc: usize) -> bool {
    static SEEN: ReportLocked<BTreeSet<usize>> = ReportLocked::new(BTreeSet::new());
    !options().suppress_equal_pcs || SEEN.with(|seen| seen.insert(pc)).unwrap_or(true)
}

/// Whether the caller is the first to claim the crash. libFuzzer asks before its own reports.
pub fn claim_crash() -> bool {
    static CLAIMED: AtomicBool = AtomicBool::new(false);
    !CLAIMED.swap(true, Relaxed)
}

/// What a callback or a debugger may ask about the latest report.
#[derive(Clone, Copy)]
pub struct LatestReport {
    /// With a NUL at its end.
    pub kind: &'static [u8],
    pub pc: usize,
    pub access: Option<Access>,
    pub operands: Operands,
}

pub static LATEST_REPORT: ReportLocked<Option<LatestReport>> = ReportLocked::new(None);
pub static CALLBACK: ReportLocked<Option<TextHook>> = ReportLocked::new(None);

/// The report whose stacks are being symbolized.
static UNFINISHED: AtomicPtr<Report> = AtomicPtr::new(ptr::null_mut());

/// Prints the report that a fault or a panic has interrupted, if there is one. The part that failed
/// is still borrowed, so it is left out this time.
pub fn finish_interrupted() {
    // SAFETY: the call that set it is further up the stack of this thread, which holds the report lock.
    if let Some(report) = unsafe { UNFINISHED.swap(ptr::null_mut(), Relaxed).as_ref() } {
        crate::warning!("cannot read symbols or source files");
        report.write(&report.record(), false);
    }
}

impl Report {
    /// Runs `work` under the report lock, with this report's tool as the current one.
    pub(crate) fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        with_report_lock(|| self.tool.with_current(work))
    }

    /// Prints the report, and returns.
    pub fn print(&self) {
        self.with_lock(|| self.emit());
    }

    /// Prints the sections alone, as plain text that is no report.
    pub fn print_sections(&self) {
        for section in &self.sections {
            log::print(format_args!("{}\n", section.text));
            section.stack.as_deref().into_iter().for_each(print_stack);
        }
    }

    pub(crate) fn emit(&self) -> Record {
        /// A bug in a callback is reported, but that report calls no callbacks.
        static DEPTH: AtomicUsize = AtomicUsize::new(0);
        const MAX_DEPTH: usize = 3;

        let depth = DEPTH.fetch_add(1, Relaxed);
        if depth == MAX_DEPTH {
            log::print_to_stderr(
                Severity::Error,
                format_args!("nested bug in the same thread, aborting."),
            );
            os::exit(options().exitcode);
        }
        finish_interrupted();
        if self.tool != Tool::Leak || options().fail_on_leaks {
            self.tool.count_report();
        }
        if depth == 0 && self.tool == Tool::Address {
            self.notify_error_hook();
        }
        UNFINISHED.store(ptr::from_ref(self).cast_mut(), Relaxed);
        let record = self.record();
        UNFINISHED.store(ptr::null_mut(), Relaxed);
        self.write(&record, depth == 0);
        DEPTH.fetch_sub(1, Relaxed);
        record
    }

    fn notify_error_hook(&self) {
        let culprit = self.sections.iter().find(|section| section.is_culprit);
        let pc = culprit.and_then(|section| section.stack.as_ref()?.first().copied()).unwrap_or(0);
        let kind = hook::to_c_string(self.kind.as_bytes()).leak();
        let Report { access, operands, .. } = *self;
        LATEST_REPORT.with(|latest| *latest = Some(LatestReport { kind, pc, access, operands }));
        if let Some(on_error) = hook::on_error() {
            on_error();
        }
    }

    pub(crate) fn record(&self) -> Record {
        let describe = |section: &crate::report::Section| {
            let mut section = Section {
                text: section.text.clone(),
                stack: section.stack.as_deref().map(symbolize_for_display),
                culprit: section.is_culprit,
                source: None,
            };
            if options().print_source {
                section.source = section.location().and_then(source::read_source_line);
            }
            section
        };
        let mut sections: Vec<_> = self.sections.iter().map(describe).collect();
        if options().print_cmdline {
            sections.push(Section { text: format_command_line(), ..Section::default() });
        }
        Record {
            tool: self.tool.name().into(),
            severity: self.severity,
            kind: self.kind.clone(),
            fingerprint: String::new(),
            message: self.headline.clone(),
            program: log::program_name(),
            pid: os::process_id(),
            access: self.access,
            sections,
        }
    }

    fn write(&self, record: &Record, with_callbacks: bool) {
        let format_text = |is_colored| {
            ReportFormatter::new(self.tool, options(), is_colored)
                .format_report(record, &Prefix.to_string())
        };
        write_record(record);
        let format = options().log_format;
        if format == LogFormat::Text {
            log::write_text(&format_text(log::is_colored()));
        }

        let summary =
            self.summary.clone().unwrap_or_else(|| text::format_summary(record, options()));
        let summary = format!("SUMMARY: {}: {summary}", Tool::current().name());
        match hook::on_summary().filter(|_| with_callbacks) {
            _ if !options().print_summary => {}
            Some(on_summary) => hook::call_hook(on_summary, &summary),
            None => print_summary(&summary),
        }
        if format == LogFormat::Text {
            if let Some(shadow) = &self.shadow {
                log::write_text(&format!("{}\n", shadow.trim_end()));
            }
            if self.severity == Severity::Warning {
                log::write_text(&format!("{}\n", text::WARNING_RULE));
            }
        }
        if with_callbacks && let Some(callback) = CALLBACK.with(|callback| *callback).flatten() {
            hook::call_hook(callback, &format!("{}{summary}\n", format_text(false)));
        }
    }
}

/// Writes `record` to the collector's directory, and to the log unless that is text.
pub fn write_record(record: &Record) {
    crate::collector::append_record(record);
    match options().log_format {
        LogFormat::Text => {}
        LogFormat::Json => split_into_bugs(record).for_each(|bug| log::write_json(&bug.to_json())),
        LogFormat::Sarif => {
            split_into_bugs(record).for_each(|bug| log::write_sarif(&sarif::format_result(&bug, 1)))
        }
    }
}

/// With a JSON or SARIF log elsewhere, the summary still goes to stderr.
pub fn print_summary(summary: &str) {
    if options().log_format == LogFormat::Text || log::descriptor() != Some(libc::STDERR_FILENO) {
        log::print(format_args!("{summary}\n"));
    }
}

/// Prints a stack on its own, outside any report.
pub fn print_stack(stack: &[usize]) {
    let formatter = ReportFormatter::new(Tool::current(), options(), false);
    with_report_lock(|| log::write_text(&formatter.format_stack(symbolize_for_display(stack))));
}

fn symbolize_for_display(stack: &[usize]) -> Vec<Frame> {
    let mut frames = prustsan_symbolizer::symbolize_stack(stack, options().symbolize);
    if !options().symbolize_inline_frames {
        frames.dedup_by_key(|frame| frame.pc);
    }
    frames
}

/// The record's bugs, with their paths as the user wants to see them.
fn split_into_bugs(record: &Record) -> impl Iterator<Item = Record> {
    record.clone().into_bugs().into_iter().map(|mut bug| {
        let stacks = bug.sections.iter_mut().filter_map(|section| section.stack.as_mut());
        for path in stacks.flatten().flat_map(|it| it.file.iter_mut().chain(&mut it.module)) {
            *path = layout::strip_path_prefix(path, options()).into();
        }
        bug
    })
}

fn format_command_line() -> String {
    let words = file::read(b"/proc/thread-self/cmdline").unwrap_or_default();
    format!("Command: {}\n", String::from_utf8_lossy(&words).replace('\0', " "))
}
