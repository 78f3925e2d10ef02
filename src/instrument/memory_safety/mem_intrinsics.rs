//! memcpy, memmove and memset. Short ones stay inline and are planned like loads and stores. The
//! runtime does the others, and checks their ranges itself.

use rustc_hash::FxHashSet;

use super::Emitter;
use crate::access::{Access, MemIntrinsic};
use crate::llvm::IntPredicate::ULT;
use crate::llvm::{Call, Function, Instruction, Likelihood, Opcode, Value};
use crate::plan::Plan;
use crate::plan::objects::{Requirements, strip_offsets};
use prustsan_abi::entry;

/// The operations that become calls to the runtime.
pub struct ReplacedIntrinsics(FxHashSet<Instruction>);

impl ReplacedIntrinsics {
    pub fn is_replaced(&self, instruction: Instruction) -> bool {
        self.0.contains(&instruction)
    }
}

impl Emitter {
    /// Chooses the operations to replace, and tests the other copies for overlap.
    pub(super) fn classify_mem_intrinsics(self, plan: &Plan<Requirements>) -> ReplacedIntrinsics {
        let irregular = plan.irregular.iter().map(|(access, _)| access.instruction);
        let copies = ReplacedIntrinsics(
            irregular.filter(|&it| MemIntrinsic::from_replaceable_call(it).is_some()).collect(),
        );
        let all = plan.sites.iter().map(|site| &site.access).chain(&plan.elided);
        for access in all.rev().filter(|it| it.is_write && !copies.is_replaced(it.instruction)) {
            if let Some((call, MemIntrinsic::Copy)) =
                MemIntrinsic::from_replaceable_call(access.instruction)
            {
                self.check_overlap(call, access.fixed_size().expect("a site has a fixed size"));
            }
        }
        copies
    }

    /// Makes the replacements, and returns the unchecked accesses that are left.
    pub(super) fn replace_mem_intrinsics(
        self,
        plan: &Plan<Requirements>,
        copies: ReplacedIntrinsics,
    ) -> Vec<Access> {
        let unchecked = plan.elided.iter().filter(|it| !copies.is_replaced(it.instruction));
        let unchecked = unchecked.copied().collect();
        let ReplacedIntrinsics(mut remaining) = copies;
        for (access, _) in &plan.irregular {
            if remaining.remove(&access.instruction) {
                let (call, kind) = MemIntrinsic::from_replaceable_call(access.instruction)
                    .expect("the call is replaceable");
                crate::instrument::linking::replace_mem_intrinsic(self.module, call, kind);
            }
        }
        unchecked
    }

    /// Keeps a short operation from becoming a call, if that can be done.
    pub(super) fn force_inline(self, access: &Access) -> bool {
        let is_short =
            access.fixed_size().is_some_and(|size| size <= self.geometry.max_check_size());
        let Some((call, kind)) = MemIntrinsic::from_replaceable_call(access.instruction) else {
            return false;
        };
        let [pointer, length] = [0, 2].map(|operand| call.operand(operand).ty());
        let is_plain = call.operand(3).ty().bit_width() == Some(1);
        let (name, overloads) = match kind {
            _ if !(is_short && is_plain && self.settings.optimize) => return false,
            MemIntrinsic::Copy => ("llvm.memcpy.inline", &[pointer, pointer, length][..]),
            MemIntrinsic::Set => ("llvm.memset.inline", &[pointer, length][..]),
            MemIntrinsic::Move => return false,
        };
        call.set_callee(self.module.declare_intrinsic(name, overloads));
        true
    }

    /// Lets the code generator expand a short comparison after all. Only if a range is not clear
    /// is the library's function called too, whose interceptor knows the options and reports.
    pub(super) fn inline_comparison(self, call: Call, size: u64) {
        let builder = self.builder_before(*call);
        let rejects =
            |it| self.build_probe(&builder, call.operand(it)).build_exact_test(&builder, size);
        let is_rejected = builder.build_or(rejects(0), rejects(1));
        builder.begin_if(is_rejected, Likelihood::Rare, *call);
        builder.build_call_copy(call);
        call.remove_attribute("nobuiltin");
    }

    /// Emits a test that reports a copy whose ranges overlap but are not equal.
    fn check_overlap(self, call: Call, size: u64) {
        let [to, from] = [0, 1].map(|operand| call.operand(operand));
        if size == 1 || are_distinct_objects(strip_offsets(to), strip_offsets(from)) {
            return;
        }
        let builder = self.builder_before(*call);
        let distance = builder.build_distance(to, from);
        let shifted = builder.build_add(distance, size - 1);
        let is_near = builder.build_icmp(ULT, shifted, 2 * size - 1);
        if is_near.as_unsigned() != Some(0) {
            builder.begin_if(is_near, Likelihood::Rare, *call);
            let packed_size = size << self.target.parameters().overlap_size_shift;
            let source = builder.build_add(builder.build_address(from), packed_size);
            builder.call_cold(self.module.void_type(), entry::OVERLAP, &[to, source]);
        }
    }
}

/// The calls that compare a few bytes, which the code generator is free to expand, with how many.
pub fn find_short_comparisons(function: Function) -> Vec<(Call, u64)> {
    const MAX_SIZE: u64 = 16;
    let comparison = |instruction: Instruction| {
        let call = instruction.as_call().filter(|it| it.opcode() == Opcode::Call)?;
        let callee =
            call.callee().filter(|it| it.is_declaration() && call.argument_count() == 3)?;
        let size = call.operand(2).as_unsigned().filter(|size| (1..=MAX_SIZE).contains(size))?;
        let is_builtin = matches!(callee.name().as_str(), "memcmp" | "bcmp")
            && [0, 1].iter().all(|&it| call.operand(it).ty().address_space() == Some(0))
            && !call.has_attribute("nobuiltin");
        is_builtin.then_some((call, size))
    };
    function.instructions().filter_map(comparison).collect()
}

/// Whether `first` and `second` are known to be different objects.
fn are_distinct_objects(first: Value, second: Value) -> bool {
    let is_local = |it: Value| it.has_opcode(Opcode::Alloca);
    let is_named = |it: Value| is_local(it) || it.as_variable().is_some();
    // A caller cannot point at this call's locals, and nothing writes to a constant.
    let is_distinct = |one: Value, other: Value| {
        is_local(one) && (is_named(other) || other.is_argument())
            || one.as_variable().is_some_and(|it| it.is_read_only() || is_named(other))
    };
    first != second && (is_distinct(first, second) || is_distinct(second, first))
}
