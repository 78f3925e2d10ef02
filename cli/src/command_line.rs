//! Parses the parts of a clang command line that decide what the wrapper adds.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use prustsan_abi::Mode;
use prustsan_packaging::layout::Runtime;

/// Sanitizers that we do not replace, and that cannot run beside ours. They go to plain clang.
const FOREIGN_SANITIZERS: [&str; 13] = [
    "dataflow",
    "kernel-address",
    "kernel-hwaddress",
    "kernel-memory",
    "memory",
    "memtag",
    "memtag-globals",
    "memtag-heap",
    "memtag-stack",
    "numerical",
    "realtime",
    "scudo",
    "type",
];

/// Sanitizers beside a mode that need nothing of UBSan's runtime.
const SANITIZERS_WITHOUT_UBSAN: [&str; 2] = ["fuzzer", "leak"];

/// Options whose next argument is not an option of clang's driver.
const OPTIONS_WITH_VALUE: [&str; 5] =
    ["-o", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor"];

/// Parts of the arguments that can link a C++ library statically.
const STATIC_CXX_PATTERNS: [&str; 5] =
    ["-static-libstdc++", "-Bstatic", "libstdc++.a", "libc++.a", "libc++abi.a"];

/// The file name suffixes of C++ sources and objects.
const CXX_SUFFIXES: [&str; 6] = [".o", ".cpp", ".cc", ".cxx", ".c++", ".C"];

/// Limits the recursion for a file that includes itself.
const MAX_RESPONSE_FILE_DEPTH: usize = 16;

/// The runtime for `sanitizers`, which is what would follow `-fsanitize=`.
pub fn parse_runtime(sanitizers: &str) -> Result<Runtime> {
    let command_line = CommandLine::parse(&[format!("-fsanitize={sanitizers}").into()]);
    command_line.select_runtime()?.with_context(|| {
        let modes = Mode::ALL.map(Mode::sanitizers);
        format!("`{sanitizers}` names no mode: choose one of {} leak", modes.join(" "))
    })
}

/// The values of `-fsanitize=` that together select `mode`.
pub fn list_sanitizers(mode: Mode) -> Vec<&'static str> {
    mode.sanitizers().split(',').collect()
}

#[derive(Default)]
pub struct CommandLine {
    sanitizers: BTreeSet<String>,
    has_coverage: bool,
    static_option: Option<String>,
    pub skips_linking: bool,
    is_shared: bool,
    requests_shared_runtime: bool,
    omits_runtime: bool,
    may_name_archive: bool,
    /// Each argument, and each part of a `-Wl,` option.
    linker_arguments: Vec<String>,
    may_name_cxx_code: bool,
    pub may_have_static_cxx: bool,
    requests_static_cxx: bool,
    omits_cxx: bool,
    /// Whether an argument added at the end would not be read as an option.
    rejects_trailing_options: bool,
    /// Whether some `-mllvm` option is the plugin's.
    pub has_plugin_option: bool,
    pub has_mode_option: bool,
}

impl CommandLine {
    pub fn parse(arguments: &[OsString]) -> CommandLine {
        let mut expanded = Vec::new();
        for argument in arguments {
            expand_argument(argument.as_ref(), MAX_RESPONSE_FILE_DEPTH, &mut expanded);
        }
        let parts = expanded.iter().flat_map(|argument| match argument.strip_prefix("-Wl,") {
            Some(list) => list.split(',').collect(),
            None => vec![argument.as_str()],
        });
        let linker_arguments =
            parts.filter(|&argument| argument != "-Xlinker").map(str::to_owned).collect();
        let mut command_line = CommandLine { linker_arguments, ..CommandLine::default() };
        let mut expanded = expanded.iter().map(String::as_str);
        while let Some(argument) = expanded.next() {
            if argument == "--" {
                command_line.rejects_trailing_options = true;
                break;
            }
            command_line.may_name_archive |= argument.ends_with(".a")
                || ["-l", "-Wl,", "-Xlinker"].iter().any(|option| argument.starts_with(option));
            command_line.may_name_cxx_code |=
                CXX_SUFFIXES.iter().any(|suffix| argument.ends_with(suffix));
            command_line.may_have_static_cxx |=
                STATIC_CXX_PATTERNS.iter().any(|pattern| argument.contains(pattern));
            if OPTIONS_WITH_VALUE.contains(&argument) {
                command_line.rejects_trailing_options = expanded.next().is_none();
            } else {
                command_line.parse_option(argument);
            }
        }
        command_line
    }

    fn parse_option(&mut self, argument: &str) {
        match argument.split_once('=').unwrap_or((argument, "")) {
            ("-fsanitize", names) => self.sanitizers.extend(names.split(',').map(str::to_owned)),
            ("-fno-sanitize", names) => self.sanitizers.retain(|name| {
                !names.split(',').any(|disabled| disabled == name || disabled == "all")
            }),
            ("-fsanitize-coverage", _) => self.has_coverage = true,
            ("-static" | "--static" | "-static-pie", _) => {
                self.static_option = Some(argument.into())
            }
            ("-c" | "-S" | "-E" | "-M" | "-MM" | "-fsyntax-only" | "-r", _) => {
                self.skips_linking = true
            }
            ("-shared" | "--shared", _) => self.is_shared = true,
            ("-shared-libsan" | "-shared-libasan", _) => self.requests_shared_runtime = true,
            ("-static-libsan", _) => self.requests_shared_runtime = false,
            ("-fno-sanitize-link-runtime", _) => self.omits_runtime = true,
            ("-fsanitize-link-runtime", _) => self.omits_runtime = false,
            ("-static-libstdc++", _) => self.requests_static_cxx = true,
            ("-nostdlib" | "-nostdlib++" | "-nodefaultlibs", _) => self.omits_cxx = true,
            ("-mllvm", option) => self.parse_option(option),
            (option, _) if is_plugin_option(option.as_ref()) => {
                self.has_plugin_option = true;
                self.has_mode_option |= option.ends_with("-prustsan-mode");
            }
            _ => {}
        }
    }

    /// The index of the first argument after which no option can follow.
    pub fn find_options_end(&self, arguments: &[OsString]) -> usize {
        let last = arguments.len() - usize::from(self.rejects_trailing_options);
        arguments.iter().position(|argument| argument == "--").unwrap_or(last)
    }

    pub fn links_library(&self) -> bool {
        self.is_shared && !self.skips_linking
    }

    pub fn links_shared_runtime(&self) -> bool {
        self.requests_shared_runtime && !self.skips_linking
    }

    fn links_executable(&self) -> bool {
        !self.skips_linking && !self.is_shared
    }

    fn links_static_runtime(&self) -> bool {
        self.links_executable() && !self.requests_shared_runtime && !self.omits_runtime
    }

    /// Such a command already has an input for the linker, so one more does not change its kind.
    pub fn links_runtime_and_archives(&self) -> bool {
        self.links_static_runtime() && self.may_name_archive && !self.rejects_trailing_options
    }

    /// Such a command has an input too.
    pub fn links_runtime_and_cxx(&self) -> bool {
        self.links_static_runtime() && self.may_name_cxx_code && !self.rejects_trailing_options
    }

    /// The shared libraries among the inputs of a link with the static runtime.
    pub fn find_shared_libraries(&self) -> Vec<PathBuf> {
        if !self.links_static_runtime() || self.rejects_trailing_options {
            return Vec::new();
        }
        let is_shared_library = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".so") || name.contains(".so.")
        };
        self.find_link_inputs().into_iter().filter(is_shared_library).collect()
    }

    /// The objects and libraries that are named by path, or by `-l` in a directory of `-L` or
    /// `LIBRARY_PATH`.
    pub fn find_link_inputs(&self) -> Vec<PathBuf> {
        let is_link_input = |argument: &str| {
            [".o", ".a", ".so"].iter().any(|suffix| argument.ends_with(suffix))
                || argument.contains(".so.")
        };
        let (mut paths, mut directories, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let mut expanded = self.linker_arguments.iter().map(String::as_str);
        while let Some(argument) = expanded.next() {
            match argument.split_at_checked(2) {
                Some(("-o", "")) => _ = expanded.next(),
                Some(("-L", "")) => directories.extend(expanded.next().map(PathBuf::from)),
                Some(("-L", directory)) => directories.push(directory.into()),
                Some(("-l", "")) => names.extend(expanded.next()),
                Some(("-l", name)) => names.push(name),
                _ if is_link_input(argument) => paths.push(argument.into()),
                _ => {}
            }
        }
        directories.extend(std::env::var_os("LIBRARY_PATH").iter().flat_map(std::env::split_paths));
        for name in names {
            let file_names = match name.strip_prefix(':') {
                Some(file_name) => vec![file_name.to_owned()],
                None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
            };
            let mut candidates = (directories.iter())
                .flat_map(|directory| file_names.iter().map(|name| directory.join(name)));
            paths.extend(candidates.find(|path| path.is_file()));
        }
        // What we read from a pipe, the linker could not.
        paths.retain(|path: &PathBuf| path.is_file());
        paths
    }

    /// Whether `clang++` would link its own C++ library statically.
    pub fn adds_static_cxx(&self) -> bool {
        self.requests_static_cxx && !self.omits_cxx
    }

    /// `None` if the command instruments for no mode.
    fn select_mode(&self) -> Result<Option<Mode>> {
        let is_requested = |name: &&str| self.sanitizers.contains(*name);
        let provided = Mode::ALL.into_iter().flat_map(list_sanitizers);
        let requested: BTreeSet<&str> = provided.filter(is_requested).collect();
        let is_match = |mode: &Mode| BTreeSet::from_iter(list_sanitizers(*mode)) == requested;
        let mode = Mode::ALL.into_iter().find(is_match);
        ensure!(
            mode.is_some() || requested.is_empty(),
            "-fsanitize={} need separate builds",
            Vec::from_iter(requested).join(" and ")
        );
        Ok(mode)
    }

    /// `None` if the command is for plain clang.
    pub fn select_runtime(&self) -> Result<Option<Runtime>> {
        if FOREIGN_SANITIZERS.iter().any(|name| self.sanitizers.contains(*name)) {
            return Ok(None);
        }
        let (mode, is_leak_only) = match self.select_mode()? {
            Some(mode) => (mode, false),
            // A library needs nothing for the leak check, and its host may have no runtime.
            None if self.sanitizers.contains("leak") && !self.links_library() => {
                (Mode::Address, true)
            }
            None => return Ok(None),
        };
        let needs_ubsan = |name: &String| {
            !list_sanitizers(mode).contains(&name.as_str())
                && !SANITIZERS_WITHOUT_UBSAN.contains(&name.as_str())
        };
        let with_ubsan = self.has_coverage || self.sanitizers.iter().any(needs_ubsan);
        let runtime = Runtime { mode, with_ubsan, is_leak_only };
        if let Some(option) = self.static_option.as_ref().filter(|_| self.links_executable()) {
            bail!(
                "{option} cannot be used with -fsanitize={}, whose runtime needs a shared libc \
                 (-static-libstdc++ and -static-libgcc work)",
                runtime.sanitizers()
            );
        }
        Ok(Some(runtime))
    }
}

pub fn is_plugin_option(argument: &[u8]) -> bool {
    argument.starts_with(b"-prustsan-") || argument.starts_with(b"--prustsan-")
}

/// Appends an argument, or the contents of the response or configuration file that it names.
/// Clang reports an invalid file.
fn expand_argument(argument: &OsStr, depth: usize, expanded: &mut Vec<String>) {
    let bytes = argument.as_bytes();
    let path = bytes.strip_prefix(b"@").or(bytes.strip_prefix(b"--config=")).filter(|_| depth > 0);
    let path = path.map(|path| Path::new(OsStr::from_bytes(path)));
    // What we read from a pipe, clang could not.
    match path.filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok()) {
        Some(bytes) => {
            let text = String::from_utf8_lossy(&bytes).replace(['\r', '\u{feff}'], "");
            for argument in shlex::Shlex::new(&text) {
                expand_argument(argument.as_ref(), depth - 1, expanded);
            }
        }
        None => expanded.push(argument.to_string_lossy().into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_runtime(line: &str) -> Result<Option<(Mode, bool)>> {
        let arguments: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        Ok(CommandLine::parse(&arguments)
            .select_runtime()?
            .map(|runtime| (runtime.mode, runtime.with_ubsan)))
    }

    #[test]
    fn later_flags_override_earlier_ones() {
        assert_eq!(select_runtime("-fsanitize=address -fno-sanitize=all").unwrap(), None);
        let switched =
            "-fsanitize=address,undefined -fno-sanitize=undefined,address -fsanitize=thread";
        assert_eq!(select_runtime(switched).unwrap(), Some((Mode::Thread, false)));
    }

    #[test]
    fn only_address_and_thread_share_a_build() {
        for line in ["-fsanitize=thread,address", "-fsanitize=address -fsanitize=leak,thread"] {
            assert_eq!(select_runtime(line).unwrap(), Some((Mode::AddressThread, false)));
        }
        assert!(select_runtime("-fsanitize=hwaddress,thread").is_err());
    }

    #[test]
    fn other_sanitizers_select_no_runtime() {
        for line in ["-fsanitize=memory,undefined", "-fsanitize=kernel-address", "-fsanitize=cfi"] {
            assert_eq!(select_runtime(line).unwrap(), None);
        }
        assert_eq!(
            select_runtime("-fsanitize=leak,address").unwrap(),
            Some((Mode::Address, false))
        );
    }

    #[test]
    fn ubsan_is_linked_only_when_needed() {
        assert_eq!(
            select_runtime("-fsanitize=fuzzer,address").unwrap(),
            Some((Mode::Address, false))
        );
        for extra in ["-fsanitize=shift", "-fsanitize=fuzzer-no-link", "-fsanitize-coverage=edge"] {
            let line = format!("-fsanitize=address {extra}");
            assert_eq!(select_runtime(&line).unwrap(), Some((Mode::Address, true)));
        }
    }

    #[test]
    fn values_and_inputs_are_not_options() {
        assert_eq!(select_runtime("-o -fsanitize=thread -- -fsanitize=address").unwrap(), None);
        assert!(select_runtime("-fsanitize=address -Xlinker -static").is_ok());
    }

    #[test]
    fn static_matters_only_to_a_sanitized_executable() {
        assert!(select_runtime("-fsanitize=address -static").is_err());
        assert!(select_runtime("-fsanitize=address -static -c").is_ok());
        assert!(select_runtime("-static").is_ok());
    }
}
