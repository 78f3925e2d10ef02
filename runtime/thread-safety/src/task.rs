//! A thread or a fiber: what it knows, what it holds and what it has done.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use prustsan_platform::arch::{self, ADDRESS_LIMIT};
use prustsan_platform::{Site, ThreadId};
use prustsan_race_detector::access::Access;
use prustsan_race_detector::{AccessKind, Stamp, ThreadClockSet, range, sync};
use prustsan_stack_depot::StackId;

use crate::checked_ranges::CheckedRanges;
use crate::decrements::Decrements;
use crate::history_writer::HistoryWriter;
use crate::locks::{EdgeCache, LockRecord};
use crate::{modules, report, suppressed_accesses};

/// Who makes an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accessor {
    Program,
    /// An interceptor, whose frame the site is.
    Library,
}

/// One access to the program's memory.
#[derive(Clone, Copy)]
pub struct MemoryAccess {
    pub site: Site,
    pub address: usize,
    pub size: usize,
    pub kind: AccessKind,
    pub accessor: Accessor,
}

impl MemoryAccess {
    #[inline(always)]
    pub fn by_program(site: Site, address: usize, size: usize, kind: AccessKind) -> MemoryAccess {
        MemoryAccess { site, address, size, kind, accessor: Accessor::Program }
    }

    #[inline(always)]
    pub fn by_library(site: Site, address: usize, size: usize, kind: AccessKind) -> MemoryAccess {
        MemoryAccess { site, address, size, kind, accessor: Accessor::Library }
    }

    #[inline(always)]
    pub fn is_by_ignored_library(self) -> bool {
        // SAFETY: the function of the site is still running.
        self.accessor == Accessor::Library
            && modules::is_caller_ignored(unsafe { self.site.parent() }.pc)
    }

    /// A copy for a rare call. Passing the original would keep it in memory on the common path too.
    #[inline(always)]
    pub fn copy_for_cold_call(self) -> MemoryAccess {
        MemoryAccess { address: arch::opaque(self.address), ..self }
    }

    /// Empty if it leaves the address space, where the access itself will fault.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        let end = self.address.checked_add(self.size).filter(|&end| end <= ADDRESS_LIMIT);
        self.address..end.unwrap_or(self.address)
    }
}

/// It changes with every access, so it shares no cache line with another thread's data.
#[repr(align(128))]
pub struct Task {
    pub clocks: ThreadClockSet,
    pub history: HistoryWriter,
    /// While above zero, accesses are neither checked nor recorded.
    pub ignoring: u32,
    /// While above zero, nothing orders this task with another.
    pub ignoring_order: u32,
    /// Where an annotation last raised either of those two from zero.
    pub ignoring_since: StackId,
    pub decrements: Decrements,
    /// The text of the old string that the C++ library is changing, while others have it too. The
    /// library copies it before it drops its reference.
    pub shared_text: Range<usize>,
    /// What a race in the current access is called, if not a data race.
    pub race_title: Option<&'static str>,
    pub held: Vec<LockRecord>,
    pub edge_cache: EdgeCache,
    pub checked_ranges: CheckedRanges,
}

impl Task {
    pub fn new(mut clocks: ThreadClockSet) -> Box<Task> {
        if suppressed_accesses::has_suppressions() {
            clocks.conflicts.keep_raced_entries();
        }
        Box::new(Task {
            history: HistoryWriter::new(clocks.thread),
            clocks,
            ignoring: 0,
            ignoring_order: 0,
            ignoring_since: StackId::NONE,
            decrements: Decrements::default(),
            shared_text: 0..0,
            race_title: None,
            held: Vec::new(),
            edge_cache: EdgeCache::default(),
            checked_ranges: CheckedRanges::default(),
        })
    }

    #[inline(always)]
    pub fn id(&self) -> ThreadId {
        self.clocks.thread
    }

    /// Changes whenever the stamp does, or whether accesses are ignored.
    #[inline(always)]
    pub fn get_state_key(&self) -> u64 {
        self.clocks.stamp().word() | u64::from(self.ignoring != 0)
    }

    /// Whether acquiring and releasing have any effect.
    #[inline(always)]
    pub fn tracks_order(&mut self) -> bool {
        self.ignoring_order == 0 && !self.clocks.is_single_threaded()
    }

    pub fn acquire(&mut self, address: usize) {
        if self.tracks_order() {
            sync::acquire(&mut self.clocks, address);
        }
    }

    pub fn release(&mut self, address: usize) {
        if self.tracks_order() {
            sync::release(&mut self.clocks, address);
        }
    }

    /// Checks and records an access, and reports any race.
    #[inline(always)]
    pub fn record_access(&mut self, access: MemoryAccess) {
        self.check_access(access);
        self.report_conflicts(access);
    }

    #[inline(always)]
    pub fn report_conflicts(&mut self, access: MemoryAccess) {
        if !self.clocks.conflicts.is_empty() {
            report::report_races(self, access.copy_for_cold_call());
        }
    }

    /// As [`Task::record_access`], for a caller that holds a lock and must report the conflicts later.
    #[inline(always)]
    pub fn check_access(&mut self, access: MemoryAccess) {
        let stamp = self.clocks.stamp();
        let kind = if stamp == Stamp::ORIGIN { AccessKind::Write } else { access.kind };
        let Some(scalar) = Access::new(stamp, access.address, access.size, kind) else {
            return self.check_range(access.copy_for_cold_call());
        };
        let head = scalar.load_head();
        if stamp == Stamp::ORIGIN {
            return if !scalar.is_in_head(head) {
                self.check_range(access.copy_for_cold_call())
            };
        }
        let Task { clocks, history, held, ignoring, .. } = self;
        scalar.record(
            head,
            clocks,
            #[inline(always)]
            || *ignoring == 0 && history.try_log(stamp, access, held),
        );
    }

    #[inline(never)]
    pub fn check_range(&mut self, access: MemoryAccess) {
        if self.ignoring != 0
            || self.shared_text.contains(&access.address) && !access.kind.is_write()
        {
            return;
        }
        let is_single_threaded = self.clocks.is_single_threaded();
        let Task { clocks, history, held, .. } = self;
        let stamp = clocks.stamp();
        range::record(clocks, access.range(), access.kind, || {
            is_single_threaded || history.try_log(stamp, access, held)
        });
    }

    /// Comes before an operation on the atomic or lock at `address`.
    #[inline(always)]
    pub fn prefetch_table(&self, address: usize, kind: AccessKind) {
        Access::within_granule(self.clocks.stamp(), address, 1, kind).prefetch_table();
    }

    /// Whether an access is neither checked nor recorded.
    #[inline(always)]
    pub fn is_ignored(&self, access: MemoryAccess) -> bool {
        self.ignoring != 0 || self.clocks.stamp() != Stamp::ORIGIN && access.is_by_ignored_library()
    }

    /// Adds an access to the history. Whoever finds it in the shadow must find it there too.
    #[inline(always)]
    pub fn log_access(&mut self, access: MemoryAccess) {
        self.log_stamp();
        self.history.log_access(access, &self.held);
    }

    #[inline(always)]
    pub fn log_stamp(&mut self) {
        self.history.log_stamp(self.clocks.stamp(), &self.held);
    }
}
