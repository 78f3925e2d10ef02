//! Fibers: tasks that the program moves between threads itself. A fiber's handle is its task.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char, c_uint};
use core::ptr::NonNull;

use prustsan_platform::{Site, ThreadId};
use prustsan_threads::thread::Origin;

use crate::local::{in_runtime, thread_state, with_task};
use crate::task::Task;
use crate::{report, threads};

const NO_SYNC: c_uint = 1;

/// # Safety
/// `name` is a C string.
pub unsafe fn set_name(thread: ThreadId, name: *const c_char) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        prustsan_threads::thread::set_name(
            thread,
            CStr::from_ptr(name).to_string_lossy().into_owned(),
        );
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_current_fiber() -> Option<NonNull<Task>> {
    with_task(|_| thread_state().task_address())?
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_create_fiber(_flags: c_uint) -> Option<Box<Task>> {
    let site = Site::current();
    with_task(|task| {
        let id = prustsan_threads::thread::create_id(Some(Origin {
            parent: task.id(),
            stack: report::capture_stack(site),
        }));
        Task::new(task.clocks.spawn(id))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_destroy_fiber(fiber: Option<Box<Task>>) {
    in_runtime(|| drop(fiber.map(threads::finish_task)));
}

/// Implements `__tsan_switch_to_fiber`.
///
/// # Safety
/// `fiber` is a live handle, which no other thread runs.
pub unsafe fn switch_to_fiber(fiber: Option<NonNull<Task>>, flags: c_uint) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let Some(mut fiber) = fiber.filter(|&fiber| Some(fiber) != thread_state().task_address())
        else {
            return;
        };
        in_runtime(|| {
            if let Some(mut former) = thread_state().task_address().filter(|_| flags & NO_SYNC == 0)
            {
                former.as_mut().clocks.synchronize_with(&mut fiber.as_mut().clocks);
            }
            thread_state().switch_to(fiber);
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_set_fiber_name(fiber: NonNull<Task>, name: *const c_char) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        in_runtime(|| set_name(fiber.as_ref().id(), name));
    }
}
