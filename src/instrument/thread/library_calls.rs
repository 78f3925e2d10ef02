//! Tells the runtime of the calls in [`LIBRARY_CALLS`].

use prustsan_abi::library_calls::{CallEffect, Condition, LIBRARY_CALLS, RECORD_CALL};

use crate::llvm::IntPredicate::{NE, SGE};
use crate::llvm::{Builder, Call, Function, Instruction, Module, Opcode, Value};

pub fn instrument_library_calls(module: Module, function: Function) {
    for call in function.calls().collect::<Vec<_>>() {
        instrument_call(module, call);
    }
}

/// Returns `None` where it leaves `call` without an effect after it.
fn instrument_call(module: Module, call: Call) -> Option<()> {
    let name = call.callee().filter(|callee| callee.is_declaration())?.name();
    let calls = LIBRARY_CALLS.iter().find(|it| it.names.split(' ').any(|known| known == name))?;
    let object = (calls.argument < call.argument_count()).then(|| call.operand(calls.argument))?;
    if object.ty() != module.ptr_type() {
        return None;
    }
    let builder = Builder::before(module, *call);
    if let Some(effect) = calls.before {
        emit_effect(&builder, effect, object);
    }
    let (effect, condition) = calls.after.filter(|_| !call.is_must_tail())?;
    builder.position_before(prepare_continuation(module, call));
    builder.copy_debug_location(*call);
    let result =
        if call.ty().is_pointer() { builder.build_address(call.value()) } else { call.value() };
    let object = match condition {
        Condition::Always => object,
        _ if result.ty().bit_width().is_none() => return None,
        Condition::NonZero | Condition::NonNegative => {
            let predicate = if condition == Condition::NonZero { NE } else { SGE };
            builder.build_select(
                builder.build_icmp(predicate, result, 0),
                object,
                module.const_null(),
            )
        }
    };
    emit_effect(&builder, effect, object);
    Some(())
}

fn emit_effect(builder: &Builder, effect: CallEffect, object: Value) {
    builder.call_runtime(RECORD_CALL, &[builder.module.const_i32(effect as u64), object]);
}

/// The instruction that runs exactly when `call` has returned. An invoke gets a new block for it.
fn prepare_continuation(module: Module, call: Call) -> Instruction {
    if call.opcode() == Opcode::Call {
        return call.next().expect("a terminator follows");
    }
    let block = call.block();
    let normal = block.successors().next().expect("an invoke has two successors");
    let continuation = block.function().append_block();
    block.replace_successor(normal, continuation);
    normal.replace_predecessor(block, continuation);
    Builder::at_end(module, continuation).build_jump(normal)
}
