//! Finds the index at which a comparison stops, which libc's functions do not return.

use core::arch::x86_64::*;

use crate::arch::PAGE;

const LANES: usize = size_of::<__m128i>();

/// What ends a comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopCondition {
    Difference,
    DifferenceOrEnd,
    /// As `DifferenceOrEnd`, but the two cases of an ASCII letter are the same.
    DifferentLetterOrEnd,
}

impl StopCondition {
    #[inline(always)]
    fn stops_at(self, left: u8, right: u8) -> bool {
        match self {
            StopCondition::Difference => left != right,
            StopCondition::DifferenceOrEnd => left != right || left == 0,
            StopCondition::DifferentLetterOrEnd => !left.eq_ignore_ascii_case(&right) || left == 0,
        }
    }

    /// A bit for each lane at which `stops_at` holds.
    #[inline(always)]
    unsafe fn stops_in(self, left: __m128i, right: __m128i) -> u32 {
        unsafe {
            let same = match self {
                StopCondition::DifferentLetterOrEnd => {
                    _mm_cmpeq_epi8(lower_case(left), lower_case(right))
                }
                _ => _mm_cmpeq_epi8(left, right),
            };
            let continues =
                if self == StopCondition::Difference { same } else { _mm_min_epu8(same, left) };
            _mm_movemask_epi8(_mm_cmpeq_epi8(continues, _mm_setzero_si128())) as u32
        }
    }
}

#[inline(always)]
unsafe fn lower_case(bytes: __m128i) -> __m128i {
    unsafe {
        let from_a = _mm_cmpgt_epi8(bytes, _mm_set1_epi8(b'A' as i8 - 1));
        let to_z = _mm_cmplt_epi8(bytes, _mm_set1_epi8(b'Z' as i8 + 1));
        _mm_or_si128(bytes, _mm_and_si128(_mm_and_si128(from_a, to_z), _mm_set1_epi8(0x20)))
    }
}

/// Assembly, since the load may run past the end of an object, though never of its page.
#[inline(always)]
unsafe fn load(from: *const u8) -> __m128i {
    unsafe {
        let bytes;
        core::arch::asm!("movdqu {}, [{}]", out(xmm_reg) bytes, in(reg) from,
        options(pure, readonly, nostack, preserves_flags));
        bytes
    }
}

/// The index at which a comparison stops, or `limit` if it gets that far.
///
/// # Safety
/// Both sides are readable up to and including that index, short of `limit`.
#[inline(always)]
pub unsafe fn find_stop_index(
    left: *const u8,
    right: *const u8,
    limit: usize,
    until: StopCondition,
) -> usize {
    unsafe {
        let mut index = 0;
        while index < limit {
            let (left, right) = (left.wrapping_add(index), right.wrapping_add(index));
            if (left.addr() % PAGE).max(right.addr() % PAGE) <= PAGE - LANES {
                let stops = until.stops_in(load(left), load(right));
                if stops != 0 {
                    return limit.min(index + stops.trailing_zeros() as usize);
                }
                index += LANES;
            } else if until.stops_at(*left, *right) {
                return index;
            } else {
                index += 1;
            }
        }
        limit
    }
}
