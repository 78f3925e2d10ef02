//! Creates instructions. LLVM's simplifier folds arithmetic and comparisons, which then insert nothing.

use std::ptr::null_mut;

use inkwell::builder::BuilderError;
use inkwell::types::AsTypeRef;
use inkwell::values::{AsValueRef, BasicMetadataValueEnum, BasicValue, PointerValue};

use super::sys::core::*;
use super::sys::debuginfo::*;
use super::{
    AtomicOrdering, Block, Call, Function, Instruction, IntPredicate, Module, Opcode, Type, Value,
};

/// How often a branch's condition is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    Rare,
    Unknown,
}

/// The right operand of a binary operation: a value, or a constant of the left operand's type.
pub trait Operand {
    fn into_value(self, ty: Type) -> Value;
}

impl Operand for Value {
    fn into_value(self, ty: Type) -> Value {
        assert_eq!(self.ty(), ty);
        self
    }
}

impl Operand for u64 {
    fn into_value(self, ty: Type) -> Value {
        ty.const_int(self)
    }
}

pub struct Builder {
    pub(super) inner: inkwell::builder::Builder<'static>,
    pub module: Module,
}

/// A builder always has a position, so an error means that an operand is invalid.
pub(super) fn unwrap_value(result: Result<impl AsValueRef, BuilderError>) -> Value {
    Value::wrap(&result.expect("the operands are valid"))
}

fn convert_arguments(arguments: &[Value]) -> Vec<BasicMetadataValueEnum<'static>> {
    arguments.iter().map(|it| it.as_basic_value_enum().into()).collect()
}

macro_rules! binary_operations {
    ($($name:ident: $opcode:ident),*) => {$(
        pub fn $name(&self, left: Value, right: impl Operand) -> Value {
            self.build_binop(Opcode::$opcode, left, right)
        }
    )*};
}

impl Builder {
    binary_operations!(build_add: Add, build_sub: Sub, build_mul: Mul, build_shl: Shl, build_lshr: LShr);
    binary_operations!(build_and: And, build_or: Or, build_xor: Xor);

    pub fn before(module: Module, instruction: Instruction) -> Builder {
        let builder = Builder::at_end(module, instruction.block());
        builder.position_before(instruction);
        builder
    }

    pub fn at_end(module: Module, block: Block) -> Builder {
        let builder = Builder { inner: module.context().create_builder(), module };
        builder.position_at_end(block);
        builder
    }

    /// Also takes the debug location of `instruction`.
    pub fn position_before(&self, instruction: Instruction) {
        self.inner.position_at(instruction.block().0, &instruction.view());
        self.copy_debug_location(instruction);
    }

    /// Keeps the current debug location.
    pub fn position_at_end(&self, block: Block) {
        self.inner.position_at_end(block.0);
    }

    /// Erases the terminator of `block`, and positions the builder to add another.
    pub fn reopen_block(&self, block: Block) {
        self.position_at_end(block);
        block.terminator().erase();
    }

    /// Takes the debug location of `instruction`, or line 0 of its function if it has none.
    pub fn copy_debug_location(&self, instruction: Instruction) {
        unsafe {
            let mut location = LLVMInstructionGetDebugLoc(instruction.raw());
            let scope = LLVMGetSubprogram(instruction.block().function().raw());
            if location.is_null() && !scope.is_null() {
                let context = self.module.context().raw();
                location = LLVMDIBuilderCreateDebugLocation(context, 0, 0, scope, null_mut());
            }
            LLVMSetCurrentDebugLocation2(self.inner.as_mut_ptr(), location);
        }
    }

    /// For a prologue: a debugger's breakpoint on the function comes after code with no location.
    pub fn clear_debug_location(&self) {
        self.inner.unset_current_debug_location();
    }

    pub fn block(&self) -> Block {
        Block(self.inner.get_insert_block().expect("the builder has a position"))
    }

    pub fn build_binop(&self, opcode: Opcode, left: Value, right: impl Operand) -> Value {
        unwrap_value(self.inner.build_binop(opcode, left, right.into_value(left.ty()), ""))
            .simplify()
    }

    pub fn build_neg(&self, value: Value) -> Value {
        self.build_sub(value.ty().const_zero(), value)
    }

    pub fn build_icmp(&self, predicate: IntPredicate, left: Value, right: impl Operand) -> Value {
        let (left, right) = (left.int_view(), right.into_value(left.ty()).int_view());
        unwrap_value(self.inner.build_int_compare(predicate, left, right, "")).simplify()
    }

    pub fn build_select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        unwrap_value(self.inner.build_select(condition.int_view(), then, otherwise, "")).simplify()
    }

    /// Truncates or zero-extends an integer.
    pub fn build_resize(&self, value: Value, bit_width: u32) -> Value {
        self.build_int_cast(value, bit_width, false)
    }

    pub fn build_int_cast(&self, value: Value, bit_width: u32, is_signed: bool) -> Value {
        let ty = self.module.int_type(bit_width).int_view().expect("an integer type");
        unwrap_value(self.inner.build_int_cast_sign_flag(value.int_view(), ty, is_signed, ""))
    }

    /// Converts with `ptrtoint`, `inttoptr` or `bitcast`, as the two types require.
    pub fn build_cast(&self, value: Value, ty: Type) -> Value {
        let opcode = match (value.ty().is_pointer(), ty.is_pointer()) {
            (true, false) => Opcode::PtrToInt,
            (false, true) => Opcode::IntToPtr,
            _ => Opcode::BitCast,
        };
        let builder = self.inner.as_mut_ptr();
        Value::wrap(unsafe {
            LLVMBuildCast(builder, opcode.into(), value.raw(), ty.raw(), c"".as_ptr())
        })
    }

    /// `pointer` as an `i64`.
    pub fn build_address(&self, pointer: Value) -> Value {
        self.build_cast(pointer, self.module.int_type(64))
    }

    /// `pointer - base`, as an `i64`.
    pub fn build_distance(&self, pointer: Value, base: Value) -> Value {
        self.build_sub(self.build_address(pointer), self.build_address(base))
    }

    pub fn build_freeze(&self, value: Value) -> Value {
        Value::wrap(unsafe { LLVMBuildFreeze(self.inner.as_mut_ptr(), value.raw(), c"".as_ptr()) })
    }

    /// Adds `offset` bytes to `pointer`, without `inbounds`.
    pub fn build_ptr_add(&self, pointer: Value, offset: Value) -> Value {
        if offset.as_unsigned() == Some(0) {
            return pointer;
        }
        let (byte, indices) = (self.module.int_type(8), [offset.int_view()]);
        unwrap_value(unsafe { self.inner.build_gep(byte, pointer.pointer_view(), &indices, "") })
    }

    pub fn build_offset(&self, pointer: Value, offset: i64) -> Value {
        self.build_ptr_add(pointer, self.module.const_i64(offset as u64))
    }

    pub fn build_extract_element(&self, vector: Value, lane: u32) -> Value {
        let (vector, lane) = (vector.as_basic_value_enum(), self.module.const_i64(lane.into()));
        unwrap_value(self.inner.build_extract_element(
            vector.into_vector_value(),
            lane.int_view(),
            "",
        ))
    }

    pub fn build_insert_element(&self, vector: Value, lane: u32, element: Value) -> Value {
        let vector = vector.as_basic_value_enum().into_vector_value();
        let lane = self.module.const_i64(lane.into()).int_view();
        unwrap_value(self.inner.build_insert_element(vector, element, lane, ""))
    }

    pub fn build_extract_value(&self, aggregate: Value, index: u32) -> Value {
        unwrap_value(self.inner.build_extract_value(aggregate, index, ""))
    }

    pub fn build_insert_value(&self, aggregate: Value, index: u32, value: Value) -> Value {
        unwrap_value(self.inner.build_insert_value(aggregate, value, index, ""))
    }

    pub fn build_alloca(&self, ty: Type, count: Value, alignment: u64) -> Instruction {
        let alloca = unwrap_value(self.inner.build_array_alloca(ty, count.int_view(), ""));
        Instruction::wrap(&alloca).set_alignment(alignment)
    }

    /// A load that is aligned to its size.
    pub fn build_load(&self, ty: Type, pointer: Value) -> Instruction {
        let load = unwrap_value(self.inner.build_load(ty, pointer.pointer_view(), ""));
        Instruction::wrap(&load).set_alignment(self.module.store_size(ty))
    }

    pub fn build_store(&self, value: Value, pointer: Value, alignment: u64) -> Instruction {
        let store = unwrap_value(self.inner.build_store(pointer.pointer_view(), value));
        Instruction::wrap(&store).set_alignment(alignment)
    }

    /// A call in the convention of `callee`.
    pub fn build_call(&self, callee: Function, arguments: &[Value]) -> Call {
        let (callee, arguments) = (callee.function_view(), convert_arguments(arguments));
        let call = Call::wrap(&unwrap_value(self.inner.build_call(callee, &arguments, "")));
        call.call_view().set_call_convention(callee.get_call_conventions());
        call
    }

    /// Inserts a copy of `call` that is kept even if its callee is declared to have no side effects.
    pub fn build_call_copy(&self, call: Call) {
        let copy = call.view().explicit_clone();
        self.inner.insert_instruction(&copy, None);
        self.build_asm(self.module.void_type(), "", "r", &[Value::wrap(&copy)]);
    }

    pub fn build_intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        self.build_call(self.module.declare_intrinsic(name, overloads), arguments).value()
    }

    /// Inline assembly with side effects, in the target's default syntax.
    pub fn build_asm(
        &self,
        result: Type,
        code: &str,
        constraints: &str,
        arguments: &[Value],
    ) -> Call {
        self.build_asm_aligning(result, code, constraints, arguments, false)
    }

    /// With `aligns_stack`, the function's frame is set up as for a call.
    pub fn build_asm_aligning(
        &self,
        result: Type,
        code: &str,
        constraints: &str,
        arguments: &[Value],
        aligns_stack: bool,
    ) -> Call {
        let ty = result.function_type(&Vec::from_iter(arguments.iter().map(|it| it.ty())));
        let (code, arguments) =
            (self.create_asm(ty, code, constraints, aligns_stack), convert_arguments(arguments));
        Call::wrap(&unwrap_value(self.inner.build_indirect_call(ty, code, &arguments, "")))
    }

    fn create_asm(
        &self,
        ty: inkwell::types::FunctionType<'static>,
        code: &str,
        constraints: &str,
        aligns_stack: bool,
    ) -> PointerValue<'static> {
        let context = self.module.context();
        context.create_inline_asm(
            ty,
            code.into(),
            constraints.into(),
            true,
            aligns_stack,
            None,
            false,
        )
    }

    /// Ends the block with assembly that falls through to `next`, or jumps to `target`: `${0:l}`.
    pub fn build_asm_goto(&self, code: &str, next: Block, target: Block) {
        let (builder, ty) = (self.inner.as_mut_ptr(), self.module.void_type().function_type(&[]));
        let (code, ty) = (self.create_asm(ty, code, "!i", false).as_value_ref(), ty.as_type_ref());
        let (next, target, name) = (next.0.as_mut_ptr(), &mut target.0.as_mut_ptr(), c"".as_ptr());
        unsafe {
            LLVMBuildCallBr(builder, ty, code, next, target, 1, null_mut(), 0, null_mut(), 0, name)
        };
    }

    /// `incoming` is not empty.
    pub fn build_phi(&self, incoming: &[(Value, Block)]) -> Instruction {
        let phi = Instruction::wrap(&unwrap_value(self.inner.build_phi(incoming[0].0.ty(), "")));
        incoming.iter().for_each(|&(value, predecessor)| phi.add_incoming(value, predecessor));
        phi
    }

    pub fn build_jump(&self, target: Block) -> Instruction {
        Instruction::wrap(&unwrap_value(self.inner.build_unconditional_branch(target.0)))
    }

    pub fn build_branch(
        &self,
        condition: Value,
        likelihood: Likelihood,
        then: Block,
        otherwise: Block,
    ) {
        let branch = self.inner.build_conditional_branch(condition.int_view(), then.0, otherwise.0);
        let branch = Instruction::wrap(&unwrap_value(branch));
        if likelihood == Likelihood::Rare {
            let name = self.module.context().metadata_string("branch_weights");
            let weight = |value| self.module.const_i32(value).int_view().into();
            branch.set_metadata("prof", &[name.into(), weight(1), weight(1 << 20)]);
        }
    }

    /// A release fence with respect to this thread's signal handlers.
    pub fn build_signal_fence(&self) {
        unwrap_value(self.inner.build_fence(AtomicOrdering::Release, true, ""));
    }

    pub fn build_return(&self) -> Instruction {
        Instruction::wrap(&unwrap_value(self.inner.build_return(None)))
    }

    pub fn build_unreachable(&self) {
        unwrap_value(self.inner.build_unreachable());
    }

    /// Creates a block that runs just before `next` if `condition` is true, and positions the builder
    /// before its terminator, which is returned. See [`Instruction::split_block`] for the cost.
    pub fn begin_if(
        &self,
        condition: Value,
        likelihood: Likelihood,
        next: Instruction,
    ) -> Instruction {
        let (head, then) = (next.block(), next.block().function().append_block());
        let tail = next.split_block();
        self.reopen_block(head);
        self.build_branch(condition, likelihood, then, tail);
        if likelihood == Likelihood::Unknown {
            then.0.move_after(head.0).expect("the blocks are in a function");
        }
        self.position_at_end(then);
        let jump = self.build_jump(tail);
        self.position_before(jump);
        jump
    }

    /// Branches just before `next` to `target`, which has no phi, in the rare case of `condition`.
    pub fn branch_if(&self, condition: Value, target: Block, next: Instruction) {
        let (head, tail) = (next.block(), next.split_block());
        self.reopen_block(head);
        self.build_branch(condition, Likelihood::Rare, target, tail);
        self.position_before(next);
    }
}
