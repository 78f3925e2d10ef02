//! `strlcpy` and related functions, which glibc has from version 2.38.
//!
//! They are built only where libc has them. Elsewhere a configure script's link test would find
//! them, and the build would then fail for want of a declaration. They do not call libc's, so a
//! runtime that is moved to an older system still does what it offers.

use crate::library::copies::move_bytes;
use crate::library::prelude::*;

/// Copies as much of `from` as fits in `capacity` with a terminator. Returns the length of `from`.
///
/// # Safety
/// See [`crate::library`].
pub unsafe fn copy<C: Character>(
    site: Site,
    to: *const C,
    from: *const C,
    capacity: usize,
) -> usize {
    let length = reads_text(site, from);
    if capacity != 0 {
        let kept = length.min(capacity - 1);
        writes(site, to, kept + 1);
        check_overlap(site, "strlcpy", (to, kept + 1), (from, length + 1));
        move_bytes(to, from, kept);
        *strip_tag(to).add(kept) = C::default();
    }
    length
}

/// # Safety
/// See [`crate::library`].
pub unsafe fn append<C: Character>(
    site: Site,
    to: *const C,
    from: *const C,
    capacity: usize,
) -> usize {
    let kept = reads_text_within(site, to, capacity);
    kept + copy(site, to.wrapping_add(kept), from, capacity - kept)
}

macro_rules! bounded {
    ($($name:ident, $fortified:ident: $work:ident($type:ty);)*) => {$(
        intercept! {
            fn $name(site; to: $type, from: $type, capacity: usize) -> usize {
                $work(site, to, from, capacity)
            }

            fn $fortified(
                site; to: $type, from: $type, capacity: usize, object_size: usize
            ) -> usize {
                let length = $work(site, to, from, capacity);
                abort_on_fortify_failure(site, capacity, object_size);
                length
            }
        }
    )*};
}

bounded! {
    strlcpy, __strlcpy_chk: copy(Chars);
    strlcat, __strlcat_chk: append(Chars);
    wcslcpy, __wcslcpy_chk: copy(WideChars);
    wcslcat, __wcslcat_chk: append(WideChars);
}
