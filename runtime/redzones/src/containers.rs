//! The annotations by which a container poisons its unused capacity.

use alloc::format;
use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;

use prustsan_abi::shadow::Poison;
use prustsan_memory_safety::shadow;
use prustsan_options::options;
use prustsan_platform::{Site, with_report_lock};
use prustsan_report::Report;
use prustsan_unwinder::unwind;

use crate::find_first_invalid;

/// Changes the part of `storage` that is in use.
#[inline(always)]
fn resize(storage: Range<usize>, old: Range<usize>, new: Range<usize>) {
    let granule = shadow().granule();
    // A granule is addressable from its start, so a container that begins within one has it all.
    let from = |address: usize| (address - address % granule).max(storage.start);
    let old_end = old.end.next_multiple_of(granule).min(storage.end);
    if old.is_empty() || new.is_empty() || old.end <= new.start || new.end <= old.start {
        if !old.is_empty() {
            shadow().poison(from(old.start)..old_end, Poison::Container);
        }
        return shadow().unpoison(new);
    }
    if new.start > old.start {
        shadow().poison(from(old.start)..from(new.start), Poison::Container);
    } else if new.start < old.start {
        shadow().unpoison(new.start..old.start);
    }
    if new.end < old.end {
        shadow().poison(new.end..old_end, Poison::Container);
    } else {
        shadow().unpoison(old.end..new.end);
    }
}

fn contains_range(storage: &Range<usize>, part: &Range<usize>) -> bool {
    storage.start <= part.start && part.start <= part.end && part.end <= storage.end
}

#[cold]
#[inline(never)]
fn report_bad_parameters(site: Site, function: &str, ranges: [Range<usize>; 3]) {
    with_report_lock(|| {
        let [storage, old, new] =
            ranges.map(|range| format!("[{:#x},{:#x})", range.start, range.end));
        let mut report =
            Report::error(format!("bad-{function}"), format!("bad parameters to {function}:"));
        report.add_culprit(
            format!("  the storage {storage} must hold the old contents {old} and the new {new}"),
            &unwind(site),
        );
        report.print_fatal()
    })
}

#[inline(always)]
fn annotate(function: &str, storage: Range<usize>, old: Range<usize>, new: Range<usize>) {
    if !options().detect_container_overflow {
    } else if contains_range(&storage, &old) && contains_range(&storage, &new) {
        resize(storage, old, new);
    } else {
        report_bad_parameters(Site::caller(), function, [storage, old, new]);
    }
}

/// The first byte of `storage` that is poisoned but in `used`, or unused but not poisoned.
fn find_first_mismatch(storage: Range<usize>, used: Range<usize>) -> Option<usize> {
    let granule = shadow().granule();
    let is_addressable = |address: &usize| find_first_invalid(*address..*address + 1).is_none();
    // Bytes that share a granule with addressable ones after them cannot be poisoned.
    let unused_end = if is_addressable(&storage.end) {
        storage.end - storage.end % granule
    } else {
        storage.end
    };
    let before_end = if used.is_empty() { used.end } else { used.start - used.start % granule };
    let mut unused = (storage.start..before_end.min(unused_end)).chain(used.end..unused_end);
    let mismatch =
        find_first_invalid(used.clone()).into_iter().chain(unused.find(is_addressable)).min();
    mismatch.filter(|_| options().detect_container_overflow)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_annotate_contiguous_container(
    start: usize,
    end: usize,
    old_end: usize,
    new_end: usize,
) {
    annotate(
        "__sanitizer_annotate_contiguous_container",
        start..end,
        start..old_end,
        start..new_end,
    );
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_annotate_double_ended_contiguous_container(
    start: usize,
    end: usize,
    old_start: usize,
    old_end: usize,
    new_start: usize,
    new_end: usize,
) {
    annotate(
        "__sanitizer_annotate_double_ended_contiguous_container",
        start..end,
        old_start..old_end,
        new_start..new_end,
    );
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_copy_contiguous_container_annotations(
    from: usize,
    from_end: usize,
    to: usize,
    to_end: usize,
) {
    if !options().detect_container_overflow {
        return;
    }
    if from > from_end || to_end.wrapping_sub(to) != from_end - from {
        return report_bad_parameters(
            Site::caller(),
            "__sanitizer_copy_contiguous_container_annotations",
            [from..from_end, from..from_end, to..to_end],
        );
    }
    // The two may overlap, so read all before writing any.
    let (mut addressable, mut address) = (Vec::new(), from);
    while address < from_end {
        let invalid = find_first_invalid(address..from_end).unwrap_or(from_end);
        addressable.extend((invalid > address).then(|| address - from + to..invalid - from + to));
        address = (invalid + 1).next_multiple_of(shadow().granule());
    }
    shadow().poison(to..to_end, Poison::Container);
    addressable.into_iter().for_each(|part| shadow().unpoison(part));
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_contiguous_container_find_bad_address(
    start: usize,
    used_end: usize,
    end: usize,
) -> usize {
    find_first_mismatch(start..end, start..used_end).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_verify_contiguous_container(
    start: usize,
    used_end: usize,
    end: usize,
) -> c_int {
    find_first_mismatch(start..end, start..used_end).is_none().into()
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_double_ended_contiguous_container_find_bad_address(
    start: usize,
    used_start: usize,
    used_end: usize,
    end: usize,
) -> usize {
    find_first_mismatch(start..end, used_start..used_end).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_verify_double_ended_contiguous_container(
    start: usize,
    used_start: usize,
    used_end: usize,
    end: usize,
) -> c_int {
    find_first_mismatch(start..end, used_start..used_end).is_none().into()
}
