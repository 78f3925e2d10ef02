//! A lock that needs neither libc nor start-up.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::{critical_section, os};

pub type Mutex<T> = lock_api::Mutex<Futex, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, Futex, T>;

/// Spins briefly, then sleeps. Zero bytes are an unlocked one. Its holder is in a critical section,
/// so a signal handler never waits for its own thread.
pub struct Futex(AtomicU32);

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

impl Futex {
    #[inline]
    fn try_acquire(&self) -> bool {
        self.0.compare_exchange(FREE, HELD, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn lock_contended(&self) {
        for _ in 0..200 {
            if self.0.load(Ordering::Relaxed) == FREE && self.try_acquire() {
                return;
            }
            core::hint::spin_loop();
        }
        while self.0.swap(CONTENDED, Ordering::Acquire) != FREE {
            os::futex_wait(&self.0, CONTENDED, None);
        }
    }
}

// SAFETY: only the thread that moves the word away from `FREE` goes on.
unsafe impl lock_api::RawMutex for Futex {
    const INIT: Futex = Futex(AtomicU32::new(FREE));
    type Guard = ();

    #[inline]
    fn lock(&self) {
        critical_section::enter();
        if !self.try_acquire() {
            self.lock_contended();
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<()> {
        critical_section::enter();
        let is_acquired = self.try_acquire();
        if !is_acquired {
            critical_section::leave();
        }
        is_acquired.then_some(())
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.0.load(Ordering::Relaxed) != FREE
    }

    #[inline]
    unsafe fn unlock(&self, (): ()) {
        if self.0.swap(FREE, Ordering::Release) == CONTENDED {
            os::futex_wake(&self.0, 1);
        }
        critical_section::leave();
    }
}

/// A lock that is held across a fork or a stop of all threads, so that no other thread holds it
/// then.
pub trait ForkLock: Sync {
    fn acquire_for_fork(&self);

    /// # Safety
    /// Follows this thread's own `acquire_for_fork`.
    unsafe fn release_after_fork(&self);
}

impl<T: Send> ForkLock for Mutex<T> {
    fn acquire_for_fork(&self) {
        core::mem::forget(self.lock());
    }

    unsafe fn release_after_fork(&self) {
        unsafe {
            self.force_unlock(());
        }
    }
}

/// Runs `work` with all of `locks` held, taking them in order.
pub fn with_locks_held<T>(locks: &[&dyn ForkLock], work: impl FnOnce() -> T) -> T {
    locks.iter().for_each(|lock| lock.acquire_for_fork());
    let result = work();
    // SAFETY: locked just above.
    locks.iter().rev().for_each(|lock| unsafe { lock.release_after_fork() });
    result
}
