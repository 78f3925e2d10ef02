//! What a process asks about itself, its threads, its children and the system.

use alloc::string::String;

use libc::{pthread_t, rlimit, rusage, sched_param, siginfo_t};
use prustsan_threads::thread;

use crate::library::prelude::*;

/// A thread's name, with its terminator.
const NAME_SIZE: usize = 16;

/// Lets the checker correct the peak memory use that a successful `getrusage` returns.
unsafe fn adjust_peak_memory(_: Site, target: c_int, usage: Out<rusage>) {
    if target != libc::RUSAGE_CHILDREN {
        let kibibytes = &mut (*usage.0.cast_mut()).ru_maxrss;
        *kibibytes = (checker().adjust_peak_memory((*kibibytes as usize) << 10) >> 10) as _;
    }
}

/// The effects of a successful `prctl`.
unsafe fn check_prctl(site: Site, option: c_int, argument: Chars) {
    match option {
        libc::PR_SET_NAME => {
            let length = reads_text_within(site, argument, NAME_SIZE - 1);
            let name = core::slice::from_raw_parts(argument.cast(), length);
            if let Some(thread) = thread::current() {
                prustsan_threads::thread::set_name(
                    thread.id(),
                    String::from_utf8_lossy(name).into(),
                );
            }
        }
        libc::PR_GET_NAME => writes(site, argument, NAME_SIZE),
        libc::PR_GET_PDEATHSIG | libc::PR_GET_CHILD_SUBREAPER => {
            writes(site, argument.cast::<c_int>(), 1);
        }
        _ => {}
    }
}

/// The effects of a successful `ptrace`.
unsafe fn check_ptrace(site: Site, request: c_uint, data: Bytes) {
    use crate::library::descriptors::check_iovec_buffers;
    match request {
        libc::PTRACE_GETREGS => writes(site, data, size_of::<libc::user_regs_struct>()),
        libc::PTRACE_SETREGS => reads(site, data, size_of::<libc::user_regs_struct>()),
        libc::PTRACE_GETFPREGS => writes(site, data, size_of::<libc::user_fpregs_struct>()),
        libc::PTRACE_SETFPREGS => reads(site, data, size_of::<libc::user_fpregs_struct>()),
        libc::PTRACE_GETSIGINFO => writes(site, data, size_of::<siginfo_t>()),
        libc::PTRACE_SETSIGINFO => reads(site, data, size_of::<siginfo_t>()),
        libc::PTRACE_GETEVENTMSG => writes(site, data, size_of::<c_long>()),
        libc::PTRACE_GETREGSET => check_iovec_buffers(site, data.cast(), 1, usize::MAX, writes),
        libc::PTRACE_SETREGSET => check_iovec_buffers(site, data.cast(), 1, usize::MAX, reads),
        _ => {}
    }
}

/// A capability header is a version and a process. The first version has one set of three masks.
unsafe fn count_capability_masks(header: In<[u32; 2]>) -> usize {
    const FIRST_VERSION: u32 = 0x1998_0330;
    if (*header.0)[0] == FIRST_VERSION { 3 } else { 6 }
}

fn check_shmctl(site: Site, command: c_int, status: *const libc::shmid_ds) {
    match command {
        libc::IPC_STAT => writes(site, status, 1),
        libc::IPC_SET => reads(site, status, 1),
        _ => {}
    }
}

/// A message's text follows its type.
const MESSAGE_TYPE: usize = size_of::<c_long>();

describe! {
    wait(status: Out<c_int>) -> Status;
    waitpid(child: c_int, status: Out<c_int>, options: c_int) -> Status;
    wait3(status: Out<c_int>, options: c_int, usage: Out<rusage>) -> Status;
    wait4(child: c_int, status: Out<c_int>, options: c_int, usage: Out<rusage>) -> Status;
    waitid(kind: c_uint, child: c_uint, status: Out<siginfo_t>, options: c_int) -> Status;
    getrusage(target: c_int, usage: Out<rusage>) -> Status {
        after: adjust_peak_memory(target, usage)
    };
    getrlimit | getrlimit64(resource: c_int, limit: Out<rlimit>) -> Status;
    setrlimit | setrlimit64(resource: c_int, limit: In<rlimit>) -> Status;
    prctl(option: c_int, argument: Chars, third: usize, fourth: usize, fifth: usize) -> Status {
        after: check_prctl(option, argument)
    };
    ptrace(request: c_uint, process: c_int, address: Bytes, data: Bytes) -> Count {
        after: check_ptrace(request, data)
    };
    capget(header: In<[u32; 2]>, masks: *const u32) -> Status {
        after: writes(masks, count_capability_masks(header))
    };
    capset(header: In<[u32; 2]>, masks: *const u32) -> Status {
        after: reads(masks, count_capability_masks(header))
    };
    mincore(start: Bytes, size: usize, pages: Bytes) -> Status {
        after: writes(pages, size.div_ceil(prustsan_platform::arch::PAGE))
    };

    uname(names: Set<libc::utsname>) -> Status;
    sysinfo(totals: Set<libc::sysinfo>) -> Status;
    getloadavg(averages: *const f64, capacity: c_int) -> Status {
        after(count): writes(averages, count)
    };
    gethostname | getdomainname(to: Chars, capacity: usize) -> Status {
        after: writes_text_within(to, capacity)
    };
    __gethostname_chk | __getdomainname_chk(
        to: Chars, capacity: usize, object_size: usize
    ) -> Status {
        before: check_fortified_size(to, capacity, object_size);
        after: writes_text_within(to, capacity)
    };
    confstr(name: c_int, to: Chars, capacity: usize) -> usize {
        after(size): writes(to, capacity.min(size))
    };
    __confstr_chk(name: c_int, to: Chars, capacity: usize, object_size: usize) -> usize {
        before: check_fortified_size(to, capacity, object_size);
        after(size): writes(to, capacity.min(size))
    };
    setenv(name: Text, value: Text, replace: c_int) -> Status;
    putenv | unsetenv(text: Text) -> Status;

    msgsnd(queue: c_int, message: Bytes, size: usize, flags: c_int) -> Status {
        before: check_send_buffer(message, size.saturating_add(MESSAGE_TYPE));
        after: check_sent_bounds(message, MESSAGE_TYPE + size)
    };
    msgrcv(queue: c_int, message: Bytes, capacity: usize, kind: c_long, flags: c_int) -> Count {
        after(size): writes(message, MESSAGE_TYPE + size.to_count())
    };
    shmctl(segment: c_int, command: c_int, status: *const libc::shmid_ds) -> Status {
        after: check_shmctl(command, status)
    };

    sched_getaffinity(process: c_int, size: usize, set: Bytes) -> Status {
        after: writes(set, size)
    };
    sched_getparam(process: c_int, parameters: Out<sched_param>) -> Status;
    pthread_getaffinity_np | pthread_attr_getaffinity_np(
        target: usize, size: usize, set: Bytes
    ) -> Code {
        after: writes(set, size)
    };
    pthread_getschedparam(
        thread: pthread_t, policy: Out<c_int>, parameters: Out<sched_param>
    ) -> Code;
    pthread_getcpuclockid(thread: pthread_t, clock: Out<libc::clockid_t>) -> Code;
    pthread_getname_np(thread: pthread_t, to: Chars, capacity: usize) -> Code {
        after: writes_text(to)
    };
    pthread_attr_getstack(attributes: Bytes, start: Out<Bytes>, size: Out<usize>) -> Code;
    pthread_attr_getstacksize | pthread_attr_getguardsize(
        attributes: Bytes, size: Out<usize>
    ) -> Code;
    pthread_attr_getschedparam(attributes: Bytes, parameters: Out<sched_param>) -> Code;
    pthread_attr_getdetachstate | pthread_attr_getinheritsched | pthread_attr_getschedpolicy
        | pthread_attr_getscope | pthread_barrierattr_getpshared | pthread_condattr_getclock
        | pthread_condattr_getpshared | pthread_mutexattr_getprioceiling
        | pthread_mutexattr_getprotocol | pthread_mutexattr_getpshared
        | pthread_mutexattr_getrobust | pthread_mutexattr_gettype | pthread_rwlockattr_getkind_np
        | pthread_rwlockattr_getpshared(
        attributes: Bytes, value: Out<c_int>
    ) -> Code;
    pthread_setcancelstate | pthread_setcanceltype(new: c_int, old: Out<c_int>) -> Code;
}

/// `sched_attr` starts with its size, where 0 stands for that of the first version.
#[cfg(any(test, libc_has = "sched_getattr"))]
unsafe fn get_scheduling_attributes_size(attributes: *const u32) -> u32 {
    read_or_default(attributes).max(48)
}

#[cfg(any(test, libc_has = "sched_getattr"))]
describe! {
    sched_getattr(thread: c_int, attributes: Bytes, size: c_uint, flags: c_uint) -> Status {
        after: writes(attributes, get_scheduling_attributes_size(attributes.cast()))
    };
    sched_setattr(thread: c_int, attributes: Bytes, flags: c_uint) -> Status {
        after: reads(attributes, get_scheduling_attributes_size(attributes.cast()))
    };
}

/// An exit handler runs after its registration, on whichever thread exits. Handlers run in reverse
/// order, so one that is added straight after it can acquire on its behalf.
unsafe fn order_exit_handler(_site: Site, handler: Bytes, library: Bytes) {
    unsafe extern "C" {
        #[allow(clashing_extern_declarations)]
        fn __cxa_atexit(handler: extern "C" fn(Bytes), argument: Bytes, library: Bytes) -> c_int;
    }
    extern "C" fn acquire(handler: Bytes) {
        checker().acquire(handler.addr());
    }
    if checker().tracks_order() {
        checker().release(handler.addr());
        __cxa_atexit(acquire, handler, library);
    }
}

// `atexit` is linked into each program, and calls the first of these.
describe! {
    __cxa_atexit(handler: Bytes, argument: Bytes, library: Bytes) -> Code {
        after: order_exit_handler(handler, library)
    };
    on_exit(handler: Bytes, argument: Bytes) -> Code {
        after: order_exit_handler(handler, core::ptr::null())
    };
}
