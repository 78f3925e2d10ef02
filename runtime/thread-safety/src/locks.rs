//! Mutexes and read-write locks, whether libc's or annotated: what they order, and their misuse.

use alloc::boxed::Box;

use prustsan_checker::LockKind;
use prustsan_options::options;
use prustsan_platform::Site;
use prustsan_race_detector::AccessKind;
use prustsan_race_detector::history::HeldLock;
use prustsan_race_detector::lock_order::{EdgeKind, EdgeOrigin, GRAPH, Node};
use prustsan_race_detector::sync::SyncObject;
use prustsan_stack_depot::StackId;

use crate::libc_locks;
use crate::report::{self, Misuse};
use crate::task::{MemoryAccess, Task};

/// It needs no constructor, so its destructor may run while others still use it.
pub const STATIC: u32 = 1;
/// Its holder may take it again.
pub const REENTRANT: u32 = 2;
/// Its constructor has run.
pub const DYNAMIC: u32 = 4;
/// It has been misused, which is reported once.
const BROKEN: u32 = 1 << 31;

/// How many of the latest locks that a thread waited for, and holds, are ordered before the next.
/// Those before them are ordered through them.
const MAX_ORDERED_LOCKS: usize = 8;

/// Aligned as a task is, and for the same reason.
#[repr(align(128))]
pub struct LockRecord {
    pub hold: HeldLock,
    object: &'static SyncObject,
    kind: LockKind,
    was_tried: bool,
    stack: StackId,
}

/// Pairs of locks that are in the graph already, so that most nesting needs no shared lock.
#[derive(Default)]
pub struct EdgeCache(Option<Box<[(u64, u64)]>>);

impl EdgeCache {
    const LENGTH: usize = 1024;

    /// Adds a pair, and says whether it was missing.
    #[inline(always)]
    fn insert(&mut self, held: Node, taken: Node, kind: EdgeKind) -> bool {
        // No vertex index reaches bit 31.
        let to_key = |node: Node, is_shared: bool| node.0 | u64::from(is_shared) << 31;
        let pair = (to_key(held, kind.is_held_shared), to_key(taken, kind.is_taken_shared));
        let pairs = self.0.get_or_insert_with(|| alloc::vec![(0, 0); EdgeCache::LENGTH].into());
        let hash = pair.0.wrapping_mul(67).wrapping_add(pair.1);
        let index = (hash ^ hash >> 23) as usize % EdgeCache::LENGTH;
        core::mem::replace(&mut pairs[index], pair) != pair
    }
}

/// Using a lock races with making or destroying it, and with nothing else.
#[inline(always)]
fn record_lock_access(task: &mut Task, site: Site, address: usize, kind: AccessKind) {
    task.record_access(MemoryAccess::by_library(site, address, 1, kind));
}

pub fn create(task: &mut Task, site: Site, address: usize, flags: u32) {
    if flags & STATIC == 0 {
        record_lock_access(task, site, address, AccessKind::Write);
    }
    let created = report::capture_stack(site);
    let object = SyncObject::get_or_create(address);
    if flags & STATIC == 0 {
        object.clear();
    }
    let mut state = object.lock();
    (state.flags, state.created) = (flags, created);
}

/// `flags` may add [`STATIC`]. Unless `succeeded`, libc has refused and the lock lives on.
pub fn destroy(task: &mut Task, site: Site, address: usize, flags: u32, succeeded: bool) {
    let Some(object) = SyncObject::find(address) else { return };
    let state = object.lock();
    let (is_static, is_locked) = ((state.flags | flags) & STATIC != 0, state.depth > 0);
    drop(state);
    if is_static {
        return;
    }
    if is_locked {
        on_misuse(site, address, Misuse::DestroyLocked);
    }
    if succeeded {
        record_lock_access(task, site, address, AccessKind::Write);
        while remove_held_lock(task, address).is_some() {}
        object.clear();
    }
}

#[cold]
pub fn on_misuse(site: Site, address: usize, misuse: Misuse) {
    let mut state = SyncObject::get_or_create(address).lock();
    let is_new = state.flags & BROKEN == 0;
    state.flags |= BROKEN;
    drop(state);
    if is_new {
        report::report_misuse(site, address, misuse);
    }
}

/// Comes before the attempt, so that a deadlock is reported before it happens.
#[inline(always)]
pub fn before_lock(task: &mut Task, site: Site, request: HeldLock, kind: LockKind, is_try: bool) {
    record_lock_access(task, site, request.address, AccessKind::AtomicRead);
    if !task.held.is_empty() && !is_try && options().detect_deadlocks {
        add_lock_order_edges(task, site, request, kind);
    }
}

#[inline(never)]
fn add_lock_order_edges(task: &mut Task, site: Site, request: HeldLock, kind: LockKind) {
    let address = request.address;
    if task.held.iter().any(|held| held.hold.address == address) {
        return;
    }
    // SAFETY: the program is passing a lock of this kind to libc.
    let (taken, is_taken_shared) = unsafe {
        let taken = libc_locks::get_node(SyncObject::get_or_create(address), address, kind);
        (taken, !request.is_write && libc_locks::prefers_readers(address, kind))
    };
    let mut waited = 0;
    for index in (0..task.held.len()).rev() {
        let LockRecord { hold, object, kind, was_tried, stack } = task.held[index];
        // The memory of a held lock may have been freed or unmapped.
        let kind = if object.is_used() { kind } else { LockKind::Opaque };
        task.held[index].kind = kind;
        // SAFETY: libc has locked it, and unmapping it would have cleared its object.
        let held = unsafe { libc_locks::get_node(object, hold.address, kind) };
        let thread = task.id();
        let edge = EdgeKind { is_held_shared: !hold.is_write, is_taken_shared };
        // Another thread may have unlocked it for us.
        let is_still_held = || {
            let state = object.lock();
            !hold.is_write || state.depth > 0 && state.owner == thread
        };
        if task.edge_cache.insert(held, taken, edge) && is_still_held() {
            let origin =
                || EdgeOrigin { thread, held_at: stack, taken_at: report::capture_stack(site) };
            let cycle = GRAPH.lock().add_edge(held, taken, edge, origin);
            if let Some(cycle) = cycle {
                report::report_lock_order_inversion(&cycle);
            }
        }
        waited += usize::from(!was_tried);
        if waited == MAX_ORDERED_LOCKS {
            break;
        }
    }
}

/// The lock has been taken. Returns what was wrong with that, which libc's own locks rule out.
#[inline(always)]
pub fn on_locked(
    task: &mut Task,
    site: Site,
    hold: HeldLock,
    kind: LockKind,
    was_tried: bool,
) -> Option<Misuse> {
    let (object, thread, is_ordered) =
        (SyncObject::get_or_create(hold.address), task.id(), task.tracks_order());
    let mut state = object.lock();
    if is_ordered {
        task.clocks.acquire(&state.clock);
    }
    let mut misuse = None;
    if !hold.is_write {
        misuse = (state.depth > 0).then_some(Misuse::ReadLockWritten);
    } else if state.depth > 0 && state.owner == thread {
        misuse = (state.flags & REENTRANT == 0).then_some(Misuse::DoubleLock);
        state.depth += 1;
    } else {
        misuse = misuse.or((state.depth > 0).then_some(Misuse::DoubleLock));
        (state.owner, state.depth) = (thread, 1);
        if let Some(readers) = state.readers.as_ref().filter(|_| is_ordered) {
            task.clocks.acquire(readers);
        }
    }
    if state.created == StackId::NONE {
        state.created = report::capture_stack(site);
    }
    drop(state);
    let stack =
        if options().second_deadlock_stack { report::capture_stack(site) } else { StackId::NONE };
    task.held.push(LockRecord { hold, object, kind, was_tried, stack });
    task.history.segment.log_lock(hold);
    misuse
}

#[inline(always)]
fn remove_held_lock(task: &mut Task, address: usize) -> Option<HeldLock> {
    let index = task.held.iter().rposition(|held| held.hold.address == address)?;
    task.history.segment.log_unlock(address);
    let held =
        if index + 1 == task.held.len() { task.held.pop()? } else { task.held.remove(index) };
    Some(held.hold)
}

/// The lock is about to be unlocked. `is_write` is unknown for a read-write lock of libc's.
#[inline(always)]
pub fn on_unlocking(task: &mut Task, site: Site, address: usize, is_write: Option<bool>) {
    record_lock_access(task, site, address, AccessKind::AtomicRead);
    let (thread, is_ordered) = (task.id(), task.tracks_order());
    remove_held_lock(task, address);
    let mut state = SyncObject::get_or_create(address).lock();
    let is_write = is_write.unwrap_or(state.depth > 0);
    let misuse = if is_write {
        (state.depth == 0 || state.owner != thread).then_some(Misuse::BadUnlock)
    } else {
        (state.depth > 0).then_some(Misuse::ReadUnlockWritten)
    };
    if is_write {
        state.depth = state.depth.saturating_sub(1);
    }
    if is_ordered && !is_write {
        task.clocks.release(state.readers.get_or_insert_default());
    } else if is_ordered && state.depth == 0 {
        task.clocks.release(&mut state.clock);
    }
    drop(state);
    if let Some(misuse) = misuse {
        on_misuse(site, address, misuse);
    }
}

/// How many times the task holds the lock.
pub fn depth(task: &Task, address: usize) -> usize {
    task.held.iter().filter(|held| held.hold.address == address).count()
}

/// The kernel passes the robust mutexes of a thread that exits to their next owners.
pub fn release_at_exit(task: &mut Task) {
    if task.tracks_order() {
        for held in task.held.iter().filter(|held| held.kind == LockKind::Mutex) {
            task.clocks.release(&mut held.object.lock().clock);
        }
    }
}

/// A forked child has no sync objects, but its thread still holds its locks.
pub fn reset_after_fork(task: &mut Task) {
    for held in &mut task.held {
        held.object = SyncObject::get_or_create(held.hold.address);
        let mut state = held.object.lock();
        state.owner = task.clocks.thread;
        state.depth += u32::from(held.hold.is_write);
    }
}
