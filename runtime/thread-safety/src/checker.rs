//! Thread mode's handlers of the interceptors' events.

use alloc::format;
use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use prustsan_allocator::{AllocatedSlot, Block, Misuse};
use prustsan_checker::{Checker, DescriptorEvent, LockKind, SignalDelivery};
use prustsan_options::options;
use prustsan_platform::mapping::{MapRequest, MappingSource};
use prustsan_platform::os::{self, Errno};
use prustsan_platform::sync::ForkLock;
use prustsan_platform::{Site, ThreadId, program_hooks};
use prustsan_race_detector::history::HeldLock;
use prustsan_race_detector::sync::SyncObject;
use prustsan_race_detector::{AccessKind, barrier, lock_order, pool};
use prustsan_report::{Report, Tool, suppressions};
use prustsan_threads::current_thread;
use prustsan_threads::thread::{self, Thread};

use crate::local::{in_runtime, thread_state, with_task};
use crate::task::MemoryAccess;
use crate::{
    barriers, benign_ranges, decrements, delays, descriptors, entry, heap, histories, io_uring,
    layout, loader, locks, modules, mutexes, report, signals, threads, vfork,
};

/// Finds data races and misuse of locks, threads and signals.
pub struct ThreadChecker;

program_hooks! {
    fn on_initialize() -> extern "C" fn() = "__tsan_on_initialize";
    fn on_finalize() -> extern "C" fn(c_int) -> c_int = "__tsan_on_finalize";
}

#[inline(always)]
fn check_library_access(site: Site, address: usize, size: usize, kind: AccessKind) {
    if !options().ignore_interceptors_accesses {
        entry::check_access(MemoryAccess::by_library(site, address, size, kind));
    }
}

/// The report count at which `__tsan_on_finalize` declared the run successful.
static FINALIZED_REPORT_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The result of [`finalize_run`].
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Ends the run with the summary of its reports, and says whether it has failed.
fn finalize_run() -> bool {
    with_task(|task| report::report_unended_ignores(task));
    in_runtime(|| {
        threads::report_leaks();
        suppressions::print_used();
        let count = Tool::Thread.report_count();
        if count > 0 {
            delays::print_seed();
            prustsan_report::print(format_args!("ThreadSanitizer: reported {count} warnings\n"));
        }
    });
    let count = Tool::Thread.report_count();
    let has_failed = on_finalize().map_or(count > 0, |decide| decide((count > 0).into()) != 0);
    if !has_failed {
        FINALIZED_REPORT_COUNT.store(count, Relaxed);
    }
    has_failed
}

impl Checker for ThreadChecker {
    #[inline(always)]
    fn record_access(&self, site: Site, address: usize, size: usize, is_write: bool) {
        check_library_access(
            site,
            address,
            size,
            if is_write { AccessKind::Write } else { AccessKind::Read },
        );
    }

    #[inline(always)]
    fn passes_fast_check(&self, _: usize, _: usize) -> bool {
        false
    }

    /// As under stock, only thread mode's allocation stacks do.
    #[inline(always)]
    fn unwinds_prebuilt_code(&self) -> bool {
        true
    }

    #[inline(always)]
    fn tracks_order(&self) -> bool {
        true
    }

    fn acquire(&self, address: usize) {
        with_task(|task| task.acquire(address));
    }

    fn release(&self, address: usize) {
        with_task(|task| task.release(address));
    }

    fn acquire_for_caller(&self, site: Site, address: usize) {
        modules::with_caller(site, |task| task.acquire(address));
    }

    fn release_for_caller(&self, site: Site, address: usize) {
        modules::with_caller(site, |task| task.release(address));
    }

    fn reset_order(&self, address: usize) {
        in_runtime(|| SyncObject::find(address).map(SyncObject::clear));
    }

    fn on_descriptor_event(&self, site: Site, event: DescriptorEvent) {
        modules::with_caller(site, |task| descriptors::record_event(task, site, event));
    }

    #[inline(always)]
    fn on_allocated(&self, site: Site, slot: AllocatedSlot, size: usize) -> usize {
        signals::check_allocation(site);
        heap::on_allocated(site, slot.start..slot.start + size);
        slot.start
    }

    #[inline(always)]
    fn on_freed(&self, site: Site, _: Block, bytes: Range<usize>) {
        signals::check_allocation(site);
        heap::on_freed(site, bytes.clone());
        benign_ranges::on_freed(bytes);
    }

    #[inline(always)]
    fn lock(
        &self,
        site: Site,
        address: usize,
        kind: LockKind,
        is_write: bool,
        is_try: bool,
        call: impl FnOnce() -> c_int,
    ) -> c_int {
        mutexes::lock(site, HeldLock { address, is_write }, kind, is_try, call)
    }

    #[inline(always)]
    fn on_unlocking(&self, site: Site, address: usize, is_write: Option<bool>) {
        mutexes::on_unlocking(site, address, is_write);
    }

    #[inline(always)]
    fn on_unlocked(&self, site: Site) {
        delays::at_lock(site, delays::Point::AfterUnlock);
    }

    #[inline(always)]
    fn on_lock_rejected(&self, site: Site, address: usize) {
        with_task(|_| locks::on_misuse(site, address, report::Misuse::Invalid));
    }

    #[inline(always)]
    fn on_lock_created(&self, site: Site, address: usize) {
        with_task(|task| locks::create(task, site, address, 0));
    }

    #[inline(always)]
    fn on_lock_destroyed(&self, site: Site, address: usize, succeeded: bool) {
        with_task(|task| locks::destroy(task, site, address, 0, succeeded));
    }

    #[inline(always)]
    fn access_condition(&self, site: Site, address: usize, is_write: bool) {
        mutexes::access_condition(
            site,
            address,
            if is_write { AccessKind::Write } else { AccessKind::Read },
        );
    }

    #[inline(always)]
    fn wait_on_condition(
        &self,
        site: Site,
        condition: usize,
        mutex: usize,
        call: impl FnOnce() -> c_int,
    ) -> c_int {
        mutexes::wait(site, condition, mutex, call)
    }

    #[inline(always)]
    fn on_barrier_creating(&self, site: Site, address: usize, private_count: Option<u32>) {
        barriers::record_access(site, address, AccessKind::Write);
        in_runtime(|| barrier::create(address, private_count));
    }

    #[inline(always)]
    fn on_barrier_destroying(&self, site: Site, address: usize) {
        barriers::record_access(site, address, AccessKind::Write);
    }

    #[inline(always)]
    fn wait_at_barrier(&self, site: Site, address: usize, call: impl FnOnce() -> c_int) -> c_int {
        barriers::wait(site, address, call)
    }

    #[inline(always)]
    fn join_thread(&self, handle: usize, call: impl FnOnce() -> c_int) -> c_int {
        threads::join(handle, call)
    }

    #[inline(always)]
    fn detach_thread(&self, handle: usize, call: impl FnOnce() -> c_int) -> c_int {
        threads::detach(handle);
        call()
    }

    fn before_vfork(&self) {
        vfork::record_parent();
    }

    fn open_heap(&self) -> Option<Result<(), Errno>> {
        Some(heap::open())
    }

    fn map_memory(&self) -> Result<(), Errno> {
        modules::find_libc();
        prustsan_race_detector::shadow::map()
    }

    fn configure(&self) {
        delays::configure();
        on_initialize().inspect(|hook| hook());
    }

    fn before_exit(&self) {
        // Threads that run on may yet race with what the exit has destroyed.
        if options().atexit_sleep_ms > 0 && in_runtime(threads::running_count) > 1 {
            os::futex_wait(&0.into(), 0, Some(options().atexit_sleep_ms.into()));
        }
        HAS_FAILED.store(Tool::Thread.with_current(finalize_run), Relaxed);
    }

    fn on_exit(&self) {
        let status = Tool::Thread.options().exitcode;
        if HAS_FAILED.load(Relaxed) && status != 0 {
            prustsan_platform::streams::flush_streams();
            prustsan_platform::exit_barrier::wait_for_reports();
            os::exit(status);
        }
    }

    fn get_failure_status(&self) -> Option<c_int> {
        let has_failed = Tool::Thread.report_count() > FINALIZED_REPORT_COUNT.load(Relaxed);
        has_failed.then(|| Tool::Thread.options().exitcode)
    }

    fn describe_fault(&self, report: &mut Report, _: usize) {
        if report.tool != Tool::Thread {
            return;
        }
        let id = thread::current().map(Thread::id).unwrap_or_default();
        if let Some(origin) = thread::get_origin(id) {
            let title = format!("Thread {id} created by {} here:", origin.parent);
            report.add_stack(title, origin.stack.frames());
        }
    }

    fn list_locks(&self, locks: &mut Vec<&'static dyn ForkLock>) {
        static LOCKS: [&dyn ForkLock; 10] = [
            &benign_ranges::RANGES,
            &io_uring::RINGS,
            &report::RACE_CACHE,
            &crate::suppressed_accesses::RETAINED,
            &descriptors::TABLE,
            &threads::THREAD_TABLE,
            &histories::HISTORIES,
            threads::SLOTS.lock(),
            &lock_order::GRAPH,
            &pool::POOL,
        ];
        locks.extend(LOCKS);
    }

    #[inline(always)]
    fn enter_runtime(&self) {
        thread_state().enter();
    }

    #[inline(always)]
    fn leave_runtime(&self) {
        thread_state().leave();
    }

    #[inline(always)]
    fn enter_allocator(&self) {
        thread_state().enter();
    }

    #[inline(always)]
    fn leave_allocator(&self) {
        thread_state().leave();
    }

    fn on_misuse(&self, site: Site, pointer: usize, misuse: Misuse) {
        if matches!(misuse, Misuse::DoubleFree) {
            check_library_access(site, pointer, 1, AccessKind::Write);
        }
    }

    fn on_thread_creating(&self, child: ThreadId, detached: bool) {
        threads::on_creating(child, detached);
    }

    fn on_thread_created(&self, child: ThreadId, handle: Option<usize>) {
        threads::on_created(child, handle);
    }

    fn on_thread_started(&self, thread: &'static Thread, _: bool) {
        threads::on_started(thread);
    }

    fn on_thread_finishing(&self, thread: &'static Thread) {
        threads::on_finishing(thread.id());
    }

    fn on_handler_set(&self, signal: c_int) {
        signals::on_handler_set(signal);
    }

    fn is_inside(&self) -> bool {
        thread_state().is_inside()
    }

    fn deliver_signal(&self, delivery: SignalDelivery) -> bool {
        signals::deliver(delivery);
        true
    }

    fn after_fork(&self, in_child: bool) {
        if in_child {
            thread_state().vfork_parent.set(0);
            threads::reset_after_fork(current_thread().id());
        }
    }

    fn map(&self, mapping: &MapRequest) -> Option<Result<usize, Errno>> {
        Some(layout::map(mapping).inspect(|&address| io_uring::on_mapped(mapping, address)))
    }

    fn on_mapped(&self, site: Site, pages: Range<usize>, _: MappingSource) {
        heap::reset_memory(pages.clone());
        heap::on_allocated(site, pages);
    }

    fn on_unmapping(&self, _: Site, pages: Range<usize>) {
        benign_ranges::remove(pages.clone());
        io_uring::on_unmapping(&pages);
        heap::reset_memory(pages);
    }

    fn on_jump(&self, target: usize) {
        signals::on_jump(target);
        with_task(|task| decrements::unwind_to(task, target));
    }

    fn wraps_loader(&self) -> bool {
        true
    }

    fn call_loader(&self, site: Site, call: &mut dyn FnMut()) {
        loader::run_locked(site, call);
        modules::invalidate_cache();
    }
}
