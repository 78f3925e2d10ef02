//! Writes a list of distinct bugs.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use prustsan_report_format::sarif;

use super::bugs::{Bug, list_locations};

/// How many locations of a bug's later reports are listed.
const MAX_OTHER_LOCATIONS: usize = 5;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

/// A reader that closes the pipe early, as `head` does, is no error.
pub fn print_to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn write_bugs(output: &mut dyn Write, bugs: &[Bug], format: Format) -> io::Result<()> {
    match format {
        Format::Text => {
            for bug in bugs {
                write_summary(output, bug, "")?;
                writeln!(output, "        first seen in {}\n", bug.log)?;
            }
            writeln!(output, "{}", format_totals(bugs))
        }
        Format::Json => {
            bugs.iter().try_for_each(|bug| writeln!(output, "{}", serde_json::to_string(bug)?))
        }
        Format::Sarif => {
            let results: Vec<_> =
                bugs.iter().map(|bug| sarif::format_result(&bug.record, bug.count)).collect();
            output.write_all(format_sarif(&results).as_bytes())
        }
    }
}

pub fn format_sarif(results: &[String]) -> String {
    format!("{}{}{}", sarif::HEAD, results.join(","), sarif::TAIL)
}

pub fn format_totals(bugs: &[Bug]) -> String {
    let format_count = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let report_count = bugs.iter().map(|bug| bug.count).fold(0, usize::saturating_add);
    format!(
        "{} in {}",
        format_count(bugs.len(), "distinct bug"),
        format_count(report_count, "report")
    )
}

/// Writes the count, kind and fingerprint of `bug`, then `suffix`, then a line for each location.
pub fn write_summary(output: &mut dyn Write, bug: &Bug, suffix: &str) -> io::Result<()> {
    let Bug { count, record, .. } = bug;
    writeln!(
        output,
        "{count:5} x {}: {} [{}]{suffix}",
        record.tool, record.kind, record.fingerprint
    )?;
    let first_locations = list_locations(record);
    for location in &first_locations {
        writeln!(output, "        at {location}")?;
    }
    let mut others = bug.locations.iter().filter(|it| !first_locations.contains(it));
    for location in others.by_ref().take(MAX_OTHER_LOCATIONS) {
        writeln!(output, "        also at {location}")?;
    }
    match others.count() {
        0 => Ok(()),
        count => writeln!(output, "        and {count} more"),
    }
}
