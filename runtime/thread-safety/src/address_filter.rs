//! A lock-free test that rules out most addresses before a locked lookup.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

const INDEX_BITS: u32 = 12;

/// A set of addresses with false positives. Nothing is removed from it.
pub struct AddressFilter {
    is_used: AtomicBool,
    buckets: [AtomicBool; 1 << INDEX_BITS],
}

impl AddressFilter {
    pub const fn new() -> AddressFilter {
        AddressFilter {
            is_used: AtomicBool::new(false),
            buckets: [const { AtomicBool::new(false) }; _],
        }
    }

    #[inline(always)]
    fn get_bucket(&self, address: usize) -> &AtomicBool {
        &self.buckets[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - INDEX_BITS)]
    }

    pub fn insert(&self, address: usize) {
        self.get_bucket(address).store(true, Relaxed);
        self.is_used.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn may_contain(&self, address: usize) -> bool {
        self.is_used.load(Relaxed) && self.get_bucket(address).load(Relaxed)
    }
}
