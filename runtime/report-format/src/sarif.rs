//! SARIF 2.1.0. A log is [`HEAD`], then results with commas between them, then [`TAIL`], so that
//! a result can be added by writing over the tail.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Frame, Record, Section};

macro_rules! opening {
    () => {
        concat!(
            r#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","#,
            r#""runs":[{"tool":{"driver":{"name":"prustsan","#,
        )
    };
}

/// How a log of any version of ours starts.
pub const PREAMBLE: &str = opening!();
pub const HEAD: &str =
    concat!(opening!(), r#""version":""#, env!("CARGO_PKG_VERSION"), r#""}},"results":["#);
pub const TAIL: &str = "]}]}\n";

/// The result for a bug that was seen `count` times. Its `properties` hold the record itself.
pub fn format_result(record: &Record, count: usize) -> String {
    let mut stacks = Vec::new();
    for stack in record.sections.iter().filter_map(stack) {
        // The schema forbids repeats.
        if !stacks.contains(&stack) {
            stacks.push(stack);
        }
    }
    json!({
        "ruleId": record.kind.replace(' ', "-"),
        "level": record.severity,
        "message": { "text": format!("{}: {}", record.tool, record.message) },
        "locations": Vec::from_iter(record.location().map(location)),
        "stacks": stacks,
        "partialFingerprints": { "prustsan/v1": record.fingerprint },
        "occurrenceCount": count,
        "properties": { "record": record },
    })
    .to_string()
}

fn stack(section: &Section) -> Option<Value> {
    let frames = section.stack.as_ref()?.iter().map(|frame| json!({ "location": location(frame) }));
    let title = Some(section.text.trim()).filter(|text| !text.is_empty()).unwrap_or("Stack");
    Some(json!({ "message": { "text": title }, "frames": Vec::from_iter(frames) }))
}

fn location(frame: &Frame) -> Value {
    let mut location = json!({});
    if let Some(function) = &frame.function {
        location["logicalLocations"] = vec![json!({ "fullyQualifiedName": function })].into();
    }
    if let Some(path) = frame.file.as_ref().or(frame.module.as_ref()) {
        let mut physical = json!({ "artifactLocation": { "uri": format_uri(path) } });
        match frame.line {
            Some(line) => {
                physical["region"] =
                    json!({ "startLine": line, "startColumn": frame.column.unwrap_or(1) });
            }
            None => physical["address"] = json!({ "relativeAddress": frame.offset }),
        }
        location["physicalLocation"] = physical;
    }
    location
}

fn format_uri(path: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED))
}
