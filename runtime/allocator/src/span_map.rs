//! The tables that describe each span. Readers need no lock; writers hold the heap's.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64};

use prustsan_platform::os::{self, Errno};

use super::backing::HeapLayout;
use super::block::Block;
use super::class::{HEADER, MIN_SLOT_SIZE, SizeClass, UNIT, redzone_for};

const SLOT_WORDS_PER_UNIT: usize = UNIT / MIN_SLOT_SIZE / 64;
/// Large blocks start at different offsets, so that arrays used together map to different cache sets.
const CACHE_COLORS: usize = 16;
const CACHE_COLOR_STEP: usize = 256;
pub const MAX_LARGE_OFFSET: usize = redzone_for(usize::MAX) + CACHE_COLORS * CACHE_COLOR_STEP;

#[derive(Clone, Copy)]
pub struct Span {
    pub class: SizeClass,
    pub first_unit: usize,
}

pub struct SpanState {
    /// For a large block, its length in units. Otherwise the number of free slots.
    pub count: AtomicU32,
    /// The slots that are neither free nor in quarantine.
    pub used_count: AtomicU16,
    /// Some of its pages were discarded.
    pub is_trimmed: AtomicBool,
}

/// A bit for each of 64 slots. A slot with neither bit is in quarantine.
pub struct SlotBits {
    pub free: AtomicU64,
    /// Live, in a thread's cache, or in a thread's batch.
    pub used: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct SpanMap {
    pub layout: HeapLayout,
    /// For each unit: its span's first unit, then a byte each for its pool and its class.
    units: &'static [AtomicU64],
    /// Indexed by a span's first unit.
    states: &'static [SpanState],
    slot_bits: &'static [SlotBits],
}

impl SpanMap {
    pub const fn empty(layout: HeapLayout) -> SpanMap {
        SpanMap { layout, units: &[], states: &[], slot_bits: &[] }
    }

    pub fn new(layout: HeapLayout) -> Result<SpanMap, Errno> {
        let unit_count = layout.size / UNIT;
        // SAFETY: zero bytes are a valid element of each table.
        Ok(unsafe {
            SpanMap {
                layout,
                units: map_table(unit_count)?,
                states: map_table(unit_count)?,
                slot_bits: map_table(unit_count * SLOT_WORDS_PER_UNIT)?,
            }
        })
    }

    /// The span that holds `address`. A free unit has the class `UNUSED`.
    #[inline(always)]
    pub fn find_span(&self, address: usize) -> Option<Span> {
        let entry = self.units.get(address.wrapping_sub(self.layout.base) / UNIT)?.load(Relaxed);
        Some(Span { class: SizeClass(entry as u8), first_unit: (entry >> 16) as usize })
    }

    /// The spans that overlap `units`, in address order.
    pub fn iter_spans(&self, units: Range<usize>) -> impl Iterator<Item = Span> {
        units.clone().filter_map(move |unit| {
            let span = self.find_span(self.layout.base + unit * UNIT)?;
            let is_first = unit == span.first_unit || unit == units.start;
            (span.class != SizeClass::UNUSED && is_first).then_some(span)
        })
    }

    pub fn get_pool(&self, span: Span) -> usize {
        usize::from((self.units[span.first_unit].load(Relaxed) >> 8) as u8)
    }

    #[inline(always)]
    pub fn get_state(&self, span: Span) -> &SpanState {
        &self.states[span.first_unit]
    }

    pub fn get_units(&self, span: Span) -> Range<usize> {
        let length = match span.class {
            SizeClass::LARGE => self.get_state(span).count.load(Relaxed) as usize,
            class => class.span_layout().units.into(),
        };
        span.first_unit..span.first_unit + length
    }

    /// The bits of the 64 slots that include the one at `index`.
    #[inline(always)]
    pub fn get_slot_bits(&self, span: Span, index: usize) -> &SlotBits {
        &self.slot_bits[span.first_unit * SLOT_WORDS_PER_UNIT + index / 64]
    }

    #[inline(always)]
    pub fn get_first_slot(&self, span: Span) -> usize {
        self.layout.base + span.first_unit * UNIT + span.class.span_layout().first_offset as usize
    }

    /// The index of the slot that starts at `slot`. It is 0 for a large block.
    #[inline(always)]
    pub fn get_slot_index(&self, span: Span, slot: usize) -> usize {
        span.class.span_layout().get_slot_index(slot - self.get_first_slot(span))
    }

    #[inline(always)]
    pub fn get_block(&self, span: Span, index: usize) -> Block {
        let class = span.class;
        if class == SizeClass::LARGE {
            let range = self.layout.to_addresses(self.get_units(span));
            let color = span.first_unit * 7 % CACHE_COLORS;
            let slot = range.start + redzone_for(usize::MAX) + color * CACHE_COLOR_STEP - HEADER;
            return Block { slot, slot_size: range.end - slot, class };
        }
        let slot_size = class.span_layout().size as usize;
        Block { slot: self.get_first_slot(span) + index * slot_size, slot_size, class }
    }

    pub fn is_quarantined(&self, block: Block) -> bool {
        self.find_span(block.slot).is_some_and(|span| {
            let index = self.get_slot_index(span, block.slot);
            let bits = self.get_slot_bits(span, index);
            (bits.free.load(Relaxed) | bits.used.load(Relaxed)) >> (index % 64) & 1 == 0
        })
    }

    /// The slot that holds `address`, or the nearest one if it is in a span's margin.
    #[inline(always)]
    pub fn find_nearest_block(&self, address: usize) -> Option<Block> {
        let span = self.find_span(address).filter(|span| span.class != SizeClass::UNUSED)?;
        let layout = span.class.span_layout();
        let index = layout.get_slot_index(address.saturating_sub(self.get_first_slot(span)));
        Some(self.get_block(span, index.min((layout.slots as usize).wrapping_sub(1))))
    }

    /// The small slot that starts at `slot`. Unlike in `find_nearest_block`, the result's address
    /// does not depend on a load.
    #[inline(always)]
    pub fn find_slot_starting_at(&self, slot: usize) -> Option<Block> {
        let span = self.find_span(slot)?;
        let (layout, offset) =
            (span.class.span_layout(), slot.wrapping_sub(self.get_first_slot(span)));
        let (index, slot_size) = (layout.get_slot_index(offset), layout.size as usize);
        let is_slot = index < layout.slots as usize && index * slot_size == offset;
        is_slot.then_some(Block { slot, slot_size, class: span.class })
    }

    /// The slots that are neither free nor in quarantine, of the spans that overlap `units`.
    pub fn iter_used_blocks(&self, units: Range<usize>) -> impl Iterator<Item = Block> {
        self.iter_spans(units).flat_map(move |span| {
            let slot_count = usize::from(span.class.span_layout().slots.max(1));
            (0..slot_count).step_by(64).flat_map(move |base_index| {
                let used = self.get_slot_bits(span, base_index).used.load(Relaxed);
                iter_set_bits(used).map(move |bit| self.get_block(span, base_index + bit))
            })
        })
    }

    pub fn assign(&self, units: Range<usize>, class: SizeClass, pool: usize) {
        let entry = (units.start as u64) << 16 | (pool as u64) << 8 | class.0 as u64;
        self.units[units].iter().for_each(|unit| unit.store(entry, Relaxed));
    }
}

fn iter_set_bits(word: u64) -> impl Iterator<Item = usize> {
    core::iter::successors(Some(word), |&bits| Some(bits & bits.wrapping_sub(1)))
        .take_while(|&bits| bits != 0)
        .map(|bits| bits.trailing_zeros() as usize)
}

/// # Safety
/// Zero bytes are a valid `T`.
unsafe fn map_table<T>(count: usize) -> Result<&'static [T], Errno> {
    let start = os::map(count * size_of::<T>())?;
    os::advise(start..start + count * size_of::<T>(), os::Advice::LeaveOutOfDumps);
    // SAFETY: the mapping is zeroed, and never unmapped.
    Ok(unsafe { core::slice::from_raw_parts(start as *const T, count) })
}
