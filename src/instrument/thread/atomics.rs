//! Atomics and fences. A scalar load is done by the runtime. Any other operation stays as it is,
//! between two calls, so that every operation, type and width is covered alike.

use prustsan_abi::thread::{self as abi, AtomicOperation, MemoryOrder};

use crate::access::find_accesses;

use crate::llvm::IntPredicate::NE;
use crate::llvm::{AtomicOrdering, Builder, Function, Instruction, Module, Opcode, Value};

/// Whether `instruction` is an atomic or a fence that other threads can synchronize with.
pub fn is_synchronizing(instruction: Instruction) -> bool {
    let is_update = matches!(instruction.opcode(), Opcode::AtomicRMW | Opcode::AtomicCmpXchg);
    instruction.ordering().is_some() && (is_update || !instruction.is_single_threaded())
}

pub fn instrument_atomics(module: Module, function: Function) {
    for instruction in function.instructions().collect::<Vec<_>>() {
        if is_synchronizing(instruction) {
            instrument_instruction(&Builder::before(module, instruction), instruction);
        } else if let Some(operation) = Operation::from_library_call(module, instruction) {
            operation.emit_runtime_calls(module, instruction);
        }
    }
}

fn encode_order(module: Module, ordering: Option<AtomicOrdering>) -> Value {
    let order = match ordering {
        Some(AtomicOrdering::Acquire) => MemoryOrder::ACQUIRE,
        Some(AtomicOrdering::Release) => MemoryOrder::RELEASE,
        Some(AtomicOrdering::AcquireRelease) => MemoryOrder::ACQUIRE_RELEASE,
        Some(AtomicOrdering::SequentiallyConsistent) => MemoryOrder::SEQUENTIAL,
        _ => MemoryOrder::RELAXED,
    };
    module.const_i32(order.0.into())
}

fn instrument_instruction(builder: &Builder, instruction: Instruction) {
    let module = builder.module;
    let success = encode_order(module, instruction.ordering());
    if instruction.opcode() == Opcode::Fence {
        builder.call_runtime(abi::FENCE, &[success]);
    }
    let Some(access) = find_accesses(module, instruction).pop() else { return };
    let (pointer, size) = (access.pointer(), access.fixed_size().expect("an atomic has a size"));
    let effects = match instruction.opcode() {
        Opcode::Load => AtomicOperation::LOAD,
        Opcode::Store => AtomicOperation::STORE,
        _ => AtomicOperation::UPDATE,
    };
    let ty = instruction.ty();
    let is_scalar =
        ty.lane_count().is_none() && size.is_power_of_two() && size <= access.alignment.min(8);
    if effects == AtomicOperation::LOAD && is_scalar {
        let name = abi::ATOMIC_LOADS[size.ilog2() as usize];
        let value = builder.call_runtime_for(module.int_type(64), name, &[pointer, success]);
        let value =
            if ty.is_pointer() { value } else { builder.build_resize(value, size as u32 * 8) };
        instruction.replace_all_uses_with(builder.build_cast(value, ty));
        return instruction.erase();
    }
    let failure =
        instruction.failure_ordering().map(|ordering| encode_order(module, Some(ordering)));
    Operation { pointer, size: module.const_i64(size), effects, success, failure }
        .emit_runtime_calls(module, instruction);
}

struct Operation {
    pointer: Value,
    size: Value,
    effects: u64,
    success: Value,
    /// The order of a compare-exchange that fails.
    failure: Option<Value>,
}

impl Operation {
    /// A call of libatomic: `__atomic_load(size, pointer, .., order)`, or `__atomic_load_8(pointer,
    /// .., order)`, and likewise for the other operations.
    fn from_library_call(module: Module, instruction: Instruction) -> Option<Operation> {
        let call =
            instruction.as_call().filter(|it| it.opcode() == Opcode::Call && !it.is_must_tail())?;
        let name = call.callee()?.name();
        let name = name.strip_prefix("__atomic_")?;
        let sized = name.rsplit_once('_').and_then(|(name, size)| Some((name, size.parse().ok()?)));
        let name = sized.map_or(name, |(name, _)| name);
        let effects = match name {
            "load" => AtomicOperation::LOAD,
            "store" => AtomicOperation::STORE,
            "exchange" | "compare_exchange" => AtomicOperation::UPDATE,
            _ if name.starts_with("fetch_") || name.ends_with("_fetch") => AtomicOperation::UPDATE,
            _ => return None,
        };
        let mut arguments = (0..call.argument_count()).map(|index| call.operand(index));
        let is_integer = |value: &Value| value.ty().bit_width().is_some();
        let size = sized
            .map(|(_, size)| module.const_i64(size))
            .or_else(|| arguments.next().filter(is_integer))?;
        let pointer = arguments.next().filter(|it| it.ty() == module.ptr_type())?;
        let mut orders = arguments.rev().take_while(is_integer);
        let failure = match name {
            "compare_exchange" => Some(orders.next().filter(|_| is_integer(&call.value()))?),
            _ => None,
        };
        Some(Operation { pointer, size, effects, success: orders.next()?, failure })
    }

    /// An [`AtomicOperation`].
    fn encode_operation(&self, builder: &Builder, effects: u64, order: Value) -> Value {
        let word = |value| builder.build_resize(value, 64);
        let size = builder.build_shl(word(self.size), u64::from(AtomicOperation::SIZE_SHIFT));
        let order = builder.build_and(word(order), u64::from(MemoryOrder::MASK));
        builder.build_or(size, builder.build_or(order, effects))
    }

    fn emit_runtime_calls(&self, module: Module, instruction: Instruction) {
        let builder = Builder::before(module, instruction);
        let mut outcome = self.encode_operation(&builder, self.effects, self.success);
        let arguments = [self.pointer, outcome];
        let token = builder.call_runtime_for(module.ptr_type(), abi::BEGIN_ATOMIC, &arguments);
        builder.position_before(instruction.next().expect("a terminator follows"));
        builder.copy_debug_location(instruction);
        if let Some(failure) = self.failure {
            let succeeded = match instruction.opcode() {
                Opcode::AtomicCmpXchg => builder.build_extract_value(instruction.value(), 1),
                _ => builder.build_icmp(NE, instruction.value(), 0),
            };
            outcome = builder.build_select(
                succeeded,
                outcome,
                self.encode_operation(&builder, AtomicOperation::LOAD, failure),
            );
        }
        builder.call_runtime(abi::END_ATOMIC, &[self.pointer, outcome, token]);
        // In a loop the backend drops `nomerge`, and two operations would share one location in
        // reports. It never merges assembly.
        builder.build_asm(module.void_type(), "", "", &[]);
    }
}
