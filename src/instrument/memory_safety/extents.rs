//! Looks up extents before loops and compares offsets with them. [`crate::plan::loops::indexed`] has the rule.

use prustsan_abi::entry;
use rustc_hash::FxHashMap;

use super::Emitter;
use crate::access::Access;
use crate::instrument::versioning::VersionedLoop;
use crate::llvm::IntPredicate::{EQ, UGE, ULT};
use crate::llvm::{Analyses, Builder, Instruction, Likelihood, Loop, Scev, Value};
use crate::plan::loops::indexed::{IndexedAccesses, MIN_LOOKUP_TRIP_COUNT, is_invariant_base};
use crate::plan::objects::Requirements;
use crate::plan::{Check, Site};
use crate::target::Tag;

/// How many bytes a lookup may scan for each iteration of the loop, and of its parent. It scans about 128
/// in a cycle.
const BUDGET_PER_ITERATION: u64 = 64;
const BUDGET_PER_PARENT_ITERATION: u64 = 1024;

/// A base whose extent is to be looked up on entry to its loop.
pub struct PreparedLookup {
    /// A `freeze` of the base, whose operand stays valid when other loops are copied.
    pub base: Instruction,
    accesses: Vec<Access>,
    trip_count: Value,
    /// The result of a lookup before the parent loop, which makes this one unnecessary unless it is zero.
    parent_length: Option<Value>,
}

/// The extent of a base, in the original of a versioned loop.
pub struct Extent {
    pub accesses: Vec<Access>,
    base: Instruction,
    length: Value,
    tag: Option<Tag>,
    /// The jump that enters the loop.
    entry: Instruction,
    /// For a size, the number of offsets at which that many bytes lie within the extent.
    limits: FxHashMap<u64, Value>,
}

/// The end of the preheader of a loop in which extents stay valid.
pub struct ParentEntry<'a> {
    parent: Loop<'a>,
    builder: Builder,
    trip_count: Value,
}

/// An extent that was looked up before the parent loop.
#[derive(Clone, Copy)]
pub struct ParentExtent {
    base: Value,
    length: Value,
}

impl ParentExtent {
    /// An `i1`: whether any of the `size` bytes at `pointer` is outside the extent.
    pub fn build_is_outside(self, builder: &Builder, pointer: Value, size: Value) -> Value {
        let offset = builder.build_distance(pointer, self.base);
        let starts_outside = builder.build_icmp(UGE, offset, self.length);
        let rest = builder.build_sub(self.length, offset);
        builder.build_or(starts_outside, builder.build_icmp(ULT, rest, size))
    }
}

impl Emitter {
    pub(super) fn find_parent_entry<'a>(
        self,
        analyses: &Analyses,
        indexed: &IndexedAccesses<'a>,
    ) -> Option<ParentEntry<'a>> {
        let (parent, count) = indexed.parent?;
        let end = analyses.make_preheader(parent)?.terminator();
        let trip_count = self.expand_trip_count(analyses, count, end);
        Some(ParentEntry { parent, builder: self.builder_before(end), trip_count })
    }

    fn expand_trip_count(self, analyses: &Analyses, count: Scev, end: Instruction) -> Value {
        let (count, builder) = (analyses.expand_scev(count, end), self.builder_before(end));
        builder.build_resize(builder.build_freeze(count), 64)
    }

    /// `None` unless `base` is invariant in the parent loop.
    pub(super) fn look_up_in_parent(
        self,
        entry: &ParentEntry,
        base: Value,
    ) -> Option<ParentExtent> {
        let ParentEntry { parent, ref builder, trip_count } = *entry;
        let base = is_invariant_base(base, parent).then(|| builder.build_freeze(base))?;
        let length = self.build_lookup(builder, base, trip_count, BUDGET_PER_PARENT_ITERATION);
        Some(ParentExtent { base, length })
    }

    /// Does the part of the work that needs the analyses. `end` is the terminator of the loop's preheader.
    pub(super) fn prepare_lookups(
        self,
        analyses: &Analyses,
        indexed: &IndexedAccesses,
        parent: Option<&ParentEntry>,
        end: Instruction,
    ) -> Vec<PreparedLookup> {
        let trip_count = self.expand_trip_count(analyses, indexed.count, end);
        let prepare = |(base, accesses): &(Value, Vec<Access>)| {
            let parent_length =
                parent.and_then(|it| Some(self.look_up_in_parent(it, *base)?.length));
            let base = self.builder_before(end).build_freeze(*base);
            let base = base.as_instruction().expect("`freeze` is not folded");
            PreparedLookup { base, accesses: accesses.clone(), trip_count, parent_length }
        };
        indexed.bases.iter().map(prepare).collect()
    }

    fn build_lookup(self, builder: &Builder, base: Value, count: Value, budget: u64) -> Value {
        let arguments = [base, builder.build_mul(count, budget)];
        builder.call_runtime_for(self.module.int_type(64), entry::FIND_EXTENT, &arguments)
    }

    /// The checked copy runs if the extent is unknown, or the loop too short to look it up.
    pub(super) fn emit_lookup(self, versions: &VersionedLoop, lookup: PreparedLookup) -> Extent {
        let PreparedLookup { base, accesses, trip_count, parent_length } = lookup;
        let (entry, builder) = (versions.entry, self.builder_before(versions.entry));
        let (head, mut next) = (entry.block(), entry);
        if let Some(length) = parent_length {
            next = builder.begin_if(builder.build_icmp(EQ, length, 0), Likelihood::Rare, entry);
        }
        let is_short = builder.build_icmp(ULT, trip_count, MIN_LOOKUP_TRIP_COUNT);
        versions.run_copy_if(&builder, is_short, next);
        let mut length =
            self.build_lookup(&builder, base.value(), trip_count, BUDGET_PER_ITERATION);
        versions.run_copy_if(&builder, builder.build_icmp(EQ, length, 0), next);
        builder.position_before(entry);
        let tag = match parent_length {
            Some(parent_length) => {
                length =
                    builder.build_phi(&[(parent_length, head), (length, next.block())]).value();
                // Another thread may have freed the block since the parent loop was entered.
                let probe = self.build_probe(&builder, base.value());
                versions.run_copy_if(&builder, probe.build_poison_test(&builder), entry);
                probe.tag
            }
            None => self.load_tag(&builder, base.value()),
        };
        Extent { accesses, base, length, tag, entry, limits: FxHashMap::default() }
    }

    /// Compares the hull of `check` with `extent` before `next`, and probes each of its `members` if that
    /// fails. In hwaddress mode, returns their base, which is untagged if the compare passes.
    pub(super) fn emit_extent_test(
        self,
        extent: &mut Extent,
        check: &Check,
        members: &[&Site<Requirements>],
        next: Instruction,
    ) -> Option<Value> {
        let size = (check.hull.end - check.hull.start) as u64;
        let limit = *extent.limits.entry(size).or_insert_with(|| {
            let operands = [extent.length, self.module.const_i64(size - 1)];
            let builder = self.builder_before(extent.entry);
            builder.build_intrinsic("llvm.usub.sat", &[extent.length.ty()], &operands)
        });
        let (builder, base, start) =
            (self.builder_before(next), members[0].base, extent.base.operand(0));
        let offset = builder.build_distance(base, start);
        let untagged =
            extent.tag.map(|tag| tag.untag_pointer(&self.builder_before(extent.entry), start));
        let is_outside =
            builder.build_icmp(UGE, builder.build_add(offset, check.hull.start as u64), limit);
        let head = next.block();
        let end = builder.begin_if(is_outside, Likelihood::Rare, next);
        let probe = self.build_probe(&builder, builder.build_offset(base, check.hull.start));
        builder.begin_if(probe.build_exact_test(&builder, size), Likelihood::Rare, end);
        self.emit_member_checks(&builder, members);
        builder.position_before(next);
        let chosen = builder.build_phi(&[(untagged?, head), (start, end.block())]);
        Some(builder.build_ptr_add(chosen.value(), offset))
    }
}
