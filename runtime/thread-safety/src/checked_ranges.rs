//! A loop's accesses that are a stride apart, as down a matrix's column.
//!
//! Their cells are far apart too, and slow to read. So a task remembers the strided accesses that it has
//! made. They are repeats until it releases, or frees memory that they may have been in.

use alloc::boxed::Box;
use alloc::vec;

use prustsan_platform::Site;
use prustsan_race_detector::{AccessKind, Stamp};

use crate::entry;
use crate::local::{thread_state, with_task};
use crate::task::MemoryAccess;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct StridedAccess {
    address: usize,
    size: usize,
    stride: usize,
    repeats: usize,
    is_write: bool,
}

#[derive(Default)]
pub struct CheckedRanges {
    /// Each with the stamp and the `generation` under which it was made.
    table: Option<Box<[(StridedAccess, Stamp, u64)]>>,
    generation: u64,
}

impl CheckedRanges {
    const LENGTH: usize = 2048;
    /// A shorter access is not worth an entry.
    const MIN_REPEATS: usize = 8;

    #[inline(always)]
    pub fn clear(&mut self) {
        self.generation += 1;
    }

    /// Adds `access`, and says whether it was missing.
    fn insert(&mut self, access: StridedAccess, stamp: Stamp) -> bool {
        let table = self
            .table
            .get_or_insert_with(|| vec![Default::default(); CheckedRanges::LENGTH].into());
        // Neighbouring columns get neighbouring indexes.
        let index = access.address / access.size
            + (access.address >> 16) * 67
            + usize::from(access.is_write) * 997;
        let entry = (access, stamp, self.generation);
        core::mem::replace(&mut table[index % CheckedRanges::LENGTH], entry) != entry
    }
}

#[inline(always)]
fn check_strided(site: Site, access: StridedAccess) {
    let is_known = access.repeats >= CheckedRanges::MIN_REPEATS
        && with_task(|task| {
            task.ignoring == 0 && !task.checked_ranges.insert(access, thread_state().stamp())
        }) == Some(true);
    if !is_known {
        let kind = if access.is_write { AccessKind::Write } else { AccessKind::Read };
        for index in 0..=access.repeats {
            let address = access.address.wrapping_add(index.wrapping_mul(access.stride));
            entry::check_element(MemoryAccess::by_program(site, address, access.size, kind));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_read_strided(address: usize, size: usize, stride: usize, repeats: usize) {
    check_strided(
        Site::caller(),
        StridedAccess { address, size, stride, repeats, is_write: false },
    );
}

#[unsafe(no_mangle)]
extern "C" fn __prustsan_write_strided(address: usize, size: usize, stride: usize, repeats: usize) {
    check_strided(Site::caller(), StridedAccess { address, size, stride, repeats, is_write: true });
}
