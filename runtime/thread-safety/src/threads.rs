//! The order that creating and joining threads gives.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use prustsan_platform::ThreadId;
use prustsan_platform::sync::Mutex;
use prustsan_race_detector::{Slots, Stamp, ThreadClockSet, VectorClock, lifetime, range};
use prustsan_threads::thread::Thread;

use crate::local::{in_runtime, thread_state, with_task};
use crate::task::Task;
use crate::{histories, locks, report};

pub static SLOTS: Slots = Slots::new(Stamp::LAST_EPOCH);
pub static THREAD_TABLE: Mutex<ThreadTable> =
    Mutex::new(ThreadTable { by_thread: BTreeMap::new(), by_handle: BTreeMap::new() });

/// Whether libc has started a thread of its own. Such a thread may follow any finished one, even a
/// detached one's last epoch.
pub static HAS_PARENTLESS_THREADS: AtomicBool = AtomicBool::new(false);

/// The threads that run, or that may yet be joined.
pub struct ThreadTable {
    by_thread: BTreeMap<ThreadId, ThreadRecord>,
    by_handle: BTreeMap<usize, ThreadId>,
}

struct ThreadRecord {
    status: ThreadStatus,
    handle: Option<usize>,
    is_detached: bool,
    /// Set while it is in `dlopen` or `dlclose`: see [`crate::loader`].
    loader_generation: Option<u64>,
}

enum ThreadStatus {
    Created(Box<ThreadClockSet>),
    Running,
    /// With its last stamp.
    Finished(Stamp, VectorClock),
}

impl ThreadTable {
    fn set_handle(&mut self, thread: ThreadId, handle: usize) {
        if let Some(record) =
            self.by_thread.get_mut(&thread).filter(|record| record.handle.is_none())
        {
            record.handle = Some(handle);
            self.by_handle.insert(handle, thread);
        }
    }

    fn remove(&mut self, thread: ThreadId) -> Option<ThreadStatus> {
        let record = self.by_thread.remove(&thread)?;
        // A later thread may have the handle by now.
        if let Some(handle) =
            record.handle.filter(|handle| self.by_handle.get(handle) == Some(&thread))
        {
            self.by_handle.remove(&handle);
        }
        Some(record.status)
    }
}

/// The clocks of a thread whose creator is unknown. All that has been done so far may precede it.
fn create_parentless_clocks(thread: ThreadId) -> ThreadClockSet {
    HAS_PARENTLESS_THREADS.fetch_or(thread != ThreadId::MAIN, Relaxed);
    let mut clock = SLOTS.get_finished_clock();
    histories::latest_stamps().into_iter().for_each(|stamp| clock.observe(stamp));
    ThreadClockSet::new(&SLOTS, thread, clock)
}

pub fn on_creating(child: ThreadId, is_detached: bool) {
    let clocks = with_task(|task| task.clocks.spawn(child))
        .unwrap_or_else(|| create_parentless_clocks(child));
    let record = ThreadRecord {
        status: ThreadStatus::Created(clocks.into()),
        handle: None,
        is_detached,
        loader_generation: None,
    };
    THREAD_TABLE.lock().by_thread.insert(child, record);
}

pub fn on_created(child: ThreadId, handle: Option<usize>) {
    let mut table = THREAD_TABLE.lock();
    if let Some(handle) = handle {
        table.set_handle(child, handle);
    } else if let Some(ThreadStatus::Created(clocks)) = table.remove(child) {
        clocks.finish();
    }
}

pub fn on_started(thread: &Thread) {
    let (id, mut table) = (thread.id(), THREAD_TABLE.lock());
    let unregistered = ThreadRecord {
        status: ThreadStatus::Running,
        handle: None,
        is_detached: id != ThreadId::MAIN,
        loader_generation: None,
    };
    let status = core::mem::replace(
        &mut table.by_thread.entry(id).or_insert(unregistered).status,
        ThreadStatus::Running,
    );
    table.set_handle(id, thread.handle());
    drop(table);
    if id != ThreadId::MAIN {
        // libc reuses stacks and thread-local storage under locks of its own.
        lifetime::reset(thread.own_stack.get());
        lifetime::reset(thread.signal_stack.get());
        lifetime::reset(thread.fake_stack.get());
    }
    thread_state().start(Task::new(match status {
        ThreadStatus::Created(clocks) => *clocks,
        _ => create_parentless_clocks(id),
    }));
}

/// Ends a thread's or a fiber's task.
#[allow(clippy::boxed_local)]
pub fn finish_task(task: Box<Task>) -> (Stamp, VectorClock) {
    histories::close(task.id());
    task.clocks.finish()
}

pub fn on_finishing(thread: ThreadId) {
    let Some(mut task) = thread_state().finish() else { return };
    in_runtime(|| {
        report::report_unended_ignores(&task);
        locks::release_at_exit(&mut task);
        let (last, clock) = finish_task(task);
        let mut table = THREAD_TABLE.lock();
        match table.by_thread.get_mut(&thread) {
            Some(record) if !record.is_detached => {
                record.status = ThreadStatus::Finished(last, clock)
            }
            _ => {
                table.remove(thread);
                drop(table);
                free_slot(thread, last);
            }
        }
    });
}

/// Lets a later thread take the slot of a finished, detached one without being ordered after `last`,
/// its last stamp. That is worth it if it did little since its last release.
fn free_slot(thread: ThreadId, last: Stamp) {
    const MAX_RETIRED_BYTES: usize = 16 << 10;
    let Some(ranges) = histories::get_ranges(thread, last) else { return };
    let size = ranges.iter().fold(0, |size, range| range.len().max(8).saturating_add(size));
    if size <= MAX_RETIRED_BYTES && !HAS_PARENTLESS_THREADS.load(Relaxed) {
        let retired_count = ranges.into_iter().filter(|it| range::retire(last, it.clone())).count();
        SLOTS.record_retired(last, retired_count > 0);
    }
}

/// Makes `call`, which joins the thread with this handle if it returns zero.
pub fn join(handle: usize, call: impl FnOnce() -> i32) -> i32 {
    let thread = in_runtime(|| THREAD_TABLE.lock().by_handle.get(&handle).copied());
    let result = call();
    if let (0, Some(thread)) = (result, thread) {
        with_task(|task| {
            let status = THREAD_TABLE.lock().remove(thread);
            if let Some(ThreadStatus::Finished(_, clock)) = status {
                task.clocks.acquire(&clock);
                task.clocks.detect_single_threaded();
                // The stamp may be the origin again, after others have freed memory.
                task.checked_ranges.clear();
            }
        });
    }
    result
}

pub fn detach(handle: usize) {
    in_runtime(|| {
        let mut table = THREAD_TABLE.lock();
        let Some(&thread) = table.by_handle.get(&handle) else { return };
        match table.by_thread.get_mut(&thread) {
            Some(&mut ThreadRecord { status: ThreadStatus::Finished(last, _), .. }) => {
                table.remove(thread);
                drop(table);
                free_slot(thread, last);
            }
            Some(record) => record.is_detached = true,
            None => {}
        }
    });
}

pub fn is_running(thread: ThreadId) -> bool {
    THREAD_TABLE
        .lock()
        .by_thread
        .get(&thread)
        .is_some_and(|record| !matches!(record.status, ThreadStatus::Finished(..)))
}

pub fn get_loader_generation(thread: ThreadId) -> Option<u64> {
    THREAD_TABLE.lock().by_thread.get(&thread)?.loader_generation
}

pub fn replace_loader_generation(thread: ThreadId, generation: Option<u64>) -> Option<u64> {
    let mut table = THREAD_TABLE.lock();
    core::mem::replace(&mut table.by_thread.get_mut(&thread)?.loader_generation, generation)
}

pub fn running_count() -> usize {
    THREAD_TABLE
        .lock()
        .by_thread
        .values()
        .filter(|record| !matches!(record.status, ThreadStatus::Finished(..)))
        .count()
}

/// Reports the threads that have finished, and that nobody joined or detached.
pub fn report_leaks() {
    let is_leak = |(&thread, record): (&ThreadId, &ThreadRecord)| {
        (thread != ThreadId::MAIN && matches!(record.status, ThreadStatus::Finished(..)))
            .then_some(thread)
    };
    let leaks: Vec<_> = THREAD_TABLE.lock().by_thread.iter().filter_map(is_leak).collect();
    report::report_thread_leaks(&leaks);
}

/// In a forked child, whose shadow is blank.
pub fn reset_after_fork(survivor: ThreadId) {
    let mut table = THREAD_TABLE.lock();
    table.by_thread.retain(|&thread, _| thread == survivor);
    table.by_handle.retain(|_, &mut thread| thread == survivor);
    drop(table);
    thread_state().with_entered(|task| {
        task.clocks.reset_after_fork();
        locks::reset_after_fork(task);
    });
}
