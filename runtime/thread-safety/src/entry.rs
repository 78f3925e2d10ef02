//! What instrumented code calls for a plain access that its inline test did not pass.

use prustsan_abi::thread::{GRANULE, SHARED, head_mask, read_mask};
use prustsan_platform::{Site, preserve_most};
use prustsan_race_detector::access::Access;
use prustsan_race_detector::{AccessKind, Entry, Stamp, range, read_set};

use crate::local::{thread_state, with_task};
use crate::task::{MemoryAccess, Task};

/// Checks an access of any size.
#[inline(always)]
pub fn check_access(access: MemoryAccess) {
    if !range::is_repeat(thread_state().stamp(), access.range(), access.kind) {
        check_range_slow(access);
    }
}

/// As [`check_access`], for the program's access that is likely to be a scalar.
#[inline(always)]
pub fn check_element(element: MemoryAccess) {
    let MemoryAccess { site, address, size, kind, .. } = element;
    match (size, kind.is_write()) {
        (4, false) => Scalar::<4, false>::check_scalar(address, Some(site)),
        (4, true) => Scalar::<4, true>::check_scalar(address, Some(site)),
        (8, false) => Scalar::<8, false>::check_scalar(address, Some(site)),
        (8, true) => Scalar::<8, true>::check_scalar(address, Some(site)),
        _ => check_access(element),
    }
}

#[inline(never)]
fn check_range_slow(access: MemoryAccess) {
    with_task(|task| {
        task.check_range(access);
        task.report_conflicts(access);
    });
}

/// A plain access of `SIZE` bytes. Each step ends in a jump to the next, rarer one, so that the
/// common ones save no registers.
struct Scalar<const SIZE: usize, const WRITES: bool>;

impl<const SIZE: usize, const WRITES: bool> Scalar<SIZE, WRITES> {
    const KIND: AccessKind = if WRITES { AccessKind::Write } else { AccessKind::Read };
    /// For the head's test, the read cell's test and a renewal, by the offset in the granule.
    const MASKS: [[u64; GRANULE as usize]; 3] = {
        let (mut masks, mut offset) = ([[0; _]; _], 0);
        while offset < GRANULE {
            masks[0][offset as usize] = head_mask(offset, SIZE as u64, WRITES);
            masks[1][offset as usize] = read_mask(offset, SIZE as u64);
            masks[2][offset as usize] = read_set::get_other_bytes_mask(offset, SIZE as u64);
            offset += 1;
        }
        masks
    };

    #[inline(always)]
    fn get_access(stamp: Stamp, address: usize) -> Access {
        Access::within_granule(stamp, address, SIZE, Self::KIND)
    }

    /// Without a site, the access is that of the caller of the function that this is written in.
    #[inline(always)]
    fn check_scalar(address: usize, site: Option<Site>) {
        let head = Self::get_access(Stamp::ORIGIN, address).load_head();
        let mask = (&Self::MASKS)[0][address % GRANULE as usize];
        if thread_state().passes_head_test(head, mask) {
            return;
        }
        let site = match site {
            Some(site) => site,
            None => Site::caller(),
        };
        Self::check_beyond_head(address, head, site);
    }

    /// For an access that has just failed the test of its head.
    extern "C" fn check_after_test(address: usize, _: usize, site: Site) {
        let head = Self::get_access(Stamp::ORIGIN, address).load_head();
        Self::check_beyond_head(address, head, site);
    }

    #[inline(always)]
    fn check_beyond_head(address: usize, head: Entry, site: Site) {
        if WRITES || !head.has(SHARED) {
            return Self::record(address, head, site);
        }
        let offset = address % GRANULE as usize;
        let (cell, difference) = thread_state().test_read_cell(address, (&Self::MASKS)[1][offset]);
        if difference == 0 {
        } else if difference & read_set::UNREAD_MASK | cell & (&Self::MASKS)[2][offset] == 0 {
            Self::renew_read(address, cell, site, cell ^ difference);
        } else {
            Self::record(address, head, site);
        }
    }

    /// Most shared reads are of bytes that the thread has read in an earlier epoch.
    #[inline(never)]
    fn renew_read(address: usize, old: u64, site: Site, new: u64) {
        prustsan_platform::arch::prefetch(address);
        let local = thread_state();
        // SAFETY: every path leaves once, after its last use of the task.
        let Some(task) = (unsafe { local.enter_to_record() }) else {
            return Self::check_generic(address, site);
        };
        if local.entered.get() != 0 {
            return Self::renew_read_with_stack(address, old, site, new, task);
        }
        Self::renew_logged_read(address, old, site, new, task);
    }

    #[inline(never)]
    fn renew_read_with_stack(address: usize, old: u64, site: Site, new: u64, task: &mut Task) {
        task.history.log_callers(site, false, &task.held);
        Self::renew_logged_read(address, old, site, new, task);
    }

    #[inline(always)]
    fn renew_logged_read(address: usize, old: u64, site: Site, new: u64, task: &mut Task) {
        let mut is_logged = false;
        let log = || {
            is_logged = task.history.segment.try_log_scalar(site, address, SIZE, Self::KIND);
            is_logged
        };
        if thread_state().try_renew_read(address, [old, new], log) {
            thread_state().leave_recording();
        } else if is_logged {
            Self::record_locked(address, Entry::NONE, site, task);
        } else {
            Self::record_unordered(
                address,
                Self::get_access(Stamp::ORIGIN, address).load_head(),
                site,
                task,
            );
        }
    }

    /// An epoch's first access mostly replaces the head, in a function whose callers are logged.
    #[inline(never)]
    fn record(address: usize, head: Entry, site: Site) {
        // The exchange would keep the program's own cache miss from overlapping with the shadow's.
        prustsan_platform::arch::prefetch(address);
        let local = thread_state();
        let is_in_granule = address % GRANULE as usize + SIZE <= GRANULE as usize;
        // SAFETY: every path leaves once, after its last use of the task.
        let Some(task) = is_in_granule.then(|| unsafe { local.enter_to_record() }).flatten() else {
            return Self::check_generic(address, site);
        };
        if !Self::get_access(task.clocks.stamp(), address).is_ordered(head, task.clocks.clock()) {
            return Self::record_unordered(address, head, site, task);
        }
        if local.entered.get() != 0 {
            return Self::record_with_stack(address, head, site, task);
        }
        Self::record_ordered(address, head, site, task);
    }

    #[inline(never)]
    fn record_with_stack(address: usize, head: Entry, site: Site, task: &mut Task) {
        task.history.log_callers(site, false, &task.held);
        Self::record_ordered(address, head, site, task);
    }

    #[inline(always)]
    fn record_ordered(address: usize, head: Entry, site: Site, task: &mut Task) {
        let access = Self::get_access(task.clocks.stamp(), address);
        let next = access.get_next_head(head);
        if next != Some(head) {
            if !task.history.segment.try_log_scalar(site, address, SIZE, Self::KIND) {
                return Self::record_generic(address, head, site, task);
            }
            match next {
                Some(new) if access.try_replace_head(head, new) => {}
                Some(_) => return Self::record_locked(address, head, site, task),
                None => return Self::record_spilling(address, head, site, task),
            }
        }
        thread_state().leave_recording();
    }

    #[inline(never)]
    fn record_spilling(address: usize, head: Entry, site: Site, task: &mut Task) {
        Self::get_access(task.clocks.stamp(), address).record_spilling(head, &mut task.clocks);
        Self::report_and_leave(address, site, task);
    }

    #[inline(never)]
    fn record_unordered(address: usize, head: Entry, site: Site, task: &mut Task) {
        let Task { clocks, history, held, .. } = task;
        Self::get_access(clocks.stamp(), address).record_unordered(head, clocks, || {
            history.log_access(MemoryAccess::by_program(site, address, SIZE, Self::KIND), held);
            true
        });
        Self::report_and_leave(address, site, task);
    }

    #[cold]
    #[inline(never)]
    fn record_locked(address: usize, _: Entry, site: Site, task: &mut Task) {
        Self::get_access(task.clocks.stamp(), address).record_locked(&mut task.clocks);
        Self::report_and_leave(address, site, task);
    }

    #[cold]
    #[inline(never)]
    fn record_generic(address: usize, _: Entry, site: Site, task: &mut Task) {
        task.check_range(MemoryAccess::by_program(site, address, SIZE, Self::KIND));
        Self::report_and_leave(address, site, task);
    }

    #[inline(always)]
    fn report_and_leave(address: usize, site: Site, task: &mut Task) {
        task.report_conflicts(MemoryAccess::by_program(site, address, SIZE, Self::KIND));
        thread_state().leave_recording();
    }

    #[inline(never)]
    fn check_generic(address: usize, site: Site) {
        check_access_outlined(MemoryAccess::by_program(site, address, SIZE, Self::KIND));
    }
}

#[inline(never)]
fn check_access_outlined(access: MemoryAccess) {
    check_access(access);
}

macro_rules! scalar_entries {
    ($($size:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__prustsan_read", $size))]
            extern "C" fn read(address: usize) {
                Scalar::<$size, false>::check_scalar(address, None);
            }

            #[unsafe(export_name = concat!("__prustsan_write", $size))]
            extern "C" fn write(address: usize) {
                Scalar::<$size, true>::check_scalar(address, None);
            }

            preserve_most!(concat!("__prustsan_read", $size, "_preserve_most") => Scalar::<$size, false>::check_after_test);
            preserve_most!(concat!("__prustsan_write", $size, "_preserve_most") => Scalar::<$size, true>::check_after_test);
        };
    )*};
}

scalar_entries!(1 2 4 8);

/// Exports a function in both conventions.
macro_rules! entry {
    ($symbol:literal => $function:path) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn plain(first: usize, second: usize) {
                $function(first, second, Site::caller());
            }
        };
        preserve_most!(concat!($symbol, "_preserve_most") => $function);
    };
}

entry!("__prustsan_read_range" => read_range);
entry!("__prustsan_write_range" => write_range);
entry!("__prustsan_update_vtable" => update_vtable);

#[inline(always)]
extern "C" fn read_range(address: usize, size: usize, site: Site) {
    check_access(MemoryAccess::by_program(site, address, size, AccessKind::Read));
}

#[inline(always)]
extern "C" fn write_range(address: usize, size: usize, site: Site) {
    check_access(MemoryAccess::by_program(site, address, size, AccessKind::Write));
}

#[inline(always)]
extern "C" fn update_vtable(address: usize, new: usize, site: Site) {
    // A destructor stores its own class's table again, which hides nothing from a caller.
    // SAFETY: the program is about to store there.
    if unsafe { (address as *const usize).read_volatile() } != new {
        let access = MemoryAccess::by_program(site, address, size_of::<usize>(), AccessKind::Write);
        with_task(|task| {
            task.race_title = Some("data race on vptr (ctor/dtor vs virtual call)");
            task.record_access(access);
            task.race_title = None;
        });
    }
}
