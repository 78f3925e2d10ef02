//! Which thread has which index in the vector clocks.
//!
//! A slot passes to a new thread whose creator is ordered after the last owner's last access. The
//! two threads then look like one, which hides nothing. A thread that runs out of epochs abandons
//! its slot and takes another.
//!
//! Nothing is ordered after a detached thread's last epoch, so its slot is free only once the
//! accesses of that epoch have been [retired](crate::range::retire).
//!
//! Threads that end with nobody ordered after them would lengthen the clocks without limit. Beyond
//! [`Slots::MAX_UNCLAIMED`] of them, the latest one's slot is passed on regardless. That can hide a
//! race with that thread, but cannot invent one.

use alloc::vec::Vec;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Release};

use prustsan_platform::ThreadId;
use prustsan_platform::sync::{ForkLock, Mutex};

use crate::{Stamp, VectorClock};

pub struct Slots {
    state: Mutex<State>,
    /// How many threads have ever started. It is incremented after `State::live_count`.
    started_count: AtomicUsize,
    pub(crate) last_epoch: u32,
}

struct State {
    /// For each slot, in order.
    owners: Vec<Vec<Owner>>,
    /// Oldest first.
    vacancies: Vec<Vacancy>,
    /// Knows the last epoch of every thread that has ended.
    finished: Option<VectorClock>,
    live_count: usize,
    has_retired_entries: bool,
}

struct Owner {
    thread: ThreadId,
    first_epoch: u32,
    /// `Vacancy::last_access` when it claimed the slot.
    previous_access: Stamp,
}

struct Vacancy {
    /// What the next owner must be ordered after.
    last_access: Stamp,
    next: Stamp,
}

impl Slots {
    pub const MAX_UNCLAIMED: usize = 4096;

    /// Each slot has epochs up to `last_epoch`, which is at most [`Stamp::LAST_EPOCH`].
    pub const fn new(last_epoch: u32) -> Slots {
        let state = State {
            owners: Vec::new(),
            vacancies: Vec::new(),
            finished: None,
            live_count: 0,
            has_retired_entries: false,
        };
        Slots { state: Mutex::new(state), started_count: AtomicUsize::new(0), last_epoch }
    }

    /// The first stamp for `thread`, which starts with `clock`.
    pub(crate) fn claim(&self, thread: ThreadId, clock: &VectorClock) -> Stamp {
        let mut state = self.state.lock();
        let (count, vacancies) = (state.vacancies.len(), state.vacancies.iter().enumerate());
        // The lowest slots are the fastest.
        let known = vacancies.filter(|(_, vacancy)| clock.happens_after(vacancy.last_access));
        let known = known.min_by_key(|(_, vacancy)| vacancy.next).map(|(index, _)| index);
        let is_full = state.owners.len() == Stamp::SLOTS;
        let forced = count.checked_sub(1).filter(|_| count > Slots::MAX_UNCLAIMED || is_full);
        let Vacancy { last_access, next } = match known.or(forced) {
            Some(index) => state.vacancies.remove(index),
            None => {
                assert!(!is_full, "more than {} threads are alive at once", Stamp::SLOTS);
                state.owners.push(Vec::new());
                Vacancy { last_access: Stamp::ORIGIN, next: Stamp::new(state.owners.len() - 1, 1) }
            }
        };
        let owner = Owner { thread, first_epoch: next.epoch(), previous_access: last_access };
        state.owners[next.slot()].push(owner);
        next
    }

    pub(crate) fn count_start(&self) {
        self.state.lock().live_count += 1;
        self.started_count.fetch_add(1, Release);
    }

    /// Its owner will not use the slot of `last` again. With `is_exit`, that thread has ended.
    pub(crate) fn release_slot(&self, last: Stamp, is_exit: bool) {
        let mut state = self.state.lock();
        state.finished.get_or_insert_default().set(last);
        if last.epoch() < self.last_epoch {
            state.vacancies.push(Vacancy { last_access: last, next: last.next() });
        }
        state.live_count -= usize::from(is_exit);
    }

    /// The accesses under `last`, the last stamp of a detached thread, have been retired.
    pub fn record_retired(&self, last: Stamp, had_entries: bool) {
        let State { owners, vacancies, has_retired_entries, .. } = &mut *self.state.lock();
        *has_retired_entries |= had_entries;
        if let Some(vacancy) = vacancies.iter_mut().rfind(|vacancy| vacancy.last_access == last) {
            // A thread that never released leaves the slot as it found it.
            vacancy.last_access = match owners[last.slot()].last() {
                Some(owner) if owner.first_epoch == last.epoch() => owner.previous_access,
                _ => Stamp::new(last.slot(), last.epoch() - 1),
            };
        }
    }

    #[inline(always)]
    pub(crate) fn started_count(&self) -> usize {
        self.started_count.load(Acquire)
    }

    /// Whether the thread with `clock` is the only one, and ordered after every recorded access.
    pub(crate) fn is_single_threaded(&self, clock: &VectorClock) -> bool {
        let state = self.state.lock();
        let happens_after =
            |slot| state.finished.as_ref().is_none_or(|all| all.get(slot) <= clock.get(slot));
        state.live_count == 1
            && !state.has_retired_entries
            && (0..state.owners.len()).all(happens_after)
    }

    /// In a forked child, whose shadow is blank.
    pub(crate) fn reset_after_fork(&self) {
        let mut state = self.state.lock();
        (state.finished, state.live_count, state.has_retired_entries) = (None, 1, false);
    }

    /// The thread that had `stamp`.
    pub fn owner(&self, stamp: Stamp) -> Option<ThreadId> {
        let state = self.state.lock();
        let owners = state.owners.get(stamp.slot())?;
        let later = owners.partition_point(|owner| owner.first_epoch <= stamp.epoch());
        Some(owners[later.checked_sub(1)?].thread)
    }

    /// Knows the last access of every thread that has ended.
    pub fn get_finished_clock(&self) -> VectorClock {
        self.state.lock().finished.clone().unwrap_or_default()
    }

    pub const fn lock(&self) -> &dyn ForkLock {
        &self.state
    }
}
