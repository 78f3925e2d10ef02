//! `malloc` and its family.

use core::ffi::c_int;

use prustsan_allocator::{Family, HEAP, Request};
use prustsan_checker::Checker;
use prustsan_platform::arch::PAGE;
use prustsan_platform::{Site, os};
use prustsan_threads::current_thread;

use super::{Contents, Deallocation, Failure, Misuse};
use crate::{checker, in_runtime, intercept};

#[inline(never)]
fn allocate_aligned(site: Site, size: usize, alignment: usize) -> usize {
    super::allocate(site, Request { size, alignment, family: Family::Malloc }, Contents::Filled)
}

#[inline(never)]
fn resize(site: Site, pointer: usize, size: usize) -> usize {
    super::reallocate(site, pointer, size)
}

#[inline(never)]
fn release(site: Site, pointer: usize, size: Option<usize>) {
    super::free(site, pointer, Deallocation { size, ..Deallocation::FREE });
}

fn memalign_at(site: Site, alignment: usize, size: usize) -> usize {
    match alignment {
        _ if alignment.is_power_of_two() || alignment == 0 => {
            allocate_aligned(site, size, alignment)
        }
        _ => Failure::Alignment(alignment).report(site),
    }
}

/// The size of a live block, for the function `name`.
pub(super) fn size_of(site: Site, pointer: usize, name: &'static str) -> usize {
    match super::find_live_block(pointer) {
        Some(block) => block.size(),
        None if pointer == 0 => 0,
        // SAFETY: the program passes the start of a block.
        None if super::early::owns(pointer) => unsafe { super::early::size_of_block(pointer) },
        None => {
            super::report_misuse(site, pointer, Misuse::Query(name));
            0
        }
    }
}

pub(super) fn purge() {
    // SAFETY: this is the thread, and it is not inside the allocator.
    in_runtime(|| HEAP.purge(unsafe { current_thread().heap_cache() }));
}

intercept! {
    fn malloc(site; size: usize) -> usize {
        super::allocate(site, Request { size, alignment: 0, family: Family::Malloc }, Contents::Filled)
    }

    fn free(site; pointer: usize) {
        super::free(site, pointer, Deallocation::FREE)
    }

    fn cfree(site; pointer: usize) {
        release(site, pointer, None)
    }

    fn free_sized(site; pointer: usize, size: usize) {
        release(site, pointer, Some(size))
    }

    fn free_aligned_sized(site; pointer: usize, _alignment: usize, size: usize) {
        release(site, pointer, Some(size))
    }

    fn calloc(site; count: usize, element_size: usize) -> usize {
        match count.checked_mul(element_size) {
            Some(size) => super::allocate(site, Request { size, alignment: 0, family: Family::Malloc }, Contents::Zero),
            None => Failure::SizeOverflow("calloc", count, element_size).report(site),
        }
    }

    fn realloc(site; pointer: usize, size: usize) -> usize {
        resize(site, pointer, size)
    }

    fn reallocarray(site; pointer: usize, count: usize, element_size: usize) -> usize {
        match count.checked_mul(element_size) {
            Some(size) => resize(site, pointer, size),
            None => Failure::SizeOverflow("reallocarray", count, element_size).report(site),
        }
    }

    fn memalign(site; alignment: usize, size: usize) -> usize {
        memalign_at(site, alignment, size)
    }

    fn __libc_memalign(site; alignment: usize, size: usize) -> usize {
        memalign_at(site, alignment, size)
    }

    fn aligned_alloc(site; alignment: usize, size: usize) -> usize {
        match alignment.is_power_of_two() && size.is_multiple_of(alignment) {
            true => allocate_aligned(site, size, alignment),
            false => Failure::AlignedAlloc(alignment, size).report(site),
        }
    }

    fn posix_memalign(site; output: *mut usize, alignment: usize, size: usize) -> c_int {
        let errno = os::errno();
        let pointer = match alignment.is_power_of_two() && alignment >= core::mem::size_of::<usize>() {
            true => allocate_aligned(site, size, alignment),
            false => Failure::PosixMemalign(alignment).report(site),
        };
        if pointer == 0 {
            let error = os::errno();
            os::set_errno(errno);
            return error;
        }
        checker().write(site, output.addr(), core::mem::size_of::<usize>());
        output.write(pointer);
        0
    }

    fn valloc(site; size: usize) -> usize {
        allocate_aligned(site, size, PAGE)
    }

    fn pvalloc(site; size: usize) -> usize {
        match size.max(1).checked_next_multiple_of(PAGE) {
            Some(size) => allocate_aligned(site, size, PAGE),
            None => Failure::Pvalloc(size).report(site),
        }
    }

    fn malloc_usable_size(site; pointer: usize) -> usize {
        size_of(site, pointer, "malloc_usable_size")
    }
}
