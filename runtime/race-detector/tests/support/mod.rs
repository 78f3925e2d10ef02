//! Drives the detector as the runtime does, on addresses that are never touched.

use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use prustsan_abi::thread::{SHARED, read_mask};
use prustsan_platform::ThreadId;
use prustsan_race_detector::access::Access;
use prustsan_race_detector::{
    AccessKind, Conflict, Slots, ThreadClockSet, VectorClock, lifetime, range, read_set, shadow,
};

pub fn create_first_thread(last_epoch: u32) -> (&'static Slots, ThreadClockSet) {
    static MAPPED: Once = Once::new();
    MAPPED.call_once(|| shadow::map().unwrap());
    let slots = Box::leak(Box::new(Slots::new(last_epoch)));
    (slots, ThreadClockSet::new(slots, ThreadId::MAIN, VectorClock::default()))
}

/// The start of whole pages that no other test uses.
pub fn reserve_addresses(size: usize) -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 32);
    NEXT.fetch_add(size.next_multiple_of(4096), Ordering::Relaxed)
}

/// The entry points' test of a read cell, and their renewal. Returns whether nothing is left to do.
fn try_renew(clocks: &mut ThreadClockSet, bytes: &Range<usize>) -> bool {
    let (offset, size, stamp) = (bytes.start as u64 % 8, bytes.len() as u64, clocks.stamp());
    let distance = shadow::get_read_plane_distance(stamp);
    // SAFETY: that is where the distance is from.
    let old = unsafe { shadow::get_cell(bytes.start, distance) }.load(Ordering::SeqCst);
    let difference = (old ^ read_set::get_read_stamp(stamp)) & read_mask(offset, size);
    let obstacles =
        difference & read_set::UNREAD_MASK | old & read_set::get_other_bytes_mask(offset, size);
    if difference == 0 || obstacles != 0 {
        return difference == 0;
    }
    let mut is_logged = false;
    let log = || !std::mem::replace(&mut is_logged, true);
    // SAFETY: as above.
    if !unsafe { read_set::try_renew(bytes.start, distance, [old, old ^ difference], log) }
        && is_logged
    {
        Access::within_granule(stamp, bytes.start, bytes.len(), AccessKind::Read)
            .record_locked(clocks);
    }
    is_logged
}

/// Returns the races that the access finds.
pub fn access(clocks: &mut ThreadClockSet, bytes: Range<usize>, kind: AccessKind) -> Vec<Conflict> {
    let is_single_threaded = clocks.is_single_threaded();
    match Access::new(clocks.stamp(), bytes.start, bytes.len(), kind) {
        Some(access)
            if kind == AccessKind::Read
                && access.load_head().has(SHARED)
                && try_renew(clocks, &bytes) => {}
        Some(access) if !is_single_threaded => access.record(access.load_head(), clocks, || true),
        _ if range::is_repeat(clocks.stamp(), bytes.clone(), kind) => {}
        _ => range::record(clocks, bytes, kind, || true),
    }
    clocks.conflicts.take()
}

pub fn free(clocks: &mut ThreadClockSet, block: Range<usize>) -> Vec<Conflict> {
    lifetime::free(clocks, block);
    clocks.conflicts.take()
}
