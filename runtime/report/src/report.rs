//! What a mode says about one bug.

use alloc::string::String;
use alloc::vec::Vec;

use prustsan_report_format::{Access, Severity};

use crate::Tool;

/// The role of an address in an error, for `__asan_get_report_src_address` and the like.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Source,
    Destination,
    Deallocated,
    /// Of two addresses that are not accessed.
    First,
    Second,
}

impl Operand {
    pub fn from_access(is_write: bool) -> Operand {
        if is_write { Operand::Destination } else { Operand::Source }
    }
}

/// The address and size of each [`Operand`] that an error has.
pub(crate) type Operands = [Option<(usize, usize)>; 5];

/// Some text, and perhaps a stack below it.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub text: String,
    /// Return addresses, innermost first.
    pub stack: Option<Vec<usize>>,
    pub is_culprit: bool,
}

/// A report under construction. Build it inside [`prustsan_platform::with_report_lock`], which
/// provides a large stack and excludes other reports.
///
/// ```ignore
/// let mut report = Report::error("double-free", format!("attempting double-free on {address:#x}"));
/// report.add_culprit("", &unwind(site));
/// report.add_stack("freed by thread T0 here:", freed.frames());
/// report.print_fatal()
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub tool: Tool,
    pub severity: Severity,
    /// The class of bug, such as `heap-use-after-free` or `data race`.
    pub kind: String,
    /// What follows the tool's name on the first line.
    pub headline: String,
    /// What follows `SUMMARY: Tool: `, if not the kind and the first culprit's location.
    pub summary: Option<String>,
    /// For JSON and `__asan_get_report_address`. The text comes from the sections alone.
    pub access: Option<Access>,
    /// Lines of shadow memory, to go after the summary. Fill it if `print_shadow` is set.
    pub shadow: Option<String>,
    pub(crate) operands: Operands,
    pub(crate) sections: Vec<Section>,
}

impl Report {
    pub fn new(
        tool: Tool,
        severity: Severity,
        kind: impl Into<String>,
        headline: impl Into<String>,
    ) -> Report {
        Report {
            tool,
            severity,
            kind: kind.into(),
            headline: headline.into(),
            summary: None,
            access: None,
            shadow: None,
            operands: Operands::default(),
            sections: Vec::new(),
        }
    }

    /// An error of the running mode.
    pub fn error(kind: impl Into<String>, headline: impl Into<String>) -> Report {
        Report::new(Tool::primary(), Severity::Error, kind, headline)
    }

    pub fn set_operand(&mut self, operand: Operand, address: usize, size: usize) -> &mut Report {
        self.operands[operand as usize] = Some((address, size));
        self
    }

    /// Adds text as it is, with its indentation. Empty text is a blank line.
    pub fn add_line(&mut self, text: impl Into<String>) -> &mut Report {
        self.sections.push(Section { text: text.into(), stack: None, is_culprit: false });
        self
    }

    /// Adds `text` unless it is empty, then a stack of return addresses and a blank line.
    pub fn add_stack(&mut self, text: impl Into<String>, stack: &[usize]) -> &mut Report {
        let stack = Some(stack.to_vec());
        self.sections.push(Section { text: text.into(), stack, is_culprit: false });
        self
    }

    /// Adds a stack that identifies the bug. The first gives the summary its location, and all of
    /// them, in any order, give the fingerprint: both accesses of a race, say. In a report of
    /// [`Tool::Leak`], each is a bug of its own.
    pub fn add_culprit(&mut self, text: impl Into<String>, stack: &[usize]) -> &mut Report {
        let stack = Some(stack.to_vec());
        self.sections.push(Section { text: text.into(), stack, is_culprit: true });
        self
    }
}
