//! A report as text. The lines that tools parse are stock's, to the letter.

pub mod layout;
pub mod source;
#[cfg(test)]
mod tests;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use layout::FrameFormat;
use prustsan_options::Options;
use prustsan_report_format::{Frame, Record, Section, Severity};

use crate::Tool;

const HEADLINE: &str = "1;31";
const CULPRIT: &str = "1;34";
const TITLE: &str = "1;35";
const OWN_FRAME: &str = "1";
const MARK: &str = "1;32";

const ERROR_RULE: &str = "=================================================================";
pub const WARNING_RULE: &str = "==================";

pub struct ReportFormatter<'a> {
    text: String,
    tool: Tool,
    options: &'a Options,
    is_colored: bool,
}

impl<'a> ReportFormatter<'a> {
    pub fn new(tool: Tool, options: &'a Options, is_colored: bool) -> ReportFormatter<'a> {
        ReportFormatter { text: String::new(), tool, options, is_colored }
    }

    fn line(&mut self, style: Option<&str>, line: &str) {
        self.text += &match style.filter(|_| self.is_colored) {
            Some(style) => format!("\x1b[{style}m{line}\x1b[0m\n"),
            None => format!("{line}\n"),
        };
    }

    /// Everything before the summary. `prefix` is `==PID==`.
    pub fn format_report(mut self, record: &Record, prefix: &str) -> String {
        let Record { tool, message, pid, .. } = record;
        let headline = match record.severity {
            Severity::Error => format!("{prefix}ERROR: {tool}: {message}"),
            Severity::Warning => format!("WARNING: {tool}: {message} (pid={pid})"),
        };
        match (self.tool, record.severity) {
            (_, Severity::Warning) => self.line(None, WARNING_RULE),
            (Tool::Address, _) => self.line(None, ERROR_RULE),
            (Tool::Leak, _) => self.line(None, &format!("\n{ERROR_RULE}")),
            (Tool::Hwaddress | Tool::Thread, _) => {}
        }
        self.line(Some(HEADLINE), &headline);
        for section in &record.sections {
            self.section(section);
        }
        self.text
    }

    /// `text` is a message of UBSan's with its notes.
    pub fn format_ubsan_message(mut self, text: &str) -> String {
        for (index, line) in text.lines().enumerate() {
            self.line((index == 0).then_some(HEADLINE), line);
        }
        self.text
    }

    pub fn format_stack(mut self, frames: Vec<Frame>) -> String {
        self.section(&Section { stack: Some(frames), ..Section::default() });
        self.text
    }

    fn section(&mut self, section: &Section) {
        let Some(frames) = &section.stack else { return self.line(None, &section.text) };
        if !section.text.is_empty() {
            self.line(Some(if section.culprit { CULPRIT } else { TITLE }), &section.text);
        }
        if frames.is_empty() {
            self.line(None, "    <empty stack>");
        }
        let location = section.location();
        for (number, frame) in frames.iter().enumerate() {
            let is_location = location.is_some_and(|location| core::ptr::eq(location, frame));
            self.line(is_location.then_some(OWN_FRAME), &self.frame(number, frame));
        }
        self.line(None, "");
        if self.options.dedup_token_length > 0 {
            let named = frames.iter().take(self.options.dedup_token_length as usize);
            let names: Vec<_> =
                named.map(|it| it.function.as_deref().unwrap_or_default()).collect();
            self.line(None, &format!("DEDUP_TOKEN: {}", names.join("--")));
        }
        if let Some((frame, line)) = location.zip(section.source.as_ref()) {
            let (code, mark) = source::format_snippet(frame, line);
            self.line(None, &code);
            if let Some(mark) = mark {
                self.line(Some(MARK), &mark);
            }
            self.line(None, "");
        }
    }

    fn frame(&self, number: usize, frame: &Frame) -> String {
        let format = match self.options.stack_trace_format {
            b"DEFAULT" if self.tool == Tool::Thread => "    #%n %f %S %M".into(),
            b"DEFAULT" => "    #%n %p %F %L".into(),
            format => String::from_utf8_lossy(format),
        };
        FrameFormat { frame, number, options: self.options }.render(&format)
    }
}

/// What follows `SUMMARY: Tool: `.
pub fn format_summary(record: &Record, options: &Options) -> String {
    let frames = record.culprits().next().map_or(&[][..], Section::frames);
    let location = frames.iter().find(|frame| !frame.intercepted).or(frames.first());
    let location = location.map(|frame| FrameFormat { frame, number: 0, options }.render("%L %F"));
    format!("{} {}", record.kind, location.unwrap_or_default()).trim_end().into()
}
