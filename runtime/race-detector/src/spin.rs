//! Waiting for locks that are held for a few instructions.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Returns once `is_ready` does, yielding if the holder seems not to be running.
#[cold]
pub fn wait_until(mut is_ready: impl FnMut() -> bool) {
    const MAX_PAUSE_COUNT: u32 = 64;
    let mut pause = 1;
    while !is_ready() {
        if pause > MAX_PAUSE_COUNT {
            prustsan_platform::os::yield_now();
        } else {
            (0..pause).for_each(|_| core::hint::spin_loop());
            pause *= 2;
        }
    }
}

/// Zero bytes are an unlocked one.
pub struct SpinLock(AtomicBool);

pub struct SpinGuard<'a>(&'a SpinLock);

impl SpinLock {
    #[inline(always)]
    pub fn acquire(&self) -> SpinGuard<'_> {
        if self.0.swap(true, SeqCst) {
            wait_until(|| !self.0.load(Relaxed) && !self.0.swap(true, SeqCst));
        }
        SpinGuard(self)
    }

    #[inline(always)]
    pub fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        let _guard = self.acquire();
        work()
    }

    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.0.load(SeqCst)
    }
}

impl Drop for SpinGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.0.store(false, Release);
    }
}
