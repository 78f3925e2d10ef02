//! `atomicrmw` and `cmpxchg`.

use super::builder::unwrap_value;
use super::sys::core::*;
use super::sys::prelude::LLVMBuilderRef;
use super::{AtomicOrdering, AtomicRMWBinOp, Builder, Function, Instruction, Opcode, Type, Value};
use super::{bind_shim, subclass};

/// The bits of an address that are known to be clear, and those known to be set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
}

subclass! {
    /// An atomicrmw or cmpxchg.
    Atomic: Instruction
}

bind_shim! { Atomic, Atomic:
    fn copy_sync_scope_to(replacement: Value) = prustsan_copy_sync_scope;
    /// Copies all metadata but that on aliasing, which describes the bytes accessed.
    fn copy_metadata_to(replacement: Value) = prustsan_copy_metadata;
    fn build_operation(builder: LLVMBuilderRef, old: Value, operand: Value) -> Value = prustsan_atomic_result;
}

bind_shim! { Function, Function:
    fn fill_known_bits(atomics: *const Atomic, count: usize, results: *mut KnownBits) = prustsan_known_address_bits;
}

impl Function {
    /// What alignments, offsets and assumptions imply about the address of each of `atomics`.
    pub fn compute_known_address_bits(self, atomics: &[Atomic]) -> Vec<KnownBits> {
        assert!(!self.is_declaration() && atomics.iter().all(|it| it.block().function() == self));
        let mut known = vec![KnownBits::default(); atomics.len()];
        self.fill_known_bits(atomics.as_ptr(), atomics.len(), known.as_mut_ptr());
        known
    }
}

impl Atomic {
    pub fn new(instruction: Instruction) -> Option<Atomic> {
        let is_atomic = matches!(instruction.opcode(), Opcode::AtomicRMW | Opcode::AtomicCmpXchg);
        is_atomic.then_some(Atomic(instruction))
    }

    pub fn pointer(self) -> Value {
        self.operand(0)
    }

    /// The type of the value in memory.
    pub fn accessed_type(self) -> Type {
        self.operand(1).ty()
    }

    /// Whether this is a cmpxchg that may fail spuriously.
    pub fn is_weak(self) -> bool {
        self.operation().is_none() && unsafe { LLVMGetWeak(self.raw()) != 0 }
    }

    /// The operation of an atomicrmw. `None` for a cmpxchg.
    pub fn operation(self) -> Option<AtomicRMWBinOp> {
        self.view().get_atomic_rmw_bin_op()
    }

    pub fn make_sequentially_consistent(self) {
        self.view()
            .set_atomic_ordering(AtomicOrdering::SequentiallyConsistent)
            .expect("an atomicrmw");
    }

    fn copy_attributes_to(self, replacement: Value) -> Atomic {
        Instruction::wrap(&replacement).set_volatile(self.is_volatile());
        self.copy_sync_scope_to(replacement);
        self.copy_metadata_to(replacement);
        Atomic::wrap(&replacement)
    }
}

/// Each access built here is aligned to its size, and has the scope and volatility of `original`.
impl Builder {
    pub fn build_atomicrmw(
        &self,
        original: Atomic,
        operation: AtomicRMWBinOp,
        pointer: Value,
        operand: Value,
    ) -> Atomic {
        let (pointer, operand) = (pointer.pointer_view(), operand.int_view());
        let ordering = original.ordering().expect("an atomic has an ordering");
        original.copy_attributes_to(unwrap_value(
            self.inner.build_atomicrmw(operation, pointer, operand, ordering),
        ))
    }

    pub fn build_relaxed_add(&self, pointer: Value, operand: Value) {
        let (add, ordering) = (AtomicRMWBinOp::Add, AtomicOrdering::Monotonic);
        unwrap_value(self.inner.build_atomicrmw(
            add,
            pointer.pointer_view(),
            operand.int_view(),
            ordering,
        ));
    }

    /// Returns the loaded value and the success flag. It is strong only if `original` is a strong cmpxchg.
    pub fn build_cmpxchg(
        &self,
        original: Atomic,
        pointer: Value,
        old: Value,
        new: Value,
    ) -> (Value, Value) {
        let success = original.ordering().expect("an atomic has an ordering").into();
        // A loop that replaces an atomicrmw only retries on failure.
        let failure = original.failure_ordering().unwrap_or(AtomicOrdering::Monotonic).into();
        let (builder, [pointer, old, new]) =
            (self.inner.as_mut_ptr(), [pointer, old, new].map(Value::raw));
        // inkwell refuses a failure ordering that is stronger than the success ordering.
        let pair = Value::wrap(unsafe {
            LLVMBuildAtomicCmpXchg(builder, pointer, old, new, success, failure, 0)
        });
        let is_weak = original.is_weak() || original.operation().is_some();
        unsafe { LLVMSetWeak(original.copy_attributes_to(pair).raw(), is_weak.into()) };
        (self.build_extract_value(pair, 0), self.build_extract_value(pair, 1))
    }

    pub fn build_relaxed_load(&self, original: Atomic, ty: Type, pointer: Value) -> Instruction {
        let load = self.build_load(ty, pointer);
        load.set_volatile(original.is_volatile());
        load.view().set_atomic_ordering(AtomicOrdering::Monotonic).expect("a load");
        original.copy_sync_scope_to(load.value());
        load
    }

    /// Applies the operation of the atomicrmw `original` to two plain values.
    pub fn build_rmw_result(&self, original: Atomic, old: Value, operand: Value) -> Value {
        assert!(original.operation().is_some() && old.ty() == operand.ty());
        original.build_operation(self.inner.as_mut_ptr(), old, operand)
    }
}
