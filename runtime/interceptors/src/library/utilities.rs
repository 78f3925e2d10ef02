//! Sorting, searching, obstacks, arguments, regular expressions,
//! word expansion, error texts and backtraces.

use libc::{regex_t, regmatch_t};

use crate::library::prelude::*;

/// `qsort` leaves a single element alone.
fn check_sorted_array(site: Site, array: Bytes, count: usize, size: usize) {
    if count > 1 {
        writes(site, array, count.saturating_mul(size));
    }
}

/// With `REG_STARTEND`, the first match bounds a text that needs no terminator.
unsafe fn reads_subject(site: Site, text: Chars, matches: *const regmatch_t, flags: c_int) {
    if flags & libc::REG_STARTEND == 0 {
        reads_text(site, text);
    } else {
        reads(site, matches, 1);
        let regmatch_t { rm_so: start, rm_eo: end } = *matches;
        reads(site, text.wrapping_add(start.to_count()), end.saturating_sub(start));
    }
}

/// A pattern that was compiled with `REG_NOSUB` leaves the matches alone.
unsafe fn writes_matches(
    site: Site,
    pattern: In<regex_t>,
    matches: *const regmatch_t,
    capacity: usize,
) {
    /// Where `re_pattern_buffer` keeps its bit fields, and `no_sub` among them.
    const BITS: usize = 56;
    const NO_SUB: u8 = 1 << 4;
    if *pattern.0.cast::<u8>().add(BITS) & NO_SUB == 0 {
        writes(site, matches, capacity);
    }
}

/// `wordexp_t`: a count, a list and an offset.
type Words = [usize; 3];

/// `struct obstack`.
type Obstack = [usize; 11];

unsafe fn check_arguments(site: Site, arguments: *const Chars, count: c_int) {
    reads(site, arguments, count);
    (0..count.to_count()).for_each(|index| _ = reads_text(site, *arguments.add(index)));
}

describe! {
    tsearch | tfind | tdelete(key: Bytes, root: In<Bytes>, order: Bytes) -> Bytes;
    argp_parse(
        parser: Bytes, count: c_int, arguments: *const Chars, flags: c_uint, end: Out<c_int>,
        input: Bytes
    ) -> Code {
        before: check_arguments(arguments, count)
    };
    // gnulib's functions have these names too, and take each size as a `size_t`.
    _obstack_begin(
        obstack: Set<Obstack>, size: usize, alignment: usize, allocate: Bytes, free: Bytes
    ) -> c_int;
    _obstack_begin_1(
        obstack: Set<Obstack>, size: usize, alignment: usize, allocate: Bytes, free: Bytes,
        context: Bytes
    ) -> c_int;
    _obstack_newchunk(obstack: Set<Obstack>, size: usize) -> ();

    qsort(array: Bytes, count: usize, size: usize, order: Bytes) -> () {
        before: check_sorted_array(array, count, size)
    };
    qsort_r(array: Bytes, count: usize, size: usize, order: Bytes, context: Bytes) -> () {
        before: check_sorted_array(array, count, size)
    };

    regcomp(pattern: Set<regex_t>, text: Text, flags: c_int) -> Code;
    regexec(
        pattern: In<regex_t>, text: Chars, capacity: usize, matches: *const regmatch_t, flags: c_int
    ) -> Code {
        before: reads_subject(text, matches, flags);
        after: writes_matches(pattern, matches, capacity)
    };
    regerror(error: c_int, pattern: Bytes, to: Chars, capacity: usize) -> usize {
        after(size): writes(to, capacity.min(size))
    };
    regfree(pattern: Set<regex_t>) -> ();
    wordexp(text: Text, words: Out<Words>, flags: c_int) -> Code;

    strerror(error: c_int) -> Chars;
    // The GNU form mostly returns a constant, and leaves the buffer alone.
    strerror_r(error: c_int, to: Chars, capacity: usize) -> Chars {
        after(text): writes_text_within(to, if text == to { capacity } else { 0 })
    };
    __xpg_strerror_r(error: c_int, to: Chars, capacity: usize) -> c_int {
        after: writes_text_within(to, capacity)
    };

    backtrace_symbols(frames: *const Bytes, count: c_int) -> Bytes {
        before: reads(frames, count)
    };
    backtrace_symbols_fd(frames: *const Bytes, count: c_int, file: Sink) -> () {
        before: reads(frames, count)
    };
    backtrace(frames: *const Bytes, capacity: c_int) -> Status {
        after(count): writes(frames, count)
    };
}
