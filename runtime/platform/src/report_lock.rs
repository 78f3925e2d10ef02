//! One thread at a time reports, on a stack that is known to be large enough.

use core::cell::RefCell;
use core::num::NonZero;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use once_cell::race::OnceNonZeroUsize;

use crate::arch::{self, PAGE};
use crate::exit_barrier::delay_exit;
use crate::sync::ForkLock;
use crate::{critical_section, os};

/// A reentrant lock. One store both acquires it and records the holder, so a signal handler never
/// waits for its own thread. The holder is a thread pointer, which a fork preserves.
struct ReentrantReportLock {
    holder: AtomicUsize,
    /// Non-zero while a thread may be asleep on it.
    has_waiters: AtomicU32,
    /// A bit for each nested `acquire_for_fork`, newest lowest: whether that call acquired the
    /// lock.
    fork_acquisitions: AtomicU64,
}

static REPORT_LOCK: ReentrantReportLock = ReentrantReportLock {
    holder: AtomicUsize::new(0),
    has_waiters: AtomicU32::new(0),
    fork_acquisitions: AtomicU64::new(0),
};

impl ReentrantReportLock {
    fn is_held_by_current_thread(&self) -> bool {
        self.holder.load(Relaxed) == arch::thread_pointer()
    }

    /// Returns false if this thread held it already.
    fn acquire(&self) -> bool {
        if self.is_held_by_current_thread() {
            return false;
        }
        while self.holder.compare_exchange(0, arch::thread_pointer(), SeqCst, SeqCst).is_err() {
            self.has_waiters.store(1, SeqCst);
            if self.holder.load(SeqCst) != 0 {
                os::futex_wait(&self.has_waiters, 1, None);
            }
        }
        true
    }

    fn release(&self) {
        self.holder.store(0, SeqCst);
        if self.has_waiters.swap(0, SeqCst) != 0 {
            os::futex_wake(&self.has_waiters, i32::MAX);
        }
    }
}

impl ForkLock for ReentrantReportLock {
    fn acquire_for_fork(&self) {
        critical_section::enter();
        let is_acquired = self.acquire();
        self.fork_acquisitions
            .store(self.fork_acquisitions.load(Relaxed) << 1 | u64::from(is_acquired), Relaxed);
    }

    unsafe fn release_after_fork(&self) {
        let fork_acquisitions = self.fork_acquisitions.load(Relaxed);
        self.fork_acquisitions.store(fork_acquisitions >> 1, Relaxed);
        if fork_acquisitions & 1 != 0 {
            self.release();
        }
        critical_section::leave();
    }
}

/// The lock of [`with_report_lock`], to hold across a fork or a stop of all threads. It comes first.
pub fn lock() -> &'static dyn ForkLock {
    &REPORT_LOCK
}

/// Set by the lock's holder while it is inside [`with_report_lock`].
static IS_REPORTING: AtomicBool = AtomicBool::new(false);

/// Whether this thread is inside [`with_report_lock`].
#[inline]
pub fn is_reporting() -> bool {
    IS_REPORTING.load(Relaxed) && REPORT_LOCK.is_held_by_current_thread()
}

/// The bits that stand for `signals` in a mask.
pub fn signal_mask(signals: &[i32]) -> u64 {
    signals.iter().fold(0, |mask, signal| mask | 1 << (signal - 1))
}

/// Runs `work` on a large private stack, with signals held back and no other thread reporting.
/// Other threads' exits wait for it. Calls may nest.
pub fn with_report_lock<T>(work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    run_exclusively(&mut || result = work.take().map(|work| work()));
    result.expect("the work ran")
}

fn run_exclusively(work: &mut dyn FnMut()) {
    if is_reporting() {
        return work();
    }
    delay_exit(|| run_on_report_stack(work));
}

fn run_on_report_stack(work: &mut dyn FnMut()) {
    let is_acquired = REPORT_LOCK.acquire();
    // A fault must reach its handler, and a report that is stuck on a pipe must be stoppable.
    let faults = signal_mask(&[libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL]);
    let stops = signal_mask(&[libc::SIGINT, libc::SIGTERM, libc::SIGQUIT]);
    let mask = os::swap_signal_mask(!faults);
    os::swap_signal_mask(!faults & (mask | !stops));
    let errno = os::errno();
    IS_REPORTING.store(true, SeqCst);
    // SAFETY: the stack is this thread's while it holds the lock, and it is not on it yet.
    unsafe { arch::run_on_stack(get_stack_top(), work) };
    IS_REPORTING.store(false, SeqCst);
    os::set_errno(errno);
    if is_acquired {
        REPORT_LOCK.release();
    }
    os::swap_signal_mask(mask);
}

fn get_stack_top() -> usize {
    const SIZE: usize = 8 << 20;
    static TOP: OnceNonZeroUsize = OnceNonZeroUsize::new();
    /// The fallback if `mmap` fails, which may be the error to report.
    static mut FALLBACK_STACK: [u128; 16 << 10] = [0; _];

    let top = TOP.get_or_try_init(|| {
        let start = os::map(SIZE).map_err(drop)?;
        // SAFETY: the page is new. Without this guard the stack still works.
        _ = unsafe { os::protect(start..start + PAGE, libc::PROT_NONE) };
        os::advise(start..start + SIZE, os::Advice::SmallPages);
        NonZero::new(start + SIZE).ok_or(())
    });
    top.map_or((&raw mut FALLBACK_STACK).wrapping_add(1).addr(), NonZero::get)
}

/// Data that is only used inside [`with_report_lock`].
pub struct ReportLocked<T>(RefCell<T>);

// SAFETY: only the lock's holder reaches the data.
unsafe impl<T: Send> Sync for ReportLocked<T> {}

impl<T> ReportLocked<T> {
    pub const fn new(value: T) -> ReportLocked<T> {
        ReportLocked(RefCell::new(value))
    }

    /// Returns `None` if a fault has interrupted another use of the data.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        with_report_lock(|| self.0.try_borrow_mut().ok().map(|mut value| work(&mut value)))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::thread;

    use super::*;

    #[test]
    fn lock_excludes_other_threads() {
        static COUNT: ReportLocked<usize> = ReportLocked::new(0);
        let add = || {
            COUNT.with(|count| {
                let before = *count;
                thread::yield_now();
                *count = before + 1;
            })
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..200).for_each(|_| add().unwrap()));
            }
        });
        assert_eq!(COUNT.with(|count| *count), Some(1600));
    }

    #[test]
    fn report_runs_on_large_stack() {
        let large =
            || with_report_lock(|| black_box(&[1u8; 1].map(|byte| [byte; 256 << 10]))[0][9]);
        let small = thread::Builder::new().stack_size(32 << 10).spawn(large).unwrap();
        assert_eq!(small.join().unwrap(), 1);
    }

    #[test]
    fn nested_fork_lock_keeps_report_lock_held() {
        with_report_lock(|| {
            crate::sync::with_locks_held(&[lock()], || with_report_lock(|| ()));
            assert!(is_reporting());
        });
        assert!(!is_reporting());
    }
}
