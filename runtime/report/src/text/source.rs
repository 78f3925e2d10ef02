//! Quoting a line of source code.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;

use prustsan_platform::file::MappedFile;
use prustsan_platform::report_lock::ReportLocked;
use prustsan_report_format::{Frame, base_name};

/// The line at `frame`, if its file is still there.
pub fn read_source_line(frame: &Frame) -> Option<String> {
    static CACHE: ReportLocked<BTreeMap<(String, u32), Option<String>>> =
        ReportLocked::new(BTreeMap::new());
    let location = (frame.file.clone()?, frame.line?);
    CACHE.with(|cache| cache.entry(location).or_insert_with_key(read_line).clone())?
}

fn read_line((path, number): &(String, u32)) -> Option<String> {
    /// Generated code can hold a whole table on one line.
    const MAX_LINE_LENGTH: usize = 4096;
    let file = MappedFile::open(path.as_bytes())?;
    let mut lines = file.bytes().split(|&byte| byte == b'\n');
    let line = lines.nth(*number as usize - 1)?.trim_ascii_end();
    (1..MAX_LINE_LENGTH).contains(&line.len()).then(|| String::from_utf8_lossy(line).into_owned())
}

/// `line`, labelled with its location, over a mark at its column. A long one is cut around the mark.
pub fn format_snippet(frame: &Frame, line: &str) -> (String, Option<String>) {
    const MAX_LENGTH_BEFORE: usize = 70;
    const MAX_LENGTH_AFTER: usize = 50;
    let column = frame.column.map(|column| column as usize - 1).filter(|&at| at < line.len());
    let indent = line.len() - line.trim_start().len();
    let (before, after) = line.split_at(line.floor_char_boundary(column.unwrap_or(indent)));
    let (before, after) =
        (replace_control_characters(before.trim_start()), replace_control_characters(after));
    let before = match before.char_indices().nth_back(MAX_LENGTH_BEFORE) {
        Some((start, _)) => format!("...{}", &before[start..]),
        None => before,
    };
    let max_length = MAX_LENGTH_AFTER + MAX_LENGTH_BEFORE.saturating_sub(before.len());
    let after = match after.char_indices().nth(max_length) {
        Some((end, _)) => format!("{}...", &after[..end]),
        None => after,
    };
    let name = base_name(frame.file.as_deref().unwrap_or_default());
    let label = format!("{name}:{}", frame.line.unwrap_or(0));
    let blank = |text: &str| " ".repeat(text.chars().count());
    let mark = column.map(|_| format!("    {} | {}^", blank(&label), blank(&before)));
    (format!("    {label} | {before}{after}"), mark)
}

/// A control character would misalign the caret, or be interpreted by the terminal.
fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}
