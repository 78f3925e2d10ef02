//! Measuring, copying, joining and splitting strings.

use core::ptr::null;
use core::sync::atomic::AtomicPtr;

use prustsan_platform::arch::program_malloc;

use crate::library::copies::{fill_bytes, move_bytes};
use crate::library::prelude::*;

/// `strcpy`'s effects. Returns the length.
#[inline(always)]
unsafe fn check_copy<C: Character>(
    site: Site,
    name: &'static str,
    to: *const C,
    from: *const C,
) -> usize {
    let count = C::length(from) + 1;
    check_read(site, from, count);
    check_write(site, to, count);
    check_overlap(site, name, (to, count), (from, count));
    count - 1
}

/// `strncpy`'s effects: it pads the target to `limit`. Returns how much comes from the source.
#[inline(always)]
unsafe fn check_padded_copy<C: Character>(
    site: Site,
    name: &'static str,
    to: *const C,
    from: *const C,
    limit: usize,
) -> usize {
    let count = count_with_terminator(C::length_within(from, limit), limit);
    check_read(site, from, count);
    check_write(site, to, limit);
    check_overlap(site, name, (to, count), (from, count));
    count
}

/// The effects of `strncat`, and with no limit of `strcat`.
unsafe fn check_append<C: Character>(
    site: Site,
    name: &'static str,
    to: *const C,
    from: *const C,
    limit: Option<usize>,
) {
    let added = match limit {
        Some(limit) => C::length_within(from, limit),
        None => C::length(from),
    };
    let taken = count_with_terminator(added, limit.unwrap_or(usize::MAX));
    let kept = C::length(to);
    check_read(site, from, taken);
    check_read(site, to, kept);
    check_write(site, to.add(kept), added + 1);
    if added != 0 {
        check_overlap(site, name, (to, kept + added + 1), (from, taken));
    }
}

/// libc's own would leave no frame record between `malloc` and the caller.
#[inline(always)]
unsafe fn duplicate<C: Character>(text: *const C, length: usize) -> *const C {
    let copy = program_malloc((length + 1) * size_of::<C>()).cast::<C>();
    if !copy.is_null() {
        move_bytes(copy, text, length);
        *strip_tag(copy).add(length) = C::default();
    }
    copy
}

#[inline(always)]
unsafe fn check_length<C: Character>(site: Site, text: *const C) -> usize {
    let length = C::length(text);
    check_read(site, text, length + 1);
    length
}

intercept! {
    fn strlen(site; text: Chars) -> usize {
        check_length(site, text)
    }

    fn wcslen(site; text: WideChars) -> usize {
        check_length(site, text)
    }

    fn strnlen(site; text: Chars, limit: usize) -> usize {
        let length = real(strip_tag(text), limit);
        check_read(site, text, count_with_terminator(length, limit));
        length
    }

    fn strcpy(site; to: Chars, from: Chars) -> Chars {
        move_bytes(to, from, check_copy(site, "strcpy", to, from) + 1);
        to
    }

    fn stpcpy(site; to: Chars, from: Chars) -> Chars {
        let length = check_copy(site, "stpcpy", to, from);
        move_bytes(to, from, length + 1);
        to.add(length)
    }

    fn strncpy(site; to: Chars, from: Chars, limit: usize) -> Chars {
        let count = check_padded_copy(site, "strncpy", to, from, limit);
        move_bytes(to, from, count);
        fill_bytes(to.wrapping_add(count).cast(), 0, limit - count);
        to
    }

    fn strdup(site; text: Chars) -> Chars {
        duplicate(text, check_length(site, text))
    }

    fn __strdup(site; text: Chars) -> Chars {
        duplicate(text, check_length(site, text))
    }

    fn wcsdup(site; text: WideChars) -> WideChars {
        duplicate(text, check_length(site, text))
    }

    fn strndup(site; text: Chars, limit: usize) -> Chars {
        duplicate(text, reads_text_within(site, text, limit))
    }

    fn __strndup(site; text: Chars, limit: usize) -> Chars {
        duplicate(text, reads_text_within(site, text, limit))
    }
}

/// `strxfrm` writes its terminator only if all of the result fits.
fn check_transformed_text<C>(site: Site, to: *const C, capacity: usize, length: usize) {
    if length < capacity {
        writes(site, to, length + 1);
    }
}

describe! {
    wcsnlen(text: WideChars, limit: usize) -> usize {
        after(length): reads(text, count_with_terminator(length, limit))
    };

    __stpcpy(to: Chars, from: Chars) -> Chars { before: check_copy("stpcpy", to, from) };
    __strcpy_chk(to: Chars, from: Chars, capacity: usize) -> Chars {
        before: check_copy("strcpy", to, from)
    };
    __stpcpy_chk(to: Chars, from: Chars, capacity: usize) -> Chars {
        before: check_copy("stpcpy", to, from)
    };
    wcscpy | wcpcpy(to: WideChars, from: WideChars) -> WideChars {
        before: check_copy("wcscpy", to, from)
    };
    __wcscpy_chk | __wcpcpy_chk(to: WideChars, from: WideChars, capacity: usize) -> WideChars {
        before: check_copy("wcscpy", to, from)
    };

    stpncpy | __stpncpy(to: Chars, from: Chars, limit: usize) -> Chars {
        before: check_padded_copy("stpncpy", to, from, limit)
    };
    __strncpy_chk | __stpncpy_chk(to: Chars, from: Chars, limit: usize, capacity: usize) -> Chars {
        before: check_padded_copy("strncpy", to, from, limit)
    };
    wcsncpy | wcpncpy(to: WideChars, from: WideChars, limit: usize) -> WideChars {
        before: check_padded_copy("wcsncpy", to, from, limit)
    };
    __wcsncpy_chk | __wcpncpy_chk(
        to: WideChars, from: WideChars, limit: usize, capacity: usize
    ) -> WideChars {
        before: check_padded_copy("wcsncpy", to, from, limit)
    };

    strcat(to: Chars, from: Chars) -> Chars { before: check_append("strcat", to, from, None) };
    __strcat_chk(to: Chars, from: Chars, capacity: usize) -> Chars {
        before: check_append("strcat", to, from, None)
    };
    strncat(to: Chars, from: Chars, limit: usize) -> Chars {
        before: check_append("strncat", to, from, Some(limit))
    };
    __strncat_chk(to: Chars, from: Chars, limit: usize, capacity: usize) -> Chars {
        before: check_append("strncat", to, from, Some(limit))
    };
    wcscat(to: WideChars, from: WideChars) -> WideChars {
        before: check_append("wcscat", to, from, None)
    };
    __wcscat_chk(to: WideChars, from: WideChars, capacity: usize) -> WideChars {
        before: check_append("wcscat", to, from, None)
    };
    wcsncat(to: WideChars, from: WideChars, limit: usize) -> WideChars {
        before: check_append("wcsncat", to, from, Some(limit))
    };
    __wcsncat_chk(to: WideChars, from: WideChars, limit: usize, capacity: usize) -> WideChars {
        before: check_append("wcsncat", to, from, Some(limit))
    };

    strxfrm(to: Chars, from: Text, capacity: usize) -> usize {
        after(length): check_transformed_text(to, capacity, length)
    };
    strxfrm_l | __strxfrm_l(to: Chars, from: Text, capacity: usize, locale: usize) -> usize {
        after(length): check_transformed_text(to, capacity, length)
    };
    wcsxfrm(to: WideChars, from: WideText, capacity: usize) -> usize {
        after(length): check_transformed_text(to, capacity, length)
    };
    wcsxfrm_l | __wcsxfrm_l(
        to: WideChars, from: WideText, capacity: usize, locale: usize
    ) -> usize {
        after(length): check_transformed_text(to, capacity, length)
    };
}

/// The effects of a tokenizer that scanned from `start`, found `token` and will go on at `rest`.
/// Either of those two is null if the string ran out.
unsafe fn check_token<C: Character>(site: Site, start: *const C, token: *const C, rest: *const C) {
    if start.is_null() {
        return;
    }
    let last = if token.is_null() { start } else { token };
    let end = last.add(C::length(last));
    reads(site, start, count_between(start, end) + 1);
    if rest > end {
        writes(site, end, 1);
    }
}

/// Runs `next`, which is a call of `strtok_r` or `wcstok`.
unsafe fn tokenize<C: Character>(
    site: Site,
    (text, separators, rest): (*const C, *const C, *mut *const C),
    next: impl FnOnce() -> *const C,
) -> *const C {
    reads_text(site, separators);
    let start = if text.is_null() { *rest } else { text };
    if prustsan_options::options().strict_string_checks {
        reads_text(site, start);
    }
    let token = next();
    check_token(site, start, token, if token.is_null() { null() } else { *rest });
    token
}

intercept! {
    fn strtok(site; text: Chars, separators: Chars) -> Chars {
        // libc does not show where its own `strtok` has got to.
        static REST: AtomicPtr<c_char> = AtomicPtr::new(core::ptr::null_mut());
        let next = || libc::strtok_r(text.cast_mut(), separators, REST.as_ptr()).cast_const();
        tokenize(site, (text, separators, REST.as_ptr().cast()), next)
    }

    fn strtok_r(site; text: Chars, separators: Chars, rest: *mut Chars) -> Chars {
        writes(site, rest, 1);
        tokenize(site, (text, separators, rest), || real(text, separators, rest))
    }

    fn wcstok(site; text: WideChars, separators: WideChars, rest: *mut WideChars) -> WideChars {
        writes(site, rest, 1);
        tokenize(site, (text, separators, rest), || real(text, separators, rest))
    }

    fn strsep(site; rest: *mut Chars, separators: Chars) -> Chars {
        writes(site, rest, 1);
        reads_text(site, separators);
        let token = real(rest, separators);
        check_token(site, token, token, *rest);
        token
    }
}
