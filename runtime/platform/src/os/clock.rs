//! Clocks and timers.

use core::ffi::c_int;

use super::{Errno, decode_result};
use crate::arch::syscall;

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = [0u64; 2];
    let arguments = [clock as usize, time.as_mut_ptr().expose_provenance()];
    // SAFETY: writes to `time` only.
    decode_result(unsafe { syscall(libc::SYS_clock_gettime, arguments) }).ok()?;
    Some(time[0] * 1_000_000_000 + time[1])
}

/// The kernel's encoding of the CPU clock of the thread `os_id`, as in `pthread_getcpuclockid`.
fn get_cpu_clock(os_id: c_int) -> libc::clockid_t {
    const PER_THREAD_SCHEDULER_CLOCK: c_int = 6;
    !os_id << 3 | PER_THREAD_SCHEDULER_CLOCK
}

pub fn monotonic_nanoseconds() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

/// The processor time that this thread has used.
pub fn thread_nanoseconds() -> u64 {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0)
}

/// The processor time that the thread `os_id` has used, unless it has exited.
pub fn cpu_nanoseconds(os_id: c_int) -> Option<u64> {
    read_clock(get_cpu_clock(os_id))
}

/// Sleeps for less than a second. May return early.
pub fn sleep_microseconds(microseconds: u64) {
    _ = rustix::thread::nanosleep(&rustix::thread::Timespec {
        tv_sec: 0,
        tv_nsec: microseconds as i64 * 1000,
    });
}

/// Signals a thread once, at the first scheduler tick that finds it running.
pub struct CpuTimer(c_int);

impl CpuTimer {
    pub fn start(os_id: c_int, signal: c_int) -> Result<CpuTimer, Errno> {
        const AFTER_ONE_NANOSECOND: &[u64; 4] = &[0, 0, 0, 1];
        // SAFETY: zeros are a valid event, and the calls write to `id` only.
        unsafe {
            let mut event: libc::sigevent = core::mem::zeroed();
            event.sigev_signo = signal;
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = os_id;
            let mut id: c_int = 0;
            let (event, id_address) =
                ((&raw const event).expose_provenance(), (&raw mut id).expose_provenance());
            let clock = get_cpu_clock(os_id) as usize;
            decode_result(syscall(libc::SYS_timer_create, [clock, event, id_address]))?;
            let timer = CpuTimer(id);
            let expiry = AFTER_ONE_NANOSECOND.as_ptr().expose_provenance();
            decode_result(syscall(libc::SYS_timer_settime, [id as usize, 0, expiry])).map(|_| timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { syscall(libc::SYS_timer_delete, [self.0 as usize]) };
    }
}
