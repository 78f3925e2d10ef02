//! The arguments and results of the program's mapping calls.

use core::ffi::c_int;
use core::ops::Range;

use crate::arch::{ADDRESS_LIMIT, PAGE};
use crate::os::{self, Errno};

/// The arguments of `mmap`.
#[derive(Clone, Copy)]
pub struct MapRequest {
    pub address: usize,
    pub size: usize,
    pub protection: c_int,
    pub flags: c_int,
    pub descriptor: c_int,
    pub offset: usize,
}

impl MapRequest {
    /// # Safety
    /// With `MAP_FIXED`, nothing may still use the pages that this replaces.
    pub unsafe fn map(&self) -> Result<usize, Errno> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            os::mmap(
                self.address,
                self.size,
                self.protection,
                self.flags,
                self.descriptor,
                self.offset,
            )
        }
    }

    /// The pages that `MAP_FIXED` replaces, if any.
    pub fn get_replaced_pages(&self) -> Option<Range<usize>> {
        get_page_range(self.address, self.size).filter(|_| self.flags & libc::MAP_FIXED != 0)
    }
}

/// The backing of newly mapped pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MappingSource {
    Anonymous,
    File,
    /// The backing of the pages in this thread's last `on_unmapping` event.
    Moved,
}

/// The pages that a call names, unless the kernel is sure to refuse them.
pub fn get_page_range(address: usize, size: usize) -> Option<Range<usize>> {
    let end = address.checked_add(size).filter(|&end| end <= ADDRESS_LIMIT)?;
    (address.is_multiple_of(PAGE) && size > 0).then(|| address..end.next_multiple_of(PAGE))
}

/// A system call's result, as libc gives it.
pub fn to_libc_result(result: Result<usize, Errno>) -> usize {
    result.unwrap_or_else(|Errno(error)| {
        os::set_errno(error);
        usize::MAX
    })
}
