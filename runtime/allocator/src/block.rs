//! One slot of the heap, and the header that describes the block in it.

use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

use prustsan_platform::ThreadId;
use prustsan_stack_depot::StackId;

use super::class::{HEADER, SizeClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum BlockState {
    /// The slot has held no block since its span was created, or its page was recycled.
    Unused = 0,
    Live = 0xa5,
    /// In quarantine, or free.
    Freed = 0x5f,
}

/// The family of functions that allocated a block, and that must free it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Family {
    Malloc,
    New,
    NewArray,
}

/// The thread and the stack of an allocation or a free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct BlockEvent {
    pub thread: ThreadId,
    pub stack: StackId,
}

/// The arguments of an allocation.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub size: usize,
    /// A power of two, or zero if the program specified none.
    pub alignment: usize,
    pub family: Family,
}

/// A copy of what is known about a live or freed block, for reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockRecord {
    pub start: usize,
    pub size: usize,
    pub tag: u8,
    pub allocation: BlockEvent,
    pub release: Option<BlockEvent>,
}

impl BlockRecord {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.size
    }
}

/// A freed block's `kind` and `slack`, then the thread and the stack of its allocation and its free.
pub type SavedHeader = [u32; 6];

/// # Safety
/// `slot` holds a freed block, which no other thread modifies.
#[inline(always)]
pub unsafe fn save_header(slot: usize) -> SavedHeader {
    // SAFETY: the header and the free's event are the first 24 bytes of the slot.
    let mut words = unsafe { (slot as *const SavedHeader).read() };
    words[0] = words[0].to_ne_bytes()[offset_of!(Header, kind)].into();
    words
}

#[inline(always)]
fn decode_alignment(kind: u8) -> usize {
    1 << (kind >> 2) >> 1
}

#[repr(C)]
struct Header {
    state: AtomicU8,
    /// The family in the low two bits. Above them, the alignment's logarithm plus one, or zero.
    kind: AtomicU8,
    tag: AtomicU8,
    mark: AtomicU8,
    /// The slot's size minus the block's, which fits even when the block's size would not.
    slack: AtomicU32,
    thread: AtomicU32,
    stack: AtomicU32,
}

const _: () = assert!(size_of::<Header>() == HEADER);

/// A slot: a header, any padding for alignment, the block, and a redzone.
///
/// Only the heap creates these, in memory that it never unmaps, so their headers are readable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub(super) slot: usize,
    pub(super) slot_size: usize,
    pub(super) class: SizeClass,
}

impl Block {
    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: see the type.
        unsafe { &*(self.slot as *const Header) }
    }

    #[inline(always)]
    pub fn slot(self) -> Range<usize> {
        self.slot..self.slot + self.slot_size
    }

    /// Whether the block has a span to itself.
    #[inline(always)]
    pub fn is_large(self) -> bool {
        self.class == SizeClass::LARGE
    }

    #[inline(always)]
    pub fn state(self) -> BlockState {
        match self.header().state.load(Acquire) {
            state if state == BlockState::Live as u8 => BlockState::Live,
            state if state == BlockState::Freed as u8 => BlockState::Freed,
            _ => BlockState::Unused,
        }
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        Block::compute_start(self.slot, self.alignment())
    }

    #[inline(always)]
    pub(super) fn compute_start(slot: usize, alignment: usize) -> usize {
        let mask = alignment.saturating_sub(1);
        (slot + HEADER + mask) & !mask
    }

    /// Whether there is no padding before the block.
    #[inline(always)]
    pub(super) fn follows_header(self) -> bool {
        u32::from(self.header().kind.load(Relaxed) >> 2) <= HEADER.ilog2() + 1
    }

    /// The size that the program asked for.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.slot_size.saturating_sub(self.header().slack.load(Relaxed) as usize)
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start()..self.start() + self.size()
    }

    /// The alignment that the program asked for, or zero.
    #[inline(always)]
    pub fn alignment(self) -> usize {
        decode_alignment(self.header().kind.load(Relaxed))
    }

    #[inline(always)]
    pub fn family(self) -> Family {
        match self.header().kind.load(Relaxed) & 3 {
            0 => Family::Malloc,
            1 => Family::New,
            _ => Family::NewArray,
        }
    }

    #[inline(always)]
    pub fn allocation(self) -> BlockEvent {
        let header = self.header();
        BlockEvent {
            thread: ThreadId(header.thread.load(Relaxed)),
            stack: StackId(header.stack.load(Relaxed)),
        }
    }

    #[inline(always)]
    pub fn set_allocation(self, event: BlockEvent) {
        self.header().thread.store(event.thread.0, Relaxed);
        self.header().stack.store(event.stack.0, Relaxed);
    }

    /// The event of the free, if the block is freed.
    #[inline(always)]
    pub fn release(self) -> Option<BlockEvent> {
        // SAFETY: every slot has space for an event after its header.
        (self.state() == BlockState::Freed).then(|| unsafe { self.release_record().read() })
    }

    /// The address of the free's event, which overwrites the block's first bytes.
    #[inline(always)]
    fn release_record(self) -> *mut BlockEvent {
        (self.slot + HEADER) as *mut BlockEvent
    }

    /// A byte for the checker, which persists from one block in this slot to the next.
    #[inline(always)]
    pub fn tag(self) -> u8 {
        self.header().tag.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_tag(self, tag: u8) {
        self.header().tag.store(tag, Relaxed);
    }

    /// A byte for the leak check.
    #[inline(always)]
    pub fn mark(self) -> u8 {
        self.header().mark.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_mark(self, mark: u8) {
        self.header().mark.store(mark, Relaxed);
    }

    #[inline(always)]
    pub fn to_record(self) -> BlockRecord {
        let (start, size, tag) = (self.start(), self.size(), self.tag());
        BlockRecord { start, size, tag, allocation: self.allocation(), release: self.release() }
    }

    /// The record of the freed block whose header was saved from this slot.
    pub(super) fn restore_record(self, header: SavedHeader) -> BlockRecord {
        let [kind, slack, thread, stack, free_thread, free_stack] = header;
        BlockRecord {
            start: Block::compute_start(self.slot, decode_alignment(kind as u8)),
            size: self.slot_size.saturating_sub(slack as usize),
            tag: 0,
            allocation: BlockEvent { thread: ThreadId(thread), stack: StackId(stack) },
            release: Some(BlockEvent { thread: ThreadId(free_thread), stack: StackId(free_stack) }),
        }
    }

    /// Makes the block live.
    ///
    /// # Safety
    /// The heap has just allocated this slot for `request`.
    #[inline(always)]
    pub unsafe fn mark_allocated(self, request: Request, event: BlockEvent, mark: u8) {
        let header = self.header();
        let alignment = usize::BITS - request.alignment.leading_zeros();
        header.kind.store((alignment as u8) << 2 | request.family as u8, Relaxed);
        header.mark.store(mark, Relaxed);
        header.slack.store((self.slot_size - request.size) as u32, Relaxed);
        self.set_allocation(event);
        header.state.store(BlockState::Live as u8, Release);
    }

    /// Makes a live block freed. Returns false if it was not live, as when another thread freed it.
    ///
    /// # Safety
    /// The program has given up the block, whose first bytes this overwrites.
    #[inline(always)]
    pub unsafe fn try_mark_freed(self, event: BlockEvent) -> bool {
        let (state, live, freed) =
            (&self.header().state, BlockState::Live as u8, BlockState::Freed as u8);
        // A locked instruction waits for every pending store, and those to new blocks are slow.
        if prustsan_platform::is_threaded() {
            if state.compare_exchange(live, freed, Acquire, Relaxed).is_err() {
                return false;
            }
        } else if state.load(Relaxed) == live {
            state.store(freed, Relaxed);
        } else {
            return false;
        }
        // SAFETY: as in `release`.
        unsafe { self.release_record().write(event) };
        true
    }

    /// Clears the data that an earlier span left at the header's address.
    ///
    /// # Safety
    /// No other thread can find the slot yet.
    pub(super) unsafe fn erase_header(self) {
        // SAFETY: guaranteed by the caller.
        unsafe { (self.slot as *mut [u8; HEADER]).write([0; HEADER]) };
    }
}
