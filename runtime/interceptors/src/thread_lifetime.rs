//! Registering each thread when it starts, and unregistering it when it ends.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering};

use prustsan_allocator::HEAP;
use prustsan_checker::Checker;
use prustsan_platform::{ThreadId, os};
use prustsan_threads::current_thread;
use prustsan_threads::thread::{self, Thread};

use crate::{allocation, checker, faults, in_runtime};

/// How many rounds of key destructors glibc runs.
const DESTRUCTOR_ROUNDS: usize = 4;

static EXIT_KEY: AtomicU32 = AtomicU32::new(0);

/// Registers a thread that libc made for itself, as for a timer's callback.
pub(crate) fn adopt() -> &'static Thread {
    os::with_signals_blocked(|| {
        thread::current().unwrap_or_else(|| start(thread::create_id(None), false))
    })
}

pub(crate) fn start_main(id: ThreadId) {
    let mut key = 0;
    // SAFETY: writes to `key` only.
    unsafe { libc::pthread_key_create(&mut key, Some(run_exit_destructor)) };
    EXIT_KEY.store(key, Ordering::Relaxed);
    start(id, false);
}

pub(crate) fn start(id: ThreadId, is_joinable: bool) -> &'static Thread {
    let thread = thread::register_current(id);
    let stack = if id == ThreadId::MAIN {
        os::get_main_stack()
    } else {
        allocation::with_scratch(query_stack)
    };
    thread.own_stack.set(stack.clone());
    thread.stack.set(stack);
    faults::install_signal_stack(thread);
    checker().on_thread_started(thread, is_joinable);
    set_rounds_left(DESTRUCTOR_ROUNDS);
    thread
}

fn query_stack() -> Range<usize> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), core::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}

fn set_rounds_left(rounds: usize) {
    // SAFETY: the value is never used as a pointer.
    unsafe { libc::pthread_setspecific(EXIT_KEY.load(Ordering::Relaxed), rounds as *const c_void) };
}

/// The exit key's destructor. It waits for the last round, so as to follow the program's own.
unsafe extern "C" fn run_exit_destructor(rounds_left: *mut c_void) {
    unsafe {
        if rounds_left.addr() > 1 {
            return set_rounds_left(rounds_left.addr() - 1);
        }
        let thread = current_thread();
        checker().on_thread_finishing(thread);
        in_runtime(|| {
            HEAP.flush_cache(thread.heap_cache(), checker().quarantine_size());
            thread::finish(thread);
        });
    }
}
