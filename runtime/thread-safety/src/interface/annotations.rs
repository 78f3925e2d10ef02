//! The dynamic annotations. Most take the caller's file and line first, which go unused.

use core::ffi::{c_char, c_int};
use core::sync::atomic::{AtomicU32, Ordering};

use prustsan_checker::LockKind;
use prustsan_options::options;
use prustsan_platform::{Site, os};
use prustsan_race_detector::history::HeldLock;

use crate::local::{in_runtime, with_task};
use crate::task::Task;
use crate::{benign_ranges, heap, locks, report};

/// Defines each of the names before a `=`, with the parameters and body after it.
macro_rules! annotations {
    ($($($name:ident)+ = $parameters:tt $body:block)*) => {$($(
        annotations!(@one $name $parameters $body);
    )+)*};
    (@one $name:ident ($site:tt $(, $parameter:ident: $type:ty)*) $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(_file: *const c_char, _line: c_int $(, $parameter: $type)*) {
            if options().enable_annotations {
                let $site = Site::current();
                $body;
            }
        }
    };
}

annotations! {
    AnnotateHappensBefore WTFAnnotateHappensBefore = (_, address: usize) {
        with_task(|task| task.release(address))
    }
    AnnotateHappensAfter WTFAnnotateHappensAfter = (_, address: usize) {
        with_task(|task| task.acquire(address))
    }
    AnnotateRWLockCreate = (site, lock: usize) {
        with_task(|task| locks::create(task, site, lock, locks::REENTRANT))
    }
    AnnotateRWLockCreateStatic = (site, lock: usize) {
        with_task(|task| locks::create(task, site, lock, locks::REENTRANT | locks::STATIC))
    }
    AnnotateRWLockDestroy = (site, lock: usize) {
        with_task(|task| locks::destroy(task, site, lock, 0, true))
    }
    AnnotateRWLockAcquired = (site, lock: usize, is_write: usize) {
        with_task(|task| {
            let hold = HeldLock { address: lock, is_write: is_write != 0 };
            locks::before_lock(task, site, hold, LockKind::Opaque, false);
            super::mutexes::on_locked(task, site, hold, false);
        })
    }
    AnnotateRWLockReleased = (site, lock: usize, is_write: usize) {
        with_task(|task| locks::on_unlocking(task, site, lock, Some(is_write != 0)))
    }
    AnnotateBenignRaceSized WTFAnnotateBenignRaceSized = (_, address: usize, size: usize) {
        in_runtime(|| benign_ranges::insert(address..address.saturating_add(size)))
    }
    AnnotateBenignRace = (_, address: usize) {
        in_runtime(|| benign_ranges::insert(address..address + 1))
    }
    AnnotateIgnoreReadsBegin AnnotateIgnoreWritesBegin = (site) {
        begin_ignoring(site, |task| &mut task.ignoring)
    }
    AnnotateIgnoreReadsEnd AnnotateIgnoreWritesEnd = (_) { __tsan_ignore_thread_end() }
    AnnotateIgnoreSyncBegin = (site) { begin_ignoring(site, |task| &mut task.ignoring_order) }
    AnnotateIgnoreSyncEnd = (_) {
        with_task(|task| task.ignoring_order = task.ignoring_order.saturating_sub(1))
    }
    AnnotateNewMemory = (_, address: usize, size: usize) {
        // Only whole granules, since the rest of the others may be in use.
        let (start, end) = (address.next_multiple_of(8), address.saturating_add(size) / 8 * 8);
        in_runtime(|| heap::reset_memory(start..end.max(start)))
    }
    AnnotateThreadName = (_, name: *const c_char) {
        // SAFETY: the caller passes a string.
        with_task(|task| unsafe { super::fibers::set_name(task.id(), name) })
    }
}

/// Defines functions that ask for nothing which a pure happens-before detector has to do.
macro_rules! without_effect {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {}
    )*};
}

without_effect! {
    AnnotateCondVarSignal AnnotateCondVarSignalAll AnnotateCondVarWait AnnotateMutexIsNotPHB
    AnnotateMutexIsUsedAsCondVar AnnotatePCQCreate AnnotatePCQDestroy AnnotatePCQGet AnnotatePCQPut
    AnnotatePublishMemoryRange AnnotateUnpublishMemoryRange AnnotateTraceMemory AnnotateNoOp
    AnnotateFlushState AnnotateExpectRace AnnotateFlushExpectedRaces AnnotateEnableRaceDetection
    AnnotateMemoryIsInitialized AnnotateMemoryIsUninitialized
    __tsan_init __tsan_func_entry __tsan_func_exit __tsan_flush_memory __tsan_external_assign_tag
}

#[inline(always)]
fn begin_ignoring(site: Site, depth: fn(&mut Task) -> &mut u32) {
    with_task(|task| {
        if task.ignoring == 0 && task.ignoring_order == 0 {
            task.ignoring_since = report::capture_stack(site);
        }
        *depth(task) += 1;
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_ignore_thread_begin() {
    begin_ignoring(Site::current(), |task| &mut task.ignoring);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_ignore_thread_end() {
    with_task(|task| task.ignoring = task.ignoring.saturating_sub(1));
}

#[unsafe(no_mangle)]
extern "C" fn RunningOnValgrind() -> c_int {
    options().running_on_valgrind.into()
}

/// By how much programs should scale their timeouts.
#[unsafe(export_name = "__prustsan_weak_ValgrindSlowdown")]
extern "C" fn get_slowdown() -> f64 {
    10.0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ThreadSanitizerQuery(query: *const c_char) -> *const c_char {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let is_true = core::ffi::CStr::from_ptr(query) == c"pure_happens_before";
        if is_true { c"1" } else { c"0" }.as_ptr()
    }
}

/// A barrier that orders nothing, with which a test fixes the schedule of a race.
#[repr(C)]
struct InvisibleBarrier {
    count: u32,
    arrivals: AtomicU32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_testonly_barrier_init(barrier: *mut InvisibleBarrier, count: u32) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        barrier.write(InvisibleBarrier { count, arrivals: AtomicU32::new(0) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_testonly_barrier_wait(barrier: &InvisibleBarrier) {
    let InvisibleBarrier { count, arrivals } = barrier;
    let round = arrivals.fetch_add(1, Ordering::SeqCst) / count;
    os::futex_wake(arrivals, i32::MAX);
    while let seen = arrivals.load(Ordering::SeqCst)
        && seen / count == round
    {
        os::futex_wait(arrivals, seen, None);
    }
}
