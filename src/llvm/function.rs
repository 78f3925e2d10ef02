//! `llvm::Function` and `llvm::BasicBlock`.

use std::ffi::c_void;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use super::sys::core::*;
use super::{Builder, Call, Global, Instruction, Module, Opcode, Type, Value, bind_shim, subclass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    PreserveMost = 14,
}

/// The identifier of an enum attribute. `None` if `name` is that of a string attribute.
pub(super) fn get_attribute_kind(name: &str) -> Option<u32> {
    Some(Attribute::get_named_enum_kind_id(name)).filter(|&kind| kind != 0)
}

subclass!(Function: Global);

bind_shim! { Function, Function:
    /// Adds the function to `llvm.global_ctors` or `llvm.global_dtors`, keyed by its comdat.
    pub fn add_to_structors(priority: i32, is_destructor: bool) = prustsan_add_to_structors;
    fn is_library_function(analysis_manager: *mut c_void) -> bool = prustsan_is_library_function;
    fn clone_definition() -> Function = prustsan_clone_function;
    fn eliminate_unreachable_blocks() = prustsan_drop_unreachable_blocks;
}

impl Function {
    pub(super) fn function_view(self) -> FunctionValue<'static> {
        unsafe { FunctionValue::new(self.raw()) }.expect("the value is a function")
    }

    pub fn is_intrinsic(self) -> bool {
        self.function_view().get_intrinsic_id() != 0
    }

    /// Whether this is an intrinsic, a library function that LLVM knows, or has a reserved name.
    pub fn is_system_function(self, module: Module) -> bool {
        self.is_intrinsic()
            || self.name().starts_with("__")
            || self.is_library_function(module.0.analysis_manager)
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        self.function_view().get_basic_block_iter().map(Block)
    }

    pub fn entry_block(self) -> Block {
        self.blocks().next().expect("a definition has blocks")
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn calls(self) -> impl Iterator<Item = Call> {
        self.instructions().filter_map(|it| it.as_call())
    }

    pub fn append_block(self) -> Block {
        Block(self.ty().context().append_basic_block(self.function_view(), ""))
    }

    pub fn parameters(self) -> impl Iterator<Item = Value> {
        let indices = 0..self.function_view().count_params();
        indices.map(move |index| Value::wrap(unsafe { LLVMGetParam(self.raw(), index) }))
    }

    /// The type that callers copy for a `byval` parameter.
    pub fn byval_type(self, index: u32) -> Option<Type> {
        self.get_byval_type(index)
    }

    pub fn parameter_alignment(self, index: u32) -> u64 {
        self.get_parameter_alignment(index)
    }

    pub fn set_convention(self, convention: Convention) {
        self.function_view().set_call_conventions(convention as u32);
    }

    /// Whether the function has the enum attribute `name`.
    pub fn has_attribute(self, name: &str) -> bool {
        let find = |kind| self.function_view().get_enum_attribute(AttributeLoc::Function, kind);
        get_attribute_kind(name).and_then(find).is_some()
    }

    /// The value of the string attribute `name`.
    pub fn attribute_value(self, name: &str) -> Option<String> {
        let attribute = self.function_view().get_string_attribute(AttributeLoc::Function, name)?;
        Some(attribute.get_string_value().to_string_lossy().into_owned())
    }

    pub fn add_attribute(self, name: &str) {
        self.set_attribute(name, "");
    }

    /// Sets a string attribute, or an enum attribute whose `value` is a number or empty.
    pub fn set_attribute(self, name: &str, value: &str) {
        let context = self.ty().context();
        let attribute = match get_attribute_kind(name) {
            Some(kind) => context.create_enum_attribute(kind, value.parse().unwrap_or(0)),
            None => context.create_string_attribute(name, value),
        };
        self.function_view().add_attribute(AttributeLoc::Function, attribute);
    }

    /// Removes the enum attribute `name` from the function and its parameters.
    pub fn remove_attribute(self, name: &str) {
        let (view, kind) =
            (self.function_view(), get_attribute_kind(name).expect("an enum attribute"));
        for location in
            (0..view.count_params()).map(AttributeLoc::Param).chain([AttributeLoc::Function])
        {
            view.remove_enum_attribute(location, kind);
        }
    }

    /// Adds a copy of this definition, with internal linkage, to its module.
    pub fn clone_as_internal(self) -> Function {
        assert!(!self.is_declaration());
        self.clone_definition()
    }

    /// Afterwards no pointer is defined in terms of itself, except through a phi.
    ///
    /// # Safety
    /// No existing handle for a block or instruction of this function is used afterwards.
    pub unsafe fn delete_unreachable_blocks(self) {
        assert!(!self.is_declaration());
        self.eliminate_unreachable_blocks();
    }

    pub fn erase(self) {
        assert!(self.is_declaration() && self.users().next().is_none());
        self.detach();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) BasicBlock<'static>);

bind_shim! { Block, Block:
    /// Replaces `old` with `new` as an incoming block of this block's phis.
    pub fn replace_predecessor(old: Block, new: Block) = prustsan_replace_predecessor;
    fn find_insertion_point() -> Option<Instruction> = prustsan_first_insertion_point;
}

impl Block {
    pub fn function(self) -> Function {
        Function::wrap(&self.0.get_parent().expect("the block is in a function"))
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction> {
        self.0.get_instructions().inspect(super::count_visit).map(|it| Instruction::wrap(&it))
    }

    pub fn phis(self) -> impl Iterator<Item = Instruction> {
        self.instructions().take_while(|it| it.opcode() == Opcode::Phi)
    }

    /// Adds a phi before all instructions and debug records of the block.
    pub fn prepend_phi(self, module: Module, incoming: &[(Value, Block)]) -> Value {
        let first = self.instructions().next().expect("a block has a terminator");
        let builder = Builder::before(module, first);
        unsafe {
            LLVMPositionBuilderBeforeInstrAndDbgRecords(builder.inner.as_mut_ptr(), first.raw())
        };
        builder.build_phi(incoming).value()
    }

    /// The first instruction that is not a phi or landing pad.
    pub fn first_insertion_point(self) -> Instruction {
        self.find_insertion_point().expect("the block has an insertion point")
    }

    pub fn terminator(self) -> Instruction {
        Instruction::wrap(&self.0.get_terminator().expect("the block has a terminator"))
    }

    pub fn predecessors(self) -> impl Iterator<Item = Block> {
        let label = Value::wrap(unsafe { LLVMBasicBlockAsValue(self.0.as_mut_ptr()) });
        label.user_instructions().map(Instruction::block)
    }

    pub fn successors(self) -> impl Iterator<Item = Block> {
        let terminator = self.terminator().raw();
        let indices = 0..unsafe { LLVMGetNumSuccessors(terminator) };
        indices
            .filter_map(move |it| unsafe { BasicBlock::new(LLVMGetSuccessor(terminator, it)) })
            .map(Block)
    }

    /// Redirects the terminator's edges from `old` to `new`. It updates no phi.
    pub fn replace_successor(self, old: Block, new: Block) {
        for (index, _) in (0..).zip(self.successors()).filter(|edge| edge.1 == old) {
            unsafe { LLVMSetSuccessor(self.terminator().raw(), index, new.0.as_mut_ptr()) }
        }
    }
}
