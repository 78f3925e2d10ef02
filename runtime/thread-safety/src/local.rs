//! Each thread's own state, and the way into the runtime.
//!
//! A thread is *inside* while it may hold a lock of the runtime or be changing its task. Signals
//! wait until it leaves, and what it does to the program's memory or locks there is not tracked.

use alloc::boxed::Box;
use core::cell::Cell;
use core::mem::offset_of;
use core::ptr::NonNull;
use core::sync::atomic::{Ordering, compiler_fence};

use prustsan_abi::thread::{self as abi, OVERFLOW};
use prustsan_platform::startup::is_started;
use prustsan_race_detector::{Entry, Stamp, read_set, shadow};
use prustsan_threads::current_thread;

use crate::signals;
use crate::task::Task;

/// Starts with the fields of [`prustsan_abi::thread::ThreadState`].
#[repr(C)]
pub struct ThreadState {
    stamp: Cell<u64>,
    pub entered: Cell<usize>,
    read_plane: Cell<usize>,
    read_stamp: Cell<u64>,
    /// The task's [`Task::get_state_key`] that those fields and `recording_task` are from.
    state_key: Cell<u64>,
    depth: Cell<u32>,
    is_finished: Cell<bool>,
    /// The task, if it is neither the only one nor ignoring its accesses.
    recording_task: Cell<Option<NonNull<Task>>>,
    task: Cell<Option<NonNull<Task>>>,
    /// The process's ID when this thread last called `vfork`, or zero once the child is gone.
    pub vfork_parent: Cell<i32>,
    /// What an atomic operation that is under way has locked.
    pub atomic: Cell<crate::atomics::Token>,
    pub signals: signals::State,
}

const _: () = assert!(
    offset_of!(ThreadState, entered) == offset_of!(abi::ThreadState, entered)
        && offset_of!(ThreadState, read_plane) == offset_of!(abi::ThreadState, read_plane)
        && offset_of!(ThreadState, read_stamp) == offset_of!(abi::ThreadState, read_stamp)
);

prustsan_platform::thread_local_zeroed! {
    fn address() -> *mut ThreadState = "__prustsan_thread_local";
}

#[inline(always)]
pub fn thread_state() -> &'static ThreadState {
    // SAFETY: zero bytes are a valid value, and the reference cannot go to another thread.
    unsafe { &*address() }
}

impl ThreadState {
    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        Stamp::from_word(self.stamp.get())
    }

    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        self.depth.get() != 0
    }

    /// Pairs may nest.
    #[inline(always)]
    pub fn enter(&self) {
        self.depth.set(self.depth.get() + 1);
        compiler_fence(Ordering::SeqCst);
    }

    #[inline(always)]
    pub fn leave(&self) {
        compiler_fence(Ordering::SeqCst);
        self.depth.set(self.depth.get() - 1);
        compiler_fence(Ordering::SeqCst);
        if self.signals.has_pending() {
            signals::unblock_pending(self);
        }
    }

    /// Enters, if the thread has a task and is not inside already.
    #[inline(always)]
    pub fn try_enter(&self) -> bool {
        let may_enter = !self.is_inside() && (self.task.get().is_some() || self.adopt());
        if may_enter {
            self.enter();
        }
        may_enter
    }

    /// Enters and returns the task, if the thread is outside and its task records accesses.
    ///
    /// # Safety
    /// The reference ends before [`ThreadState::leave_recording`], and is not used to synchronize.
    #[inline(always)]
    pub unsafe fn enter_to_record(&self) -> Option<&'static mut Task> {
        let mut task = self.recording_task.get().filter(|_| !self.is_inside())?;
        self.enter();
        // SAFETY: outside the runtime, nothing borrows the task.
        Some(unsafe { task.as_mut() })
    }

    /// As `leave`, after `enter_to_record`.
    #[inline(always)]
    pub fn leave_recording(&self) {
        compiler_fence(Ordering::SeqCst);
        self.depth.set(0);
        compiler_fence(Ordering::SeqCst);
        if self.signals.has_pending() {
            signals::unblock_pending(self);
        }
    }

    /// The first test that instrumented code makes.
    #[inline(always)]
    pub fn passes_head_test(&self, head: Entry, mask: u64) -> bool {
        (head.0 ^ self.stamp.get()) & mask == 0
    }

    /// The second, for a read of a shared granule: the read cell, and the bits in which it fails.
    #[inline(always)]
    pub fn test_read_cell(&self, address: usize, mask: u64) -> (u64, u64) {
        // SAFETY: only `publish` stores the distance.
        let cell =
            unsafe { shadow::get_cell(address, self.read_plane.get()) }.load(Ordering::SeqCst);
        (cell, (cell ^ self.read_stamp.get()) & mask)
    }

    /// See [`read_set::try_renew`].
    #[inline(always)]
    pub fn try_renew_read(
        &self,
        address: usize,
        change: [u64; 2],
        log: impl FnOnce() -> bool,
    ) -> bool {
        // SAFETY: as above.
        unsafe { read_set::try_renew(address, self.read_plane.get(), change, log) }
    }

    /// Registers a thread that libc made for itself.
    #[cold]
    fn adopt(&self) -> bool {
        if is_started() && !self.is_finished.get() {
            current_thread();
        }
        self.task.get().is_some()
    }

    /// Runs `work` for a caller that has entered, unless it came from inside or has no task.
    #[inline(always)]
    pub fn with_entered<T>(&self, work: impl FnOnce(&mut Task) -> T) -> Option<T> {
        let task = self.task.get().filter(|_| self.depth.get() == 1)?;
        // SAFETY: any way back here enters again, and so finds a greater depth.
        Some(unsafe { self.run(task, work) })
    }

    /// # Safety
    /// There is no other reference to the task.
    #[inline(always)]
    unsafe fn run<T>(&self, mut task: NonNull<Task>, work: impl FnOnce(&mut Task) -> T) -> T {
        // SAFETY: the caller's promise.
        let task = unsafe { task.as_mut() };
        let result = work(task);
        if task.get_state_key() != self.state_key.get() {
            self.publish(task);
        }
        result
    }

    /// Copies what the inline tests and the scalar fast path need of the task.
    #[inline(always)]
    fn publish(&self, task: &mut Task) {
        let stamp = task.clocks.stamp();
        self.state_key.set(task.get_state_key());
        self.stamp.set(stamp.word() | OVERFLOW);
        self.read_plane.set(shadow::get_read_plane_distance(stamp));
        self.read_stamp.set(read_set::get_read_stamp(stamp));
        task.log_stamp();
        self.recording_task
            .set((stamp != Stamp::ORIGIN && task.ignoring == 0).then_some(task.into()));
    }

    pub fn task_address(&self) -> Option<NonNull<Task>> {
        self.task.get()
    }

    /// Makes the thread run another task, and returns the one that it ran.
    ///
    /// # Safety
    /// The task came from a box, and no other thread runs it. The old one is not borrowed.
    pub unsafe fn switch_to(&self, mut task: NonNull<Task>) -> Option<NonNull<Task>> {
        // SAFETY: the caller's promise.
        unsafe {
            self.publish(task.as_mut());
            self.entered.set(usize::MAX);
            self.task.replace(Some(task))
        }
    }

    pub fn start(&self, task: Box<Task>) {
        // SAFETY: a thread that starts has no other task.
        unsafe { self.switch_to(NonNull::from(Box::leak(task))) };
    }

    pub fn finish(&self) -> Option<Box<Task>> {
        self.is_finished.set(true);
        self.recording_task.set(None);
        // SAFETY: see `switch_to`. Outside the runtime, nothing borrows it.
        self.task.take().map(|task| unsafe { Box::from_raw(task.as_ptr()) })
    }
}

/// Runs `work` inside the runtime on the calling thread's task, if that may be done.
#[inline(always)]
pub fn with_task<T>(work: impl FnOnce(&mut Task) -> T) -> Option<T> {
    let local = thread_state();
    if !local.try_enter() {
        return None;
    }
    // SAFETY: `try_enter` found a task, and the thread outside.
    let result = unsafe { local.run(local.task.get().unwrap_unchecked(), work) };
    local.leave();
    Some(result)
}

/// Runs `work` inside the runtime: the program's signal handlers are deferred.
#[inline(always)]
pub fn in_runtime<T>(work: impl FnOnce() -> T) -> T {
    thread_state().enter();
    let result = work();
    thread_state().leave();
    result
}
