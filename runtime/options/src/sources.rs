//! The hooks and environment variables that options come from.

use prustsan_abi::Mode;
use prustsan_platform::os;

use crate::declare::Group;
use crate::{Text, hook, is_leak_only};

/// `-fsanitize=leak` reports no bad access and no mismatched free, so it needs no quarantine.
const LEAK_ONLY_DEFAULTS: Text = b"exitcode=23 quarantine_size_mb=0 max_malloc_fill_size=0 \
    alloc_dealloc_mismatch=0 new_delete_type_mismatch=0 free_size_mismatch=0 \
    check_malloc_usable_size=0";

/// The tool that a source is named after, which decides the meaning of some options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceTool {
    Mode,
    /// Thread mode's, read for the options of the whole process.
    SecondTool,
    Leak,
    Ubsan,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// A variable, a function or a file.
    pub name: &'a str,
    pub is_file: bool,
    pub tool: SourceTool,
}

/// Each source with its text, weakest first.
pub fn list_sources(mode: Mode) -> [(Source<'static>, Option<Text>); 6] {
    let (mode_hook, hook_name, variable) = match mode {
        Mode::Address | Mode::AddressThread => {
            (hook::address_options(), "__asan_default_options", "ASAN_OPTIONS")
        }
        Mode::Hwaddress => {
            (hook::hwaddress_options(), "__hwasan_default_options", "HWASAN_OPTIONS")
        }
        Mode::Thread => (hook::thread_options(), "__tsan_default_options", "TSAN_OPTIONS"),
    };
    let has_leaks = mode.memory_mode().is_some();
    let leak_hook = hook::leak_options().filter(|_| has_leaks);
    // Copied, since a program that sets its title writes over its environment.
    let read_variable = |name| os::get_variable(name).map(|text| &*text.to_vec().leak());
    let (mode_defaults, mode_text) = match is_leak_only() {
        true => (Some(LEAK_ONLY_DEFAULTS), None),
        false => (hook::call_hook(mode_hook), read_variable(variable)),
    };
    [
        (hook_name, SourceTool::Mode, mode_defaults),
        ("__lsan_default_options", SourceTool::Leak, hook::call_hook(leak_hook)),
        ("__ubsan_default_options", SourceTool::Ubsan, hook::call_hook(hook::ubsan_options())),
        (variable, SourceTool::Mode, mode_text),
        ("LSAN_OPTIONS", SourceTool::Leak, read_variable("LSAN_OPTIONS").filter(|_| has_leaks)),
        ("UBSAN_OPTIONS", SourceTool::Ubsan, read_variable("UBSAN_OPTIONS")),
    ]
    .map(|(name, tool, text)| (Source { name, is_file: false, tool }, text))
}

impl SourceTool {
    /// Whether a source of this tool sets the options of `group` in `mode`. Where two tools run, neither
    /// sets those of the other's reports.
    pub fn governs(self, group: Group, mode: Mode) -> bool {
        match self {
            SourceTool::SecondTool => matches!(group, Group::Every | Group::Thread),
            SourceTool::Mode | SourceTool::Leak => {
                mode != Mode::AddressThread || group != Group::Thread
            }
            SourceTool::Ubsan => true,
        }
    }
}

/// Whether an option in one of UBSan's sources applies to this runtime too, as stock's common
/// options do.
pub fn is_shared_with_ubsan(name: &str, group: Group, value: Text) -> bool {
    match name {
        "halt_on_error" | "suppressions" => false,
        // `prustsan check` sets this for stock's runtimes. Ours writes records to that directory.
        "log_path" => os::get_variable(prustsan_abi::COLLECTOR_VARIABLE)
            .is_none_or(|directory| directory.is_empty() || !value.starts_with(directory)),
        "detect_leaks" | "leak_check_at_exit" | "detect_deadlocks" | "check_printf" => true,
        _ => matches!(group, Group::Every | Group::Reports) || name.starts_with("intercept_"),
    }
}
