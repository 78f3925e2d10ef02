//! What atomic operations and fences mean for happens-before, as C11 defines it.
//!
//! An atomic's sync object holds the clocks of the release sequences that its current value belongs
//! to. A store and the change to that clock are one step, under the object's lock. An atomic that
//! nothing has released has no object, and costs none.

use prustsan_abi::thread::{AtomicOperation, MemoryOrder};

use crate::sync::{Guard, Releasers, State, SyncObject};
use crate::{ThreadClockSet, VectorClock};

impl ThreadClockSet {
    /// Where the clock goes that a load with this order reads.
    #[inline(always)]
    fn select_clock(&mut self, order: MemoryOrder) -> &mut VectorClock {
        if order.acquires() { &mut self.clock } else { &mut self.fences.observed }
    }
}

/// Comes after a load, since an object is there before any value that was released through it.
/// If there is one, loads again with `read` so that value and clock belong together.
#[inline(always)]
pub fn load<T>(
    clocks: &mut ThreadClockSet,
    address: usize,
    order: MemoryOrder,
    read: impl Fn() -> T,
) -> Option<T> {
    let object = SyncObject::find(address)?;
    if let Some(value) = object.try_join(clocks.select_clock(order), &read) {
        return Some(value);
    }
    core::hint::cold_path();
    Some(match order.acquires() {
        true => clocks.join_cache.join(&mut clocks.clock, object, read),
        false => clocks.fences.join_cache.join(&mut clocks.fences.observed, object, read),
    })
}

/// Comes before any other operation, with the strongest effect that it may turn out to have.
#[inline(always)]
pub fn begin(
    clocks: &mut ThreadClockSet,
    address: usize,
    operation: AtomicOperation,
) -> Option<Guard> {
    let releases = operation.order().releases() || clocks.fences.released.is_some();
    if operation.stores() && releases {
        return Some(SyncObject::for_atomic(address, &mut clocks.cache).lock());
    }
    SyncObject::find(address).map(SyncObject::lock)
}

/// An operation that has acquired, but not yet released. Its access to memory belongs here.
#[must_use]
pub struct PendingRelease(Option<Guard>, AtomicOperation);

/// Comes after the operation, with the effect that it had.
#[inline(always)]
pub fn end(
    clocks: &mut ThreadClockSet,
    address: usize,
    operation: AtomicOperation,
    guard: Option<Guard>,
) -> PendingRelease {
    if operation.loads() {
        match &guard {
            Some(state) => clocks.select_clock(operation.order()).join(&state.clock),
            // The first release may have come between `begin` and the operation.
            None => _ = load(clocks, address, operation.order(), || ()),
        }
    }
    PendingRelease(guard, operation)
}

impl PendingRelease {
    #[inline(always)]
    pub fn release(self, clocks: &mut ThreadClockSet) {
        if let PendingRelease(Some(mut state), operation) = self
            && operation.stores()
        {
            let (order, stamp) = (operation.order(), clocks.stamp());
            store(clocks, &mut state, order, operation.loads());
            if order.releases() && (order.acquires() || !operation.loads()) {
                state.unlock_with_summary(stamp);
            }
        }
    }
}

#[inline(always)]
fn store(clocks: &mut ThreadClockSet, state: &mut State, order: MemoryOrder, is_update: bool) {
    let this = Releasers::from_thread(clocks.thread);
    if order.releases() && !is_update {
        state.clock.assign(&clocks.clock);
        state.releasers = this;
        return clocks.advance();
    }
    // A store ends other threads' sequences. Where several have one, all are taken to go on.
    if !is_update && ![this, Releasers::MULTIPLE].contains(&state.releasers) {
        state.clock.assign(&VectorClock::default());
        state.releasers = Releasers::NONE;
    }
    if order.releases() {
        clocks.release(&mut state.clock);
    } else if let Some(released) = &clocks.fences.released {
        state.clock.join(released);
    } else {
        return;
    }
    let is_only = [Releasers::NONE, this].contains(&state.releasers);
    state.releasers = if is_only { this } else { Releasers::MULTIPLE };
}

pub fn fence(clocks: &mut ThreadClockSet, order: MemoryOrder) {
    if order.acquires() {
        clocks.clock.join(&clocks.fences.observed);
    }
    if order.releases() {
        clocks.fences.released.get_or_insert_default().assign(&clocks.clock);
        clocks.advance();
    }
}
