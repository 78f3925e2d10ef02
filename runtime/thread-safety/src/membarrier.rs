//! The order that `membarrier` gives: it is a fence in every thread, at a point during the call.
//!
//! Threads learn of each other only through atomics. So the caller is ordered after what precedes
//! each thread's latest atomic store, and a thread is ordered after the callers from its next atomic
//! load on. Accesses outside those bounds can still race.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use prustsan_abi::thread::MemoryOrder;
use prustsan_race_detector::sync::SyncObject;

use crate::local::{in_runtime, with_task};
use crate::threads::SLOTS;
use crate::{atomic_hooks, atomics, histories};

/// The commands `GLOBAL`, `GLOBAL_EXPEDITED`, `PRIVATE_EXPEDITED`, and its `SYNC_CORE` and `RSEQ` forms.
const BARRIER_COMMANDS: [u32; 5] = [1, 1 << 1, 1 << 3, 1 << 5, 1 << 7];
const QUERY_COMMAND: u32 = 0;

static IS_USED: AtomicBool = AtomicBool::new(false);
/// The address of the sync object that callers release.
static CALLER_KEY: u64 = 0;
/// The addresses of those that storing threads release, sharded by slot against contention.
static STORE_KEYS: [u64; 32] = [0; _];

fn get_store_key(slot: usize) -> usize {
    (&raw const STORE_KEYS[slot % STORE_KEYS.len()]).addr()
}

/// Stores before this call have released nothing, so all that came before it counts as released.
fn start_tracking() {
    atomic_hooks::enable();
    IS_USED.store(true, SeqCst);
    let mut clock = SLOTS.get_finished_clock();
    histories::latest_stamps().into_iter().for_each(|stamp| clock.observe(stamp));
    SyncObject::get_or_create(get_store_key(0)).lock().clock.join(&clock);
}

/// Makes `call`, which is `membarrier(command, ..)` and fails with a negative result.
pub fn run(command: u32, call: impl FnOnce() -> i64) -> i64 {
    if command != QUERY_COMMAND && !IS_USED.load(Relaxed) {
        in_runtime(start_tracking);
    }
    if !BARRIER_COMMANDS.contains(&command) {
        return call();
    }
    with_task(|task| task.release((&raw const CALLER_KEY).addr()));
    let result = call();
    if result >= 0 {
        with_task(|task| (0..STORE_KEYS.len()).for_each(|slot| task.acquire(get_store_key(slot))));
        atomics::__prustsan_fence(MemoryOrder::SEQUENTIAL);
    }
    result
}

pub fn before_store() {
    if IS_USED.load(Relaxed) {
        with_task(|task| task.release(get_store_key(task.clocks.stamp().slot())));
    }
}

pub fn after_load() {
    if IS_USED.load(Relaxed) {
        with_task(|task| task.acquire((&raw const CALLER_KEY).addr()));
    }
}
