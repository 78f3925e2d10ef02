//! The program's heap: one arena, divided into spans of equal slots.
//!
//! A thread allocates and frees slots through its [`ThreadCache`], and takes the heap's lock only
//! once for each batch. Shadow memory is the checker's concern.
//!
//! A signal handler may interrupt a fast path and never return, as when it calls `exit`, whose
//! handlers allocate. So a cache is consistent after each store of a fast path, at worst with one
//! slot lost, and each slow path is a critical section, which defers signals.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod arena;
mod backing;
mod block;
mod chunk;
mod class;
pub mod exemption;
mod misuse;
mod quarantine;
mod runs;
mod span_map;
mod spans;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use class::{CLASSES, MAX_CACHED_SLOTS, MAX_SLOT_SIZE, SizeClass};
use prustsan_platform::critical_section;
use prustsan_platform::os::Errno;
use prustsan_platform::sync::{ForkLock, Mutex};
use quarantine::{Batch, PackedBatch, Quarantine};
use span_map::SpanMap;
use spans::Spans;

pub use backing::{Backing, HeapLayout};
pub use block::{Block, BlockEvent, BlockRecord, BlockState, Family, Request};
pub use class::{HEADER, MIN_SPAN_SIZE, UNIT, redzone_for};
pub use misuse::{Deallocation, Misuse};
pub use quarantine::is_oversized;
pub use spans::MAX_POOLS;

/// The largest alignment that a block can have.
pub const MAX_ALIGNMENT: usize = 1 << 31;

/// The heap behind `malloc`.
pub static HEAP: Heap = Heap::new();

pub struct Heap {
    map: UnsafeCell<SpanMap>,
    shared: Mutex<Shared>,
}

// SAFETY: `map` changes only in `open`, before any other use.
unsafe impl Sync for Heap {}

struct Shared {
    spans: Spans,
    quarantine: Quarantine,
}

/// One thread's free slots, and those that it has yet to submit to the quarantine.
pub struct ThreadCache {
    counts: [u8; CLASSES],
    /// For each class that the thread has used, a stack of free slots.
    slots: [Option<Box<[usize; MAX_CACHED_SLOTS]>>; CLASSES],
    batch: Option<Box<Batch>>,
    /// The number of caches created before it, which selects its pool.
    index: usize,
}

impl Default for ThreadCache {
    fn default() -> ThreadCache {
        static CACHE_COUNT: AtomicUsize = AtomicUsize::new(0);
        let index = CACHE_COUNT.fetch_add(1, Relaxed);
        ThreadCache { counts: [0; CLASSES], slots: [const { None }; CLASSES], batch: None, index }
    }
}

/// A slot that the heap has just allocated.
#[derive(Clone, Copy)]
pub struct AllocatedSlot {
    pub block: Block,
    /// Where the block will start.
    pub start: usize,
    /// The slot is known to read as zero.
    pub is_zero: bool,
    /// A slot that this thread will soon allocate, for prefetching, or zero.
    pub upcoming: usize,
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The part of the heap's range that has been made accessible.
    pub grown: usize,
    pub in_spans: usize,
    /// Free, but not released to the kernel.
    pub idle: usize,
    pub quarantined: usize,
}

struct DefaultBacking;
impl Backing for DefaultBacking {}

impl Heap {
    /// How many allocations ahead a slot is prefetched.
    const PREFETCH_DISTANCE: usize = 3;

    #[allow(clippy::new_without_default)]
    pub const fn new() -> Heap {
        let layout = HeapLayout {
            base: 0,
            size: 0,
            backing: &DefaultBacking,
            idle_limit: 0,
            pools: 1,
            recycles_pages: false,
        };
        let shared = Shared { spans: Spans::new(), quarantine: Quarantine::new() };
        Heap { map: UnsafeCell::new(SpanMap::empty(layout)), shared: Mutex::new(shared) }
    }

    /// # Safety
    /// Precedes any other use of the heap, and the range of `layout` is reserved for it alone.
    pub unsafe fn open(&self, layout: HeapLayout) -> Result<(), Errno> {
        // SAFETY: no other reference to the map exists yet.
        unsafe { *self.map.get() = SpanMap::new(layout)? };
        Ok(())
    }

    #[inline(always)]
    fn map(&self) -> &SpanMap {
        // SAFETY: see `Sync`.
        unsafe { &*self.map.get() }
    }

    pub fn range(&self) -> Range<usize> {
        let layout = &self.map().layout;
        layout.base..layout.base + layout.size
    }

    /// A slot for `request` that leaves at least `redzone` bytes, a header included, before the
    /// next block. The caller must call [`Block::mark_allocated`].
    #[inline(always)]
    pub fn allocate(
        &self,
        cache: &mut ThreadCache,
        request: Request,
        redzone: usize,
    ) -> Option<AllocatedSlot> {
        let padding = request.alignment.saturating_sub(HEADER);
        let size = request.size.max(1) + redzone.max(HEADER) + padding;
        let to_slot = |block: Block, is_zero, upcoming| AllocatedSlot {
            block,
            start: Block::compute_start(block.slot, request.alignment),
            is_zero,
            upcoming,
        };
        if size > MAX_SLOT_SIZE {
            return self.allocate_large(size).map(|(block, is_zero)| to_slot(block, is_zero, 0));
        }
        let class = SizeClass::from_size(size);
        if cache.counts[class.index()] == 0 && !self.refill_cache(cache, class) {
            return None;
        }
        let index = cache.counts[class.index()] as usize - 1;
        cache.counts[class.index()] = index as u8;
        // SAFETY: a class has a nonzero count only once it has a stack.
        let slots = unsafe { cache.slots[class.index()].as_ref().unwrap_unchecked() };
        let slot_size = class.span_layout().size as usize;
        let block = Block { slot: slots[index % MAX_CACHED_SLOTS], slot_size, class };
        let upcoming = match index.checked_sub(Heap::PREFETCH_DISTANCE) {
            Some(index) => slots[index % MAX_CACHED_SLOTS],
            None => block.slot + Heap::PREFETCH_DISTANCE * slot_size,
        };
        Some(to_slot(block, false, upcoming))
    }

    #[inline(never)]
    fn allocate_large(&self, size: usize) -> Option<(Block, bool)> {
        let (block, is_zero) = self.shared.lock().spans.allocate_large(self.map(), size)?;
        if is_zero || !self.map().layout.recycles_pages {
            return Some((block, is_zero));
        }
        // Stale pointers in recycled pages would hide leaks.
        // SAFETY: the block has just been allocated.
        unsafe { self.zero_sparsely(self.get_extent(block)) };
        Some((block, true))
    }

    /// Zeroes `bytes` without populating memory that is mostly untouched.
    ///
    /// # Safety
    /// `bytes` is within a slot of which the caller has exclusive use.
    #[inline(never)]
    pub unsafe fn zero_sparsely(&self, bytes: Range<usize>) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.map().layout.zero_sparsely(bytes) }
    }

    #[inline(never)]
    fn refill_cache(&self, cache: &mut ThreadCache, class: SizeClass) -> bool {
        let capacity = class.span_layout().max_cached as usize / 2;
        let pool = cache.index & (self.map().layout.pools - 1);
        let mut shared = self.shared.lock();
        let slots = &mut cache.get_stack(class)[..capacity];
        let count = shared.spans.allocate(self.map(), class, pool, slots);
        if count < capacity {
            slots.copy_within(capacity - count.., 0);
        }
        cache.counts[class.index()] = count as u8;
        count > 0
    }

    /// Makes a freed block's slot the next that this thread allocates.
    ///
    /// # Safety
    /// The caller's [`Block::try_mark_freed`] succeeded, and it has not passed `block` on since.
    #[inline(always)]
    pub unsafe fn deallocate(&self, cache: &mut ThreadCache, block: Block) {
        let (class, count) = (block.class, cache.counts[block.class.index()]);
        match &mut cache.slots[class.index()] {
            Some(slots) if count < class.span_layout().max_cached => {
                slots[count as usize % MAX_CACHED_SLOTS] = block.slot;
                compiler_fence(Release);
                cache.counts[class.index()] = count + 1;
            }
            _ => self.deallocate_slow(cache, block),
        }
    }

    #[inline(never)]
    fn deallocate_slow(&self, cache: &mut ThreadCache, block: Block) {
        let mut shared = self.shared.lock();
        if block.is_large() {
            return shared.spans.deallocate(self.map(), block.slot);
        }
        let count = cache.counts[block.class.index()] as usize;
        let (slots, flushed_count) = (cache.get_stack(block.class), count / 2);
        slots[..flushed_count].iter().for_each(|&slot| shared.spans.deallocate(self.map(), slot));
        slots.copy_within(flushed_count..count, 0);
        slots[count - flushed_count] = block.slot;
        cache.counts[block.class.index()] = (count - flushed_count + 1) as u8;
    }

    /// Withholds the slot of a freed block of `size` bytes until `limit` more bytes have been freed.
    ///
    /// # Safety
    /// As for [`Heap::deallocate`].
    #[inline(always)]
    pub unsafe fn quarantine(
        &self,
        cache: &mut ThreadCache,
        block: Block,
        size: usize,
        limit: usize,
    ) {
        if is_oversized(size, limit) {
            return self.quarantine_oversized(block);
        }
        let batch = cache.batch.get_or_insert_with(Batch::new);
        if batch.is_full() {
            core::hint::cold_path();
            self.submit_batch(batch, limit);
        }
        if batch.push(block.slot, size, limit / 256) {
            self.submit_batch(batch, limit);
        }
    }

    #[cold]
    #[inline(never)]
    fn quarantine_oversized(&self, block: Block) {
        let mut shared = self.shared.lock();
        shared.quarantine.push_oversized(block);
        self.release_oversized(&mut shared, self.range().len() / 8);
    }

    fn release_oversized(&self, shared: &mut Shared, max_bytes: usize) {
        while let Some(block) = shared.quarantine.pop_oversized(max_bytes) {
            shared.spans.deallocate(self.map(), block.slot);
        }
    }

    #[inline(never)]
    fn submit_batch(&self, batch: &mut Batch, limit: usize) {
        critical_section::defer_signals(|| {
            // SAFETY: a batch holds the slots of freed blocks, which belong to its thread.
            let packed = PackedBatch::new(batch, |slot| unsafe { block::save_header(slot) });
            // A copy of the map stays in registers across the stores to its tables.
            let (map, shared) = (&{ *self.map() }, &mut *self.shared.lock());
            shared.quarantine.push(packed);
            batch.slots().iter().for_each(|&slot| shared.spans.enter_quarantine(map, slot));
            batch.clear();
            while let Some(oldest) = shared.quarantine.pop_beyond(limit) {
                oldest.iter_slots().for_each(|slot| shared.spans.leave_quarantine(map, slot));
            }
            shared.spans.trim_pinned_chunks(map);
        });
    }

    /// Returns every slot in `cache` to the shared heap.
    pub fn flush_cache(&self, cache: &mut ThreadCache, quarantine_limit: usize) {
        if let Some(batch) = cache.batch.as_mut().filter(|batch| !batch.slots().is_empty()) {
            self.submit_batch(batch, quarantine_limit);
        }
        let mut shared = self.shared.lock();
        for class in SizeClass::iter_all() {
            let count = core::mem::take(&mut cache.counts[class.index()]) as usize;
            for &slot in cache.slots[class.index()].iter().flat_map(|slots| &slots[..count]) {
                shared.spans.deallocate(self.map(), slot);
            }
        }
    }

    /// Empties the quarantine and releases all free memory to the kernel.
    pub fn purge(&self, cache: &mut ThreadCache) {
        self.flush_cache(cache, 0);
        self.submit_batch(&mut Batch::new(), 0);
        let mut shared = self.shared.lock();
        self.release_oversized(&mut shared, 0);
        shared.spans.arena.purge(&self.map().layout, 0);
    }

    /// The slot that holds `address`, or the nearest one if it is in a span's margin.
    #[inline(always)]
    pub fn find_nearest_block(&self, address: usize) -> Option<Block> {
        self.map().find_nearest_block(address)
    }

    /// The block that starts at `address`, in any state.
    #[inline(always)]
    pub fn find_block_starting_at(&self, address: usize) -> Option<Block> {
        match self.map().find_slot_starting_at(address.wrapping_sub(HEADER)) {
            Some(block) if block.follows_header() => Some(block),
            _ => {
                core::hint::cold_path();
                self.find_nearest_block(address).filter(|block| block.start() == address)
            }
        }
    }

    /// The live block that `address` points into. An empty block counts as one byte.
    #[inline(always)]
    pub fn find_live_block(&self, address: usize) -> Option<Block> {
        self.find_nearest_block(address).filter(|block| {
            block.state() == BlockState::Live
                && address.wrapping_sub(block.start()) < block.size().max(1)
        })
    }

    /// Describes the live or freed block in the slot nearest to `address`. Unlike a [`Block`], this
    /// also works once the slot's pages have been recycled. It is slow.
    pub fn find_record(&self, address: usize) -> Option<BlockRecord> {
        let shared = self.shared.lock();
        let block = self.find_nearest_block(address)?;
        match self.map().is_quarantined(block) {
            true => Some(block.restore_record(shared.quarantine.find_header(block.slot)?)),
            false => (block.state() != BlockState::Unused).then(|| block.to_record()),
        }
    }

    /// All the memory of the `large` block, with its margins.
    pub fn get_extent(&self, large: Block) -> Range<usize> {
        let map = self.map();
        map.find_span(large.slot).map_or(0..0, |span| map.layout.to_addresses(map.get_units(span)))
    }

    /// The live blocks in the first `grown` bytes (see [`Usage`]), in address order. Takes no lock.
    pub fn iter_live_blocks(&self, grown: usize) -> impl Iterator<Item = Block> {
        let used = self.map().iter_used_blocks(0..grown / UNIT);
        used.filter(|block| block.state() == BlockState::Live)
    }

    pub fn usage(&self) -> Usage {
        let shared = self.shared.lock();
        let arena = &shared.spans.arena;
        Usage {
            grown: arena.top() * UNIT,
            in_spans: arena.units_in_use() * UNIT,
            idle: arena.idle_units() * UNIT,
            quarantined: shared.quarantine.weight(),
        }
    }

    pub fn lock(&self) -> &dyn ForkLock {
        &self.shared
    }
}

impl ThreadCache {
    fn get_stack(&mut self, class: SizeClass) -> &mut [usize; MAX_CACHED_SLOTS] {
        self.slots[class.index()].get_or_insert_with(|| Box::new([0; MAX_CACHED_SLOTS]))
    }
}
