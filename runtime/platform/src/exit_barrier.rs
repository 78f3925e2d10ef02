//! Keeps one thread from ending the process while another is reporting.

use core::ffi::c_int;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::{critical_section, file, os, thread_local_zeroed};

/// Bounds the wait for a report whose callback or log is blocked by the exiting thread.
const TIMEOUT_MS: u64 = 30_000;
const POLL_INTERVAL_MS: u64 = 10;

/// A process ID in the upper half, and in the lower half how many of that process's threads are
/// inside [`delay_exit`]. A child, even of `vfork`, thus never waits for its parent's threads.
static REPORTERS: AtomicU64 = AtomicU64::new(0);
/// Set in `REPORTERS` while an exiting thread waits, so that new reports cannot starve it.
const CLOSED: u64 = 1 << 31;

thread_local_zeroed! {
    fn reporter_flag() -> *mut AtomicBool = "__prustsan_is_reporter";
}

fn is_reporter() -> &'static AtomicBool {
    // SAFETY: zero bytes are a valid value, and no caller passes the reference to another thread.
    unsafe { &*reporter_flag() }
}

/// Applies `change` to the lower half of `REPORTERS` if that belongs to `process_id`, and returns
/// its previous value.
fn update_reporters(process_id: c_int, change: impl Fn(u64) -> u64) -> Option<u64> {
    let update = |word| (word >> 32 == process_id as u64).then(|| change(word));
    REPORTERS.try_update(SeqCst, SeqCst, update).ok().map(|word| u64::from(word as u32))
}

/// Runs `work` with signals deferred, and with other threads' exits waiting for it. If an exit is
/// already waiting, blocks until the process ends. Calls may nest.
pub fn delay_exit<T>(work: impl FnOnce() -> T) -> T {
    critical_section::defer_signals(|| {
        if is_reporter().swap(true, SeqCst) {
            return work();
        }
        let process_id = os::process_id();
        let register = |word: u64| match word >> 32 == process_id as u64 {
            true => (word & CLOSED == 0).then_some(word + 1),
            false => Some((process_id as u64) << 32 | 1),
        };
        while REPORTERS.try_update(SeqCst, SeqCst, register).is_err() {
            file::sleep(TIMEOUT_MS);
        }
        let result = work();
        update_reporters(process_id, |word| word - 1);
        is_reporter().store(false, SeqCst);
        result
    })
}

/// Waits until no other thread is inside [`delay_exit`], and returns false on a timeout. The caller
/// must end the process next.
pub fn wait_for_reports() -> bool {
    if is_reporter().load(SeqCst) {
        return true;
    }
    let process_id = os::process_id();
    let is_idle = |reporters: Option<u64>| reporters.is_none_or(|it| it & !CLOSED == 0);
    if is_idle(update_reporters(process_id, |word| word)) {
        return true;
    }
    // Never left: a signal handler that reported now would block at the closed barrier.
    critical_section::enter();
    (0..TIMEOUT_MS / POLL_INTERVAL_MS).any(|_| {
        let is_finished = is_idle(update_reporters(process_id, |word| word | CLOSED));
        if !is_finished {
            file::sleep(POLL_INTERVAL_MS);
        }
        is_finished
    })
}
