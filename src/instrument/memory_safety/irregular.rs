//! Checks accesses that no single test covers: long ones, those of variable length, and lanes.

use super::Emitter;
use crate::access::{Access, ByteRange, Extent, Lanes};
use crate::llvm::{Builder, Likelihood};
use crate::plan::objects::Requirements;
use crate::target::Addressing;

impl Emitter {
    /// `is_replaced`: the runtime will do the operation, and tests the shadow itself.
    pub(super) fn check_irregular(
        self,
        access: &Access,
        required: Requirements,
        is_replaced: bool,
    ) {
        let builder = self.builder_before(access.instruction);
        if let Extent::Lanes(lanes) = access.extent {
            self.check_lanes(&builder, access, lanes);
            return self.untag_lanes(access, lanes);
        }
        for range in access.build_ranges(&builder) {
            if let Some(object) = required.bounds {
                let next = access.instruction;
                self.check_bounds(&builder, &object, range, access.is_write, next);
                builder.position_before(next);
            }
            if required.addressability && !is_replaced {
                let checked = self.emit_runtime_check(&builder, range, access.is_write);
                if self.has_aliases() {
                    let untag = |builder: &Builder| self.untag_pointer(builder, range.pointer);
                    self.untag_operand(access, |builder| checked.unwrap_or_else(|| untag(builder)));
                }
            }
        }
    }

    fn check_lanes(self, builder: &Builder, access: &Access, lanes: Lanes) {
        let whole = u64::from(lanes.count) * lanes.size;
        let max_size = self.geometry.max_check_size();
        let rejected = if lanes.operands.addressing == Addressing::Consecutive && whole <= max_size
        {
            self.build_speculative_probe(builder, access.pointer()).build_exact_test(builder, whole)
        } else if lanes.size <= max_size {
            let none = self.module.int_type(1).const_zero();
            access.build_ranges(builder).iter().fold(none, |rejected, lane| {
                // The shadow of address zero allows everything.
                let or_null =
                    |it| builder.build_select(it, lane.pointer, lane.pointer.ty().const_zero());
                let rejects = self
                    .build_probe(builder, lane.enabled.map_or(lane.pointer, or_null))
                    .build_exact_test(builder, lanes.size);
                builder.build_or(rejected, rejects)
            })
        } else {
            self.module.int_type(1).const_all_ones()
        };
        builder.begin_if(rejected, Likelihood::Rare, access.instruction);
        for lane in access.build_ranges(builder) {
            let size = lane.enabled.map_or(lane.size, |it| {
                builder.build_select(it, lane.size, lane.size.ty().const_zero())
            });
            let range =
                ByteRange { pointer: builder.build_freeze(lane.pointer), size, enabled: None };
            self.emit_runtime_check(builder, range, access.is_write);
        }
    }

    /// Indices and strides may lead to other tags than the pointer's, so those keep theirs.
    fn untag_lanes(self, access: &Access, lanes: Lanes) {
        if !self.has_aliases() {
            return;
        }
        let builder = self.builder_before(access.instruction);
        let pointer = access.pointer();
        let untagged = match lanes.operands.addressing {
            Addressing::Consecutive => self.untag_pointer(&builder, builder.build_freeze(pointer)),
            Addressing::Pointers => (0..lanes.count).fold(pointer, |pointers, lane| {
                let tagged = builder.build_freeze(builder.build_extract_element(pointer, lane));
                builder.build_insert_element(pointers, lane, self.untag_pointer(&builder, tagged))
            }),
            _ => return,
        };
        access.instruction.set_operand(access.operand, untagged);
    }
}
