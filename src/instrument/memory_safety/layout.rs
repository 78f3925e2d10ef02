//! Where objects go among their redzones, and what the shadow then holds. Plain arithmetic.

use prustsan_abi::frame::LEFT_REDZONE;
use prustsan_abi::shadow::{Geometry, Poison, encode_extent};

/// Every local starts on a granule of either geometry.
pub const LOCAL_ALIGNMENT: u64 = 16;
/// Globals and their redzones come in multiples of this.
pub const GLOBAL_ALIGNMENT: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub struct SlotRequest {
    pub size: u64,
    pub alignment: u64,
}

#[derive(Debug)]
pub struct FrameLayout {
    /// Each request's index and offset, by offset.
    pub slots: Vec<(usize, u64)>,
    pub size: u64,
    pub alignment: u64,
}

/// A local with the redzone after it. Larger objects tend to be overrun by more.
fn get_slot_size(size: u64) -> u64 {
    match size {
        0..=4 => 16,
        5..=16 => 32,
        17..=128 => size + 32,
        129..=512 => size + 64,
        513..=4096 => size + 128,
        _ => size + 256,
    }
}

impl FrameLayout {
    pub fn new(requests: &[SlotRequest]) -> FrameLayout {
        let alignment_of = |index: usize| requests[index].alignment.max(LOCAL_ALIGNMENT);
        let mut order: Vec<usize> = (0..requests.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(alignment_of(index)));
        let alignment = order.first().map_or(LOCAL_ALIGNMENT, |&index| alignment_of(index));
        let mut end = LEFT_REDZONE;
        let slot = |index: usize| {
            let offset = end.next_multiple_of(alignment_of(index));
            end = offset + get_slot_size(requests[index].size);
            (index, offset)
        };
        let slots = order.into_iter().map(slot).collect();
        FrameLayout { slots, size: end.next_multiple_of(32), alignment }
    }
}

/// A run of memory, in whole granules, whose shadow is written at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShadowRun {
    /// An addressable object of this size, and the rest of its last granule.
    Object(u64),
    /// This many bytes, all with one shortfall.
    Filled(u64, u8),
}

impl ShadowRun {
    pub fn poisoned(size: u64, poison: Poison) -> ShadowRun {
        ShadowRun::Filled(size, poison as u8)
    }

    pub fn granule_count(self, geometry: Geometry) -> u64 {
        let (ShadowRun::Object(size) | ShadowRun::Filled(size, _)) = self;
        size.div_ceil(geometry.granule)
    }

    /// The low byte of each cell.
    pub fn shortfalls(self, geometry: Geometry) -> impl Iterator<Item = u8> {
        (0..self.granule_count(geometry)).map(move |granule| match self {
            ShadowRun::Object(size) => encode_extent(size - granule * geometry.granule),
            ShadowRun::Filled(_, shortfall) => shortfall,
        })
    }
}

/// Covers `length` bytes with few stores of up to 16, which may overlap: each an offset and a width.
pub fn split_into_stores(length: u64) -> impl Iterator<Item = (u64, u64)> {
    let width = 1 << length.clamp(1, 16).ilog2();
    (0..length).step_by(width as usize).map(move |offset| (offset.min(length - width), width))
}

/// The redzones before and after a global.
pub fn get_global_redzones(size: u64, alignment: u64) -> (u64, u64) {
    const MAX_REDZONE: u64 = 1 << 18;
    let least = if size <= GLOBAL_ALIGNMENT / 2 {
        0
    } else {
        (size / 4).clamp(GLOBAL_ALIGNMENT, MAX_REDZONE)
    };
    let end = (size + least).next_multiple_of(GLOBAL_ALIGNMENT);
    (alignment.max(GLOBAL_ALIGNMENT), end - size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locals_are_aligned_and_separated_by_redzones() {
        let sizes = [1, 4, 5, 16, 17, 128, 129, 5000];
        let requests: Vec<SlotRequest> = sizes
            .into_iter()
            .zip([1, 64, 8, 256].into_iter().cycle())
            .map(|(size, alignment)| SlotRequest { size, alignment })
            .collect();
        let layout = FrameLayout::new(&requests);
        let mut free = LEFT_REDZONE;
        for &(index, offset) in &layout.slots {
            assert!(offset >= free);
            assert_eq!(offset % requests[index].alignment.max(LOCAL_ALIGNMENT), 0);
            free = offset + requests[index].size + 12;
        }
        assert!(layout.size >= free);
        assert_eq!((layout.slots.len(), layout.alignment), (sizes.len(), 256));
    }

    #[test]
    fn shortfall_increases_toward_object_end() {
        let cells: Vec<u8> = ShadowRun::Object(141).shortfalls(Geometry::TAGGED).collect();
        assert_eq!(cells, [0, 3, 19, 35, 51, 67, 83, 99, 115]);
    }

    #[test]
    fn stores_cover_exactly_the_range() {
        for length in 0..100 {
            let mut written = vec![false; length as usize];
            for (offset, width) in split_into_stores(length) {
                written[offset as usize..(offset + width) as usize].fill(true);
            }
            assert!(!written.contains(&false), "{length}");
        }
    }

    #[test]
    fn globals_have_a_redzone_on_each_side() {
        for size in [1, 16, 17, 32, 1000, 1 << 30] {
            let (left, right) = get_global_redzones(size, 64);
            assert!(left == 64 && right >= 16 && (size + right) % GLOBAL_ALIGNMENT == 0);
        }
    }
}
