//! The options that bound memory use.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_allocator::{MAX_ALIGNMENT, Request};
use prustsan_checker::Checker;
use prustsan_options::options;
use prustsan_platform::os;
use prustsan_report::fatal;

use super::Failure;
use crate::checker;

/// Requests up to this size need no further checks.
static FAST_PATH_MAX_SIZE: AtomicUsize = AtomicUsize::new(0);
/// Bytes requested since the resident size was last read.
static BYTES_SINCE_RSS_CHECK: AtomicUsize = AtomicUsize::new(0);
static IS_OVER_SOFT_LIMIT: AtomicBool = AtomicBool::new(false);
/// Above this size, a trial `mmap` checks whether the kernel would commit the memory.
const OVERCOMMIT_PROBE_SIZE: usize = 1 << 30;
const RSS_CHECK_INTERVAL: usize = 1 << 20;

fn get_max_size() -> usize {
    match options().max_allocation_size_mb {
        0 => 1 << 40,
        megabytes => megabytes.min(1 << 20) << 20,
    }
}

fn has_rss_limit() -> bool {
    options().hard_rss_limit_mb > 0 || options().soft_rss_limit_mb > 0
}

pub(super) fn start() {
    FAST_PATH_MAX_SIZE.store(
        if has_rss_limit() { 0 } else { get_max_size().min(OVERCOMMIT_PROBE_SIZE) },
        Relaxed,
    );
}

#[inline(always)]
pub(super) fn check(request: Request) -> Result<(), Failure> {
    if request.size <= FAST_PATH_MAX_SIZE.load(Relaxed) && request.alignment <= MAX_ALIGNMENT {
        return Ok(());
    }
    check_slow(request.size, request.alignment)
}

#[cold]
#[inline(never)]
fn check_slow(size: usize, alignment: usize) -> Result<(), Failure> {
    if size > get_max_size() || alignment > MAX_ALIGNMENT {
        return Err(Failure::TooBig(size.max(alignment), get_max_size()));
    }
    if size > OVERCOMMIT_PROBE_SIZE && !could_commit(size) {
        return Err(Failure::OutOfMemory(size));
    }
    if BYTES_SINCE_RSS_CHECK.fetch_add(size, Relaxed) >= RSS_CHECK_INTERVAL
        || IS_OVER_SOFT_LIMIT.load(Relaxed)
    {
        BYTES_SINCE_RSS_CHECK.store(size, Relaxed);
        let used = os::get_resident_size()
            .map_or(0, |resident| checker().adjust_peak_memory(resident.total) >> 20);
        let (hard, soft) = (options().hard_rss_limit_mb, options().soft_rss_limit_mb);
        if hard > 0 && used > hard {
            fatal!("hard rss limit exhausted ({hard}Mb vs {used}Mb)");
        }
        IS_OVER_SOFT_LIMIT.store(soft > 0 && used > soft, Relaxed);
    }
    if IS_OVER_SOFT_LIMIT.load(Relaxed) { Err(Failure::RssLimitExceeded) } else { Ok(()) }
}

/// The heap is exempt from the kernel's accounting, so it would hand out more than the machine has,
/// and freeing that would write an eighth as much shadow.
fn could_commit(size: usize) -> bool {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping replaces nothing, and nothing refers to it.
    unsafe {
        os::mmap(0, size, protection, flags, -1, 0).map(|start| os::unmap(start..start + size))
    }
    .is_ok()
}
