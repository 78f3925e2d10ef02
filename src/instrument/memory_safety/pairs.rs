//! `-fsanitize=pointer-compare` and `pointer-subtract`: shows the runtime both operands.
//!
//! This runs before optimization, which itself compares and subtracts unrelated pointers.

use prustsan_abi::Mode;

use crate::instrument::linking;
use crate::llvm::IntPredicate::{EQ, NE};
use crate::llvm::{Builder, Instruction, Module, Opcode, Value};
use crate::options::{get_pointer_pair_options, get_sanitize_attribute};
use prustsan_abi::entry;

pub fn instrument_pointer_pairs(module: Module) {
    let [comparisons, differences] = get_pointer_pair_options();
    if !comparisons && !differences {
        return;
    }
    let functions = linking::find_instrumentable_functions(module).into_iter();
    for function in functions.filter(|it| it.has_attribute(get_sanitize_attribute(Mode::Address))) {
        for instruction in function.instructions().filter(|it| !it.has_metadata("nosanitize")) {
            let is_equality = matches!(instruction.icmp_predicate(), Some(EQ | NE));
            let name = match instruction.opcode() {
                Opcode::ICmp if comparisons && !is_equality => entry::COMPARISON,
                Opcode::Sub if differences => entry::DIFFERENCE,
                _ => continue,
            };
            let builder = Builder::before(module, instruction);
            if let Some(pointers) = get_pointer_operands(&builder, instruction) {
                builder.call_runtime(name, &pointers);
            }
        }
    }
}

/// A difference is taken of pointers that were cast to integers. A program that compares such
/// integers means to order unrelated pointers, as `std::less` does.
fn get_pointer_operands(builder: &Builder, instruction: Instruction) -> Option<[Value; 2]> {
    let pointer_type = builder.module.ptr_type();
    let uncast = |integer: Value| match integer.as_instruction() {
        Some(cast) => (cast.opcode() == Opcode::PtrToInt).then(|| cast.operand(0)),
        // A global's address is cast by a constant expression.
        None => (integer.is_constant()
            && integer.ty().bit_width() == Some(64)
            && integer.as_unsigned().is_none())
        .then(|| builder.build_cast(integer, pointer_type)),
    };
    let pointer = |index| {
        let operand = instruction.operand(index);
        let pointer = if instruction.opcode() == Opcode::Sub { uncast(operand)? } else { operand };
        (pointer.ty() == pointer_type).then_some(pointer)
    };
    Some([pointer(0)?, pointer(1)?])
}
