//! Keeps the program's memory from sharing shadow, as addresses a multiple of [`SPAN`] apart do.
//!
//! The kernel places mappings downwards from the dynamic linker, so one span there is the *mmap area*.
//! Four areas lie outside it: low memory, the executable, the main stack and the heap. The part of
//! the mmap area that shares each one's shadow is reserved, and a hint that leads elsewhere is dropped.

use core::ops::Range;

use prustsan_platform::arch::PAGE;
use prustsan_platform::mapping::{MapRequest, get_page_range};
use prustsan_platform::os::{self, Errno};
use prustsan_race_detector::shadow::{self, SPAN};

const HEAP_SIZE: usize = 1 << 40;
/// A multiple of the shadow's span. The shadow ends in its first window, which is never chosen.
const HEAP_AREA: usize = shadow::EXTENT.end / SPAN * SPAN;
const LOW: Range<usize> = 0..prustsan_abi::memory_map::SHADOW_OFFSET as usize;

/// The page of the address that the kernel passed as `entry`.
fn get_auxiliary_page(entry: libc::c_ulong) -> usize {
    // SAFETY: only reads what the kernel passed.
    unsafe { libc::getauxval(entry) as usize / PAGE * PAGE }
}

/// With space for its break, and for code that is generated within reach of it.
fn get_executable_area() -> Range<usize> {
    let start = get_auxiliary_page(libc::AT_PHDR);
    start.saturating_sub(4 << 30)..start + (64 << 30)
}

fn get_mmap_area() -> Range<usize> {
    // A linker that is run as a command passes no address of its own, and maps the executable.
    let end = get_auxiliary_page(libc::AT_BASE).max(get_auxiliary_page(libc::AT_PHDR)) + (1 << 30);
    end.saturating_sub(SPAN)..end
}

/// A part of the shadow's span that the other areas do not use, nor the first mappings.
fn choose_heap_area() -> Range<usize> {
    const WINDOWS: usize = SPAN / HEAP_SIZE;
    let (executable, top) = (get_executable_area(), get_mmap_area().end);
    let below = top.saturating_sub(HEAP_SIZE);
    let used = [LOW.start, executable.start, executable.end, top, below, os::get_main_stack().end];
    let is_free =
        |window: &usize| used.iter().all(|address| address / HEAP_SIZE % WINDOWS != *window);
    let window = (0..WINDOWS).find(is_free).expect("there are more windows than uses");
    HEAP_AREA + window * HEAP_SIZE..HEAP_AREA + (window + 1) * HEAP_SIZE
}

/// Makes the reservations, and returns the heap's.
pub fn reserve() -> Result<Range<usize>, Errno> {
    let (heap, mmap_area) = (choose_heap_area(), get_mmap_area());
    os::reserve(heap.clone(), libc::PROT_NONE)?;
    for area in [heap.clone(), LOW, get_executable_area(), os::get_main_stack()] {
        if !mmap_area.contains(&area.start) {
            let alias = mmap_area.start + area.start.wrapping_sub(mmap_area.start) % SPAN;
            // Wide randomization can put a library there first. Even so, they rarely overlap.
            let _ = os::reserve(alias..alias + area.len(), libc::PROT_NONE);
        }
    }
    Ok(heap)
}

/// Makes one of the program's mappings.
pub fn map(mapping: &MapRequest) -> Result<usize, Errno> {
    let is_shadow =
        |pages: Range<usize>| pages.start < shadow::EXTENT.end && shadow::EXTENT.start < pages.end;
    if mapping.get_replaced_pages().is_some_and(is_shadow) {
        return Err(Errno(libc::EINVAL));
    }
    let is_hint = mapping.flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == 0;
    let has_own_shadow = |pages: Range<usize>| {
        let contains_pages =
            |area: &Range<usize>| area.start <= pages.start && pages.end <= area.end;
        [LOW, get_executable_area(), get_mmap_area()].iter().any(contains_pages)
    };
    let get_requested_pages = || get_page_range(mapping.address / PAGE * PAGE, mapping.size);
    if mapping.address != 0 && is_hint && !get_requested_pages().is_some_and(has_own_shadow) {
        // SAFETY: this request replaces no mapping.
        return unsafe { MapRequest { address: 0, ..*mapping }.map() };
    }
    // SAFETY: the program requested this range, which is outside the runtime's.
    unsafe { mapping.map() }
}
