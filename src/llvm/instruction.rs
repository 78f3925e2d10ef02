//! `llvm::Instruction` and `llvm::CallBase`.

use inkwell::attributes::AttributeLoc;
use inkwell::values::{BasicMetadataValueEnum, LLVMTailCallKind};

use super::function::get_attribute_kind;
use super::sys::core::*;
use super::{AtomicOrdering, Block, Function, IntPredicate, Opcode, Type, Value};
use super::{bind_shim, copy_string, subclass, version};

subclass!(Instruction: Value, view: InstructionValue);

bind_shim! { Instruction, Instruction:
    /// The distance from the accessed field to the last one of its structure, by `!tbaa`; 0 if unknown.
    pub fn bytes_to_last_field() -> u64 = prustsan_bytes_to_last_field;
    /// Whether `!tbaa` says that this loads or stores a vtable pointer.
    pub fn is_vtable_access() -> bool = prustsan_is_vtable_access;
    /// Whether control always reaches the next instruction, or a successor.
    pub fn always_continues() -> bool = prustsan_always_continues;
    /// Whether this is an alloca of fixed-size elements that no calling convention uses.
    pub fn is_ordinary_alloca() -> bool = prustsan_is_ordinary_alloca;
    fn is_earlier_in_block(other: Instruction) -> bool = prustsan_comes_before;
    fn move_into_block(block: Block, next: Instruction) = prustsan_move_before;
    fn split_parent(parent: Block) -> Block = prustsan_split_block;
    fn rewrite_debug_records(anchor: Instruction, offset: u64) = prustsan_relocate_debug_info;
    fn replace_allocated_type(ty: Type) = prustsan_set_allocated_type;
}

impl Instruction {
    pub fn opcode(self) -> Opcode {
        version::normalize_opcode(self.view().get_opcode())
    }

    /// Whether this is a `br`. The condition, if there is one, is operand 0.
    pub fn is_branch(self) -> bool {
        version::BRANCH_OPCODES.contains(&self.opcode())
    }

    pub fn block(self) -> Block {
        Block(self.view().get_parent().expect("the instruction has not been erased"))
    }

    /// Returns `self`, or panics if it has been erased.
    pub(super) fn assert_attached(self) -> Instruction {
        self.block();
        self
    }

    pub fn has_same_location(self, other: Instruction) -> bool {
        self.view().get_debug_location() == other.view().get_debug_location()
    }

    pub fn next(self) -> Option<Instruction> {
        self.assert_attached()
            .view()
            .get_next_instruction()
            .inspect(super::count_visit)
            .as_ref()
            .map(Instruction::wrap)
    }

    pub fn previous(self) -> Option<Instruction> {
        self.assert_attached()
            .view()
            .get_previous_instruction()
            .inspect(super::count_visit)
            .as_ref()
            .map(Instruction::wrap)
    }

    pub fn operand_count(self) -> u32 {
        self.view().get_num_operands()
    }

    pub fn operand(self, index: u32) -> Value {
        assert!(index < self.operand_count());
        Value::wrap(unsafe { LLVMGetOperand(self.raw(), index) })
    }

    /// The indices of the operands that are `value`.
    pub fn find_operand(self, value: Value) -> impl Iterator<Item = u32> {
        (0..self.operand_count()).filter(move |&index| self.operand(index) == value)
    }

    pub fn set_operand(self, index: u32, value: Value) {
        assert_eq!(self.operand(index).ty(), value.ty());
        self.view().set_operand(index, value);
    }

    /// Of an alloca, load, store, atomicrmw or cmpxchg. inkwell refuses the last two.
    pub fn alignment(self) -> u64 {
        assert!(self.view().get_volatile().is_ok() || self.opcode() == Opcode::Alloca);
        // The largest alignment, 1 << 32, does not fit the C API's result.
        Some(unsafe { LLVMGetAlignment(self.raw()) }).filter(|&a| a != 0).map_or(1 << 32, u64::from)
    }

    pub fn set_alignment(self, alignment: u64) -> Instruction {
        self.view().set_alignment(alignment.min(1 << 31) as u32).expect("an alloca, load or store");
        self
    }

    pub fn is_volatile(self) -> bool {
        self.view().get_volatile() == Ok(true)
    }

    pub fn set_volatile(self, is_volatile: bool) {
        self.view().set_volatile(is_volatile).expect("a memory access");
    }

    /// The ordering of an atomic instruction or fence; for a cmpxchg, that on success.
    pub fn ordering(self) -> Option<AtomicOrdering> {
        match self.opcode() {
            Opcode::AtomicCmpXchg => {
                Some(unsafe { LLVMGetCmpXchgSuccessOrdering(self.raw()) }.into())
            }
            _ => {
                self.view().get_atomic_ordering().ok().filter(|&it| it != AtomicOrdering::NotAtomic)
            }
        }
    }

    /// The ordering of a cmpxchg on failure.
    pub fn failure_ordering(self) -> Option<AtomicOrdering> {
        let get = || unsafe { LLVMGetCmpXchgFailureOrdering(self.raw()) }.into();
        self.has_opcode(Opcode::AtomicCmpXchg).then(get)
    }

    /// Whether this is an atomic or a fence with `syncscope("singlethread")`.
    pub fn is_single_threaded(self) -> bool {
        self.ordering().is_some() && unsafe { LLVMIsAtomicSingleThread(self.raw()) != 0 }
    }

    pub fn icmp_predicate(self) -> Option<IntPredicate> {
        self.view().get_icmp_predicate()
    }

    pub fn allocated_type(self) -> Type {
        assert_eq!(self.opcode(), Opcode::Alloca);
        Type::wrap(unsafe { LLVMGetAllocatedType(self.raw()) })
    }

    /// Makes an alloca hold one value of type `ty`.
    pub fn set_allocated_type(self, ty: Type) {
        assert_eq!(self.opcode(), Opcode::Alloca);
        self.set_operand(0, self.operand(0).ty().const_int(1));
        self.replace_allocated_type(ty);
    }

    /// Describes this alloca's variable as being at `offset` from the pointer in the alloca `anchor`.
    pub fn relocate_debug_info(self, anchor: Instruction, offset: u64) {
        assert_eq!(self.block().function(), anchor.block().function());
        self.rewrite_debug_records(anchor, offset);
    }

    /// The source element type of a `getelementptr`, if it is a structure.
    pub fn indexed_struct_type(self) -> Option<Type> {
        let gep = self.as_opcode(Opcode::GetElementPtr)?;
        let ty = Type::wrap(unsafe { LLVMGetGEPSourceElementType(gep.raw()) });
        (ty.kind() == super::sys::LLVMTypeKind::LLVMStructTypeKind).then_some(ty)
    }

    /// The source lane of each lane of a shufflevector that is not poison.
    pub fn shuffle_mask(self) -> impl Iterator<Item = u32> {
        assert_eq!(self.opcode(), Opcode::ShuffleVector);
        let lanes = 0..unsafe { LLVMGetNumMaskElements(self.raw()) };
        lanes.filter_map(move |lane| unsafe { LLVMGetMaskValue(self.raw(), lane) }.try_into().ok())
    }

    pub fn add_incoming(self, value: Value, predecessor: Block) {
        let phi = inkwell::values::PhiValue::try_from(self.view()).expect("a phi");
        phi.add_incoming(&[(&value, predecessor.0)]);
    }

    /// The index of the operand that a phi takes from `predecessor`.
    pub fn incoming_index(self, predecessor: Block) -> u32 {
        assert_eq!(self.opcode(), Opcode::Phi);
        (0..self.operand_count())
            .find(
                |&it| unsafe { LLVMGetIncomingBlock(self.raw(), it) } == predecessor.0.as_mut_ptr(),
            )
            .expect("`predecessor` is an incoming block")
    }

    pub fn has_metadata(self, name: &str) -> bool {
        self.view().has_metadata()
            && self.view().get_metadata(self.ty().context().get_kind_id(name)).is_some()
    }

    /// Attaches a metadata node, which has no `operands` for a flag such as `nosanitize`.
    pub fn set_metadata(
        self,
        name: &str,
        operands: &[BasicMetadataValueEnum<'static>],
    ) -> Instruction {
        let context = self.ty().context();
        self.view()
            .set_metadata(context.metadata_node(operands), context.get_kind_id(name))
            .expect("a node");
        self
    }

    /// Orders two instructions of one block.
    pub fn comes_before(self, other: Instruction) -> bool {
        assert_eq!(self.block(), other.block());
        self.is_earlier_in_block(other)
    }

    pub fn move_before(self, next: Instruction) {
        assert_eq!(self.block().function(), next.block().function());
        self.move_into_block(next.block(), next);
    }

    /// Moves this instruction and those after it to a new block, to which the old one jumps. The cost is
    /// linear in the instructions moved, so split a block repeatedly from its end.
    pub fn split_block(self) -> Block {
        let tail = self.split_parent(self.block());
        tail.instructions().for_each(drop); // Counts the moved instructions as visits.
        tail
    }

    /// Removes the instruction and drops its operands. It is deleted when the pass ends.
    pub fn erase(self) {
        assert!(self.users().next().is_none() && self.view().get_parent().is_some());
        self.detach();
    }
}

subclass! {
    /// A call, invoke or callbr. Its arguments are its first operands, and its callee the last.
    Call: Instruction, call_view: CallSiteValue
}

bind_shim! { Call, Call:
    fn has_read_only_effects() -> bool = prustsan_only_reads_memory;
}

impl Call {
    fn called_operand(self) -> Value {
        self.operand(self.operand_count() - 1)
    }

    /// The function that a direct call names, even if its type differs from the call's.
    pub fn callee(self) -> Option<Function> {
        self.called_operand().as_function()
    }

    pub fn set_callee(self, callee: Function) {
        self.set_operand(self.operand_count() - 1, callee.value());
    }

    pub fn intrinsic_name(self) -> Option<String> {
        self.callee().filter(|callee| callee.is_intrinsic()).map(|callee| callee.name())
    }

    /// The code and constraints of inline assembly.
    pub fn inline_assembly(self) -> Option<(String, String)> {
        let assembly = Some(self.called_operand()).filter(|it| it.is_a(LLVMIsAInlineAsm))?.raw();
        let code = unsafe { copy_string(|length| LLVMGetInlineAsmAsmString(assembly, length)) };
        Some((code, unsafe { copy_string(|it| LLVMGetInlineAsmConstraintString(assembly, it)) }))
    }

    pub fn argument_count(self) -> u32 {
        self.call_view().count_arguments()
    }

    /// Whether the call or its callee has the enum attribute `name`.
    pub fn has_attribute(self, name: &str) -> bool {
        let find = |kind| self.call_view().get_enum_attribute(AttributeLoc::Function, kind);
        get_attribute_kind(name).and_then(find).is_some()
            || self.callee().is_some_and(|callee| callee.has_attribute(name))
    }

    pub fn add_attribute(self, name: &str) -> Call {
        let kind = get_attribute_kind(name).expect("an enum attribute");
        let attribute = self.ty().context().create_enum_attribute(kind, 0);
        self.call_view().add_attribute(AttributeLoc::Function, attribute);
        self
    }

    pub fn remove_attribute(self, name: &str) {
        let kind = get_attribute_kind(name).expect("an enum attribute");
        self.call_view().remove_enum_attribute(AttributeLoc::Function, kind);
    }

    /// The type that the call copies from a `byval` argument.
    pub fn byval_type(self, index: u32) -> Option<Type> {
        self.operand(index).ty().is_pointer().then(|| self.get_byval_type(index))?
    }

    pub fn argument_alignment(self, index: u32) -> u64 {
        self.get_parameter_alignment(index)
    }

    pub fn only_reads_memory(self) -> bool {
        self.assert_attached();
        self.has_read_only_effects()
    }

    pub fn is_must_tail(self) -> bool {
        self.view().get_tail_call_kind() == Ok(LLVMTailCallKind::LLVMTailCallKindMustTail)
    }
}
