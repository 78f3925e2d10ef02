//! What identifies a bug in any build: no address, line number, directory or choice of inlining.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::hash::Hasher;

use serde::{Deserialize, Serialize};

use crate::function_name::split_function_name;
use crate::{Frame, Record, Section, base_name, frame};

/// Fewer would fold every misuse of one helper together; more would split one bug by its callers.
const FRAME_COUNT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub tool: String,
    pub kind: String,
    /// The innermost user frames of each culprit stack. Sorted, since either access of a race may
    /// come second.
    pub stacks: Vec<Vec<SignatureFrame>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SignatureFrame {
    /// The unqualified name or, without one, a line or an offset.
    pub function: String,
    /// The base name of the source file or, without a function, of the module.
    pub file: String,
    /// Namespaces and classes. Not in the fingerprint, because some builds do not record them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
}

impl Signature {
    pub fn new(record: &Record) -> Signature {
        let stacks = record.culprits().map(reduce_stack).filter(|stack| !stack.is_empty());
        let mut stacks: Vec<_> = stacks.collect();
        stacks.sort_by(|a, b| list_names(a).cmp(list_names(b)).then_with(|| a.cmp(b)));
        Signature { tool: record.tool.clone(), kind: record.kind.clone(), stacks }
    }

    pub fn compute_fingerprint(&self) -> String {
        let names = self.stacks.iter().flat_map(|stack| list_names(stack).chain([""]));
        let mut hasher = fnv::FnvHasher::default();
        for part in [&*self.tool, &self.kind].into_iter().chain(names) {
            hasher.write(part.as_bytes());
            hasher.write(b"\0");
        }
        format!("{:016x}", hasher.finish())
    }

    /// Whether both may describe one bug: they agree in every stack and scope that both have.
    pub fn matches(&self, other: &Signature) -> bool {
        if self.stacks.len() > other.stacks.len() {
            return other.matches(self);
        }
        let mut unmatched = Vec::from_iter(&other.stacks);
        (&self.tool, &self.kind) == (&other.tool, &other.kind)
            && self.stacks.is_empty() == other.stacks.is_empty()
            && self.stacks.iter().all(|stack| {
                let index = unmatched.iter().position(|other| is_same_stack(stack, other));
                index.map(|index| unmatched.remove(index)).is_some()
            })
    }
}

/// The parts of `stack` that every build records.
pub fn list_names(stack: &[SignatureFrame]) -> impl Iterator<Item = &str> {
    stack.iter().flat_map(|frame| [&*frame.function, &frame.file])
}

fn is_same_stack(first: &[SignatureFrame], second: &[SignatureFrame]) -> bool {
    let mut scopes = first.iter().zip(second).map(|(a, b)| (&a.scope, &b.scope));
    list_names(first).eq(list_names(second))
        && scopes.all(|(a, b)| a == b || a.is_empty() || b.is_empty())
}

fn reduce_stack(section: &Section) -> Vec<SignatureFrame> {
    let mut stack: Vec<SignatureFrame> = Vec::new();
    for frame in frame::get_user_frames(section.frames()).into_iter().map(SignatureFrame::new) {
        // The optimizer turns recursion into loops, and thunks into jumps.
        if stack.last().is_none_or(|it| (&it.function, &it.file) != (&frame.function, &frame.file))
        {
            stack.push(frame);
        }
        if stack.len() == FRAME_COUNT {
            break;
        }
    }
    stack
}

impl SignatureFrame {
    fn new(frame: &Frame) -> SignatureFrame {
        let (scope, function, path) = match (&frame.function, &frame.file, &frame.module) {
            (Some(name), file, _) => {
                let (scope, function) = split_function_name(name);
                (scope, function.into(), file.as_ref())
            }
            (None, Some(file), _) => {
                (String::new(), format!("line {}", frame.line.unwrap_or(0)), Some(file))
            }
            (None, None, module) => {
                (String::new(), format!("+{:#x}", frame.offset), module.as_ref())
            }
        };
        SignatureFrame { function, file: path.map_or("", |path| base_name(path)).into(), scope }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stack is a list of `function@file`, with lines and addresses that depend on `seed`.
    fn create_signature(kind: &str, stacks: &[&str], seed: u32) -> Signature {
        let parse_frame = |text: &str| {
            let (function, file) = text.split_once('@').unwrap();
            Frame {
                pc: seed as usize * 4096,
                function: Some(function.into()),
                file: (!file.is_empty()).then(|| file.into()),
                line: Some(seed),
                ..Frame::default()
            }
        };
        let parse_section = |stack: &&str| Section {
            stack: Some(stack.split(' ').map(parse_frame).collect()),
            culprit: true,
            ..Section::default()
        };
        let sections = stacks.iter().map(parse_section).collect();
        Signature::new(&Record { kind: kind.into(), sections, ..Record::default() })
    }

    fn compute_fingerprint(kind: &str, stacks: &[&str], seed: u32) -> String {
        create_signature(kind, stacks, seed).compute_fingerprint()
    }

    #[test]
    fn fingerprint_ignores_directories_addresses_and_recursion() {
        let moved = "A::copy(int)@/b/x.c A::copy(int)@/b/x.c main@/b/m.c __libc_start_main@start.c";
        assert_eq!(
            compute_fingerprint("overflow", &["memcpy@ copy@/a/x.c main@/a/m.c _start@"], 1),
            compute_fingerprint("overflow", &[moved], 2),
        );
    }

    #[test]
    fn fingerprint_ignores_order_of_racing_accesses() {
        assert_eq!(
            compute_fingerprint("data race", &["get@x.c", "put@x.c"], 1),
            compute_fingerprint("data race", &["put@x.c", "get@x.c"], 1),
        );
    }

    #[test]
    fn fingerprint_depends_on_kind_and_caller_of_standard_library() {
        let library = "a@/usr/include/a b@/usr/include/b c@/usr/include/c";
        let compute =
            |kind, caller| compute_fingerprint(kind, &[&format!("{library} {caller}@x.c")], 1);
        assert_ne!(compute("overflow", "get"), compute("overflow", "put"));
        assert_ne!(compute("overflow", "get"), compute("double-free", "get"));
    }

    #[test]
    fn missing_stack_or_scope_matches_but_different_one_does_not() {
        let race = create_signature("data race", &["A::get()@x.c", "put@x.c"], 1);
        for (stacks, expected) in [
            (&["put@x.c"][..], true),
            (&["get@x.c", "put@x.c"], true),
            (&["B::get()@x.c", "put@x.c"], false),
            (&["put@x.c", "put@x.c"], false),
            (&["clear@x.c"], false),
            (&[], false),
        ] {
            let other = create_signature("data race", stacks, 2);
            assert_eq!((race.matches(&other), other.matches(&race)), (expected, expected));
        }
    }
}
