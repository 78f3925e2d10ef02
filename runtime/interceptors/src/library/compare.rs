//! Comparing. A string is read only as far as its first difference from the other.

use prustsan_platform::arch::scan::{self, StopCondition};

use crate::library::fuzzer;
use crate::library::prelude::*;

const NO_LIMIT: usize = usize::MAX;

#[inline(always)]
unsafe fn find_stop_index<T>(
    left: *const T,
    right: *const T,
    limit: usize,
    until: StopCondition,
) -> usize {
    scan::find_stop_index(strip_tag(left).cast(), strip_tag(right).cast(), limit, until)
}

/// Reads two strings for a comparison that stopped at `index`.
#[inline(always)]
unsafe fn check_both_strings<C: Character>(
    site: Site,
    sides: [*const C; 2],
    index: usize,
    limit: usize,
) {
    if prustsan_options::options().strict_string_checks {
        for side in sides {
            reads_text_within(site, side, limit);
        }
    } else {
        check_read(site, sides[0], count_with_terminator(index, limit));
        check_read(site, sides[1], count_with_terminator(index, limit));
    }
}

#[inline(always)]
unsafe fn compare_text(site: Site, left: Chars, right: Chars, limit: usize) -> c_int {
    let index = find_stop_index(left, right, limit, StopCondition::DifferenceOrEnd);
    check_both_strings(site, [left, right], index, limit);
    let byte = |side: Chars| *strip_tag(side).add(index) as u8;
    // Only the sign is defined. Clang's sanitizers give -1 or 1, and some tests expect that.
    if index == limit { 0 } else { byte(left).cmp(&byte(right)) as c_int }
}

#[inline(always)]
unsafe fn compare_bytes(site: Site, left: Bytes, right: Bytes, size: usize) -> c_int {
    let read = match prustsan_options::options().strict_memcmp {
        true => size,
        false => count_with_terminator(
            find_stop_index(left, right, size, StopCondition::Difference),
            size,
        ),
    };
    check_read(site, left, read);
    check_read(site, right, read);
    let result = libc::memcmp(strip_tag(left), strip_tag(right), size);
    fuzzer::memcmp(site, left, right, size, result);
    result
}

/// Beyond ASCII, the locale says which bytes are the same letter.
unsafe fn check_case_insensitive(site: Site, left: Chars, right: Chars, limit: usize) {
    let mut index = 0;
    loop {
        index += find_stop_index(
            left.add(index),
            right.add(index),
            limit - index,
            StopCondition::DifferentLetterOrEnd,
        );
        let byte = |side: Chars| c_int::from(*side.add(index) as u8);
        let is_same_letter = || libc::tolower(byte(left)) == libc::tolower(byte(right));
        if index == limit || (byte(left) | byte(right)) < 0x80 || !is_same_letter() {
            return check_both_strings(site, [left, right], index, limit);
        }
        index += 1;
    }
}

/// Wide strings that compared unequal differ in some byte before either ends.
unsafe fn check_wide_comparison(
    site: Site,
    [left, right]: [WideChars; 2],
    limit: usize,
    result: c_int,
) {
    let index = match result {
        0 if limit == NO_LIMIT => wchar_t::length(left),
        0 => wchar_t::length_within(left, limit),
        _ => {
            find_stop_index(left, right, NO_LIMIT, StopCondition::Difference) / size_of::<wchar_t>()
        }
    };
    check_both_strings(site, [left, right], index, limit);
}

unsafe fn check_wide_case_insensitive(site: Site, [left, right]: [WideChars; 2], limit: usize) {
    unsafe extern "C" {
        safe fn towlower(character: wchar_t) -> wchar_t;
    }
    let stops = |&index: &usize| {
        let (left, right) = (*left.add(index), *right.add(index));
        left == 0 || (left != right && towlower(left) != towlower(right))
    };
    check_both_strings(site, [left, right], (0..limit).find(stops).unwrap_or(limit), limit);
}

intercept! {
    fn memcmp(site; left: Bytes, right: Bytes, size: usize) -> c_int {
        compare_bytes(site, left, right, size)
    }

    fn bcmp(site; left: Bytes, right: Bytes, size: usize) -> c_int {
        compare_bytes(site, left, right, size)
    }

    fn __memcmpeq(site; left: Bytes, right: Bytes, size: usize) -> c_int {
        compare_bytes(site, left, right, size)
    }

    fn strcmp(site; left: Chars, right: Chars) -> c_int {
        let result = compare_text(site, left, right, NO_LIMIT);
        fuzzer::strcmp(site, left, right, result);
        result
    }

    fn strncmp(site; left: Chars, right: Chars, limit: usize) -> c_int {
        let result = compare_text(site, left, right, limit);
        fuzzer::strncmp(site, left, right, limit, result);
        result
    }

    fn strcasecmp(site; left: Chars, right: Chars) -> c_int {
        check_case_insensitive(site, left, right, NO_LIMIT);
        let result = real(strip_tag(left), strip_tag(right));
        fuzzer::strcasecmp(site, left, right, result);
        result
    }

    fn strncasecmp(site; left: Chars, right: Chars, limit: usize) -> c_int {
        check_case_insensitive(site, left, right, limit);
        let result = real(strip_tag(left), strip_tag(right), limit);
        fuzzer::strncasecmp(site, left, right, limit, result);
        result
    }
}

describe! {
    strcasecmp_l(left: Chars, right: Chars, locale: usize) -> c_int {
        before: check_case_insensitive(left, right, NO_LIMIT)
    };
    strncasecmp_l(left: Chars, right: Chars, limit: usize, locale: usize) -> c_int {
        before: check_case_insensitive(left, right, limit)
    };
    strcoll | strverscmp(left: Text, right: Text) -> c_int;
    strcoll_l(left: Text, right: Text, locale: usize) -> c_int;
    wcscoll(left: WideText, right: WideText) -> c_int;
    wcscoll_l(left: WideText, right: WideText, locale: usize) -> c_int;
    wcscmp(left: WideChars, right: WideChars) -> c_int {
        after(result): check_wide_comparison([left, right], NO_LIMIT, result)
    };
    wcsncmp(left: WideChars, right: WideChars, limit: usize) -> c_int {
        after(result): check_wide_comparison([left, right], limit, result)
    };
    wcscasecmp(left: WideChars, right: WideChars) -> c_int {
        before: check_wide_case_insensitive([left, right], NO_LIMIT)
    };
    wcsncasecmp(left: WideChars, right: WideChars, limit: usize) -> c_int {
        before: check_wide_case_insensitive([left, right], limit)
    };
    wmemcmp(left: WideChars, right: WideChars, count: usize) -> c_int {
        before: reads(left, count), reads(right, count)
    };
}
