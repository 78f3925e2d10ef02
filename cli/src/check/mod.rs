//! `prustsan check`: runs a test command, and compares the bugs of its processes with a baseline.

mod baseline;
mod command;
mod sarif;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use baseline::{Baseline, Comparison};
use prustsan_report_format::Record;

use crate::report::bugs::{Bug, format_frame};
use crate::report::output::{format_totals, print_to_stdout, write_summary};

const NEW_BUG_STATUS: u8 = 1;
/// For a failure of `prustsan check` itself, such as an invalid baseline.
pub const ERROR_STATUS: u8 = 2;

#[derive(clap::Args)]
pub struct Arguments {
    /// A JSON Lines file of known bugs, which do not fail the check
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Create or rewrite the baseline with the bugs of this run
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Write the bugs as SARIF, with paths relative to the repository
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// The test command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run_check(arguments: &Arguments) -> Result<ExitCode> {
    // Read first, so that an invalid baseline does not waste a test run.
    let baseline = match &arguments.baseline {
        Some(path) if arguments.update_baseline => Baseline::read(path).unwrap_or_default(),
        Some(path) => Baseline::read(path)?,
        None => Baseline::default(),
    };
    let (command_status, bugs) = command::collect_bugs(&arguments.command)?;
    let comparison = baseline.compare(&bugs);
    print_to_stdout(|output| write_results(output, arguments, &bugs, &comparison))?;

    if let Some(path) = &arguments.sarif {
        write_file(path, &sarif::format_document(&bugs, &comparison.is_new)?)?;
    }
    if let Some(path) = arguments.baseline.as_ref().filter(|_| arguments.update_baseline) {
        write_file(path, &baseline.format_update(&bugs)?)?;
        print_to_stdout(|output| writeln!(output, "Wrote {}", path.display()))?;
    } else if comparison.is_new.contains(&true) {
        return Ok(NEW_BUG_STATUS.into());
    }
    Ok(command_status.into())
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(path, text)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn write_results(
    output: &mut dyn Write,
    arguments: &Arguments,
    bugs: &[Bug],
    comparison: &Comparison,
) -> io::Result<()> {
    // New bugs come last, where a reader of a CI log looks first.
    for (bug, _) in bugs.iter().zip(&comparison.is_new).filter(|(_, is_new)| !**is_new) {
        write_summary(output, bug, " (in the baseline)")?;
    }
    for entry in &comparison.unmatched_entries {
        writeln!(output, "No longer occurs: {entry}")?;
    }
    let mut new_count = 0;
    for (bug, _) in bugs.iter().zip(&comparison.is_new).filter(|(_, is_new)| **is_new) {
        writeln!(output)?;
        write_summary(output, bug, if arguments.baseline.is_some() { " (new)" } else { "" })?;
        write_details(output, &bug.record)?;
        new_count += 1;
    }
    write!(output, "\n{}", format_totals(bugs))?;
    match arguments.baseline {
        Some(_) => writeln!(output, "; {new_count} new"),
        None => writeln!(output),
    }
}

/// The whole report, which the test runner may have discarded.
fn write_details(output: &mut dyn Write, record: &Record) -> io::Result<()> {
    if !record.program.is_empty() {
        writeln!(output, "        first seen in {} (pid {})", record.program, record.pid)?;
    }
    if record.message != record.kind {
        writeln!(output, "        {}", record.message)?;
    }
    for section in &record.sections {
        for line in section.text.lines().filter(|line| !line.trim().is_empty()) {
            writeln!(output, "        {}", line.trim())?;
        }
        for (number, frame) in section.frames().iter().enumerate() {
            writeln!(output, "          #{number} {}", format_frame(frame))?;
        }
    }
    Ok(())
}
