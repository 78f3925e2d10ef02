//! The ELF relocation types that refer to a variable.

pub use object::elf::{
    R_X86_64_64 as ABSOLUTE, R_X86_64_DTPMOD64 as TLS_MODULE,
    R_X86_64_DTPOFF64 as TLS_BLOCK_OFFSET, R_X86_64_GLOB_DAT as GLOBAL_DATA,
    R_X86_64_TPOFF64 as THREAD_POINTER_OFFSET,
};
