//! `llvm::Type`, and constants of a type.

use std::ptr::NonNull;

use inkwell::context::ContextRef;
use inkwell::types::{AnyType, AsTypeRef, BasicType, FunctionType, IntType};

use super::Value;
use super::sys::LLVMTypeKind::{self, *};
use super::sys::core::*;
use super::sys::prelude::LLVMTypeRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(NonNull<super::sys::LLVMType>);

unsafe impl AsTypeRef for Type {
    fn as_type_ref(&self) -> LLVMTypeRef {
        self.raw()
    }
}
unsafe impl AnyType<'static> for Type {}
unsafe impl BasicType<'static> for Type {}

impl Type {
    pub(super) fn wrap(raw: LLVMTypeRef) -> Type {
        Type(NonNull::new(raw).expect("the type is not null"))
    }

    pub(super) fn raw(self) -> LLVMTypeRef {
        self.0.as_ptr()
    }

    pub(super) fn context(self) -> ContextRef<'static> {
        unsafe { ContextRef::new(LLVMGetTypeContext(self.raw())) }
    }

    pub(super) fn kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(self.raw()) }
    }

    pub(super) fn int_view(self) -> Option<IntType<'static>> {
        (self.kind() == LLVMIntegerTypeKind).then(|| unsafe { IntType::new(self.raw()) })
    }

    /// The type of a function that takes `parameters` and returns this type.
    pub(super) fn function_type(self, parameters: &[Type]) -> FunctionType<'static> {
        self.fn_type(
            &Vec::from_iter(parameters.iter().map(|it| it.as_basic_type_enum().into())),
            false,
        )
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), LLVMArrayTypeKind | LLVMStructTypeKind)
    }

    pub fn is_scalable(self) -> bool {
        self.kind() == LLVMScalableVectorTypeKind
    }

    /// The width of an integer type.
    pub fn bit_width(self) -> Option<u32> {
        self.int_view().map(IntType::get_bit_width)
    }

    /// The length of a fixed vector type.
    pub fn lane_count(self) -> Option<u32> {
        (self.kind() == LLVMVectorTypeKind).then(|| unsafe { LLVMGetVectorSize(self.raw()) })
    }

    /// A vector's element type, or else the type itself.
    pub fn scalar_type(self) -> Type {
        let is_vector = self.lane_count().is_some() || self.is_scalable();
        if is_vector { Type::wrap(unsafe { LLVMGetElementType(self.raw()) }) } else { self }
    }

    /// The address space of a pointer, or of a vector of them.
    pub fn address_space(self) -> Option<u32> {
        let scalar = self.scalar_type();
        scalar.is_pointer().then(|| unsafe { LLVMGetPointerAddressSpace(scalar.raw()) })
    }

    pub fn array_type(self, length: u64) -> Type {
        Type::wrap(unsafe { LLVMArrayType2(self.raw(), length) })
    }

    pub fn vector_type(self, lane_count: u32) -> Type {
        Type::wrap(unsafe { LLVMVectorType(self.raw(), lane_count) })
    }

    /// `value`, truncated to the width of this integer type.
    pub fn const_int(self, value: u64) -> Value {
        Value::wrap(&self.int_view().expect("an integer type").const_int(value, false))
    }

    pub fn const_zero(self) -> Value {
        Value::wrap(unsafe { LLVMConstNull(self.raw()) })
    }

    pub fn const_all_ones(self) -> Value {
        Value::wrap(&self.int_view().expect("an integer type").const_all_ones())
    }

    pub fn poison(self) -> Value {
        Value::wrap(unsafe { LLVMGetPoison(self.raw()) })
    }

    /// A constant array of `elements`, which have this type.
    pub fn const_array(self, elements: &[Value]) -> Value {
        Value::wrap(&unsafe { inkwell::values::ArrayValue::new_const_array(&self, elements) })
    }
}
