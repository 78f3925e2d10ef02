//! The first line of a UBSan report: `LOCATION: runtime error: MESSAGE`.

use alloc::vec;

use crate::frame_parser::{parse_location, parse_module};
use crate::{Frame, Record, Section};

pub const TOOL: &str = "UndefinedBehaviorSanitizer";

/// Separates the location from the message.
pub const SEPARATOR: &str = ": runtime error: ";

/// A part of each message, with the name that `report_error_type=1` would give the check. The first
/// match counts.
const KINDS: [(&str, &str); 27] = [
    ("unsigned integer overflow", "unsigned-integer-overflow"),
    ("signed integer overflow", "signed-integer-overflow"),
    ("negation of", "signed-integer-overflow"),
    ("division of", "signed-integer-overflow"),
    ("division by zero", "integer-divide-by-zero"),
    ("shift exponent", "invalid-shift-exponent"),
    ("left shift of", "invalid-shift-base"),
    ("out of bounds for type", "out-of-bounds-index"),
    ("access out of bounds", "local-out-of-bounds"),
    ("misaligned address", "misaligned-pointer-use"),
    ("with insufficient space", "insufficient-object-size"),
    ("null pointer passed as argument", "invalid-null-argument"),
    ("null pointer returned from", "invalid-null-return"),
    ("offset to null pointer", "nullptr-with-offset"),
    ("to non-null pointer", "nullptr-after-nonzero-offset"),
    ("applying non-zero offset", "nullptr-with-nonzero-offset"),
    ("null pointer of type", "null-pointer-use"),
    ("overflowed to", "pointer-overflow"),
    ("is outside the range of representable", "float-cast-overflow"),
    ("which is not a valid value for type 'bool'", "invalid-bool-load"),
    ("which is not a valid value for type", "invalid-enum-load"),
    ("does not point to an object of type", "dynamic-type-mismatch"),
    ("through pointer to incorrect function type", "function-type-mismatch"),
    ("variable length array bound", "non-positive-vla-index"),
    ("reached an unreachable program point", "unreachable-call"),
    ("reached the end of a value-returning function", "missing-return"),
    ("implicit conversion from", "implicit-conversion"),
];

/// The kind of bug that `message` describes.
pub fn classify_message(message: &str) -> &'static str {
    let entry = KINDS.into_iter().find(|(pattern, _)| message.contains(pattern));
    entry.map_or("undefined-behavior", |(_, kind)| kind)
}

/// Returns what precedes the report in `line`, the report, and its location.
pub fn parse_headline(line: &str) -> Option<(&str, Record, Frame)> {
    let (before, message) = line.split_once(SEPARATOR)?;
    let mut location = Frame::default();
    let mut prefix = parse_module(before, &mut location);
    if location.module.is_none() {
        let is_absolute = before.starts_with('/');
        let separator = before.find(" /").or_else(|| before.rfind(' ')).filter(|_| !is_absolute);
        let text;
        (prefix, text) = before.split_at(separator.map_or(0, |index| index + 1));
        parse_location(text, &mut location);
        // Other languages' runtimes print such lines too, but with no column.
        if location.column.is_none() && text != "<unknown>" {
            return None;
        }
    }
    let record = Record {
        tool: TOOL.into(),
        kind: classify_message(message).into(),
        message: message.into(),
        ..Record::default()
    };
    Some((prefix, record, location))
}

/// Makes `location` the stack of a `record` whose own stack is absent or has no source locations.
pub fn add_location(record: &mut Record, location: Frame) {
    record.sections.truncate(1);
    let section = record.sections.first_mut();
    match section.and_then(|section| section.stack.as_mut()?.first_mut()) {
        Some(frame) if frame.file.is_some() => {}
        Some(frame) if frame.function.is_some() => {
            (frame.file, frame.line, frame.column) = (location.file, location.line, location.column)
        }
        _ => {
            let stack = Some(vec![location]);
            record.sections = vec![Section { stack, culprit: true, ..Section::default() }];
        }
    }
}
