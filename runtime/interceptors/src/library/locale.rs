//! Locales and character sets.

use libc::mbstate_t;

use crate::library::prelude::*;

/// A whole-string conversion made `count` characters, and reached the end unless it filled `capacity`.
unsafe fn check_conversion<From: Character, To>(
    site: Site,
    (to, capacity): (*const To, usize),
    from: *const From,
    count: Count,
) {
    if !to.is_null() && count.to_count() < capacity {
        reads_text(site, from);
    }
    writes(site, to, count_with_terminator(count.to_count(), capacity));
}

/// With no destination, a conversion needs a whole string, even if a bad character then stops it.
unsafe fn check_measured_text<From: Character, To>(
    site: Site,
    to: *const To,
    from: *const From,
    limit: usize,
) {
    if to.is_null() {
        reads_text_within(site, from, limit);
    }
}

/// `wcstombs` also stops short of `capacity` when the next character would not fit whole.
unsafe fn check_narrowing(
    site: Site,
    (to, capacity): (Chars, usize),
    from: WideChars,
    count: Count,
) {
    const LONGEST_CHARACTER: usize = 6;
    if to.is_null() || capacity - count.to_count() >= LONGEST_CHARACTER {
        check_conversion(site, (to, capacity), from, count);
    } else {
        writes(site, to, count_with_terminator(count.to_count(), capacity));
    }
}

/// A restartable conversion went from `start` to `*rest`, which is null if it reached the end.
unsafe fn check_restartable_conversion<From: Character, To>(
    site: Site,
    to: *const To,
    (start, rest): (*const From, In<*const From>),
    limit: usize,
    count: Count,
) {
    if to.is_null() {
        return;
    }
    let end = *rest.0;
    if end.is_null() {
        reads_text_within(site, start, limit);
    } else {
        reads(site, start, count_between(start, end));
    }
    writes(site, rest.0, 1);
    writes(site, to, count.to_count() + usize::from(end.is_null()));
}

/// `iconv` moved a cursor on from `start`, even if it then failed.
unsafe fn check_cursor_advance(
    site: Site,
    start: Chars,
    cursor: Set<Chars>,
    effect: fn(Site, Chars, usize),
) {
    effect(site, start, count_between(start, read_or_default(cursor.0)));
}

type State = Set<mbstate_t>;

describe! {
    setlocale(category: c_int, name: Text) -> Chars;
    newlocale | __newlocale(categories: c_int, name: Text, base: Bytes) -> Bytes;
    freelocale | __freelocale(locale: Bytes) -> ();
    textdomain(domain: Text) -> Chars;
    bindtextdomain(domain: Text, directory: Text) -> Chars;
    dcgettext(domain: Text, message: Text, category: c_int) -> Chars;

    wcrtomb(to: Chars, character: wchar_t, state: State) -> Count {
        after(count): writes(to, count)
    };
    __wcrtomb_chk(to: Chars, character: wchar_t, state: State, object_size: usize) -> Count {
        after(count): writes(to, count)
    };
    wctomb(to: Chars, character: wchar_t) -> Status { after(count): writes(to, count) };
    __wctomb_chk(to: Chars, character: wchar_t, object_size: usize) -> Status {
        after(count): writes(to, count)
    };

    iconv_open(to: Text, from: Text) -> Bytes;
    iconv_close(converter: Bytes) -> Status;
    iconv(
        converter: Bytes, from: Set<Chars>, left: Set<usize>, to: Set<Chars>, capacity: Set<usize>
    ) -> isize {
        let input = read_or_default(from.0);
        let output = read_or_default(to.0);
        after: check_cursor_advance(input, from, reads), check_cursor_advance(output, to, writes)
    };
}

/// The conversions of strings in one direction, each with its fortified form.
macro_rules! conversions {
    ($from:ty => $to:ty, $effect:ident: $whole:ident $whole_chk:ident,
        $resumed:ident $resumed_chk:ident, $limited:ident $limited_chk:ident
    ) => {
        conversions!(@with [] $from, $to, $effect, $whole $resumed $limited);
        conversions!(@with [object_size] $from, $to, $effect, $whole_chk $resumed_chk $limited_chk);
    };
    (@with [$($object_size:ident)?] $from:ty, $to:ty, $effect:ident,
        $whole:ident $resumed:ident $limited:ident
    ) => {
        describe! {
            $whole(to: $to, from: $from, capacity: usize, $($object_size: usize)?) -> Count {
                before: check_measured_text(to, from, usize::MAX) $(, check_fortified_size(to, capacity, $object_size))?;
                after(count): $effect((to, capacity), from, count)
            };
            $resumed(
                to: $to, rest: In<$from>, capacity: usize, state: State, $($object_size: usize)?
            ) -> Count {
                let start = *rest.0;
                before: check_measured_text(to, *rest.0, usize::MAX) $(, check_fortified_size(to, capacity, $object_size))?;
                after(count): check_restartable_conversion(to, (start, rest), usize::MAX, count)
            };
            $limited(
                to: $to, rest: In<$from>, limit: usize, capacity: usize, state: State,
                $($object_size: usize)?
            ) -> Count {
                let start = *rest.0;
                before: check_measured_text(to, *rest.0, limit) $(, check_fortified_size(to, capacity, $object_size))?;
                after(count): check_restartable_conversion(to, (start, rest), limit, count)
            };
        }
    };
}

conversions!(Chars => WideChars, check_conversion: mbstowcs __mbstowcs_chk,
    mbsrtowcs __mbsrtowcs_chk, mbsnrtowcs __mbsnrtowcs_chk);
conversions!(WideChars => Chars, check_narrowing: wcstombs __wcstombs_chk,
    wcsrtombs __wcsrtombs_chk, wcsnrtombs __wcsnrtombs_chk);
