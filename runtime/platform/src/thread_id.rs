//! The number by which reports name a thread.

use core::fmt;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

/// Threads are numbered in order of creation. Shown as `T3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ThreadId(pub u32);

impl fmt::Display for ThreadId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "T{}", self.0)
    }
}

impl ThreadId {
    pub const MAIN: ThreadId = ThreadId(0);
}

static THREADED: AtomicBool = AtomicBool::new(false);

/// Whether the process ever had a second thread.
#[inline(always)]
pub fn is_threaded() -> bool {
    THREADED.load(Relaxed)
}

/// Called before the second thread is created.
pub fn set_threaded() {
    THREADED.store(true, Relaxed);
}
