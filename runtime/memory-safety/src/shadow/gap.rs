//! The shadow gap: the cells of the shadow itself. No object lies in the shadow, so nothing needs
//! them.

use core::ops::Range;

use prustsan_abi::shadow::Poison;
use prustsan_abi::tag;
use prustsan_options::options;
use prustsan_platform::arch::ADDRESS_LIMIT;
use prustsan_platform::os::{self, Errno};

use super::Shadow;

impl Shadow {
    /// The addresses that the shadow occupies.
    #[inline(always)]
    pub fn extent(self) -> Range<usize> {
        self.cells(0..ADDRESS_LIMIT)
    }

    /// Excludes the first and the last page, which wide loads of adjacent cells can reach.
    #[inline(always)]
    fn gap(self) -> Range<usize> {
        let cells = self.cells(self.extent());
        os::get_enclosed_pages(cells.start + 1..cells.end - 1)
    }

    /// Makes the check of a wild pointer into the shadow fault.
    pub(super) fn close_gap(self) -> Result<(), Errno> {
        // SAFETY: the cell is in the first page of the shadow's own, which stays writable.
        unsafe {
            *(self.cell_address(self.extent().start) as *mut u8) = Poison::GlobalRedzone as u8
        };
        let gap = self.gap();
        // The tag lookup of an invalid pointer may read this far.
        let tables_end = tag::TABLES_END as usize;
        let readable = gap.start..if self.has_aliases() { tables_end } else { gap.start };
        // SAFETY: nothing needs these cells.
        unsafe {
            os::protect(readable.end..gap.end, libc::PROT_NONE)?;
            os::protect(readable, libc::PROT_READ)
        }
    }

    /// Unmaps the gap for the program's use, as CUDA needs, except the cells that then describe it.
    pub fn open_gap(self) -> Result<(), Errno> {
        let gap = self.gap();
        let cells = os::get_enclosing_pages(self.cells(gap.clone()));
        // SAFETY: nothing has used the gap.
        unsafe {
            os::unmap(cells.end..gap.end);
            os::protect(cells, os::READ_WRITE)
        }
    }

    /// The end of the run of addresses with cells that includes `address`. It is at most `address`
    /// if that has no cell.
    #[inline(always)]
    pub fn get_limit(self, address: usize) -> usize {
        match address {
            _ if address >= self.extent().end => ADDRESS_LIMIT,
            _ if self.gap().contains(&address) && !options().protect_shadow_gap => self.gap().end,
            _ => self.extent().start,
        }
    }

    #[inline(always)]
    pub fn has_cell(self, address: usize) -> bool {
        address < self.get_limit(address)
    }
}
