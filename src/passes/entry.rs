//! The symbols that LLVM and `pipeline.cpp` call.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::llvm::{Module, version};
use crate::options::{self, StockOptions};

unsafe extern "C" {
    fn prustsan_register_passes(builder: *mut c_void);
}

/// `llvm::PassPluginLibraryInfo`. Version 1 ends before the last field.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_passes: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = initialize_on_load;

extern "C" fn initialize_on_load() {
    if version::PARSES_OPTIONS_BEFORE_PASS_PLUGINS {
        initialize();
    }
}

/// Exits if the host has another version of LLVM, and else registers the options.
///
/// Imports are bound lazily, so that any LLVM gets this far. One whose address is taken is bound at load
/// time, so it must exist in every version.
fn initialize() {
    let (expected, actual) = (version::MAJOR, version::get_host_major());
    if actual != Some(expected) {
        let actual = actual.map_or("15 or older".to_owned(), |major| major.to_string());
        eprintln!(
            "prustsan: error: this plugin is built for LLVM {expected}, but LLVM {actual} loaded \
             it; use clang-{expected}"
        );
        std::process::exit(1);
    }
    options::ALL.iter().for_each(|option| _ = option.register());
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn get_plugin_info() -> PluginInfo {
    initialize();
    PluginInfo {
        api_version: version::PLUGIN_API_VERSION,
        name: c"prustsan".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register_passes: prustsan_register_passes,
        before_code_generation: std::ptr::null(),
    }
}

/// # Safety
/// `name` is a C string, and `module` and `analysis_manager` are as [`Module::run_pass`] requires.
#[unsafe(no_mangle)]
unsafe extern "C" fn prustsan_run(
    name: *const c_char,
    stock: &StockOptions,
    optimize: bool,
    module: *mut c_void,
    analysis_manager: *mut c_void,
) {
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let run = |module: Module| {
        match catch_unwind(AssertUnwindSafe(|| super::run_pass(&name, module, *stock, optimize))) {
            Ok(result) => result.unwrap_or_else(|message| module.emit_error(None, &message)),
            Err(_) => {
                // The module may be partly rewritten, so compilation must not continue.
                eprintln!("prustsan: error: internal error in {name} on {}", module.source_name());
                std::process::exit(1);
            }
        }
    };
    unsafe { Module::run_pass(module, analysis_manager, run) }
}
