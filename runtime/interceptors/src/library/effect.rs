//! The things that a call can do. Counts are of a pointer's own elements, or of bytes for `void`.
//!
//! The `check_` forms are inline, for hot functions. The others are shared by hundreds of callers,
//! and take a null pointer to mean that the argument was left out.

use core::ffi::{c_char, c_int, c_uint, c_void};

use libc::wchar_t;
use prustsan_checker::{Checker, DescriptorEvent};
use prustsan_platform::Site;

use crate::checker;

/// An integer that counts elements. A negative one counts none.
pub trait ElementCount: Copy {
    fn to_count(self) -> usize;
}

macro_rules! impl_element_count {
    ($($type:ty),*) => {$(
        impl ElementCount for $type {
            #[inline(always)]
            fn to_count(self) -> usize {
                usize::try_from(self).unwrap_or(0)
            }
        }
    )*};
}
impl_element_count!(usize, isize, u64, i64, c_uint, c_int, u16);

/// What a string is made of.
pub trait Character: Copy + Eq + Default + Into<i32> {
    unsafe fn length(text: *const Self) -> usize;
    unsafe fn length_within(text: *const Self, limit: usize) -> usize;
}

impl Character for c_char {
    #[inline(always)]
    unsafe fn length(text: *const c_char) -> usize {
        libc::strlen(strip_tag(text))
    }

    #[inline(always)]
    unsafe fn length_within(text: *const c_char, limit: usize) -> usize {
        libc::strnlen(strip_tag(text), limit)
    }
}

impl Character for wchar_t {
    #[inline(always)]
    unsafe fn length(text: *const wchar_t) -> usize {
        libc::wcslen(strip_tag(text))
    }

    #[inline(always)]
    unsafe fn length_within(text: *const wchar_t, limit: usize) -> usize {
        unsafe extern "C" {
            fn wcsnlen(text: *const wchar_t, limit: usize) -> usize;
        }
        wcsnlen(strip_tag(text), limit)
    }
}

/// The pointer through which to do the real work. It must not get back to the program.
#[inline(always)]
pub fn strip_tag<T>(pointer: *const T) -> *mut T {
    checker().untag(pointer.addr()) as *mut T
}

/// How many elements `to` is past `from`.
#[inline(always)]
pub fn count_between<T>(from: *const T, to: *const T) -> usize {
    to.addr().wrapping_sub(from.addr()) / size_of::<T>()
}

/// How many characters a scan reads if it stops at a terminator after `length`, or at `limit`.
#[inline(always)]
pub fn count_with_terminator(length: usize, limit: usize) -> usize {
    limit.min(length + 1)
}

#[inline(always)]
fn to_byte_count<T>(count: usize) -> usize {
    count.saturating_mul(size_of::<T>())
}

#[inline(always)]
pub fn check_read<T>(site: Site, from: *const T, count: usize) {
    checker().read(site, from.addr(), to_byte_count::<T>(count));
}

#[inline(always)]
pub fn check_write<T>(site: Site, to: *const T, count: usize) {
    checker().write(site, to.addr(), to_byte_count::<T>(count));
}

/// Reads the first `count` characters of what ought to be a whole string.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn check_prefix<C: Character>(site: Site, text: *const C, count: usize) {
    check_read(
        site,
        text,
        if prustsan_options::options().strict_string_checks { C::length(text) + 1 } else { count },
    );
}

/// The function `name` needs two ranges, as (start, count), to have no byte in common.
#[inline(always)]
pub fn check_overlap<T>(
    site: Site,
    name: &'static str,
    to: (*const T, usize),
    from: (*const T, usize),
) {
    let [to, from] = [to, from].map(|(start, count)| (start.addr(), to_byte_count::<T>(count)));
    let starts_in = |a: (usize, usize), b: (usize, usize)| a.0.wrapping_sub(b.0) < b.1 && a.1 != 0;
    if starts_in(to, from) || starts_in(from, to) {
        checker().on_overlap(site, name, to, from);
    }
}

#[inline(always)]
pub fn reads<T>(site: Site, from: *const T, count: impl ElementCount) {
    #[inline(never)]
    fn shared(site: Site, from: *const c_void, size: usize) {
        if !from.is_null() {
            check_read(site, from, size);
        }
    }
    shared(site, from.cast(), to_byte_count::<T>(count.to_count()));
}

#[inline(always)]
pub fn writes<T>(site: Site, to: *const T, count: impl ElementCount) {
    #[inline(never)]
    fn shared(site: Site, to: *const c_void, size: usize) {
        if !to.is_null() {
            check_write(site, to, size);
        }
    }
    shared(site, to.cast(), to_byte_count::<T>(count.to_count()));
}

/// Reads a whole string, and returns its length.
///
/// # Safety
/// See [`crate::library`].
#[inline(never)]
pub unsafe fn reads_text<C: Character>(site: Site, text: *const C) -> usize {
    if text.is_null() {
        return 0;
    }
    let length = C::length(text);
    reads(site, text, length + 1);
    length
}

/// Reads a string up to its end or to `limit`, and returns the length of that part.
///
/// # Safety
/// See [`crate::library`].
#[inline(never)]
pub unsafe fn reads_text_within<C: Character>(site: Site, text: *const C, limit: usize) -> usize {
    if text.is_null() {
        return 0;
    }
    let length = C::length_within(text, limit);
    reads(site, text, count_with_terminator(length, limit));
    length
}

/// Has written a string.
///
/// # Safety
/// See [`crate::library`].
#[inline(never)]
pub unsafe fn writes_text<C: Character>(site: Site, text: *const C) {
    if !text.is_null() {
        writes(site, text, C::length(text) + 1);
    }
}

/// Has written a string, which may have been cut short at `limit` characters.
///
/// # Safety
/// See [`crate::library`].
#[inline(never)]
pub unsafe fn writes_text_within<C: Character>(
    site: Site,
    text: *const C,
    limit: impl ElementCount,
) {
    if !text.is_null() {
        writes(
            site,
            text,
            count_with_terminator(C::length_within(text, limit.to_count()), limit.to_count()),
        );
    }
}

/// The call may send `count` elements. A receiver may reuse them before the call returns, so a race
/// detector checks them first. Bounds are checked afterwards, by `check_sent_bounds`.
#[inline(always)]
pub fn check_send_buffer<T>(site: Site, from: *const T, count: usize) {
    if to_byte_count::<T>(count) <= isize::MAX as usize {
        record_read(site, from, count);
    }
}

#[inline(always)]
pub fn check_sent_bounds<T>(site: Site, from: *const T, count: impl ElementCount) {
    check_bounds(site, from, count, false);
}

/// A fortified call aborts, before any `after` clause, if `capacity` exceeds `object_size`. A
/// report is more informative, so the buffer is checked first.
#[inline(always)]
pub fn check_fortified_size<T>(
    site: Site,
    to: *const T,
    capacity: impl ElementCount,
    object_size: usize,
) {
    if capacity.to_count() > object_size {
        check_bounds(site, to, capacity, true);
    }
}

/// Aborts as a fortified call does, for one that ran with no limit so that it could be checked.
#[inline(always)]
pub fn abort_on_fortify_failure(_site: Site, used: usize, object_size: usize) {
    unsafe extern "C" {
        safe fn __chk_fail() -> !;
    }
    if used > object_size {
        __chk_fail();
    }
}

/// What an optional argument points at, or zero.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn read_or_default<T: Copy + Default>(pointer: *const T) -> T {
    if pointer.is_null() { T::default() } else { pointer.read_unaligned() }
}

/// What follows happens after each earlier `releases` of the same address.
#[inline(always)]
pub fn acquires<T>(site: Site, address: *const T) {
    checker().acquire_for_caller(site, address.addr());
}

#[inline(always)]
pub fn releases<T>(site: Site, address: *const T) {
    checker().release_for_caller(site, address.addr());
}

/// Raises a descriptor event, if a checker tracks order.
#[inline(always)]
pub fn record_event(site: Site, event: DescriptorEvent) {
    if checker().tracks_order() {
        checker().on_descriptor_event(site, event);
    }
}

/// Checks that `count` elements at an optional pointer are addressable. They cannot race.
#[inline(always)]
pub fn check_bounds<T>(site: Site, start: *const T, count: impl ElementCount, is_write: bool) {
    #[inline(never)]
    fn check_range(site: Site, start: usize, size: usize, is_write: bool) {
        if start != 0 {
            checker().check_addressable(site, start, size, is_write);
        }
    }
    if checker().checks_bounds() {
        check_range(site, start.addr(), to_byte_count::<T>(count.to_count()), is_write);
    }
}

/// Records a read of `count` elements at an optional pointer, without checking their bounds.
#[inline(always)]
pub fn record_read<T>(site: Site, start: *const T, count: usize) {
    if !start.is_null() {
        checker().record_access(site, start.addr(), to_byte_count::<T>(count), false);
    }
}
