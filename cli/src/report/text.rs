//! Parses reports in text, ours or stock's.

use std::sync::LazyLock;

use prustsan_report_format::frame_parser::parse_frame;
use prustsan_report_format::{Frame, Record, Section, Severity, ubsan};
use regex_lite::Regex;

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"==(?:(?<program>[^=\s]+)==)?(?<pid>\d+)==ERROR: (?<tool>\w+Sanitizer):? ")
});
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"WARNING: (?<tool>\w+Sanitizer): "));

/// Parts of the titles of thread mode's later stacks that identify a bug as much as the first does.
const CULPRIT_TITLES: [&str; 3] = ["  Previous ", " acquired ", " handler invoked at"];

/// The most lines that UBSan prints between a report's first line and its stack.
const MAX_UBSAN_NOTE_LINES: usize = 8;

#[derive(Default)]
pub struct TextParser {
    current: Option<PartialReport>,
}

impl TextParser {
    /// Returns the report that `line` ends, if any.
    pub fn parse_line(&mut self, line: &str) -> Option<Record> {
        let completed = match PartialReport::parse_headline(line) {
            Some(report) => self.current.replace(report),
            None => self.current.take_if(|report| !report.add_line(line)),
        };
        completed.map(PartialReport::into_record)
    }

    /// Returns the report that the end of the log ends, if any.
    pub fn finish(self) -> Option<Record> {
        self.current.map(PartialReport::into_record)
    }
}

#[derive(Default)]
struct PartialReport {
    record: Record,
    /// What preceded its first line, such as a timestamp or a test's number.
    prefix: String,
    /// The title of a stack, if the next line starts one.
    previous_line: String,
    /// The number of lines that were not frames.
    text_line_count: usize,
    /// From the first line of a UBSan report, which may have no stack and no summary.
    ubsan_location: Option<Frame>,
}

impl PartialReport {
    fn parse_headline(line: &str) -> Option<PartialReport> {
        let (severity, captures) = if line.contains("==ERROR: ") {
            (Severity::Error, ERROR.captures(line)?)
        } else if line.contains("Sanitizer: ") && line.contains(" (pid=") {
            (Severity::Warning, WARNING.captures(line)?)
        } else if line.contains(ubsan::SEPARATOR) {
            let (prefix, record, location) = ubsan::parse_headline(line)?;
            let (prefix, ubsan_location) = (prefix.into(), Some(location));
            return Some(PartialReport { record, prefix, ubsan_location, ..Default::default() });
        } else {
            return None;
        };
        let range = captures.get(0)?.range();
        let (message, pid) = match severity {
            Severity::Error => (&line[range.end..], &captures["pid"]),
            Severity::Warning => line[range.end..].rsplit_once(" (pid=")?,
        };
        let record = Record {
            tool: captures["tool"].into(),
            severity,
            kind: message.split(" on ").next()?.into(),
            message: message.into(),
            program: captures.name("program").map_or("", |it| it.as_str()).into(),
            pid: pid.split(')').next()?.parse().unwrap_or(0),
            ..Record::default()
        };
        Some(PartialReport { record, prefix: line[..range.start].into(), ..Default::default() })
    }

    /// Returns false if the report has ended.
    fn add_line(&mut self, line: &str) -> bool {
        let line = self.strip_prefix(line);
        let is_ubsan = self.ubsan_location.is_some();
        let sections = &mut self.record.sections;
        if let Some((number, frame)) = parse_frame(line) {
            if number == 0 {
                let text = std::mem::take(&mut self.previous_line);
                sections.push(Section { text, ..Section::default() });
            }
            if let Some(section) = sections.last_mut() {
                section.stack.get_or_insert_default().push(frame);
            }
            return true;
        }
        let summary = line.split_once("SUMMARY: ").and_then(|it| it.1.split_once("Sanitizer: "));
        if let Some((_, summary)) = summary {
            let record = &mut self.record;
            if record.severity == Severity::Error && !record.lists_leaks() && !is_ubsan {
                record.kind = summary.split([' ', ':']).next().unwrap_or(summary).into();
            }
            return false;
        }
        line.clone_into(&mut self.previous_line);
        self.text_line_count += 1;
        !is_ubsan || sections.is_empty() && self.text_line_count <= MAX_UBSAN_NOTE_LINES
    }

    fn strip_prefix<'a>(&self, line: &'a str) -> &'a str {
        let is_similar = |(a, b): (u8, u8)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
        let has_prefix = line.bytes().zip(self.prefix.bytes()).all(is_similar);
        if has_prefix { line.get(self.prefix.len()..).unwrap_or_default() } else { line }
    }

    fn into_record(self) -> Record {
        let mut record = self.record;
        if let Some(location) = self.ubsan_location {
            ubsan::add_location(&mut record, location);
        }
        let lists_leaks = record.lists_leaks();
        for (index, section) in record.sections.iter_mut().enumerate() {
            let has_culprit_title = CULPRIT_TITLES.iter().any(|title| section.text.contains(title));
            section.culprit = index == 0 || lists_leaks || has_culprit_title;
        }
        record
    }
}
