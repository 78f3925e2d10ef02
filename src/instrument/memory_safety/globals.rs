//! Gives globals a redzone on each side, and tells the runtime of them and of their initializers.
//!
//! A global moves into a private container and is replaced by an alias. Its descriptor goes into
//! one section, and is discarded with the container, so one constructor serves a linked file.

use std::mem::offset_of;

use prustsan_abi::global::{self, DYNAMICALLY_INITIALIZED};

use super::layout::{GLOBAL_ALIGNMENT, get_global_redzones};
use super::{Emitter, thread_locals};
use crate::instrument::linking::{AFTER_START_PRIORITY, add_procedure};
use crate::llvm::{Linkage, Opcode, Value, Variable};
use prustsan_abi::entry;

const SECTION: &str = "prustsan_globals";

/// Data that the compiler makes and only its own code indexes: tables of other instrumentation and
/// of switches, and C++ vtables, type information and guards.
const COMPILER_PREFIXES: [&str; 7] =
    ["llvm.", "__llvm", "__prof", "__sancov_", "switch.table.", "_ZT", "_ZGV"];

/// Constructors up to this priority belong to the implementation.
const RESERVED_PRIORITIES: u64 = 100;

/// Whether something reads `section` as a table or a record, which a redzone would break. The
/// linker gives `__start_` and `__stop_` symbols to a section whose name is a C identifier.
fn has_fixed_layout(section: &str) -> bool {
    const PREFIXES: [&str; 12] = [
        ".preinit_array",
        ".init",
        ".fini",
        ".ctors",
        ".dtors",
        ".note",
        ".interp",
        ".debug",
        ".comment",
        ".gnu",
        ".llvm",
        "llvm.",
    ];
    section.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        || PREFIXES.iter().any(|prefix| section.starts_with(prefix))
}

impl Emitter {
    /// Must be called before instrumentation adds variables of its own.
    pub(super) fn find_variables_to_pad(self) -> Vec<Variable> {
        self.module.variables().filter(|&variable| self.can_pad(variable)).collect()
    }

    fn can_pad(self, variable: Variable) -> bool {
        let is_exact_definition = match variable.linkage() {
            Linkage::External | Linkage::Internal | Linkage::Private => !variable.is_declaration(),
            Linkage::LinkOnceODR | Linkage::WeakODR => variable.has_comdat(),
            _ => false,
        };
        let name = variable.name();
        // A second definition of one shows that a class is defined twice.
        let is_sole_vtable = name.starts_with("_ZTV") && variable.linkage() == Linkage::External;
        is_exact_definition
            && (!variable.is_thread_local() || thread_locals::can_pad(variable))
            && !variable.has_layout_constraints()
            && !variable.section().is_some_and(|section| has_fixed_layout(&section))
            && !self.settings.is_excluded(variable)
            && variable.ty().address_space() == Some(0)
            && (is_sole_vtable || !COMPILER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
            && self.module.allocation_size(variable.value_type()) > 0
            && self.module.preferred_alignment(variable) < 1 << 31
    }

    pub(super) fn pad_variables(self, variables: &[Variable]) {
        let (thread_locals, variables): (Vec<Variable>, Vec<Variable>) =
            variables.iter().partition(|variable| variable.is_thread_local());
        thread_locals::pad_variables(self.module, &thread_locals);
        let mut initializers =
            self.module.constructors().filter(|it| it.0 > RESERVED_PRIORITIES).peekable();
        if variables.is_empty() && initializers.peek().is_none() {
            return;
        }
        let unit = self.module.add_string(&self.module.source_name());
        unit.set_unnamed_address(false);
        for (_, function) in
            initializers.filter(|it| !it.1.is_declaration() && !it.1.has_attribute("naked"))
        {
            let start = super::allocas::find_body_start(self.module, function);
            self.builder_before(start).call_runtime(entry::BEFORE_INITIALIZERS, &[unit.value()]);
            let exits = function.blocks().map(|block| block.terminator());
            for exit in exits.filter(|exit| exit.opcode() == Opcode::Return) {
                self.builder_before(exit).call_runtime(entry::AFTER_INITIALIZERS, &[]);
            }
        }
        if !variables.is_empty() {
            let descriptors: Vec<Variable> =
                variables.iter().map(|&it| self.pad_variable(it, unit)).collect();
            self.module.add_compiler_used(&descriptors);
            self.register_section();
        }
    }

    /// Returns the variable's descriptor.
    fn pad_variable(self, variable: Variable, unit: Variable) -> Variable {
        let (module, int) = (self.module, self.module.int_type(32));
        let size = module.allocation_size(variable.value_type());
        let alignment = module.preferred_alignment(variable);
        let (left, right) = get_global_redzones(size, alignment);
        // A linker script or a tool may expect the variable at the start of its section.
        let left = if variable.section().is_some() { 0 } else { left };
        let redzone = |size| module.int_type(8).array_type(size).const_zero();
        let value = variable.initializer().expect("the variable is a definition");
        let padded = module.const_struct(&[redzone(left), value, redzone(right)]);
        let container = module.define_variable("prustsan.padded", padded, Linkage::Private);
        container.set_read_only(variable.is_read_only());
        container.set_alignment(alignment.max(GLOBAL_ALIGNMENT));

        let (pointer, word) = (module.ptr_type(), module.int_type(64));
        let ty = module.struct_type(&[pointer, word, int, int, int, int, int, int, pointer]);
        let descriptor = module.add_variable("prustsan.global", ty, Linkage::Private);
        let name = module.add_string(&get_display_name(variable));
        let relative = |field, target| module.const_relative_pointer(descriptor, field, target);
        let flags = if variable.metadata().is_dynamically_initialized {
            DYNAMICALLY_INITIALIZED
        } else {
            0
        };
        descriptor.set_initializer(module.const_struct(&[
            container.const_offset(module, left),
            module.const_i64(size),
            int.const_int(left),
            int.const_int(right),
            relative(offset_of!(global::Global, name), name),
            relative(offset_of!(global::Global, unit), unit),
            int.const_int(variable.source_variable().1.into()),
            int.const_int(flags.into()),
            self.add_odr_indicator(variable),
        ]));
        descriptor.set_section(SECTION);
        descriptor.set_alignment(align_of::<global::Global>() as u64);
        variable.move_into(module, container, left as u32);
        descriptor.associate_with(container);
        descriptor
    }

    /// A byte that is bound as the variable is, so that all definitions of its name share one.
    fn add_odr_indicator(self, variable: Variable) -> Value {
        if variable.linkage() != Linkage::External || variable.has_comdat() {
            return self.module.const_null();
        }
        let name = format!("__prustsan_odr_{}", variable.name().trim_start_matches('\u{1}'));
        let zero = self.module.int_type(8).const_zero();
        let indicator = self.module.define_variable(&name, zero, Linkage::External);
        indicator.copy_binding_from(*variable);
        indicator.value()
    }

    fn register_section(self) {
        let bounds = ["start", "stop"].map(|end| {
            let name = format!("__{end}_{SECTION}");
            let bound =
                self.module.add_variable(&name, self.module.int_type(8), Linkage::ExternalWeak);
            bound.set_hidden();
            bound.value()
        });
        let procedures = [
            ("prustsan.register", entry::REGISTER_GLOBALS, false),
            ("prustsan.unregister", entry::UNREGISTER_GLOBALS, true),
        ];
        for (name, callee, is_destructor) in procedures {
            let (function, builder) = add_procedure(self.module, name);
            builder.call_runtime(callee, &bounds);
            function.make_link_once(self.module);
            function.add_to_structors(AFTER_START_PRIORITY, is_destructor);
        }
    }
}

fn get_display_name(variable: Variable) -> String {
    let name = variable.name();
    if name.starts_with(".str") { "<string literal>".to_owned() } else { name }
}
