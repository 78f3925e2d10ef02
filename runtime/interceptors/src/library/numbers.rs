//! Parsing numbers, arithmetic with more than one result, and random numbers.

use core::ptr::null;
use core::sync::atomic::AtomicI32;

use prustsan_platform::arch::LongDoubles;

use crate::library::prelude::*;

/// Runs a parser, given where it is to store its end. It looks at one character past the number.
#[inline(always)]
unsafe fn parse<C: Character, T>(
    site: Site,
    text: *const C,
    end: *mut *const C,
    parser: impl FnOnce(*mut *const C) -> T,
) -> T {
    let mut stop = null();
    let value = parser(&mut stop);
    // A bad base fails before any reading.
    if stop.is_null() {
        check_prefix(site, text, 0);
    } else {
        let last = if stop == text { skip_space_and_sign(text) } else { stop };
        check_prefix(site, text, count_between(text, last) + 1);
        if !end.is_null() {
            writes(site, end, 1);
            *end = stop;
        }
    }
    value
}

/// Where there is no number, the end is the start, but spaces and a sign were read.
#[cold]
unsafe fn skip_space_and_sign<C: Character>(mut text: *const C) -> *const C {
    let byte = |text: *const C| u8::try_from((*text).into()).unwrap_or(0);
    while matches!(byte(text), b' ' | b'\t'..=b'\r') {
        text = text.add(1);
    }
    text.add(matches!(byte(text), b'+' | b'-').into())
}

macro_rules! parsers {
    ($($($name:ident)|+: $signature:tt -> $result:ty;)*) => {
        $($(parsers!(@one $name $signature $result);)+)*
    };
    (@one $name:ident ($character:ty $(, $more:ident: $type:ty)*) $result:ty) => {
        intercept! {
            #[allow(clippy::unused_unit)]
            fn $name(site; text: *const $character, end: *mut *const $character $(, $more: $type)*)
                -> $result
            {
                parse(site, text, end, |end| real(text, end $(, $more)*))
            }
        }
    };
}

parsers! {
    strtol | strtoll | strtoul | strtoull | strtoq | strtouq | strtoimax | strtoumax
        | __isoc23_strtol | __isoc23_strtoll | __isoc23_strtoul | __isoc23_strtoull
        | __isoc23_strtoimax | __isoc23_strtoumax: (c_char, base: c_int) -> c_long;
    wcstol | wcstoll | wcstoul | wcstoull | wcstoimax | wcstoumax
        | __isoc23_wcstol | __isoc23_wcstoll | __isoc23_wcstoul | __isoc23_wcstoull
        | __isoc23_wcstoimax | __isoc23_wcstoumax: (wchar_t, base: c_int) -> c_long;
    strtol_l | strtoll_l | strtoul_l | strtoull_l | __isoc23_strtol_l | __isoc23_strtoll_l
        | __isoc23_strtoul_l | __isoc23_strtoull_l: (c_char, base: c_int, locale: usize) -> c_long;
    wcstol_l | wcstoll_l | wcstoul_l | wcstoull_l | __isoc23_wcstol_l | __isoc23_wcstoll_l
        | __isoc23_wcstoul_l | __isoc23_wcstoull_l: (wchar_t, base: c_int, locale: usize) -> c_long;
    strtof: (c_char) -> f32;
    strtod: (c_char) -> f64;
    strtold: (c_char) -> ();
    strtof_l: (c_char, locale: usize) -> f32;
    strtod_l: (c_char, locale: usize) -> f64;
    wcstof: (wchar_t) -> f32;
    wcstod: (wchar_t) -> f64;
    wcstold: (wchar_t) -> ();
}

#[inline(always)]
unsafe fn parse_decimal(site: Site, text: Chars) -> c_long {
    parse(site, text, core::ptr::null_mut(), |end| libc::strtol(text, end.cast(), 10))
}

intercept! {
    fn atoi(site; text: Chars) -> c_int {
        parse_decimal(site, text) as c_int
    }

    fn atol(site; text: Chars) -> c_long {
        parse_decimal(site, text)
    }

    fn atoll(site; text: Chars) -> c_long {
        parse_decimal(site, text)
    }

    fn atof(site; text: Chars) -> f64 {
        parse(site, text, core::ptr::null_mut(), |end| libc::strtod(text, end.cast()))
    }
}

/// Stands in for libm's variable, on which calls of `lgamma` race.
static SIGNGAM: AtomicI32 = AtomicI32::new(0);

type LongDouble = [u8; 16];
type Rand48 = [u64; 3];
type RandomState = [u64; 6];

describe! {
    frexp | lgamma_r(value: f64, second: Set<c_int>) -> f64;
    frexpf | lgammaf_r(value: f32, second: Set<c_int>) -> f32;
    frexpl | lgammal_r | remquol(values: LongDoubles, second: Set<c_int>) -> ();
    modf(value: f64, whole: Set<f64>) -> f64;
    modff(value: f32, whole: Set<f32>) -> f32;
    modfl(value: LongDoubles, whole: Set<LongDouble>) -> ();
    remquo(value: f64, divisor: f64, quotient: Set<c_int>) -> f64;
    remquof(value: f32, divisor: f32, quotient: Set<c_int>) -> f32;
    sincos(angle: f64, sine: Set<f64>, cosine: Set<f64>) -> ();
    sincosf(angle: f32, sine: Set<f32>, cosine: Set<f32>) -> ();
    sincosl(angle: LongDoubles, sine: Set<LongDouble>, cosine: Set<LongDouble>) -> ();
    lgamma(value: f64) -> f64 { before: writes(&SIGNGAM, 1) };
    lgammaf(value: f32) -> f32 { before: writes(&SIGNGAM, 1) };
    lgammal(value: LongDoubles) -> () { before: writes(&SIGNGAM, 1) };

    rand_r(seed: Set<c_uint>) -> c_int;
    random_r(state: Set<RandomState>, value: Set<i32>) -> Status;
    drand48_r | lrand48_r | mrand48_r(state: Set<Rand48>, value: Set<u64>) -> Status;
    getrandom(to: Bytes, capacity: usize, flags: c_uint) -> Count {
        after(count): writes(to, count)
    };
    getentropy(to: Bytes, size: usize) -> Status { after: writes(to, size) };
}
