//! Loading and unloading libraries.

use core::ffi::{c_int, c_void};

use once_cell::race::OnceBool;
use prustsan_checker::Checker;
use prustsan_dynamic_linker::real;
use prustsan_dynamic_linker::symbols::{ENDIAN, SymbolTable};
use prustsan_platform::{Site, arch, intercept_before, modules};
use prustsan_unwinder::{FrameLayout, callers};

use crate::start::ensure_started;
use crate::{checker, in_runtime, intercept};

/// What a mode's start symbol does. `caller` is an instrumented unit's constructor, or the dynamic
/// linker.
pub fn start_module(caller: usize) {
    ensure_started();
    in_runtime(|| prustsan_unwinder::instrumented::register(caller));
}

/// The function `name` of the library that holds `caller`, or else that of the first library to
/// define one. This also finds what a library that was loaded privately keeps from the others.
#[cfg(all(feature = "thread", not(test)))]
pub fn find_function_for_caller(caller: usize, name: &core::ffi::CStr) -> Option<usize> {
    in_runtime(|| {
        let mut tables = SymbolTable::list_loaded();
        tables.retain(|table| !table.extent.contains(&real::all().as_ptr().addr()));
        // SAFETY: a library whose function is requested is in use.
        let function = |table: &SymbolTable| unsafe { table.find_function(name) };
        let own = tables.iter().rfind(|table| table.extent.contains(&caller));
        own.into_iter().chain(&tables).find_map(function)
    })
}

// `dlopen` finds run paths and `$ORIGIN` by its return address, which must stay the program's.
intercept_before!(dlopen => before_dlopen, unless is_loader_wrapped => open_wrapped);

extern "C" fn is_loader_wrapped() -> bool {
    checker().wraps_loader()
}

/// `dlopen` for a mode that must know when it returns.
unsafe extern "C" fn open_wrapped(path: usize, flags: usize) -> usize {
    unsafe {
        let (site, _frame) = (Site::current(), prustsan_platform::FrameGuard);
        let (function, mut library) = (libc::dlopen as *const () as usize, 0);
        let return_address = find_return_instruction(site.parent().pc);
        checker().call_loader(site, &mut || {
            library = match return_address {
                Some(address) => arch::call_with_return_address(path, flags, function, address),
                None => libc::dlopen(path as *const _, flags as c_int).addr(),
            };
        });
        library
    }
}

/// A return instruction in the module that holds `caller`, unless that is the runtime's own. No
/// unwind table describes it, so no unwinder applies another function's rules to it.
fn find_return_instruction(caller: usize) -> Option<usize> {
    let (code, flags) = modules::find_segment(caller)?;
    if flags & libc::PF_R == 0 || code.contains(&(open_wrapped as *const () as usize)) {
        return None;
    }
    // SAFETY: the segment is readable, and stays mapped while its function is running.
    let is_return = |&address: &usize| unsafe { *(address as *const u8) } == arch::RETURN_OPCODE;
    code.filter(is_return).find(|&address| FrameLayout::find(address).is_none())
}

unsafe extern "C" fn before_dlopen(_path: usize, flags: usize) {
    unsafe {
        static REDIRECTED: OnceBool = OnceBool::new();
        ensure_started();
        if flags as c_int & libc::RTLD_DEEPBIND != 0 {
            REDIRECTED.get_or_init(|| {
                redirect(&SymbolTable::list_loaded());
                true
            });
        }
    }
}

/// A deep-bound library looks in libc before the program, and would give our blocks to libc's
/// `free`. So make the hidden functions' own symbols name the interceptors.
unsafe fn redirect(modules: &[SymbolTable]) {
    unsafe {
        for real in real::all() {
            let Some(interceptor) =
                modules.iter().find_map(|module| module.find_function(real.name()))
            else {
                continue;
            };
            for module in modules {
                let original = real.address().wrapping_sub(module.bias) as u64;
                let definitions = module.find_definitions(real.name());
                for symbol in definitions.filter(|symbol| symbol.st_value.get(ENDIAN) == original) {
                    let value = interceptor.wrapping_sub(module.bias);
                    module.patch_word((&raw const symbol.st_value).addr(), value);
                }
            }
        }
    }
}

intercept! {
    fn dlclose(site; library: *mut c_void) -> c_int {
        let mut result = 0;
        checker().call_loader(site, &mut || result = prustsan_symbolizer::track_unload(|| real(library)));
        callers::clear_cache();
        result
    }
}
