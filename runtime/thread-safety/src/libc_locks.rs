//! What the lock order graph reads from glibc's mutexes and read-write locks.
//!
//! A lock with a static initializer, such as `std::mutex`, begins and ends without a call. So a lock
//! in the graph carries a marker in a word that glibc leaves unused, and that every initializer
//! zeroes. A lock without the marker is new, and does not inherit the edges of its address.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use prustsan_checker::LockKind;
use prustsan_platform::arch::pthread::{
    MUTEX_KIND_OFFSET, MUTEX_LIST_OFFSET, RWLOCK_FLAGS_OFFSET, RWLOCK_PADDING_OFFSET,
    RWLOCK_SHARED_OFFSET,
};
use prustsan_race_detector::lock_order::Node;
use prustsan_race_detector::sync::SyncObject;

const MARKER: u64 = u64::from_le_bytes(*b"prustsan");
/// The bits of a mutex's kind for robust, priority-aware and process-shared mutexes.
const SPECIAL_MUTEX_KINDS: u32 = 0xf0;
const PREFER_WRITER_NONRECURSIVE: u32 = 2;

/// # Safety
/// `address` is that of an aligned field of a mapped lock.
unsafe fn read_field(address: usize) -> u32 {
    unsafe { AtomicU32::from_ptr(address as *mut u32) }.load(Relaxed)
}

/// Whether a reader can take the lock while other readers hold it, even if a writer waits.
///
/// # Safety
/// A lock of `kind` is mapped at `address`.
pub unsafe fn prefers_readers(address: usize, kind: LockKind) -> bool {
    kind == LockKind::ReadWrite
        && unsafe { read_field(address + RWLOCK_FLAGS_OFFSET) } != PREFER_WRITER_NONRECURSIVE
}

/// The vertex of the lock that is at `address` now.
///
/// # Safety
/// A lock of `kind` is mapped at `address`.
#[inline(always)]
pub unsafe fn get_node(object: &'static SyncObject, address: usize, kind: LockKind) -> Node {
    let offset = match kind {
        _ if !address.is_multiple_of(align_of::<AtomicU64>()) => None,
        LockKind::Mutex => {
            (unsafe { read_field(address + MUTEX_KIND_OFFSET) } & SPECIAL_MUTEX_KINDS == 0)
                .then_some(MUTEX_LIST_OFFSET)
        }
        LockKind::ReadWrite => (unsafe { read_field(address + RWLOCK_SHARED_OFFSET) } == 0)
            .then_some(RWLOCK_PADDING_OFFSET),
        LockKind::Opaque => None,
    };
    if let Some(offset) = offset {
        let word = unsafe { AtomicU64::from_ptr((address + offset) as *mut u64) };
        if word.load(Acquire) == 0 {
            object.renew_node(|| word.load(Relaxed) == 0, || word.store(MARKER, Release));
        }
    }
    object.node()
}
