//! Searching. The text is read only as far as the end of what is found.

use core::ptr::null;

use crate::library::fuzzer;
use crate::library::prelude::*;

/// Reads `text` to the end of the `length` characters at `found`, or all of it if that is null.
#[inline(always)]
unsafe fn check_search<C: Character>(site: Site, text: *const C, found: *const C, length: usize) {
    if found.is_null() {
        reads_text(site, text);
    } else {
        check_prefix(site, text, count_between(text, found) + length);
    }
}

unsafe fn check_substring_search<C: Character>(
    site: Site,
    text: *const C,
    needle: *const C,
    found: *const C,
) {
    check_search(site, text, found, reads_text(site, needle));
}

/// The first `byte` in `text`, or else its terminator.
#[inline(always)]
unsafe fn find_or_end(site: Site, text: Chars, byte: c_int) -> Chars {
    let start = strip_tag(text);
    let index = count_between(start, libc::strchrnul(start, byte));
    check_prefix(site, text, index + 1);
    text.add(index)
}

#[inline(always)]
unsafe fn find(site: Site, text: Chars, byte: c_int) -> Chars {
    let found = find_or_end(site, text, byte);
    if *strip_tag(found) == byte as c_char { found } else { null() }
}

/// Runs `search` on `data` without its tag, and restores the tag in the result.
#[inline(always)]
fn search_untagged<T>(data: *const T, search: impl FnOnce(*const T) -> *const T) -> *const T {
    let start = strip_tag(data);
    let found = search(start);
    if found.is_null() { found } else { data.wrapping_add(count_between(start, found)) }
}

/// Reads up to and including `found`, or all `count` elements if that is null.
#[inline(always)]
fn check_array_search<T>(site: Site, data: *const T, count: usize, found: *const T) -> *const T {
    check_read(site, data, if found.is_null() { count } else { count_between(data, found) + 1 });
    found
}

intercept! {
    fn memchr(site; data: Bytes, byte: c_int, size: usize) -> Bytes {
        check_array_search(site, data, size, search_untagged(data, |data| real(data, byte, size)))
    }

    fn wmemchr(site; data: WideChars, needle: wchar_t, count: usize) -> WideChars {
        check_array_search(site, data, count, real(data, needle, count))
    }

    fn memrchr(site; data: Bytes, byte: c_int, size: usize) -> Bytes {
        check_read(site, data, size);
        search_untagged(data, |data| real(data, byte, size))
    }

    fn memmem(site; data: Bytes, size: usize, needle: Bytes, needle_size: usize) -> Bytes {
        reads(site, data, size);
        reads(site, needle, needle_size);
        let found = search_untagged(data, |data| real(data, size, needle, needle_size));
        fuzzer::memmem(site, data, size, needle, needle_size, found);
        found
    }

    fn strchr(site; text: Chars, byte: c_int) -> Chars {
        find(site, text, byte)
    }

    fn index(site; text: Chars, byte: c_int) -> Chars {
        find(site, text, byte)
    }

    fn strchrnul(site; text: Chars, byte: c_int) -> Chars {
        find_or_end(site, text, byte)
    }

    fn strrchr(site; text: Chars, byte: c_int) -> Chars {
        reads_text(site, text);
        search_untagged(text, |text| real(text, byte))
    }

    fn strstr(site; text: Chars, needle: Chars) -> Chars {
        let found = search_untagged(text, |text| real(text, needle));
        check_substring_search(site, text, needle, found);
        fuzzer::strstr(site, text, needle, found);
        found
    }

    fn strcasestr(site; text: Chars, needle: Chars) -> Chars {
        let found = search_untagged(text, |text| real(text, needle));
        check_substring_search(site, text, needle, found);
        fuzzer::strcasestr(site, text, needle, found);
        found
    }
}

describe! {
    rawmemchr(data: Bytes, byte: c_int) -> Bytes {
        after(found): reads(data, count_between(data, found) + 1)
    };
    rindex(text: Text, byte: c_int) -> Chars;
    strspn | strcspn(text: Chars, set: Text) -> usize {
        after(length): check_prefix(text, length + 1)
    };
    strpbrk(text: Chars, set: Text) -> Found<c_char> {
        after(found): check_search(text, found.0, 1)
    };

    wcschr | wcschrnul(text: WideChars, needle: wchar_t) -> Found<wchar_t> {
        after(found): check_search(text, found.0, 1)
    };
    wcsrchr(text: WideText, needle: wchar_t) -> WideChars;
    wcsspn | wcscspn(text: WideChars, set: WideText) -> usize {
        after(length): check_prefix(text, length + 1)
    };
    wcspbrk(text: WideChars, set: WideText) -> Found<wchar_t> {
        after(found): check_search(text, found.0, 1)
    };
    wcsstr(text: WideChars, needle: WideChars) -> Found<wchar_t> {
        after(found): check_substring_search(text, needle, found.0)
    };
}
