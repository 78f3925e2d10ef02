//! Creating and naming threads.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;

use libc::{pthread_attr_t, pthread_t};
use prustsan_checker::Checker;
use prustsan_platform::{Site, ThreadId, os};
use prustsan_threads::current_thread;
use prustsan_threads::pending::{PENDING_THREADS, PendingThread};
use prustsan_threads::thread::{self, Origin, Thread};
use prustsan_unwinder::callers;

use crate::{checker, in_runtime, intercept, thread_lifetime};

/// How many frames of a thread's creation are kept.
const ORIGIN_DEPTH: usize = 64;
const MIN_STACK_SIZE: usize = 256 << 10;
type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// The argument of a new thread's start routine.
struct ThreadStartArguments {
    id: ThreadId,
    is_joinable: bool,
    routine: Routine,
    argument: *mut c_void,
    /// The mask to put back, unless the attributes set one.
    signal_mask: Option<u64>,
}

unsafe extern "C" fn run(start_arguments: *mut c_void) -> *mut c_void {
    unsafe {
        let inherited = os::swap_signal_mask(!0);
        let ThreadStartArguments { id, is_joinable, routine, argument, signal_mask } =
            *Box::from_raw(start_arguments.cast::<ThreadStartArguments>());
        thread_lifetime::start(id, is_joinable);
        if let Some(mut pending) = PENDING_THREADS.lock().remove(&id) {
            pending.publish(libc::pthread_self());
        }
        os::swap_signal_mask(signal_mask.unwrap_or(inherited));
        let result = routine(argument);
        checker().on_thread_returned(result.addr());
        result
    }
}

unsafe extern "C" {
    #[allow(clashing_extern_declarations)]
    fn pthread_attr_getdetachstate(attributes: *const pthread_attr_t, state: *mut c_int) -> c_int;
    fn pthread_attr_getsigmask_np(
        attributes: *const pthread_attr_t,
        mask: *mut libc::sigset_t,
    ) -> c_int;
    #[link_name = "pthread_create"]
    fn real_pthread_create(
        handle: *mut pthread_t,
        attributes: *const pthread_attr_t,
        routine: Routine,
        argument: *mut c_void,
    ) -> c_int;
}

/// A copy of the attributes with a larger stack, if they ask libc for one that checked code, whose
/// frames are larger, could overflow. It borrows whatever they point at.
unsafe fn enlarge_stack(attributes: &pthread_attr_t) -> Option<pthread_attr_t> {
    unsafe {
        let (mut copy, mut start, mut size) = (*attributes, core::ptr::null_mut(), 0);
        libc::pthread_attr_getstack(attributes, &mut start, &mut size);
        // glibc keeps the stack's end, which is zero unless the program supplies the memory.
        let is_libcs = start.addr().wrapping_add(size) == 0;
        (is_libcs
            && (1..MIN_STACK_SIZE).contains(&size)
            && libc::pthread_attr_setstacksize(&mut copy, MIN_STACK_SIZE) == 0)
            .then_some(copy)
    }
}

unsafe fn create(
    site: Site,
    handle: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    unsafe {
        let mut state = libc::PTHREAD_CREATE_JOINABLE;
        let mut has_own_mask = false;
        if !attributes.is_null() {
            pthread_attr_getdetachstate(attributes, &mut state);
            has_own_mask =
                pthread_attr_getsigmask_np(attributes, MaybeUninit::uninit().as_mut_ptr()) == 0;
        }
        let enlarged = attributes.as_ref().and_then(|attributes| enlarge_stack(attributes));
        let attributes = enlarged.as_ref().map_or(attributes, core::ptr::from_ref);
        checker().write(site, handle.addr(), size_of::<pthread_t>());
        let parent = current_thread();
        // The thread inherits this mask, so no handler runs there before the runtime knows it.
        let mask = os::swap_signal_mask(!0);
        let id = thread::create_id(Some(Origin {
            parent: parent.id(),
            stack: in_runtime(|| callers::capture_stack(parent, site, ORIGIN_DEPTH)),
        }));
        let is_joinable = state != libc::PTHREAD_CREATE_DETACHED;
        checker().on_thread_creating(id, !is_joinable);
        let signal_mask = (!has_own_mask).then_some(mask);
        let start_arguments = Box::into_raw(Box::new(ThreadStartArguments {
            id,
            is_joinable,
            routine,
            argument,
            signal_mask,
        }));
        PENDING_THREADS.lock().insert(
            id,
            PendingThread { argument: argument.addr(), handle_address: Some(handle.addr()) },
        );
        let mut new_handle = 0;
        let error = prustsan_allocator::exemption::for_libc(|| {
            real_pthread_create(&mut new_handle, attributes, run, start_arguments.cast())
        });
        if error != 0 {
            PENDING_THREADS.lock().remove(&id);
            drop(Box::from_raw(start_arguments));
        } else if let Some(pending) = PENDING_THREADS.lock().get_mut(&id) {
            pending.publish(new_handle);
        }
        checker().on_thread_created(id, (error == 0).then_some(new_handle as usize));
        os::swap_signal_mask(mask);
        error
    }
}

fn set_name(thread: Option<&Thread>, name: &CStr) {
    if let Some(thread) = thread {
        in_runtime(|| thread::set_name(thread.id(), name.to_string_lossy().into_owned()));
    }
}

intercept! {
    fn pthread_create(
        site;
        handle: *mut pthread_t,
        attributes: *const pthread_attr_t,
        routine: Routine,
        argument: *mut c_void,
    ) -> c_int {
        create(site, handle, attributes, routine, argument)
    }

    // glibc's does not go through the public pthread_create. The routine's `int` comes back in the
    // low half of the register that `thrd_join` reads.
    fn thrd_create(site; handle: *mut pthread_t, routine: Routine, argument: *mut c_void) -> c_int {
        const SUCCESS: c_int = 0;
        const ERROR: c_int = 2;
        const NO_MEMORY: c_int = 3;
        match create(site, handle, core::ptr::null(), routine, argument) {
            0 => SUCCESS,
            libc::ENOMEM => NO_MEMORY,
            _ => ERROR,
        }
    }

    fn pthread_setname_np(site; handle: pthread_t, name: *const c_char) -> c_int {
        checker().read(site, name.addr(), libc::strlen(name) + 1);
        let result = real(handle, name);
        if result == 0 {
            let running = in_runtime(thread::iter_running);
            set_name(running.iter().copied().find(|thread| thread.handle() == handle as usize), CStr::from_ptr(name));
            in_runtime(|| drop(running));
        }
        result
    }
}
