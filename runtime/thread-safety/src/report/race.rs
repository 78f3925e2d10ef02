//! Data races, and uses of freed memory.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::ControlFlow;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_allocator::HEAP;
use prustsan_options::options;
use prustsan_platform::sync::Mutex;
use prustsan_platform::{ThreadId, with_report_lock};
use prustsan_race_detector::history::{AccessRecord, DEPTH};
use prustsan_race_detector::shadow::GRANULE;
use prustsan_race_detector::{AccessKind, Conflict};
use prustsan_report::suppressions;
use prustsan_stack_depot::StackId;
use prustsan_threads::current_thread;
use prustsan_unwinder::{callers, unwind};

use super::{ThreadReport, standard_library};
use crate::task::{Accessor, MemoryAccess, Task};
use crate::threads::{HAS_PARENTLESS_THREADS, SLOTS};
use crate::{benign_ranges, histories, loader, modules, suppressed_accesses};

pub static RACE_CACHE: Mutex<RaceCache> = Mutex::new(RaceCache { is_reported: BTreeMap::new() });

/// The races that need no second examination, which takes a replay and symbolization.
pub struct RaceCache {
    is_reported: BTreeMap<RaceKey, bool>,
}

/// All that a race's verdict depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RaceKey {
    stack: StackId,
    /// Zero if the stack is lost.
    earlier_stack_hash: u64,
    is_freed: bool,
    /// Where the block was allocated and the threads were created, if suppressions can match those.
    origins: [StackId; 4],
    /// Only of a conflict inside the C++ library.
    granule: Option<usize>,
}

/// Reports the first of the task's conflicts with `access` that is neither exempt nor suppressed.
#[cold]
#[inline(never)]
pub fn report_races(task: &mut Task, access: MemoryAccess) {
    let conflicts = task.clocks.conflicts.take();
    let mut stack = None;
    for conflict in
        conflicts.iter().filter(|it| options().report_bugs && !is_exempt(task, access, it))
    {
        let capture = || callers::capture_stack(current_thread(), access.site, DEPTH);
        let (stack, mut address) = (*stack.get_or_insert_with(capture), conflict.range.start);
        while address < conflict.range.end {
            match (Race { task, access, conflict, address }).check(stack) {
                ControlFlow::Break(()) => return,
                ControlFlow::Continue(end) => address = end,
            }
        }
    }
}

fn is_exempt(task: &Task, access: MemoryAccess, conflict: &Conflict) -> bool {
    let is_atomic = access.kind.is_atomic() || conflict.kind.is_atomic();
    conflict.kind != AccessKind::Free
        && (is_atomic && !options().report_atomic_races
            || conflict.is_retired && HAS_PARENTLESS_THREADS.load(Relaxed)
            || loader::is_serialized(task, conflict.stamp)
            || task.decrements.are_ordered_after(conflict.stamp))
}

/// A conflict at one address. Its other bytes may be those of other earlier accesses.
struct Race<'a> {
    task: &'a Task,
    access: MemoryAccess,
    conflict: &'a Conflict,
    address: usize,
}

impl Race<'_> {
    /// Breaks if the race is reported, now or earlier. Otherwise gives the next address to check.
    fn check(&self, stack: StackId) -> ControlFlow<(), usize> {
        if let Some(end) = self.get_benign_end() {
            return ControlFlow::Continue(end);
        }
        let thread = SLOTS.owner(self.conflict.stamp).unwrap_or_default();
        let (earlier_stack_hash, end) = histories::identify(thread, self.conflict, self.address)
            .unwrap_or_else(|| {
                let (_, record) = self.describe_expired(thread);
                (
                    StackId::from_frames(&record.stack).0.into(),
                    record.range.end.max(self.address + 1),
                )
            });
        let (is_freed, origins) =
            (self.conflict.kind == AccessKind::Free, self.get_origins(thread));
        let key = RaceKey { stack, earlier_stack_hash, is_freed, origins, granule: None };
        let get_verdict = || {
            let verdicts = &RACE_CACHE.lock().is_reported;
            let at_granule =
                || verdicts.get(&RaceKey { granule: Some(self.address / GRANULE), ..key });
            let verdict = verdicts.get(&key).or_else(at_granule).copied();
            verdict.filter(|is_reported| !is_reported || options().suppress_equal_stacks)
        };
        // The other thread may be reporting the same race.
        let classify = || get_verdict().unwrap_or_else(|| self.classify(thread, key));
        match get_verdict().or_else(|| with_report_lock(classify).into()) {
            Some(false) => ControlFlow::Continue(end),
            _ => ControlFlow::Break(()),
        }
    }

    /// If a benign range overlaps the access in this granule: how far its bytes are benign.
    fn get_benign_end(&self) -> Option<usize> {
        let granule_end = (self.address / GRANULE + 1) * GRANULE;
        let start = self.access.address.max(granule_end - GRANULE);
        let end = self.access.range().end.min(granule_end);
        Some(benign_ranges::find_overlapping(start..end)?.end.max(granule_end))
    }

    fn get_origins(&self, thread: ThreadId) -> [StackId; 4] {
        if !suppressed_accesses::has_suppressions() {
            return [StackId::NONE; _];
        }
        let allocation = HEAP.find_nearest_block(self.address).map(|block| block.allocation());
        let [own, other, allocator] =
            [Some(self.task.id()), Some(thread), allocation.map(|it| it.thread)].map(|thread| {
                thread
                    .and_then(prustsan_threads::thread::get_origin)
                    .map_or(StackId::NONE, |origin| origin.stack)
            });
        [own, other, allocator, allocation.map_or(StackId::NONE, |event| event.stack)]
    }

    /// What is known of an earlier access that has left the history of `thread`, and who made it.
    fn describe_expired(&self, thread: ThreadId) -> (ThreadId, AccessRecord) {
        let Conflict { ref range, kind, .. } = *self.conflict;
        let block = HEAP.find_nearest_block(self.address).filter(|_| kind == AccessKind::Free);
        if let Some((block, release)) = block.and_then(|block| Some((block, block.release()?))) {
            let (range, stack) = (block.range(), release.stack.frames().to_vec());
            return (
                release.thread,
                AccessRecord { range, kind, by_library: true, stack, held_locks: Vec::new() },
            );
        }
        let record =
            suppressed_accesses::describe(self.conflict, self.address).unwrap_or_else(|| {
                let (stack, holds) = Default::default();
                AccessRecord {
                    range: self.address..range.end,
                    kind,
                    by_library: false,
                    stack,
                    held_locks: holds,
                }
            });
        (thread, record)
    }

    /// Returns whether the race is reported, and stores that verdict under `key`.
    fn classify(&self, thread: ThreadId, mut key: RaceKey) -> bool {
        const MAX_VERDICTS: usize = 1 << 16;
        let (thread, earlier) = histories::describe(thread, self.conflict, self.address)
            .map_or_else(|| self.describe_expired(thread), |record| (thread, record));
        let current = AccessRecord {
            range: self.access.range(),
            kind: self.access.kind,
            by_library: self.access.accessor == Accessor::Library,
            stack: unwind(self.access.site),
            held_locks: self.task.held.iter().map(|held| held.hold).collect(),
        };
        let is_ignored =
            |access: &AccessRecord| access.by_library && modules::is_call_ignored(&access.stack);
        let is_reported = if is_ignored(&current) || is_ignored(&earlier) {
            false
        } else if standard_library::is_internal_conflict(self.address, [&current, &earlier]) {
            key.granule = Some(self.address / GRANULE);
            false
        } else {
            let report = self.build_report(current, thread, earlier);
            if let Some(global) = report.get_suppressed_global() {
                benign_ranges::insert(global);
                return false;
            }
            report.publish()
        };
        let verdicts = &mut RACE_CACHE.lock().is_reported;
        if verdicts.len() == MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(key, is_reported);
        is_reported
    }

    fn build_report(
        &self,
        current: AccessRecord,
        thread: ThreadId,
        earlier: AccessRecord,
    ) -> ThreadReport {
        let (title, identifier) = match self.task.race_title {
            _ if earlier.kind == AccessKind::Free => {
                ("heap-use-after-free", c"heap-use-after-free")
            }
            title => (title.unwrap_or("data race"), c"data-race"),
        };
        let mut report = ThreadReport::new(title, identifier, suppressions::Kind::Race);
        report.add_access(self.task.id(), current);
        report.add_access(thread, earlier);
        report.add_location(self.address);
        report
    }
}
