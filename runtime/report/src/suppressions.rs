//! Loading suppressions, and matching reports against them.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_abi::Mode;
use prustsan_options::suppressions::Pattern;
use prustsan_options::{hook, switches};
use prustsan_platform::file::{self, program_path};
use prustsan_platform::os;
use prustsan_platform::report_lock::{ReportLocked, with_report_lock};
use prustsan_report_format::{Frame, Severity};
use prustsan_symbolizer::symbolize_stack;

use crate::tool::options;
use crate::{Tool, log};

pub use prustsan_options::suppressions::Kind;

struct Suppression {
    kind: Kind,
    pattern: Pattern,
    hits: usize,
    leaked_bytes: usize,
}

static ALL: ReportLocked<Vec<Suppression>> = ReportLocked::new(Vec::new());
/// A bit for each kind in `ALL`.
static KINDS: AtomicU32 = AtomicU32::new(0);

/// Reads the files that the options name and the program's own lists, or exits with a message.
pub(crate) fn load(mode: Mode) {
    let from_hook = |name, hook| {
        if let Some(text) = hook::call_hook(hook) {
            add(name, &String::from_utf8_lossy(text));
        }
    };
    let from_option = |tool: Tool| {
        add_file(tool.options().suppressions).unwrap_or_else(|reason| log::exit_with_error(&reason))
    };
    if mode.detects_races() {
        from_option(Tool::Thread);
        from_hook("__tsan_default_suppressions", hook::thread_suppressions());
    }
    if mode.memory_mode().is_none() {
        return;
    }
    from_option(Tool::primary());
    // Stock opens this file only once it has found a leak.
    if let Err(reason) = add_file(options().leak_suppressions) {
        log::print_to_stderr(Severity::Warning, format_args!("{reason}"));
    }
    for name in switches::unchecked_functions(options()) {
        add("options", &format!("interceptor_name:^{name}$"));
    }
    from_hook("__asan_default_suppressions", hook::address_suppressions());
    from_hook("__lsan_default_suppressions", hook::leak_suppressions());
}

/// Fails with a message if `path` cannot be read.
fn add_file(path: &[u8]) -> Result<(), String> {
    if path.is_empty() {
        return Ok(());
    }
    // A relative path may also start from the program's directory.
    let beside = file::join_path(file::split_path(&program_path()).0, path);
    let path = if !file::exists(path) && file::exists(&beside) { &beside } else { path };
    let text = file::read_text(path).map_err(|reason| format!("suppressions: {reason}"))?;
    add(&String::from_utf8_lossy(path), &text);
    Ok(())
}

fn add(source: &str, text: &str) {
    let entries = prustsan_options::suppressions::parse(source, text)
        .unwrap_or_else(|reason| log::exit_with_error(&reason));
    ALL.with(|all| {
        for (kind, pattern) in entries {
            KINDS.fetch_or(1 << kind as u32, Relaxed);
            all.push(Suppression { kind, pattern, hits: 0, leaked_bytes: 0 });
        }
    });
}

/// Whether there is any suppression of this kind. Takes no lock.
#[inline]
pub fn has_kind(kind: Kind) -> bool {
    KINDS.load(Relaxed) & 1 << kind as u32 != 0
}

/// Adds `hits` and `leaked_bytes` to the first suppression of `kind` that matches one of `names`.
fn record_match(kind: Kind, names: &[&str], hits: usize, leaked_bytes: usize) -> bool {
    let found = ALL.with(|all| {
        let mut candidates = all.iter_mut().filter(|suppression| suppression.kind == kind);
        let found = candidates.find(|it| names.iter().any(|name| it.pattern.matches(name)))?;
        found.hits += hits;
        found.leaked_bytes += leaked_bytes;
        Some(())
    });
    found.flatten().is_some()
}

/// What a suppression of `kind` looks at in `frames`.
fn names(kind: Kind, frames: &[Frame]) -> Vec<&str> {
    let frames = match kind {
        Kind::InterceptorName | Kind::RaceTop => &frames[..frames.len().min(1)],
        _ => frames,
    };
    let names = frames.iter().flat_map(|frame| {
        let (function, module) = (frame.function.as_deref(), frame.module.as_deref());
        match kind {
            Kind::InterceptorName | Kind::InterceptorViaFunction => [function, None, None],
            Kind::InterceptorViaLibrary => [module, None, None],
            _ => [function, frame.file.as_deref(), module],
        }
    });
    names.flatten().collect()
}

fn record_stack_match(kind: Kind, stack: &[usize], hits: usize, leaked_bytes: usize) -> bool {
    has_kind(kind)
        && with_report_lock(|| {
            record_match(kind, &names(kind, &symbolize_stack(stack, true)), hits, leaked_bytes)
        })
}

/// Whether one matches a name, such as a global's or a library's path. Counts a hit.
pub fn matches_text(kind: Kind, text: &str) -> bool {
    has_kind(kind) && record_match(kind, &[text], 1, 0)
}

/// Whether one matches a function, file or module in `stack`. Counts a hit. `Race` also tries
/// `RaceTop` on the top frame.
pub fn matches_stack(kind: Kind, stack: &[usize]) -> bool {
    record_stack_match(kind, stack, 1, 0)
        || kind == Kind::Race && record_stack_match(Kind::RaceTop, stack, 1, 0)
}

/// As [`matches_stack`] for `Race`, without counting a hit.
pub fn would_match_race(stack: &[usize]) -> bool {
    [Kind::Race, Kind::RaceTop].into_iter().any(|kind| record_stack_match(kind, stack, 0, 0))
}

/// Whether any `interceptor_*` suppression covers a bad access in the interceptor atop `stack`.
pub fn matches_interceptor(stack: &[usize]) -> bool {
    [Kind::InterceptorName, Kind::InterceptorViaFunction, Kind::InterceptorViaLibrary]
        .into_iter()
        .any(|kind| matches_stack(kind, stack))
}

/// Whether a `leak` suppression matches. Counts the blocks and their bytes.
pub fn matches_leak(stack: &[usize], blocks: usize, bytes: usize) -> bool {
    record_stack_match(Kind::Leak, stack, blocks, bytes)
}

/// Lists those that were hit, if `print_suppressions` is set: after a leak check, or at exit.
pub fn print_used() {
    if !options().print_suppressions || KINDS.load(Relaxed) == 0 {
        return;
    }
    let list =
        if Tool::current() == Tool::Thread { format_thread_summary } else { format_leak_summary };
    if let Some(text) = ALL.with(|all| list(all)).flatten() {
        log::print(format_args!("{text}"));
    }
}

fn format_leak_summary(all: &[Suppression]) -> Option<String> {
    let mut rows = String::new();
    for used in all.iter().filter(|it| it.kind == Kind::Leak && it.hits > 0) {
        _ = writeln!(rows, "{:7} {:10} {}", used.hits, used.leaked_bytes, used.pattern.0);
    }
    let rule = "-".repeat(53);
    (!rows.is_empty()).then(|| {
        format!("{rule}\nSuppressions used:\n  count      bytes template\n{rows}{rule}\n\n")
    })
}

fn format_thread_summary(all: &[Suppression]) -> Option<String> {
    let used = all.iter().filter(|it| it.hits > 0 && it.kind.is_for_thread_tool());
    let total: usize = used.clone().map(|suppression| suppression.hits).sum();
    let mut text =
        format!("ThreadSanitizer: Matched {total} suppressions (pid={}):\n", os::process_id());
    for used in used {
        _ = writeln!(text, "{} {}:{}", used.hits, used.kind.keyword(), used.pattern.0);
    }
    (total > 0).then_some(text)
}
