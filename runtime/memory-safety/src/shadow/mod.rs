//! Shadow memory, whose encoding is in `prustsan_abi::shadow`.
//!
//! Safe functions ignore the part of a range that has no cells, so they never access memory
//! outside the shadow.

mod extent;
mod gap;
mod lazy;
mod poison;
mod query;
#[cfg(test)]
mod tests;
mod write;

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16};

use prustsan_abi::shadow::{self as abi, Geometry, Poison};
use prustsan_platform::arch::{self, ADDRESS_LIMIT, HUGE_PAGE};
use prustsan_platform::os::{self, Advice, Errno};
use prustsan_platform::{TaggedPointer, paging};

const MAX_EXTENT: usize = abi::MAX_EXTENT as usize;

/// The shadow of every address below `ADDRESS_LIMIT`. All of it is readable and writable, except
/// the shadow of the shadow itself.
#[derive(Clone, Copy)]
pub struct Shadow {
    geometry: Geometry,
    offset: usize,
}

#[inline(always)]
pub fn shadow() -> Shadow {
    let geometry = if cfg!(feature = "tags") { Geometry::TAGGED } else { Geometry::UNTAGGED };
    Shadow { geometry, offset: abi::OFFSET as usize }
}

impl Shadow {
    pub fn reserve(self) -> Result<(), Errno> {
        os::reserve(self.extent(), os::READ_WRITE)?;
        os::advise(self.extent(), Advice::SmallPages);
        self.close_gap()
    }

    /// Requests huge pages for the shadow that follows `addresses`, which are used densely.
    pub fn expect_dense(self, addresses: Range<usize>) {
        let cells = self.cells(addresses);
        let pages = cells.start.next_multiple_of(HUGE_PAGE)..cells.end.next_multiple_of(HUGE_PAGE);
        if !pages.is_empty() {
            paging::advise_huge_pages(pages);
        }
    }

    #[inline(always)]
    pub fn granule(self) -> usize {
        self.geometry.granule as usize
    }

    #[inline(always)]
    fn align_down(self, address: usize) -> usize {
        address - address % self.granule()
    }

    #[inline(always)]
    pub fn has_tags(self) -> bool {
        self.geometry.is_tagged()
    }

    /// Whether a tag selects one of several mappings of the heap, so that checked code untags pointers.
    #[inline(always)]
    pub fn has_aliases(self) -> bool {
        self.has_tags() && arch::TAGS_NEED_ALIASES
    }

    /// The tag of `pointer`, which is always 0 in address mode.
    #[inline(always)]
    pub fn get_tag(self, pointer: TaggedPointer) -> u8 {
        if self.has_tags() { pointer.tag() } else { 0 }
    }

    #[inline(always)]
    pub fn untag(self, pointer: TaggedPointer) -> usize {
        if self.has_tags() { pointer.address() } else { pointer.to_bits() }
    }

    #[inline(always)]
    pub fn cell_address(self, address: usize) -> usize {
        self.offset.wrapping_add(address / self.granule() * self.geometry.cell_bytes() as usize)
    }

    /// The memory of the cells of every granule that overlaps `addresses`.
    #[inline(always)]
    pub fn cells(self, addresses: Range<usize>) -> Range<usize> {
        self.cell_address(addresses.start)..self.cell_address(addresses.end + self.granule() - 1)
    }

    /// The cell of `address`, as `tag << 8 | extent code`. From `ADDRESS_LIMIT` on, it allows no
    /// access. Like instrumented code, this faults on an address in the shadow.
    #[inline(always)]
    pub fn read_cell(self, address: usize) -> usize {
        let cell = self.cell_address(address);
        // SAFETY: the cell is aligned, and within the shadow.
        unsafe {
            match self.has_tags() {
                _ if address >= ADDRESS_LIMIT => u8::MAX.into(),
                true => AtomicU16::from_ptr(cell as *mut u16).load(Relaxed).into(),
                false => AtomicU8::from_ptr(cell as *mut u8).load(Relaxed).into(),
            }
        }
    }

    /// The tag of the memory at `address`.
    #[inline(always)]
    pub fn read_tag(self, address: usize) -> u8 {
        (self.read_cell(address) >> 8) as u8
    }

    /// How many bytes from the start of the granule of `address` are addressable, by its cell alone.
    #[inline(always)]
    fn read_extent(self, address: usize) -> usize {
        MAX_EXTENT.saturating_sub(self.read_cell(address) & 0xff)
    }

    pub fn read_poison(self, address: usize) -> Option<Poison> {
        self.has_cell(address).then(|| Poison::from_byte(self.read_cell(address) as u8))?
    }

    /// Why `address` is not addressable. In an object's last granule, the next granule says why.
    pub fn find_poison(self, address: usize) -> Option<Poison> {
        self.read_poison(address)
            .or_else(|| self.read_poison(address.saturating_add(self.granule())))
    }

    /// A word filled with copies of the cell that has `tag` and the extent `code`.
    #[inline(always)]
    fn splat_cell(self, tag: u8, code: u8) -> u64 {
        match self.has_tags() {
            true => (u64::from(tag) << 8 | u64::from(code)) * 0x0001_0001_0001_0001,
            false => u64::from(code) * 0x0101_0101_0101_0101,
        }
    }
}
