//! Allocating and freeing for the program, in every mode.

mod early;
mod failure;
mod hooks;
mod interface;
mod limits;
mod malloc;
mod operators;

pub(crate) use early::{with_scratch, with_startup_scratch};
use failure::Failure;
use prustsan_allocator::exemption::{EXEMPT, exemption_depth};
use prustsan_allocator::{
    Block, BlockEvent, BlockState, Deallocation, Family, HEAP, Misuse, Request,
};
use prustsan_checker::Checker;
use prustsan_options::options;
use prustsan_platform::{Site, arch, os};
use prustsan_stack_depot::StackId;
use prustsan_threads::current_thread;
use prustsan_threads::thread::Thread;
use prustsan_unwinder::{callers, unwind_at_most};

use crate::checker;

pub(crate) fn start() {
    limits::start();
    hooks::start();
}

/// What a new block holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// The `malloc_fill_byte` option, as far as `max_malloc_fill_size`.
    Filled,
    Zero,
    /// The caller will write this many bytes, and the rest are as for `Filled`.
    CopyOf(usize),
}

/// With `crosses_prebuilt`, the stack goes on above a prebuilt caller, which takes longer.
#[inline(always)]
fn capture_event(thread: &Thread, site: Site, crosses_prebuilt: bool) -> BlockEvent {
    #[cold]
    #[inline(never)]
    fn unwind(site: Site) -> StackId {
        StackId::from_frames(&unwind_at_most(site, options().malloc_context_size))
    }
    // SAFETY: `site` is of the running interceptor.
    let stack = match options().fast_unwind_on_malloc {
        true if crosses_prebuilt
            && !callers::is_known_instrumented(unsafe { site.parent() }.pc) =>
        {
            let stack = callers::capture_stack(thread, site, options().malloc_context_size);
            // Leaks are grouped by stack, so a site's first stack must equal its later ones.
            match options().detect_leaks
                && callers::is_known_instrumented(unsafe { site.parent() }.pc)
            {
                true => thread.capture_stack(site, options().malloc_context_size),
                false => stack,
            }
        }
        true => thread.capture_stack(site, options().malloc_context_size),
        false => unwind(site),
    };
    BlockEvent { thread: thread.id(), stack }
}

/// A new block, or null if the options allow a failure to return.
#[inline(always)]
fn allocate(site: Site, request: Request, contents: Contents) -> usize {
    if early::is_active() {
        return early::allocate(request);
    }
    if let Err(failure) = limits::check(request) {
        return failure.report(site);
    }
    let thread = current_thread();
    checker().enter_allocator();
    // SAFETY: this is the thread, and it makes no other such reference in here.
    let cache = unsafe { thread.heap_cache() };
    let Some(mut slot) = HEAP.allocate(cache, request, checker().redzone_size(request.size)) else {
        checker().leave_allocator();
        return Failure::OutOfMemory(request.size).report(site);
    };
    arch::prefetch(slot.upcoming);
    // From the moment that the block is live, a leak check must find a pointer to it.
    slot.start = arch::opaque(slot.start);
    // SAFETY: only this thread uses its counter.
    let mark = if unsafe { *exemption_depth() } > 0 { EXEMPT } else { 0 };
    let crosses_prebuilt = checker().unwinds_prebuilt_code();
    let event = capture_event(thread, site, crosses_prebuilt);
    // SAFETY: the slot has just been allocated for `request`.
    unsafe { slot.block.mark_allocated(request, event, mark) };
    thread.count_allocated(1, request.size as isize);
    let pointer = checker().on_allocated(site, slot, request.size);
    checker().leave_allocator();
    let fill_end = request.size.min(options().max_malloc_fill_size);
    let fill_byte = options().malloc_fill_byte;
    // SAFETY: the program does not have the block yet.
    unsafe {
        match contents {
            Contents::Zero if slot.is_zero => {}
            Contents::Zero if slot.block.is_large() => {
                HEAP.zero_sparsely(slot.start..slot.start + request.size)
            }
            Contents::Zero => fill(slot.start, request.size, request.size, 0),
            Contents::CopyOf(copied) if copied >= fill_end => {}
            _ => fill(slot.start, fill_end, request.size, fill_byte),
        }
        checker().write_tail_canary(slot.start..slot.start + request.size);
    }
    hooks::on_allocated(pointer, request.size);
    pointer
}

/// Fills the first `count` bytes of a block.
///
/// # Safety
/// A heap block of `size` bytes begins at `start`, no other thread uses it, and `count <= size`.
#[inline(always)]
unsafe fn fill(start: usize, count: usize, size: usize, byte: u8) {
    // SAFETY: a slot has capacity for its block rounded up to 16 bytes, and for 16 at the least.
    unsafe {
        let write = |offset: usize| ((start + offset) as *mut [u8; 16]).write([byte; 16]);
        if count == size && count <= 64 {
            let last = count.saturating_sub(1) & !15;
            [0, last.min(16), last.min(32), last].into_iter().for_each(write);
        } else if count > 0 {
            (start as *mut u8).write_bytes(byte, count);
        }
    }
}

/// The block that `pointer` is the start of, live or freed.
#[inline(always)]
fn find_block(pointer: usize) -> Option<Block> {
    HEAP.find_block_starting_at(checker().untag(pointer))
        .filter(|block| block.state() != BlockState::Unused)
}

#[inline(always)]
fn find_live_block(pointer: usize) -> Option<Block> {
    HEAP.find_block_starting_at(checker().untag(pointer)).filter(|&block| {
        block.state() == BlockState::Live && checker().is_pointer_to(pointer, block)
    })
}

#[inline(always)]
fn free(site: Site, pointer: usize, release: Deallocation) {
    if pointer == 0 {
        return;
    }
    let Some(block) = find_live_block(pointer) else { return report_invalid_free(site, pointer) };
    let (start, size) = (checker().untag(pointer), block.size());
    if block.family() != release.family
        || release.size.is_some_and(|claimed| claimed != size)
        || release.family != Family::Malloc && release.alignment != block.alignment()
    {
        report_mismatch(site, pointer, release);
    }
    // SAFETY: the program has given the block up.
    if !unsafe { checker().is_tail_canary_intact(start..start + size) } {
        report_misuse(site, pointer, Misuse::Overrun);
    }
    if !hooks::may_free(pointer) {
        return;
    }
    let thread = current_thread();
    checker().enter_allocator();
    let event = capture_event(thread, site, false);
    if options().max_free_fill_size > 0 {
        // SAFETY: the block is live, and the program has released it.
        unsafe {
            fill(start, size.min(options().max_free_fill_size), size, options().free_fill_byte)
        };
    }
    // SAFETY: the program has released the block.
    if !unsafe { block.try_mark_freed(event) } {
        checker().leave_allocator();
        return report_misuse(site, pointer, Misuse::DoubleFree);
    }
    thread.count_allocated(-1, -(size as isize));
    checker().on_freed(site, block, start..start + size);
    // SAFETY: the cache is as in `allocate`, and this call has marked the block as freed.
    unsafe {
        match checker().quarantine_size() {
            0 => HEAP.deallocate(thread.heap_cache(), block),
            limit => HEAP.quarantine(thread.heap_cache(), block, size, limit),
        }
    }
    checker().leave_allocator();
}

#[cold]
#[inline(never)]
fn report_mismatch(site: Site, pointer: usize, release: Deallocation) {
    if let Some(block) = find_block(pointer) {
        let misuse = if block.family() == release.family { Misuse::Type } else { Misuse::Family };
        report_misuse(site, pointer, misuse(block, release));
    }
}

#[cold]
#[inline(never)]
fn report_invalid_free(site: Site, pointer: usize) {
    if !early::owns(pointer) {
        let address = checker().untag(pointer);
        let is_block = HEAP.find_record(address).is_some_and(|record| record.start == address);
        report_misuse(site, pointer, if is_block { Misuse::DoubleFree } else { Misuse::BadFree });
    }
}

#[cold]
#[inline(never)]
fn report_misuse(site: Site, pointer: usize, misuse: Misuse) {
    checker().on_misuse(site, pointer, misuse);
}

/// Always moves the block, so that a stale pointer to the old one is caught.
#[inline(always)]
fn reallocate(site: Site, pointer: usize, size: usize) -> usize {
    let request = Request { size, alignment: 0, family: Family::Malloc };
    if pointer != 0 && size == 0 && options().allocator_frees_and_returns_null_on_realloc_zero {
        free(site, pointer, Deallocation::FREE);
        return 0;
    }
    let old_size = match find_live_block(pointer) {
        Some(block) => block.size(),
        None if pointer == 0 => 0,
        // SAFETY: the program passes the start of a block.
        None if early::owns(pointer) => unsafe { early::size_of_block(pointer) },
        None => {
            report_invalid_free(site, pointer);
            os::set_errno(libc::EINVAL);
            return 0;
        }
    };
    let copied = old_size.min(size);
    let moved = allocate(site, request, Contents::CopyOf(copied));
    if moved != 0 && pointer != 0 {
        // SAFETY: both blocks are live, and at least this long.
        unsafe {
            (checker().untag(moved) as *mut u8)
                .copy_from_nonoverlapping(checker().untag(pointer) as *const u8, copied)
        };
        free(site, pointer, Deallocation::FREE);
    }
    moved
}
