//! Changes what is addressable within an object, at byte granularity.
//!
//! A cell can only make a prefix of its granule addressable. Where a change cannot be encoded
//! exactly, more stays addressable than was requested.

use core::ops::Range;

use prustsan_abi::shadow::{Poison, encode_extent};

use super::{MAX_EXTENT, Shadow};

impl Shadow {
    /// The size of the addressable prefix of the granule of `address`.
    fn get_valid_size(self, address: usize) -> usize {
        self.read_extent(address).min(self.granule())
    }

    pub fn poison(self, bytes: Range<usize>, poison: Poison) {
        // The last granule changes only if nothing addressable follows the range there.
        let last = self.align_down(bytes.end);
        let end = if self.get_valid_size(last) <= bytes.end - last { bytes.end } else { last };
        if bytes.start >= end {
            return;
        }
        let first = self.align_down(bytes.start);
        let kept_size = self.get_valid_size(first).min(bytes.start - first);
        self.fill(first..end, 0, poison as u8);
        if kept_size > 0 {
            self.write_extent_code(first, encode_extent(kept_size as u64));
        }
        self.repair_before(first);
    }

    pub fn unpoison(self, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let (first, last) = (self.align_down(bytes.start), self.align_down(bytes.end));
        if self.get_valid_size(last) < bytes.end - last {
            self.write_extent_code(last, encode_extent((bytes.end - last) as u64));
        }
        if last - first >= 1 << 20 {
            self.clear_untagged(first..last);
        } else {
            self.fill(first..last, 0, 0);
            self.repair_before(last);
        }
        if first < last {
            self.repair_before(first);
        }
    }

    /// Gives `tag` to the granules that overlap `bytes`, which become an object of their own.
    pub fn retag(self, bytes: Range<usize>, tag: u8) {
        let (first, end) =
            (self.align_down(bytes.start), bytes.end.next_multiple_of(self.granule()));
        self.mark_range(first, tag, end - first);
        self.repair_before(first);
    }

    /// Makes the extents of the cells before the granule at `address` consistent with its cell.
    #[inline]
    pub fn repair_before(self, address: usize) {
        let tag = self.read_tag(address.saturating_sub(1));
        let mut extent = if self.read_tag(address) == tag { self.read_extent(address) } else { 0 };
        for granule in (1..=MAX_EXTENT / self.granule())
            .map_while(|distance| address.checked_sub(distance * self.granule()))
        {
            if self.read_extent(granule) < self.granule() || self.read_tag(granule) != tag {
                return;
            }
            extent += self.granule();
            self.write_extent_code(granule, encode_extent(extent as u64));
        }
    }
}
