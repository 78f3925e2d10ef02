//! Runs the test command, and collects the reports of all its descendants.

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use prustsan_abi::COLLECTOR_VARIABLE;
use rustix::process::{self, Pid, WaitOptions};

use crate::report::bugs::{Bug, BugCounter};
use crate::report::logs::{list_files, read_log};

/// How long descendants may outlive the command. A daemon never exits.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Returns the exit status of `command_line` as a shell gives it, and the distinct bugs.
pub fn collect_bugs(command_line: &[OsString]) -> Result<(u8, Vec<Bug>)> {
    let (program, arguments) = command_line.split_first().context("name a command to run")?;
    let root = tempfile::tempdir().context("cannot create a temporary directory")?;
    let report_directory = tempfile::tempdir_in(&root)?;
    // A test may change its user. Other users cannot list `root`, so they cannot find the names.
    for (directory, mode) in [(&root, 0o711), (&report_directory, 0o777)] {
        std::fs::set_permissions(directory, Permissions::from_mode(mode))?;
    }

    let mut command = Command::new(program);
    command.args(arguments).env(COLLECTOR_VARIABLE, report_directory.path());
    command.env("UBSAN_OPTIONS", format_ubsan_options(report_directory.path())?);
    process::set_child_subreaper(Some(process::getpid()))?;
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let status = wait_for_child(Pid::from_child(&child))?;
    wait_for_orphans();
    Ok((status, read_reports(report_directory.path())?))
}

/// Covers programs with stock's runtimes, such as those of `-fsanitize=undefined` alone: each reads
/// this variable last. Our runtimes ignore a `log_path` in `directory`.
fn format_ubsan_options(directory: &Path) -> Result<OsString> {
    let has_quote = directory.as_os_str().as_encoded_bytes().contains(&b'"');
    ensure!(!has_quote, "set TMPDIR to a path without `\"`, which UBSAN_OPTIONS cannot hold");
    let mut options = OsString::from("print_stacktrace=1:");
    options.extend(std::env::var_os("UBSAN_OPTIONS"));
    // The newline ends a comment in the user's options.
    options.push("\nlog_path=\"");
    options.push(directory.join("log"));
    options.push("\"");
    Ok(options)
}

/// Also reaps the orphans that exit meanwhile.
fn wait_for_child(child: Pid) -> Result<u8> {
    loop {
        let result = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()));
        if let Some((_, status)) = result?.filter(|(pid, _)| *pid == child) {
            let signal_status = status.terminating_signal().map(|signal| 128 + signal);
            return Ok(status.exit_status().or(signal_status).unwrap_or(1) as u8);
        }
    }
}

fn wait_for_orphans() {
    let deadline = Instant::now() + ORPHAN_TIMEOUT;
    // It fails once there is no child.
    while let Ok(exited) = process::wait(WaitOptions::NOHANG) {
        if Instant::now() > deadline {
            return eprintln!(
                "prustsan: warning: processes are still running {} seconds after the command \
                 exited; their later reports are not collected",
                ORPHAN_TIMEOUT.as_secs()
            );
        }
        if exited.is_none() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn read_reports(directory: &Path) -> Result<Vec<Bug>> {
    let mut counter = BugCounter::default();
    for path in list_files(&[directory.into()])? {
        read_log(&path, |record, count| counter.add_report(record, count, ""))
            .context("a report is incomplete: its process was killed, or the disk is full")?;
    }
    Ok(counter.into_bugs())
}
