//! Spans: runs of units that hold the slots of one class, or one large block.
//!
//! Free slots are bits, kept outside the heap. Slots are therefore allocated in address order,
//! whatever the order of the frees, and a span that becomes empty can serve another class.
//!
//! Each span of slots is in one of the layout's *pools*. A thread allocates from one pool, so that
//! few threads' blocks share a page.

mod pages;

use alloc::collections::BTreeSet;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::os::{self, Advice};

use self::pages::PagePolicy;
use super::arena::Arena;
use super::backing::write_zeros;
use super::block::Block;
use super::class::{CLASSES, SizeClass, UNIT};
use super::span_map::{MAX_LARGE_OFFSET, Span, SpanMap};

pub const MAX_POOLS: usize = 8;

/// The part of the heap that threads share, behind its lock.
pub struct Spans {
    pub arena: Arena,
    /// For each pool and class, the first units of the spans that have enough free slots to
    /// allocate from.
    open: [[BTreeSet<u32>; CLASSES]; MAX_POOLS],
    policy: PagePolicy,
}

impl Spans {
    pub const fn new() -> Spans {
        let open = [const { [const { BTreeSet::new() }; _] }; _];
        Spans { arena: Arena::new(), open, policy: PagePolicy::new() }
    }

    /// Fills the end of `slots` with free ones, the lowest last, and returns how many.
    pub fn allocate(
        &mut self,
        map: &SpanMap,
        class: SizeClass,
        pool: usize,
        slots: &mut [usize],
    ) -> usize {
        let first = self.open[pool][class.index()].first();
        let first = first.map(|&unit| Span { class, first_unit: unit as usize });
        let Some(span) = first.or_else(|| self.add_span(map, class, pool)) else { return 0 };
        let (layout, state) = (class.span_layout(), map.get_state(span));
        let (first_slot, size) = (map.get_first_slot(span), layout.size as usize);
        let mut outputs = slots.iter_mut().rev();
        let mut count = 0u16;
        for base_index in (0..layout.slots as usize).step_by(64) {
            let bits = map.get_slot_bits(span, base_index);
            let free = bits.free.load(Relaxed);
            if free == 0 {
                continue;
            }
            let mut remaining = free;
            while remaining != 0
                && let Some(output) = outputs.next()
            {
                *output = first_slot + (base_index + remaining.trailing_zeros() as usize) * size;
                remaining &= remaining - 1;
                count += 1;
            }
            bits.free.store(remaining, Relaxed);
            bits.used.store(bits.used.load(Relaxed) | (free ^ remaining), Relaxed);
            if outputs.len() == 0 {
                break;
            }
        }
        let (free_count, used_count) = (state.count.load(Relaxed), state.used_count.load(Relaxed));
        state.count.store(free_count - u32::from(count), Relaxed);
        state.used_count.store(used_count + count, Relaxed);
        if free_count == u32::from(count) {
            self.open[pool][class.index()].remove(&(span.first_unit as u32));
        }
        if used_count == 0 {
            self.pin(&map.get_units(span));
        }
        if state.is_trimmed.load(Relaxed) && class.is_dense() {
            state.is_trimmed.store(false, Relaxed);
            os::advise(map.layout.to_addresses(map.get_units(span)), Advice::Populate);
        }
        count.into()
    }

    /// Frees a used `slot` that holds no live block.
    #[inline]
    pub fn deallocate(&mut self, map: &SpanMap, slot: usize) {
        let Some(span) = map.find_span(slot) else { return };
        let index = map.get_slot_index(span, slot);
        self.mark_unused(map, span, index);
        self.mark_free(map, span, index);
    }

    /// Records that a used `slot` is now in quarantine, so that its memory is no longer needed.
    #[inline]
    pub fn enter_quarantine(&mut self, map: &SpanMap, slot: usize) {
        let Some(span) = map.find_span(slot) else { return };
        self.count_quarantined(map, span, slot);
        self.mark_unused(map, span, map.get_slot_index(span, slot));
    }

    /// Frees a `slot` that is in quarantine.
    #[inline]
    pub fn leave_quarantine(&mut self, map: &SpanMap, slot: usize) {
        let Some(span) = map.find_span(slot) else { return };
        self.mark_free(map, span, map.get_slot_index(span, slot));
    }

    #[inline(always)]
    fn mark_unused(&mut self, map: &SpanMap, span: Span, index: usize) {
        let (bits, state) = (map.get_slot_bits(span, index), map.get_state(span));
        bits.used.store(bits.used.load(Relaxed) & !(1 << (index % 64)), Relaxed);
        let used_count = state.used_count.load(Relaxed) - 1;
        state.used_count.store(used_count, Relaxed);
        if used_count == 0 {
            self.unpin(map, &map.get_units(span));
        }
    }

    #[inline(always)]
    fn mark_free(&mut self, map: &SpanMap, span: Span, index: usize) {
        if span.class == SizeClass::LARGE {
            return self.destroy_span(map, span);
        }
        let (bits, state) = (map.get_slot_bits(span, index), map.get_state(span));
        bits.free.store(bits.free.load(Relaxed) | 1 << (index % 64), Relaxed);
        let free_count = state.count.load(Relaxed) + 1;
        state.count.store(free_count, Relaxed);
        let slot_count = u32::from(span.class.span_layout().slots);
        if free_count == slot_count / 16 + 1 || free_count == slot_count {
            self.reopen_span(map, span, free_count == slot_count);
        }
    }

    #[inline(never)]
    fn reopen_span(&mut self, map: &SpanMap, span: Span, is_empty: bool) {
        let is_retired = self.is_retired(&map.get_units(span));
        let open = &mut self.open[map.get_pool(span)][span.class.index()];
        if !is_retired {
            open.insert(span.first_unit as u32);
        }
        // A class keeps its last open span, or one block could create and destroy it repeatedly.
        if is_empty && (is_retired || open.len() > 1) {
            open.remove(&(span.first_unit as u32));
            self.destroy_span(map, span);
        }
    }

    #[inline(never)]
    fn destroy_span(&mut self, map: &SpanMap, span: Span) {
        let units = map.get_units(span);
        map.assign(units.clone(), SizeClass::UNUSED, 0);
        if span.class == SizeClass::LARGE || !span.class.is_dense() {
            map.layout.backing.on_sparse_span_freed(map.layout.to_addresses(units.clone()));
        }
        self.arena.deallocate(&map.layout, units);
    }

    /// Takes a span from a pool that has several open ones, or else creates one.
    #[inline(never)]
    fn add_span(&mut self, map: &SpanMap, class: SizeClass, pool: usize) -> Option<Span> {
        const MIN_OPEN_SPANS: usize = 4;
        let mut pools =
            self.open[..map.layout.pools].iter_mut().map(|open| &mut open[class.index()]);
        let spare = pools.find(|open| open.len() > MIN_OPEN_SPANS).and_then(BTreeSet::pop_last);
        let spare = spare.map(|unit| Span { class, first_unit: unit as usize });
        let span = spare.or_else(|| self.create_span(map, class))?;
        map.assign(map.get_units(span), class, pool);
        self.open[pool][class.index()].insert(span.first_unit as u32);
        Some(span)
    }

    fn create_span(&mut self, map: &SpanMap, class: SizeClass) -> Option<Span> {
        let (layout, slot_count) = (class.span_layout(), class.span_layout().slots as usize);
        let (units, is_zero) = self.allocate_units(map, layout.units.into(), class.is_dense())?;
        let span = Span { class, first_unit: units.start };
        let bytes = map.layout.to_addresses(units.clone());
        map.layout.backing.on_new_span(bytes.clone());
        if class.is_dense() && self.is_trimmed(&units) {
            os::advise(bytes.clone(), Advice::Populate);
        }
        // SAFETY: the units have just been allocated, and the map does not show the span yet.
        unsafe {
            match (is_zero, map.layout.recycles_pages) {
                (true, _) => {}
                (false, true) if class.is_dense() => write_zeros(bytes),
                (false, true) => map.layout.zero_sparsely(bytes),
                (false, false) => {
                    (0..slot_count).for_each(|index| map.get_block(span, index).erase_header())
                }
            }
        }
        map.get_state(span).count.store(slot_count as u32, Relaxed);
        map.get_state(span).is_trimmed.store(false, Relaxed);
        for index in (0..slot_count).step_by(64) {
            let bits = u64::MAX >> (64 - (slot_count - index).min(64));
            map.get_slot_bits(span, index).free.store(bits, Relaxed);
        }
        Some(span)
    }

    /// A slot of at least `size` bytes in a span of its own, and whether it reads as zero.
    pub fn allocate_large(&mut self, map: &SpanMap, size: usize) -> Option<(Block, bool)> {
        let length = (size + MAX_LARGE_OFFSET).div_ceil(UNIT);
        let (units, is_zero) = self.allocate_units(map, length, false)?;
        let span = Span { class: SizeClass::LARGE, first_unit: units.start };
        map.get_state(span).count.store(length as u32, Relaxed);
        map.get_state(span).used_count.store(1, Relaxed);
        map.get_slot_bits(span, 0).free.store(0, Relaxed);
        map.get_slot_bits(span, 0).used.store(1, Relaxed);
        self.pin(&units);
        let block = map.get_block(span, 0);
        if !is_zero {
            // SAFETY: the units have just been allocated, and the map does not show the span yet.
            unsafe { block.erase_header() };
        }
        map.assign(units, SizeClass::LARGE, 0);
        Some((block, is_zero))
    }
}
