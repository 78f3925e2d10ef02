//! Gives a forked child a heap of its own.
//!
//! The heap is shared memory, so it is copied before the fork. The parent's mappings never change,
//! so none of its writes can be lost. Its other threads are paused only so that the copy shows the
//! same instant as the private memory that the kernel copies.
//!
//! In the child, glibc writes to the heap before any fork handler runs. So the child does not
//! inherit the aliases, and maps the copy at its first fault or in its handler, whichever is first.
//!
//! The locks defer the program's signal handlers meanwhile. Blocking signals instead would make the
//! kernel send the child's `SIGCHLD` to another thread, and interrupt its call.

mod copy;
mod fault_handler;
mod thread_block;

use core::cell::UnsafeCell;
use core::ffi::c_int;

use self::fault_handler::FaultHandler;
use self::thread_block::ThreadBlock;
use prustsan_platform::os::{self, Errno};
use prustsan_platform::sync::MutexGuard;
use prustsan_report::fatal;
use prustsan_threads::stop_the_world::pause::Pause;

use crate::aliases::{ALL_ALIASES, BackingStore};
use crate::heap;
use crate::pages::{self, PageChanges};

/// A fork in progress.
struct Fork {
    original: BackingStore,
    copy: BackingStore,
    fault_handler: Option<FaultHandler>,
    pause: Pause,
    thread_block: Option<ThreadBlock>,
    changes: MutexGuard<'static, PageChanges>,
}

/// Not a `Mutex`, since locking one uses thread-local storage, which may be in the heap.
struct ForkSlot(UnsafeCell<Option<Fork>>);

// SAFETY: only the forking thread uses it, and that holds the lock of `PageChanges` meanwhile.
unsafe impl Sync for ForkSlot {}

static FORK: ForkSlot = ForkSlot(UnsafeCell::new(None));

pub fn prepare_fork() {
    let changes = pages::lock();
    let fork = Fork {
        original: BackingStore::current(),
        copy: unwrap_or_die(BackingStore::new()),
        fault_handler: None,
        pause: Pause::prepare(),
        thread_block: ThreadBlock::detach(),
        changes,
    };
    // SAFETY: see `ForkSlot`.
    unsafe { *FORK.0.get() = Some(fork) };
}

/// # Safety
/// Follows this thread's [`prepare_fork`].
pub unsafe fn take_snapshot() {
    // SAFETY: see `ForkSlot`.
    let Some(Fork { original, copy, pause, fault_handler, .. }) = (unsafe { &mut *FORK.0.get() })
    else {
        return;
    };
    set_inheritance(libc::MADV_DONTFORK);
    pause.snapshot(|| {
        heap::get_used_ranges()
            .into_iter()
            .for_each(|range| copy::copy_pages(*original, *copy, range));
    });
    *fault_handler = Some(FaultHandler::install());
}

/// # Safety
/// Follows this thread's [`prepare_fork`].
pub unsafe fn finish_fork(in_child: bool) {
    if in_child {
        // SAFETY: this is the child.
        unsafe { map_copy() };
    }
    // SAFETY: see `ForkSlot`.
    let Some(fork) = unsafe { &mut *FORK.0.get() }.take() else { return };
    drop(fork.fault_handler);
    if in_child {
        fork.pause.discard_in_child();
    } else {
        drop(fork.pause);
        set_inheritance(libc::MADV_DOFORK);
    }
    // SAFETY: this process uses the other store.
    unsafe { BackingStore::release(if in_child { fork.original } else { fork.copy }) };
    drop((fork.thread_block, fork.changes));
}

fn set_inheritance(advice: c_int) {
    // SAFETY: changes nothing in this process.
    unwrap_or_die(unsafe { os::madvise(ALL_ALIASES, advice) });
}

/// Whether this is a child that has not mapped its heap yet.
fn is_heap_missing() -> bool {
    os::query_residency(ALL_ALIASES.start, &mut [0]) == Err(Errno(libc::ENOMEM))
}

/// Maps the child's heap, unless that is done. Uses no thread-local storage, which may be there.
///
/// # Safety
/// This is a forked child.
unsafe fn map_copy() {
    // SAFETY: a child has one thread, which holds `FORK`, and the copy is its heap.
    unsafe {
        if let Some(fork) =
            (*FORK.0.get()).as_ref().filter(|fork| fork.copy != BackingStore::current())
        {
            unwrap_or_die(fork.copy.install().and_then(|()| fork.changes.replay()));
            fork.thread_block.iter().for_each(|block| block.store_child_id());
        }
    }
}

fn unwrap_or_die<T>(result: Result<T, Errno>) -> T {
    result.unwrap_or_else(|Errno(error)| fatal!("cannot copy the heap for a fork (errno {error})"))
}
