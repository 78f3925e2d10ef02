//! The annotations of a program's own mutex. What it does between a `pre` and a `post` is ignored.

use core::ffi::{c_int, c_uint};

use prustsan_checker::LockKind;
use prustsan_platform::Site;
use prustsan_race_detector::history::HeldLock;
use prustsan_race_detector::sync::SyncObject;

use crate::local::with_task;
use crate::task::Task;
use crate::{locks, report};

const LINKER_INITIALIZED: c_uint = 1 << 0;
const WRITE_REENTRANT: c_uint = 1 << 1;
const READ_LOCK: c_uint = 1 << 3;
const TRY_LOCK: c_uint = 1 << 4;
const TRY_LOCK_FAILED: c_uint = 1 << 5;
const RECURSIVE_LOCK: c_uint = 1 << 6;
const RECURSIVE_UNLOCK: c_uint = 1 << 7;
const NOT_STATIC: c_uint = 1 << 8;

/// The flags that describe the mutex, and not just one call.
fn get_mutex_flags(flags: c_uint) -> u32 {
    let has = |flag, meaning| if flags & flag != 0 { meaning } else { 0 };
    has(LINKER_INITIALIZED, locks::STATIC)
        | has(NOT_STATIC, locks::DYNAMIC)
        | has(WRITE_REENTRANT, locks::REENTRANT)
}

fn begin_ignoring(task: &mut Task) {
    task.ignoring += 1;
    task.ignoring_order += 1;
}

fn end_ignoring(task: &mut Task) {
    task.ignoring = task.ignoring.saturating_sub(1);
    task.ignoring_order = task.ignoring_order.saturating_sub(1);
}

pub fn on_locked(task: &mut Task, site: Site, hold: HeldLock, was_tried: bool) {
    if let Some(misuse) = locks::on_locked(task, site, hold, LockKind::Opaque, was_tried) {
        locks::on_misuse(site, hold.address, misuse);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_mutex_create(address: usize, flags: c_uint) {
    let site = Site::current();
    with_task(|task| locks::create(task, site, address, get_mutex_flags(flags)));
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_mutex_destroy(address: usize, flags: c_uint) {
    let site = Site::current();
    with_task(|task| {
        // The flag asks to count only the mutexes that were created with it.
        let created = SyncObject::get_or_create(address).lock().flags;
        if flags & NOT_STATIC == 0 || created & locks::DYNAMIC != 0 {
            locks::destroy(task, site, address, get_mutex_flags(flags), true);
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_mutex_pre_lock(address: usize, flags: c_uint) {
    let site = Site::current();
    with_task(|task| {
        if get_mutex_flags(flags) != 0 {
            SyncObject::get_or_create(address).lock().flags |= get_mutex_flags(flags);
        }
        let hold = HeldLock { address, is_write: flags & READ_LOCK == 0 };
        locks::before_lock(task, site, hold, LockKind::Opaque, flags & TRY_LOCK != 0);
        begin_ignoring(task);
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_mutex_post_lock(address: usize, flags: c_uint, recursion: c_int) {
    let (site, hold) = (Site::current(), HeldLock { address, is_write: flags & READ_LOCK == 0 });
    with_task(|task| {
        end_ignoring(task);
        if get_mutex_flags(flags) != 0 {
            SyncObject::get_or_create(address).lock().flags |= get_mutex_flags(flags);
        }
        let count = if flags & RECURSIVE_LOCK != 0 { recursion } else { 1 };
        if flags & TRY_LOCK_FAILED == 0 {
            (0..count).for_each(|_| on_locked(task, site, hold, flags & TRY_LOCK != 0));
        }
    });
}

/// Returns how many times the mutex was unlocked.
#[unsafe(no_mangle)]
extern "C" fn __tsan_mutex_pre_unlock(address: usize, flags: c_uint) -> c_int {
    let (site, is_write) = (Site::current(), Some(flags & READ_LOCK == 0));
    let unlock = |task: &mut Task| {
        let count =
            if flags & RECURSIVE_UNLOCK != 0 { locks::depth(task, address).max(1) } else { 1 };
        (0..count).for_each(|_| locks::on_unlocking(task, site, address, is_write));
        begin_ignoring(task);
        count as c_int
    };
    with_task(unlock).unwrap_or(0)
}

macro_rules! switches {
    ($($name:ident: $switch:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_address: usize, _flags: c_uint) {
            with_task($switch);
        }
    )*};
}

switches! {
    __tsan_mutex_post_unlock: end_ignoring;
    __tsan_mutex_pre_signal: begin_ignoring;
    __tsan_mutex_post_signal: end_ignoring;
    __tsan_mutex_pre_divert: end_ignoring;
    __tsan_mutex_post_divert: begin_ignoring;
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_check_no_mutexes_held() {
    let site = Site::current();
    with_task(|task| {
        if let Some(address) = task.held.last().map(|held| held.hold.address) {
            report::report_misuse(site, address, report::Misuse::HeldInWrongContext);
        }
    });
}
