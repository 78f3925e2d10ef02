//! Keeping the runtime's state consistent across a fork.

use alloc::vec::Vec;

use prustsan_allocator::HEAP;
use prustsan_checker::Checker;
use prustsan_platform::{internal_allocator, os};
use prustsan_threads::locks::{lock_all, unlock_all};
use prustsan_threads::pending::PENDING_THREADS;
use prustsan_threads::{current_thread, thread};
use prustsan_unwinder::instrumented;

use crate::checker;

unsafe extern "C" {
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_list_resetlock();
    fn __register_atfork(
        prepare: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
        library: usize,
    ) -> i32;
}

/// Being the first registered, these run closest to the fork itself.
pub(crate) fn install() {
    let mut locks = Vec::new();
    checker().list_locks(&mut locks);
    locks.extend([
        instrumented::lock(),
        &PENDING_THREADS,
        HEAP.lock(),
        thread::lock(),
        prustsan_stack_depot::lock(),
        internal_allocator::lock(),
    ]);
    prustsan_threads::locks::register(locks);
    // SAFETY: the handlers last as long as the process.
    unsafe { __register_atfork(before_libc_fork, in_parent, in_child, 0) };
}

/// Takes the runtime's locks for a fork.
pub(crate) fn prepare() {
    current_thread();
    checker().enter_runtime();
    prustsan_platform::report_lock::lock().acquire_for_fork();
    checker().before_fork();
    lock_all();
    checker().snapshot_for_fork();
}

/// # Safety
/// Follows this thread's `prepare`.
pub(crate) unsafe fn finish_in_parent() {
    unsafe {
        let errno = os::errno();
        unlock_all();
        checker().after_fork(false);
        prustsan_platform::report_lock::lock().release_after_fork();
        checker().leave_runtime();
        os::set_errno(errno);
    }
}

/// # Safety
/// Follows the `prepare` of the thread that forked this process.
pub(crate) unsafe fn finish_in_child() {
    unsafe {
        unlock_all();
        prustsan_platform::report_lock::lock().release_after_fork();
        checker().after_fork(true);
        thread::keep_only(current_thread());
        crate::leak_signal::install();
        checker().leave_runtime();
    }
}

extern "C" fn before_libc_fork() {
    // glibc takes this next, and a thread that holds it may be waiting for the heap.
    // SAFETY: the lock is recursive.
    unsafe { _IO_list_lock() };
    prepare();
}

extern "C" fn in_parent() {
    // SAFETY: follows `before_libc_fork`.
    unsafe {
        _IO_list_unlock();
        finish_in_parent();
    }
}

extern "C" fn in_child() {
    // SAFETY: follows `before_libc_fork`.
    unsafe {
        _IO_list_resetlock();
        finish_in_child();
    }
}
