use super::scan::{self, StopCondition};
use crate::arch::PAGE;
use crate::os;

/// Two pages, after which any access faults.
fn map_guarded_pages() -> &'static mut [u8] {
    let start = os::map(3 * PAGE).unwrap();
    // SAFETY: the mapping is new, and is never unmapped.
    unsafe {
        os::protect(start + 2 * PAGE..start + 3 * PAGE, libc::PROT_NONE).unwrap();
        core::slice::from_raw_parts_mut(start as *mut u8, 2 * PAGE)
    }
}

#[test]
fn scan_matches_scalar_loop() {
    const ALPHABET: &[u8] = b"\0@AZ[`az{\xc1\xe1";
    let mut random = fastrand::Rng::with_seed(1);
    let (left_pages, right_pages) = (map_guarded_pages(), map_guarded_pages());
    for _ in 0..20_000 {
        let length = random.usize(0..80);
        let mut start = || *random.choice(&[2 * PAGE - length, PAGE - 40, PAGE - 7, 5]).unwrap();
        let left = &mut left_pages[start()..][..length];
        let right = &mut right_pages[start()..][..length];
        for (left, right) in left.iter_mut().zip(&mut *right) {
            let first = usize::from(random.u8(..8) != 0);
            *left = ALPHABET[random.usize(first..ALPHABET.len())];
            *right = if random.u8(..30) == 0 { *left ^ 0x20 } else { *left };
        }
        let pairs = || left.iter().zip(&*right);
        for (until, expected) in [
            (StopCondition::Difference, pairs().position(|(a, b)| a != b)),
            (StopCondition::DifferenceOrEnd, pairs().position(|(a, b)| a != b || *a == 0)),
            (
                StopCondition::DifferentLetterOrEnd,
                pairs().position(|(a, b)| !a.eq_ignore_ascii_case(b) || *a == 0),
            ),
        ] {
            let limit = if expected.is_some() { usize::MAX } else { length };
            // SAFETY: the scan ends inside both slices.
            let stop =
                unsafe { scan::find_stop_index(left.as_ptr(), right.as_ptr(), limit, until) };
            assert_eq!(stop, expected.unwrap_or(length));
        }
    }
}

#[test]
fn early_functions_match_libc() {
    unsafe extern "C" {
        fn __prustsan_early_memcpy(to: *mut u8, from: *const u8, size: usize) -> *mut u8;
        fn __prustsan_early_memset(to: *mut u8, byte: i32, size: usize) -> *mut u8;
        fn __prustsan_early_bcmp(left: *const u8, right: *const u8, size: usize) -> i32;
        fn __prustsan_early_strlen(text: *const u8) -> usize;
    }
    let mut buffer = *b"abcdef\0";
    let start = buffer.as_mut_ptr();
    // SAFETY: every range is inside `buffer`.
    unsafe {
        assert_eq!(__prustsan_early_memcpy(start.add(1), start, 3), start.add(1));
        assert_eq!(__prustsan_early_memcpy(start.add(2), start.add(3), 2), start.add(2));
        assert_eq!(__prustsan_early_memset(start.add(5), 0xff, 1), start.add(5));
        assert_eq!(__prustsan_early_bcmp(start, start.add(5), 0), 0);
        assert_eq!(__prustsan_early_bcmp(start, start.add(1), 1), 0);
        assert!(__prustsan_early_bcmp(start.add(3), start.add(4), 2) < 0);
        assert_eq!([0, 6].map(|index| __prustsan_early_strlen(start.add(index))), [6, 0]);
    }
    assert_eq!(&buffer, b"aacee\xff\0");
}
