//! Selects nests whose ranges are tested, not recorded, on entry.
//!
//! In a loop with no barrier, this thread leaves addressable memory addressable. The test is only a filter:
//! when it fails, a copy of the loop runs that checks every access. So a range may include addresses that
//! a condition or an exception would have skipped.
//!
//! Another thread may still free a range's allocation, so a nest that can run long polls its ranges.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{AccessGroup, Dimension, GroupRules, LoopAnalysis, Nest, get_instructions};
use crate::access::Access;
use crate::llvm::{Analyses, Block, Instruction, Loop, Opcode};
use crate::plan::objects::strip_offsets;
use crate::plan::{Policy, may_stop};

/// No larger loop is cloned, nor one with more instructions for each hoisted access.
const MAX_INSTRUCTION_COUNT: usize = 600;
const MAX_INSTRUCTIONS_PER_ACCESS: usize = 40;
/// An inner loop that may run longer, and has only invariant addresses, is a nest of its own.
const MAX_UNCOUNTED_ITERATIONS: u64 = 256;
/// With a larger step, testing the whole range costs more than checking each access.
pub const MAX_DENSE_STEP: u64 = 512;

struct CoveringRules<'a> {
    analyses: &'a Analyses,
    max_size: i64,
}

impl<Class> GroupRules<Class> for CoveringRules<'_> {
    /// More groups cost more on entry than a short loop saves.
    const MAX_GROUP_COUNT: usize = 16;

    fn accepts_access(&self, _: &Access, size: u64, _: Class) -> bool {
        size <= self.max_size as u64
    }

    fn accepts_group(&self, dimensions: &[Dimension], hull: &Range<i64>) -> bool {
        let mut steps = dimensions.iter().filter_map(|it| self.analyses.constant_value(it.step));
        let size = hull.end - hull.start;
        match dimensions {
            [] => size <= self.max_size,
            _ => {
                size as u64 <= MAX_DENSE_STEP && steps.any(|it| it.unsigned_abs() <= MAX_DENSE_STEP)
            }
        }
    }
}

impl<'a> LoopAnalysis<'a> {
    /// The nests to test on entry. None is inside another.
    pub fn find_covering_nests<P: Policy>(&self, policy: &P) -> Vec<Nest<'a, P::Class>> {
        if self.analyses.is_within_scev_budget() {
            self.select_nests(policy, None)
        } else {
            Vec::new()
        }
    }

    /// Prefers an outer loop to those inside it if it covers all that they do.
    fn select_nests<P: Policy>(
        &self,
        policy: &P,
        parent: Option<Loop<'a>>,
    ) -> Vec<Nest<'a, P::Class>> {
        let select = |&outermost: &Loop<'a>| {
            let inner = self.select_nests(policy, Some(outermost));
            let covers_inner = |outer: &Nest<P::Class>| {
                let covered: FxHashSet<_> = outer.accesses().map(Access::key).collect();
                inner.iter().flat_map(Nest::accesses).all(|access| covered.contains(&access.key()))
            };
            // An outer loop polls by the trip counts in its inner loops' groups, and has no extents.
            let has_count = |nest: &Nest<P::Class>| {
                nest.max_iterations.is_some_and(|count| count <= MAX_UNCOUNTED_ITERATIONS)
                    || nest.groups.iter().any(|group| !group.dimensions.is_empty())
            };
            let outer =
                inner.iter().all(has_count).then(|| self.analyze_covering(policy, outermost));
            outer.flatten().filter(covers_inner).map_or(inner, |outer| vec![outer])
        };
        self.get_children(parent).iter().flat_map(select).collect()
    }

    fn analyze_covering<P: Policy>(
        &self,
        policy: &P,
        outermost: Loop<'a>,
    ) -> Option<Nest<'a, P::Class>> {
        let size = get_instructions(outermost).take(MAX_INSTRUCTION_COUNT + 1).count();
        let blocks = outermost.blocks();
        let is_obstacle = |it| policy.is_barrier(it) || prevents_cloning(it, &blocks);
        let back_edges = outermost.latch()?.successors().filter(|&it| it == outermost.header());
        (size <= MAX_INSTRUCTION_COUNT && back_edges.count() == 1).then_some(())?;
        (!get_instructions(outermost).any(is_obstacle)).then_some(())?;
        let rules = CoveringRules { analyses: self.analyses, max_size: policy.limits().max_size };
        let mut nest = self.analyze_nest(policy, &rules, outermost)?;
        nest.indexed = self.find_indexed_accesses(policy, &nest);
        let indexed_count = nest.indexed.as_ref().map_or(0, |it| it.access_count());
        ((nest.accesses().count() + indexed_count) * MAX_INSTRUCTIONS_PER_ACCESS >= size)
            .then_some(nest)
    }
}

impl<Class> Nest<'_, Class> {
    /// A member of `group` that accesses the start of its range as soon as the nest is entered.
    pub fn find_first_access(
        &self,
        analyses: &Analyses,
        group: &AccessGroup<Class>,
    ) -> Option<Instruction> {
        let is_upward = |it: &Dimension| analyses.constant_value(it.step).is_some_and(|it| it > 0);
        let mut executed = self.outermost.header().instructions().take_while(|&it| !may_stop(it));
        let first =
            executed.find(|&it| group.members.iter().any(|(_, member)| member.instruction == it));
        first.filter(|_| group.dimensions.iter().all(is_upward))
    }
}

/// After cloning, a pointer that is live out of the loop is a phi, whose underlying object is unknown.
fn prevents_cloning(instruction: Instruction, blocks: &[Block]) -> bool {
    let has_known_object = || {
        let root = strip_offsets(instruction.value());
        root.is_constant()
            || root.as_call().is_some()
            || root.is_byval_argument()
            || root.has_opcode(Opcode::Alloca)
    };
    let is_outside = |it: Instruction| it.opcode() != Opcode::Phi && !blocks.contains(&it.block());
    instruction.opcode() == Opcode::Alloca
        || instruction.ty().is_pointer()
            && has_known_object()
            && instruction.user_instructions().any(is_outside)
}
