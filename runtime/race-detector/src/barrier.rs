//! Barriers. Each round has its own clock, so a thread that is slow to wake is not ordered after
//! what a quick one does in the next round.

use alloc::sync::Arc;

use prustsan_platform::sync::Mutex;

use crate::sync::SyncObject;
use crate::{ThreadClockSet, VectorClock};

/// The arrivals so far. Waiters keep it, since the barrier may be destroyed before they look.
#[derive(Clone, Default)]
pub struct Round(Arc<Mutex<VectorClock>>);

#[derive(Default)]
pub(crate) struct Barrier {
    /// Zero if unknown.
    count: u32,
    arrived: u32,
    inside: u32,
    /// More threads than `count` were inside at once, so nobody knows who is released with whom.
    is_oversubscribed: bool,
    round: Round,
}

/// `count` is `None` if other processes may arrive too, since rounds cannot be counted then.
pub fn create(address: usize, count: Option<u32>) {
    let barrier = Barrier { count: count.unwrap_or(0), ..Barrier::default() };
    SyncObject::get_or_create(address).lock().barrier = Some(barrier.into());
}

/// Before the wait.
pub fn arrive(clocks: &mut ThreadClockSet, address: usize) -> Round {
    let mut state = SyncObject::get_or_create(address).lock();
    let barrier = state.barrier.get_or_insert_default();
    let round = barrier.round.clone();
    clocks.release(&mut round.0.lock());
    barrier.arrived = barrier.arrived.wrapping_add(1);
    barrier.inside += 1;
    barrier.is_oversubscribed |= barrier.inside > barrier.count;
    if barrier.arrived == barrier.count && !barrier.is_oversubscribed {
        barrier.arrived = 0;
        barrier.round = Round(Arc::new(Mutex::new(round.0.lock().clone())));
    }
    round
}

/// After the wait.
pub fn leave(clocks: &mut ThreadClockSet, address: usize, round: Round) {
    clocks.acquire(&round.0.lock());
    if let Some(barrier) = &mut SyncObject::get_or_create(address).lock().barrier {
        barrier.inside = barrier.inside.saturating_sub(1);
        if barrier.is_oversubscribed {
            clocks.acquire(&barrier.round.0.lock());
        }
    }
}
