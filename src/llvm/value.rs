//! `llvm::Value`.

use std::ptr::NonNull;

use inkwell::values::{AggregateValue, AnyValue, AsValueRef, BasicValue, IntValue, PointerValue};

use super::sys::core::*;
use super::sys::prelude::{LLVMModuleRef, LLVMValueRef};
use super::{Call, Function, Instruction, Module, Opcode, Type, Variable};
use super::{bind_shim, copy_string, iterate_list, version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(NonNull<super::sys::LLVMValue>);

unsafe impl AsValueRef for Value {
    fn as_value_ref(&self) -> LLVMValueRef {
        self.raw()
    }
}
unsafe impl AnyValue<'static> for Value {}
unsafe impl BasicValue<'static> for Value {}
unsafe impl AggregateValue<'static> for Value {}

/// The result of a call to llvm-sys, or a reference to that of a call to inkwell.
pub(super) trait IntoRaw {
    fn into_raw(self) -> LLVMValueRef;
}

impl IntoRaw for LLVMValueRef {
    fn into_raw(self) -> LLVMValueRef {
        self
    }
}

impl<T: AsValueRef> IntoRaw for &T {
    fn into_raw(self) -> LLVMValueRef {
        self.as_value_ref()
    }
}

bind_shim! { Value, Value:
    /// The base of a pointer, through any offsets and casts but not through phi or select.
    pub fn underlying_object() -> Value = prustsan_underlying_object;
    pub fn is_byval_argument() -> bool = prustsan_is_byval;
    /// Whether a copy of this pointer may be stored, passed on or returned. True for a constant.
    pub fn may_be_captured() -> bool = prustsan_may_be_captured;
    fn strip_constant_geps(module: LLVMModuleRef, offset: &mut i64) -> Value = prustsan_strip_constant_offsets;
    fn strip_gep_modulo(module: LLVMModuleRef, modulus: u64, offset: &mut i64) -> Option<Value> = prustsan_step_modulo;
    fn count_trailing_zeros(module: LLVMModuleRef) -> u32 = prustsan_trailing_zeros;
    pub(super) fn simplify() -> Value = prustsan_simplify;
    pub(super) fn detach() = prustsan_detach;
    pub(super) fn get_byval_type(index: u32) -> Option<Type> = prustsan_byval_type;
    pub(super) fn get_parameter_alignment(index: u32) -> u64 = prustsan_argument_alignment;
    fn get_debug_name(length: &mut usize, line: &mut u32) -> *const std::ffi::c_char = prustsan_source_variable;
}

impl Value {
    pub(super) fn wrap(value: impl IntoRaw) -> Value {
        Value::wrap_nullable(value.into_raw()).expect("the value is not null")
    }

    pub(super) fn wrap_nullable(raw: LLVMValueRef) -> Option<Value> {
        NonNull::new(raw).map(Value)
    }

    pub(super) fn raw(self) -> LLVMValueRef {
        self.0.as_ptr()
    }

    pub(super) fn int_view(self) -> IntValue<'static> {
        unsafe { IntValue::new(self.raw()) }
    }

    pub(super) fn pointer_view(self) -> PointerValue<'static> {
        assert!(self.ty().is_pointer());
        unsafe { PointerValue::new(self.raw()) }
    }

    /// Applies one of the C API's `LLVMIsA*` tests.
    pub(super) fn is_a(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        !unsafe { test(self.raw()) }.is_null()
    }

    /// Upcasts a handle of any subclass.
    pub fn value(self) -> Value {
        self
    }

    pub fn ty(self) -> Type {
        Type::wrap(unsafe { LLVMTypeOf(self.raw()) })
    }

    pub fn name(self) -> String {
        unsafe { copy_string(|length| LLVMGetValueName2(self.raw(), length)) }
    }

    pub fn copy_name_from(self, other: Value) {
        self.int_view().set_name(&other.name());
    }

    /// The name and line of an alloca or global, from debug information. Without it the line is 0.
    pub fn source_variable(self) -> (String, u32) {
        let mut line = 0;
        let name = unsafe { copy_string(|length| self.get_debug_name(length, &mut line)) };
        (if name.is_empty() { self.name() } else { name }, line)
    }

    pub fn as_instruction(self) -> Option<Instruction> {
        self.is_a(LLVMIsAInstruction).then(|| Instruction::wrap(&self))
    }

    /// The instruction that this is, if it has `opcode`.
    pub fn as_opcode(self, opcode: Opcode) -> Option<Instruction> {
        self.as_instruction().filter(|it| it.opcode() == opcode)
    }

    pub fn has_opcode(self, opcode: Opcode) -> bool {
        self.as_opcode(opcode).is_some()
    }

    /// A call, invoke or callbr.
    pub fn as_call(self) -> Option<Call> {
        let opcode = self.as_instruction()?.opcode();
        matches!(opcode, Opcode::Call | Opcode::Invoke | Opcode::CallBr).then(|| Call::wrap(&self))
    }

    /// Whether this is a call to an intrinsic whose name starts with `prefix`.
    pub fn calls_intrinsic(self, prefix: &str) -> bool {
        self.as_call().and_then(Call::intrinsic_name).is_some_and(|name| name.starts_with(prefix))
    }

    pub fn as_function(self) -> Option<Function> {
        self.is_a(LLVMIsAFunction).then(|| Function::wrap(&self))
    }

    pub fn as_variable(self) -> Option<Variable> {
        self.is_a(LLVMIsAGlobalVariable).then(|| Variable::wrap(&self))
    }

    pub fn is_constant(self) -> bool {
        self.is_a(LLVMIsAConstant)
    }

    pub fn is_argument(self) -> bool {
        self.is_a(LLVMIsAArgument)
    }

    /// Undef or poison.
    pub fn is_undefined(self) -> bool {
        self.is_a(LLVMIsAUndefValue)
    }

    /// A constant integer of up to 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.ty().bit_width().and_then(|_| self.int_view().get_zero_extended_constant())
    }

    pub fn as_signed(self) -> Option<i64> {
        self.ty().bit_width().and_then(|_| self.int_view().get_sign_extended_constant())
    }

    /// An element of a constant vector, array or structure.
    pub(super) fn aggregate_element(self, index: u32) -> Option<Value> {
        self.is_constant().then_some(())?;
        Value::wrap_nullable(unsafe { LLVMGetAggregateElement(self.raw(), index) })
    }

    /// One user for each use.
    pub fn users(self) -> impl Iterator<Item = Value> {
        let uses = iterate_list(unsafe { LLVMGetFirstUse(self.raw()) }, LLVMGetNextUse);
        uses.map(|it| Value::wrap(unsafe { LLVMGetUser(it) }))
    }

    pub fn user_instructions(self) -> impl Iterator<Item = Instruction> {
        self.users().filter_map(Value::as_instruction)
    }

    pub fn replace_all_uses_with(self, replacement: Value) {
        assert_eq!(self.ty(), replacement.ty());
        self.int_view().replace_all_uses_with(replacement.int_view());
    }

    /// The opcode of an instruction or a constant expression.
    pub fn operator(self) -> Option<Opcode> {
        if self.is_a(LLVMIsAConstantExpr) {
            let opcode = unsafe { LLVMGetConstOpcode(self.raw()) };
            return Some(version::normalize_opcode(opcode.into()));
        }
        self.as_instruction().map(Instruction::opcode)
    }

    /// The operands of an instruction or a constant expression. Other values have none.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let count = self.operator().map_or(0, |_| unsafe { LLVMGetNumOperands(self.raw()) as u32 });
        (0..count).map(move |index| Value::wrap(unsafe { LLVMGetOperand(self.raw(), index) }))
    }

    /// The pointer operand of a `getelementptr` instruction or constant.
    pub fn offset_base(self) -> Option<Value> {
        (self.operator()? == Opcode::GetElementPtr).then(|| self.operands().next())?
    }

    /// Splits a pointer in reachable code into a base and a constant offset.
    pub fn strip_constant_offsets(self, module: Module) -> (Value, i64) {
        assert!(self.ty().is_pointer());
        let mut offset = 0;
        (self.strip_constant_geps(module.raw(), &mut offset), offset)
    }

    /// Like [`Value::strip_constant_offsets`], but also strips multiples of `modulus`, a power of two.
    pub fn strip_offsets_modulo(self, module: Module, modulus: u64) -> (Value, i64) {
        assert!(self.ty().is_pointer());
        let (mut pointer, mut offset, mut sum) = (self, 0, 0);
        while let Some(base) = pointer.strip_gep_modulo(module.raw(), modulus, &mut sum) {
            (pointer, offset) = (base, sum);
        }
        (pointer, offset)
    }

    /// The largest power of two that is known to divide this pointer or integer.
    pub fn known_alignment(self, module: Module) -> u64 {
        assert!(self.ty().is_pointer() || self.ty().bit_width().is_some());
        1 << self.count_trailing_zeros(module.raw()).min(32)
    }
}
