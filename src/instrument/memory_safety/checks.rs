//! Emits a plan's tests. Each is a filter whose cold path checks the real accesses exactly.

use prustsan_abi::entry;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::extents::Extent;
use super::filter::Filter;
use super::mem_intrinsics::ReplacedIntrinsics;
use super::shadow::Probe;
use super::tag_lookups::TagLookup;
use crate::access::ByteRange;
use crate::llvm::{Block, Builder, Instruction, Likelihood, Value};
use crate::plan::objects::Requirements;
use crate::plan::{Check, Plan, Site};
use crate::target::Tag;

/// What a check computes before its first member.
#[derive(Clone, Copy)]
struct Test {
    probe: Option<Probe>,
    /// In hwaddress mode, for a test that makes its own probe.
    untagged_base: Option<Value>,
    /// The tag is that of another pointer.
    is_guess: bool,
    /// The conditions for the two cold paths.
    is_outside: Option<Value>,
    is_rejected: Option<Value>,
    /// The size for the exact test that precedes the runtime call.
    second_stage: Option<u64>,
    /// A placeholder that separates this test from the next, until its branches are built.
    end: Instruction,
}

impl Emitter {
    pub(super) fn emit_checks(
        self,
        plan: &Plan<Requirements>,
        lookups: &[Option<TagLookup>],
        filters: &[Filter],
        copies: &ReplacedIntrinsics,
        extents: &mut [Extent],
    ) {
        let tags = self.load_tags(lookups);
        // All conditions come first, since later checks share earlier probes. Branches are then
        // made backwards, because splitting a block costs as much as the part that follows.
        let mut tests: Vec<Test> = Vec::with_capacity(plan.checks.len());
        for (index, check) in plan.checks.iter().enumerate() {
            let first = &plan.sites[check.members[0]];
            let lookup = lookups.get(index).copied().flatten();
            let lookup = lookup.filter(|_| filters[index] != Filter::None);
            let tag = lookup.map(|lookup| (lookup.origin, tags[&lookup]));
            tests.push(self.build_test(
                first,
                check,
                tag,
                filters[index],
                tests.get(check.probe_owner),
            ));
        }
        for (check, test) in plan.checks.iter().zip(&mut tests).rev() {
            let members: Vec<_> = check.members.iter().map(|&member| &plan.sites[member]).collect();
            self.branch_to_cold_paths(&members, test);
            if let Some(index) = members[0].class.extent {
                test.untagged_base =
                    self.emit_extent_test(&mut extents[index], check, &members, test.end);
            }
            if members[0].class.addressability && test.probe.is_none() {
                self.emit_member_checks(&self.builder_before(test.end), &members);
            }
            test.end.erase();
            if let Some(probe) = test.probe.filter(|_| !self.settings.optimize) {
                self.emit_unoptimized_tests(&members, probe, check.anchor);
            }
        }
        for &(access, required) in plan.irregular.iter().rev() {
            self.check_irregular(&access, required, copies.is_replaced(access.instruction));
        }
        let members = (0..).zip(&plan.checks);
        let members = members.flat_map(|(index, it)| it.members.iter().map(move |&it| (it, index)));
        for (site, check) in members.chain(plan.repeats.iter().copied()) {
            if let Some(base) = tests[plan.checks[check].probe_owner].untagged_base {
                let site = &plan.sites[site];
                self.untag_operand(&site.access, |builder| builder.build_offset(base, site.offset));
            }
        }
    }

    fn load_tags(self, lookups: &[Option<TagLookup>]) -> FxHashMap<TagLookup, Tag> {
        let mut tags = FxHashMap::default();
        for &lookup in lookups.iter().flatten() {
            tags.entry(lookup).or_insert_with(|| {
                let tag = self.load_tag(&self.builder_before(lookup.point), lookup.origin);
                tag.expect("only hwaddress mode has lookups")
            });
        }
        tags
    }

    /// `tag` comes with the pointer that has it. `probe_owner` is the earlier test whose probe is shared.
    fn build_test(
        self,
        first: &Site<Requirements>,
        check: &Check,
        tag: Option<(Value, Tag)>,
        filter: Filter,
        probe_owner: Option<&Test>,
    ) -> Test {
        let builder = self.builder_before(first.access.instruction);
        let untagged_base = tag.map(|(_, tag)| tag.untag_pointer(&builder, first.base));
        let is_guess = tag.is_some_and(|(origin, _)| origin != first.base);
        let probe = match probe_owner {
            Some(probe_owner) => probe_owner.probe,
            None => (first.class.addressability && filter != Filter::None).then(|| {
                let anchor =
                    builder.build_offset(untagged_base.unwrap_or(first.base), check.anchor);
                let probe = self.build_untagged_probe(&builder, anchor, tag.map(|(_, tag)| tag));
                if filter == Filter::Exact { probe.make_exact(&builder) } else { probe }
            }),
        };
        let is_outside = first.class.bounds.map(|object| {
            let start = builder.build_offset(first.base, check.hull.start);
            let size = self.module.const_i64((check.hull.end - check.hull.start) as u64);
            self.build_is_out_of_bounds(&builder, &object, start, size)
        });
        let reach = (check.hull.end - check.anchor) as u64;
        let is_rejected = probe
            .filter(|_| self.settings.optimize)
            .map(|probe| probe.build_coarse_test(&builder, reach));
        let is_staged = filter == Filter::Staged && probe.is_some_and(|probe| probe.slack > 0);
        let second_stage = is_staged.then_some(reach);
        let end = builder.build_freeze(self.module.const_i64(0));
        let end = end.as_instruction().expect("`freeze` is not folded");
        Test { probe, untagged_base, is_guess, is_outside, is_rejected, second_stage, end }
    }

    fn branch_to_cold_paths(self, members: &[&Site<Requirements>], test: &mut Test) {
        let builder = self.builder_before(test.end);
        let base = members[0].base;
        let is_outside = test.is_outside.filter(|it| it.as_unsigned() != Some(0));
        if let Some((is_outside, object)) = is_outside.zip(members[0].class.bounds) {
            let end = builder.begin_if(is_outside, Likelihood::Rare, test.end);
            for site in members {
                builder.position_before(end);
                let (range, is_write) =
                    (self.build_site_range(&builder, base, site), site.access.is_write);
                if members.len() == 1 {
                    self.report_out_of_bounds(&builder, &object, range, is_write, end);
                } else {
                    self.check_bounds(&builder, &object, range, is_write, end);
                }
            }
            builder.position_before(test.end);
        }
        if let Some(is_rejected) = test.is_rejected {
            let mut forks = vec![(test.end.block(), test.end)];
            let next = builder.begin_if(is_rejected, Likelihood::Rare, test.end);
            if let Some((probe, reach)) = test.probe.zip(test.second_stage) {
                forks.push((next.block(), next));
                builder.begin_if(probe.build_exact_test(&builder, reach), Likelihood::Rare, next);
            }
            self.emit_member_checks(&builder, members);
            if let Some(guess) = test.untagged_base.filter(|&it| test.is_guess && it != base) {
                let join = |cold, &(passed, next): &(Block, Instruction)| {
                    let phi = self.builder_before(next).build_phi(&[(guess, passed), cold]);
                    (phi.value(), next.block())
                };
                test.untagged_base = Some(forks.iter().rev().fold((base, builder.block()), join).0);
            }
        }
    }

    /// Compares `probe`, which was made at the offset `anchor`, before each of `members`. An assembly
    /// statement has one debug location, so they cannot share one.
    fn emit_unoptimized_tests(self, members: &[&Site<Requirements>], probe: Probe, anchor: i64) {
        for &&Site { access, offset, size, .. } in members {
            let builder = self.builder_before(access.instruction);
            let (cell, limit) = probe.get_coarse_operands((offset - anchor) as u64 + size);
            let kind = self.encode_access(&builder, self.module.const_i64(size), access.is_write);
            let (name, arguments) = (entry::CHECK_PUSHED, [access.pointer(), kind]);
            self.target.build_cold_call_if_above(&builder, cell, limit as i32, name, &arguments);
        }
    }

    /// Has the runtime check each of `members`.
    pub(super) fn emit_member_checks(self, builder: &Builder, members: &[&Site<Requirements>]) {
        for site in members {
            let range = self.build_site_range(builder, members[0].base, site);
            self.emit_runtime_check(builder, range, site.access.is_write);
        }
    }

    /// Computes the byte range of `site` before its instruction, whose debug location `builder` takes.
    fn build_site_range(
        self,
        builder: &Builder,
        base: Value,
        site: &Site<Requirements>,
    ) -> ByteRange {
        builder.copy_debug_location(site.access.instruction);
        let pointer = builder.build_offset(base, site.offset);
        ByteRange { pointer, size: self.module.const_i64(site.size), enabled: None }
    }
}
