//! The functions that interceptors hide. Packaging gives each a slot to jump through.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use crate::symbols::{SymbolTable, is_variable};
use crate::variables::rebind_variable;

#[repr(C)]
pub struct RealFunction {
    slot: AtomicUsize,
    name: *const c_char,
}

impl RealFunction {
    pub fn name(&self) -> &'static CStr {
        // SAFETY: a constant string.
        unsafe { CStr::from_ptr(self.name) }
    }

    pub fn address(&self) -> usize {
        self.slot.load(Ordering::Relaxed)
    }
}

unsafe extern "C" {
    static __prustsan_real_begin: [RealFunction; 0];
    static __prustsan_real_end: [RealFunction; 0];
}

/// In the order of their names.
pub fn all() -> &'static [RealFunction] {
    let (begin, end) = (&raw const __prustsan_real_begin, &raw const __prustsan_real_end);
    let begin = core::hint::black_box(begin.cast::<RealFunction>());
    // SAFETY: packaging lays the table out between the two symbols.
    unsafe {
        core::slice::from_raw_parts(begin, (end.addr() - begin.addr()) / size_of::<RealFunction>())
    }
}

struct LaterModules(&'static [SymbolTable]);

// SAFETY: the tables describe modules that are never unloaded.
unsafe impl Send for LaterModules {}
// SAFETY: as above, and they are only read.
unsafe impl Sync for LaterModules {}

/// The modules that follow the runtime's and were loaded at start-up. They are never unloaded.
static LATER_MODULES: OnceBox<LaterModules> = OnceBox::new();

/// The next definition of `name` after the runtime's, among the modules loaded at start-up. Takes
/// no lock, and leaves `dlerror` alone.
pub fn find_next_definition(name: &CStr) -> Option<usize> {
    // `RTLD_DEEPBIND` makes an intercepted function's own symbol name the interceptor.
    if let Ok(index) = all().binary_search_by(|real| real.name().cmp(name)) {
        let address = all()[index].address();
        return (address != __prustsan_unresolved as *const () as usize).then_some(address);
    }
    // SAFETY: the modules are relocated.
    unsafe {
        let modules = LATER_MODULES.get()?.0;
        modules
            .iter()
            .find_map(|module| Some(module.resolve_address(module.find_definition(name)?)))
    }
}

/// Fills the slots. Doing so on first use would not be safe in a signal handler.
///
/// `dlsym` will not do: a failure calls `malloc`, which may be the program's own and cannot run yet,
/// and it misses the functions that glibc keeps only for old libraries.
pub fn resolve_all() {
    let modules = &*SymbolTable::list_loaded().leak();
    let own = modules.iter().position(|table| table.extent.contains(&all().as_ptr().addr()));
    let later = &modules[own.map_or(0, |own| own + 1)..];
    _ = LATER_MODULES.set(Box::new(LaterModules(later)));
    for real in all() {
        let name = real.name();
        let mut definitions = later
            .iter()
            .filter_map(|module| Some((module, module.find_definition(name)?)))
            .peekable();
        // SAFETY: those modules are relocated and stay loaded, and this is start-up.
        unsafe {
            if let Some(own) = own
                && let Some(variable) = definitions.next_if(|(_, symbol)| is_variable(symbol))
                && modules[..own].iter().all(|module| module.find_definition(name).is_none())
            {
                rebind_variable(modules, &modules[own], name, variable);
            }
            if let Some((module, symbol)) = definitions.find(|(_, symbol)| !is_variable(symbol)) {
                real.slot.store(module.resolve_address(symbol), Ordering::Relaxed);
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_unresolved() -> ! {
    prustsan_report::fatal!("the program called a library function that was not loaded at start-up")
}
