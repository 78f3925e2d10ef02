//! Copying and filling.

use core::array::from_fn;

use prustsan_platform::FrameGuard;
use prustsan_platform::arch::Vector;

use crate::library::prelude::*;

/// The longest copy or fill that is faster inline than through libc.
const MAX_INLINE_SIZE: usize = 64;

/// Moves between `N` and `2 * N` values' worth of bytes, as two pieces that may overlap.
#[inline(always)]
unsafe fn move_ends<T: Copy, const N: usize>(to: *mut u8, from: *const u8, size: usize) {
    let last = size - N * size_of::<T>();
    let load =
        |start| from_fn::<T, N, _>(|index| from.add(start).cast::<T>().add(index).read_unaligned());
    let (head, tail) = (load(0), load(last));
    for index in 0..N {
        to.cast::<T>().add(index).write_unaligned(head[index]);
        to.add(last).cast::<T>().add(index).write_unaligned(tail[index]);
    }
}

#[inline(always)]
unsafe fn fill_ends<const N: usize>(to: *mut u8, byte: u8, size: usize) {
    to.cast::<[u8; N]>().write([byte; N]);
    to.add(size - N).cast::<[u8; N]>().write([byte; N]);
}

/// An unchecked `memmove` that does short ones itself.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn move_bytes<T>(to: *const T, from: *const T, count: usize) {
    let (to, from) = (strip_tag(to).cast::<u8>(), strip_tag(from).cast::<u8>());
    let size = count * size_of::<T>();
    if size > MAX_INLINE_SIZE {
        libc::memmove(to.cast(), from.cast(), size);
    } else if size > 32 {
        move_ends::<Vector, 2>(to, from, size);
    } else if size >= 16 {
        move_ends::<Vector, 1>(to, from, size);
    } else if size >= 8 {
        move_ends::<u64, 1>(to, from, size);
    } else if size >= 4 {
        move_ends::<u32, 1>(to, from, size);
    } else if size >= 2 {
        move_ends::<u16, 1>(to, from, size);
    } else if size == 1 {
        *to = *from;
    }
}

/// An unchecked `memset` that does short ones itself.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn fill_bytes(to: Bytes, byte: c_int, size: usize) {
    let start = strip_tag(to).cast::<u8>();
    if size > MAX_INLINE_SIZE {
        libc::memset(start.cast(), byte, size);
    } else if size > 32 {
        fill_ends::<32>(start, byte as u8, size);
    } else if size >= 16 {
        fill_ends::<16>(start, byte as u8, size);
    } else if size >= 8 {
        fill_ends::<8>(start, byte as u8, size);
    } else if size >= 4 {
        fill_ends::<4>(start, byte as u8, size);
    } else if size >= 2 {
        fill_ends::<2>(start, byte as u8, size);
    } else if size == 1 {
        *start = byte as u8;
    }
}

#[inline(always)]
fn check_move<T>(site: Site, to: *const T, from: *const T, count: usize) {
    check_read(site, from, count);
    check_write(site, to, count);
}

/// Compilers copy a structure onto itself with `memcpy`, so equal pointers pass.
#[inline(always)]
fn check_copy<T>(site: Site, name: &'static str, to: *const T, from: *const T, count: usize) {
    check_move(site, to, from, count);
    if to != from {
        check_overlap(site, name, (to, count), (from, count));
    }
}

/// Whether a range is short and passes the fast check. Such a call needs no other, and so saves no
/// registers.
#[inline(always)]
fn passes_fast_path(start: Bytes, size: usize) -> bool {
    size <= MAX_INLINE_SIZE && checker().passes_fast_check(start.addr(), size)
}

/// `memcpy` under the given name, or without one `memmove`.
#[inline(always)]
unsafe fn checked_move(
    site: Site,
    name: Option<&'static &str>,
    to: Bytes,
    from: Bytes,
    size: usize,
) -> Bytes {
    #[inline(never)]
    unsafe fn run_slow_path(
        to: Bytes,
        from: Bytes,
        size: usize,
        name: Option<&'static &str>,
        site: Site,
    ) -> Bytes {
        match name {
            Some(name) => check_copy(site, name, to, from, size),
            None => check_move(site, to, from, size),
        }
        move_bytes(to, from, size);
        to
    }
    let is_disjoint = name.is_none() || to.addr().abs_diff(from.addr()) >= size;
    if passes_fast_path(from, size) && passes_fast_path(to, size) && is_disjoint {
        move_bytes(to, from, size);
        return to;
    }
    let _frame = FrameGuard;
    run_slow_path(to, from, size, name, site)
}

#[inline(always)]
unsafe fn checked_fill(site: Site, to: Bytes, byte: c_int, size: usize) -> Bytes {
    #[inline(never)]
    unsafe fn run_slow_path(to: Bytes, byte: c_int, size: usize, site: Site) -> Bytes {
        check_write(site, to, size);
        fill_bytes(to, byte, size);
        to
    }
    if passes_fast_path(to, size) {
        fill_bytes(to, byte, size);
        return to;
    }
    let _frame = FrameGuard;
    run_slow_path(to, byte, size, site)
}

// Instrumented code calls these three, and only once the runtime has started.

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn __prustsan_memcpy(to: Bytes, from: Bytes, size: usize) -> Bytes {
    checked_move(Site::current(), Some(&"memcpy"), to, from, size)
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn __prustsan_memmove(to: Bytes, from: Bytes, size: usize) -> Bytes {
    checked_move(Site::current(), None, to, from, size)
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn __prustsan_memset(to: Bytes, byte: c_int, size: usize) -> Bytes {
    checked_fill(Site::current(), to, byte, size)
}

intercept! {
    fn memcpy(site; to: Bytes, from: Bytes, size: usize) -> Bytes {
        checked_move(site, Some(&"memcpy"), to, from, size)
    }

    fn mempcpy(site; to: Bytes, from: Bytes, size: usize) -> Bytes {
        checked_move(site, Some(&"mempcpy"), to, from, size).wrapping_add(size)
    }

    fn memmove(site; to: Bytes, from: Bytes, size: usize) -> Bytes {
        checked_move(site, None, to, from, size)
    }

    fn memset(site; to: Bytes, byte: c_int, size: usize) -> Bytes {
        checked_fill(site, to, byte, size)
    }
}

unsafe fn check_memccpy(site: Site, to: Bytes, from: Bytes, byte: c_int, limit: usize) {
    let start = strip_tag(from);
    let found = libc::memchr(start, byte, limit);
    let size = if found.is_null() { limit } else { count_between(start, found) + 1 };
    check_copy(site, "memccpy", to, from, size);
}

describe! {
    __mempcpy(to: Bytes, from: Bytes, size: usize) -> Bytes {
        before: check_copy("mempcpy", to, from, size)
    };
    __memcpy_chk(to: Bytes, from: Bytes, size: usize, object_size: usize) -> Bytes {
        before: check_copy("memcpy", to, from, size)
    };
    __mempcpy_chk(to: Bytes, from: Bytes, size: usize, object_size: usize) -> Bytes {
        before: check_copy("mempcpy", to, from, size)
    };
    __memmove_chk(to: Bytes, from: Bytes, size: usize, object_size: usize) -> Bytes {
        before: check_move(to, from, size)
    };
    __memset_chk(to: Bytes, byte: c_int, size: usize, object_size: usize) -> Bytes {
        before: check_write(to, size)
    };
    memccpy(to: Bytes, from: Bytes, byte: c_int, limit: usize) -> Bytes {
        before: check_memccpy(to, from, byte, limit)
    };
    bcopy(from: Bytes, to: Bytes, size: usize) -> () { before: check_move(to, from, size) };
    swab(from: Bytes, to: Bytes, size: isize) -> () {
        before: check_move(to, from, size.to_count() & !1)
    };
    memfrob(to: Bytes, size: usize) -> Bytes { before: writes(to, size) };
    bzero | __bzero | explicit_bzero(to: Bytes, size: usize) -> () { before: writes(to, size) };
    __explicit_bzero_chk(to: Bytes, size: usize, object_size: usize) -> () {
        before: writes(to, size)
    };

    wmemcpy | wmempcpy(to: WideChars, from: WideChars, count: usize) -> WideChars {
        before: check_copy("wmemcpy", to, from, count)
    };
    __wmemcpy_chk | __wmempcpy_chk(
        to: WideChars, from: WideChars, count: usize, object_size: usize
    ) -> WideChars {
        before: check_copy("wmemcpy", to, from, count)
    };
    wmemmove(to: WideChars, from: WideChars, count: usize) -> WideChars {
        before: check_move(to, from, count)
    };
    __wmemmove_chk(to: WideChars, from: WideChars, count: usize, object_size: usize) -> WideChars {
        before: check_move(to, from, count)
    };
    wmemset(to: WideChars, value: wchar_t, count: usize) -> WideChars { before: writes(to, count) };
    __wmemset_chk(to: WideChars, value: wchar_t, count: usize, object_size: usize) -> WideChars {
        before: writes(to, count)
    };
}
