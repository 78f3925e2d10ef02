//! The module that a pass runs on: its data layout, types, constants and symbols.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use inkwell::context::ContextRef;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::FlagBehavior;
use inkwell::targets::{ByteOrdering, TargetData};
use inkwell::types::{AsTypeRef, BasicType};

use super::sys::core::*;
use super::sys::prelude::LLVMModuleRef;
use super::sys::target::LLVMGetModuleDataLayout;
use super::{Function, Linkage, Type, Value, Variable, iterate_list};

unsafe extern "C" {
    fn prustsan_delete_detached();
    fn prustsan_index_type(module: LLVMModuleRef, pointer: Type) -> Type;
    fn prustsan_add_compiler_used(module: LLVMModuleRef, globals: *const Variable, count: usize);
}

/// What a pass borrows from the pass manager. inkwell would dispose of it on drop.
pub(super) struct PassState {
    pub module: inkwell::module::Module<'static>,
    layout: TargetData,
    /// The `ModuleAnalysisManager`.
    pub analysis_manager: *mut c_void,
}

#[derive(Clone, Copy)]
pub struct Module(pub(super) &'static PassState);

impl Module {
    /// Calls `pass` with a handle for `module`, and then deletes the values that it erased.
    ///
    /// # Safety
    /// `module` is a live `llvm::Module` and `analysis_manager` its `ModuleAnalysisManager`. `pass` keeps
    /// no handle after it returns.
    pub unsafe fn run_pass(
        module: *mut c_void,
        analysis_manager: *mut c_void,
        pass: impl FnOnce(Module),
    ) {
        unsafe {
            let layout = TargetData::new(LLVMGetModuleDataLayout(module.cast()));
            let module = inkwell::module::Module::new(module.cast());
            let state = ManuallyDrop::new(PassState { module, layout, analysis_manager });
            pass(Module(&*std::ptr::from_ref(&*state)));
            prustsan_delete_detached();
        }
    }

    pub(super) fn raw(self) -> LLVMModuleRef {
        self.0.module.as_mut_ptr()
    }

    pub(super) fn context(self) -> ContextRef<'static> {
        self.0.module.get_context()
    }

    pub fn source_name(self) -> String {
        self.0.module.get_source_file_name().to_string_lossy().into_owned()
    }

    pub fn triple(self) -> String {
        self.0.module.get_triple().as_str().to_string_lossy().into_owned()
    }

    pub fn is_big_endian(self) -> bool {
        self.0.layout.get_byte_ordering() == ByteOrdering::BigEndian
    }

    /// The number of bytes that a store of `ty` may write.
    pub fn store_size(self, ty: Type) -> u64 {
        assert!(ty.is_sized() && !ty.is_scalable());
        self.0.layout.get_store_size(&ty)
    }

    /// The distance between array elements of type `ty`.
    pub fn allocation_size(self, ty: Type) -> u64 {
        assert!(ty.is_sized() && !ty.is_scalable());
        self.0.layout.get_abi_size(&ty)
    }

    pub fn preferred_alignment(self, variable: Variable) -> u64 {
        self.0.layout.get_preferred_alignment_of_global(&variable.global_view()).into()
    }

    /// The integer type of offsets from a pointer of type `pointer`.
    pub fn index_type(self, pointer: Type) -> Type {
        assert!(pointer.is_pointer());
        unsafe { prustsan_index_type(self.raw(), pointer) }
    }

    pub fn has_flag(self, name: &str) -> bool {
        self.0.module.get_flag(name).is_some()
    }

    /// Adds a flag that modules linked with this one need not have.
    pub fn add_flag(self, name: &str) {
        self.0.module.add_basic_value_flag(name, FlagBehavior::Warning, self.const_i32(1));
    }

    pub fn void_type(self) -> Type {
        Type::wrap(self.context().void_type().as_type_ref())
    }

    pub fn int_type(self, bit_width: u32) -> Type {
        Type::wrap(unsafe { LLVMIntTypeInContext(self.context().raw(), bit_width) })
    }

    /// A pointer in address space 0.
    pub fn ptr_type(self) -> Type {
        Type::wrap(self.context().ptr_type(Default::default()).as_type_ref())
    }

    pub fn struct_type(self, fields: &[Type]) -> Type {
        let (start, count) = (fields.as_ptr() as *mut _, fields.len() as u32);
        Type::wrap(unsafe { LLVMStructTypeInContext(self.context().raw(), start, count, 0) })
    }

    pub fn const_i32(self, value: u64) -> Value {
        self.int_type(32).const_int(value)
    }

    pub fn const_i64(self, value: u64) -> Value {
        self.int_type(64).const_int(value)
    }

    pub fn const_null(self) -> Value {
        self.ptr_type().const_zero()
    }

    pub fn const_struct(self, fields: &[Value]) -> Value {
        let (start, count) = (fields.as_ptr() as *mut _, fields.len() as u32);
        Value::wrap(unsafe { LLVMConstStructInContext(self.context().raw(), start, count, 0) })
    }

    /// The `i32` distance to `target` from the field at `offset` in `variable`.
    pub fn const_relative_pointer(
        self,
        variable: Variable,
        offset: usize,
        target: Variable,
    ) -> Value {
        let field = variable.const_offset(self, offset as u64);
        let address = |it: Value| it.pointer_view().const_to_int(self.context().i64_type());
        let distance = address(target.value()).const_sub(address(field));
        Value::wrap(&distance.const_truncate(self.context().i32_type()))
    }

    /// Definitions and declarations.
    pub fn functions(self) -> impl Iterator<Item = Function> {
        self.0.module.get_functions().map(|it| Function::wrap(&it))
    }

    pub fn variables(self) -> impl Iterator<Item = Variable> {
        self.0.module.get_globals().map(|it| Variable::wrap(&it))
    }

    pub fn ifunc_resolvers(self) -> impl Iterator<Item = Function> {
        iterate_list(unsafe { LLVMGetFirstGlobalIFunc(self.raw()) }, LLVMGetNextGlobalIFunc)
            .filter_map(|it| {
                Value::wrap_nullable(unsafe { LLVMGetGlobalIFuncResolver(it) })?.as_function()
            })
    }

    /// The priority and function of each entry of `llvm.global_ctors`.
    pub fn constructors(self) -> impl Iterator<Item = (u64, Function)> {
        let list = self.get_variable("llvm.global_ctors").and_then(Variable::initializer);
        (0..).map_while(move |index| list?.aggregate_element(index)).filter_map(|it| {
            Some((it.aggregate_element(0)?.as_unsigned()?, it.aggregate_element(1)?.as_function()?))
        })
    }

    pub fn get_function(self, name: &str) -> Option<Function> {
        self.0.module.get_function(name).as_ref().map(Function::wrap)
    }

    pub fn get_variable(self, name: &str) -> Option<Variable> {
        self.0.module.get_global(name).as_ref().map(Variable::wrap)
    }

    /// LLVM adds a suffix to `name` if it is in use.
    pub fn add_function(
        self,
        name: &str,
        result: Type,
        parameters: &[Type],
        linkage: Linkage,
    ) -> Function {
        let ty = result.function_type(parameters);
        Function::wrap(&self.0.module.add_function(name, ty, Some(linkage)))
    }

    pub fn add_variable(self, name: &str, ty: Type, linkage: Linkage) -> Variable {
        let variable = Variable::wrap(&self.0.module.add_global(ty, None, name));
        variable.set_linkage(linkage);
        variable
    }

    pub fn define_variable(self, name: &str, initializer: Value, linkage: Linkage) -> Variable {
        let variable = self.add_variable(name, initializer.ty(), linkage);
        variable.set_initializer(initializer);
        variable
    }

    /// Adds a private C string.
    pub fn add_string(self, text: &str) -> Variable {
        let bytes = Value::wrap(&self.context().const_string(text.as_bytes(), true));
        let string = self.define_variable("prustsan.text", bytes, Linkage::Private);
        string.set_read_only(true);
        string.set_unnamed_address(true);
        string.set_alignment(1);
        string
    }

    /// Stops the optimizer, but not the linker, from removing `variables`.
    pub fn add_compiler_used(self, variables: &[Variable]) {
        unsafe { prustsan_add_compiler_used(self.raw(), variables.as_ptr(), variables.len()) }
    }

    /// Declares an intrinsic such as `llvm.ctpop`, for the types that it is overloaded on.
    pub fn declare_intrinsic(self, name: &str, overloads: &[Type]) -> Function {
        let overloads: Vec<_> = overloads.iter().map(Type::as_basic_type_enum).collect();
        let found =
            Intrinsic::find(name).and_then(|it| it.get_declaration(&self.0.module, &overloads));
        Function::wrap(&found.expect("`name` is an intrinsic"))
    }
}
