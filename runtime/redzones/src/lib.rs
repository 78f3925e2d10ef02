//! The checker of address mode: redzones around every object, and a quarantine for freed blocks.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod containers;
mod heap;
mod interface;
mod pairs;

use core::ops::Range;

use prustsan_checker::MemoryObserver;
use prustsan_memory_safety::{MemoryChecker, shadow};
use prustsan_platform::TaggedPointer;

pub use heap::RedzoneHeap;

/// Address mode's checker, which keeps `O` informed of the heap and the fake stacks.
#[inline(always)]
pub const fn create_checker<O: MemoryObserver>() -> (MemoryChecker, RedzoneHeap<O>) {
    (MemoryChecker, RedzoneHeap::NEW)
}

/// The first of `addresses` that is not addressable.
fn find_first_invalid(addresses: Range<usize>) -> Option<usize> {
    let start = TaggedPointer::untagged(addresses.start);
    shadow().find_first_invalid(start, addresses.len()).map(TaggedPointer::to_bits)
}
