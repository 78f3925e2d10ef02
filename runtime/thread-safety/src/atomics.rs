//! Atomic operations and fences.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use prustsan_abi::thread::{AtomicOperation, MemoryOrder};
use prustsan_options::options;
use prustsan_platform::Site;
use prustsan_race_detector::sync::{Guard, SyncObject};
use prustsan_race_detector::{AccessKind, INLINE_SLOTS, atomic};

use crate::atomic_hooks;
use crate::local::{thread_state, with_task};
use crate::task::{Accessor, MemoryAccess, Task};

/// What `begin` leaves for `end`: null if the thread has not entered the runtime, a dangling
/// pointer if it has, or an object that it has locked too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Token(Option<NonNull<SyncObject>>);

#[inline(always)]
fn apply_forced_order(order: MemoryOrder) -> MemoryOrder {
    if options().force_seq_cst_atomics { MemoryOrder::SEQUENTIAL } else { order }
}

#[inline(always)]
fn describe_operation(
    site: Site,
    accessor: Accessor,
    address: usize,
    operation: AtomicOperation,
) -> (MemoryAccess, AtomicOperation) {
    let kind = if operation.stores() { AccessKind::AtomicWrite } else { AccessKind::AtomicRead };
    let access = MemoryAccess { site, address, size: operation.size() as usize, kind, accessor };
    (access, operation.with_order(apply_forced_order(operation.order())))
}

/// Comes before the operation, with the strongest effect that it may have.
#[inline(always)]
pub fn begin(address: usize, operation: AtomicOperation) -> Token {
    if atomic_hooks::is_enabled() {
        atomic_hooks::before_operation(address, operation);
    }
    let local = thread_state();
    if !local.try_enter() {
        return Token(None);
    }
    let operation = operation.with_order(apply_forced_order(operation.order()));
    let guard = local.with_entered(
        #[inline(always)]
        |task| {
            task.history.reserve(&task.held);
            task.tracks_order().then(|| atomic::begin(&mut task.clocks, address, operation))?
        },
    );
    let object = guard.flatten().map_or(NonNull::dangling(), |guard| guard.suspend().into());
    local.atomic.set(Token(Some(object)));
    Token(Some(object))
}

impl Token {
    /// # Safety
    /// Comes once for each `begin`.
    #[inline(always)]
    unsafe fn guard(self) -> Option<Guard> {
        // SAFETY: the caller's promise.
        unsafe { self.object().map(|object| Guard::resume(object)) }
    }

    #[inline(always)]
    fn object(self) -> Option<&'static SyncObject> {
        // SAFETY: objects are never freed.
        self.0
            .filter(|&object| object != NonNull::dangling())
            .map(|object| unsafe { object.as_ref() })
    }
}

/// Runs a fault's handler. If an atomic operation faulted, that is undone meanwhile, since the
/// handler may never return.
pub fn with_atomic_suspended(handler: impl FnOnce()) {
    let (local, token) = (thread_state(), thread_state().atomic.replace(Token(None)));
    if token.0.is_none() {
        return handler();
    }
    // SAFETY: the lock is taken again before `end`.
    drop(unsafe { token.guard() });
    local.leave();
    handler();
    local.enter();
    token.object().map(|object| object.lock().suspend());
    local.atomic.set(token);
}

/// # Safety
/// The token is from the thread's last `begin`.
#[inline(always)]
pub unsafe fn end(
    site: Site,
    accessor: Accessor,
    address: usize,
    operation: AtomicOperation,
    token: Token,
) {
    if token.0.is_none() {
        return;
    }
    thread_state().atomic.set(Token(None));
    // SAFETY: the token has not been used since `begin`.
    let guard = unsafe { token.guard() };
    let (access, operation) = describe_operation(site, accessor, address, operation);
    thread_state().with_entered(
        #[inline(always)]
        |task| {
            if !task.tracks_order() {
                drop(guard);
                return task.record_access(access);
            }
            let pending = atomic::end(&mut task.clocks, address, operation, guard);
            match operation.stores() {
                true => check_atomic::<true>(task, site, accessor, address, access.size),
                false => check_atomic::<false>(task, site, accessor, address, access.size),
            }
            pending.release(&mut task.clocks);
            task.report_conflicts(access);
        },
    );
    thread_state().leave();
    if atomic_hooks::is_enabled() {
        atomic_hooks::after_operation(site, address, operation);
    }
}

/// Out of line and for one kind, so that it has the registers to itself.
#[inline(never)]
fn check_atomic<const IS_WRITE: bool>(
    task: &mut Task,
    site: Site,
    accessor: Accessor,
    address: usize,
    size: usize,
) {
    let kind = if IS_WRITE { AccessKind::AtomicWrite } else { AccessKind::AtomicRead };
    task.check_access(MemoryAccess { site, address, size, kind, accessor });
}

#[inline(always)]
fn load<T>(site: Site, address: usize, order: MemoryOrder, read: impl Fn() -> T) -> T {
    let first = read();
    let operation = AtomicOperation::new(AtomicOperation::LOAD, order, size_of::<T>() as u64);
    let (access, operation) = describe_operation(site, Accessor::Program, address, operation);
    let reloaded = with_task(
        #[inline(always)]
        |task| {
            if task.clocks.stamp().slot() >= INLINE_SLOTS {
                task.prefetch_table(address, AccessKind::AtomicRead);
            }
            let clocks = task.tracks_order().then_some(&mut task.clocks);
            let reloaded =
                clocks.and_then(|clocks| atomic::load(clocks, address, operation.order(), read));
            task.record_access(access);
            reloaded
        },
    );
    let value = reloaded.flatten().unwrap_or(first);
    if atomic_hooks::is_enabled() {
        atomic_hooks::after_operation(site, address, operation);
    }
    value
}

macro_rules! load_entries {
    ($($size:literal $type:ty)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__prustsan_load", $size))]
            extern "C" fn entry(pointer: &$type, order: MemoryOrder) -> u64 {
                let read = || pointer.load(Ordering::SeqCst);
                load(Site::caller(), pointer.as_ptr().addr(), order, read).into()
            }
        };
    )*};
}

load_entries!(1 AtomicU8 2 AtomicU16 4 AtomicU32 8 AtomicU64);

#[unsafe(no_mangle)]
extern "C" fn __prustsan_begin_atomic(address: usize, operation: AtomicOperation) -> Token {
    begin(address, operation)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __prustsan_end_atomic(
    address: usize,
    operation: AtomicOperation,
    token: Token,
) {
    // SAFETY: the caller's promise.
    unsafe {
        end(Site::caller(), Accessor::Program, address, operation, token);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn __prustsan_fence(order: MemoryOrder) {
    with_task(|task| {
        if task.tracks_order() {
            atomic::fence(&mut task.clocks, apply_forced_order(order));
        }
    });
}
