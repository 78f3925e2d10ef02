//! The settings of a run.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod declare;
pub mod hook;
mod ignored;
mod reader;
mod sources;
mod spelling;
pub mod suppressions;
pub mod switches;
mod syntax;
mod table;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod value;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::fmt::Write;

use declare::declare;
use prustsan_abi::Mode;
use prustsan_platform::{file, os};
use reader::Reader;
use sources::{Source, SourceTool};

pub use table::Options;
pub use value::{Color, Delay, Handling, LogFormat, Signal, Text};

/// The mode, its options, and those of thread mode's reports if they are separate.
struct Settings(UnsafeCell<(Mode, Options, Option<&'static Options>)>);

// SAFETY: written only by `load`, before there is a second thread.
unsafe impl Sync for Settings {}

static SETTINGS: Settings =
    Settings(UnsafeCell::new((Mode::Address, Options::defaults(Mode::Address), None)));

/// Before [`load`], these are address mode's defaults.
#[inline(always)]
pub fn options() -> &'static Options {
    // SAFETY: see `Settings`.
    unsafe { &(*SETTINGS.0.get()).1 }
}

/// The options that govern thread mode's reports and exit status.
pub fn thread_tool_options() -> &'static Options {
    // SAFETY: see `Settings`.
    unsafe { (*SETTINGS.0.get()).2 }.unwrap_or(options())
}

pub fn mode() -> Mode {
    // SAFETY: see `Settings`.
    unsafe { (*SETTINGS.0.get()).0 }
}

/// Whether the program was linked with `-fsanitize=leak` alone. Its mode is address.
pub fn is_leak_only() -> bool {
    hook::leak_only_marker().is_some()
}

/// Takes a mode's name and defaults, for a message that must come before [`load`].
///
/// # Safety
/// As for [`load`].
pub unsafe fn set_mode(mode: Mode) {
    unsafe {
        *SETTINGS.0.get() = (mode, Options::defaults(mode), None);
    }
}

/// Reads the options, and returns the warnings about them or a message that says what is invalid.
/// This calls the program's `__asan_default_options` and the like, which may be instrumented.
///
/// # Safety
/// No other thread runs, and no reference from [`options`] is held.
pub unsafe fn load(mode: Mode) -> Result<Vec<String>, String> {
    unsafe { set_mode(mode) };
    let mut sources = Vec::new();
    if mode == Mode::AddressThread {
        let thread_sources = sources::list_sources(Mode::Thread);
        // The same text gives its warnings below.
        let (options, _) = read_sources(Mode::Thread, &thread_sources)?;
        unsafe { (*SETTINGS.0.get()).2 = Some(Box::leak(Box::new(options))) };
        let own = thread_sources.into_iter().filter(|(source, _)| source.tool == SourceTool::Mode);
        let tool = SourceTool::SecondTool;
        sources.extend(own.map(|(source, text)| (Source { tool, ..source }, text)));
    }
    sources.extend(sources::list_sources(mode));
    let (options, warnings) = read_sources(mode, &sources)?;
    unsafe { (*SETTINGS.0.get()).1 = options };
    Ok(warnings)
}

fn read_sources(
    mode: Mode,
    sources: &[(Source, Option<Text>)],
) -> Result<(Options, Vec<String>), String> {
    let mut reader = Reader::new(mode);
    for &(source, text) in sources {
        reader.read(source, text.unwrap_or_default())?;
    }
    Ok(reader.finish())
}

/// The text of `help=1`.
pub fn format_help(tool_name: &str) -> String {
    let (mode, mut options) = (mode(), options().clone());
    let mut text = format!("Available flags for {tool_name}:\n");
    for field in options.fields().iter().filter(|field| field.group.applies_to(mode)) {
        let (name, help, value) = (field.name, field.help, field.value.show());
        _ = writeln!(text, "\t{name}\n\t\t- {help} (Current Value: {value})");
    }
    text += "\tinclude, include_if_exists\n\t\t- Read more options from a file.\n";
    for (reason, names) in ignored::GROUPS {
        _ = writeln!(text, "Accepted, but without effect, because {reason}:\n\t{names}");
    }
    text
}

/// A path with `%p` replaced by the process's number, `%b` by the program's name and `%d` by its
/// directory.
pub fn expand_path(mut rest: &[u8]) -> Vec<u8> {
    let mut path = Vec::new();
    while let [first, others @ ..] = rest {
        let program = file::program_path;
        let replacement = match rest {
            [b'%', b'p', ..] => Some(os::process_id().to_string().into_bytes()),
            [b'%', b'b', ..] => Some(file::split_path(&program()).1.to_vec()),
            [b'%', b'd', ..] => Some(file::split_path(&program()).0.to_vec()),
            _ => None,
        };
        rest = if replacement.is_some() { &others[1..] } else { others };
        path.extend(replacement.as_deref().unwrap_or(&[*first]));
    }
    path
}
