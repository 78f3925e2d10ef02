//! Vector accesses whose lanes are enabled or addressed one by one. They name operands by index,
//! since instrumentation replaces values.

use super::Access;
use crate::llvm::IntPredicate::{SLT, UGT};
use crate::llvm::{Builder, Instruction, Opcode, Value};
use crate::target::{Addressing, VectorOperands};

#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    pub count: u32,
    /// The bytes of one lane.
    pub size: u64,
    pub operands: VectorOperands,
}

/// A byte range that an access reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct ByteRange {
    pub pointer: Value,
    /// An `i64`.
    pub size: Value,
    /// An `i1`, unless the range is always accessed. A disabled lane's pointer may be poison.
    pub enabled: Option<Value>,
}

impl Lanes {
    /// The lanes that may be enabled.
    pub(super) fn build_ranges(&self, builder: &Builder, access: &Access) -> Vec<ByteRange> {
        let lane = |index| {
            let enabled = self.build_is_enabled(builder, access.instruction, index);
            let enabled = match enabled.as_unsigned() {
                Some(0) => return None,
                Some(_) => None,
                None if enabled.is_undefined() => return None,
                None => Some(builder.build_freeze(enabled)),
            };
            let pointer = self.build_lane_address(builder, access, index);
            Some(ByteRange { pointer, size: builder.module.const_i64(self.size), enabled })
        };
        (0..self.count).filter_map(lane).collect()
    }

    /// How many lanes are enabled, as an `i64`.
    pub(super) fn build_enabled_count(&self, builder: &Builder, access: &Access) -> Value {
        let bits = builder.module.int_type(self.count);
        let mask = builder.build_cast(access.instruction.operand(self.operands.mask), bits);
        let count = builder.build_intrinsic("llvm.ctpop", &[bits], &[mask]);
        builder.build_resize(count, 64)
    }

    fn build_is_enabled(&self, builder: &Builder, instruction: Instruction, lane: u32) -> Value {
        let module = builder.module;
        let mask = instruction.operand(self.operands.mask);
        let enabled = if mask.ty().lane_count().is_none() {
            let shifted = builder.build_lshr(mask, u64::from(lane));
            builder.build_resize(shifted, 1)
        } else if mask.ty().scalar_type().bit_width() == Some(1) {
            builder.build_extract_element(mask, lane)
        } else {
            // MMX's mask is one 64-bit lane that holds eight byte masks.
            let lanes = mask.ty().lane_count().unwrap_or(1).max(self.count);
            let element = module.int_type(module.store_size(mask.ty()) as u32 * 8 / lanes);
            let mask = builder.build_cast(mask, element.vector_type(lanes));
            builder.build_icmp(SLT, builder.build_extract_element(mask, lane), 0)
        };
        let Some(length) = self.operands.length else { return enabled };
        let is_active = builder.build_icmp(UGT, instruction.operand(length), u64::from(lane));
        builder.build_select(is_active, enabled, enabled.ty().const_zero())
    }

    fn build_lane_address(&self, builder: &Builder, access: &Access, lane: u32) -> Value {
        let word = |value| builder.build_int_cast(value, 64, true);
        let operand = |index| access.instruction.operand(index);
        let offset = match self.operands.addressing {
            Addressing::Pointers => return builder.build_extract_element(access.pointer(), lane),
            Addressing::Consecutive | Addressing::Packed => {
                builder.module.const_i64(u64::from(lane) * self.size)
            }
            Addressing::Indexed { indices, scale } => {
                let index = word(builder.build_extract_element(operand(indices), lane));
                builder.build_mul(index, word(operand(scale)))
            }
            Addressing::Strided { stride } => {
                builder.build_mul(word(operand(stride)), u64::from(lane))
            }
        };
        builder.build_ptr_add(access.pointer(), offset)
    }
}

/// Which lanes of a vector load the program reads, if that is not all of them. The vectorizer turns
/// a strided read into a wide load and shuffles, and the lanes between may be another thread's.
pub fn find_used_lanes(load: Instruction) -> Option<Vec<bool>> {
    if load.opcode() != Opcode::Load || load.is_volatile() {
        return None;
    }
    let count = load.ty().lane_count()?;
    let mut used = vec![false; count as usize];
    for user in load.users() {
        let user = user.as_instruction()?;
        match user.opcode() {
            Opcode::ExtractElement => {
                *used.get_mut(user.operand(1).as_unsigned()? as usize)? = true
            }
            Opcode::ShuffleVector => {
                for source in user.shuffle_mask() {
                    used[(source % count) as usize] |= user.operand(source / count) == load.value();
                }
            }
            _ => return None,
        }
    }
    used.contains(&false).then_some(used)
}
