//! Finds the pages that may hold data, without touching the others.

use core::ops::Range;

use crate::arch::PAGE;
use crate::os::{self, Errno, File};

/// How many pages one query covers. The result is on the stack, which may be a signal stack.
const CHUNK_PAGES: usize = 1024;

/// Calls `visit` for each run of private `pages` that is in memory or in swap.
/// Every other page is unmapped
/// or has never been written. Does not allocate.
pub fn for_each_populated_run(pages: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    const SWAPPED: u64 = 1 << 62;
    if !os::is_swap_in_use() {
        return for_each_resident_run(pages, &mut visit);
    }
    const PRESENT: u64 = 1 << 63;
    let pagemap = File::open(c"/proc/thread-self/pagemap");
    let mut entries = [[0; 8]; CHUNK_PAGES / 8];
    for start in pages.clone().step_by(entries.len() * PAGE) {
        let entries = &mut entries[..(CHUNK_PAGES / 8).min((pages.end - start).div_ceil(PAGE))];
        let bytes = entries.as_flattened_mut();
        let read = pagemap.as_ref().ok().and_then(|file| file.read_at(bytes, start / PAGE * 8));
        if read.map(<[u8]>::len) != Some(size_of_val(entries)) {
            entries.fill([0xff; 8]);
        }
        let is_populated = |entry| u64::from_ne_bytes(entry) & (PRESENT | SWAPPED) != 0;
        visit_runs(start, entries, is_populated, &mut visit);
    }
}

/// Calls `visit` for each run of `pages` that is in memory, in address order.
/// The caller must account for swapped-out pages. If the kernel refuses the query, pages count as
/// resident.
pub fn for_each_resident_run(pages: Range<usize>, visit: &mut dyn FnMut(Range<usize>)) {
    let mut pending = 0..0;
    let mut merge = |run: Range<usize>| match pending.end == run.start {
        true => pending.end = run.end,
        false => Some(core::mem::replace(&mut pending, run))
            .filter(|run| !run.is_empty())
            .map_or((), &mut *visit),
    };
    let mut states = [0; CHUNK_PAGES];
    let (mut start, mut page_limit) = (pages.start, CHUNK_PAGES);
    while start < pages.end {
        let states = &mut states[..page_limit.min((pages.end - start).div_ceil(PAGE))];
        match os::query_residency(start, states) {
            Ok(()) => {}
            // Some page is unmapped.
            Err(Errno(libc::ENOMEM)) if states.len() > 1 => {
                page_limit = states.len() / 2;
                continue;
            }
            Err(error) => states.fill((error != Errno(libc::ENOMEM)).into()),
        }
        visit_runs(start, states, |state| state & 1 != 0, &mut merge);
        start += states.len() * PAGE;
        page_limit = CHUNK_PAGES.min(2 * page_limit);
    }
    if !pending.is_empty() {
        visit(pending);
    }
}

/// Calls `visit` for each run of pages, counted from `start`, whose entries satisfy `is_selected`.
fn visit_runs<T: Copy>(
    mut start: usize,
    entries: &[T],
    is_selected: impl Fn(T) -> bool,
    visit: &mut dyn FnMut(Range<usize>),
) {
    for run in entries.chunk_by(|&one, &next| is_selected(one) == is_selected(next)) {
        let end = start + run.len() * PAGE;
        if is_selected(run[0]) {
            visit(start..end);
        }
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_written_pages_and_skips_untouched_and_unmapped_ones() {
        let start = os::map(3000 * PAGE).unwrap();
        let pages = start..start + 3000 * PAGE;
        os::advise(pages.clone(), os::Advice::SmallPages);
        let expected = [0, 1, 699, 701, 1023, 1024, 2999];
        // SAFETY: the mapping is new.
        unsafe {
            for index in expected {
                ((start + index * PAGE) as *mut u8).write_volatile(1);
            }
            os::unmap(start + 700 * PAGE..start + 701 * PAGE);
        }
        let mut found = Vec::new();
        for_each_resident_run(pages, &mut |run| {
            found.extend(run.step_by(PAGE).map(|page| (page - start) / PAGE))
        });
        assert_eq!(found, expected);
    }
}
