//! Marks the blocks that are reachable from a set of roots.

use alloc::vec::Vec;
use core::ops::Range;

use prustsan_abi::shadow::Poison;
use prustsan_allocator::exemption::EXEMPT;
use prustsan_allocator::{Block, HEAP};
use prustsan_options::options;
use prustsan_platform::TaggedPointer;

use super::readable::{PageSet, ReadableMemory};
use crate::shadow;

const WORD: usize = size_of::<usize>();

/// A value for the part of a block's mark that is not [`EXEMPT`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Color(pub u8);

impl Color {
    pub const NONE: Color = Color(0);
    /// A leaked block that another leaked block points at.
    pub const INDIRECT: Color = Color(3);

    /// Consecutive checks alternate between two colors, so that none has to clear the previous
    /// one's marks.
    pub fn reachable(check: usize) -> Color {
        Color(1 + (check % 2) as u8)
    }

    pub fn from_block(block: Block) -> Color {
        Color(block.mark() & !EXEMPT)
    }

    pub fn apply_to(self, block: Block) {
        block.set_mark(block.mark() & EXEMPT | self.0);
    }
}

pub struct Tracer {
    memory: ReadableMemory,
    heap: PageSet,
    reachable: Color,
    /// Reachable blocks that have not been scanned yet.
    pending: Vec<Block>,
    pub marked_count: usize,
}

impl Tracer {
    pub fn new(reachable: Color, heap: Range<usize>) -> Tracer {
        let memory = ReadableMemory::scan();
        Tracer {
            heap: memory.scan_pages(heap),
            memory,
            reachable,
            pending: Vec::new(),
            marked_count: 0,
        }
    }

    pub fn is_marked(&self, block: Block) -> bool {
        Color::from_block(block) == self.reachable
    }

    #[inline(always)]
    pub fn mark_block(&mut self, block: Block) {
        if !self.is_marked(block) {
            self.reachable.apply_to(block);
            self.marked_count += 1;
            self.pending.push(block);
        }
    }

    pub fn mark_from_value(&mut self, value: usize) {
        find_target(value).into_iter().for_each(|block| self.mark_block(block));
    }

    pub fn mark_from_range(&mut self, pointers: Range<usize>) {
        let start = shadow().untag(TaggedPointer::from_bits(pointers.start));
        if !pointers.is_empty() {
            for part in self.memory.iter_subranges(start..start + pointers.len()) {
                // SAFETY: the part was found readable, and the other threads are suspended.
                unsafe { scan_words(part, |block| self.mark_block(block)) };
            }
        }
    }

    /// Marks every block that is reachable from those marked so far.
    pub fn mark_transitively(&mut self) {
        while let Some(block) = self.pending.pop() {
            // SAFETY: these pages were found readable, and the other threads are suspended.
            unsafe {
                if self.heap.covers(block.range()) {
                    scan_words(block.range(), |block| self.mark_block(block))
                } else {
                    for part in self.heap.iter_subranges(block.range()) {
                        scan_words(part, |block| self.mark_block(block));
                    }
                }
            }
        }
    }

    /// Marks the other leaked blocks that this one points at.
    pub fn mark_indirect(&self, leaked: Block) {
        let mark = |block: Block| {
            if block != leaked && !self.is_marked(block) {
                Color::INDIRECT.apply_to(block);
            }
        };
        // SAFETY: as in `mark_transitively`.
        unsafe {
            match self.heap.covers(leaked.range()) {
                true => scan_words(leaked.range(), mark),
                false => self
                    .heap
                    .iter_subranges(leaked.range())
                    .into_iter()
                    .for_each(|part| scan_words(part, mark)),
            }
        }
    }
}

/// The address in `value`, without its tag and without the top 16 bits, where lock-free structures
/// keep a counter and NaN boxing keeps a type.
#[inline(always)]
fn extract_address(value: usize) -> usize {
    shadow().untag(TaggedPointer::from_bits(value & usize::MAX >> 16))
}

/// The live block that a value points into.
#[inline(always)]
fn find_target(value: usize) -> Option<Block> {
    let address = extract_address(value);
    HEAP.find_live_block(address).or_else(|| {
        // `new T[0]` gives a pointer just past its count of elements.
        let block = HEAP.find_live_block(address.wrapping_sub(WORD))?;
        // SAFETY: the block is that long.
        (block.size() == WORD
            && address == block.range().end
            && unsafe { *(block.start() as *const usize) } == 0)
            .then_some(block)
    })
}

/// Calls `visit` with each block that a word in `range` points into.
///
/// # Safety
/// `range` is readable.
#[inline(always)]
unsafe fn scan_words(range: Range<usize>, mut visit: impl FnMut(Block)) {
    let (step, heap) = (if options().use_unaligned { 1 } else { WORD }, HEAP.range());
    for address in
        (range.start.next_multiple_of(step)..range.end.saturating_sub(WORD - 1)).step_by(step)
    {
        // SAFETY: guaranteed by the caller.
        let value = unsafe { (address as *const usize).read_unaligned() };
        if heap.contains(&extract_address(value))
            && let Some(block) = find_target(value)
            && (options().use_poisoned || !is_poisoned(address))
        {
            visit(block);
        }
    }
}

/// Whether the word at `address` is poisoned, so that a pointer there keeps nothing alive.
#[inline(always)]
fn is_poisoned(address: usize) -> bool {
    shadow().read_cell(address) & 0xff >= Poison::HeapRedzone as usize
}
