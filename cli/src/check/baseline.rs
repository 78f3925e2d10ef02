//! A file of known bugs: one sorted line each, with nothing that changes from run to run.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use prustsan_report_format::signature::Signature;
use serde::{Deserialize, Serialize};

use crate::report::bugs::{Bug, SignatureIndex};
use crate::report::logs::read_text;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    fingerprint: String,
    #[serde(flatten)]
    signature: Signature,
    /// Keys that the user added, such as a comment. An update keeps them.
    #[serde(flatten)]
    annotations: serde_json::Map<String, serde_json::Value>,
}

#[derive(Default)]
pub struct Baseline {
    entries: Vec<Entry>,
}

pub struct Comparison<'a> {
    /// One for each bug.
    pub is_new: Vec<bool>,
    pub unmatched_entries: Vec<&'a Entry>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        let text = read_text(path).with_context(|| {
            format!("cannot read the baseline {} (--update-baseline creates it)", path.display())
        })?;
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let entries = lines.map(|(number, line)| {
            Entry::parse(line).with_context(|| {
                format!("{}:{number}: invalid baseline entry at line {number}", path.display())
            })
        });
        Ok(Baseline { entries: entries.collect::<Result<_>>()? })
    }

    pub fn compare(&self, bugs: &[Bug]) -> Comparison<'_> {
        let mut index = SignatureIndex::default();
        self.entries.iter().for_each(|entry| index.push(entry.signature.clone()));
        let mut unmatched: Vec<_> = self.entries.iter().map(Some).collect();
        let mut is_new = vec![true; bugs.len()];
        for (bug, is_new) in bugs.iter().zip(&mut is_new) {
            for position in index.find_matches(&bug.signature) {
                (*is_new, unmatched[position]) = (false, None);
            }
        }
        Comparison { is_new, unmatched_entries: unmatched.into_iter().flatten().collect() }
    }

    /// The text of a baseline that holds `bugs`.
    pub fn format_update(&self, bugs: &[Bug]) -> Result<String> {
        let annotations: HashMap<_, _> =
            self.entries.iter().map(|entry| (&entry.signature, &entry.annotations)).collect();
        let mut lines = Vec::new();
        for Bug { record, signature, .. } in bugs {
            let entry = Entry {
                fingerprint: record.fingerprint.clone(),
                signature: signature.clone(),
                annotations: annotations.get(signature).copied().cloned().unwrap_or_default(),
            };
            lines.push(serde_json::to_string(&entry)? + "\n");
        }
        lines.sort_unstable();
        Ok(lines.concat())
    }
}

impl Entry {
    fn parse(line: &str) -> Result<Entry> {
        let entry: Entry = serde_json::from_str(line).map_err(|error| {
            // The parser sees one line, so its own line number is always 1.
            anyhow!(error.to_string().replace(" at line 1 column ", " at column "))
        })?;
        ensure!(
            entry.fingerprint == entry.signature.compute_fingerprint(),
            "the fingerprint does not match the tool, kind and stacks"
        );
        Ok(entry)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Signature { tool, kind, stacks } = &self.signature;
        write!(formatter, "{tool}: {kind} [{}]", self.fingerprint)?;
        for (index, frame) in stacks.iter().filter_map(|stack| stack.first()).enumerate() {
            let conjunction = if index == 0 { "in" } else { "and" };
            let (scope, separator) = (&frame.scope, if frame.scope.is_empty() { "" } else { "::" });
            write!(
                formatter,
                " {conjunction} {scope}{separator}{} ({})",
                frame.function, frame.file
            )?;
        }
        Ok(())
    }
}
