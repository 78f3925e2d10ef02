//! `prustsan report`: folds the reports of a test run into its distinct bugs.

pub mod bugs;
pub mod logs;
pub mod output;
#[cfg(test)]
mod tests;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bugs::BugCounter;
use output::Format;

#[derive(clap::Args)]
pub struct Arguments {
    /// Logs in text, JSON or SARIF, directories of them, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with status 1 if there is any bug
    #[arg(long)]
    check: bool,
}

pub fn run_report(arguments: &Arguments) -> Result<ExitCode> {
    let mut counter = BugCounter::default();
    for path in logs::list_files(&arguments.logs)? {
        let log = path.display().to_string();
        logs::read_log(&path, |record, count| counter.add_report(record, count, &log))?;
    }
    let bugs = counter.into_bugs();
    output::print_to_stdout(|output| output::write_bugs(output, &bugs, arguments.format))?;
    Ok(u8::from(arguments.check && !bugs.is_empty()).into())
}
