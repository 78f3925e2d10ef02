//! Recent frees, by which a report can still describe a block whose slot has been reused.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_allocator::{BlockEvent, BlockRecord};
use prustsan_platform::{TaggedPointer, ThreadId};
use prustsan_stack_depot::StackId;

/// Threads share rings by their ids. A lost or torn entry can only make a description wrong.
const RING_COUNT: usize = 16;
const RING_LENGTH: usize = 1024;

/// A pointer, a size, and the allocation's and the free's events.
type Entry = [AtomicUsize; 4];

#[repr(align(64))]
struct Ring {
    next: AtomicUsize,
    entries: [Entry; RING_LENGTH],
}

static HISTORY: [Ring; RING_COUNT] = [const {
    Ring {
        next: AtomicUsize::new(0),
        entries: [const { [const { AtomicUsize::new(0) }; 4] }; RING_LENGTH],
    }
}; RING_COUNT];

#[inline(always)]
pub fn push(record: BlockRecord) {
    let pointer = TaggedPointer::new(record.start, record.tag).to_bits();
    let release = record.release.unwrap_or_default();
    let ring = &HISTORY[release.thread.0 as usize % RING_COUNT];
    let next = ring.next.load(Relaxed);
    ring.next.store(next + 1, Relaxed);
    let values = [pointer, record.size, pack_event(record.allocation), pack_event(release)];
    ring.entries[next % RING_LENGTH]
        .iter()
        .zip(values)
        .for_each(|(field, value)| field.store(value, Relaxed));
}

/// The latest freed block that `pointer`, with its tag, pointed into.
pub fn find(pointer: TaggedPointer) -> Option<BlockRecord> {
    let entries = HISTORY.iter().flat_map(|ring| {
        let next = ring.next.load(Relaxed);
        (next.saturating_sub(RING_LENGTH)..next).rev().map(|index| {
            ring.entries[index % RING_LENGTH].each_ref().map(|value| value.load(Relaxed))
        })
    });
    let [start, size, allocation, release] = entries
        .into_iter()
        .find(|[start, size, ..]| pointer - TaggedPointer::from_bits(*start) < (*size).max(1))?;
    let start = TaggedPointer::from_bits(start);
    Some(BlockRecord {
        start: start.address(),
        size,
        tag: start.tag(),
        allocation: unpack_event(allocation),
        release: Some(unpack_event(release)),
    })
}

#[inline(always)]
fn pack_event(event: BlockEvent) -> usize {
    (event.stack.0 as usize) << 32 | event.thread.0 as usize
}

fn unpack_event(word: usize) -> BlockEvent {
    BlockEvent { thread: ThreadId(word as u32), stack: StackId((word >> 32) as u32) }
}
