//! The major version of LLVM that the plugin is built for, and what differs between versions.

use std::ffi::{c_uint, c_void};

use super::Opcode;

pub const MAJOR: u32 = match u32::from_str_radix(env!("LLVM_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("build.rs sets LLVM_MAJOR to a number"),
};

/// Version 2 of `PassPluginLibraryInfo` adds a callback that runs before code generation.
pub const PLUGIN_API_VERSION: u32 = if MAJOR >= 22 { 2 } else { 1 };

/// Whether clang parses `-mllvm` before it loads `-fpass-plugin`. If so, `-fplugin` must load the plugin
/// first, and options are registered by an ELF constructor.
pub const PARSES_OPTIONS_BEFORE_PASS_PLUGINS: bool = MAJOR < 22;

/// The opcodes of `br`, with or without a condition.
pub(super) const BRANCH_OPCODES: &[Opcode] = cfg_select! {
    llvm_has_split_branch => { &[Opcode::UncondBr, Opcode::CondBr] }
    _ => { &[Opcode::Br] }
};

/// Maps `ptrtoaddr` to `ptrtoint`, from which it differs only in provenance.
pub(super) fn normalize_opcode(opcode: Opcode) -> Opcode {
    match opcode {
        #[cfg(llvm_has_ptrtoaddr)]
        Opcode::PtrToAddr => Opcode::PtrToInt,
        other => other,
    }
}

/// The major version of the LLVM that loaded the plugin. `None` before version 16.
pub fn get_host_major() -> Option<u32> {
    type GetVersion = unsafe extern "C" fn(&mut c_uint, &mut c_uint, &mut c_uint);
    let mut major = 0;
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"LLVMGetVersion".as_ptr());
        std::mem::transmute::<*mut c_void, Option<GetVersion>>(symbol)?(&mut major, &mut 0, &mut 0);
    }
    Some(major)
}
