//! Hwaddress mode's heap: no redzones and no quarantine, but a tag for each block.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_abi::shadow::Poison;
use prustsan_allocator::{
    AllocatedSlot, Backing, Block, BlockRecord, HEAP, HeapLayout, MIN_SPAN_SIZE, UNIT,
};
use prustsan_checker::Checker;
use prustsan_memory_safety::{HeapScheme, find_nearest_record, set_scheme, shadow};
use prustsan_options::options;
use prustsan_platform::arch::PAGE;
use prustsan_platform::mapping::MapRequest;
use prustsan_platform::os::{self, Errno};
use prustsan_platform::{Site, TaggedPointer, thread_local_zeroed};
use prustsan_threads::current_thread;

use crate::aliases::{self, UNTAGGED};
use crate::tags::{Random, UnitTags};
use crate::{fork, history, pages, tail};

/// The rest of the alias holds the threads' fake stacks.
const ARENA: Range<usize> = UNTAGGED.start..UNTAGGED.end - (4 << 30);

static UNIT_TAGS: UnitTags<{ (UNTAGGED.end - UNTAGGED.start) / UNIT }> = UnitTags::new();
/// The end of the grown part of the arena, readable while the heap is locked.
static ARENA_END: AtomicUsize = AtomicUsize::new(ARENA.start);
static FAKE_STACKS_END: AtomicUsize = AtomicUsize::new(ARENA.end);
/// Cleared by `__hwasan_disable_allocator_tagging`.
pub static IS_TAGGING: AtomicBool = AtomicBool::new(true);

thread_local_zeroed! {
    fn thread_random() -> *mut Random = "__prustsan_tag_sequence";
}

/// The parts of alias 0 that have ever been used.
pub fn get_used_ranges() -> [Range<usize>; 2] {
    [
        ARENA.start..ARENA_END.load(Relaxed),
        ARENA.end..FAKE_STACKS_END.load(Relaxed).min(UNTAGGED.end),
    ]
}

pub struct TaggedHeap;

fn open_heap() -> Result<(), Errno> {
    set_scheme(&(&TaggedHeap as &dyn HeapScheme));
    aliases::open()?;
    let layout = HeapLayout {
        base: ARENA.start,
        size: ARENA.len(),
        backing: &TaggedHeap,
        idle_limit: 2 << 20,
        pools: 1,
        recycles_pages: false,
    };
    // SAFETY: start-up comes before any allocation, and the range was just mapped.
    unsafe { HEAP.open(layout) }
}

impl HeapScheme for TaggedHeap {
    /// Each use of a frame has new tags, so a ring can be small enough to stay in the cache.
    fn get_max_ring_size(&self, frame_size: usize) -> usize {
        (16 * frame_size).max(32 << 10)
    }

    fn allocate_fake_stack(&self, size: usize) -> Option<usize> {
        Some(FAKE_STACKS_END.fetch_add(size, Relaxed)).filter(|start| start + size <= UNTAGGED.end)
    }

    fn find_block_record(&self, pointer: TaggedPointer) -> Option<BlockRecord> {
        let (address, tag) = (pointer.address(), pointer.tag());
        let find_tagged =
            |max_distance| find_nearest_record(address, max_distance, |record| record.tag == tag);
        let is_near = |record: &BlockRecord| {
            (record.start - 64..record.range().end + 64 + record.size).contains(&address)
        };
        ARENA.contains(&address).then(|| {
            find_tagged(PAGE)
                .filter(is_near)
                .or_else(|| history::find(pointer))
                .or_else(|| find_tagged(MIN_SPAN_SIZE))
        })?
    }
}

impl Backing for TaggedHeap {
    fn grow(&self, range: Range<usize>) -> bool {
        ARENA_END.fetch_max(range.end, Relaxed);

        true
    }

    fn on_dense_use(&self, chunk: Range<usize>) {
        shadow().expect_dense(chunk);
    }

    fn populate(&self, chunk: Range<usize>) {
        aliases::populate(chunk);
    }

    /// The shadow needs no change: outside live blocks it is poisoned, or has tag 0.
    fn on_new_span(&self, range: Range<usize>) {
        UNIT_TAGS.assign_zone(range.start - ARENA.start..range.end - ARENA.start);
    }

    fn on_purge(&self, range: Range<usize>) {
        shadow().clear_untagged(range);
    }

    unsafe fn discard(&self, pages: Range<usize>) -> bool {
        // SAFETY: guaranteed by the caller.
        unsafe { aliases::discard(pages) }.is_ok()
    }
}

impl Checker for TaggedHeap {
    fn open_heap(&self) -> Option<Result<(), Errno>> {
        Some(open_heap())
    }

    /// The kernel counts a page once for each alias that has accessed it, and libFuzzer would
    /// report that as running out of memory.
    fn adjust_peak_memory(&self, reported: usize) -> usize {
        let heap: usize = get_used_ranges().iter().map(Range::len).sum();
        os::get_resident_size().map_or(reported, |resident| reported.min(resident.private + heap))
    }

    fn before_fork(&self) {
        fork::prepare_fork();
    }

    fn snapshot_for_fork(&self) {
        // SAFETY: the fork hooks are called in order.
        unsafe { fork::take_snapshot() };
    }

    fn after_fork(&self, in_child: bool) {
        // SAFETY: as above.
        unsafe { fork::finish_fork(in_child) };
    }

    fn map(&self, mapping: &MapRequest) -> Option<Result<usize, Errno>> {
        Some(mapping.get_replaced_pages().and_then(pages::HeapPages::in_heap)?.replace(mapping))
    }

    fn unmap(&self, pointers: Range<usize>) -> Option<Result<usize, Errno>> {
        Some(pages::HeapPages::in_heap(pointers)?.reset(libc::PROT_NONE))
    }

    fn is_aliased(&self, pointer: usize) -> bool {
        aliases::is_in_aliased_heap(TaggedPointer::from_bits(pointer))
    }

    #[inline(always)]
    fn on_allocated(&self, _: Site, allocated: AllocatedSlot, size: usize) -> usize {
        let (block, slot) = (allocated.block, allocated.block.slot());
        // SAFETY: only this thread uses its sequence.
        let random = unsafe { &mut *thread_random() };
        if !random.is_seeded() {
            *random = Random::new(options().tag_seed, current_thread().id().0);
        }
        let tag = match block.is_large() {
            _ if !IS_TAGGING.load(Relaxed) => 0,
            false => UNIT_TAGS.choose_small_tag(
                random,
                slot.start - ARENA.start,
                slot.len(),
                block.tag(),
            ),
            true => choose_large_tag(random, block),
        };
        block.set_tag(tag);
        match block.is_large() {
            true => shadow().mark_large_block(block),
            // SAFETY: the block is in the heap.
            false => unsafe { shadow().mark_block(allocated.start, tag, size) },
        }
        TaggedPointer::new(allocated.start, tag).to_bits()
    }

    #[inline(always)]
    unsafe fn write_tail_canary(&self, block: Range<usize>) {
        // SAFETY: guaranteed by the caller.
        unsafe { tail::write_canary(block) };
    }

    #[inline(always)]
    unsafe fn is_tail_canary_intact(&self, block: Range<usize>) -> bool {
        // SAFETY: guaranteed by the caller.
        let is_intact = unsafe { tail::is_intact(block) };
        is_intact || !options().free_checks_tail_magic
    }

    #[inline(always)]
    fn is_pointer_to(&self, pointer: usize, block: Block) -> bool {
        TaggedPointer::from_bits(pointer).tag() == block.tag()
    }

    #[inline(always)]
    fn on_freed(&self, _: Site, block: Block, bytes: Range<usize>) {
        let record =
            BlockRecord { start: bytes.start, size: bytes.end - bytes.start, ..block.to_record() };
        match block.is_large() {
            true => shadow().poison_large_block(block),
            // SAFETY: the block is in the heap.
            false => unsafe {
                shadow().poison_block(record.start, record.tag, record.size, Poison::Freed)
            },
        }
        history::push(record);
    }
}

#[inline(never)]
fn choose_large_tag(random: &mut Random, block: Block) -> u8 {
    let extent = HEAP.get_extent(block);
    UNIT_TAGS.choose_large_tag(random, extent.start - ARENA.start..extent.end - ARENA.start)
}
