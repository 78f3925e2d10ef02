//! Parses the frames and source locations of a text report. Regular expressions take several times
//! as long over a large log.

use alloc::string::String;

use crate::Frame;

/// Parses `#NUMBER [0xPC [in]] [FUNCTION] [LOCATION] [(MODULE+0xOFFSET)] [(BuildId: ID)]`.
pub fn parse_frame(line: &str) -> Option<(usize, Frame)> {
    let (number, mut rest) = line.trim_start().strip_prefix('#')?.split_once(' ')?;
    let number = number.parse().ok().filter(|_| line.starts_with(char::is_whitespace))?;
    let mut frame = Frame::default();
    let has_pc = rest.starts_with("0x");
    if has_pc {
        let (pc, after) = rest.split_once(' ').unwrap_or((rest, ""));
        frame.pc = usize::from_str_radix(&pc[2..], 16).ok()?;
        rest = after.strip_prefix("in ").unwrap_or(after);
    }
    rest = parse_module(rest, &mut frame).trim();
    // A frame with a PC shows its file or its module. One without shows both.
    let has_location = !has_pc || frame.module.is_none();
    let split = rest.find(" /").or_else(|| rest.rfind(' ')).filter(|_| has_location);
    let (function, location) = rest.split_at(split.unwrap_or(rest.len()));
    frame.function = parse_name(function);
    parse_location(location.trim(), &mut frame);
    Some((number, frame))
}

/// Moves a trailing module and build ID from `text` into `frame`, and returns the rest.
pub fn parse_module<'a>(mut text: &'a str, frame: &mut Frame) -> &'a str {
    let split_group = |text: &'a str| text.trim_end().strip_suffix(')')?.rsplit_once('(');
    if let Some((rest, group)) = split_group(text)
        && let Some(build_id) = group.strip_prefix("BuildId: ")
    {
        frame.build_id = Some(build_id.into());
        text = rest;
    }
    let Some((rest, group)) = split_group(text) else { return text };
    if let Some((module, offset)) = group.rsplit_once("+0x")
        && let Ok(offset) = usize::from_str_radix(offset, 16)
    {
        (frame.module, frame.offset) = (Some(module.into()), offset);
        return rest;
    }
    if group == "<unknown module>" || group.starts_with("0x") { rest } else { text }
}

/// Parses `FILE[:LINE[:COLUMN]]` into `frame`.
pub fn parse_location(text: &str, frame: &mut Frame) {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (rest, number) = text.rsplit_once(':')?;
        Some((rest, number.parse().ok()?))
    }
    let mut file = text;
    for _ in 0..2 {
        if let Some((rest, number)) = split_number(file) {
            (file, frame.line, frame.column) = (rest, Some(number), frame.line);
        }
    }
    frame.file = parse_name(file);
}

fn parse_name(text: &str) -> Option<String> {
    (!["", "<null>", "<unknown>"].contains(&text)).then(|| text.into())
}
