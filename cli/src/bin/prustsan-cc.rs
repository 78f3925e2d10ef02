//! `prustsan-cc` is short for `prustsan cc`. Through a link, `prustsan-NAME` is `prustsan NAME`.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use prustsan_packaging::layout::COMMAND_LINKS;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    let is_named = |suffix: &&str| name.as_bytes().ends_with(suffix.as_bytes());
    // A user's link may also be called `clang++` or `g++`.
    let compiler = if is_named(&"++") { "c++" } else { "cc" };
    let subcommand = COMMAND_LINKS.into_iter().find(is_named).unwrap_or(compiler);
    let prustsan = std::env::current_exe().unwrap_or_default().with_file_name("prustsan");
    let error = Command::new(&prustsan).arg(subcommand).args(arguments).exec();
    eprintln!("prustsan: error: cannot run {}: {error}", prustsan.display());
    ExitCode::FAILURE
}
