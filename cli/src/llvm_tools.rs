//! Runs the chosen clang's own tools, for build systems that look for them beside the compiler.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::installation::Installation;
use crate::toolchain::{Language, Toolchain, find_program};

/// Replaces this process with the tool `name`, and so returns only an error.
pub fn run_tool(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let toolchain = Toolchain::find(&Installation::find()?)?;
    // CMake also archives plain objects with the `llvm-ar` that it finds, and binutils can do that.
    let find_binutils_tool = || find_program(name.strip_prefix("llvm-")?.as_ref());
    let tool = toolchain.find_tool(name).or_else(find_binutils_tool).with_context(|| {
        let major = toolchain.major_version;
        format!("cannot find {name} for clang {major} (Debian has it in clang-tools-{major})")
    })?;
    let mut command = Command::new(&tool);
    let mut follows_separator = false;
    for argument in arguments {
        // clang-scan-deps finds clang's headers from the path of the compiler that follows `--`.
        let language = match Path::new(&argument).file_name().filter(|_| follows_separator) {
            Some(name) if name == "prustsan-cc" => Some(Language::C),
            Some(name) if name == "prustsan-c++" => Some(Language::Cxx),
            _ => None,
        };
        follows_separator = argument == "--";
        match language {
            Some(language) => {
                command.arg(toolchain.clang.canonicalize()?).arg(language.driver_option())
            }
            None => command.arg(argument),
        };
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", tool.display()))
}
