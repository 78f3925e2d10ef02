//! The `printf` and `scanf` families.

use core::slice;

use prustsan_platform::arch::variadic::VaList;

use crate::library::format::print::{self, ArgumentUse};
use crate::library::format::scan::Dialect::{self, Gnu, Iso};
use crate::library::format::scan::{self, Stored};
use crate::library::prelude::*;

/// A narrow format's precision counts bytes of output, so `%.3ls` may stop short of three
/// characters. This takes the fewest that any locale would: those that fill it in UTF-8.
unsafe fn count_wide_characters(text: WideChars, precision: usize) -> usize {
    let (mut count, mut filled) = (0, 0);
    while filled < precision && !text.is_null() {
        count += 1;
        match *text.add(count - 1) {
            0 => break,
            character => {
                filled += char::from_u32(character as u32).map_or(precision, char::len_utf8)
            }
        }
    }
    count
}

#[inline(never)]
unsafe fn check_printf<C: Character>(site: Site, format: *const C, arguments: VaList) {
    if format.is_null() {
        return;
    }
    let format = slice::from_raw_parts(strip_tag(format), reads_text(site, format));
    print::walk(format, arguments, |address, how| {
        let (text, wide) = (address as Chars, address as WideChars);
        match how {
            ArgumentUse::Text(None) => _ = reads_text(site, text),
            ArgumentUse::Text(Some(limit)) => _ = reads_text_within(site, text, limit),
            ArgumentUse::WideText(None) => _ = reads_text(site, wide),
            ArgumentUse::WideText(Some(limit)) if size_of::<C>() == 1 => {
                reads(site, wide, count_wide_characters(wide, limit));
            }
            ArgumentUse::WideText(Some(limit)) => _ = reads_text_within(site, wide, limit),
            ArgumentUse::Count(size) => writes(site, text, size),
        }
    });
}

/// Wrote `length` characters and a terminator, or as many as fit in `capacity`.
#[inline(always)]
fn check_formatted_output<C>(site: Site, to: *const C, capacity: usize, length: Status) {
    writes(site, to, count_with_terminator(length.to_count(), capacity));
}

/// `swprintf` fails when its output is cut short, having filled all but the last element.
unsafe fn check_wide_output(site: Site, to: WideChars, capacity: usize, length: c_int) {
    match length {
        0.. => check_formatted_output(site, to, capacity, Status(length)),
        _ => writes_text_within(site, to, capacity.saturating_sub(1)),
    }
}

describe_variadic! {
    printf / vprintf(format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __printf_chk / __vprintf_chk(level: c_int, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    fprintf / vfprintf(stream: Stream, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __fprintf_chk / __vfprintf_chk(stream: Stream, level: c_int, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    dprintf / vdprintf(file: Sink, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __dprintf_chk / __vdprintf_chk(file: Sink, level: c_int, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    sprintf / vsprintf(to: Chars, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest);
        after(length): check_formatted_output(to, usize::MAX, length)
    };
    __sprintf_chk / __vsprintf_chk(
        to: Chars, level: c_int, object_size: usize, format: Chars, ..rest
    ) -> Status {
        let limit = object_size;
        let object_size = usize::MAX;
        before: check_printf(format, rest);
        after(length): check_formatted_output(to, usize::MAX, length),
            abort_on_fortify_failure(length.to_count() + 1, limit)
    };
    snprintf / vsnprintf(to: Chars, capacity: usize, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest);
        after(length): check_formatted_output(to, capacity, length)
    };
    __snprintf_chk / __vsnprintf_chk(
        to: Chars, capacity: usize, level: c_int, object_size: usize, format: Chars, ..rest
    ) -> Status {
        before: check_fortified_size(to, capacity, object_size), check_printf(format, rest);
        after(length): check_formatted_output(to, capacity, length)
    };
    asprintf / vasprintf(to: Set<Chars>, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __asprintf_chk / __vasprintf_chk(
        to: Set<Chars>, level: c_int, format: Chars, ..rest
    ) -> Status {
        before: check_printf(format, rest)
    };
    obstack_printf / obstack_vprintf(to: Bytes, format: Chars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __obstack_printf_chk / __obstack_vprintf_chk(
        to: Bytes, level: c_int, format: Chars, ..rest
    ) -> Status {
        before: check_printf(format, rest)
    };
    syslog / vsyslog(priority: c_int, format: Chars, ..rest) -> () {
        before: check_printf(format, rest)
    };
    __syslog_chk / __vsyslog_chk(priority: c_int, level: c_int, format: Chars, ..rest) -> () {
        before: check_printf(format, rest)
    };

    wprintf / vwprintf(format: WideChars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __wprintf_chk / __vwprintf_chk(level: c_int, format: WideChars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    fwprintf / vfwprintf(stream: Stream, format: WideChars, ..rest) -> Status {
        before: check_printf(format, rest)
    };
    __fwprintf_chk / __vfwprintf_chk(
        stream: Stream, level: c_int, format: WideChars, ..rest
    ) -> Status {
        before: check_printf(format, rest)
    };
    swprintf / vswprintf(to: WideChars, capacity: usize, format: WideChars, ..rest) -> c_int {
        before: check_printf(format, rest); after(length): check_wide_output(to, capacity, length)
    };
    __swprintf_chk / __vswprintf_chk(
        to: WideChars, capacity: usize, level: c_int, object_size: usize, format: WideChars, ..rest
    ) -> c_int {
        before: check_fortified_size(to, capacity, object_size), check_printf(format, rest);
        after(length): check_wide_output(to, capacity, length)
    };
}

#[inline(never)]
unsafe fn check_scanf<C: Character>(
    site: Site,
    dialect: Dialect,
    format: *const C,
    arguments: VaList,
    assigned: Status,
) {
    let format = slice::from_raw_parts(strip_tag(format), C::length(format));
    scan::walk(format, dialect, assigned.to_count(), arguments, |address, stored| match stored {
        Stored::Bytes(size) => writes(site, address as Bytes, size),
        Stored::Text => writes_text(site, address as Chars),
        Stored::WideText => writes_text(site, address as WideChars),
    });
}

/// One family of six: from standard input, a stream and a string, each with and without a list.
macro_rules! intercept_scanf {
    ($(
        $dialect:ident $text:ident: $scanf:ident / $vscanf:ident, $fscanf:ident / $vfscanf:ident,
        $sscanf:ident / $vsscanf:ident;
    )*) => {$(
        describe_variadic! {
            $scanf / $vscanf(format: $text, ..rest) -> Status {
                after(assigned): check_scanf($dialect, format.0, rest, assigned)
            };
            $fscanf / $vfscanf(stream: Input, format: $text, ..rest) -> Status {
                after(assigned): check_scanf($dialect, format.0, rest, assigned)
            };
            $sscanf / $vsscanf(input: $text, format: $text, ..rest) -> Status {
                after(assigned): check_scanf($dialect, format.0, rest, assigned)
            };
        }
    )*};
}

intercept_scanf! {
    Gnu Text: scanf / vscanf, fscanf / vfscanf, sscanf / vsscanf;
    Iso Text: __isoc99_scanf / __isoc99_vscanf, __isoc99_fscanf / __isoc99_vfscanf,
        __isoc99_sscanf / __isoc99_vsscanf;
    Iso Text: __isoc23_scanf / __isoc23_vscanf, __isoc23_fscanf / __isoc23_vfscanf,
        __isoc23_sscanf / __isoc23_vsscanf;
    Gnu WideText: wscanf / vwscanf, fwscanf / vfwscanf, swscanf / vswscanf;
    Iso WideText: __isoc99_wscanf / __isoc99_vwscanf, __isoc99_fwscanf / __isoc99_vfwscanf,
        __isoc99_swscanf / __isoc99_vswscanf;
    Iso WideText: __isoc23_wscanf / __isoc23_vwscanf, __isoc23_fwscanf / __isoc23_vfwscanf,
        __isoc23_swscanf / __isoc23_vswscanf;
}
