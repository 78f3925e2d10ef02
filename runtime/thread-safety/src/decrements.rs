//! Reference counts that prebuilt code decrements.
//!
//! Whoever drops the last reference destroys the object, after every other owner's use of it. The
//! decrement is invisible, so the intercepted call that contains it releases on a *key*: an address
//! in the object's heap block. A conflict during that call shows that the thread is destroying the
//! object, and is no race if the earlier access precedes a release on the key.

use alloc::vec::Vec;
use core::ops::Range;

use prustsan_platform::Site;
use prustsan_race_detector::Stamp;
use prustsan_race_detector::sync::SyncObject;

use crate::local::with_task;
use crate::task::Task;

/// The decrements that a task has under way, outermost first.
#[derive(Default)]
pub struct Decrements(Vec<Decrement>);

#[derive(Clone, Copy)]
struct Decrement {
    /// The interceptor's frame. An exception or `longjmp` may leave it without a return.
    frame: usize,
    key: usize,
}

impl Decrements {
    pub fn push(&mut self, frame: usize, key: usize) {
        self.0.push(Decrement { frame, key });
    }

    /// For a reference that the library drops when the thread exits.
    pub fn push_until_exit(&mut self, key: usize) {
        self.0.insert(0, Decrement { frame: usize::MAX, key });
    }

    /// Whether the access at `stamp` precedes another owner's decrement of one of these counts.
    pub fn are_ordered_after(&self, stamp: Stamp) -> bool {
        let mut objects = self.0.iter().filter_map(|decrement| SyncObject::find(decrement.key));
        objects.any(|object| object.lock().clock.happens_after(stamp))
    }
}

/// Makes `call`, which may decrement the count of each object in `keys`. Null keys are skipped.
pub fn decrement<T>(
    site: Site,
    keys: impl IntoIterator<Item = usize>,
    call: impl FnOnce() -> T,
) -> T {
    with_task(|task| {
        if task.tracks_order() {
            for key in keys.into_iter().filter(|&key| key != 0) {
                task.decrements.push(site.frame, key);
                task.release(key);
            }
        }
    });
    let result = call();
    with_task(|task| unwind_to(task, site.frame));
    result
}

/// Ends the decrements of the interceptors at `frame` and below, which are no longer running.
pub fn unwind_to(task: &mut Task, frame: usize) {
    while task.decrements.0.pop_if(|decrement| decrement.frame <= frame).is_some() {}
    task.shared_text = 0..0;
}

/// The library may lock an object's mutex before it decrements the count, so an unlock repeats the
/// releases.
#[inline(always)]
pub fn repeat_releases(task: &mut Task) {
    for index in 0..task.decrements.0.len() {
        core::hint::cold_path();
        task.release(task.decrements.0[index].key);
    }
}

/// The task is freeing `block`, so it was the last owner of any object there.
#[inline(always)]
pub fn acquire_before_free(task: &mut Task, block: &Range<usize>) {
    while let Some(index) = task.decrements.0.iter().position(|it| block.contains(&it.key)) {
        core::hint::cold_path();
        let key = task.decrements.0.remove(index).key;
        task.acquire(key);
    }
}
