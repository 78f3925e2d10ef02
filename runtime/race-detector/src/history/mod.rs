//! Each thread's recent past, from which a report gets the stack of the earlier access.
//!
//! A history is a queue of segments of events, each of which can be replayed alone. Calls and
//! returns are not events: before an access, the thread logs those frames of its stack that may be
//! new. Exceptions, jumps and context switches therefore need no handling. Detection does not
//! depend on the history.

mod event;
mod replay;
mod segment;

pub use event::{Event, EventCell, HeldLock};
pub use replay::{AccessIndex, AccessRecord, IndexedAccess, describe_access, iterate_accesses};
pub use segment::Segment;

/// The most frames that a past stack has.
pub const DEPTH: usize = 256;
