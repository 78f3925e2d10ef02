//! Mapping pages, and advice about them.

use core::ffi::c_int;
use core::ops::Range;

use rustix::mm;

use super::{Errno, decode_result};
use crate::arch::{ADDRESS_LIMIT, PAGE, syscall};

pub const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// # Safety
/// With `MAP_FIXED`, nothing may still use what `address` held.
pub unsafe fn mmap(
    address: usize,
    size: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: usize,
) -> Result<usize, Errno> {
    unsafe {
        let [protection, flags, descriptor] =
            [protection, flags, descriptor].map(|value| value as usize);
        decode_result(syscall(
            libc::SYS_mmap,
            [address, size, protection, flags, descriptor, offset],
        ))
    }
}

/// New zeroed pages, which cost nothing until they are touched.
pub fn map(size: usize) -> Result<usize, Errno> {
    // SAFETY: replaces nothing.
    unsafe { mmap(0, size, READ_WRITE, ANONYMOUS, -1, 0) }
}

/// Claims exactly `range` as zeroed pages that core dumps leave out. `EEXIST` means it is in use.
pub fn reserve(range: Range<usize>, protection: c_int) -> Result<(), Errno> {
    let flags = ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: replaces nothing.
    unsafe { mmap(range.start, range.len(), protection, flags, -1, 0) }?;
    advise(range, Advice::LeaveOutOfDumps);
    Ok(())
}

/// # Safety
/// Nothing may use the range again.
pub unsafe fn unmap(range: Range<usize>) {
    unsafe {
        _ = mm::munmap(range.start as _, range.len());
    }
}

/// # Safety
/// Nothing may need the access that this takes away.
pub unsafe fn protect(range: Range<usize>, protection: c_int) -> Result<(), Errno> {
    unsafe {
        let flags = mm::MprotectFlags::from_bits_retain(protection as u32);
        Ok(mm::mprotect(range.start as _, range.len(), flags)?)
    }
}

/// Releases private pages to the kernel. They read as zero afterwards.
///
/// # Safety
/// Nothing may need their contents.
pub unsafe fn discard(range: Range<usize>) -> Result<(), Errno> {
    unsafe { madvise(range, libc::MADV_DONTNEED) }
}

/// Replaces `pages` with new private ones, and resets their protection and advice.
///
/// # Safety
/// Nothing may need their contents.
pub unsafe fn map_over(pages: Range<usize>) -> Result<(), Errno> {
    // SAFETY: guaranteed by the caller.
    unsafe { mmap(pages.start, pages.len(), READ_WRITE, ANONYMOUS | libc::MAP_FIXED, -1, 0) }
        .map(drop)
}

/// Moves the physical memory of the private `pages` to `target`, and leaves `pages` mapped but
/// empty. The target is readable and writable afterwards, even on failure.
///
/// # Safety
/// Nothing may need the contents of either range.
pub unsafe fn move_pages(pages: Range<usize>, target: usize) -> Result<(), Errno> {
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP;
    let arguments = [pages.start, pages.len(), pages.len(), flags as usize, target];
    let target = target..target + pages.len();
    // SAFETY: guaranteed by the caller.
    unsafe {
        let result = decode_result(syscall(libc::SYS_mremap, arguments)).map(drop);
        // The pages keep their protection, and a failed call may have unmapped the target.
        if protect(target.clone(), READ_WRITE).is_err() {
            _ = map_over(target);
        }
        result
    }
}

/// Hints that leave memory's contents alone.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Advice {
    HugePages = libc::MADV_HUGEPAGE,
    SmallPages = libc::MADV_NOHUGEPAGE,
    LeaveOutOfDumps = libc::MADV_DONTDUMP,
    KeepInDumps = libc::MADV_DODUMP,
    /// Takes all the range's page faults at once.
    Populate = libc::MADV_POPULATE_WRITE,
    /// Turns the range into huge pages now, whatever the system's policy.
    Collapse = libc::MADV_COLLAPSE,
}

pub fn advise(range: Range<usize>, advice: Advice) {
    let pages = get_enclosing_pages(range);
    // SAFETY: see `Advice`. A kernel that lacks one refuses it, which only costs time.
    _ = unsafe { madvise(pages, advice as c_int) };
}

/// Calls `madvise` with any `advice`, and returns its result.
///
/// # Safety
/// Nothing may need the contents or the access that `advice` takes away.
pub unsafe fn madvise(pages: Range<usize>, advice: c_int) -> Result<(), Errno> {
    unsafe {
        decode_result(syscall(libc::SYS_madvise, [pages.start, pages.len(), advice as usize]))
            .map(drop)
    }
}

/// Sets bit 0 of each byte of `residency` if that page, counted from `start`, is in memory. Fails
/// with `ENOMEM` if one is not mapped.
pub fn query_residency(start: usize, residency: &mut [u8]) -> Result<(), Errno> {
    let arguments = [start, residency.len() * PAGE, residency.as_mut_ptr().expose_provenance()];
    // SAFETY: writes one byte of `residency` for each page.
    decode_result(unsafe { syscall(libc::SYS_mincore, arguments) }).map(drop)
}

/// Whether any page of the system is in swap, where [`query_residency`] does not see it.
pub fn is_swap_in_use() -> bool {
    let info = rustix::system::sysinfo();
    info.freeswap != info.totalswap
}

pub fn get_enclosing_pages(range: Range<usize>) -> Range<usize> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

/// The whole pages in `range`, which may be none.
pub fn get_enclosed_pages(range: Range<usize>) -> Range<usize> {
    let start = range.start.next_multiple_of(PAGE);
    start..start.max(range.end / PAGE * PAGE)
}

/// Copies from memory that may be unmapped or protected, and returns whether all of it was readable.
pub fn try_read_memory(address: usize, into: &mut [u8]) -> bool {
    // The kernel reads the new mask before it rejects the invalid operation.
    // SAFETY: changes nothing.
    let probe =
        |page: usize| unsafe { syscall(libc::SYS_rt_sigprocmask, [usize::MAX, page.max(8), 0, 8]) };
    let is_readable = address < ADDRESS_LIMIT
        && get_enclosing_pages(address..address + into.len())
            .step_by(PAGE)
            .all(|page| probe(page) != -libc::EFAULT as isize);
    if is_readable {
        // SAFETY: readable, as just found.
        (address..)
            .zip(into)
            .for_each(|(at, byte)| *byte = unsafe { (at as *const u8).read_volatile() });
    }
    is_readable
}
