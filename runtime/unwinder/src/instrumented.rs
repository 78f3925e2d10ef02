//! Which modules are instrumented, and so keep frame pointers.

use alloc::collections::BTreeSet;
use core::ops::Range;

use prustsan_platform::sync::{ForkLock, Mutex};

/// An address in the constructor of each instrumented unit.
static CONSTRUCTORS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Whether some of the module at these addresses is instrumented.
pub fn is_instrumented(module: Range<usize>) -> bool {
    // SAFETY: has no preconditions.
    let linker = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let is_linker = linker != 0 && module.contains(&linker);
    !is_linker && CONSTRUCTORS.lock().range(module).next().is_some()
}

pub fn lock() -> &'static dyn ForkLock {
    &CONSTRUCTORS
}

/// Marks the module that holds `constructor` as instrumented.
pub fn register(constructor: usize) {
    CONSTRUCTORS.lock().insert(constructor);
}
