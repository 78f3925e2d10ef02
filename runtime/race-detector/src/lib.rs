//! Finds data races: two accesses to one byte, at least one a write and at least one not atomic,
//! of which neither happens before the other in the C11 sense.
//!
//! Each thread has a [`ThreadClockSet`] with a vector clock, and passes that on through [`sync`] objects.
//! The shadow keeps, for every byte, each access that a later one does not subsume. Nothing is
//! evicted, and updates are atomic. So every conflict that is returned is a race, and the first
//! race on each byte is returned, however old its first access and even if both come at once.
//!
//! What can be missed:
//! - Further races on bytes that have raced already: with accesses from before that race, or between
//!   its reader and a later write of the same bytes. [`Conflicts::keep_raced_entries`] finds them.
//! - A race with a thread that ended unobserved, after thousands more did: see [`Slots`].
//! - Orders that this run did not take. An atomic load is ordered after the store that it read.
//!
//! This crate knows nothing of interceptors, signals or reports.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod access;
pub mod atomic;
pub mod barrier;
mod clock;
mod conflict;
mod entry;
mod granule;
pub mod history;
pub mod lifetime;
pub mod lock_order;
mod page;
pub mod pool;
pub mod range;
pub mod read_set;
mod reader_fence;
pub mod shadow;
mod slots;
mod spin;
pub mod sync;
mod table;
mod thread_clocks;

pub use clock::{INLINE_SLOTS, Stamp, VectorClock};
pub use conflict::{Conflict, Conflicts};
pub use entry::{AccessKind, Entry};
pub use slots::Slots;
pub use thread_clocks::ThreadClockSet;
