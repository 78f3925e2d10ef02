//! Address mode's heap: all of it is poisoned, except the bytes of live blocks.

use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_abi::memory_map::ADDRESS_HEAP;
use prustsan_abi::shadow::Poison;
use prustsan_allocator::{
    AllocatedSlot, Backing, Block, BlockRecord, HEAP, HeapLayout, is_oversized, redzone_for,
};
use prustsan_checker::{Checker, MemoryObserver};
use prustsan_memory_safety::{HeapScheme, find_nearest_record, set_scheme, shadow};
use prustsan_options::options;
use prustsan_platform::arch::{self, HUGE_PAGE};
use prustsan_platform::os::{self, Advice, Errno};
use prustsan_platform::{Site, TaggedPointer};
use prustsan_report::Report;

const ARENA: Range<usize> = ADDRESS_HEAP.start as usize..ADDRESS_HEAP.end as usize;
/// The shadow of a range of at least this size is discarded rather than overwritten with zeros.
const MIN_SPARSE_SIZE: usize = 32 << 20;

static QUARANTINE_SIZE: AtomicUsize = AtomicUsize::new(0);

pub struct RedzoneHeap<O>(PhantomData<O>);

impl<O> RedzoneHeap<O> {
    pub(crate) const NEW: Self = RedzoneHeap(PhantomData);
}

fn open_heap<O: MemoryObserver>() -> Result<(), Errno> {
    set_scheme(const { &(&RedzoneHeap::<O>::NEW as &dyn HeapScheme) });
    let arena =
        O::reserve_heap().unwrap_or_else(|| os::reserve(ARENA, libc::PROT_NONE).map(|()| ARENA))?;
    let layout = HeapLayout {
        base: arena.start,
        size: arena.len(),
        backing: &RedzoneHeap::<O>::NEW,
        idle_limit: 8 << 20,
        pools: O::POOL_COUNT,
        recycles_pages: true,
    };
    // SAFETY: start-up comes before any allocation, and the range was just reserved.
    unsafe { HEAP.open(layout) }
}

impl<O: MemoryObserver> HeapScheme for RedzoneHeap<O> {
    fn get_max_ring_size(&self, _frame_size: usize) -> usize {
        1 << 20
    }

    fn allocate_fake_stack(&self, size: usize) -> Option<usize> {
        let start = os::map(size).ok()?;
        os::advise(start..start + size, Advice::SmallPages);
        O::on_stack_allocated(start..start + size);
        Some(start)
    }

    fn on_frame_allocated(&self, frame: Range<usize>) {
        O::on_stack_allocated(frame);
    }

    fn find_block_record(&self, pointer: TaggedPointer) -> Option<BlockRecord> {
        let address = shadow().untag(pointer);
        HEAP.range()
            .contains(&address)
            .then(|| find_nearest_record(address, prustsan_allocator::MIN_SPAN_SIZE, |_| true))?
    }

    fn describe_use_after_free(&self, report: &mut Report, start: usize) {
        O::describe_use_after_free(report, start);
    }
}

impl<O: MemoryObserver> Backing for RedzoneHeap<O> {
    fn on_dense_use(&self, chunk: Range<usize>) {
        shadow().expect_dense(chunk.clone());
        O::on_dense_use(chunk);
    }

    fn on_retired(&self, chunk: Range<usize>) {
        O::on_retired(chunk);
    }

    fn on_spare_range(&self, range: Range<usize>) {
        self.on_new_span(range);
    }

    fn on_new_span(&self, range: Range<usize>) {
        shadow().fill(range, 0, Poison::HeapRedzone as u8);
    }

    /// Undoes the protection of an oversized block, or that of a guard page which the program left.
    fn on_sparse_span_freed(&self, range: Range<usize>) {
        // SAFETY: only adds access.
        _ = unsafe { os::protect(range, os::READ_WRITE) };
    }

    fn on_purge(&self, range: Range<usize>) {
        if range.len() >= MIN_SPARSE_SIZE {
            shadow().clear_untagged(range);
        }
    }
}

impl<O: MemoryObserver> Checker for RedzoneHeap<O> {
    fn open_heap(&self) -> Option<Result<(), Errno>> {
        Some(open_heap::<O>())
    }

    fn configure(&self) {
        let megabytes = usize::try_from(options().quarantine_size_mb).unwrap_or(256);
        QUARANTINE_SIZE.store(megabytes << 20, Relaxed);
    }

    #[inline(always)]
    fn redzone_size(&self, size: usize) -> usize {
        redzone_for(size).min(options().max_redzone).max(options().redzone)
    }

    #[inline(always)]
    fn quarantine_size(&self) -> usize {
        QUARANTINE_SIZE.load(Relaxed)
    }

    #[inline(always)]
    fn on_allocated(&self, _: Site, allocated: AllocatedSlot, size: usize) -> usize {
        if allocated.block.is_large() {
            mark_large_block(allocated.block);
        } else {
            arch::prefetch(shadow().cell_address(allocated.upcoming));
            // SAFETY: the block is in the heap.
            unsafe { shadow().mark_block(allocated.start, 0, size) };
        }
        allocated.start
    }

    #[inline(always)]
    fn on_freed(&self, _: Site, _: Block, bytes: Range<usize>) {
        if is_oversized(bytes.len(), self.quarantine_size())
            && protect_oversized_block(bytes.clone())
        {
            return;
        }
        // SAFETY: the block is in the heap.
        unsafe { shadow().poison_block(bytes.start, 0, bytes.end - bytes.start, Poison::Freed) };
    }
}

/// Poisons both ends of the freed block at `bytes`, and makes the rest inaccessible, which needs no
/// shadow. Returns false on failure.
#[cold]
#[inline(never)]
fn protect_oversized_block(bytes: Range<usize>) -> bool {
    let interior = (bytes.start + HUGE_PAGE).next_multiple_of(HUGE_PAGE)
        ..(bytes.end / HUGE_PAGE - 1) * HUGE_PAGE;
    for part in [bytes.start..interior.start, interior.end..bytes.end] {
        shadow().fill(part, 0, Poison::Freed as u8);
    }
    // SAFETY: the block is freed, and its header is outside the interior.
    unsafe { os::discard(interior.clone()).and_then(|()| os::protect(interior, libc::PROT_NONE)) }
        .is_ok()
}

#[inline(never)]
fn mark_large_block(block: Block) {
    let (extent, range) = (HEAP.get_extent(block), block.range());
    shadow().fill(extent.start..range.start, 0, Poison::HeapRedzone as u8);
    shadow().fill(range.end..extent.end, 0, Poison::HeapRedzone as u8);
    // The shadow of a range that has never been poisoned is unlikely to be resident.
    if range.len() >= MIN_SPARSE_SIZE || shadow().read_cell(range.start.midpoint(range.end)) == 0 {
        shadow().mark_sparsely(range.start, range.len());
    } else {
        shadow().mark_object(TaggedPointer::untagged(range.start), range.len());
    }
}
