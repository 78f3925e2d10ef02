//! What address and hwaddress mode share: shadow, checks, frames, globals, errors and leaks.
//!
//! A `TaggedPointer` may carry a tag, and an *address* never does. In address mode every tag is 0.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod callers;
pub mod check;
mod checker;
pub mod errors;
pub mod frames;
mod globals;
mod leaks;
mod profile;
mod scheme;
pub mod shadow;
mod thread_locals;

pub use checker::MemoryChecker;
pub use scheme::{HeapScheme, find_nearest_record, get_scheme, set_scheme};
pub use shadow::shadow;
