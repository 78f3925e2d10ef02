//! The order that locks and condition variables give.

use core::ffi::{c_int, c_void};

use prustsan_checker::LockKind;
use prustsan_platform::Site;
use prustsan_race_detector::AccessKind;
use prustsan_race_detector::history::HeldLock;

use crate::local::with_task;
use crate::modules::with_caller;
use crate::task::MemoryAccess;
use crate::{decrements, delays, locks};

#[inline(always)]
pub fn lock(
    site: Site,
    hold: HeldLock,
    kind: LockKind,
    is_try: bool,
    call: impl FnOnce() -> c_int,
) -> c_int {
    delays::at_lock(site, delays::Point::BeforeLock);
    with_task(
        #[inline(always)]
        |task| locks::before_lock(task, site, hold, kind, is_try),
    );
    let result = call();
    if result == 0 || result == libc::EOWNERDEAD {
        with_caller(
            site,
            #[inline(always)]
            |task| locks::on_locked(task, site, hold, kind, is_try),
        );
    }
    result
}

const fn exclusive(address: usize) -> HeldLock {
    HeldLock { address, is_write: true }
}

#[inline(always)]
pub fn on_unlocking(site: Site, address: usize, is_write: Option<bool>) {
    with_caller(
        site,
        #[inline(always)]
        |task| {
            locks::on_unlocking(task, site, address, is_write);
            decrements::repeat_releases(task);
        },
    );
}

pub fn access_condition(site: Site, condition: usize, kind: AccessKind) {
    with_task(|task| {
        task.record_access(MemoryAccess::by_library(site, condition, size_of::<usize>(), kind))
    });
}

/// A wait unlocks the mutex and locks it again, even if it times out or is cancelled.
pub fn wait(site: Site, condition: usize, mutex: usize, call: impl FnOnce() -> c_int) -> c_int {
    type Cleanup = [usize; 4];
    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *mut Cleanup,
            routine: unsafe extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
        fn _pthread_cleanup_pop(buffer: *mut Cleanup, execute: c_int);
    }
    unsafe extern "C" fn relock(waiter: *mut c_void) {
        // SAFETY: the caller's promise.
        unsafe {
            let (site, mutex) = *waiter.cast::<(Site, usize)>();
            lock(site, exclusive(mutex), LockKind::Mutex, false, || 0);
        }
    }
    access_condition(site, condition, AccessKind::Read);
    on_unlocking(site, mutex, Some(true));
    let (mut buffer, mut waiter) = ([0; 4], (site, mutex));
    // SAFETY: both outlive the pop, and a cancellation runs `relock` before it leaves this frame.
    unsafe {
        _pthread_cleanup_push(&mut buffer, relock, (&raw mut waiter).cast());
        let result = call();
        _pthread_cleanup_pop(&mut buffer, 1);
        result
    }
}
