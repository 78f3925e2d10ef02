//! Folds reports into distinct bugs. Signatures come from the stored frames, so logs of any version
//! and of stock fold together.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use prustsan_report_format::signature::{Signature, SignatureFrame, list_names};
use prustsan_report_format::{Frame, Record};
use serde::Serialize;

/// The first report of a bug, and the number of reports.
#[derive(Serialize)]
pub struct Bug {
    #[serde(flatten)]
    pub record: Record,
    pub count: usize,
    pub log: String,
    #[serde(skip)]
    pub signature: Signature,
    /// The innermost user frames of all its reports: one function may have several faulty lines.
    #[serde(skip)]
    pub locations: BTreeSet<String>,
}

#[derive(Default)]
pub struct BugCounter {
    bugs: HashMap<Signature, Bug>,
}

impl BugCounter {
    /// `count` is more than 1 for a record from a log that was folded before.
    pub fn add_report(&mut self, mut record: Record, count: usize, log: &str) {
        let culprits = record.sections.iter_mut().filter(|section| section.culprit);
        let frames = culprits.flat_map(|section| section.stack.iter_mut().flatten());
        // A log that was written with `demangle=0` has symbols.
        for function in frames.filter_map(|frame| frame.function.as_mut()) {
            if let Some(name) = prustsan_demangler::demangle(function) {
                *function = name;
            }
        }
        let locations = list_locations(&record);
        let bug = self.bugs.entry(Signature::new(&record)).or_insert_with_key(|signature| {
            record.fingerprint = signature.compute_fingerprint();
            let (log, signature) = (log.to_owned(), signature.clone());
            Bug { record, count: 0, log, signature, locations: BTreeSet::new() }
        });
        bug.count = bug.count.saturating_add(count);
        bug.locations.extend(locations);
    }

    /// The most frequent first. Reports that lack a stack or a scope join a bug that has it.
    pub fn into_bugs(self) -> Vec<Bug> {
        let mut groups: Vec<Bug> = self.bugs.into_values().collect();
        groups.sort_by_cached_key(|Bug { signature, .. }| {
            let frames = signature.stacks.iter().flatten();
            let scope_count = frames.filter(|frame| !frame.scope.is_empty()).count();
            (Reverse((signature.stacks.len(), scope_count)), signature.clone())
        });
        let mut bugs: Vec<Bug> = Vec::new();
        let mut index = SignatureIndex::default();
        for group in groups {
            let position = index.find_matches(&group.signature).next();
            if let Some(bug) = position.map(|position| &mut bugs[position]) {
                bug.count = bug.count.saturating_add(group.count);
                bug.locations.extend(group.locations);
            } else {
                index.push(group.signature.clone());
                bugs.push(group);
            }
        }
        bugs.sort_by_cached_key(|bug| (Reverse(bug.count), bug.record.fingerprint.clone()));
        bugs
    }
}

/// A list of signatures in which those that [match](Signature::matches) another are found quickly.
#[derive(Default)]
pub struct SignatureIndex {
    signatures: Vec<Signature>,
    positions_by_stack: HashMap<u64, Vec<usize>>,
}

impl SignatureIndex {
    pub fn push(&mut self, signature: Signature) {
        for key in hash_stacks(&signature) {
            self.positions_by_stack.entry(key).or_default().push(self.signatures.len());
        }
        self.signatures.push(signature);
    }

    /// The positions of the matches. One may repeat.
    pub fn find_matches(&self, signature: &Signature) -> impl Iterator<Item = usize> {
        let candidates = hash_stacks(signature).filter_map(|key| self.positions_by_stack.get(&key));
        candidates.flatten().copied().filter(|&it| self.signatures[it].matches(signature))
    }
}

/// Two signatures that match have one of these hashes in common.
fn hash_stacks(signature: &Signature) -> impl Iterator<Item = u64> {
    let hash_stack = |stack: &[SignatureFrame]| {
        let mut hasher = DefaultHasher::new();
        list_names(stack).for_each(|name| name.hash(&mut hasher));
        hasher.finish()
    };
    let hashes = signature.stacks.iter().map(move |stack| hash_stack(stack));
    hashes.chain(signature.stacks.is_empty().then_some(0))
}

/// The innermost user frame of each culprit stack, as text.
pub fn list_locations(record: &Record) -> Vec<String> {
    let frames = record.culprits().filter_map(|section| section.location());
    let mut locations: Vec<String> = frames.map(format_frame).collect();
    locations.dedup();
    locations
}

pub fn format_frame(frame: &Frame) -> String {
    let location = match (&frame.file, frame.line, &frame.module) {
        (Some(file), Some(line), _) => format!("{file}:{line}"),
        (Some(file), None, _) => file.clone(),
        (None, _, Some(module)) => format!("{module}+{:#x}", frame.offset),
        (None, _, None) => format!("{:#x}", frame.pc),
    };
    match &frame.function {
        Some(function) => format!("{location} in {function}"),
        None => location,
    }
}
