//! What the program tests cannot reach, or cannot reach at every size.

use std::cell::RefCell;

use prustsan_checker::Checker;

use crate::library::prelude::*;
use crate::library::{bounded, copies};

pub struct Recorder;

thread_local! {
    static WRITES: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) };
}

impl Checker for Recorder {
    fn passes_fast_check(&self, _: usize, _: usize) -> bool {
        false
    }

    fn record_access(&self, _: Site, address: usize, size: usize, is_write: bool) {
        WRITES.with_borrow_mut(|writes| writes.extend(is_write.then_some((address, size))));
    }
}

#[test]
fn short_moves_agree_with_memmove() {
    let original: Vec<u8> = (0..=255).collect();
    for (size, to) in (0..100).flat_map(|size| (0..150).map(move |to| (size, to))) {
        let (mut moved, mut expected) = (original.clone(), original.clone());
        expected.copy_within(70..70 + size, to);
        let start = moved.as_mut_ptr();
        // SAFETY: both ranges are inside `moved`.
        unsafe { copies::move_bytes(start.add(to), start.add(70), size) };
        assert_eq!(moved, expected);
    }
}

#[test]
fn short_fills_write_only_their_range() {
    for size in 0..100 {
        let (mut filled, mut expected) = ([0_u8; 128], [0; 128]);
        expected[3..3 + size].fill(0xab);
        // SAFETY: the range is inside `filled`.
        unsafe { copies::fill_bytes(filled[3..].as_mut_ptr().cast(), 0x1ab, size) };
        assert_eq!(filled, expected);
    }
}

/// Applies `strlcpy` or `strlcat` to "ab" in six bytes. Returns its result, those bytes, and the
/// offset and size of what it said that it writes.
fn bounded_call(
    work: unsafe fn(Site, Chars, Chars, usize) -> usize,
    capacity: usize,
) -> (usize, [u8; 6], Option<(usize, usize)>) {
    let mut buffer = *b"ab\0...";
    let start = buffer.as_mut_ptr();
    // SAFETY: no test writes past the end of `buffer`.
    let length = unsafe { work(Site::current(), start.cast(), c"xyz".as_ptr(), capacity) };
    let written = WRITES.take().pop().map(|(address, size)| (address - start.addr(), size));
    (length, buffer, written)
}

#[test]
fn strlcpy_writes_only_what_fits_and_is_needed() {
    assert_eq!(bounded_call(bounded::copy, 0), (3, *b"ab\0...", None));
    assert_eq!(bounded_call(bounded::copy, 2), (3, *b"x\0\0...", Some((0, 2))));
    assert_eq!(bounded_call(bounded::copy, 99), (3, *b"xyz\0..", Some((0, 4))));
}

#[test]
fn strlcat_writes_only_what_fits_and_is_needed() {
    assert_eq!(bounded_call(bounded::append, 1), (4, *b"ab\0...", None));
    assert_eq!(bounded_call(bounded::append, 4), (5, *b"abx\0..", Some((2, 2))));
    assert_eq!(bounded_call(bounded::append, 99), (5, *b"abxyz\0", Some((2, 4))));
}
