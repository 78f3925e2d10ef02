//! Emulates the private-memory behavior of mapping calls on the pages of a heap block.
//!
//! A block is reached through two aliases, its tag's and alias 0, so each change is made in both.

use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;

use prustsan_platform::TaggedPointer;
use prustsan_platform::arch::syscall;
use prustsan_platform::mapping::{self, MapRequest};
use prustsan_platform::os::{self, Errno};
use prustsan_platform::sync::{Mutex, MutexGuard};
use rangemap::{RangeMap, RangeSet};

use crate::aliases::{self, BackingStore, UNTAGGED, duplicate};

/// Linux 6.15 accepts these for shared memory. They keep its contents.
const MADV_GUARD_INSTALL: c_int = 102;
const MADV_GUARD_REMOVE: c_int = 103;
/// Each protected range adds two mappings, in each of two aliases. Beyond this many, `PROT_NONE`
/// becomes a guard region, which adds none but faults with `SEGV_MAPERR` for `SEGV_ACCERR`.
const MAX_PROTECTED_RANGES: usize = 2048;

/// The program's changes to the aliases, which a forked child must replay.
pub struct PageChanges {
    /// Protections other than read and write.
    protections: RangeMap<usize, c_int>,
    /// Guard regions that stand for `PROT_NONE`.
    emulated_protections: RangeSet<usize>,
    /// Guard regions that the program installed itself.
    guard_regions: RangeSet<usize>,
    /// Shared mappings over the heap, each with the distance to its persistent duplicate.
    overlays: RangeMap<usize, usize>,
}

static CHANGES: Mutex<PageChanges> = Mutex::new(PageChanges {
    protections: RangeMap::new(),
    emulated_protections: RangeSet::new(),
    guard_regions: RangeSet::new(),
    overlays: RangeMap::new(),
});

/// Keeps other threads from making changes.
pub fn lock() -> MutexGuard<'static, PageChanges> {
    CHANGES.lock()
}

impl PageChanges {
    /// # Safety
    /// The aliases have just been mapped afresh.
    pub unsafe fn replay(&self) -> Result<(), Errno> {
        // SAFETY: restores what the program had requested.
        unsafe {
            for (pages, &distance) in self.overlays.iter() {
                duplicate(
                    pages.start.wrapping_add(distance)..pages.end.wrapping_add(distance),
                    Some(pages.start),
                )?;
            }
            for pages in self.emulated_protections.iter().chain(self.guard_regions.iter()) {
                os::madvise(pages.clone(), MADV_GUARD_INSTALL)?;
            }
            self.protections
                .iter()
                .try_for_each(|(pages, &protection)| os::protect(pages.clone(), protection))
        }
    }

    /// Removes the changes that a new mapping over `alias` has undone.
    fn remove_changes(&mut self, alias: Range<usize>) {
        self.protections.remove(alias.clone());
        self.emulated_protections.remove(alias.clone());
        self.guard_regions.remove(alias.clone());
        self.overlays.remove(alias);
    }

    /// # Safety
    /// Nothing may need the access to `alias` that `protection` takes away.
    unsafe fn protect(&mut self, alias: Range<usize>, protection: c_int) -> Result<(), Errno> {
        // SAFETY: guaranteed by the caller.
        if protection == libc::PROT_NONE
            && self.protections.len() >= MAX_PROTECTED_RANGES
            && unsafe { os::madvise(alias.clone(), MADV_GUARD_INSTALL) }.is_ok()
        {
            self.emulated_protections.insert(alias);
            return Ok(());
        }
        // SAFETY: guaranteed by the caller.
        unsafe { os::protect(alias.clone(), protection) }?;
        if self.emulated_protections.overlaps(&alias) {
            let mut unguarded = self.guard_regions.gaps(&alias);
            // SAFETY: only adds access.
            unguarded.try_for_each(|pages| unsafe { os::madvise(pages, MADV_GUARD_REMOVE) })?;
            self.emulated_protections.remove(alias.clone());
        }
        match protection {
            os::READ_WRITE => self.protections.remove(alias),
            _ => self.protections.insert(alias, protection),
        }
        Ok(())
    }
}

/// Whole pages of the heap, in the alias that the program passed.
pub struct HeapPages(Range<usize>);

impl HeapPages {
    pub fn in_heap(pointers: Range<usize>) -> Option<HeapPages> {
        let pages = HeapPages(pointers);
        (UNTAGGED.contains(&pages.untagged().start) && pages.untagged().end <= UNTAGGED.end)
            .then_some(pages)
    }

    fn untagged(&self) -> Range<usize> {
        let start = TaggedPointer::from_bits(self.0.start).address();
        start..start + self.0.len()
    }

    fn get_aliases(&self) -> [Range<usize>; 2] {
        [self.0.clone(), self.untagged()]
    }

    fn protect(&self, protection: c_int) -> Result<usize, Errno> {
        let mut changes = lock();
        for alias in self.get_aliases() {
            // SAFETY: the program asked for it.
            unsafe { changes.protect(alias, protection) }?;
        }
        Ok(0)
    }

    fn install_guard_region(&self) -> Result<usize, Errno> {
        for alias in self.get_aliases() {
            let mut changes = lock();
            // SAFETY: the program asked for it.
            unsafe { os::madvise(alias.clone(), MADV_GUARD_INSTALL) }?;
            changes.guard_regions.insert(alias);
        }
        self.discard()
    }

    fn remove_guard_region(&self) -> Result<usize, Errno> {
        let mut changes = lock();
        for alias in self.get_aliases() {
            let mut accessible = changes.emulated_protections.gaps(&alias);
            // SAFETY: only adds access.
            accessible.try_for_each(|pages| unsafe { os::madvise(pages, MADV_GUARD_REMOVE) })?;
            changes.guard_regions.remove(alias);
        }
        Ok(0)
    }

    /// Makes them zeroed pages of the heap again.
    pub fn reset(&self, protection: c_int) -> Result<usize, Errno> {
        let mut changes = lock();
        // SAFETY: the program asked for it.
        unsafe {
            aliases::discard(self.untagged())?;
            for alias in self.get_aliases() {
                duplicate(
                    BackingStore::current().to_backing_range(self.untagged()),
                    Some(alias.start),
                )?;
                changes.remove_changes(alias);
            }
        }
        drop(changes);
        self.protect(protection)
    }

    /// Performs `mapping`, which is fixed on these pages.
    pub fn replace(&self, mapping: &MapRequest) -> Result<usize, Errno> {
        let source_start =
            // SAFETY: this request replaces no mapping.
            unsafe { MapRequest { address: 0, flags: mapping.flags & !libc::MAP_FIXED, ..*mapping }.map() }?;
        let source = source_start..source_start + self.0.len();
        // SAFETY: the program asked for it, and `source` is ours.
        unsafe {
            if mapping.flags & libc::MAP_SHARED != 0 {
                let mut changes = lock();
                for alias in self.get_aliases() {
                    duplicate(source.clone(), Some(alias.start))?;
                    changes.remove_changes(alias.clone());
                    changes.overlays.insert(alias.clone(), source_start.wrapping_sub(alias.start));
                }
            } else {
                os::unmap(source);
                self.reset(os::READ_WRITE)?;
                if mapping.flags & libc::MAP_ANONYMOUS == 0 {
                    self.read_file(mapping.descriptor, mapping.offset);
                }
            }
        }
        self.protect(mapping.protection).map(|_| self.0.start)
    }

    /// Two private mappings of a file would diverge at the first write, so the pages get a copy of
    /// it.
    ///
    /// # Safety
    /// Nothing needs the contents of these pages.
    unsafe fn read_file(&self, descriptor: c_int, offset: usize) {
        let (pages, mut read_size) = (self.untagged(), 0);
        // SAFETY: guaranteed by the caller.
        while let Ok(count @ 1..) = os::decode_result(unsafe {
            syscall(
                libc::SYS_pread64,
                [
                    descriptor as usize,
                    pages.start + read_size,
                    pages.len() - read_size,
                    offset + read_size,
                ],
            )
        }) {
            read_size += count;
        }
    }

    fn discard(&self) -> Result<usize, Errno> {
        let heap_pages: Vec<_> = lock().overlays.gaps(&self.untagged()).collect();
        // SAFETY: the program asked for it.
        heap_pages.into_iter().try_fold(0, |_, pages| unsafe { aliases::discard(pages) })
    }
}

/// Performs `mprotect` on a heap block. Returns `None` for other memory.
pub fn protect(address: usize, size: usize, protection: c_int) -> Option<Result<usize, Errno>> {
    Some(mapping::get_page_range(address, size).and_then(HeapPages::in_heap)?.protect(protection))
}

/// Performs `madvise` on a heap block. Returns `None` if the kernel's behaviour is already right.
pub fn advise(address: usize, size: usize, advice: c_int) -> Option<Result<usize, Errno>> {
    let pages = mapping::get_page_range(address, size).and_then(HeapPages::in_heap)?;
    match advice {
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED | libc::MADV_FREE => Some(pages.discard()),
        MADV_GUARD_INSTALL => Some(pages.install_guard_region()),
        MADV_GUARD_REMOVE => Some(pages.remove_guard_region()),
        libc::MADV_REMOVE => Some(Err(Errno(libc::EINVAL))),
        _ => None,
    }
}
