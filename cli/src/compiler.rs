//! Runs clang with the plugin and a runtime.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use prustsan_abi::{Mode, leak_only_symbol};
use prustsan_packaging::layout::Runtime;
use tempfile::TempPath;

use crate::command_line::{CommandLine, is_plugin_option};
use crate::installation::{Installation, VersionDirectory};
use crate::stock_objects::report_stock_instrumentation;
use crate::symbol_conflicts::remove_conflicting_names;
use crate::toolchain::{Language, Toolchain};

/// Replaces this process with clang. A link with a runtime is a child process instead, so that a
/// failure can be explained and a temporary file removed.
pub fn run_clang(language: Language, mut arguments: Vec<OsString>) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let toolchain = Toolchain::find(&installation)?;
    let describe = || format!("cannot run {} (see `prustsan doctor`)", toolchain.clang.display());
    if arguments.first().is_some_and(|first| first.as_bytes().starts_with(b"-cc1")) {
        return Err(Command::new(&toolchain.clang).args(arguments).exec()).with_context(describe);
    }

    let command_line = CommandLine::parse(&arguments);
    let runtime = command_line.select_runtime()?;
    let mut options = AddedOptions::default();
    if runtime.is_some() || command_line.has_plugin_option {
        let directory = toolchain.prepare_directory(&installation)?;
        if let Some(runtime) = runtime {
            options.add_runtime(&installation, &directory, &command_line, runtime, language)?;
        }
        if command_line.has_plugin_option && runtime.is_none_or(|runtime| runtime.is_leak_only) {
            options.add_bare_plugin(&directory, &command_line);
        }
        if toolchain.major_version == 19 {
            options.add_clang_19_workarounds(&directory, &command_line, runtime);
        }
    }

    // The driver refuses the pair. The configuration file passes `thread` to the front end.
    if runtime.is_some_and(|runtime| runtime.mode == Mode::AddressThread) {
        let end = command_line.find_options_end(&arguments);
        arguments.splice(end..end, allow_unused(["-fno-sanitize=thread".into()]));
    }

    let mut command = toolchain.create_command(language);
    command.args(options.leading).args(wrap_plugin_options(arguments)).args(options.trailing);
    if runtime.is_none() || command_line.skips_linking {
        return Err(command.exec()).with_context(describe);
    }
    let status = command.status().with_context(describe)?;
    if !status.success() {
        command_line.find_link_inputs().iter().for_each(|path| report_stock_instrumentation(path));
    }
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// What goes before and after the user's arguments.
#[derive(Default)]
struct AddedOptions {
    leading: Vec<OsString>,
    trailing: Vec<OsString>,
    /// A file that the options name.
    temporary_file: Option<TempPath>,
}

impl AddedOptions {
    fn add_runtime(
        &mut self,
        installation: &Installation,
        directory: &VersionDirectory,
        command_line: &CommandLine,
        runtime: Runtime,
        language: Language,
    ) -> Result<()> {
        self.leading.push(join_option("--config=", directory.configuration(runtime)));
        // Coming first, our names would hide the program's own functions in its archives, and in
        // thread mode its instances of the C++ library's templates.
        let is_thread = runtime.mode.detects_races();
        let names = installation.names_object(runtime.mode);
        self.temporary_file =
            remove_conflicting_names(&names, &command_line.find_shared_libraries())?;
        if self.temporary_file.is_some()
            || command_line.links_runtime_and_archives()
            || is_thread && command_line.links_runtime_and_cxx()
        {
            let resources = directory.resource_directory(runtime, false);
            self.leading.push(join_option("-resource-dir=", resources));
            let mut trailing = Vec::new();
            if is_thread && command_line.may_have_static_cxx {
                trailing.push(join_option("-Wl,@", installation.wrap_options(runtime.mode)));
            }
            // Clang would put the archive after the names. It reads this name as either library.
            if is_thread && language == Language::Cxx && command_line.adds_static_cxx() {
                let library = ["-Wl,--push-state,-Bstatic", "-lstdc++", "-Wl,--pop-state"];
                trailing.extend(library.map(OsString::from));
            }
            let names = self.temporary_file.as_deref().unwrap_or(&names);
            trailing.extend(["-Xlinker".into(), names.into()]);
            self.trailing = allow_unused(trailing);
        }
        // UBSan's calls are not weak, and a library's host need not have its runtime.
        let links_shared_ubsan = runtime.with_ubsan && command_line.links_library();
        if links_shared_ubsan {
            let library = installation.runtime_directory().join("libprustsan-ubsan.so");
            self.leading.extend(allow_unused(["-Xlinker".into(), library.into()]));
        }
        if links_shared_ubsan || command_line.links_shared_runtime() {
            let run_path = join_option("-rpath=", installation.runtime_directory());
            self.leading.extend(allow_unused(["-Xlinker".into(), run_path]));
        }
        Ok(())
    }

    fn add_bare_plugin(&mut self, directory: &VersionDirectory, command_line: &CommandLine) {
        self.leading.extend(allow_unused([join_option("-fpass-plugin=", directory.plugin())]));
        if !command_line.has_mode_option {
            self.leading.extend(wrap_plugin_option("-prustsan-mode=none".into()));
        }
    }

    fn add_clang_19_workarounds(
        &mut self,
        directory: &VersionDirectory,
        command_line: &CommandLine,
        runtime: Option<Runtime>,
    ) {
        // It would put the runtime into the output of `-r`.
        if runtime.is_some() && command_line.skips_linking {
            self.leading.extend(allow_unused(["-fno-sanitize-link-runtime".into()]));
        }
        // It reads options before it loads a pass plugin, but after it loads any other kind.
        if command_line.has_plugin_option {
            self.leading.extend(allow_unused([join_option("-fplugin=", directory.plugin())]));
        }
    }
}

fn wrap_plugin_options(arguments: Vec<OsString>) -> Vec<OsString> {
    let mut wrapped = Vec::new();
    let mut arguments = arguments.into_iter().peekable();
    while let Some(argument) = arguments.next() {
        match arguments.next_if(|next| argument == "-mllvm" && is_plugin_option(next.as_bytes())) {
            Some(option) => wrapped.extend(wrap_plugin_option(option)),
            None => wrapped.push(argument),
        }
    }
    wrapped
}

/// A bare `-mllvm` also reaches the assembler, which loads no plugin and rejects the option.
fn wrap_plugin_option(option: OsString) -> Vec<OsString> {
    allow_unused(["-Xclang".into(), "-mllvm".into(), "-Xclang".into(), option])
}

/// Suppresses the warning for any of `options` that a command does not use.
fn allow_unused(options: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = vec!["--start-no-unused-arguments".into()];
    arguments.extend(options);
    arguments.push("--end-no-unused-arguments".into());
    arguments
}

/// Links `runtime` whether or not the command also has `-fsanitize=`. If it has, clang takes the
/// archive from the resource directory first, and naming it again adds nothing.
pub fn format_link_flags(directory: &VersionDirectory, runtime: Runtime) -> OsString {
    let archive = directory.archive(runtime);
    let mut flags = vec![
        join_option("-resource-dir=", directory.resource_directory(runtime, true)),
        join_option("-Wl,--undefined=", runtime.mode.start_symbol()),
        join_option("-Wl,--dynamic-list=", archive.with_extension("a.syms")),
        join_option("-Wl,", archive),
        "-lm".into(),
    ];
    if runtime.is_leak_only {
        flags.insert(1, join_option("-Wl,--undefined=", leak_only_symbol!()));
    }
    flags.join(OsStr::new(" "))
}

pub fn join_option(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].join("".as_ref())
}
