//! The loop analysis of every mode. It groups a nest's accesses by their affine addresses.
//!
//! If an address is `start + step * i` and the loop's back edge is taken at most `count` times, all of its
//! values lie in one range that can be computed on entry; likewise for nested loops, and for an invariant
//! address. A mode that only tests such a range may overestimate it: see [`covering`]. A mode that records
//! it may not: see [`exact`].

pub mod covering;
pub mod exact;
pub mod indexed;
mod trip_count;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use trip_count::TripCount;

use super::{Policy, find_reachable_blocks};
use crate::access::{Access, find_accesses};
use crate::llvm::{Analyses, Block, Instruction, Loop, Opcode, Scev};

/// Hoisting does not pay for a loop whose back edge is always taken fewer times than this.
const MIN_TRIP_COUNT: u64 = 3;
const MAX_NEST_DEPTH: usize = 3;

/// One loop's term in an affine address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension<'a> {
    pub step: Scev<'a>,
    /// How often the back edge is taken, at most.
    pub count: Scev<'a>,
    /// The accesses come after the exit, so the last iteration does not reach them.
    pub skips_last: bool,
    pub is_outermost: bool,
}

/// Accesses at constant offsets from `start + Σ step * i`, for the iteration `i` of each dimension.
pub struct AccessGroup<'a, Class> {
    pub start: Scev<'a>,
    /// Innermost first. Empty for an invariant address.
    pub dimensions: Vec<Dimension<'a>>,
    pub class: Class,
    /// Each access with the offsets of its bytes.
    pub members: Vec<(Range<i64>, Access)>,
    /// The smallest range that contains the offsets of all members.
    pub hull: Range<i64>,
}

/// A loop, with those inside it, whose access groups can be checked on entry.
pub struct Nest<'a, Class> {
    pub outermost: Loop<'a>,
    pub groups: Vec<AccessGroup<'a, Class>>,
    /// The trip counts are valid only if these are all zero.
    pub guards: Vec<Scev<'a>>,
    /// An upper bound on the iterations of all its loops, if one is known at compile time.
    pub max_iterations: Option<u64>,
    /// The nest is one loop, and its trip count is that of the exit from its latch.
    pub is_counted_at_latch: bool,
    pub indexed: Option<indexed::IndexedAccesses<'a>>,
}

impl<Class> Nest<'_, Class> {
    fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.groups.iter().flat_map(|group| &group.members).map(|(_, access)| access)
    }
}

/// Which accesses a nest's groups may have.
trait GroupRules<Class> {
    const MAX_GROUP_COUNT: usize;

    /// Called before the address of `access` is analyzed.
    fn accepts_access(&self, access: &Access, size: u64, class: Class) -> bool;

    /// `hull` includes the access to be added.
    fn accepts_group(&self, dimensions: &[Dimension], hull: &Range<i64>) -> bool;
}

pub struct LoopAnalysis<'a> {
    analyses: &'a Analyses,
    /// In reverse postorder of their headers.
    loops: Vec<Loop<'a>>,
    children: FxHashMap<Option<Loop<'a>>, Vec<Loop<'a>>>,
}

impl<'a> LoopAnalysis<'a> {
    pub fn new(analyses: &'a Analyses) -> LoopAnalysis<'a> {
        let find_loop = |block| analyses.innermost_loop(block).filter(|it| it.header() == block);
        let blocks = find_reachable_blocks(analyses.function);
        let loops: Vec<Loop> = blocks.into_iter().filter_map(find_loop).collect();
        let mut children: FxHashMap<_, Vec<_>> = FxHashMap::default();
        loops.iter().for_each(|&it| children.entry(it.parent()).or_default().push(it));
        LoopAnalysis { analyses, loops, children }
    }

    fn get_children(&self, parent: Option<Loop<'a>>) -> &[Loop<'a>] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }

    pub fn innermost_loops(&self) -> impl Iterator<Item = Loop<'a>> {
        self.loops.iter().copied().filter(|&it| self.get_children(Some(it)).is_empty())
    }

    /// Groups the accesses of `outermost`, which has no barrier, unless it is too short or cannot be cloned.
    fn analyze_nest<P: Policy>(
        &self,
        policy: &P,
        rules: &impl GroupRules<P::Class>,
        outermost: Loop<'a>,
    ) -> Option<Nest<'a, P::Class>> {
        let trip_count = outermost.can_clone().then(|| self.find_trip_count(outermost))?;
        let max_count = trip_count.and_then(|it| it.constant_maximum(self.analyses));
        max_count.is_none_or(|count| count >= MIN_TRIP_COUNT).then_some(())?;
        let max_iterations = self.count_iterations(outermost);
        let is_counted_at_latch = self.get_children(Some(outermost)).is_empty()
            && trip_count.map(|it| it.exiting) == outermost.latch();
        let (groups, guards, indexed) = Default::default();
        let mut nest =
            Nest { outermost, groups, guards, max_iterations, is_counted_at_latch, indexed };
        let mut trip_counts = FxHashMap::from_iter([(outermost, trip_count)]);
        for access in
            get_instructions(outermost).flat_map(|it| find_accesses(self.analyses.module, it))
        {
            if let Some(size) = access.fixed_size()
                && let Ok(class) = policy.classify_access(&access)
                && rules.accepts_access(&access, size, class)
                && let Some((group, guards)) =
                    self.analyze_address(outermost, access, class, &mut trip_counts)
                && self.add_group(&mut nest.groups, group, rules)
            {
                let new_guards: Vec<_> =
                    guards.into_iter().filter(|it| !nest.guards.contains(it)).collect();
                nest.guards.extend(new_guards);
            }
        }
        Some(nest)
    }

    /// Returns a group of one access, if its address is affine, and the guards of its trip counts.
    fn analyze_address<Class>(
        &self,
        outermost: Loop<'a>,
        access: Access,
        class: Class,
        trip_counts: &mut FxHashMap<Loop<'a>, Option<TripCount<'a>>>,
    ) -> Option<(AccessGroup<'a, Class>, Vec<Scev<'a>>)> {
        let (analyses, block) = (self.analyses, access.instruction.block());
        let mut start = analyses.get_scev(access.pointer());
        let (mut dimensions, mut guards) = (Vec::new(), Vec::new());
        while !analyses.is_invariant(start, outermost) {
            let recurrence = start.as_recurrence().filter(|_| dimensions.len() < MAX_NEST_DEPTH)?;
            let (step, of) = (recurrence.step, recurrence.of);
            let trips = (*trip_counts.entry(of).or_insert_with(|| self.find_trip_count(of)))?;
            let is_invariant =
                analyses.is_invariant(step, outermost) && trips.is_invariant(analyses, outermost);
            (is_invariant && self.has_invariant_entry(of, outermost)).then_some(())?;
            let skips_last = block != trips.exiting
                && of.blocks().contains(&block)
                && analyses.dominates(trips.exiting.terminator(), access.instruction);
            let is_outermost = of == outermost;
            dimensions.push(Dimension { step, count: trips.count, skips_last, is_outermost });
            guards.extend(trips.guard);
            start = recurrence.start;
        }
        let hull = 0..access.fixed_size()? as i64;
        let members = vec![(hull.clone(), access)];
        Some((AccessGroup { start, dimensions, class, members, hull }, guards))
    }

    /// Merges `new`, which has one member, into one of `groups` or appends it. False if neither is allowed.
    fn add_group<Class: Eq, Rules: GroupRules<Class>>(
        &self,
        groups: &mut Vec<AccessGroup<'a, Class>>,
        new: AccessGroup<'a, Class>,
        rules: &Rules,
    ) -> bool {
        let try_merge = |group: &mut AccessGroup<'a, Class>| {
            (group.class == new.class && group.dimensions == new.dimensions).then_some(())?;
            let offset =
                self.analyses.constant_value(self.analyses.subtract(new.start, group.start)?)?;
            let bytes = offset..offset.checked_add(new.hull.end)?;
            let hull = group.hull.start.min(bytes.start)..group.hull.end.max(bytes.end);
            hull.end
                .checked_sub(hull.start)
                .filter(|_| rules.accepts_group(&new.dimensions, &hull))?;
            group.hull = hull;
            group.members.push((bytes, new.members[0].1));
            Some(())
        };
        if groups.iter_mut().find_map(try_merge).is_some() {
            return true;
        }
        let is_accepted = groups.len() < Rules::MAX_GROUP_COUNT
            && rules.accepts_group(&new.dimensions, &new.hull);
        groups.extend(is_accepted.then_some(new));
        is_accepted
    }

    /// A compile-time upper bound on the iterations of the loop `of` and those inside it.
    fn count_iterations(&self, of: Loop<'a>) -> Option<u64> {
        let own = self.find_trip_count(of)?.constant_maximum(self.analyses)? + 1;
        let mut children = self.get_children(Some(of)).iter();
        let inner = children.try_fold(1u64, |sum, &it| sum.checked_add(self.count_iterations(it)?));
        own.checked_mul(inner?)
    }

    /// Whether `inner` is entered either in every iteration of `outer` or in none. Testing the range of a
    /// loop that seldom runs could cost far more than the whole nest.
    fn has_invariant_entry(&self, inner: Loop, outer: Loop) -> bool {
        let (analyses, blocks) = (self.analyses, outer.blocks());
        let Some(latch) = outer.latch() else { return false };
        let mut block = inner.header();
        while blocks.contains(&block) && !analyses.block_dominates(block, latch) {
            block = analyses.immediate_dominator(block).expect("the entry block is in no loop");
            let condition = block.terminator().operand(0).as_instruction();
            if condition.is_some_and(|it| blocks.contains(&it.block())) {
                return false;
            }
        }
        true
    }

    /// The trip count by one exit of the loop `of`, if all other exits abort or unwind. A search mostly
    /// ends within a few iterations, which cost less than testing all that it could read.
    fn find_trip_count(&self, of: Loop<'a>) -> Option<TripCount<'a>> {
        let blocks = of.blocks();
        let block_set: FxHashSet<Block> = blocks.iter().copied().collect();
        let find_exits = |block: Block| block.successors().filter(|it| !block_set.contains(it));
        let exiting: Vec<Block> =
            blocks.into_iter().filter(|&it| find_exits(it).next().is_some()).collect();
        let mut candidates = exiting.iter().rev().filter(|it| it.terminator().is_branch());
        let trips = candidates.find_map(|&block| TripCount::find(self.analyses, of, block))?;
        let is_failure = |exit: Block| {
            exit.terminator().opcode() == Opcode::Unreachable
                || exit.instructions().any(|it| it.opcode() == Opcode::LandingPad)
        };
        exiting
            .iter()
            .all(|&it| it == trips.exiting || find_exits(it).all(is_failure))
            .then_some(trips)
    }
}

fn get_instructions(of: Loop) -> impl Iterator<Item = Instruction> + use<> {
    of.blocks().into_iter().flat_map(Block::instructions)
}
