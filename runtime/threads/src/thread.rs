//! The program's threads: the origin of each, and the state of those that are running.
//!
//! libc still allocates on a thread after its last destructor, and signal handlers may run there.
//! So a [`Thread`] is reused only after the kernel thread that owns it has exited.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::ffi::c_int;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};

use prustsan_platform::sync::{ForkLock, Mutex};
use prustsan_platform::{Site, ThreadId, arch, os};
use prustsan_stack_depot::StackId;

/// Where a thread was created.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub parent: ThreadId,
    pub stack: StackId,
}

/// Assigns a new thread's ID. `origin` is `None` if its creation was not intercepted.
pub fn create_id(origin: Option<Origin>) -> ThreadId {
    let mut registry = REGISTRY.lock();
    let unknown = Origin { parent: ThreadId::MAIN, stack: StackId::NONE };
    registry.origins.push(origin.unwrap_or(unknown));
    if registry.origins.len() > 1 {
        prustsan_platform::set_threaded();
    }
    ThreadId(registry.origins.len() as u32 - 1)
}

pub fn get_origin(id: ThreadId) -> Option<Origin> {
    let origin = REGISTRY.lock().origins.get(id.0 as usize).copied();
    origin.filter(|origin| origin.stack != StackId::NONE)
}

pub fn get_name(id: ThreadId) -> Option<String> {
    REGISTRY.lock().names.get(&id).cloned()
}

pub fn set_name(id: ThreadId, name: String) {
    REGISTRY.lock().names.insert(id, name);
}

/// A range that its owner sets and that other threads may read.
#[derive(Default)]
pub struct SharedRange(AtomicUsize, AtomicUsize);

impl SharedRange {
    pub const fn empty() -> SharedRange {
        SharedRange(AtomicUsize::new(0), AtomicUsize::new(0))
    }

    #[inline(always)]
    pub fn get(&self) -> Range<usize> {
        self.0.load(Relaxed)..self.1.load(Relaxed)
    }

    /// A signal handler that interrupts this sees the old range, the new one or an empty one.
    pub fn set(&self, range: Range<usize>) {
        use core::sync::atomic::Ordering::Release;
        self.1.store(0, Release);
        self.0.store(range.start, Release);
        self.1.store(range.end, Release);
    }
}

/// A running thread.
#[derive(Default)]
pub struct Thread {
    id: AtomicU32,
    os_id: AtomicI32,
    handle: AtomicUsize,
    running: AtomicBool,
    /// The stack in use: the thread's own, or that of a fiber which the program announced.
    pub stack: SharedRange,
    /// The stack that the thread started on. Unless it is the main one, its thread-local storage
    /// and control block are at the top.
    pub own_stack: SharedRange,
    /// The runtime's stack for fault handlers, kept for the next owner.
    pub signal_stack: SharedRange,
    /// Where locals live that may outlive their function, kept for the next owner.
    pub fake_stack: SharedRange,
    /// For a mode's own use, and kept for the next owner.
    pub extension: AtomicUsize,
    /// The blocks and bytes that its owners have allocated less those that they have freed, wrapping.
    allocated: [AtomicUsize; 2],
    heap: UnsafeCell<prustsan_allocator::ThreadCache>,
}

// SAFETY: only the owner reaches `heap`.
unsafe impl Sync for Thread {}

impl Thread {
    #[inline(always)]
    pub fn id(&self) -> ThreadId {
        ThreadId(self.id.load(Relaxed))
    }

    /// The kernel's thread ID.
    pub fn os_id(&self) -> c_int {
        self.os_id.load(Relaxed)
    }

    /// Its `pthread_t`.
    pub fn handle(&self) -> usize {
        self.handle.load(Relaxed)
    }

    /// The stack from `site`, which is on this thread, of at most `depth` frames.
    #[inline(always)]
    pub fn capture_stack(&self, site: Site, depth: usize) -> StackId {
        StackId::capture(site, self.stack.get(), depth)
    }

    /// Called by the thread itself.
    #[inline(always)]
    pub fn count_allocated(&self, blocks: isize, bytes: isize) {
        for (count, change) in self.allocated.iter().zip([blocks, bytes]) {
            count.store(count.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
    }

    /// # Safety
    /// The caller is this thread, and holds no other such reference.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn heap_cache(&self) -> &mut prustsan_allocator::ThreadCache {
        unsafe { &mut *self.heap.get() }
    }
}

struct Registry {
    origins: Vec<Origin>,
    names: BTreeMap<ThreadId, String>,
    threads: Vec<&'static Thread>,
    /// Those that have finished, oldest first.
    finished: VecDeque<&'static Thread>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    origins: Vec::new(),
    names: BTreeMap::new(),
    threads: Vec::new(),
    finished: VecDeque::new(),
});

prustsan_platform::thread_local_zeroed! {
    fn current_slot() -> *mut Option<&'static Thread> = "__prustsan_current_thread";
}

/// The calling thread, if it has been registered.
#[inline(always)]
pub fn current() -> Option<&'static Thread> {
    // SAFETY: only this thread uses its slot.
    unsafe { *current_slot() }
}

/// Registers the calling thread, as yet with no stack.
pub fn register_current(id: ThreadId) -> &'static Thread {
    let mut registry = REGISTRY.lock();
    let has_exited = |thread: &&Thread| os::signal_thread(thread.os_id(), 0).is_err();
    let reusable = registry.finished.iter().take(4).position(has_exited);
    let thread = reusable.and_then(|index| registry.finished.remove(index)).unwrap_or_else(|| {
        let thread: &Thread = Box::leak(Box::default());
        registry.threads.push(thread);
        thread
    });
    thread.id.store(id.0, Relaxed);
    thread.os_id.store(os::thread_id(), Relaxed);
    thread.handle.store(arch::thread_handle(), Relaxed);
    thread.stack.set(0..0);
    thread.own_stack.set(0..0);
    thread.running.store(true, Relaxed);
    // SAFETY: only this thread uses its slot.
    unsafe { *current_slot() = Some(thread) };
    thread
}

/// Records that `thread` has finished running the program's code.
pub fn finish(thread: &'static Thread) {
    let mut registry = REGISTRY.lock();
    if thread.running.swap(false, Relaxed) {
        registry.finished.push_back(thread);
    }
}

/// The threads that have not finished.
pub fn iter_running() -> Vec<&'static Thread> {
    let registry = REGISTRY.lock();
    registry.threads.iter().copied().filter(|thread| thread.running.load(Relaxed)).collect()
}

/// The number and size of all live blocks.
pub struct AllocationTotals {
    pub blocks: usize,
    pub bytes: usize,
}

pub fn get_allocation_totals() -> AllocationTotals {
    let registry = REGISTRY.lock();
    let [blocks, bytes] = [0, 1].map(|index| {
        let counts = registry.threads.iter().map(|thread| thread.allocated[index].load(Relaxed));
        counts.fold(0, usize::wrapping_add)
    });
    AllocationTotals { blocks, bytes }
}

/// Every thread record, in use or not.
pub fn iter_records() -> Vec<&'static Thread> {
    REGISTRY.lock().threads.clone()
}

/// In a forked child, removes every thread but `survivor`. Their records are not reused, since the
/// fork may have interrupted an update.
pub fn keep_only(survivor: &'static Thread) {
    let AllocationTotals { blocks, bytes } = get_allocation_totals();
    survivor.allocated[0].store(blocks, Relaxed);
    survivor.allocated[1].store(bytes, Relaxed);
    let mut registry = REGISTRY.lock();
    registry.threads.retain(|thread| core::ptr::eq(*thread, survivor));
    registry.finished.clear();
    survivor.os_id.store(os::thread_id(), Relaxed);
}

pub fn lock() -> &'static dyn ForkLock {
    &REGISTRY
}

/// The kernel's IDs of this process's threads.
pub fn list_os_ids() -> Vec<c_int> {
    let mut os_ids = Vec::new();
    match os::for_each_thread_id(|os_id| os_ids.push(os_id)) {
        Ok(()) => os_ids,
        Err(_) => iter_running().iter().map(|thread| thread.os_id()).collect(),
    }
}
