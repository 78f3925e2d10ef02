//! The part of a history that its thread is writing.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use prustsan_platform::Site;

use super::DEPTH;
use super::event::{EventCell, HeldLock, LARGE_SIZE, Words};
use crate::page::leak_zeroed;
use crate::{AccessKind, Stamp};

const CAPACITY: usize = 4096;
/// More than an operation of the runtime logs between two tests of [`Segment::is_full`].
const RESERVE: usize = DEPTH + 16;

/// Written by one thread, and read by any. A new one starts with the thread's stamp and locks, and
/// its first access with the whole stack.
#[repr(C, align(128))]
pub struct Segment {
    length: AtomicUsize,
    events: [EventCell; CAPACITY],
}

impl Segment {
    /// How many events a full segment has at least.
    pub const MIN_FULL_LENGTH: usize = CAPACITY - RESERVE - 1;

    pub fn allocate() -> &'static Segment {
        // SAFETY: zero bytes are valid atomics.
        unsafe { leak_zeroed() }
    }

    /// Empties it, and logs what replaying needs. No other thread is reading it.
    pub fn restart(&self, stamp: Stamp, holds: impl Iterator<Item = HeldLock>) {
        self.length.store(0, Relaxed);
        self.log_stamp(stamp);
        holds.take(DEPTH).for_each(|hold| self.log_lock(hold));
    }

    pub fn events(&self) -> &[EventCell] {
        &self.events[..self.length.load(Acquire)]
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.length.load(Relaxed) >= CAPACITY - RESERVE
    }

    #[inline(always)]
    fn push(&self, words: Words) {
        let length = self.length.load(Relaxed);
        if let Some(cell) = self.events.get(length) {
            cell.set(words);
            self.length.store(length + 1, Release);
        }
    }

    #[inline(always)]
    pub fn log_stamp(&self, stamp: Stamp) {
        self.push(Words::stamp(stamp));
    }

    #[inline(always)]
    pub fn log_lock(&self, hold: HeldLock) {
        self.push(Words::lock(hold));
    }

    #[inline(always)]
    pub fn log_unlock(&self, address: usize) {
        self.push(Words::unlock(address));
    }

    /// The function with `frame` was called from `caller`.
    #[inline(always)]
    pub fn log_call(&self, frame: usize, caller: Site) {
        self.push(Words::call(frame, caller));
    }

    #[inline(always)]
    pub fn log_access(
        &self,
        site: Site,
        address: usize,
        size: usize,
        kind: AccessKind,
        by_library: bool,
    ) {
        if size >= LARGE_SIZE {
            self.push(Words::size(size));
        }
        self.push(Words::access(site, address, size, kind, by_library));
    }

    /// Logs the program's access of at most 8 bytes, unless the segment is full.
    #[inline(always)]
    pub fn try_log_scalar(
        &self,
        site: Site,
        address: usize,
        size: usize,
        kind: AccessKind,
    ) -> bool {
        let length = self.length.load(Relaxed);
        let Some(cell) = self.events[..CAPACITY - RESERVE].get(length) else { return false };
        cell.set(Words::access(site, address, size, kind, false));
        self.length.store(length + 1, Release);
        true
    }
}
