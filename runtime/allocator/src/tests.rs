use std::collections::{BTreeMap, VecDeque};

use prustsan_platform::arch::HUGE_PAGE;
use prustsan_platform::residency::for_each_resident_run;
use prustsan_platform::{ThreadId, os};
use prustsan_stack_depot::StackId;

use super::*;

fn create_heap(recycles_pages: bool) -> Heap {
    let size = 4 << 30;
    let base = os::map(size + HUGE_PAGE).unwrap().next_multiple_of(HUGE_PAGE);
    let (heap, backing) = (Heap::new(), &DefaultBacking);
    let layout = HeapLayout { base, size, backing, idle_limit: 1 << 20, pools: 2, recycles_pages };
    unsafe { heap.open(layout) }.unwrap();
    heap
}

fn create_event(id: usize) -> BlockEvent {
    BlockEvent { thread: ThreadId(id as u32 % 3), stack: StackId(id as u32) }
}

fn allocate(heap: &Heap, cache: &mut ThreadCache, size: usize, alignment: usize) -> Block {
    let request = Request { size, alignment, family: Family::New };
    let slot = heap.allocate(cache, request, redzone_for(size)).unwrap();
    assert_ne!(slot.block.state(), BlockState::Live);
    assert!(!slot.is_zero || is_filled(slot.start..slot.start + size, 0));
    unsafe { slot.block.mark_allocated(request, create_event(size), 0) };
    assert_eq!(slot.block.range(), slot.start..slot.start + size);
    slot.block
}

/// Frees `block`, through the quarantine unless `limit` is 0, and returns its last record.
fn free(heap: &Heap, cache: &mut ThreadCache, block: Block, limit: usize) -> BlockRecord {
    let event = create_event(block.start());
    unsafe {
        assert!(block.try_mark_freed(event) && !block.try_mark_freed(event));
        let record = block.to_record();
        match limit {
            0 => heap.deallocate(cache, block),
            _ => heap.quarantine(cache, block, record.size, limit),
        }
        record
    }
}

fn fill(block: Block, byte: u8) {
    unsafe { (block.start() as *mut u8).write_bytes(byte, block.size()) };
}

/// Samples several bytes in each page of `range`.
fn is_filled(range: Range<usize>, byte: u8) -> bool {
    range.step_by(1000).all(|address| unsafe { *(address as *const u8) } == byte)
}

fn measure_resident_bytes(heap: &Heap) -> usize {
    let (start, mut total) = (heap.range().start, 0);
    for_each_resident_run(start..start + heap.usage().grown, &mut |run| total += run.len());
    total
}

#[test]
fn random_blocks_are_aligned_disjoint_intact_and_found() {
    for recycles_pages in [false, true] {
        let (heap, mut cache) = (create_heap(recycles_pages), ThreadCache::default());
        let mut random = fastrand::Rng::with_seed(1);
        let mut live = BTreeMap::<usize, Block>::new();
        // Old data must never be taken for a header.
        let pattern = BlockState::Live as u8;
        for _ in 0..30_000 {
            if live.len() > 500 || !live.is_empty() && random.bool() {
                let start = *live.keys().nth(random.usize(..live.len())).unwrap();
                let block = live.remove(&start).unwrap();
                assert!(is_filled(block.range(), pattern));
                free(&heap, &mut cache, block, if random.u8(..8) == 0 { 0 } else { 32 << 20 });
                continue;
            }
            let bits = random.u32(..20);
            let size = random.usize(..1 << bits);
            let alignment = [0, 0, 8, 64, 1 << 17][random.usize(..5)];
            let block = allocate(&heap, &mut cache, size, alignment);
            assert_eq!((block.start() % alignment.max(16), block.alignment()), (0, alignment));
            assert_eq!(heap.find_live_block(block.start() + size.saturating_sub(1)), Some(block));
            assert_eq!(heap.find_live_block(block.start() + size.max(1)), None);
            assert_eq!(heap.find_block_starting_at(block.start()), Some(block));
            assert_eq!(heap.find_block_starting_at(block.start() + 8), None);
            if let Some((_, next)) = live.range(block.start()..).next() {
                assert!(block.range().end + redzone_for(size) <= next.start());
            }
            fill(block, pattern);
            assert!(live.insert(block.start(), block).is_none());
        }
        assert!(heap.iter_live_blocks(heap.usage().grown).eq(live.into_values()));
    }
}

#[test]
fn slot_is_reused_only_after_quarantine_limit() {
    let (heap, mut cache) = (create_heap(false), ThreadCache::default());
    let (size, limit) = (1000, 1 << 20);
    let mut recent = VecDeque::new();
    for _ in 0..10_000 {
        let block = allocate(&heap, &mut cache, size, 0);
        assert!(!recent.contains(&block));
        free(&heap, &mut cache, block, limit);
        recent.push_front(block);
        recent.truncate(limit / (size + 8));
    }
    assert!(heap.usage().grown <= 2 * limit);
}

#[test]
fn quarantined_blocks_keep_their_records_but_not_their_pages() {
    let limit = 128 << 20;
    for (size, survivor_interval) in [(2000, usize::MAX), (2000, 500), (300_000, usize::MAX)] {
        let (heap, mut cache) = (create_heap(true), ThreadCache::default());
        let (mut records, mut survivors) = (VecDeque::new(), Vec::new());
        for index in 1..5 * limit / 2 / size {
            let block = allocate(&heap, &mut cache, size - index % 100, 16 << (index % 4));
            fill(block, 1);
            match index % survivor_interval {
                0 => survivors.push(block),
                _ => records.push_front(free(&heap, &mut cache, block, limit)),
            }
            records.truncate(limit / (size + 8));
        }
        assert!(measure_resident_bytes(&heap) < limit / 3, "{size} {survivor_interval}");
        assert!(heap.usage().grown < 2 * limit, "{:?}", heap.usage());
        for record in records.into_iter().step_by(211) {
            assert_eq!(heap.find_record(record.start), Some(record));
        }
        assert!(survivors.iter().all(|block| is_filled(block.range(), 1)));
    }
}

#[test]
fn empty_spans_serve_other_size_classes() {
    let (heap, mut cache) = (create_heap(false), ThreadCache::default());
    for size in (16..2000).step_by(100) {
        let blocks: Vec<_> =
            (0..(4 << 20) / (size + 16)).map(|_| allocate(&heap, &mut cache, size, 0)).collect();
        blocks.into_iter().for_each(|block| _ = free(&heap, &mut cache, block, 0));
    }
    assert!(heap.usage().grown < 16 << 20, "{:?}", heap.usage());
}

#[test]
fn pools_separate_threads_and_share_spare_spans() {
    let heap = create_heap(false);
    let [mut first, mut second] =
        [0, 1].map(|index| ThreadCache { index, ..ThreadCache::default() });
    let blocks: Vec<_> = (0..100_000).map(|_| allocate(&heap, &mut first, 16, 0)).collect();
    let other = allocate(&heap, &mut second, 16, 0);
    assert!(blocks.iter().all(|block| block.start() / UNIT != other.start() / UNIT));

    blocks.into_iter().step_by(2).for_each(|block| _ = free(&heap, &mut first, block, 0));
    let before = heap.usage().in_spans;
    (0..40_000).for_each(|_| _ = allocate(&heap, &mut second, 16, 0));
    assert_eq!(heap.usage().in_spans, before);
}
