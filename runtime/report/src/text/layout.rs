//! A frame as a line of text, in the language of `stack_trace_format`.

use alloc::string::String;
use core::fmt::{self, Write};

use prustsan_options::Options;
use prustsan_report_format::{Frame, base_name};

/// What a frame's line is made from.
pub struct FrameFormat<'a> {
    pub frame: &'a Frame,
    pub number: usize,
    pub options: &'a Options,
}

/// Copies `format`, with `field` writing what each `%x` stands for. Any that it does not know is
/// left as it is.
pub fn substitute(
    format: &str,
    mut field: impl FnMut(&mut String, char) -> Option<fmt::Result>,
) -> String {
    let mut text = String::new();
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        match if letter == '%' { letters.next() } else { None } {
            None | Some('%') => text.push(letter),
            Some(name) if field(&mut text, name).is_none() => text.extend(['%', name]),
            Some(_) => {}
        }
    }
    text
}

/// `path`, without what `strip_path_prefix` cuts.
pub fn strip_path_prefix<'a>(path: &'a str, options: &Options) -> &'a str {
    let prefix = String::from_utf8_lossy(options.strip_path_prefix);
    let rest = path.split_once(&*prefix).map_or(path, |(_, rest)| rest);
    rest.strip_prefix("./").unwrap_or(rest)
}

const UNKNOWN: &str = "<null>";

impl FrameFormat<'_> {
    pub fn render(&self, format: &str) -> String {
        substitute(format, |out, name| self.field(out, name))
    }

    fn field(&self, out: &mut String, name: char) -> Option<fmt::Result> {
        let frame = self.frame;
        let (file, module) = (self.path(&frame.file), self.path(&frame.module));
        Some(match name {
            'n' => write!(out, "{}", self.number),
            'p' => write!(out, "{:#014x}", frame.pc),
            'm' => out.write_str(module.unwrap_or(UNKNOWN)),
            'o' => write!(out, "{:#x}", frame.offset),
            'b' => frame.build_id.iter().try_for_each(|id| write!(out, "(BuildId: {id})")),
            'f' => out.write_str(frame.function.as_deref().unwrap_or(UNKNOWN)),
            's' => out.write_str(file.unwrap_or(UNKNOWN)),
            'l' => write!(out, "{}", frame.line.unwrap_or(0)),
            'c' => write!(out, "{}", frame.column.unwrap_or(0)),
            'F' => frame.function.iter().try_for_each(|name| write!(out, "in {name}")),
            'S' => self.write_source_location(out, file.unwrap_or(UNKNOWN)),
            'L' => match (file, module) {
                (Some(file), _) => self.write_source_location(out, file),
                (None, Some(module)) => self.write_module_location(out, module),
                (None, None) => out.write_str("(<unknown module>)"),
            },
            'M' => match module {
                Some(module) => self.write_module_location(out, base_name(module)),
                None => write!(out, "({:#014x})", frame.pc),
            },
            _ => return None,
        })
    }

    fn path<'a>(&self, path: &'a Option<String>) -> Option<&'a str> {
        path.as_deref().map(|path| strip_path_prefix(path, self.options))
    }

    fn write_source_location(&self, out: &mut String, file: &str) -> fmt::Result {
        match (self.frame.line, self.frame.column, self.options.symbolize_vs_style) {
            (None, ..) => out.write_str(file),
            (Some(line), None, false) => write!(out, "{file}:{line}"),
            (Some(line), Some(column), false) => write!(out, "{file}:{line}:{column}"),
            (Some(line), None, true) => write!(out, "{file}({line})"),
            (Some(line), Some(column), true) => write!(out, "{file}({line},{column})"),
        }
    }

    fn write_module_location(&self, out: &mut String, module: &str) -> fmt::Result {
        write!(out, "({module}+{:#x})", self.frame.offset)?;
        self.frame.build_id.iter().try_for_each(|id| write!(out, " (BuildId: {id})"))
    }
}
