//! Whether the runtime has started.

use core::sync::atomic::{AtomicBool, Ordering};

static STARTED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_started() -> bool {
    STARTED.load(Ordering::Relaxed)
}

pub fn set_started() {
    STARTED.store(true, Ordering::Relaxed);
}
