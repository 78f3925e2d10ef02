//! What thread mode tells the planner.
//!
//! Between two barriers a thread neither acquires nor releases, so all of its accesses there race
//! with the same others. One of them subsumes any that accesses no other bytes, and only reads if it
//! does.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::atomics::is_synchronizing;
use crate::access::{Access, find_used_lanes};
use crate::llvm::{Instruction, Opcode, Value};
use crate::plan::callees::Callees;
use crate::plan::{Limits, Policy, Rule};

/// The most bytes that are tested inline.
pub const MAX_INLINE_SIZE: u64 = 64;

/// The counters of coverage and profiling, which race on purpose.
const COUNTERS: [&str; 3] = ["__profc_", "__llvm_gcov", "__llvm_gcda"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Plain,
    /// It may access fewer bytes than its size, and so subsumes no other: a store of a vtable
    /// pointer, or a vector load of which only some lanes are used.
    Partial(Instruction),
}

pub struct ThreadPolicy<'a> {
    pub callees: &'a Callees,
    is_unshared: RefCell<FxHashMap<Value, bool>>,
    pub hoisted: FxHashSet<(Instruction, u32)>,
}

impl ThreadPolicy<'_> {
    pub fn new(callees: &Callees) -> ThreadPolicy<'_> {
        ThreadPolicy { callees, is_unshared: RefCell::default(), hoisted: FxHashSet::default() }
    }
}

/// Whether no access to `object` can race.
fn is_unshared(object: Value) -> bool {
    if let Some(variable) = object.as_variable() {
        let name = variable.name();
        return variable.is_read_only() || COUNTERS.iter().any(|prefix| name.starts_with(prefix));
    }
    match object.as_instruction() {
        Some(load) if load.opcode() == Opcode::Load => load.is_vtable_access(),
        Some(local) => local.opcode() == Opcode::Alloca && !object.may_be_captured(),
        None => object.is_byval_argument() && !object.may_be_captured(),
    }
}

pub fn updates_vtable(instruction: Instruction) -> bool {
    instruction.opcode() == Opcode::Store && instruction.is_vtable_access()
}

impl Policy for ThreadPolicy<'_> {
    type Class = Class;

    fn limits(&self) -> Limits {
        Limits { max_size: MAX_INLINE_SIZE as i64, reads_subsume_writes: false }
    }

    fn is_barrier(&self, instruction: Instruction) -> bool {
        self.callees.is_barrier(instruction)
    }

    fn classify_access(&self, access: &Access) -> Result<Class, Rule> {
        let (instruction, object) = (access.instruction, access.pointer().underlying_object());
        let mut cache = self.is_unshared.borrow_mut();
        if is_synchronizing(instruction) {
            Err(Rule::Checked)
        } else if self.hoisted.contains(&access.key()) {
            Err(Rule::Hoisted)
        } else if *cache.entry(object).or_insert_with(|| is_unshared(object)) {
            Err(Rule::Unshared)
        } else if updates_vtable(instruction) || find_used_lanes(instruction).is_some() {
            Ok(Class::Partial(instruction))
        } else {
            Ok(Class::Plain)
        }
    }
}
