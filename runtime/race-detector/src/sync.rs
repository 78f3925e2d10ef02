//! Sync objects: the clocks behind mutexes, atomics and whatever else orders threads.
//!
//! An object is never freed: it is made blank when its memory's life ends. So finding one takes no
//! lock, and not even a program that misuses it can free it under a reader. An atomic's object then
//! serves another address. A lock's stays, since a thread may still think that it holds it.

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut, Range};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};

use prustsan_platform::ThreadId;
use prustsan_stack_depot::StackId;

use prustsan_platform::arch;

use crate::barrier::Barrier;
use crate::lock_order::{GRAPH, Node};
use crate::page::{Link, leak_zeroed};
use crate::pool::Cache;
use crate::shadow::{self, GRANULE, PAGE_GRANULES};
use crate::{Stamp, ThreadClockSet, VectorClock, spin};

/// For each granule of a page, a list of the objects in it.
pub(crate) struct SyncObjects([Link<SyncObject>; PAGE_GRANULES]);

pub struct SyncObject {
    address: AtomicUsize,
    next: Link<SyncObject>,
    /// A lock's [`Node`], once it has been held with another.
    node: AtomicU64,
    /// Set on first use, so that a blank object need not be made blank again.
    is_used: AtomicBool,
    is_for_atomics: bool,
    guarded: Guarded,
}

/// What changes with every use has cache lines of its own, apart from what finds the object.
#[derive(Default)]
#[repr(C, align(64))]
struct Guarded {
    /// Counts the changes to the state, above three flags.
    version: AtomicU32,
    state: UnsafeCell<State>,
    /// With [`HAS_SUMMARY`], the word of a stamp whose thread knew all of the clock.
    summary: AtomicU64,
}

const LOCKED: u32 = 1;
/// The clock has more than [`crate::clock::INLINE_SLOTS`] slots.
const HAS_LONG_CLOCK: u32 = 2;
const HAS_SUMMARY: u32 = 4;

// SAFETY: `version` guards `state`.
unsafe impl Sync for SyncObject {}

/// Whose relaxed stores carry on the release sequences that an atomic's value belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Releasers(u32);

impl Releasers {
    pub const NONE: Releasers = Releasers(0);
    pub const MULTIPLE: Releasers = Releasers(!0);

    #[inline(always)]
    pub fn from_thread(thread: ThreadId) -> Releasers {
        Releasers(thread.0 + 1)
    }
}

#[derive(Default)]
#[repr(C)]
pub struct State {
    pub(crate) releasers: Releasers,
    /// The thread that holds the lock for writing, if `depth` is not zero.
    pub owner: ThreadId,
    pub depth: u32,
    /// For the runtime's own use.
    pub flags: u32,
    /// All that has been released here.
    pub clock: VectorClock,
    /// What the lock's readers have released, which only a writer acquires.
    pub readers: Option<Box<VectorClock>>,
    pub created: StackId,
    pub(crate) barrier: Option<Box<Barrier>>,
}

/// A locked object.
pub struct Guard(&'static SyncObject);

impl SyncObject {
    #[inline(always)]
    pub fn find(address: usize) -> Option<&'static SyncObject> {
        let mut object = shadow::page(address).objects.get()?.0[shadow::index_of(address)].get()?;
        arch::prefetch(core::ptr::from_ref(&object.guarded).addr());
        while object.address.load(Relaxed) != address {
            object = object.next.get()?;
        }
        Some(object)
    }

    /// The object for `address`, which is made if there is none.
    #[inline(always)]
    pub fn get_or_create(address: usize) -> &'static SyncObject {
        SyncObject::find(address)
            .unwrap_or_else(|| SyncObject::add(address, &mut || SyncObject::new(false)))
    }

    #[inline(always)]
    pub(crate) fn for_atomic(address: usize, cache: &mut Cache) -> &'static SyncObject {
        SyncObject::find(address)
            .unwrap_or_else(|| SyncObject::add(address, &mut || cache.take_object()))
    }

    pub(crate) fn new(is_for_atomics: bool) -> &'static SyncObject {
        Box::leak(Box::new(SyncObject {
            address: AtomicUsize::new(0),
            next: Link::unset(),
            node: AtomicU64::new(0),
            is_used: AtomicBool::new(false),
            is_for_atomics,
            guarded: Guarded::default(),
        }))
    }

    #[inline(never)]
    fn add(address: usize, blank: &mut dyn FnMut() -> &'static SyncObject) -> &'static SyncObject {
        let page = shadow::page(address);
        page.growth_lock.with_lock(|| {
            SyncObject::find(address).unwrap_or_else(|| {
                // SAFETY: zero bytes are unset links.
                let objects = page.objects.get().unwrap_or_else(|| unsafe { leak_zeroed() });
                let (list, object) = (&objects.0[shadow::index_of(address)], blank());
                object.address.store(address, Relaxed);
                object.next.publish(list.get());
                list.publish(Some(object));
                if page.objects.get().is_none() {
                    page.objects.set(Some(objects));
                }
                object
            })
        })
    }

    #[inline(always)]
    pub fn lock(&'static self) -> Guard {
        if self.guarded.version.fetch_or(LOCKED, SeqCst) & LOCKED != 0 {
            let is_free = || self.guarded.version.load(Relaxed) & LOCKED == 0;
            spin::wait_until(|| {
                is_free() && self.guarded.version.fetch_or(LOCKED, SeqCst) & LOCKED == 0
            });
        }
        if !self.is_used.load(Relaxed) {
            self.is_used.store(true, Relaxed);
        }
        Guard(self)
    }

    /// Calls `read`, and joins the object's clock as it was at that moment to `clock`, without writing
    /// to the object. `None` if it is locked, or has a long clock that `clock` may not cover.
    #[inline(always)]
    pub(crate) fn try_join<T>(
        &self,
        clock: &mut VectorClock,
        read: impl FnOnce() -> T,
    ) -> Option<T> {
        let version = self.guarded.version.load(Acquire);
        let value = read();
        // SAFETY: the address of a field. What a writer may have torn is dropped below.
        let near = unsafe {
            let halves = (&raw const (*self.guarded.state.get()).clock.near).cast::<[u32; 4]>();
            [0, 1].map(|index| arch::load_racy_vector(halves.add(index)))
        };
        let is_covered =
            || clock.happens_after(Stamp::from_word(self.guarded.summary.load(Relaxed)));
        let is_complete = version & (LOCKED | HAS_LONG_CLOCK) == 0
            || version & (LOCKED | HAS_SUMMARY) == HAS_SUMMARY && is_covered();
        fence(Acquire);
        (is_complete && self.guarded.version.load(Relaxed) == version).then(|| {
            clock.join_inline(
                near.as_flattened().try_into().expect("the halves make up the near slots"),
            );
            value
        })
    }

    /// Calls `read` with the state locked. The version stays, since nothing changes.
    #[inline(always)]
    fn inspect<T>(&'static self, read: impl FnOnce(&State) -> T) -> (T, u32) {
        let state = core::mem::ManuallyDrop::new(self.lock());
        let result = read(&state);
        let version = self.guarded.version.load(Relaxed) & !LOCKED;
        self.guarded.version.store(version, Release);
        (result, version)
    }

    /// Makes the object as new.
    pub fn clear(&'static self) {
        let mut state = self.lock();
        *state = State::default();
        self.is_used.store(false, Relaxed);
        self.remove_node();
    }

    /// If `is_new`, drops the lock's edges and calls `mark`. Both run under the object's lock.
    #[cold]
    pub fn renew_node(&'static self, is_new: impl FnOnce() -> bool, mark: impl FnOnce()) {
        let _state = self.lock();
        if is_new() {
            self.remove_node();
            mark();
        }
    }

    /// For the holder of the object's lock.
    fn remove_node(&self) {
        if self.node.load(Relaxed) != 0 {
            GRAPH.lock().remove_lock(Node(self.node.load(Relaxed)));
            self.node.store(0, Relaxed);
        }
    }

    /// Whether the object has been locked since its memory's life began.
    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// The lock's vertex in [`GRAPH`].
    #[inline(always)]
    pub fn node(&'static self) -> Node {
        if self.node.load(Relaxed) == 0 {
            let _state = self.lock();
            if self.node.load(Relaxed) == 0 {
                self.node.store(GRAPH.lock().add_lock(self.address.load(Relaxed)).0, Relaxed);
            }
        }
        Node(self.node.load(Relaxed))
    }
}

/// The objects with long clocks that have been joined to a thread's, and their versions then.
/// Reading one of them again, as of a flag or a static local's guard, then takes no lock.
#[derive(Default)]
pub(crate) struct JoinCache([(usize, u32); 16]);

impl JoinCache {
    /// Calls `read`, and joins the object's clock as it was at that moment to `clock`, which is
    /// always the same one.
    #[inline(never)]
    pub fn join<T>(
        &mut self,
        clock: &mut VectorClock,
        object: &'static SyncObject,
        read: impl Fn() -> T,
    ) -> T {
        let name = core::ptr::from_ref(object).addr();
        let index = (name.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % self.0.len();
        let known = &mut self.0[index];
        let is_unchanged = || {
            let version = object.guarded.version.load(Acquire);
            *known == (name, version)
        };
        if is_unchanged() {
            let value = read();
            fence(Acquire);
            if is_unchanged() {
                return value;
            }
        }
        let (value, version) = object.inspect(|state| {
            clock.join(&state.clock);
            read()
        });
        *known = (name, version);
        value
    }
}

impl Guard {
    /// Unlocks an object whose clock the thread with `stamp` knows, and has just released.
    #[inline(always)]
    pub(crate) fn unlock_with_summary(self, stamp: Stamp) {
        let guard = core::mem::ManuallyDrop::new(self);
        if guard.clock.far.is_some() {
            guard.0.guarded.summary.store(stamp.word(), Relaxed);
        }
        guard.unlock(HAS_SUMMARY);
    }

    /// `long_clock_flags` are for the version, if the clock is long.
    #[inline(always)]
    fn unlock(&self, long_clock_flags: u32) {
        let flags = if self.clock.far.is_some() { HAS_LONG_CLOCK | long_clock_flags } else { 0 };
        let version = &self.0.guarded.version;
        let next = (version.load(Relaxed) | LOCKED | HAS_LONG_CLOCK | HAS_SUMMARY).wrapping_add(1);
        version.store(next | flags, Release);
    }

    /// Keeps the object locked, until [`Guard::resume`].
    #[inline(always)]
    pub fn suspend(self) -> &'static SyncObject {
        core::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// Comes once for each [`Guard::suspend`], on the same thread.
    #[inline(always)]
    pub unsafe fn resume(object: &'static SyncObject) -> Guard {
        Guard(object)
    }
}

impl Deref for Guard {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        // SAFETY: locked.
        unsafe { &*self.0.guarded.state.get() }
    }
}

impl DerefMut for Guard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: locked.
        unsafe { &mut *self.0.guarded.state.get() }
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        self.unlock(0);
    }
}

/// Orders what the thread does next after every release of `address`.
pub fn acquire(clocks: &mut ThreadClockSet, address: usize) {
    if !clocks.is_single_threaded()
        && let Some(object) = SyncObject::find(address)
        && object.try_join(&mut clocks.clock, || ()).is_none()
    {
        clocks.join_cache.join(&mut clocks.clock, object, || ());
    }
}

pub fn release(clocks: &mut ThreadClockSet, address: usize) {
    if !clocks.is_single_threaded() {
        let mut state = SyncObject::get_or_create(address).lock();
        state.releasers = Releasers::MULTIPLE;
        clocks.release(&mut state.clock);
    }
}

/// Adds all that has been released at `from` to what an acquire of `to` gets.
pub fn forward(from: usize, to: usize) {
    if let Some(clock) = SyncObject::find(from).map(|object| object.lock().clock.clone()) {
        let mut state = SyncObject::get_or_create(to).lock();
        state.releasers = Releasers::MULTIPLE;
        state.clock.join(&clock);
    }
}

/// Clears the objects in `part`, which is in one page. If that is a freed block, which no other
/// thread may use, those of atomics go to `cache`.
#[inline(always)]
pub(crate) fn forget(part: Range<usize>, mut cache: Option<&mut Cache>) {
    let Some(objects) = shadow::page(part.start).objects.get() else { return };
    let count = part.end.div_ceil(GRANULE) - part.start / GRANULE;
    for mut link in &objects.0[shadow::index_of(part.start)..][..count] {
        while let Some(object) = link.get() {
            if object.is_used.load(Relaxed) {
                object.clear();
            }
            match cache.as_mut().filter(|_| object.is_for_atomics) {
                Some(cache) => {
                    link.publish(object.next.get());
                    cache.return_object(object);
                }
                None => link = &object.next,
            }
        }
    }
}
