//! The memory behind the heap, and its mapping once for each tag.
//!
//! It is shared anonymous memory, duplicated by `mremap`. There is no descriptor for the program
//! to close, and no file for `ulimit -f` to limit.

use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_abi::shadow::OFFSET;
use prustsan_abi::tag::{self, ALIAS_SIZE, ALIASES, CELL_TABLE, COUNT, UNTAG_TABLE};
use prustsan_platform::arch::{HUGE_PAGE, PAGE, syscall};
use prustsan_platform::os::{self, Advice, Errno};
use prustsan_platform::{TaggedPointer, paging};

const SIZE: usize = ALIAS_SIZE as usize;
/// Alias 0, through which checked code goes.
pub const UNTAGGED: Range<usize> = ALIASES as usize..ALIASES as usize + SIZE;

pub const ALL_ALIASES: Range<usize> = UNTAGGED.start..UNTAGGED.start + COUNT as usize * SIZE;

/// Where the current [`BackingStore`] is mapped for the runtime alone.
static CURRENT: AtomicUsize = AtomicUsize::new(0);

/// Memory for a whole heap, by the address of a mapping of it that is no alias and is never protected.
#[derive(Clone, Copy, PartialEq)]
pub struct BackingStore(usize);

impl BackingStore {
    pub fn new() -> Result<BackingStore, Errno> {
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let reservation = os::map(SIZE + HUGE_PAGE)?;
        let start = reservation.next_multiple_of(HUGE_PAGE);
        // SAFETY: every range is within the reservation.
        unsafe {
            os::mmap(start, SIZE, os::READ_WRITE, flags | libc::MAP_FIXED, -1, 0)?;
            os::unmap(reservation..start);
            os::unmap(start + SIZE..reservation + SIZE + HUGE_PAGE);
        }
        os::advise(start..start + SIZE, Advice::LeaveOutOfDumps);
        Ok(BackingStore(start))
    }

    pub fn current() -> BackingStore {
        BackingStore(CURRENT.load(Relaxed))
    }

    /// The range of this store's own mapping that corresponds to `addresses` in alias 0.
    pub fn to_backing_range(self, addresses: Range<usize>) -> Range<usize> {
        let start = self.0 + (addresses.start - UNTAGGED.start);
        start..start + addresses.len()
    }

    /// Makes every alias show this store.
    ///
    /// # Safety
    /// It holds what the heap does, and no other thread is running.
    pub unsafe fn install(self) -> Result<(), Errno> {
        CURRENT.store(self.0, Relaxed);
        // SAFETY: guaranteed by the caller.
        (0..COUNT as usize).try_for_each(|alias| unsafe {
            duplicate(self.0..self.0 + SIZE, Some(UNTAGGED.start + alias * SIZE)).map(drop)
        })
    }

    /// # Safety
    /// It is not the current one.
    pub unsafe fn release(self) {
        // SAFETY: no alias shows this store.
        unsafe { os::unmap(self.0..self.0 + SIZE) };
    }
}

/// Maps the shared memory at `pages` a second time, at `target` or at any free address.
///
/// # Safety
/// Nothing needs what `target` showed.
pub unsafe fn duplicate(pages: Range<usize>, target: Option<usize>) -> Result<usize, Errno> {
    let flags = libc::MREMAP_MAYMOVE | if target.is_some() { libc::MREMAP_FIXED } else { 0 };
    let arguments = [pages.start, 0, pages.len(), flags as usize, target.unwrap_or(0)];
    // SAFETY: guaranteed by the caller.
    os::decode_result(unsafe { syscall(libc::SYS_mremap, arguments) })
}

/// Releases the memory behind `pages` of alias 0. They read as zero afterwards.
///
/// # Safety
/// Nothing needs their contents.
pub unsafe fn discard(pages: Range<usize>) -> Result<usize, Errno> {
    // SAFETY: guaranteed by the caller.
    unsafe { os::madvise(BackingStore::current().to_backing_range(pages), libc::MADV_REMOVE) }
        .map(|()| 0)
}

/// Faults in the whole huge pages of a range. Shared memory seldom gets them unless it is collapsed.
pub fn populate(range: Range<usize>) {
    paging::populate(range, |page| {
        // The kernel collapses no range that is empty.
        os::advise(page.start..page.start + PAGE, Advice::Populate);
        os::advise(page, Advice::Collapse);
    });
}

/// Maps the aliases, and the tables by which instrumented code splits a pointer into tag and
/// address.
pub fn open() -> Result<(), Errno> {
    os::reserve(ALL_ALIASES, libc::PROT_NONE)?;
    os::reserve(UNTAG_TABLE as usize..OFFSET as usize, os::READ_WRITE)?;
    // SAFETY: all these ranges were just reserved.
    unsafe {
        for tag in 0..COUNT {
            let alias = tag::apply_tag(ALIASES, tag as u8);
            let index = tag::get_table_index(alias);
            (UNTAG_TABLE as *mut u64).add(index).write(alias - ALIASES);
            (CELL_TABLE as *mut u16).add(index).write((tag as u16) << 8);
        }
        os::protect(UNTAG_TABLE as usize..OFFSET as usize, libc::PROT_READ)?;
        let store = BackingStore::new()?;
        // Mapping into a gap takes half the time of mapping over a reservation.
        os::unmap(ALL_ALIASES);
        store.install()
    }
}

/// Whether `pointer` is in memory that a forked child gets from the runtime rather than from the kernel.
pub fn is_in_aliased_heap(pointer: TaggedPointer) -> bool {
    prustsan_allocator::HEAP.range().contains(&pointer.address())
}
