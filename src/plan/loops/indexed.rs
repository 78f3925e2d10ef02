//! Selects accesses whose offsets are compared with the *extent* of a loop-invariant base: the number of
//! consecutive addressable bytes from it, which the runtime looks up before the loop.
//!
//! In a loop with no barrier, this thread leaves those bytes addressable. The compare uses the offset that
//! the access really has, so nothing is assumed of the index, and it is only a filter: an access outside
//! the extent gets its usual check. The bytes lie in one block, so a free by another thread is noticed by
//! polling the base, as for a range (see [`super::covering`]).

use super::{LoopAnalysis, Nest, get_instructions};
use crate::access::{Access, find_accesses};
use crate::llvm::{Loop, Opcode, Scev, Value};
use crate::plan::Policy;
use crate::plan::objects::strip_offsets;

/// A lookup does not pay for a loop whose back edge is taken fewer times than this.
pub const MIN_LOOKUP_TRIP_COUNT: u64 = 15;
/// Each base takes a register for its extent.
const MAX_BASE_COUNT: usize = 4;
/// If a lookup fails, the loop's checked copy runs, which also checks its affine accesses.
const MAX_AFFINE_PER_INDEXED: usize = 2;
/// No larger parent loop is searched for barriers. It keeps planning linear.
const MAX_PARENT_INSTRUCTION_COUNT: usize = 1000;

/// The accesses of an innermost loop that are at variable offsets, not affine ones, from invariant bases.
pub struct IndexedAccesses<'a> {
    pub bases: Vec<(Value, Vec<Access>)>,
    /// The loop's trip count. It only limits the cost of a lookup, so it needs no guard.
    pub count: Scev<'a>,
    /// The enclosing loop with its trip count, if an extent stays valid throughout it.
    pub parent: Option<(Loop<'a>, Scev<'a>)>,
}

impl IndexedAccesses<'_> {
    pub fn access_count(&self) -> usize {
        self.bases.iter().map(|(_, accesses)| accesses.len()).sum()
    }
}

impl<'a> LoopAnalysis<'a> {
    /// `nest` has no barrier.
    pub(super) fn find_indexed_accesses<P: Policy>(
        &self,
        policy: &P,
        nest: &Nest<'a, P::Class>,
    ) -> Option<IndexedAccesses<'a>> {
        let (analyses, of) = (self.analyses, nest.outermost);
        self.get_children(Some(of)).is_empty().then_some(())?;
        let count = self.find_long_trip_count(of)?;
        let accesses = get_instructions(of).flat_map(|it| find_accesses(analyses.module, it));
        let mut bases: Vec<(Value, Vec<Access>)> = Vec::new();
        for access in accesses.filter(is_scalar) {
            let (base, address) =
                (strip_offsets(access.pointer()), analyses.get_scev(access.pointer()));
            let is_indexed = access
                .fixed_size()
                .is_some_and(|it| it <= policy.limits().max_size as u64)
                && policy.classify_access(&access).is_ok_and(|it| policy.get_rule(it).is_none())
                && !analyses.is_invariant(address, of)
                && address.as_recurrence().is_none()
                && is_invariant_base(base, of);
            match bases.iter_mut().find(|it| it.0 == base) {
                _ if !is_indexed => {}
                Some((_, accesses)) => accesses.push(access),
                None => bases.push((base, vec![access])),
            }
        }
        // The lookup for an access that seldom runs could cost more than its checks.
        let latch = of.latch()?;
        let always_runs = |it: &Access| analyses.block_dominates(it.instruction.block(), latch);
        bases.retain(|(_, accesses)| accesses.iter().any(always_runs));
        bases.truncate(MAX_BASE_COUNT);
        (!bases.is_empty()).then_some(())?;

        let parent = of.parent().and_then(|parent| {
            let is_invariant = bases.iter().all(|&(base, _)| is_invariant_base(base, parent));
            let is_obstacle =
                |(index, it)| index == MAX_PARENT_INSTRUCTION_COUNT || policy.is_barrier(it);
            (is_invariant && !get_instructions(parent).enumerate().any(is_obstacle))
                .then_some(())?;
            Some((parent, self.find_long_trip_count(parent)?))
        });
        let indexed = IndexedAccesses { bases, count, parent };
        (nest.accesses().count() <= MAX_AFFINE_PER_INDEXED * indexed.access_count())
            .then_some(())?;
        Some(indexed)
    }

    /// The trip count of the loop `of`, unless it is always too low for a lookup.
    fn find_long_trip_count(&self, of: Loop<'a>) -> Option<Scev<'a>> {
        let trips = self.find_trip_count(of)?;
        let maximum = trips.constant_maximum(self.analyses);
        maximum.is_none_or(|it| it >= MIN_LOOKUP_TRIP_COUNT).then_some(trips.count)
    }
}

fn is_scalar(access: &Access) -> bool {
    matches!(access.instruction.opcode(), Opcode::Load | Opcode::Store)
}

/// Whether `base`, which the loop `of` uses, is available on entry to it and may point to an object.
pub fn is_invariant_base(base: Value, of: Loop) -> bool {
    match base.as_instruction() {
        Some(definition) => !of.blocks().contains(&definition.block()),
        None => base.is_argument() || base.as_variable().is_some(),
    }
}
