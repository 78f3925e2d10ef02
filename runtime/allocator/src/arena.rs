//! The heap's address range, allocated as runs of units.

use alloc::vec::Vec;
use core::ops::Range;

use super::backing::HeapLayout;
use super::chunk::{Chunk, ChunkState, UNITS_PER_CHUNK, get_chunks, get_units, intersect};
use super::class::UNIT;
use super::runs::FreeRuns;

/// The most free bytes that stay resident at any time.
const MAX_IDLE_BYTES: usize = 512 << 20;

pub struct Arena {
    /// The number of units that have been made accessible.
    top: usize,
    /// Free units that hold old data, and cost no page faults.
    dirty: FreeRuns,
    /// Free units that have not been used since they were mapped or discarded.
    clean: FreeRuns,
    /// One for each chunk that starts below `top`.
    pub chunks: Vec<Chunk>,
}

impl Arena {
    pub const fn new() -> Arena {
        Arena { top: 0, dirty: FreeRuns::new(), clean: FreeRuns::new(), chunks: Vec::new() }
    }

    pub fn top(&self) -> usize {
        self.top
    }

    pub fn units_in_use(&self) -> usize {
        self.top - self.dirty.total() - self.clean.total()
    }

    pub fn idle_units(&self) -> usize {
        self.dirty.total()
    }

    pub fn allocate_dirty(&mut self, length: usize) -> Option<Range<usize>> {
        self.dirty.take(length)
    }

    /// With `fills_chunk`, any growth goes on to the end of a chunk.
    pub fn allocate_clean(
        &mut self,
        layout: &HeapLayout,
        length: usize,
        fills_chunk: bool,
    ) -> Option<Range<usize>> {
        // Purging only now keeps the peak as low, and saves a program that alternately frees and
        // allocates its page faults.
        if self.dirty.total() * UNIT > layout.idle_limit + self.units_in_use() * UNIT / 32 {
            self.purge(layout, layout.idle_limit / UNIT / 2);
        }
        self.clean.take(length).or_else(|| self.grow(layout, length, fills_chunk))
    }

    pub fn deallocate(&mut self, layout: &HeapLayout, units: Range<usize>) {
        for index in get_chunks(&units) {
            let part = intersect(&units, &get_units(index));
            match self.chunks[index].state {
                ChunkState::Retired => self.withhold(index, part.len()),
                _ => self.dirty.add(part),
            }
        }
        if self.dirty.total() * UNIT > MAX_IDLE_BYTES {
            self.purge(layout, MAX_IDLE_BYTES / UNIT / 2);
        }
    }

    /// Stops allocating from the chunk at `index` until all of it is free.
    pub fn retire(&mut self, index: usize) {
        self.chunks[index] = Chunk { state: ChunkState::Retired, ..Chunk::default() };
        let units = get_units(index);
        let free_count = self.dirty.remove_within(&units) + self.clean.remove_within(&units);
        self.withhold(index, free_count);
    }

    fn withhold(&mut self, index: usize, unit_count: usize) {
        let chunk = &mut self.chunks[index];
        chunk.withheld_units += unit_count;
        if chunk.withheld_units == UNITS_PER_CHUNK {
            *chunk = Chunk { state: ChunkState::Vacant, ..Chunk::default() };
            self.clean.add(get_units(index));
        }
    }

    /// Discards free memory until at most `kept_units` free units are resident.
    pub fn purge(&mut self, layout: &HeapLayout, kept_units: usize) {
        while self.dirty.total() > kept_units
            && let Some(units) = self.dirty.take_longest()
        {
            let pages = layout.to_addresses(units.clone());
            layout.backing.on_purge(pages.clone());
            // SAFETY: the units are free.
            if !unsafe { layout.backing.discard(pages) } {
                return self.dirty.add(units);
            }
            for chunk in &mut self.chunks[get_chunks(&units)] {
                (chunk.pages.is_dense, chunk.pages.reuse_count) = (false, 0);
            }
            self.clean.add(units);
        }
    }

    fn grow(
        &mut self,
        layout: &HeapLayout,
        length: usize,
        fills_chunk: bool,
    ) -> Option<Range<usize>> {
        let last = self.clean.take_ending_at(self.top).unwrap_or(self.top..self.top);
        let end = last.start + length;
        // A small program stays within the first chunk, on small pages.
        let is_rounded = fills_chunk && end > UNITS_PER_CHUNK;
        let top = if is_rounded { end.next_multiple_of(UNITS_PER_CHUNK) } else { end };
        if top > layout.size / UNIT || !layout.backing.grow(layout.to_addresses(self.top..top)) {
            self.clean.add(last);
            return None;
        }
        self.top = top;
        let vacant = Chunk { state: ChunkState::Vacant, ..Chunk::default() };
        self.chunks.resize(self.chunks.len().max(top / UNITS_PER_CHUNK), vacant);
        self.chunks.resize(top.div_ceil(UNITS_PER_CHUNK), Chunk::default());
        if end < top {
            layout.backing.on_spare_range(layout.to_addresses(end..top));
            self.clean.add(end..top);
        }
        Some(last.start..end)
    }
}
