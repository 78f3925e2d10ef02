//! Keeping other threads from writing to memory, without disturbing their system calls.
//!
//! A signal shortens a transfer that is under way and restarts most timeouts, so each thread is
//! treated according to its state:
//!
//! - A runnable thread gets [`STOP_SIGNAL`] from a timer on its own CPU clock. Linux expires such a
//!   timer on the return to user mode, so the signal interrupts no call.
//! - A thread in a wait that can be resumed exactly is signalled at once.
//! - Any other thread is left alone, and its CPU clock tells whether it has run since.
//!
//! Unlike [`stop_the_world::suspend_threads`], this is best effort: only the consistency of a
//! snapshot may depend on it.

use alloc::vec::Vec;
use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

use prustsan_platform::arch;
use prustsan_platform::os::{self, CpuTimer, STOP_SIGNAL};

use crate::stop_the_world;
use crate::stop_the_world::tasks::{self, BlockingCall, TaskState};

/// The `si_code` of a signal that is sent to a waiting thread.
pub(crate) const SIGNAL_CODE: c_int = libc::SI_MESGQ;
/// How long to wait for the next thread to pause, and how long threads stay paused after a snapshot.
const TIMEOUT_NS: u64 = 1_000_000_000;
/// The CPU time after which a thread that still blocks the signal is not waited for. glibc and the
/// signal's own handler block it briefly.
const MAX_BLOCKED_CPU_TIME_NS: u64 = 500_000;
const MAX_SNAPSHOT_ATTEMPTS: usize = 3;

/// 1 while threads are to stay in the signal handler.
static IS_PAUSED: AtomicU32 = AtomicU32::new(0);
/// When they leave it regardless, since one may hold a lock of libc that the pausing thread needs.
static DEADLINE_NS: AtomicU64 = AtomicU64::new(0);

struct Target {
    os_id: c_int,
    timer: Option<CpuTimer>,
    is_paused: bool,
    initial_cpu_time_ns: Option<u64>,
    cpu_time_ns: Option<u64>,
}

/// The other threads. Dropping this resumes them. Only one may exist at a time.
pub struct Pause {
    targets: Vec<Target>,
}

impl Pause {
    /// Lists the threads and allocates. Pauses none yet.
    pub fn prepare() -> Pause {
        let os_ids = crate::thread::list_os_ids();
        let mut pause = Pause { targets: Vec::with_capacity(2 * os_ids.len() + 64) };
        let own_id = os::thread_id();
        pause.targets.extend(os_ids.into_iter().filter(|&id| id != own_id).map(Target::new));
        pause
    }

    /// Pauses the threads and calls `take_snapshot`, again if a thread ran meanwhile. The caller
    /// holds the locks of [`crate::locks::lock_all`], so that no paused thread does.
    pub fn snapshot(&mut self, mut take_snapshot: impl FnMut()) {
        if self.targets.is_empty() {
            return take_snapshot();
        }
        stop_the_world::install_handler();
        DEADLINE_NS.store(u64::MAX, SeqCst);
        IS_PAUSED.store(1, SeqCst);
        for _ in 0..MAX_SNAPSHOT_ATTEMPTS {
            self.add_new_threads();
            self.wait_until_idle();
            take_snapshot();
            if !self.targets.iter_mut().any(|target| !target.is_paused && target.has_run()) {
                break;
            }
        }
        DEADLINE_NS.store(os::monotonic_nanoseconds() + TIMEOUT_NS, SeqCst);
    }

    fn add_new_threads(&mut self) {
        let own_id = os::thread_id();
        _ = os::for_each_thread_id(|os_id| {
            let is_new = os_id != own_id && self.targets.iter().all(|it| it.os_id != os_id);
            if is_new && self.targets.len() < self.targets.capacity() {
                self.targets.push(Target::new(os_id));
            }
        });
    }

    fn wait_until_idle(&mut self) {
        let (mut fewest_active, mut deadline_ns) = (usize::MAX, 0);
        loop {
            let active_count =
                self.targets.iter_mut().map(Target::try_pause).filter(|is_idle| !is_idle).count();
            let now_ns = os::monotonic_nanoseconds();
            if active_count < fewest_active {
                (fewest_active, deadline_ns) = (active_count, now_ns + TIMEOUT_NS);
            }
            if active_count == 0 || now_ns > deadline_ns {
                return;
            }
            os::sleep_microseconds(100);
        }
    }

    /// Ends the pause in a forked child, which inherits neither threads nor timers.
    pub fn discard_in_child(mut self) {
        self.targets.iter_mut().for_each(|target| core::mem::forget(target.timer.take()));
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.targets.clear();
        if IS_PAUSED.swap(0, SeqCst) == 1 {
            os::futex_wake(&IS_PAUSED, i32::MAX);
        }
    }
}

impl Target {
    fn new(os_id: c_int) -> Target {
        let cpu_time_ns = os::cpu_nanoseconds(os_id);
        Target {
            os_id,
            timer: None,
            is_paused: false,
            initial_cpu_time_ns: cpu_time_ns,
            cpu_time_ns,
        }
    }

    /// Whether the thread has used CPU time since the last call.
    fn has_run(&mut self) -> bool {
        let now_ns = os::cpu_nanoseconds(self.os_id);
        core::mem::replace(&mut self.cpu_time_ns, now_ns) != now_ns
    }

    /// Returns false if the thread is active and can still be expected to pause.
    fn try_pause(&mut self) -> bool {
        if self.is_paused {
            return true;
        }
        let has_run_before = self.has_run();
        let is_signal_blocked = tasks::is_stop_signal_blocked(self.os_id);
        let state = tasks::read_state(self.os_id);
        // Read last, since a thread that wakes between this and the signal can enter another call.
        let has_run = self.has_run();
        if let TaskState::Blocked(call) = state {
            self.is_paused =
                call.number == libc::SYS_futex && call.arguments[0] == IS_PAUSED.as_ptr().addr();
            if !self.is_paused && !is_signal_blocked && !has_run && is_resumable(&call) {
                os::queue_signal(self.os_id, STOP_SIGNAL, SIGNAL_CODE, encode_call(&call));
                self.is_paused = true;
            }
        }
        if self.is_paused {
            return true;
        }
        if self.timer.is_none() {
            self.timer = CpuTimer::start(self.os_id, STOP_SIGNAL).ok();
        }
        let is_active = has_run_before || has_run || matches!(state, TaskState::Runnable);
        let limit_ns = self.initial_cpu_time_ns.map(|time| time + MAX_BLOCKED_CPU_TIME_NS);
        !is_active || self.timer.is_none() || is_signal_blocked && self.cpu_time_ns > limit_ns
    }
}

/// Whether `call` has no partial result, and keeps its deadline when [`stop_the_world`] resumes it.
fn is_resumable(call: &BlockingCall) -> bool {
    match call.number {
        libc::SYS_futex
        | libc::SYS_nanosleep
        | libc::SYS_clock_nanosleep
        | libc::SYS_restart_syscall
        | arch::syscalls::POLL
        | libc::SYS_ppoll
        | arch::syscalls::SELECT
        | libc::SYS_pselect6
        | libc::SYS_wait4
        | libc::SYS_waitid => true,
        arch::syscalls::EPOLL_WAIT | libc::SYS_epoll_pwait => (call.arguments[3] as c_int) < 0,
        _ => false,
    }
}

/// Packs the call's number and return address into a signal's value.
fn encode_call(call: &BlockingCall) -> usize {
    call.return_address << 16 | call.number as usize
}

pub(crate) fn decode_call(value: usize) -> (libc::c_long, usize) {
    ((value & 0xffff) as libc::c_long, value >> 16)
}

/// Holds the calling thread, which is in the signal handler, until the pause ends.
pub(crate) fn wait_until_resumed() {
    while IS_PAUSED.load(SeqCst) == 1 && os::monotonic_nanoseconds() < DEADLINE_NS.load(Relaxed) {
        os::futex_wait(&IS_PAUSED, 1, Some(TIMEOUT_NS / 1_000_000));
    }
}
