//! Reads the reports in logs of any format.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use prustsan_report_format::{Record, sarif};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use super::text::TextParser;

/// `paths`, with each directory replaced by the files below it.
pub fn list_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            files.extend(Some(entry?.into_path()).filter(|path| path.is_file()));
        }
    }
    Ok(files)
}

/// Reads the file `path`, or standard input for `-`, with each line ending in `\n`.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if path == "-" {
        io::stdin().read_to_end(&mut bytes)?;
    } else {
        bytes = std::fs::read(path)?;
    }
    // A test's output may hold any bytes, so only a byte-order mark says that it is not UTF-8.
    let mut text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    drop(bytes);
    // Text that was copied from a web page has no-break spaces.
    for (pattern, replacement) in [("\r\n", "\n"), ("\r", "\n"), ("\u{a0}", " ")] {
        if text.contains(pattern) {
            text = text.replace(pattern, replacement);
        }
    }
    Ok(text)
}

/// Calls `visit` with each record and the number of reports that it stands for.
pub fn read_log(path: &Path, visit: impl FnMut(Record, usize)) -> Result<()> {
    let read = || parse_log(&read_text(path)?, visit);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reports may lie among a program's own output, and behind a prefix that a test runner added.
pub fn parse_log(log: &str, mut visit: impl FnMut(Record, usize)) -> Result<()> {
    let mut text_parser = TextParser::default();
    for (number, line) in (1..).zip(log.lines()) {
        let uncolored =
            line.contains('\x1b').then(|| anstream::adapter::strip_str(line).to_string());
        let line = uncolored.as_deref().unwrap_or(line);
        let is_json = parse_json(line, &mut visit)
            .with_context(|| format!("invalid JSON report at line {number}"))?;
        if !is_json && let Some(record) = text_parser.parse_line(line.trim_end()) {
            record.into_bugs().into_iter().for_each(|bug| visit(bug, 1));
        }
    }
    text_parser.finish().into_iter().flat_map(Record::into_bugs).for_each(|bug| visit(bug, 1));
    Ok(())
}

/// Returns whether `line` holds a JSON record or a SARIF document.
fn parse_json(line: &str, visit: &mut impl FnMut(Record, usize)) -> Result<bool> {
    #[derive(Deserialize)]
    struct Count {
        count: Option<usize>,
    }

    if !line.contains('{') {
        return Ok(false);
    }
    if let Some(start) = line.find(sarif::PREAMBLE) {
        let document: Value = parse_first_value(&line[start..])?;
        for result in document["runs"][0]["results"].as_array().into_iter().flatten() {
            let count = result["occurrenceCount"].as_u64().unwrap_or(1) as usize;
            visit(Record::deserialize(&result["properties"]["record"])?, count);
        }
        return Ok(true);
    }
    let start = line.find(r#"{"tool":""#).filter(|_| line.contains(r#"Sanitizer","severity""#));
    let Some(json) = start.map(|start| &line[start..]) else { return Ok(false) };
    let count = match json.contains(r#""count":"#) {
        true => parse_first_value::<Count>(json)?.count,
        false => None,
    };
    visit(parse_first_value(json)?, count.unwrap_or(1));
    Ok(true)
}

/// Ignores whatever follows the value.
fn parse_first_value<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text))
}
