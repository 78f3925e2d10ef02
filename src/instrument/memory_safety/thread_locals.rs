//! Gives thread-local arrays and structures a redzone after them. It is small, since every thread's
//! stack pays for it.

use prustsan_abi::entry;

use super::layout::GLOBAL_ALIGNMENT;
use crate::instrument::linking::{AFTER_START_PRIORITY, add_procedure};
use crate::llvm::{Module, Variable};

/// A definition that another may replace could leave the redzone over that one's neighbour.
pub fn can_pad(variable: Variable) -> bool {
    variable.value_type().is_aggregate()
        && !variable.has_comdat()
        && (variable.has_local_linkage() || variable.is_dso_local())
}

pub fn pad_variables(module: Module, variables: &[Variable]) {
    if variables.is_empty() {
        return;
    }
    let (constructor, register) = add_procedure(module, "prustsan.register_thread_locals");
    let (destructor, unregister) = add_procedure(module, "prustsan.unregister_thread_locals");
    for &variable in variables {
        let size = module.allocation_size(variable.value_type());
        let padded_size = (size + GLOBAL_ALIGNMENT).next_multiple_of(GLOBAL_ALIGNMENT);
        let location = module.add_string(&match variable.source_variable().1 {
            0 => module.source_name(),
            line => format!("{}:{line}", module.source_name()),
        });
        location.set_unnamed_address(false);
        let arguments = [
            register.build_intrinsic(
                "llvm.threadlocal.address",
                &[module.ptr_type()],
                &[variable.value()],
            ),
            module.const_i64(size),
            module.const_i64(padded_size),
            module.add_string(&variable.name()).value(),
            location.value(),
        ];
        register.call_runtime(entry::REGISTER_THREAD_LOCAL, &arguments);
        unregister.call_runtime(entry::UNREGISTER_THREAD_LOCAL, &[location.value()]);
        variable.set_alignment(module.preferred_alignment(variable).max(GLOBAL_ALIGNMENT));
        variable.append_padding(module, padded_size - size);
    }
    constructor.add_to_structors(AFTER_START_PRIORITY, false);
    destructor.add_to_structors(AFTER_START_PRIORITY, true);
}
