//! Size classes, and the layout of each one's spans.

use prustsan_platform::arch::PAGE;

/// The arena is allocated in units of this many bytes.
pub const UNIT: usize = 16 << 10;
/// The minimum size of a span of slots, in bytes.
pub const MIN_SPAN_SIZE: usize = 64 << 10;
/// Every slot starts with a header of this size, which is also the minimum alignment.
pub const HEADER: usize = 16;
pub const MIN_SLOT_SIZE: usize = 32;
/// Anything larger gets a span to itself.
pub const MAX_SLOT_SIZE: usize = 128 << 10;
/// The maximum number of slots of one class in a thread's cache.
pub const MAX_CACHED_SLOTS: usize = 64;
/// Sizes increase in steps of 16 up to this one, and then in eight steps for each doubling.
const LINEAR_END: usize = 256;
const LINEAR_CLASSES: usize = LINEAR_END / 16;
pub const CLASSES: usize = SizeClass::compute(MAX_SLOT_SIZE).0 as usize + 1;

/// The redzone that stock keeps between neighboring blocks of `size` bytes.
#[inline(always)]
pub const fn redzone_for(size: usize) -> usize {
    if size <= MAX_TABULATED_SIZE {
        BY_SIZE[size.div_ceil(16)].1 as usize
    } else {
        compute_redzone(size)
    }
}

/// Sizes up to this are looked up, since branches on them are hard to predict.
const MAX_TABULATED_SIZE: usize = 2048;

/// The class and the redzone for each multiple of 16 bytes.
static BY_SIZE: [(SizeClass, u8); MAX_TABULATED_SIZE / 16 + 1] = {
    let mut table = [(SizeClass::UNUSED, 0); MAX_TABULATED_SIZE / 16 + 1];
    let mut index = 0;
    while index < table.len() {
        table[index] = (SizeClass::compute(index * 16), compute_redzone(index * 16) as u8);
        index += 1;
    }
    table
};

const fn compute_redzone(size: usize) -> usize {
    match size {
        0..=48 => 16,
        49..=96 => 32,
        97..=448 => 64,
        449..=3968 => 128,
        3969..=16128 => 256,
        16129..=32256 => 512,
        32257..=64512 => 1024,
        _ => 2048,
    }
}

/// A size class. Numbers below that of the smallest slot mark other uses of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct SizeClass(pub(super) u8);

/// What all spans of a class have in common.
#[derive(Clone, Copy, Debug)]
pub struct SpanLayout {
    /// `2^40 / size`, rounded up, which divides any offset in a span exactly.
    reciprocal: u64,
    pub size: u32,
    /// The offset of the first slot, which leaves space for its left redzone.
    pub first_offset: u16,
    pub slots: u16,
    pub units: u8,
    /// The maximum number of free slots in a thread's cache.
    pub max_cached: u8,
}

impl SizeClass {
    pub const UNUSED: SizeClass = SizeClass(0);
    pub const LARGE: SizeClass = SizeClass(1);

    /// The smallest class that holds `size` bytes, from `MIN_SLOT_SIZE` to `MAX_SLOT_SIZE`.
    #[inline(always)]
    pub const fn from_size(size: usize) -> SizeClass {
        if size <= MAX_TABULATED_SIZE {
            BY_SIZE[size.div_ceil(16)].0
        } else {
            SizeClass::compute(size)
        }
    }

    #[inline(always)]
    const fn compute(size: usize) -> SizeClass {
        if size <= LINEAR_END {
            return SizeClass(size.div_ceil(16) as u8);
        }
        let doubling = (size - 1).ilog2();
        let step = ((size - 1) >> (doubling - 3)) - 7;
        SizeClass((LINEAR_CLASSES + (doubling - LINEAR_END.ilog2()) as usize * 8 + step) as u8)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        // SAFETY: no way to make a class gives a higher number.
        unsafe { core::hint::assert_unchecked((self.0 as usize) < CLASSES) };
        self.0 as usize
    }

    #[inline(always)]
    pub fn span_layout(self) -> &'static SpanLayout {
        &SPAN_LAYOUTS[self.index()]
    }

    /// Whether the slots' headers alone touch at least half of a span's pages.
    pub fn is_dense(self) -> bool {
        self.span_layout().size as usize <= 2 * PAGE
    }

    pub fn iter_all() -> impl Iterator<Item = SizeClass> {
        (SizeClass::from_size(MIN_SLOT_SIZE).0..CLASSES as u8).map(SizeClass)
    }
}

impl SpanLayout {
    const fn new(class: usize) -> SpanLayout {
        let size = match class.checked_sub(LINEAR_CLASSES) {
            None => class * 16,
            Some(steps) => (LINEAR_END << (steps / 8)) / 8 * (8 + steps % 8),
        };
        let first_offset = redzone_for(size) + 64 - HEADER;
        // The shortest span that wastes under a twentieth.
        let mut units = MIN_SPAN_SIZE / UNIT;
        while (units * UNIT - first_offset) % size * 20 > units * UNIT {
            units += 1;
        }
        let max_cached = match (64 << 10) / size {
            0..2 => 2,
            count @ 2..MAX_CACHED_SLOTS => count,
            _ => MAX_CACHED_SLOTS,
        };
        SpanLayout {
            reciprocal: (1u64 << 40).div_ceil(size as u64),
            size: size as u32,
            first_offset: first_offset as u16,
            slots: ((units * UNIT - first_offset) / size) as u16,
            units: units as u8,
            max_cached: max_cached as u8,
        }
    }

    /// The index of the slot at `offset` from the start of the first one.
    #[inline(always)]
    pub fn get_slot_index(&self, offset: usize) -> usize {
        ((offset as u64).wrapping_mul(self.reciprocal) >> 40) as usize
    }
}

static SPAN_LAYOUTS: [SpanLayout; CLASSES] = {
    let mut layouts =
        [SpanLayout { reciprocal: 0, size: 0, first_offset: 0, slots: 0, units: 0, max_cached: 0 };
            CLASSES];
    let mut class = SizeClass::from_size(MIN_SLOT_SIZE).0 as usize;
    while class < CLASSES {
        layouts[class] = SpanLayout::new(class);
        class += 1;
    }
    layouts
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_maps_to_smallest_sufficient_class() {
        for size in MIN_SLOT_SIZE..=MAX_SLOT_SIZE {
            let class = SizeClass::from_size(size);
            assert!(class.span_layout().size as usize >= size, "{size}");
            assert!((SizeClass(class.0 - 1).span_layout().size as usize) < size, "{size}");
        }
    }

    #[test]
    fn reciprocal_divides_exactly_at_slot_boundaries() {
        for layout in SizeClass::iter_all().map(SizeClass::span_layout) {
            assert!(layout.slots > 0);
            for slot in 0..=layout.slots as usize {
                let start = slot * layout.size as usize;
                assert_eq!(layout.get_slot_index(start), slot);
                assert_eq!(layout.get_slot_index(start + layout.size as usize - 1), slot);
            }
        }
    }
}
