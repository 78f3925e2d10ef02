//! Conflicts inside the C++ library that the standard says are not races of the program.

use prustsan_allocator::HEAP;
use prustsan_platform::modules::find_extent;
use prustsan_platform::os;
use prustsan_race_detector::AccessKind;
use prustsan_race_detector::history::AccessRecord;
use prustsan_symbolizer::{symbolize, symbolize_global};

const WORD: usize = size_of::<usize>();

/// Whether the conflict of `accesses` at `address` is the library's own.
pub fn is_internal_conflict(address: usize, accesses: [&AccessRecord; 2]) -> bool {
    let is_allowed =
        |access: &&AccessRecord| !access.kind.is_write() || is_stream_io(&access.stack);
    accesses.iter().all(|access| access.kind != AccessKind::Free)
        && (is_in_ctype_cache(address)
            || is_in_locale_cache(address)
            || is_in_standard_stream(address) && accesses.iter().all(is_allowed))
}

fn try_read_word(address: usize) -> Option<usize> {
    let mut bytes = [0; WORD];
    os::try_read_memory(address, &mut bytes).then(|| usize::from_ne_bytes(bytes))
}

/// libstdc++'s `ctype<char>` fills the tables of its const members `widen` and `narrow` without
/// synchronization. Every thread stores the same values.
fn is_in_ctype_cache(address: usize) -> bool {
    /// The offsets from `_M_widen_ok` to `_M_narrow_ok`.
    const CACHE: core::ops::Range<usize> = 56..570;
    let first = address.saturating_sub(CACHE.end - 1).next_multiple_of(WORD);
    let objects = (first..=address.saturating_sub(CACHE.start)).step_by(WORD);
    objects.filter_map(try_read_word).any(is_ctype_vtable)
}

/// Whether `vtable` is that of `std::ctype<char>`, or of a class that singly inherits from it.
fn is_ctype_vtable(vtable: usize) -> bool {
    const NAME: [u8; 12] = *b"St5ctypeIcE\0";
    const MAX_INHERITANCE_DEPTH: usize = 8;
    let read_static = |address: usize| find_extent(address).and_then(|_| try_read_word(address));
    // A `type_info` has a vtable pointer, a name and, if there is one, its base's `type_info`.
    let get_base = |&info: &usize| read_static(info.wrapping_add(2 * WORD));
    let infos = core::iter::successors(read_static(vtable.wrapping_sub(WORD)), get_base);
    let mut names =
        infos.take(MAX_INHERITANCE_DEPTH).filter_map(|info| read_static(info.wrapping_add(WORD)));
    names.any(|name| {
        let mut bytes = [0; NAME.len()];
        os::try_read_memory(name, &mut bytes) && bytes == NAME
    })
}

/// libstdc++ builds a locale's other caches on first use, and publishes them in prebuilt code. They
/// are immutable from then on.
fn is_in_locale_cache(address: usize) -> bool {
    const FUNCTIONS: [&str; 3] =
        ["std::__use_cache<", "std::__numpunct_cache<", "std::__moneypunct_cache<"];
    let allocation = HEAP.find_nearest_block(address).map(|block| block.allocation());
    // The first frame is `operator new`.
    allocation.is_some_and(|event| has_function(event.stack.frames(), 2, &FUNCTIONS))
}

/// Whether a function in the top `depth` frames of `stack` has one of `patterns` in its name.
fn has_function(stack: &[usize], depth: usize, patterns: &[&str]) -> bool {
    let frames = stack.iter().take(depth).flat_map(|&pc| symbolize(pc - 1));
    let mut functions = frames.filter_map(|frame| frame.function);
    functions.any(|name| patterns.iter().any(|pattern| name.contains(pattern)))
}

fn is_in_standard_stream(address: usize) -> bool {
    symbolize_global(address).is_some_and(|global| {
        let name = global.name.rsplit("::").next().unwrap_or_default();
        global.name.starts_with("std::")
            && ["cin", "cout", "cerr", "clog"].contains(&name.trim_start_matches('w'))
    })
}

/// Whether `stack` ends in a formatted input or output function, which resets the stream's width and
/// initializes its fill character. Threads may call these at once on a standard stream, but not
/// manipulators or setters.
fn is_stream_io(stack: &[usize]) -> bool {
    const FUNCTIONS: [&str; 8] = [
        "__put_character_sequence",
        "__pad_and_output",
        "__put_num",
        "::num_put<",
        "__ostream_insert",
        "::_M_insert",
        "::operator>>",
        "::getline",
    ];
    /// Without inlining, this many calls lead from such a function to the store.
    const MAX_DEPTH: usize = 4;
    stack.is_empty() || has_function(stack, MAX_DEPTH, &FUNCTIONS)
}
