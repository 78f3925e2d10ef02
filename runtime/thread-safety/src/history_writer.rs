//! Appends a task's events to its history.

use prustsan_platform::{Site, ThreadId};
use prustsan_race_detector::Stamp;
use prustsan_race_detector::history::{DEPTH, Segment};
use prustsan_threads::thread;
use prustsan_unwinder::callers::{Caller, Callers};

use crate::histories;
use crate::local::thread_state;
use crate::locks::LockRecord;
use crate::task::{Accessor, MemoryAccess};

/// Its functions take the task's held locks, with which a new segment starts.
pub struct HistoryWriter {
    /// The newest part of the history.
    pub segment: &'static Segment,
    /// The stamp that the history last named.
    stamp: Stamp,
    /// Frames from this one up may be missing from the history, since the stack was too deep.
    truncated_from: usize,
    thread: ThreadId,
}

impl HistoryWriter {
    pub fn new(thread: ThreadId) -> HistoryWriter {
        let segment = histories::open(thread);
        HistoryWriter { segment, stamp: Stamp::ORIGIN, truncated_from: usize::MAX, thread }
    }

    #[inline(always)]
    pub fn log_stamp(&mut self, stamp: Stamp, held: &[LockRecord]) {
        if self.stamp != stamp {
            self.stamp = stamp;
            self.segment.log_stamp(stamp);
            self.reserve(held);
        }
    }

    /// Logs an access under `stamp`, unless it is by a library that is ignored.
    #[inline(always)]
    pub fn try_log(&mut self, stamp: Stamp, access: MemoryAccess, held: &[LockRecord]) -> bool {
        let is_logged = !access.is_by_ignored_library();
        if is_logged {
            self.log_stamp(stamp, held);
            self.log_access(access, held);
        }
        is_logged
    }

    /// Logs an access under the stamp that was logged last.
    #[inline(always)]
    pub fn log_access(&mut self, access: MemoryAccess, held: &[LockRecord]) {
        let MemoryAccess { site, address, size, kind, accessor } = access;
        let by_library = accessor == Accessor::Library;
        if !by_library
            && size <= size_of::<u64>()
            && thread_state().entered.get() == 0
            && self.segment.try_log_scalar(site, address, size, kind)
        {
            return;
        }
        self.log_callers(site, by_library, held);
        self.segment.log_access(site, address, size, kind, by_library);
    }

    /// Makes sure that one more access fits the segment. This may symbolize, so a caller that will
    /// log under a sync object's lock calls it first.
    #[inline(always)]
    pub fn reserve(&mut self, held: &[LockRecord]) {
        if self.segment.is_full() {
            self.start_segment(held);
        }
    }

    #[cold]
    fn start_segment(&mut self, held: &[LockRecord]) {
        self.segment =
            histories::add_segment(self.thread, self.stamp, held.iter().map(|it| it.hold));
        self.truncated_from = usize::MAX;
        thread_state().entered.set(usize::MAX);
    }

    /// Logs the calls that led to `site` and may be new. `is_interceptor` says that the site's
    /// function did not announce itself.
    #[inline(never)]
    pub fn log_callers(&mut self, site: Site, is_interceptor: bool, held: &[LockRecord]) {
        /// Mostly one or two instrumented functions have been entered since the last access.
        const FAST_DEPTH: usize = 4;
        if self.segment.is_full() || self.truncated_from != usize::MAX {
            return self.log_callers_slowly(site.frame, held);
        }
        let highest = thread_state().entered.replace(0);
        if !is_interceptor && highest < site.frame {
            return;
        }
        let (mut callers, mut callee) = (Callers::new(thread::current(), site), site.frame);
        for _ in 0..FAST_DEPTH {
            let Some(caller) = callers.next_instrumented() else { break };
            self.segment.log_call(callee, caller);
            if caller.frame > highest {
                return;
            }
            callee = caller.frame;
        }
        self.log_frames(callee, highest, DEPTH - FAST_DEPTH);
    }

    #[cold]
    fn log_callers_slowly(&mut self, frame: usize, held: &[LockRecord]) {
        self.reserve(held);
        let mut highest = thread_state().entered.get();
        if frame >= self.truncated_from {
            (highest, self.truncated_from) = (usize::MAX, usize::MAX);
        }
        self.log_frames(frame, highest, DEPTH);
    }

    /// Logs the calls that made `frame` and those above it up to `highest`, at most `depth`. Prebuilt
    /// functions do not announce themselves, so any of theirs may be new.
    #[inline(never)]
    fn log_frames(&mut self, frame: usize, highest: usize, depth: usize) {
        let mut callers = Callers::new(thread::current(), Site { pc: 0, frame });
        let mut callee = frame;
        let is_complete = (0..depth).any(|_| {
            callers.next().is_none_or(|Caller { site, is_instrumented }| {
                self.segment.log_call(core::mem::replace(&mut callee, site.frame), site);
                is_instrumented && site.frame > highest
            })
        });
        if !is_complete {
            self.truncated_from = frame.midpoint(callee);
        }
        // Every access must come here until it has been seen to reach the missing frames.
        thread_state().entered.set((self.truncated_from != usize::MAX).into());
    }
}
