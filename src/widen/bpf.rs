//! What BPF needs. Its verifier forbids masking a pointer, so a field's offset must be a constant.
//!
//! C guarantees that a structure is aligned, but IR does not record it, and the optimizer turns
//! field accesses into byte offsets. So before it runs, a call marks each structure of whole words
//! as starting on one. That is true of every structure aligned to a word, and is safe for the rest:
//! the "word" still holds the field and lies in the structure, and the verifier refuses an atomic
//! that is misaligned, as it would have refused the mask.

use rustc_hash::FxHashMap;

use super::find_narrow_atomics;
use crate::llvm::{
    Atomic, AtomicOrdering, Builder, Function, Instruction, Linkage, Module, Opcode, Value,
};

const MARK: &str = "prustsan.starts_word";

/// `memory(inaccessiblemem: readwrite)`: the call stays, yet orders none of the program's accesses.
const PRIVATE_MEMORY: &str = "12";

pub fn is_bpf(module: Module) -> bool {
    module.triple().starts_with("bpf")
}

/// Pointers into an arena, which has an address space of its own, take any arithmetic.
pub fn forbids_masking(module: Module, pointer: Value) -> bool {
    is_bpf(module) && pointer.ty().address_space() == Some(0)
}

/// For a relaxed 32-bit atomicrmw, LLVM 22 picks the BPF instruction that fetches nothing, even if
/// the result is used.
pub fn keep_result(module: Module, update: Atomic) {
    if is_bpf(module) && update.ordering() == Some(AtomicOrdering::Monotonic) {
        update.make_sequentially_consistent();
    }
}

/// Before version 3, an atomic addition has no result.
pub fn lacks_fetch_add(module: Module, function: Function) -> bool {
    is_bpf(module) && matches!(function.attribute_value("target-cpu").as_deref(), Some("v1" | "v2"))
}

pub fn mark_structures(module: Module, word_size: u64) {
    let atomics_of = |function| find_narrow_atomics(module, function, word_size);
    let atomics: Vec<_> = module.functions().flat_map(atomics_of).collect();
    if !is_bpf(module) || atomics.is_empty() {
        return;
    }
    let mark = declare_mark(module);
    let accesses: Vec<_> = (module.functions().flat_map(Function::instructions))
        .filter(|&access| indexes_word_sized_struct(module, access, word_size))
        .filter(|access| may_reach_atomic(access.value()))
        .collect();
    for access in accesses {
        Builder::before(module, access).build_call(mark, &[access.operand(0)]);
    }
    // An empty mark stops atomics in two branches from merging into one with a variable offset.
    for next in atomics.iter().filter_map(|atomic| atomic.next()) {
        Builder::before(module, next).build_call(mark, &[module.const_null()]);
    }
}

fn declare_mark(module: Module) -> Function {
    let mark =
        module.add_function(MARK, module.void_type(), &[module.ptr_type()], Linkage::External);
    for attribute in ["nounwind", "willreturn", "nofree", "nosync", "nocallback", "nomerge"] {
        mark.add_attribute(attribute);
    }
    mark.set_attribute("memory", PRIVATE_MEMORY);
    mark
}

pub fn remove_marks(module: Module) {
    if let Some(mark) = module.get_function(MARK) {
        let calls: Vec<_> = mark.user_instructions().collect();
        calls.into_iter().for_each(Instruction::erase);
        mark.erase();
    }
}

/// Whether `access` is the address of a field, in a structure of whole words that is not a local.
fn indexes_word_sized_struct(module: Module, access: Instruction, word_size: u64) -> bool {
    let is_local = |base: Instruction| base.opcode() == Opcode::Alloca;
    access.indexed_struct_type().is_some_and(|structure| {
        access.ty() == module.ptr_type()
            && module.allocation_size(structure).is_multiple_of(word_size)
            && !access.operand(0).as_instruction().is_some_and(is_local)
    })
}

/// Whether `address` has a use other than a load from it or a store to it.
fn may_reach_atomic(address: Value) -> bool {
    address.user_instructions().any(|user| match user.opcode() {
        Opcode::Load => false,
        Opcode::Store => user.operand(0) == address,
        _ => true,
    })
}

/// The structures of one function that are taken to start on a word.
pub struct Structures {
    module: Module,
    word_size: u64,
    /// How far from each base pointer its outermost structure starts.
    starts: FxHashMap<Value, i64>,
}

impl Structures {
    pub fn find(module: Module, function: Function, word_size: u64) -> Structures {
        let mut starts = FxHashMap::default();
        if is_bpf(module) {
            let mark = module.get_function(MARK);
            // Under `opt`, nothing was marked beforehand.
            let names_structure = |instruction: &Instruction| match instruction.as_call() {
                Some(call) => mark.is_some() && call.callee() == mark,
                None => indexes_word_sized_struct(module, *instruction, word_size),
            };
            for instruction in function.instructions().filter(names_structure) {
                let (base, start) = instruction.operand(0).strip_offsets_modulo(module, word_size);
                let outermost = starts.entry(base).or_insert(start);
                *outermost = start.min(*outermost);
            }
        }
        Structures { module, word_size, starts }
    }

    pub fn offset_in_word(&self, field: Value) -> Option<u64> {
        let (base, offset) = field.strip_offsets_modulo(self.module, self.word_size);
        Some(offset.wrapping_sub(*self.starts.get(&base)?) as u64 % self.word_size)
    }
}
