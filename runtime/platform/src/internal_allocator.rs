//! The runtime's own heap, apart from the program's.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use dlmalloc::Dlmalloc;
use rustix::mm::{MremapFlags, mremap};

use crate::arch::{HUGE_PAGE, PAGE};
use crate::sync::{ForkLock, Mutex};
use crate::{os, paging};

/// The global allocator of every runtime.
pub struct InternalAllocator;

static SMALL: Mutex<Dlmalloc<Pages>> = Mutex::new(Dlmalloc::new_with_allocator(Pages));

/// Comes last in any order of locks: their holders may allocate.
pub fn lock() -> &'static dyn ForkLock {
    &SMALL
}

/// Large blocks are mappings of their own, which grow without a copy and vanish when freed.
fn is_mapping(layout: Layout) -> bool {
    layout.size() >= 256 << 10 && layout.align() <= PAGE
}

// SAFETY: a block goes back to where its layout says that it came from.
unsafe impl GlobalAlloc for InternalAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if is_mapping(layout) {
                return os::map(layout.size()).unwrap_or(0) as *mut u8;
            }
            SMALL.lock().malloc(layout.size(), layout.align())
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if is_mapping(layout) {
                return self.alloc(layout);
            }
            SMALL.lock().calloc(layout.size(), layout.align())
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe {
            if is_mapping(layout) {
                return os::unmap(pointer.addr()..pointer.addr() + layout.size());
            }
            SMALL.lock().free(pointer, layout.size(), layout.align());
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            let new_layout = Layout::from_size_align_unchecked(size, layout.align());
            if is_mapping(layout) && is_mapping(new_layout) {
                let moved = mremap(pointer.cast(), layout.size(), size, MremapFlags::MAYMOVE);
                return moved.unwrap_or_default().cast();
            }
            let moved = self.alloc(new_layout);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(pointer, size.min(layout.size()));
                self.dealloc(pointer, layout);
            }
            moved
        }
    }
}

struct Pages;

// SAFETY: hands out new mappings, and never takes one back.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        static MAPPED: AtomicUsize = AtomicUsize::new(0);
        let before = MAPPED.load(Relaxed);
        // Geometric growth keeps the unaligned ends, which get no huge page, a small fraction.
        let size = size.max(before.min(32 * HUGE_PAGE)).next_multiple_of(1 << 20);
        let Ok(start) = os::map(size) else { return (core::ptr::null_mut(), 0, 0) };
        if MAPPED.fetch_add(size, Relaxed) >= 2 * HUGE_PAGE {
            paging::advise_huge_pages(start..start + size);
        }
        (start as *mut u8, size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        core::ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}
