//! Libraries' variables that have an interceptor's name, such as `int shutdown`.
//!
//! Without the runtime, a library that precedes libc provides such a name. With it, the dynamic
//! linker has bound every reference to the interceptor, which start-up undoes.

use core::ffi::CStr;

use object::elf::{self, RelocationType};
use object::read::elf::Sym;
use prustsan_platform::arch::{self, relocation as kind};

use crate::symbols::{ENDIAN, Symbol, SymbolTable, is_variable};

/// Binds `modules`' references to `name` to `variable`, which `owner` defines, if they are bound to
/// the interceptor in `runtime`.
///
/// # Safety
/// The modules are relocated, and no code of the program has run.
pub unsafe fn rebind_variable(
    modules: &[SymbolTable],
    runtime: &SymbolTable,
    name: &CStr,
    (owner, variable): (&SymbolTable, &Symbol),
) {
    unsafe {
        let Some(interceptor) = runtime.find_definition(name).filter(|it| !is_variable(it)) else {
            return;
        };
        // For `dlsym` and for libraries that are loaded later, a symbol with no value is undefined.
        let mut undefined = *interceptor;
        undefined.st_shndx.set(ENDIAN, elf::SHN_UNDEF);
        undefined.st_value.set(ENDIAN, 0);
        runtime.patch_word(core::ptr::from_ref(interceptor).addr(), undefined);

        let (tls_index, tls_block) = owner.tls;
        for module in modules {
            let references = module.find_relocations(name);
            for (relocation, _) in references.filter(|(_, it)| it.st_type() != elf::STT_FUNC) {
                let offset =
                    variable.st_value(ENDIAN).wrapping_add_signed(relocation.r_addend) as usize;
                let value = match RelocationType(relocation.r_info as u32) {
                    kind::GLOBAL_DATA | kind::ABSOLUTE => owner.bias.wrapping_add(offset),
                    kind::TLS_MODULE => tls_index,
                    kind::TLS_BLOCK_OFFSET => offset,
                    kind::THREAD_POINTER_OFFSET => {
                        (tls_block + offset).wrapping_sub(arch::thread_pointer())
                    }
                    _ => continue,
                };
                module.patch_word(module.bias.wrapping_add(relocation.r_offset as usize), value);
            }
        }
    }
}
