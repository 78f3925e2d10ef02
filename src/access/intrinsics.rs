//! The memory operands of intrinsics.

use super::{Extent, Finder, Lanes, MemIntrinsic};
use crate::llvm::Call;
use crate::target::Addressing::{Consecutive, Indexed, Packed, Pointers, Strided};
use crate::target::{VectorOperands, get_target};

/// The operands of a target-independent vector intrinsic. `last` is the index of the last argument:
/// counting from it works with and without the alignment operand of older LLVM versions.
fn get_vector_operands(name: &[&str], last: u32) -> Option<VectorOperands> {
    let (load, store) = (VectorOperands::load, VectorOperands::store);
    let with_length = |it: VectorOperands| VectorOperands { length: Some(it.mask + 1), ..it };
    Some(match name {
        ["masked", "load", ..] => load(0, last - 1, Consecutive),
        ["masked", "store", ..] => store(1, 0, last, Consecutive),
        ["masked", "expandload", ..] => load(0, last - 1, Packed),
        ["masked", "compressstore", ..] => store(1, 0, last, Packed),
        ["masked", "gather", ..] => load(0, last - 1, Pointers),
        ["masked", "scatter", ..] => store(1, 0, last, Pointers),
        // A first-faulting load reads only addressable lanes.
        ["vp", "load", "ff", ..] => return None,
        ["vp", "load", ..] => with_length(load(0, 1, Consecutive)),
        ["vp", "store", ..] => with_length(store(1, 0, 2, Consecutive)),
        ["vp", "gather", ..] => with_length(load(0, 1, Pointers)),
        ["vp", "scatter", ..] => with_length(store(1, 0, 2, Pointers)),
        [_, "vp", "strided", "load", ..] => with_length(load(0, 2, Strided { stride: 1 })),
        [_, "vp", "strided", "store", ..] => with_length(store(1, 0, 3, Strided { stride: 2 })),
        _ => return None,
    })
}

impl Finder {
    pub(super) fn add_intrinsic_operands(&mut self, call: Call, name: &str) {
        if let Some(kind) = MemIntrinsic::from_intrinsic_name(name) {
            let extent =
                call.operand(2).as_unsigned().map_or(Extent::Counted { operand: 2 }, Extent::Fixed);
            if kind != MemIntrinsic::Set {
                self.add_access(1, extent, call.argument_alignment(1), false);
            }
            return self.add_access(0, extent, call.argument_alignment(0), true);
        }
        let name: Vec<&str> = name.split('.').skip(1).collect();
        let (target, last) = (get_target(self.module), call.argument_count().saturating_sub(1));
        let va_list_size = target.parameters().va_list_size;
        let fixed_operands = match name[0] {
            "va_start" => &[(0, va_list_size, true)][..],
            "va_copy" => &[(1, va_list_size, false), (0, va_list_size, true)],
            _ => target.get_fixed_operands(&name),
        };
        for &(operand, size, is_write) in fixed_operands {
            self.add_access(operand, Extent::Fixed(size), 1, is_write);
        }
        let operands =
            get_vector_operands(&name, last).or_else(|| target.get_vector_operands(&name, last));
        let Some(operands) = operands else { return };
        let ty = operands.data.map_or(call.ty(), |data| call.operand(data).ty());
        if !self.has_fixed_size(ty) {
            return;
        }
        let mut count = operands.lane_count.or(ty.lane_count()).unwrap_or(1);
        if let Indexed { indices, .. } = operands.addressing {
            count = count.min(call.operand(indices).ty().lane_count().unwrap_or(1));
        }
        let size = operands.lane_size.unwrap_or(self.module.store_size(ty.scalar_type()));
        let variant = if operands.addressing == Packed { Extent::Packed } else { Extent::Lanes };
        let extent = variant(Lanes { count, size, operands });
        self.add_access(operands.pointer, extent, 1, operands.data.is_some());
    }
}
