//! The runtime's locks, which are all held across a fork and while threads are being suspended.

use alloc::boxed::Box;
use alloc::vec::Vec;

use once_cell::race::OnceBox;
use prustsan_platform::sync::ForkLock;

static LOCKS: OnceBox<Vec<&'static dyn ForkLock>> = OnceBox::new();

/// Sets the list of locks, outermost first. It excludes the report lock.
pub fn register(locks: Vec<&'static dyn ForkLock>) {
    _ = LOCKS.set(Box::new(locks));
}

fn get_locks() -> impl DoubleEndedIterator<Item = &'static dyn ForkLock> {
    LOCKS.get().into_iter().flatten().copied()
}

/// Waits until no other thread is inside the runtime's shared state, and keeps them out.
pub fn lock_all() {
    get_locks().for_each(ForkLock::acquire_for_fork);
}

/// # Safety
/// Follows this thread's own `lock_all`.
pub unsafe fn unlock_all() {
    unsafe {
        get_locks().rev().for_each(|lock| lock.release_after_fork());
    }
}
