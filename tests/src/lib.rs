//! Shared code of the tests that run the built commands.

pub mod header;
pub mod llvm;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};

/// Only for ending a hang: high system load must not fail a test.
const TIMEOUT_SECONDS: &str = "120";
const TIMEOUT_STATUS: i32 = 124;

pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in a workspace")
}

/// The directory of the commands under test: `PRUSTSAN_BIN`, or else a fresh release build.
pub fn get_bin_directory() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(directory) = std::env::var_os("PRUSTSAN_BIN") {
            return directory.into();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release"]).current_dir(get_workspace_root());
        cargo.env_remove("PRUSTSAN_COMMANDS_ONLY");
        assert!(cargo.status().is_ok_and(|status| status.success()), "the build failed");
        let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        get_workspace_root().join(target).join("release")
    });
    &DIRECTORY
}

/// A command with a timeout, no input, and none of the developer's sanitizer options.
pub fn create_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", TIMEOUT_SECONDS]).arg(program).stdin(Stdio::null());
    // The wrapper would otherwise choose the newest clang.
    command.env("PRUSTSAN_CLANG", llvm::get_clang());
    for tool in ["ASAN", "HWASAN", "LSAN", "TSAN", "UBSAN"] {
        command.env_remove(format!("{tool}_OPTIONS"));
    }
    command
}

/// The exit status and output of a command.
pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn capture(command: &mut Command) -> Result<Outcome> {
        let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
        let outcome = Outcome {
            command: format!("{command:?}"),
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        ensure!(outcome.status.code() != Some(TIMEOUT_STATUS), "timed out\n{outcome}");
        Ok(outcome)
    }

    pub fn expect_success(self) -> Result<Outcome> {
        ensure!(self.status.success(), "expected success\n{self}");
        Ok(self)
    }

    pub fn expect_clean(self) -> Result<Outcome> {
        ensure!(self.stderr.is_empty(), "expected nothing on stderr\n{self}");
        self.expect_success()
    }

    pub fn expect_failure(self, text: &str) -> Result<Outcome> {
        ensure!(!self.status.success(), "expected a failure with `{text}`\n{self}");
        self.expect_stderr([text])
    }

    /// Fails unless standard error holds `texts`, in that order.
    pub fn expect_stderr<'a>(self, texts: impl IntoIterator<Item = &'a str>) -> Result<Outcome> {
        let mut rest = self.stderr.as_str();
        for text in texts {
            let Some((_, after)) = rest.split_once(text) else {
                bail!("expected `{text}` on stderr\n{self}");
            };
            rest = after;
        }
        Ok(self)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}\n{}\n{}{}", self.command, self.status, self.stdout, self.stderr)
    }
}
