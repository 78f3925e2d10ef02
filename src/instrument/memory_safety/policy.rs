//! What address and hwaddress mode tell the planner.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use super::extents::Extent;
use super::loops::Hoisted;
use crate::access::Access;
use crate::llvm::{Analyses, Instruction, Opcode, Value};
use crate::plan::callees::Callees;
use crate::plan::exposure::as_lifetime_marker;
use crate::plan::objects::{Locals, ModuleObjects, Objects, Requirements};
use crate::plan::{Limits, Policy, Rule};

/// What stays true of a function while its loops are copied.
pub struct FunctionContext<'a> {
    pub emitter: Emitter,
    pub callees: &'a Callees,
    pub objects: &'a ModuleObjects,
    pub locals: Locals,
}

pub struct MemoryPolicy<'a> {
    context: &'a FunctionContext<'a>,
    pub objects: Objects<'a>,
    pub hoisted: FxHashSet<(Instruction, u32)>,
    extent_indexes: FxHashMap<(Instruction, u32), usize>,
}

impl FunctionContext<'_> {
    pub fn make_policy<'a>(
        &'a self,
        analyses: &'a Analyses,
        hoisted: &[Hoisted],
        extents: &[Extent],
    ) -> MemoryPolicy<'a> {
        let objects = Objects { module: self.objects, locals: &self.locals, analyses };
        let extent_indexes = extents.iter().enumerate().flat_map(|(index, extent)| {
            extent.accesses.iter().map(move |access| (access.key(), index))
        });
        MemoryPolicy {
            extent_indexes: extent_indexes.collect(),
            context: self,
            objects,
            hoisted: hoisted.iter().map(|it| it.access.key()).collect(),
        }
    }
}

impl Policy for MemoryPolicy<'_> {
    type Class = Requirements;

    fn limits(&self) -> Limits {
        let Emitter { geometry, is_inline, .. } = self.context.emitter;
        let max_size = if is_inline { geometry.max_check_size() as i64 } else { 0 };
        Limits { max_size, reads_subsume_writes: true }
    }

    fn is_barrier(&self, instruction: Instruction) -> bool {
        // The end of a scope poisons nothing unless the local has a frame.
        let local =
            as_lifetime_marker(instruction).and_then(|(_, pointer)| pointer.as_instruction());
        let is_unpoisoned_local =
            local.is_some_and(|it| it.opcode() == Opcode::Alloca && !self.objects.is_exposed(it));
        let callees = self.context.callees;
        !is_unpoisoned_local && callees.is_barrier(instruction)
            || callees.is_unbounded_call(instruction)
    }

    fn checks_expire(&self) -> bool {
        true
    }

    fn classify_access(&self, access: &Access) -> Result<Requirements, Rule> {
        if self.hoisted.contains(&access.key()) {
            return Err(Rule::Hoisted);
        }
        let required = self.objects.get_requirements(access)?;
        Ok(match self.extent_indexes.get(&access.key()) {
            Some(&index) => Requirements { addressability: false, extent: Some(index), ..required },
            None => required,
        })
    }

    fn canonicalize(&self, base: Value) -> Value {
        self.context.locals.variables.canonicalize(self.objects.analyses, base)
    }

    fn get_rule(&self, required: Requirements) -> Option<Rule> {
        let rule = if required.extent.is_some() { Rule::Extent } else { Rule::BoundsOnly };
        (!required.addressability).then_some(rule)
    }
}
