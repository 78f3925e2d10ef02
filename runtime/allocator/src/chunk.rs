//! Chunks: the heap's address range in pieces of one huge page.

use core::ops::Range;

use prustsan_platform::arch::HUGE_PAGE;

use super::class::UNIT;

pub const UNITS_PER_CHUNK: usize = HUGE_PAGE / UNIT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChunkState {
    /// It has pages, or gets them on first access.
    #[default]
    Active,
    /// Its pages are gone while some of its slots are in quarantine. Nothing is allocated from it.
    Retired,
    /// It has no pages, and all its units are free.
    Vacant,
}

/// What is known of a chunk's physical pages. It moves with them.
#[derive(Clone, Copy, Default)]
pub struct PageState {
    /// They were populated or collapsed for dense use.
    pub is_dense: bool,
    /// They came from another chunk, so they hold old data and have a mapping of their own.
    pub is_moved: bool,
    /// Some were discarded.
    pub is_trimmed: bool,
    /// How many times they have been allocated again.
    pub reuse_count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Chunk {
    pub state: ChunkState,
    pub pages: PageState,
    /// The spans in it that have a slot which is neither free nor in quarantine.
    pub pin_count: u16,
    /// The free units of a retired chunk.
    pub withheld_units: usize,
    pub is_listed_as_donor: bool,
    /// Bytes quarantined since it was last trimmed or unpinned.
    pub quarantined_bytes: usize,
}

/// The indexes of the chunks that overlap `units`.
#[inline]
pub fn get_chunks(units: &Range<usize>) -> Range<usize> {
    units.start / UNITS_PER_CHUNK..units.end.div_ceil(UNITS_PER_CHUNK)
}

pub fn get_units(chunk: usize) -> Range<usize> {
    chunk * UNITS_PER_CHUNK..(chunk + 1) * UNITS_PER_CHUNK
}

pub fn intersect(first: &Range<usize>, second: &Range<usize>) -> Range<usize> {
    first.start.max(second.start)..first.end.min(second.end)
}
