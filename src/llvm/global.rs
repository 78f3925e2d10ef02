//! `llvm::GlobalValue` and `llvm::GlobalVariable`.

use inkwell::{GlobalVisibility, ThreadLocalMode};

use super::sys::core::*;
use super::{Linkage, Module, Type, Value, bind_shim, subclass};

subclass! {
    /// A function or a variable.
    Global: Value, global_view: GlobalValue
}

bind_shim! { Global, Global:
    /// Whether the symbol resolves to a definition in the same linked file.
    pub fn is_dso_local() -> bool = prustsan_is_dso_local;
    pub fn is_interposable() -> bool = prustsan_is_interposable;
    /// Copies the linkage, visibility and `dso_local` of `source`.
    pub fn copy_binding_from(source: Global) = prustsan_copy_binding;
}

impl Global {
    pub fn is_declaration(self) -> bool {
        self.global_view().is_declaration()
    }

    pub fn value_type(self) -> Type {
        Type::wrap(unsafe { LLVMGlobalGetValueType(self.raw()) })
    }

    pub fn linkage(self) -> Linkage {
        self.global_view().get_linkage()
    }

    pub fn has_local_linkage(self) -> bool {
        matches!(self.linkage(), Linkage::Internal | Linkage::Private)
    }

    pub fn set_linkage(self, linkage: Linkage) {
        self.global_view().set_linkage(linkage);
    }

    pub fn set_hidden(self) {
        self.global_view().set_visibility(GlobalVisibility::Hidden);
    }

    pub fn section(self) -> Option<String> {
        let section = self.global_view().get_section()?.to_string_lossy().into_owned();
        (!section.is_empty()).then_some(section)
    }

    pub fn has_comdat(self) -> bool {
        self.global_view().get_comdat().is_some()
    }

    /// Gives each linked file one hidden copy of this definition.
    pub fn make_link_once(self, module: Module) {
        self.set_linkage(Linkage::LinkOnceODR);
        self.set_hidden();
        self.global_view().set_comdat(module.0.module.get_or_insert_comdat(&self.name()));
    }

    pub fn join_comdat_of(self, owner: Global) {
        owner.global_view().get_comdat().inspect(|&it| self.global_view().set_comdat(it));
    }
}

subclass!(Variable: Global);

/// `GlobalValue::SanitizerMetadata`.
#[repr(C)]
pub struct VariableMetadata {
    pub no_address: bool,
    pub no_hwaddress: bool,
    pub is_dynamically_initialized: bool,
}

bind_shim! { Variable, Variable:
    pub fn metadata() -> VariableMetadata = prustsan_variable_metadata;
    /// Whether `#pragma clang section`, `!type` or `!associated` depends on the variable's layout.
    pub fn has_layout_constraints() -> bool = prustsan_has_layout_constraints;
    /// Whether this is the only definition, and no copy relocation moves it.
    pub fn can_increase_alignment() -> bool = prustsan_can_increase_alignment;
    /// Makes the linker keep this variable if and only if it keeps `owner`.
    pub fn associate_with(owner: Variable) = prustsan_associate;
    fn replace_with_alias(container: Variable, aliasee: Value, offset: u32) = prustsan_move_variable;
    fn replace_with_initializer(initializer: Value) = prustsan_retype_variable;
}

impl Variable {
    pub fn initializer(self) -> Option<Value> {
        Value::wrap_nullable(unsafe { LLVMGetInitializer(self.raw()) })
    }

    pub fn set_initializer(self, value: Value) {
        assert!(value.is_constant() && value.ty() == self.value_type());
        self.global_view().set_initializer(&value);
    }

    pub fn is_read_only(self) -> bool {
        self.global_view().is_constant()
    }

    pub fn set_read_only(self, is_read_only: bool) {
        self.global_view().set_constant(is_read_only);
    }

    pub fn is_thread_local(self) -> bool {
        self.global_view().is_thread_local()
    }

    pub fn make_initial_exec(self) {
        self.global_view().set_thread_local_mode(Some(ThreadLocalMode::InitialExecTLSModel));
    }

    pub fn set_unnamed_address(self, is_unnamed: bool) {
        self.global_view().set_unnamed_addr(is_unnamed);
    }

    pub fn set_alignment(self, alignment: u64) {
        self.global_view().set_alignment(alignment.min(1 << 31) as u32);
    }

    pub fn set_section(self, name: &str) {
        self.global_view().set_section(Some(name));
    }

    /// The constant address of the byte at `offset`.
    pub fn const_offset(self, module: Module, offset: u64) -> Value {
        let indices = [module.const_i64(offset).int_view()];
        Value::wrap(&unsafe {
            self.pointer_view().const_in_bounds_gep(module.int_type(8), &indices)
        })
    }

    /// Erases the variable. An alias for `offset` in `container` takes its name and uses.
    pub fn move_into(self, module: Module, container: Variable, offset: u32) {
        assert_eq!(unsafe { LLVMGetGlobalParent(self.raw()) }, module.raw());
        self.replace_with_alias(container, container.const_offset(module, offset.into()), offset);
    }

    /// Replaces this definition with one that is `size` bytes larger.
    pub fn append_padding(self, module: Module, size: u64) {
        let old = self.initializer().expect("the variable is a definition");
        let padding = module.int_type(8).array_type(size);
        // Some address spaces take no initializer.
        self.replace_with_initializer(match old.is_undefined() {
            true => {
                Value::wrap(unsafe { LLVMGetUndef(module.struct_type(&[old.ty(), padding]).raw()) })
            }
            false => module.const_struct(&[old, padding.const_zero()]),
        });
    }
}
