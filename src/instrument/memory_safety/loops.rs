//! Tests each nest's ranges on entry, and makes the checked copy that runs if one fails.

use prustsan_abi::shadow::MAX_EXTENT;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::extents::{Extent, ParentEntry, ParentExtent, PreparedLookup};
use super::polling::{Countdown, MAX_INNER_ITERATIONS, Polling, STRIP_LENGTH};
use crate::access::Access;
use crate::instrument::versioning::VersionedLoop;
use crate::llvm::IntPredicate::{EQ, NE, SLT, UGT};
use crate::llvm::{Analyses, Block, Builder, Instruction, Likelihood, Scev, Value};
use crate::plan::loops::covering::MAX_DENSE_STEP;
use crate::plan::loops::{AccessGroup, Dimension, Nest};
use crate::plan::objects::{Requirements, strip_offsets};

/// Counts and steps up to these cannot overflow a range's length.
const MAX_TRIP_COUNT: u64 = (1 << 31) - 1;
const MAX_STRIDE: u64 = 1 << 28;

/// An access that a hoisted range test covers.
pub struct Hoisted {
    pub access: Access,
    /// What to add to its pointer to untag it.
    pub untagging: Option<Value>,
}

/// The range of an access group, as IR values.
struct ExpandedRange {
    start: Value,
    length: Value,
    required: Requirements,
    accesses: Vec<Access>,
    /// Shows that `start` is a valid pointer, unless the program is about to fault on it.
    first_access: Option<Instruction>,
    /// Spares a long range the runtime's scan, as for the rows of a sparse matrix.
    extent: Option<ParentExtent>,
}

/// A nest whose expressions have been expanded, so that it no longer needs the analyses.
pub struct PreparedNest {
    blocks: Vec<Block>,
    /// Reasons to run the checked copy without looking at any shadow.
    bailouts: Vec<Value>,
    ranges: Vec<ExpandedRange>,
    lookups: Vec<PreparedLookup>,
    polling: Option<Polling>,
}

/// Expands expressions at the end of a preheader.
struct RangeExpander<'a> {
    emitter: Emitter,
    analyses: &'a Analyses,
    builder: Builder,
    end: Instruction,
    bailouts: Vec<Value>,
    iterations: FxHashMap<(Scev<'a>, bool), Value>,
}

impl<'a> RangeExpander<'a> {
    /// The scev may be poison if the program would never have used it.
    fn expand_frozen(&self, scev: Scev) -> Value {
        let value = self.analyses.expand_scev(scev, self.end);
        if value.as_unsigned().is_some() { value } else { self.builder.build_freeze(value) }
    }

    fn bail_out_above(&mut self, value: Value, limit: Value) {
        self.bailouts.push(self.builder.build_icmp(UGT, value, limit));
    }

    /// The number of a dimension's last iteration.
    fn build_last_iteration(&mut self, dimension: &Dimension<'a>) -> Value {
        let key = (dimension.count, dimension.skips_last);
        if let Some(&known) = self.iterations.get(&key) {
            return known;
        }
        let module = self.builder.module;
        let count = self.builder.build_resize(self.expand_frozen(dimension.count), 64);
        let last = self.builder.build_sub(count, u64::from(dimension.skips_last));
        self.bail_out_above(last, module.const_i64(MAX_TRIP_COUNT));
        self.iterations.insert(key, last);
        last
    }

    /// How the nest is polled, unless it ends within one strip or tests no shadow.
    fn plan_polling(
        &mut self,
        nest: &Nest<'a, Requirements>,
        ranges: &[ExpandedRange],
        lookups: &[PreparedLookup],
    ) -> Option<Polling> {
        let starts = ranges.iter().filter(|it| it.required.addressability).map(|it| it.start);
        let pointers: Vec<Value> = starts.chain(lookups.iter().map(|it| it.base.value())).collect();
        if pointers.is_empty() || nest.max_iterations.is_some_and(|it| it <= STRIP_LENGTH) {
            return None;
        }
        let mut dimensions = nest.groups.iter().flat_map(|range| &range.dimensions);
        let countdown = match dimensions.next().filter(|_| nest.is_counted_at_latch) {
            Some(dimension) => {
                Countdown::ReplacesExitTest { count: self.build_last_iteration(dimension) }
            }
            None => Countdown::OnBackEdge { weight: self.count_inner_iterations(nest) },
        };
        let (header, latch) = (nest.outermost.header(), nest.outermost.latch()?);
        Some(Polling { header, latch, countdown, pointers })
    }

    /// About how many iterations the inner loops run for each of the outermost one. At least 1.
    fn count_inner_iterations(&mut self, nest: &Nest<'a, Requirements>) -> Value {
        let module = self.builder.module;
        let (mut total, mut counted) = (module.const_i64(1), Vec::new());
        for range in &nest.groups {
            let inner = range.dimensions.iter().filter(|it| !it.is_outermost);
            let lasts: Vec<Value> = inner.map(|it| self.build_last_iteration(it)).collect();
            if !lasts.is_empty() && !counted.contains(&lasts) {
                let builder = &self.builder;
                let counts = lasts.iter().map(|&last| builder.build_add(last, 1));
                let product =
                    counts.fold(module.const_i64(1), |all, it| builder.build_mul(all, it));
                total = builder.build_add(total, product);
                counted.push(lasts);
            }
        }
        self.bail_out_above(total, module.const_i64(MAX_INNER_ITERATIONS));
        total
    }

    fn expand_range(
        &mut self,
        nest: &Nest<'a, Requirements>,
        range: &AccessGroup<'a, Requirements>,
        parent: Option<&ParentEntry>,
    ) -> ExpandedRange {
        let module = self.builder.module;
        let mut start =
            self.builder.build_offset(self.expand_frozen(range.start), range.hull.start);
        let mut length = module.const_i64((range.hull.end - range.hull.start) as u64);
        let mut budget = module.const_i64(2 * MAX_DENSE_STEP);
        for dimension in &range.dimensions {
            let last = self.build_last_iteration(dimension);
            let builder = &self.builder;
            let step = builder.build_int_cast(self.expand_frozen(dimension.step), 64, true);
            let is_downward = builder.build_icmp(SLT, step, 0);
            let stride = builder.build_select(is_downward, builder.build_neg(step), step);
            let extent = builder.build_mul(stride, last);
            let back = builder.build_select(is_downward, extent, module.const_i64(0));
            start = builder.build_ptr_add(start, builder.build_neg(back));
            length = builder.build_add(length, extent);
            if range.dimensions.len() > 1 {
                budget = builder.build_mul(budget, builder.build_add(last, 1));
            }
            self.bail_out_above(stride, module.const_i64(MAX_STRIDE));
        }
        if range.dimensions.len() > 1 {
            self.bail_out_above(length, budget);
        }
        if let Some(object) = range.class.bounds {
            let is_outside =
                self.emitter.build_is_out_of_bounds(&self.builder, &object, start, length);
            self.bailouts.push(is_outside);
        }
        let accesses = range.members.iter().map(|&(_, access)| access).collect();
        let first_access = nest.find_first_access(self.analyses, range);
        let may_be_long = range.class.addressability && !range.dimensions.is_empty();
        let base = strip_offsets(range.members[0].1.pointer());
        let extent =
            parent.filter(|_| may_be_long).and_then(|it| self.emitter.look_up_in_parent(it, base));
        ExpandedRange { start, length, required: range.class, accesses, first_access, extent }
    }
}

impl Emitter {
    /// Does the part of the work that needs the analyses, and keeps them valid.
    pub(super) fn prepare_nests<'a>(
        self,
        analyses: &'a Analyses,
        nests: &[Nest<'a, Requirements>],
    ) -> Vec<PreparedNest> {
        let compute = |nest: &Nest<'a, Requirements>| {
            let preheader = analyses.make_preheader(nest.outermost)?;
            let end = preheader.terminator();
            let (emitter, builder) = (self, self.builder_before(end));
            let (bailouts, iterations) = Default::default();
            let mut expander =
                RangeExpander { emitter, analyses, builder, end, bailouts, iterations };
            for &guard in &nest.guards {
                let is_inexact = expander.builder.build_icmp(NE, expander.expand_frozen(guard), 0);
                expander.bailouts.push(is_inexact);
            }
            let parent = nest.indexed.as_ref().and_then(|it| self.find_parent_entry(analyses, it));
            let ranges: Vec<_> = nest
                .groups
                .iter()
                .map(|it| expander.expand_range(nest, it, parent.as_ref()))
                .collect();
            let lookups = nest
                .indexed
                .as_ref()
                .map_or(Vec::new(), |it| self.prepare_lookups(analyses, it, parent.as_ref(), end));
            let polling = expander.plan_polling(nest, &ranges, &lookups);
            let blocks = nest.outermost.blocks();
            Some(PreparedNest { blocks, bailouts: expander.bailouts, ranges, lookups, polling })
        };
        let prepared = nests.iter().filter_map(compute).collect();
        // Only now, because one nest's expressions may use the values of another.
        nests.iter().for_each(|nest| analyses.form_lcssa(nest.outermost));
        prepared
    }

    /// Leaves the original loop to run when every test passes. Appends its extents to `extents`.
    pub(super) fn version_nest(
        self,
        nest: PreparedNest,
        extents: &mut Vec<Extent>,
    ) -> Vec<Hoisted> {
        let versions = VersionedLoop::new(self.module, &nest.blocks, &nest.bailouts);
        extents.extend(nest.lookups.into_iter().map(|it| self.emit_lookup(&versions, it)));
        let (entry, builder) = (versions.entry, self.builder_before(versions.entry));
        let bail_out_if = |condition, next| versions.run_copy_if(&builder, condition, next);
        let mut hoisted = Vec::new();
        for ExpandedRange { start, length, required, accesses, first_access, extent } in nest.ranges
        {
            let probe = required.addressability.then(|| match first_access {
                Some(access) => {
                    builder.copy_debug_location(access);
                    self.build_probe(&builder, start)
                }
                None => self.build_speculative_probe(&builder, start),
            });
            match (probe, length.as_unsigned()) {
                (None, _) => {}
                (Some(probe), Some(size)) if size <= self.geometry.max_check_size() => {
                    bail_out_if(probe.build_exact_test(&builder, size), entry);
                }
                (Some(probe), _) => {
                    let shortfall = builder.build_resize(probe.build_shortfall(&builder), 64);
                    let is_long =
                        builder.build_icmp(UGT, builder.build_add(shortfall, length), MAX_EXTENT);
                    let mut next = builder.begin_if(is_long, Likelihood::Rare, entry);
                    if let Some(extent) = extent {
                        let is_outside = extent.build_is_outside(&builder, start, length);
                        let needs_scan =
                            builder.build_or(is_outside, probe.build_poison_test(&builder));
                        next = builder.begin_if(needs_scan, Likelihood::Rare, next);
                    }
                    let is_clear = self.build_is_clear(&builder, start, length);
                    bail_out_if(builder.build_icmp(EQ, is_clear, 0), next);
                    builder.position_before(entry);
                }
            }
            let untagging =
                probe.and_then(|probe| probe.tag).map(|tag| builder.build_neg(tag.bits));
            hoisted.extend(accesses.into_iter().map(|access| Hoisted { access, untagging }));
        }
        if let Some(polling) = nest.polling {
            self.emit_polling(&versions, polling);
        }
        hoisted
    }
}
