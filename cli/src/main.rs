//! The `prustsan` command.

mod check;
mod command_line;
mod compiler;
mod doctor;
mod installation;
mod llvm_tools;
mod report;
mod run;
mod stock_objects;
mod symbol_conflicts;
mod toolchain;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use prustsan_abi::Mode;
use prustsan_packaging::layout::COMMAND_LINKS;

use crate::command_line::parse_runtime;
use crate::installation::Installation;
use crate::toolchain::Language;

/// Faster address, hwaddress and thread sanitizers for clang.
///
/// To use them, build with CC=prustsan-cc CXX=prustsan-c++ and your usual -fsanitize= flag.
/// PRUSTSAN_CLANG, a name or a path, chooses the clang.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Compile C: the same as prustsan-cc
    Cc,
    /// Compile C++: the same as prustsan-c++
    #[command(name = "c++")]
    Cxx,
    #[command(name = "llvm-ar", aliases = ["llvm-ranlib", "clang-scan-deps"], hide = true)]
    LlvmTool,
    /// Run a test command, and fail if any of its processes reports a new bug
    Check(check::Arguments),
    /// Check clang, the plugin and each mode on this machine
    Doctor,
    /// Print the clang flags that link a runtime into an executable
    LinkFlags {
        /// What would follow -fsanitize=, such as address or thread,undefined
        sanitizers: String,
    },
    /// Print the path of the pass plugin, for -fpass-plugin=
    PluginPath,
    /// Print the path of a configuration file, for clang --config=
    ConfigPath {
        /// What would follow -fsanitize=, such as address or thread,undefined
        sanitizers: String,
    },
    /// Fold the reports in logs into their distinct bugs, with counts
    Report(report::Arguments),
    /// Run an uninstrumented program that loads instrumented libraries
    Run {
        /// The mode that the libraries were built in
        #[arg(long, default_value = "address", value_parser = create_mode_parser())]
        mode: Mode,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

fn create_mode_parser() -> impl TypedValueParser<Value = Mode> {
    let to_value = |mode: Mode| PossibleValue::new(mode.sanitizers()).alias(mode.name());
    PossibleValuesParser::new(Mode::ALL.map(to_value))
        .map(|name| Mode::from_name(&name).expect("one of the possible values"))
}

fn main() -> ExitCode {
    run_subcommand().unwrap_or_else(|error| {
        print_error(&error);
        ExitCode::FAILURE
    })
}

fn print_error(error: &anyhow::Error) {
    eprintln!("prustsan: error: {error:#}");
}

fn run_subcommand() -> Result<ExitCode> {
    // Whatever follows the name of a compiler or an LLVM tool is its own, `--help` and `--` too.
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let name = arguments.get(1).and_then(|name| name.to_str()).unwrap_or_default().to_owned();
    let is_forwarded = name == "cc" || COMMAND_LINKS.contains(&name.as_str());
    let forwarded = if is_forwarded { arguments.split_off(2) } else { Vec::new() };
    let find_directory = || toolchain::find_selected_directory(&Installation::find()?);

    match Arguments::parse_from(arguments).action {
        Action::Cc => compiler::run_clang(Language::C, forwarded),
        Action::Cxx => compiler::run_clang(Language::Cxx, forwarded),
        Action::LlvmTool => llvm_tools::run_tool(&name, forwarded),
        Action::Check(arguments) => Ok(check::run_check(&arguments).unwrap_or_else(|error| {
            print_error(&error);
            check::ERROR_STATUS.into()
        })),
        Action::Doctor => doctor::check_installation(),
        Action::LinkFlags { sanitizers } => {
            print_line(compiler::format_link_flags(&find_directory()?, parse_runtime(&sanitizers)?))
        }
        Action::PluginPath => print_line(find_directory()?.plugin().into()),
        Action::ConfigPath { sanitizers } => {
            print_line(find_directory()?.configuration(parse_runtime(&sanitizers)?).into())
        }
        Action::Report(arguments) => report::run_report(&arguments),
        Action::Run { mode, command } => run::run_with_runtime(mode, &command),
    }
}

fn print_line(mut line: OsString) -> Result<ExitCode> {
    line.push("\n");
    std::io::stdout().write_all(line.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
