//! The checker of hwaddress mode: each pointer carries a tag that its memory must match.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod aliases;
mod fork;
mod heap;
mod history;
mod interface;
pub mod pages;
mod tags;
mod tail;

use prustsan_memory_safety::MemoryChecker;

pub use heap::TaggedHeap;

pub type HwaddressChecker = (MemoryChecker, TaggedHeap);

pub const CHECKER: HwaddressChecker = (MemoryChecker, TaggedHeap);
