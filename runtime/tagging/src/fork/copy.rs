//! Copies the heap's pages from one store to another.

use core::ops::Range;

use prustsan_platform::os::{self, Advice};
use prustsan_platform::residency::for_each_resident_run;

use crate::aliases::{self, BackingStore, UNTAGGED};

/// Copies the pages that hold anything. Reading the others would make the kernel allocate them.
pub fn copy_pages(from: BackingStore, to: BackingStore, addresses: Range<usize>) {
    assert!(from != to && UNTAGGED.start <= addresses.start && addresses.end <= UNTAGGED.end);
    let (source, target) =
        (from.to_backing_range(addresses.clone()), to.to_backing_range(addresses));
    let mut copy = |run: Range<usize>| {
        let start = target.start + (run.start - source.start);
        aliases::populate(start..start + run.len());
        os::advise(start..start + run.len(), Advice::Populate);
        // SAFETY: both are within their stores.
        unsafe { (start as *mut u8).copy_from_nonoverlapping(run.start as *const u8, run.len()) };
    };
    // `pagemap` does not show the swapped-out pages of shared memory.
    if os::is_swap_in_use() {
        copy(source.clone())
    } else {
        for_each_resident_run(source.clone(), &mut copy)
    }
}
