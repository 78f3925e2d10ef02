//! Inspects how the index of an access to a known object is computed.

use super::objects::strip_offsets;
use super::variables::Variables;
use crate::llvm::{Analyses, Opcode, Value};

/// How many values one search visits. It keeps planning linear.
const MAX_VISITED_VALUES: usize = 32;

/// The values nearest to `pointer` that its indexes are computed from, by `find_sources`.
fn slice_indexes(pointer: Value, find_sources: impl Fn(Value) -> Vec<Value>) -> Vec<Value> {
    let steps = std::iter::successors(Some(pointer), |pointer| pointer.offset_base());
    let steps = steps.take(MAX_VISITED_VALUES).filter(|step| step.offset_base().is_some());
    let mut slice: Vec<Value> = steps.flat_map(|step| step.operands().skip(1)).collect();
    let mut next_index = 0;
    while let Some(&value) = slice.get(next_index).filter(|_| slice.len() <= MAX_VISITED_VALUES) {
        next_index += 1;
        for source in find_sources(value).into_iter().take(MAX_VISITED_VALUES) {
            if source.as_unsigned().is_none() && !slice.contains(&source) {
                slice.push(source);
            }
        }
    }
    slice
}

/// Whether `value` adds, negates, scales, converts or selects its operands, and masks no bits.
fn is_linear_operation(value: Value) -> bool {
    use Opcode::*;
    let is_arithmetic = |it| matches!(it, Add | Sub | Xor | Mul | Shl | SDiv | UDiv | AShr | LShr);
    let is_copy = |it| matches!(it, SExt | Freeze | Phi | Select | PtrToInt);
    value.operator().is_some_and(|it| is_arithmetic(it) || is_copy(it))
}

/// Whether the machine code can give a result outside the range that LLVM derives for `value`. That is
/// so for a float that does not fit its integer, and for a bit count of zero.
fn may_exceed_known_range(value: Value) -> bool {
    let is_bit_count = value.calls_intrinsic("llvm.cttz.") || value.calls_intrinsic("llvm.ctlz.");
    matches!(value.operator(), Some(Opcode::FPToSI | Opcode::FPToUI))
        || is_bit_count && value.operands().nth(1).and_then(Value::as_unsigned) == Some(1)
}

/// Whether an index of `pointer` may exceed the range that scalar evolution gives it.
pub fn has_unreliable_range(pointer: Value) -> bool {
    let find_sources = |value: Value| {
        let is_load = value.has_opcode(Opcode::Load);
        let is_opaque =
            is_load || value.as_call().is_some_and(|call| call.intrinsic_name().is_none());
        value.operands().filter(|input| !is_opaque && input.ty().bit_width().is_some()).collect()
    };
    slice_indexes(pointer, find_sources).into_iter().any(may_exceed_known_range)
}

/// Whether an index of `pointer` includes the address of its own object, as in `old + (new - old)`.
/// The program then means to reach another object.
pub fn is_rebased(analyses: &Analyses, variables: &Variables, pointer: Value) -> bool {
    let find_sources = |value: Value| match value.ty().bit_width() {
        Some(64) if is_linear_operation(value) => value.operands().collect(),
        Some(64) => variables.find_stored_values(value),
        _ => Vec::new(),
    };
    let find_origin = |pointer: Value| {
        let forward = |&root: &Value| {
            let stored = variables.find_single_store(analyses, root)?.operand(0);
            Some(strip_offsets(stored))
        };
        std::iter::successors(Some(strip_offsets(pointer)), forward).take(MAX_VISITED_VALUES).last()
    };
    let mut addresses =
        slice_indexes(pointer, find_sources).into_iter().filter(|it| it.ty().is_pointer());
    addresses.any(|address| find_origin(address) == find_origin(pointer))
}
