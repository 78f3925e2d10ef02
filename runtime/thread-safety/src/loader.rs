//! The order that the dynamic linker's lock gives to `dlopen` and `dlclose`, and so to the
//! constructors and destructors that they run. A call that runs neither orders nothing before it.
//!
//! The linker unlocks before the interceptor can release. So a thread that has held the lock is also
//! ordered after what the threads that are still in such a call have done so far.

use prustsan_platform::{Site, modules};
use prustsan_race_detector::{Stamp, VectorClock};

use crate::local::with_task;
use crate::task::Task;
use crate::threads::{self, SLOTS};
use crate::{decrements, histories};

/// The addresses of two sync objects: one that every call releases, and one that only a call which
/// loads or unloads a module does.
static SYNC_KEYS: [u8; 2] = [0; 2];

/// The number of modules that have been loaded, plus the number that have been unloaded.
fn get_generation() -> u64 {
    modules::find_map(|module| Some(module.info().dlpi_adds + module.info().dlpi_subs)).unwrap_or(0)
}

/// The generation at which the owner of `stamp` entered the dynamic linker, if it is still there.
fn get_entry_generation(stamp: Stamp) -> Option<u64> {
    threads::get_loader_generation(SLOTS.owner(stamp)?)
}

/// Whether `task` and the thread that made the access at `stamp` are both in the dynamic linker.
pub fn is_serialized(task: &Task, stamp: Stamp) -> bool {
    threads::get_loader_generation(task.id()).is_some() && get_entry_generation(stamp).is_some()
}

/// Makes `call`, which takes the dynamic linker's lock.
pub fn run_locked(site: Site, call: &mut dyn FnMut()) {
    let [any_call, module_change] = [0, 1].map(|index| (&raw const SYNC_KEYS[index]).addr());
    let entry_generation = get_generation();
    let outer =
        with_task(|task| threads::replace_loader_generation(task.id(), Some(entry_generation)));
    // As with a reference count, whether this thread follows another shows only during the call.
    decrements::decrement(site, [any_call], call);
    let generation = get_generation();
    with_task(|task| {
        if task.tracks_order() {
            let may_have_loaded =
                |&stamp: &Stamp| get_entry_generation(stamp).is_some_and(|it| it != generation);
            let mut concurrent = VectorClock::default();
            let stamps = histories::latest_stamps().into_iter();
            stamps.filter(may_have_loaded).for_each(|stamp| concurrent.observe(stamp));
            task.clocks.acquire(&concurrent);
            task.acquire(module_change);
            task.release(any_call);
            if generation != entry_generation {
                task.release(module_change);
            }
        }
        threads::replace_loader_generation(task.id(), outer.flatten());
    });
}
