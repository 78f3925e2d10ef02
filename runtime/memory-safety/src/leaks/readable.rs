//! Finds the parts of a range that are readable and may hold pointers.
//!
//! Only pages that are in memory or in swap can hold a pointer. Reading any other would populate
//! it, or block on a userfaultfd. Of those pages, the kernel is asked which can be read, since
//! `/proc/self/maps` shows neither guard regions, protection keys nor the end of a file.

use alloc::vec::Vec;
use core::ops::Range;

use prustsan_platform::arch::{ADDRESS_LIMIT, PAGE};
use prustsan_platform::file;
use prustsan_platform::os;
use prustsan_platform::residency::{for_each_populated_run, for_each_resident_run};
use rangemap::RangeSet;

/// How many pages one query covers.
const CHUNK_PAGES: usize = 16 << 10;

/// A snapshot of the process's mappings, taken while the other threads are suspended.
pub struct ReadableMemory {
    /// Mappings that allow reading. Without `/proc`, all addresses.
    readable: RangeSet<usize>,
    /// Private mappings with pages in swap, which `pagemap` locates.
    swapped_private: RangeSet<usize>,
    /// Mappings of which any page may be in swap.
    swapped_elsewhere: RangeSet<usize>,
    has_populate_read: bool,
}

impl ReadableMemory {
    pub fn scan() -> ReadableMemory {
        let mut memory = ReadableMemory {
            readable: RangeSet::new(),
            swapped_private: RangeSet::new(),
            swapped_elsewhere: RangeSet::new(),
            has_populate_read: try_populate_read(0..0),
        };
        let is_swap_in_use = os::is_swap_in_use();
        let path =
            if is_swap_in_use { c"/proc/thread-self/smaps" } else { c"/proc/thread-self/maps" };
        match os::with_free_descriptor(|| file::read_with_limit(path.to_bytes(), usize::MAX).ok()) {
            Some(text) => memory.add_mappings(&text),
            None => {
                memory.readable.insert(0..ADDRESS_LIMIT);
                memory.swapped_elsewhere.extend(is_swap_in_use.then_some(0..ADDRESS_LIMIT));
            }
        }
        memory
    }

    /// Parses the `text` of `maps` or `smaps`.
    fn add_mappings(&mut self, text: &[u8]) {
        let mut last_mapping = None;
        for line in text.split(|&byte| byte == b'\n') {
            if let Some((range, permissions)) = parse_mapping(line) {
                self.readable.extend(permissions.starts_with('r').then(|| range.clone()));
                last_mapping = Some((range, permissions.ends_with('s')));
            } else if line.strip_prefix(b"Swap:").is_some_and(|size| size.trim_ascii() != b"0 kB") {
                match last_mapping.take() {
                    Some((range, true)) => self.swapped_elsewhere.insert(range),
                    Some((range, false)) => self.swapped_private.insert(range),
                    None => {}
                }
            }
        }
    }

    /// The parts of `range` that can be read and may hold anything but zeros.
    pub fn iter_subranges(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let range = range.start..range.end.min(ADDRESS_LIMIT);
        if range.is_empty() {
            return Vec::new();
        }
        let mut populated = RangeSet::new();
        for mapped in intersect_all(&self.readable, &os::get_enclosing_pages(range.clone())) {
            for start in mapped.clone().step_by(CHUNK_PAGES * PAGE) {
                let chunk = start..mapped.end.min(start + CHUNK_PAGES * PAGE);
                for_each_resident_run(chunk.clone(), &mut |run| populated.insert(run));
                populated.extend(intersect_all(&self.swapped_elsewhere, &chunk));
                for pages in intersect_all(&self.swapped_private, &chunk) {
                    os::with_free_descriptor(|| {
                        for_each_populated_run(pages, |run| populated.insert(run))
                    });
                }
            }
        }
        let mut accessible = RangeSet::new();
        populated.into_iter().for_each(|pages| self.add_accessible_pages(pages, &mut accessible));
        intersect_all(&accessible, &range).collect()
    }

    /// The same as [`ReadableMemory::iter_subranges`] of `pages`, in a form that is quick to search.
    pub fn scan_pages(&self, pages: Range<usize>) -> PageSet {
        let mut is_member = alloc::vec![false; pages.len() / PAGE];
        for part in self.iter_subranges(pages.clone()) {
            is_member[(part.start - pages.start) / PAGE..(part.end - pages.start) / PAGE]
                .fill(true);
        }
        PageSet { start: pages.start, is_member }
    }

    fn add_accessible_pages(&self, pages: Range<usize>, accessible: &mut RangeSet<usize>) {
        let is_accessible = match self.has_populate_read {
            true => try_populate_read(pages.clone()),
            false => pages.len() == PAGE && os::try_read_memory(pages.start, &mut [0]),
        };
        if is_accessible {
            return accessible.insert(pages);
        }
        bisect(pages).for_each(|half| self.add_accessible_pages(half, accessible));
    }
}

/// Some of the pages from `start` on.
pub struct PageSet {
    start: usize,
    is_member: Vec<bool>,
}

impl PageSet {
    fn get_indexes(&self, range: Range<usize>) -> Range<usize> {
        (range.start - self.start) / PAGE..(range.end - self.start).div_ceil(PAGE)
    }

    #[inline(always)]
    pub fn covers(&self, range: Range<usize>) -> bool {
        self.is_member.get(self.get_indexes(range)).is_some_and(|it| it.iter().all(|&it| it))
    }

    /// The parts of `range` that are in the set.
    pub fn iter_subranges(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let indexes = self.get_indexes(range.clone());
        let runs = self.is_member.get(indexes.clone()).unwrap_or_default().chunk_by(bool::eq);
        let (mut parts, mut start) = (Vec::new(), self.start + indexes.start * PAGE);
        for run in runs {
            let end = start + run.len() * PAGE;
            parts.extend(run[0].then(|| start.max(range.start)..end.min(range.end)));
            start = end;
        }
        parts
    }
}

fn intersect_all(
    set: &RangeSet<usize>,
    range: &Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    set.overlapping(range).map(|other| range.start.max(other.start)..range.end.min(other.end))
}

/// The two halves of `pages`, or nothing for a single page.
fn bisect(pages: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = pages.start + pages.len() / PAGE / 2 * PAGE;
    (middle > pages.start).then_some([pages.start..middle, middle..pages.end]).into_iter().flatten()
}

/// Whether all of `pages` can be read. Linux 5.14 fails this for device memory too.
fn try_populate_read(pages: Range<usize>) -> bool {
    // SAFETY: changes neither contents nor access.
    unsafe { os::madvise(pages, libc::MADV_POPULATE_READ) }.is_ok()
}

fn parse_mapping(line: &[u8]) -> Option<(Range<usize>, &str)> {
    let mut words =
        line.split(|&byte| byte == b' ').map_while(|word| core::str::from_utf8(word).ok());
    let (start, end) = words.next()?.split_once('-')?;
    Some((
        usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
        words.next()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smaps_locates_swapped_mappings() {
        let mut memory = ReadableMemory {
            readable: RangeSet::new(),
            swapped_private: RangeSet::new(),
            swapped_elsewhere: RangeSet::new(),
            has_populate_read: true,
        };
        memory.add_mappings(
            b"1000-2000 rw-p 0 00:00 0\nSwap:     0 kB\nSwapPss:  0 kB\n\
              2000-3000 rw-p 0 00:00 0\nSwap:    40 kB\n\
              3000-4000 rw-s 0 00:01 7 /dev/zero (deleted)\nSwap:     4 kB\n\
              4000-5000 ---p 0 00:00 0\nSwap:     0 kB\n",
        );
        assert!(memory.readable.into_iter().eq(Some(0x1000..0x4000)));
        assert!(memory.swapped_private.into_iter().eq(Some(0x2000..0x3000)));
        assert!(memory.swapped_elsewhere.into_iter().eq(Some(0x3000..0x4000)));
    }
}
