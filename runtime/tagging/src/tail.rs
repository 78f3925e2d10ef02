//! The unused bytes of a block's last granule. They hold a canary, so that a free detects that
//! unchecked code wrote past the end.

use core::ops::Range;

const GRANULE: usize = size_of::<u128>();
/// No byte is zero, all ones or ASCII.
const PATTERN: u128 = 0x9d_c3_e7_8b_d5_a9_f1_97_cb_b3_ed_85_d9_a7_fb_93;

/// The block's last granule and a mask of its unused bytes, if it has any.
#[inline(always)]
fn get_tail(block: Range<usize>) -> Option<(*mut u128, u128)> {
    let used = block.end % GRANULE;
    (used != 0).then(|| ((block.end - used) as *mut u128, u128::MAX << (8 * used)))
}

/// # Safety
/// These are the addresses of a live block, which no other thread uses.
#[inline(always)]
pub unsafe fn write_canary(block: Range<usize>) {
    if let Some((granule, mask)) = get_tail(block) {
        // SAFETY: the slot includes all of the last granule.
        unsafe { *granule = *granule & !mask | PATTERN & mask };
    }
}

/// # Safety
/// As for [`write_canary`].
#[inline(always)]
pub unsafe fn is_intact(block: Range<usize>) -> bool {
    // SAFETY: as in `write_canary`.
    get_tail(block).is_none_or(|(granule, mask)| (unsafe { *granule } ^ PATTERN) & mask == 0)
}
