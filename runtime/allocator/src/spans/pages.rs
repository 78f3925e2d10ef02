//! Decides which physical pages are behind each chunk.
//!
//! **Huge pages** go to chunks that are sure to be used densely: those of small slots, each of which
//! has a header, and those that are found resident when they are reused. Other memory is faulted in
//! on access, so that the untouched part of a large block costs nothing.
//!
//! **Recycling.** A quarantined block needs its address and its shadow, but not its memory: the
//! quarantine has a copy of its header. A chunk is *pinned* while any slot in it is in use. When a
//! vacant chunk needs pages, an unpinned one is *retired* as their *donor*, and `mremap` moves them.
//! A chunk that long-lived blocks keep pinned is *trimmed*: its unused pages are discarded.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::arch::{HUGE_PAGE, PAGE};
use prustsan_platform::os::{self, Advice, Errno};
use prustsan_platform::paging;

use super::Spans;
use crate::backing::{MAX_DENSE_SIZE, is_resident};
use crate::chunk::{ChunkState, PageState, get_chunks, get_units, intersect};
use crate::class::{SizeClass, UNIT};
use crate::span_map::{Span, SpanMap};

/// Each chunk with moved pages costs up to two of the process's mappings.
const MAX_MOVED_CHUNKS: usize = 1024;
/// Blocks of a huge page or more get huge pages unconditionally, up to this many bytes in total.
const SPECULATIVE_BYTES: usize = 16 << 20;
/// A pinned chunk joins the trim queue when this many bytes in it have been quarantined.
const TRIM_THRESHOLD: usize = HUGE_PAGE / 4;
/// Most chunks become unpinned before this many others have joined the queue.
const TRIM_QUEUE_LENGTH: usize = 8;
/// Shorter runs of unused pages are not worth a system call.
const MIN_TRIMMED_BYTES: usize = 4 * PAGE;
/// How many donors remain once chunks are being trimmed.
const MAX_DONORS_WHEN_TRIMMING: usize = 4;

pub struct PagePolicy {
    /// Chunks that became unpinned, the latest last. Some have been pinned again.
    donors: Vec<usize>,
    trim_queue: VecDeque<usize>,
    moved_count: usize,
    speculative_bytes: usize,
    /// The kernel has refused to create a mapping, so the heap makes no optional ones.
    is_at_mapping_limit: bool,
}

impl PagePolicy {
    pub const fn new() -> PagePolicy {
        PagePolicy {
            donors: Vec::new(),
            trim_queue: VecDeque::new(),
            moved_count: 0,
            speculative_bytes: 0,
            is_at_mapping_limit: false,
        }
    }
}

impl Spans {
    /// Allocates `length` units with pages behind them. Also returns whether they read as zero.
    pub(super) fn allocate_units(
        &mut self,
        map: &SpanMap,
        length: usize,
        is_dense: bool,
    ) -> Option<(Range<usize>, bool)> {
        let size = length * UNIT;
        if let Some(units) = self.arena.allocate_dirty(length) {
            if size <= MAX_DENSE_SIZE {
                get_chunks(&units).for_each(|index| self.count_reuse(map, index));
            }
            return Some((units, false));
        }
        let is_speculative =
            size >= HUGE_PAGE && self.policy.speculative_bytes + size <= SPECULATIVE_BYTES;
        self.policy.speculative_bytes += if is_speculative { size } else { 0 };
        let is_dense = is_dense || is_speculative;
        let fills_chunk = is_dense || self.has_donor();
        let units = self.arena.allocate_clean(&map.layout, length, fills_chunk)?;
        // None of these chunks may be a donor to another.
        self.pin(&units);
        for index in get_chunks(&units) {
            if self.arena.chunks[index].state == ChunkState::Vacant {
                self.activate(map, index, is_dense);
            }
        }
        let chunks = &mut self.arena.chunks[get_chunks(&units)];
        chunks.iter_mut().for_each(|chunk| chunk.pin_count -= 1);
        let is_zero = !chunks.iter().any(|chunk| chunk.pages.is_moved);
        Some((units, is_zero))
    }

    pub(super) fn pin(&mut self, units: &Range<usize>) {
        self.arena.chunks[get_chunks(units)].iter_mut().for_each(|chunk| chunk.pin_count += 1);
    }

    #[inline(never)]
    pub(super) fn unpin(&mut self, map: &SpanMap, units: &Range<usize>) {
        for index in get_chunks(units) {
            let is_whole = get_units(index).end <= self.arena.top();
            let chunk = &mut self.arena.chunks[index];
            chunk.pin_count -= 1;
            if chunk.pin_count == 0 && is_whole && map.layout.recycles_pages {
                chunk.quarantined_bytes = 0;
                self.policy.trim_queue.retain(|&queued| queued != index);
                if !core::mem::replace(&mut chunk.is_listed_as_donor, true) {
                    self.policy.donors.push(index);
                }
            }
        }
    }

    pub(super) fn is_retired(&self, units: &Range<usize>) -> bool {
        self.arena.chunks[get_chunks(units)].iter().any(|chunk| chunk.state == ChunkState::Retired)
    }

    pub(super) fn is_trimmed(&self, units: &Range<usize>) -> bool {
        self.arena.chunks[get_chunks(units)].iter().any(|chunk| chunk.pages.is_trimmed)
    }

    /// Gives pages to the vacant chunk at `index`.
    fn activate(&mut self, map: &SpanMap, index: usize, is_dense: bool) {
        let (addresses, backing) = (map.layout.to_addresses(get_units(index)), map.layout.backing);
        self.arena.chunks[index].state = ChunkState::Active;
        if let Some(pages) = self.move_donor_pages(map, addresses.clone()) {
            self.arena.chunks[index].pages =
                PageState { is_moved: true, is_trimmed: false, ..pages };
            self.count_reuse(map, index);
            backing.on_dense_use(addresses);
        } else if is_dense && !self.policy.is_at_mapping_limit {
            self.arena.chunks[index].pages.is_dense = true;
            backing.populate(addresses.clone());
            backing.on_dense_use(addresses);
        }
    }

    /// Collapses a chunk into a huge page once half of it is resident. Checks back off exponentially.
    fn count_reuse(&mut self, map: &SpanMap, index: usize) {
        let is_whole = get_units(index).end <= self.arena.top();
        let pages = &mut self.arena.chunks[index].pages;
        if pages.is_dense || pages.is_trimmed || !is_whole {
            return;
        }
        pages.reuse_count = pages.reuse_count.wrapping_add(1);
        let addresses = map.layout.to_addresses(get_units(index));
        if pages.reuse_count.is_power_of_two() && is_resident(addresses.clone(), 2) {
            pages.is_dense = true;
            if paging::prefers_huge_pages() {
                os::advise(addresses.clone(), Advice::Collapse);
            }
            map.layout.backing.on_dense_use(addresses);
        }
    }

    fn has_donor(&mut self) -> bool {
        let chunks = &mut self.arena.chunks;
        while let Some(index) = self.policy.donors.pop_if(|index| chunks[*index].pin_count > 0) {
            chunks[index].is_listed_as_donor = false;
        }
        !self.policy.donors.is_empty()
    }

    /// Retires the latest donor, and returns its addresses and the state of its pages.
    fn retire_donor(&mut self, map: &SpanMap) -> Option<(Range<usize>, PageState)> {
        let index = self.has_donor().then(|| self.policy.donors.pop())??;
        let pages = self.arena.chunks[index].pages;
        self.policy.moved_count -= usize::from(pages.is_moved);
        self.arena.retire(index);
        for span in map.iter_spans(get_units(index)).filter(|span| span.class != SizeClass::LARGE) {
            self.open[map.get_pool(span)][span.class.index()].remove(&(span.first_unit as u32));
            if map.get_state(span).count.load(Relaxed) == u32::from(span.class.span_layout().slots)
            {
                self.destroy_span(map, span);
            }
        }
        let addresses = map.layout.to_addresses(get_units(index));
        map.layout.backing.on_retired(addresses.clone());
        Some((addresses, pages))
    }

    /// Moves a donor's pages to the vacant chunk at `target`. Sparse donors are only discarded.
    fn move_donor_pages(&mut self, map: &SpanMap, target: Range<usize>) -> Option<PageState> {
        while let Some((source, pages)) = self.retire_donor(map) {
            let may_move =
                !self.policy.is_at_mapping_limit && self.policy.moved_count < MAX_MOVED_CHUNKS;
            let is_moved = may_move && is_resident(source.clone(), 4) && {
                // SAFETY: the source is retired, and the target is vacant.
                let result = unsafe { os::move_pages(source.clone(), target.start) };
                self.policy.is_at_mapping_limit = result == Err(Errno(libc::ENOMEM));
                result.is_ok()
            };
            self.reset_mapping(source);
            if is_moved {
                self.policy.moved_count += 1;
                return Some(pages);
            }
            if !may_move {
                break;
            }
        }
        None
    }

    /// Discards a retired chunk's pages. A new mapping there merges with those of its neighbors.
    fn reset_mapping(&mut self, retired: Range<usize>) {
        // SAFETY: a retired chunk holds nothing that is needed.
        unsafe {
            if self.policy.is_at_mapping_limit || os::map_over(retired.clone()).is_err() {
                _ = os::discard(retired);
            }
        }
    }

    /// Adds the slot at `slot`, which is entering the quarantine, to its chunks' counts.
    #[inline(always)]
    pub(super) fn count_quarantined(&mut self, map: &SpanMap, span: Span, slot: usize) {
        if span.class == SizeClass::LARGE {
            let units = map.get_units(span);
            for index in get_chunks(&units) {
                self.add_quarantined_bytes(
                    index,
                    intersect(&units, &get_units(index)).len() * UNIT,
                );
            }
        } else {
            let size = span.class.span_layout().size as usize;
            self.add_quarantined_bytes((slot - map.layout.base) / HUGE_PAGE, size);
        }
    }

    #[inline(always)]
    fn add_quarantined_bytes(&mut self, index: usize, size: usize) {
        let bytes = &mut self.arena.chunks[index].quarantined_bytes;
        *bytes += size;
        // A chunk that is quarantined as a whole is about to be unpinned.
        if bytes.wrapping_sub(TRIM_THRESHOLD) < size && size < HUGE_PAGE {
            core::hint::cold_path();
            self.policy.trim_queue.push_back(index);
        }
    }

    /// Trims the chunks that have stayed pinned for longest, until the queue is short enough.
    pub fn trim_pinned_chunks(&mut self, map: &SpanMap) {
        while self.policy.trim_queue.len() > TRIM_QUEUE_LENGTH
            && let Some(index) = self.policy.trim_queue.pop_front()
        {
            self.arena.chunks[index].quarantined_bytes = 0;
            if map.layout.recycles_pages && self.trim(map, index) {
                // A trimmed chunk faults its pages in again, which consumes no donor.
                while self.policy.donors.len() > MAX_DONORS_WHEN_TRIMMING
                    && let Some((addresses, _)) = self.retire_donor(map)
                {
                    self.reset_mapping(addresses);
                }
            }
        }
    }

    /// Discards the unused pages of a chunk, unless they are too few to justify splitting a huge page.
    fn trim(&mut self, map: &SpanMap, index: usize) -> bool {
        let units = intersect(&get_units(index), &(0..self.arena.top()));
        let runs = find_unused_runs(map, units.clone());
        if runs.iter().map(Range::len).sum::<usize>() < TRIM_THRESHOLD {
            return false;
        }
        let pages = &mut self.arena.chunks[index].pages;
        (pages.is_trimmed, pages.is_dense) = (true, false);
        map.iter_spans(units).for_each(|span| map.get_state(span).is_trimmed.store(true, Relaxed));
        for run in runs {
            // SAFETY: no slot there is in use, and the heap's lock keeps it so.
            _ = unsafe { os::discard(run) };
        }
        true
    }
}

/// The runs of pages in `units` that no used slot overlaps, if they are long enough to discard.
fn find_unused_runs(map: &SpanMap, units: Range<usize>) -> Vec<Range<usize>> {
    let addresses = map.layout.to_addresses(units.clone());
    let (mut runs, mut start) = (Vec::new(), addresses.start);
    let used_slots = map.iter_used_blocks(units).map(|block| block.slot());
    for used in used_slots.chain(Some(addresses.end..addresses.end)) {
        let end = used.start.min(addresses.end);
        if end >= start + MIN_TRIMMED_BYTES {
            runs.push(os::get_enclosed_pages(start..end));
        }
        start = start.max(used.end);
    }
    runs
}
