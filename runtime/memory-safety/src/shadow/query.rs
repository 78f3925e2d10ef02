//! Tests whether a range is addressable.

use core::ops::Range;

use prustsan_platform::TaggedPointer;

use super::lazy::REGION_SIZE;
use super::{MAX_EXTENT, Shadow};

impl Shadow {
    /// The test that instrumented code makes. True is conclusive, and false is not.
    #[inline(always)]
    pub fn passes_inline_check(self, pointer: TaggedPointer, size: usize) -> bool {
        let (address, tag) = (self.untag(pointer), usize::from(self.get_tag(pointer)));
        // An empty range may start anywhere.
        (1..=MAX_EXTENT).contains(&size)
            && address < super::ADDRESS_LIMIT
            && (self.read_cell(address) ^ tag << 8) + address % self.granule() + size <= MAX_EXTENT
    }

    /// Whether all `size` bytes at `pointer` are addressable. Calls nothing in libc.
    #[inline(always)]
    pub fn is_addressable(self, pointer: TaggedPointer, size: usize) -> bool {
        let (address, tag) = (self.untag(pointer), self.get_tag(pointer));
        let Some(end) = address.checked_add(size).filter(|&end| end <= self.get_limit(address))
        else {
            return false;
        };
        let first = self.align_down(address);
        // Each granule before this one is followed by at least `MAX_EXTENT` bytes of the range.
        let last = end.saturating_sub(MAX_EXTENT - 1).next_multiple_of(self.granule()).max(first);
        // SAFETY: the range ends at or before the limit.
        let is_interior_valid =
            unsafe { self.all_cells_equal(first..last, self.splat_cell(tag, 0)) };
        is_interior_valid
            && (self.read_cell(last) ^ usize::from(tag) << 8) + (end - last) <= MAX_EXTENT
            || self.find_first_invalid(pointer, size).is_none()
    }

    /// # Safety
    /// All of `granules` has cells.
    #[inline(always)]
    pub(super) unsafe fn all_cells_equal(self, granules: Range<usize>, word: u64) -> bool {
        let (start, end) = (self.cell_address(granules.start), self.cell_address(granules.end));
        // SAFETY: no read goes past `end` by a whole word, and those bytes are readable.
        let xor_word = |cells: usize| unsafe { (cells as *const u64).read_unaligned() } ^ word;
        let xor_pair = |cells: usize| xor_word(cells) | xor_word(cells + 8);
        match end - start {
            0 => true,
            length @ 1..8 => xor_word(start) << (64 - 8 * length) == 0,
            8..16 => xor_word(start) | xor_word(end - 8) == 0,
            16..32 => xor_pair(start) | xor_pair(end - 16) == 0,
            32..64 => {
                xor_pair(start) | xor_pair(start + 16) | xor_pair(end - 32) | xor_pair(end - 16)
                    == 0
            }
            _ => {
                let xor_line =
                    |cells: usize| (0..8).fold(0, |all, index| all | xor_word(cells + 8 * index));
                (start..end - 64).step_by(64).all(|cells| xor_line(cells) == 0)
                    && xor_line(end - 64) == 0
            }
        }
    }

    /// The first of the `size` bytes at `pointer` that is not addressable, with the same tag.
    #[inline(never)]
    pub fn find_first_invalid(self, pointer: TaggedPointer, size: usize) -> Option<TaggedPointer> {
        let (start, tag) = (self.untag(pointer), self.get_tag(pointer));
        let (mut address, end) = (start, start.saturating_add(size));
        while address < end.min(self.get_limit(start)) {
            let region = address..address + REGION_SIZE;
            if address.is_multiple_of(REGION_SIZE)
                && region.end <= end
                && self.is_uniform(region, tag)
            {
                address += REGION_SIZE;
                continue;
            }
            // One load, since another thread may be tagging this cell.
            let (granule, cell) = (self.align_down(address), self.read_cell(address));
            if tag != 0
                && cell == 0
                && let Some(next) = self.resolve_lazy_cell(address, tag, size)
            {
                address = next;
                continue;
            }
            let valid_size =
                MAX_EXTENT.saturating_sub(cell ^ usize::from(tag) << 8).min(self.granule());
            if valid_size < self.granule() && granule + valid_size < end {
                return Some(pointer + (address.max(granule + valid_size) - start));
            }
            address = granule + self.granule();
        }
        (address < end).then(|| pointer + (address - start))
    }
}
