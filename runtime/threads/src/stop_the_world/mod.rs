//! Stopping every other thread, without ptrace.
//!
//! The signal is glibc's own for `setuid`. glibc keeps it out of every mask and away from
//! `sigaction`, so it reaches threads that block all the rest. A call that it interrupts is
//! resumed, so the program sees no `EINTR`.

pub mod pause;
mod tasks;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use prustsan_platform::arch::{self, SignalContext};
use prustsan_platform::os::{self, STOP_SIGNAL};

use crate::stop_the_world::tasks::TaskState;

/// How long to wait for a thread that has blocked the signal with a raw system call.
const SUSPEND_TIMEOUT_MS: usize = 2000;

/// Odd while the world is stopped.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// Incremented by each thread that stops, to wake the thread that waits for them.
static STOPPED_COUNT: AtomicU32 = AtomicU32::new(0);
static LIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// A thread that was sent [`STOP_SIGNAL`].
pub struct SuspendedThread {
    pub os_id: c_int,
    generation: u32,
    /// The system call that it was blocked in, and where that returns to.
    call: Option<(libc::c_long, usize)>,
    context: AtomicUsize,
}

impl SuspendedThread {
    /// Its registers, unless it did not stop.
    pub fn context(&self) -> Option<SignalContext<'_>> {
        // SAFETY: the thread stays in its handler while the world is stopped.
        unsafe {
            (self.context.load(Acquire) as *const libc::ucontext_t).as_ref().map(SignalContext)
        }
    }
}

/// While this exists, no other thread runs, and none holds a lock of the runtime.
pub struct StoppedWorld {
    #[allow(clippy::vec_box, reason = "signals carry their addresses")]
    threads: Vec<Box<SuspendedThread>>,
}

impl StoppedWorld {
    pub fn threads(&self) -> impl Iterator<Item = &SuspendedThread> {
        self.threads.iter().map(|thread| &**thread)
    }
}

/// Stops the world. The caller must keep a second thread from doing so, and hold none of the locks
/// of [`crate::locks::lock_all`].
pub fn suspend_threads() -> StoppedWorld {
    let generation = GENERATION.fetch_add(1, Relaxed) + 1;
    let mut world = StoppedWorld { threads: Vec::new() };
    let mut seen = alloc::collections::BTreeSet::from([os::thread_id()]);
    // Until a thread stops, it can start others.
    loop {
        let first = world.threads.len();
        let new = crate::thread::list_os_ids().into_iter().filter(|&id| seen.insert(id));
        world.threads.extend(new.map(|os_id| {
            Box::new(SuspendedThread { os_id, generation, call: None, context: 0.into() })
        }));
        if world.threads.len() == first {
            return world;
        }
        install_handler();
        crate::locks::lock_all();
        world.threads[first..].iter_mut().for_each(|thread| send_stop_signal(thread));
        let mut remaining_ms = SUSPEND_TIMEOUT_MS;
        world.threads[first..]
            .iter()
            .for_each(|thread| wait_until_stopped(thread, &mut remaining_ms));
        // SAFETY: locked just above.
        unsafe { crate::locks::unlock_all() };
    }
}

impl Drop for StoppedWorld {
    fn drop(&mut self) {
        // The signal may yet reach a thread that did not stop.
        self.threads
            .extract_if(.., |thread| thread.context().is_none())
            .for_each(core::mem::forget);
        GENERATION.fetch_add(1, Release);
        os::futex_wake(&GENERATION, i32::MAX);
    }
}

fn send_stop_signal(thread: &mut SuspendedThread) {
    if let TaskState::Blocked(call) = tasks::read_state(thread.os_id) {
        thread.call = Some((call.number, call.return_address));
    }
    let address = (&raw const *thread).expose_provenance();
    os::queue_signal(thread.os_id, STOP_SIGNAL, libc::SI_QUEUE, address);
}

fn wait_until_stopped(thread: &SuspendedThread, remaining_ms: &mut usize) {
    loop {
        let stopped_count = STOPPED_COUNT.load(Acquire);
        if thread.context().is_some() || *remaining_ms == 0 || !tasks::is_alive(thread.os_id) {
            return;
        }
        os::futex_wait(&STOPPED_COUNT, stopped_count, Some(1));
        *remaining_ms -= usize::from(STOPPED_COUNT.load(Relaxed) == stopped_count);
    }
}

/// Puts our handler before glibc's, which it installs with its first thread.
pub(crate) fn install_handler() {
    let handler = on_signal as *const () as usize;
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
    // SAFETY: the handler has the form that the flags say, and passes glibc's signals on.
    let old = unsafe { arch::set_raw_handler(STOP_SIGNAL, handler, flags) };
    if old != handler {
        LIBC_HANDLER.store(old, Relaxed);
    }
}

type Handler = unsafe extern "C" fn(c_int, &libc::siginfo_t, &mut libc::ucontext_t);

unsafe extern "C" fn on_signal(
    signal: c_int,
    info: &libc::siginfo_t,
    context: &mut libc::ucontext_t,
) {
    unsafe {
        let value = info.si_value().sival_ptr;
        let call = match info.si_code {
            libc::SI_QUEUE => wait_until_restarted(value.cast(), context),
            pause::SIGNAL_CODE => {
                pause::wait_until_resumed();
                Some(pause::decode_call(value.addr()))
            }
            libc::SI_TIMER => {
                pause::wait_until_resumed();
                return arch::finish_continued_syscall(SignalContext(context));
            }
            _ => {
                if let handler @ 2.. = LIBC_HANDLER.load(Relaxed) {
                    core::mem::transmute::<usize, Handler>(handler)(signal, info, context);
                }
                return;
            }
        };
        let interrupted = SignalContext(context);
        arch::finish_continued_syscall(interrupted);
        if interrupted.syscall_result() == -libc::EINTR as isize {
            // The thread may have entered the call after its state was read.
            let recorded = call.filter(|&(_, pc)| pc == interrupted.pc()).map(|(number, _)| number);
            if let Some(number) =
                recorded.or_else(|| arch::get_finished_syscall(interrupted, os::try_read_memory))
            {
                resume(number, context);
            }
        }
    }
}

/// Publishes `context`, waits for the world to restart, and returns `thread`'s blocking call. The
/// stopping thread frees `thread` when it restarts the world.
unsafe fn wait_until_restarted(
    thread: *const SuspendedThread,
    context: &libc::ucontext_t,
) -> Option<(libc::c_long, usize)> {
    unsafe {
        let (generation, call) = ((*thread).generation, (*thread).call);
        (*thread).context.store((&raw const *context).expose_provenance(), Release);
        STOPPED_COUNT.fetch_add(1, Release);
        os::futex_wake(&STOPPED_COUNT, 1);
        while GENERATION.load(Acquire) == generation {
            os::futex_wait(&GENERATION, generation, None);
        }
        call
    }
}

fn resume(number: libc::c_long, context: &mut libc::ucontext_t) {
    let flags = SignalContext(context).second_argument() as c_int;
    let is_relative = flags & libc::TIMER_ABSTIME == 0;
    match number {
        // Repeating these would start their timeouts again.
        libc::SYS_nanosleep | arch::syscalls::POLL | libc::SYS_restart_syscall => {
            arch::continue_syscall(context)
        }
        libc::SYS_clock_nanosleep if is_relative => arch::continue_syscall(context),
        libc::SYS_futex if flags & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT => {
            arch::continue_syscall(context)
        }
        _ => arch::restart_syscall(context, number),
    }
}
