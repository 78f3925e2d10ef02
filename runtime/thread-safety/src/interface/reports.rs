//! Showing a report to the program, or to a debugger that stops in `__tsan_on_report`.
//!
//! Each function returns 1, or 0 for an index that is out of range.

use core::ffi::{c_char, c_int};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use prustsan_platform::with_report_lock;
use prustsan_threads::thread;

use crate::local::in_runtime;
use crate::report::{MemoryLocation, ThreadReport};

static CURRENT: AtomicPtr<ThreadReport> = AtomicPtr::new(ptr::null_mut());

unsafe extern "C" {
    fn __tsan_on_report(report: *const ());
}

#[unsafe(export_name = "__prustsan_weak___tsan_on_report")]
extern "C" fn ignore_report(_: *const ()) {}

/// The caller is the one thread that reports.
pub fn call_report_hook(report: &ThreadReport) {
    CURRENT.store(ptr::from_ref(report).cast_mut(), Ordering::Relaxed);
    // SAFETY: the hook takes an opaque pointer.
    unsafe { __tsan_on_report(ptr::from_ref(report).cast()) };
    CURRENT.store(ptr::null_mut(), Ordering::Relaxed);
}

/// The caller's array for a stack, which ends with a null if there is capacity.
unsafe fn copy_stack(stack: &[usize], trace: *mut usize, length: usize) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        for (index, &pc) in stack.iter().chain(&[0]).take(length).enumerate() {
            trace.add(index).write(pc);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_current_report() -> *const ThreadReport {
    if prustsan_platform::report_lock::is_reporting() {
        CURRENT.load(Ordering::Relaxed)
    } else {
        ptr::null()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_data(
    report: &ThreadReport,
    description: *mut *const c_char,
    count: *mut c_int,
    stacks: *mut c_int,
    accesses: *mut c_int,
    location_count: *mut c_int,
    mutexes: *mut c_int,
    threads: *mut c_int,
    unique_threads: *mut c_int,
    sleep_trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        (*description, *count, *unique_threads) = (report.identifier.as_ptr(), 0, 0);
        (*stacks, *accesses) = (report.stacks.len() as c_int, report.accesses.len() as c_int);
        (*mutexes, *threads) = (report.mutexes.len() as c_int, report.threads.len() as c_int);
        *location_count = report.location.is_some().into();
        copy_stack(&[], sleep_trace, length);
        1
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_stack(
    report: &ThreadReport,
    index: usize,
    trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        report.stacks.get(index).map(|stack| copy_stack(stack, trace, length)).is_some().into()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_mop(
    report: &ThreadReport,
    index: usize,
    thread: *mut c_int,
    address: *mut usize,
    size: *mut c_int,
    is_write: *mut c_int,
    is_atomic: *mut c_int,
    trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let Some((by, access)) = report.accesses.get(index) else { return 0 };
        (*thread, *address, *size) =
            (by.0 as c_int, access.range.start, access.range.len() as c_int);
        (*is_write, *is_atomic) = (access.kind.is_write().into(), access.kind.is_atomic().into());
        copy_stack(&access.stack, trace, length);
        1
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_loc(
    report: &ThreadReport,
    index: usize,
    kind: *mut *const c_char,
    address: *mut usize,
    start: *mut usize,
    size: *mut usize,
    thread: *mut c_int,
    descriptor: *mut c_int,
    is_suppressible: *mut c_int,
    trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let Some(location) = report.location.as_ref().filter(|_| index == 0) else { return 0 };
        let (name, range) = location.extent();
        let number = if let MemoryLocation::Descriptor(number, _) = *location { number } else { 0 };
        (*kind, *address, *start, *size) = (name.as_ptr(), range.start, range.start, range.len());
        let event = location.origin().unwrap_or_default();
        (*thread, *descriptor, *is_suppressible) = (event.thread.0 as c_int, number, 1);
        copy_stack(event.stack.frames(), trace, length);
        1
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_mutex(
    report: &ThreadReport,
    index: usize,
    number: *mut u64,
    address: *mut usize,
    is_destroyed: *mut c_int,
    trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let Some(&(mutex, created)) = report.mutexes.get(index) else { return 0 };
        (*number, *address, *is_destroyed) = (index as u64, mutex, 0);
        copy_stack(created.frames(), trace, length);
        1
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_report_thread(
    report: &ThreadReport,
    index: usize,
    number: *mut c_int,
    os_id: *mut u64,
    is_running: *mut c_int,
    name: *mut *const c_char,
    parent: *mut c_int,
    trace: *mut usize,
    length: usize,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let Some(thread) = report.threads.get(index) else { return 0 };
        (*number, *os_id) = (thread.id.0 as c_int, thread.os_id.unwrap_or(0) as u64);
        *is_running = thread.is_running.into();
        *name = thread.name.as_deref().map_or(ptr::null(), |name| name.as_ptr());
        *parent = thread.origin.map_or(0, |origin| origin.parent.0 as c_int);
        copy_stack(thread.origin.map_or(&[], |origin| origin.stack.frames()), trace, length);
        1
    }
}

/// No report lists threads apart from those above.
#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_unique_tid(
    _: &ThreadReport,
    _index: usize,
    _: *mut c_int,
) -> c_int {
    0
}

/// Says what `address` belongs to. Only a global has a name.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_locate_address(
    address: usize,
    name: *mut u8,
    capacity: usize,
    start: Option<&mut usize>,
    size: Option<&mut usize>,
) -> *const c_char {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        in_runtime(|| {
            let location = with_report_lock(|| MemoryLocation::find(address));
            if !name.is_null() && capacity > 0 {
                let text = if let Some(MemoryLocation::Global(global)) = &location {
                    &*global.name
                } else {
                    ""
                };
                let length = text.len().min(capacity - 1);
                name.copy_from_nonoverlapping(text.as_ptr(), length);
                name.add(length).write(0);
            }
            let (kind, range) = location.map_or((c"global", 0..0), |location| location.extent());
            for (output, value) in [(start, range.start), (size, range.len())] {
                output.into_iter().for_each(|output| *output = value);
            }
            kind.as_ptr()
        })
    }
}

/// Says who allocated the block at `address`, and returns how many frames it has put in `trace`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_get_alloc_stack(
    address: usize,
    trace: *mut usize,
    length: usize,
    number: *mut c_int,
    os_id: *mut u64,
) -> c_int {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        in_runtime(|| {
            let Some(MemoryLocation::Heap(_, event)) =
                with_report_lock(|| MemoryLocation::find(address))
            else {
                return 0;
            };
            let running =
                thread::iter_running().into_iter().find(|thread| thread.id() == event.thread);
            (*number, *os_id) =
                (event.thread.0 as c_int, running.map_or(0, |it| it.os_id() as u64));
            copy_stack(event.stack.frames(), trace, length);
            event.stack.frames().len().min(length) as c_int
        })
    }
}
