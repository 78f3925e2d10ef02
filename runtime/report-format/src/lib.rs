//! A report as data: what the runtime writes as JSON or SARIF, and what the tools read.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod frame;
pub mod frame_parser;
mod function_name;
pub mod sarif;
pub mod signature;
pub mod ubsan;

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

pub use frame::{Frame, base_name};
use serde::{Deserialize, Serialize};

pub const LEAK_TOOL: &str = "LeakSanitizer";

/// The message of a report that lists many bugs, one for each culprit stack.
pub const LEAK_MESSAGE: &str = "detected memory leaks";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Opens with `==PID==ERROR: Tool: headline`.
    #[default]
    Error,
    /// Opens with `WARNING: Tool: headline (pid=PID)`, as a race does.
    Warning,
}

/// The access that went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub is_write: bool,
}

/// Some text, and perhaps a stack below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub text: String,
    /// Innermost first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Vec<Frame>>,
    /// Whether the stack identifies the bug, as that of an allocation in an overflow does not.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub culprit: bool,
    /// The line of source code at [`Section::location`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Section {
    pub fn frames(&self) -> &[Frame] {
        self.stack.as_deref().unwrap_or_default()
    }

    /// The innermost frame of the program's own code.
    pub fn location(&self) -> Option<&Frame> {
        frame::get_user_frames(self.frames()).first().copied()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub tool: String,
    pub severity: Severity,
    pub kind: String,
    /// The same for the same bug in another run or build. [`Record::into_bugs`] sets it.
    pub fingerprint: String,
    pub message: String,
    pub program: String,
    pub pid: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    pub sections: Vec<Section>,
}

impl Record {
    pub fn culprits(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| section.culprit)
    }

    /// The primary location: the innermost user frame of the first culprit stack that has one.
    pub fn location(&self) -> Option<&Frame> {
        self.culprits().find_map(Section::location)
    }

    /// Under `-fsanitize=leak`, a crash has the same tool as a list of leaks.
    pub fn lists_leaks(&self) -> bool {
        self.message.starts_with(LEAK_MESSAGE)
    }

    /// One record for each bug in this one, with its fingerprint.
    pub fn into_bugs(mut self) -> Vec<Record> {
        let mut bugs = if self.lists_leaks() && self.culprits().next().is_some() {
            let leaks = core::mem::take(&mut self.sections).into_iter();
            leaks.filter(|section| section.culprit).map(|leak| self.for_leak(leak)).collect()
        } else {
            vec![self]
        };
        for bug in &mut bugs {
            bug.fingerprint = signature::Signature::new(bug).compute_fingerprint();
        }
        bugs
    }

    fn for_leak(&self, leak: Section) -> Record {
        let title = leak.text.trim();
        let kind = if title.starts_with("Indirect") { "indirect-leak" } else { "direct-leak" };
        let message = title.trim_end_matches(" allocated from:").into();
        Record { kind: kind.into(), message, sections: vec![leak], ..self.clone() }
    }

    /// One line, without its end.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a record has only string keys")
    }
}
