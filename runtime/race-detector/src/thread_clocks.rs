//! Threads as the detector sees them.

use alloc::boxed::Box;

use prustsan_platform::ThreadId;

use crate::pool::Cache;
use crate::sync::JoinCache;
use crate::{Conflicts, Slots, Stamp, VectorClock};

/// What a thread's fences need.
#[derive(Default)]
pub(crate) struct Fences {
    /// What its relaxed loads have read from, which an acquire fence would acquire.
    pub observed: VectorClock,
    pub join_cache: JoinCache,
    /// Its clock at the last release fence, which its relaxed stores release.
    pub released: Option<Box<VectorClock>>,
}

/// One thread's position in the happens-before order.
pub struct ThreadClockSet {
    /// What its accesses are recorded under: `now`, or the origin while the process is single-threaded.
    stamp: Stamp,
    now: Stamp,
    /// `Slots::started_count` when the thread was last found to be the only one.
    known_started_count: usize,
    pub(crate) clock: VectorClock,
    pub(crate) join_cache: JoinCache,
    pub(crate) fences: Fences,
    pub(crate) cache: Cache,
    /// See [`crate::page::Page::count_barrier`].
    pub(crate) barrier_count: u32,
    pub conflicts: Conflicts,
    pub thread: ThreadId,
    slots: &'static Slots,
}

impl ThreadClockSet {
    /// A thread that starts after all that `clock` knows. It records nothing if there is no other.
    pub fn new(slots: &'static Slots, thread: ThreadId, mut clock: VectorClock) -> ThreadClockSet {
        let now = slots.claim(thread, &clock);
        clock.set(now);
        slots.count_start();
        let (known_started_count, join_cache, fences, cache, conflicts) = Default::default();
        let mut clocks = ThreadClockSet {
            stamp: now,
            now,
            known_started_count,
            clock,
            join_cache,
            fences,
            cache,
            barrier_count: 0,
            conflicts,
            thread,
            slots,
        };
        clocks.detect_single_threaded();
        clocks
    }

    /// A thread that this one creates.
    pub fn spawn(&mut self, thread: ThreadId) -> ThreadClockSet {
        let child = ThreadClockSet::new(self.slots, thread, self.clock.clone());
        self.advance();
        child
    }

    /// Ends the thread. Returns its last stamp, and the clock that a thread which joins it acquires.
    pub fn finish(self) -> (Stamp, VectorClock) {
        self.slots.release_slot(self.now, true);
        (self.now, self.clock)
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    #[inline(always)]
    pub fn clock(&self) -> &VectorClock {
        &self.clock
    }

    /// Whether every recorded access happens before this thread, and it before every thread to
    /// come. It then has no need to record its accesses, nor to synchronize.
    #[inline(always)]
    pub fn is_single_threaded(&mut self) -> bool {
        if self.stamp == Stamp::ORIGIN && self.slots.started_count() != self.known_started_count {
            // A thread has started that this one did not create. It may have finished already.
            self.advance();
        }
        self.stamp == Stamp::ORIGIN
    }

    /// Finds out whether the thread is the only one again, as it may be after a join.
    pub fn detect_single_threaded(&mut self) {
        let started_count = self.slots.started_count();
        if self.slots.is_single_threaded(&self.clock) {
            self.known_started_count = started_count;
            self.stamp = Stamp::ORIGIN;
        }
    }

    /// In a forked child, whose shadow is blank, forgets the other threads.
    pub fn reset_after_fork(&mut self) {
        self.slots.reset_after_fork();
        self.known_started_count = self.slots.started_count();
        self.stamp = Stamp::ORIGIN;
    }

    #[inline(always)]
    pub fn acquire(&mut self, from: &VectorClock) {
        self.clock.join(from);
    }

    /// Adds all that the thread has done and knows to `to`.
    #[inline(always)]
    pub fn release(&mut self, to: &mut VectorClock) {
        to.join(&self.clock);
        self.advance();
    }

    /// Orders what this thread has done before what `next` does.
    pub fn synchronize_with(&mut self, next: &mut ThreadClockSet) {
        self.release(&mut next.clock);
    }

    /// Begins the next epoch, as a thread must once it has released its clock.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        self.now = if self.now.epoch() < self.slots.last_epoch {
            self.now.next()
        } else {
            self.claim_new_slot()
        };
        self.stamp = self.now;
        self.clock.set(self.now);
    }

    #[cold]
    fn claim_new_slot(&mut self) -> Stamp {
        self.slots.release_slot(self.now, false);
        self.slots.claim(self.thread, &self.clock)
    }
}
