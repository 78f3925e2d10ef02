//! Chooses a block's tag.
//!
//! Tags fall in three zones: two for small blocks and one for large. A span's slots all use one
//! zone, and the next span in the same memory uses the other. Neighboring slots have tags of
//! opposite parity, and a slot never has the same tag twice in a row. So a block always differs
//! from its neighbors and from the previous block at its address. Otherwise tags are random.

use core::ops::Range;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_allocator::UNIT;

/// How many tags a small zone has of each parity.
const TAGS_PER_PARITY: u8 = 48;
const SMALL_ZONES: [u8; 2] = [2, 2 + 2 * TAGS_PER_PARITY];
const FIRST_LARGE_TAG: u8 = 2 + 4 * TAGS_PER_PARITY;

/// A sequence of random numbers. Zero bytes are one that has not been seeded.
#[derive(Clone, Copy)]
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64, thread: u32) -> Random {
        Random((seed ^ u64::from(thread) << 32).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    #[inline(always)]
    pub fn is_seeded(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    fn next_below(&mut self, limit: u8) -> u8 {
        self.0 = self.0.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        (((self.0 >> 32) * u64::from(limit)) >> 32) as u8
    }
}

/// For each unit of the heap, the first tag of its zone or the tag of its large block.
pub struct UnitTags<const COUNT: usize>([AtomicU8; COUNT]);

impl<const COUNT: usize> UnitTags<COUNT> {
    pub const fn new() -> Self {
        UnitTags([const { AtomicU8::new(0) }; COUNT])
    }

    /// The units that hold these offsets in the heap.
    fn get_units(&self, offsets: Range<usize>) -> &[AtomicU8] {
        &self.0[offsets.start / UNIT..offsets.end.div_ceil(UNIT).min(COUNT)]
    }

    /// Gives a new span the zone that fewer of its units last had.
    pub fn assign_zone(&self, offsets: Range<usize>) {
        let units = self.get_units(offsets);
        let count_uses =
            |zone: &u8| units.iter().filter(|unit| unit.load(Relaxed) == *zone).count();
        let zone = SMALL_ZONES.into_iter().min_by_key(count_uses).unwrap_or_default();
        units.iter().for_each(|unit| unit.store(zone, Relaxed));
    }

    /// The tag for the slot at this offset, whose last tag was `last` or is 0.
    #[inline(always)]
    pub fn choose_small_tag(
        &self,
        random: &mut Random,
        offset: usize,
        slot_size: usize,
        last: u8,
    ) -> u8 {
        let zone = self.0[offset / UNIT % COUNT].load(Relaxed);
        // The program may have given the slot a tag of its own.
        if last.wrapping_sub(zone) >= 2 * TAGS_PER_PARITY {
            let parity = (offset / 16) as u32 / (slot_size / 16) as u32 % 2;
            return zone + 2 * random.next_below(TAGS_PER_PARITY) + parity as u8;
        }
        let index = last - zone + 2 * (1 + random.next_below(TAGS_PER_PARITY - 1));
        zone + if index >= 2 * TAGS_PER_PARITY { index - 2 * TAGS_PER_PARITY } else { index }
    }

    /// The tag for a large block at these offsets.
    pub fn choose_large_tag(&self, random: &mut Random, offsets: Range<usize>) -> u8 {
        let to_bit = |tag: u8| tag.checked_sub(FIRST_LARGE_TAG).map_or(0, |index| 1u64 << index);
        let get_tag_set = |offsets| {
            self.get_units(offsets).iter().fold(0, |all, unit| all | to_bit(unit.load(Relaxed)))
        };
        let all = (FIRST_LARGE_TAG..=u8::MAX).fold(0, |all, tag| all | to_bit(tag));
        let neighbors = get_tag_set(offsets.start.saturating_sub(UNIT)..offsets.start + 1)
            | get_tag_set(offsets.end - 1..offsets.end + UNIT);
        // The block may overlap more earlier blocks than there are tags.
        let candidates = [neighbors | get_tag_set(offsets.clone()), neighbors]
            .into_iter()
            .map(|excluded| all & !excluded)
            .find(|&candidates| candidates != 0)
            .unwrap_or(all);
        let choice = random.next_below(candidates.count_ones() as u8);
        let tag = (FIRST_LARGE_TAG..=u8::MAX)
            .filter(|&tag| candidates & to_bit(tag) != 0)
            .nth(choice.into())
            .unwrap_or(FIRST_LARGE_TAG);
        self.get_units(offsets).iter().for_each(|unit| unit.store(tag, Relaxed));
        tag
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_tag_differs_from_neighbors_and_predecessor() {
        let (units, mut random) = (UnitTags::<4>::new(), Random::new(0, 0));
        let mut last_span = Vec::new();
        for size in [32, 48, 1152] {
            units.assign_zone(0..4 * UNIT);
            let mut tags = [0; 50];
            let mut used = Vec::new();
            for slot in (0..50).cycle().take(5000) {
                let tag = units.choose_small_tag(&mut random, 80 + slot * size, size, tags[slot]);
                assert!(tag > 0 && tag < FIRST_LARGE_TAG && !last_span.contains(&tag));
                assert!(!tags[slot.saturating_sub(1)..(slot + 2).min(50)].contains(&tag));
                tags[slot] = tag;
                used.push(tag);
            }
            last_span = used;
        }
    }

    #[test]
    fn large_tag_differs_from_overlapped_and_adjacent_blocks() {
        let (units, mut random) = (UnitTags::<16>::new(), Random::new(0, 0));
        for _ in 0..1000 {
            let old = [0, 4, 8, 12]
                .map(|unit| units.choose_large_tag(&mut random, unit * UNIT..(unit + 4) * UNIT));
            assert!(old.windows(2).all(|pair| pair[0] != pair[1]));
            assert!(!old.contains(&units.choose_large_tag(&mut random, 4 * UNIT..12 * UNIT)));
        }
    }
}
