//! Runs an uninstrumented host with a runtime preloaded, for the libraries that it loads.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use prustsan_abi::Mode;

use crate::installation::Installation;

/// Replaces this process with `command_line`, and so returns only an error.
pub fn run_with_runtime(mode: Mode, command_line: &[OsString]) -> Result<ExitCode> {
    let directory = Installation::find()?.runtime_directory();
    let (program, arguments) = command_line.split_first().context("name a program to run")?;
    let mut command = Command::new(program);
    command.args(arguments).env("PRUSTSAN_HOST", "1");

    let name = format!("libprustsan-{}.so", mode.name());
    let path = directory.join(&name);
    ensure!(path.is_file(), "{} is missing (see `prustsan doctor`)", path.display());
    // LD_PRELOAD splits at spaces and has no quoting. The search path does not split there.
    if path.as_os_str().as_bytes().contains(&b' ') {
        prepend_to_variable(&mut command, "LD_LIBRARY_PATH", directory.as_ref());
        prepend_to_variable(&mut command, "LD_PRELOAD", name.as_ref());
    } else {
        prepend_to_variable(&mut command, "LD_PRELOAD", path.as_ref());
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

fn prepend_to_variable(command: &mut Command, variable: &str, first: &OsStr) {
    let rest = std::env::var_os(variable).filter(|rest| !rest.is_empty());
    let list: Vec<&OsStr> = [first].into_iter().chain(rest.as_deref()).collect();
    command.env(variable, list.join(":".as_ref()));
}
