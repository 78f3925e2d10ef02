//! Selects ranges that are recorded on entry to a loop, and so must be exactly what it accesses.
//!
//! That is known when the loop has no barrier and one exit, its trip count is known on entry, and the access
//! runs in every iteration. Adjacent accesses of a group form one element. Its range is contiguous if it
//! leaves no gap from one iteration to the next, and else strided, as down a matrix's column.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{AccessGroup, Dimension, GroupRules, LoopAnalysis, Nest, get_instructions};
use crate::access::Access;
use crate::llvm::{Analyses, Block, Instruction, Loop, Opcode, Scev};
use crate::plan::Policy;
use crate::plan::callees::Callees;

const MAX_STRIDED_COUNT: usize = 8;
/// Accesses with a smaller stride share cache lines, and are best checked as they happen.
const MIN_STRIDE: u64 = 256;
/// Keeps offsets far from overflowing.
const MAX_OFFSET: u64 = 1 << 20;

/// Accesses that together cover `start + bytes` in the first iteration.
pub struct ExactRange<'a> {
    pub start: Scev<'a>,
    pub bytes: Range<i64>,
    /// `None` for an invariant address.
    pub dimension: Option<Dimension<'a>>,
    /// The step, if it is constant and leaves no gap between iterations.
    pub contiguous_step: Option<i64>,
    pub accesses: Vec<Access>,
    /// The accesses are reads that a hoisted write covers, so they need no check.
    pub is_subsumed: bool,
}

struct ExactRules<'a, Class> {
    analyses: &'a Analyses,
    latch: Block,
    class: Class,
}

impl<Class: Eq> GroupRules<Class> for ExactRules<'_, Class> {
    /// Keeps the search linear.
    const MAX_GROUP_COUNT: usize = 32;

    fn accepts_access(&self, access: &Access, size: u64, class: Class) -> bool {
        let is_unconditional = self.analyses.dominates(access.instruction, self.latch.terminator());
        size <= MAX_OFFSET && class == self.class && is_unconditional
    }

    fn accepts_group(&self, dimensions: &[Dimension], hull: &Range<i64>) -> bool {
        dimensions.iter().all(|it| it.is_outermost)
            && (hull.end - hull.start) as u64 <= 2 * MAX_OFFSET
    }
}

impl<'a> LoopAnalysis<'a> {
    /// Analyzes the accesses of `class` in the innermost loop `of`, if every iteration runs to its end.
    pub fn find_exact_nest<P: Policy>(
        &self,
        policy: &P,
        callees: &Callees,
        class: P::Class,
        of: Loop<'a>,
    ) -> Option<Nest<'a, P::Class>> {
        let (analyses, latch) = (self.analyses, of.latch()?);
        let blocks: FxHashSet<Block> = of.blocks().into_iter().collect();
        let has_early_exit =
            |&it: &Block| it != latch && it.successors().any(|it| !blocks.contains(&it));
        let is_obstacle = |it: Instruction| {
            !it.always_continues()
                || it.opcode() == Opcode::Alloca
                || policy.is_barrier(it)
                || callees.is_unbounded_call(it)
        };
        (!blocks.iter().any(has_early_exit) && !get_instructions(of).any(is_obstacle))
            .then_some(())?;
        self.find_trip_count(of).filter(|it| it.is_invariant(analyses, of))?;
        self.analyze_nest(policy, &ExactRules { analyses, latch, class }, of)
    }
}

impl<'a, Class> Nest<'a, Class> {
    /// The ranges that are cheaper to record than their accesses.
    pub fn select_exact_ranges(&self, analyses: &Analyses) -> Vec<ExactRange<'a>> {
        let (mut selected, mut strided_count) = (Vec::<ExactRange>::new(), 0);
        for group in &self.groups {
            let step =
                group.dimensions.first().map_or(Some(0), |it| analyses.constant_value(it.step));
            let first_index = selected.len();
            // Writes come first, so that one which subsumes a read is selected if the read is.
            for mut range in [true, false].into_iter().flat_map(|it| join_members(group, it)) {
                let Range { start, end } = range.bytes;
                range.contiguous_step = step.filter(|it| it.unsigned_abs() <= (end - start) as u64);
                if range.contiguous_step.is_none() {
                    let is_short = step.is_some_and(|step| step.unsigned_abs() < MIN_STRIDE);
                    if is_short || strided_count == MAX_STRIDED_COUNT {
                        continue;
                    }
                    strided_count += 1;
                }
                let mut writes =
                    selected[first_index..].iter().filter(|it| it.accesses[0].is_write);
                range.is_subsumed = !range.accesses[0].is_write
                    && writes.any(|it| it.bytes.start <= start && end <= it.bytes.end);
                selected.push(range);
            }
        }
        selected
    }
}

/// The reads or the writes of `group`, joined where they are adjacent. Invariant addresses stay separate,
/// and so keep their own debug locations.
fn join_members<'a, Class>(group: &AccessGroup<'a, Class>, is_write: bool) -> Vec<ExactRange<'a>> {
    let mut members: Vec<_> = group.members.iter().filter(|it| it.1.is_write == is_write).collect();
    members.sort_by_key(|(bytes, _)| bytes.start);
    let (start, dimension) = (group.start, group.dimensions.first().copied());
    let mut ranges: Vec<ExactRange> = Vec::new();
    for (bytes, access) in members.into_iter().cloned() {
        let is_adjacent = |it: &&mut ExactRange| {
            it.bytes == bytes || dimension.is_some() && bytes.start <= it.bytes.end
        };
        if let Some(last) = ranges.last_mut().filter(is_adjacent) {
            last.bytes.end = last.bytes.end.max(bytes.end);
            last.accesses.push(access);
        } else {
            let (accesses, contiguous_step, is_subsumed) = (vec![access], None, false);
            ranges.push(ExactRange {
                start,
                bytes,
                dimension,
                contiguous_step,
                accesses,
                is_subsumed,
            });
        }
    }
    ranges
}
