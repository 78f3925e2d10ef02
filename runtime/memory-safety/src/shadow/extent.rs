//! The lookup that instrumented code makes before a loop whose indexes it cannot predict.

use prustsan_abi::shadow::MAX_EXTENT;
use prustsan_platform::TaggedPointer;

use super::{Shadow, shadow};

/// The bytes whose cells one step of the scan reads.
const STEP: usize = 512;
/// Limits a scan of memory that has no redzone, such as a mapping.
const MAX_LENGTH: usize = 1 << 30;

#[unsafe(no_mangle)]
extern "C" fn __prustsan_find_extent(pointer: TaggedPointer, max_length: usize) -> usize {
    shadow().find_extent(pointer, max_length.min(MAX_LENGTH))
}

impl Shadow {
    /// How many consecutive bytes from `pointer` are addressable under its tag, or zero if that is more
    /// than about `max_length`.
    #[inline(always)]
    pub(super) fn find_extent(self, pointer: TaggedPointer, max_length: usize) -> usize {
        let (address, tag) = (self.untag(pointer), self.get_tag(pointer));
        let end =
            address.saturating_add(max_length).min(self.get_limit(address).saturating_sub(STEP));
        let mut position = address - address % self.granule();
        let mut skip_interior = |step: usize| {
            let interior = self.splat_cell(tag, 0);
            // SAFETY: `end` is at least a step before the limit.
            while position < end
                && unsafe { self.all_cells_equal(position..position + step, interior) }
            {
                position += step;
            }
        };
        skip_interior(STEP);
        skip_interior(64);
        skip_interior(self.granule());
        if position >= end {
            return 0;
        }
        let code = self.read_cell(position) ^ usize::from(tag) << 8;
        (position + (MAX_EXTENT as usize).saturating_sub(code)).saturating_sub(address)
    }
}
