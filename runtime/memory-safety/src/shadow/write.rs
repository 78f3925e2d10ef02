//! Writes the cells of whole granules and of objects.

use core::ops::Range;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_abi::shadow::{Geometry, Poison, SCALE, encode_extent};
use prustsan_platform::{TaggedPointer, arch, os};

use super::{MAX_EXTENT, Shadow};

/// Shadow of at least this many bytes is cleared by discarding its pages.
const MIN_DISCARD_SIZE: usize = 32 << 10;

/// For each remainder of an object's size modulo the granule: the 16 bytes of shadow before the
/// object's end, and the 16 after it.
struct TailPatterns<const REMAINDERS: usize>([[u8; 32]; REMAINDERS]);

impl<const REMAINDERS: usize> TailPatterns<REMAINDERS> {
    const fn new(geometry: Geometry) -> Self {
        let mut rows = [[0; 32]; REMAINDERS];
        let mut index = 0;
        while index < REMAINDERS * 32 {
            let (remainder, byte) = (index / 32, index % 32);
            if byte % geometry.cell_bytes() as usize == 0 {
                let cells_left = (15u64.saturating_sub(byte as u64)) / geometry.cell_bytes();
                let code = encode_extent(cells_left * geometry.granule + remainder as u64 + 1);
                rows[remainder][byte] = if byte < 16 { code } else { Poison::HeapRedzone as u8 };
            }
            index += 1;
        }
        TailPatterns(rows)
    }
}

static UNTAGGED_TAILS: TailPatterns<8> = TailPatterns::new(Geometry::UNTAGGED);
static TAGGED_TAILS: TailPatterns<16> = TailPatterns::new(Geometry::TAGGED);

impl Shadow {
    /// Sets the extent `code` of the granule of `address`, which is its cell's first byte.
    #[inline(always)]
    pub(super) fn write_extent_code(self, address: usize, code: u8) {
        if self.has_cell(address) {
            // SAFETY: the address has a cell.
            unsafe { AtomicU8::from_ptr(self.cell_address(address) as *mut u8) }
                .store(code, Relaxed);
        }
    }

    /// The leading part of `addresses` that has cells.
    #[inline(always)]
    fn clamp(self, addresses: Range<usize>) -> Option<Range<usize>> {
        let end = addresses.end.min(self.get_limit(addresses.start));
        (addresses.start <= end).then_some(addresses.start..end)
    }

    /// Gives `tag` and the extent `code` to every granule that overlaps `addresses`.
    #[inline(always)]
    pub fn fill(self, addresses: Range<usize>, tag: u8, code: u8) {
        if let Some(addresses) = self.clamp(addresses) {
            // SAFETY: these addresses have cells.
            unsafe { fill_cells(self.cells(addresses), self.splat_cell(tag, code)) };
        }
    }

    /// Makes `size` bytes at `pointer`, which starts a granule, an object with the pointer's tag.
    #[inline(always)]
    pub fn mark_object(self, pointer: TaggedPointer, size: usize) {
        self.mark_range(self.untag(pointer), self.get_tag(pointer), size);
    }

    #[inline(always)]
    pub(super) fn mark_range(self, address: usize, tag: u8, size: usize) {
        if address.checked_add(size).is_some_and(|end| end <= self.get_limit(address)) {
            // SAFETY: the range has cells.
            unsafe { self.write_object_cells(address, tag, size, false) };
        }
    }

    /// As `mark_object` with tag 0, but leaves untouched shadow pages untouched.
    pub fn mark_sparsely(self, address: usize, size: usize) {
        let interior_size = self.align_down(size.saturating_sub(MAX_EXTENT));
        self.mark_range(address + interior_size, 0, size - interior_size);
        self.clear_untagged(address..address + interior_size);
    }

    /// As `mark_object`, for a heap block, which has at least 32 bytes with its redzone.
    ///
    /// # Safety
    /// The `size` bytes at `address` are in the heap.
    #[inline(always)]
    pub unsafe fn mark_block(self, address: usize, tag: u8, size: usize) {
        // SAFETY: the heap, and the 32 bytes after it, have cells.
        unsafe { self.write_object_cells(address, tag, size, true) };
    }

    /// Gives `poison` to a heap block's cells, and possibly to some of its redzone's.
    ///
    /// # Safety
    /// As for [`Shadow::mark_block`].
    #[inline(always)]
    pub unsafe fn poison_block(self, address: usize, tag: u8, size: usize, poison: Poison) {
        let cells = self.cells(address..address + size.max(32));
        // SAFETY: as in `mark_block`.
        unsafe { fill_cells(cells, self.splat_cell(tag, poison as u8)) };
    }

    /// With `has_redzone`, 4 bytes of shadow are written even if the object has fewer.
    ///
    /// # Safety
    /// The object has cells, and so do its first 32 bytes if `has_redzone`.
    #[inline(always)]
    unsafe fn write_object_cells(self, address: usize, tag: u8, size: usize, has_redzone: bool) {
        let cells = self.cells(address..address + size);
        let (length, tags) = (cells.end - cells.start, self.splat_cell(tag, 0));
        let pattern = self.get_tail_pattern(size).as_ptr();
        // SAFETY: each load is within the pattern, and each store within the cells named above.
        unsafe {
            let load_tail =
                |from_end: usize| pattern.add(16 - from_end).cast::<u64>().read_unaligned() | tags;
            match length {
                _ if has_redzone && length <= 4 => store(cells.start, load_tail(length) as u32),
                0..4 => (1..=length).for_each(|from_end| {
                    let cell = load_tail(from_end.next_multiple_of(2)).to_le_bytes();
                    store(cells.end - from_end, cell[from_end % 2]);
                }),
                4..8 => {
                    store(cells.start, load_tail(length) as u32);
                    store(cells.end - 4, load_tail(4) as u32);
                }
                8..16 => {
                    store(cells.start, load_tail(length));
                    store(cells.end - 8, load_tail(8));
                }
                _ => {
                    fill_cells(cells.start..cells.end - 16, tags);
                    store(cells.end - 16, [load_tail(16), load_tail(8)]);
                }
            }
        }
    }

    #[inline(always)]
    fn get_tail_pattern(self, size: usize) -> &'static [u8; 32] {
        let remainder = size.wrapping_sub(1) % self.granule();
        if self.has_tags() { &TAGGED_TAILS.0[remainder] } else { &UNTAGGED_TAILS.0[remainder] }
    }

    /// As [`Shadow::clear`], with tag 0.
    pub fn clear_untagged(self, addresses: Range<usize>) {
        self.clear(TaggedPointer::untagged(addresses.start), addresses.len());
    }

    /// Makes whole granules of the `size` bytes at `pointer` addressable with the pointer's tag,
    /// without writing to shadow pages that were never written.
    pub fn clear(self, pointer: TaggedPointer, size: usize) {
        let (start, tag) = (self.untag(pointer), self.get_tag(pointer));
        let granules = self.align_down(start)..self.align_down(start.saturating_add(size));
        let Some(granules) = self.clamp(granules).filter(|range| !range.is_empty()) else { return };
        let mut parts = [granules.clone(), 0..0];
        let pages = os::get_enclosed_pages(self.cells(granules.clone()));
        // SAFETY: these cells must become zero.
        if tag == 0
            && pages.len() >= MIN_DISCARD_SIZE
            && unsafe { os::discard(pages.clone()) }.is_ok()
        {
            let to_address = |cells: usize| (cells - self.offset) << SCALE;
            parts = [granules.start..to_address(pages.start), to_address(pages.end)..granules.end];
        }
        for part in parts {
            // SAFETY: each part is empty, or within `granules`.
            if !unsafe { self.all_cells_equal(part.clone(), self.splat_cell(tag, 0)) } {
                self.fill(part, tag, 0);
            }
        }
        if self.read_cell(granules.end) != usize::from(tag) << 8 {
            self.repair_before(granules.end);
        }
    }
}

/// # Safety
/// `cells` is a range of whole cells in the shadow.
#[inline(always)]
unsafe fn fill_cells(cells: Range<usize>, word: u64) {
    // SAFETY: each store is within `cells`, and starts on a cell.
    unsafe {
        match cells.end - cells.start {
            0 => {}
            1 => store(cells.start, word as u8),
            2..4 => store_at_both_ends(cells, word as u16),
            4..8 => store_at_both_ends(cells, word as u32),
            8..16 => store_at_both_ends(cells, word),
            16..=32 => store_at_both_ends(cells, [word; 2]),
            33..=64 => store_at_both_ends(cells, [word; 4]),
            _ => fill_many_cells(cells, word),
        }
    }
}

/// # Safety
/// A `T` at `address` is within the shadow.
#[inline(always)]
unsafe fn store<T>(address: usize, value: T) {
    // SAFETY: guaranteed by the caller.
    unsafe { (address as *mut T).write_unaligned(value) };
}

/// # Safety
/// `cells` is within the shadow, and at least the size of a `T`.
#[inline(always)]
unsafe fn store_at_both_ends<T: Copy>(cells: Range<usize>, value: T) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        store(cells.start, value);
        store(cells.end - size_of::<T>(), value);
    }
}

/// Calls nothing in libc.
///
/// # Safety
/// `cells` is within the shadow, and has at least 32 bytes.
#[inline(never)]
unsafe fn fill_many_cells(cells: Range<usize>, word: u64) {
    // An opaque word keeps this from becoming a call to memset.
    let word = arch::opaque(word as usize);
    // SAFETY: guaranteed by the caller.
    unsafe {
        (cells.start..cells.end - 32).step_by(32).for_each(|address| store(address, [word; 4]));
        store(cells.end - 32, [word; 4]);
    }
}
