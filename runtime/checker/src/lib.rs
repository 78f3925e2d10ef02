//! The events that interceptors raise, and the composition of the checkers that receive them.
//!
//! A pair of checkers is a checker, so a mode is a type, and every call is direct.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod delivery;
mod descriptor;
mod lock;
mod observer;

use alloc::vec::Vec;
use core::ffi::c_int;
use core::ops::{BitAnd, BitOr, Range};

pub use delivery::SignalDelivery;
pub use descriptor::DescriptorEvent;
pub use lock::LockKind;
pub use observer::MemoryObserver;
use prustsan_allocator::{AllocatedSlot, Block, Misuse};
use prustsan_platform::mapping::{MapRequest, MappingSource};
use prustsan_platform::os::Errno;
use prustsan_platform::sync::ForkLock;
use prustsan_platform::{Site, ThreadId};
use prustsan_report::Report;
use prustsan_threads::thread::Thread;

/// Declares each method of [`Checker`] once, with its default and its meaning for a pair.
macro_rules! define_checker {
    (
        notifications {$(
            $(#[$event_doc:meta])* fn $event:ident($($event_argument:ident: $event_type:ty),*);
        )*}
        wrappers {$(
            $(#[$wrapper_doc:meta])*
            fn $wrapper:ident($($wrapper_argument:ident: $wrapper_type:ty),*);
        )*}
        methods {$(
            $(#[$doc:meta])* fn $method:ident($($argument:ident: $type:ty),*) -> $result:ty {
                default: $default:expr,
                pair: |$first:ident, $second:ident| $pair:expr
            }
        )*}
        queries {$(
            $(#[$query_doc:meta])*
            fn $query:ident($($query_argument:ident: $query_type:ty),*) -> $answer:ty
                = $neutral:expr, $combine:path;
        )*}
    ) => {
        /// A receiver of the program's events. By default it ignores each one. Pointers are as
        /// the program passed them, with their tags.
        #[allow(unused_variables, clippy::unused_unit)]
        pub trait Checker: Sized {
            /// A library call reads `size` bytes, which may be none.
            #[inline(always)]
            fn read(&self, site: Site, pointer: usize, size: usize) {
                self.check_addressable(site, pointer, size, false);
                self.record_access(site, pointer, size, false);
            }

            /// A library call writes `size` bytes, which may be none.
            #[inline(always)]
            fn write(&self, site: Site, pointer: usize, size: usize) {
                self.check_addressable(site, pointer, size, true);
                self.record_access(site, pointer, size, true);
            }

            /// A new block has its first contents. The checker may mark the bytes after it.
            ///
            /// # Safety
            /// `block` is the range of a live block, which no other thread uses.
            #[inline(always)]
            unsafe fn write_tail_canary(&self, block: Range<usize>) {}

            /// Whether the mark of `write_tail_canary` is intact.
            ///
            /// # Safety
            /// As for `write_tail_canary`.
            #[inline(always)]
            unsafe fn is_tail_canary_intact(&self, block: Range<usize>) -> bool {
                true
            }

            $($(#[$event_doc])* #[inline(always)]
            fn $event(&self, $($event_argument: $event_type),*) {})*

            $($(#[$wrapper_doc])* #[inline(always)]
            fn $wrapper(
                &self, $($wrapper_argument: $wrapper_type,)* call: impl FnOnce() -> c_int
            ) -> c_int {
                call()
            })*

            $($(#[$doc])* #[inline(always)]
            fn $method(&self, $($argument: $type),*) -> $result {
                $default
            })*

            $($(#[$query_doc])* #[inline(always)]
            fn $query(&self, $($query_argument: $query_type),*) -> $answer {
                $neutral
            })*
        }

        #[allow(clippy::unused_unit)]
        impl<A: Checker, B: Checker> Checker for (A, B) {
            #[inline(always)]
            unsafe fn write_tail_canary(&self, block: Range<usize>) { unsafe {
                self.0.write_tail_canary(block.clone());
                self.1.write_tail_canary(block);
            }}

            #[inline(always)]
            unsafe fn is_tail_canary_intact(&self, block: Range<usize>) -> bool { unsafe {
                self.0.is_tail_canary_intact(block.clone()) && self.1.is_tail_canary_intact(block)
            }}

            $(#[inline(always)]
            fn $event(&self, $($event_argument: $event_type),*) {
                self.0.$event($(Clone::clone(&$event_argument)),*);
                self.1.$event($($event_argument),*);
            })*

            $(#[inline(always)]
            fn $wrapper(
                &self, $($wrapper_argument: $wrapper_type,)* call: impl FnOnce() -> c_int
            ) -> c_int {
                self.0.$wrapper($($wrapper_argument,)* || self.1.$wrapper($($wrapper_argument,)* call))
            })*

            $(#[inline(always)]
            fn $method(&self, $($argument: $type),*) -> $result {
                let ($first, $second) = self;
                $pair
            })*

            $(#[inline(always)]
            fn $query(&self, $($query_argument: $query_type),*) -> $answer {
                $combine(self.0.$query($($query_argument),*), self.1.$query($($query_argument),*))
            })*
        }
    };
}

impl Checker for () {}

define_checker! {
    // Both members of a pair receive these, in order.
    notifications {
        /// A library call needs `size` bytes to be addressable. This says nothing about races.
        fn check_addressable(site: Site, pointer: usize, size: usize, is_write: bool);
        /// A library call makes an access that may race. This says nothing about bounds.
        fn record_access(site: Site, pointer: usize, size: usize, is_write: bool);
        /// The call `name` was given two ranges, as (pointer, size), that overlap but must not.
        fn on_overlap(site: Site, name: &'static str, to: (usize, usize), from: (usize, usize));

        /// What follows happens after every earlier release of `address`.
        fn acquire(address: usize);
        fn release(address: usize);
        /// As `acquire`, unless the caller of the interceptor at `site` is ignored.
        fn acquire_for_caller(site: Site, address: usize);
        fn release_for_caller(site: Site, address: usize);
        /// Discards every earlier release of `address`, where a new object starts.
        fn reset_order(address: usize);
        fn on_descriptor_event(site: Site, event: DescriptorEvent);

        fn on_lock_created(site: Site, address: usize);
        fn on_lock_destroyed(site: Site, address: usize, succeeded: bool);
        /// libc returned `EINVAL` for the mutex.
        fn on_lock_rejected(site: Site, address: usize);
        /// `is_write` is `None` if the call releases either kind of hold.
        fn on_unlocking(site: Site, address: usize, is_write: Option<bool>);
        /// The call that `on_unlocking` announced has returned.
        fn on_unlocked(site: Site);
        /// A condition variable is signalled, or with `is_write` created or destroyed.
        fn access_condition(site: Site, address: usize, is_write: bool);
        /// `private_count` is the number of threads, unless other processes share the barrier.
        fn on_barrier_creating(site: Site, address: usize, private_count: Option<u32>);
        fn on_barrier_destroying(site: Site, address: usize);

        /// Options are loaded. The main thread is registered next.
        fn configure();
        /// `exit` has run the program's handlers and destructors.
        fn before_exit();
        /// Follows `before_exit`, and may end the process.
        fn on_exit();
        /// Until `leave_runtime`, the program's signal handlers must be deferred. Calls may nest.
        fn enter_runtime();
        fn leave_runtime();

        /// Until `leave_allocator`, the thread is allocating or freeing a block. The heap itself
        /// needs no critical section.
        fn enter_allocator();
        fn leave_allocator();
        /// The block at `bytes` has ended, and its slot is about to be quarantined or reused.
        fn on_freed(site: Site, block: Block, bytes: Range<usize>);
        /// The program gave the allocator an invalid `pointer`. If this returns, a free proceeds
        /// only where the block is live.
        fn on_misuse(site: Site, pointer: usize, misuse: Misuse);

        /// On the parent, before the thread exists.
        fn on_thread_creating(child: ThreadId, is_detached: bool);
        /// On the parent, with the new thread's `pthread_t`, or `None` if creation failed. The
        /// thread may already be running, or have finished.
        fn on_thread_created(child: ThreadId, handle: Option<usize>);
        /// On the thread itself, before the program's code. `is_joinable` is false for the main
        /// thread and for one that libc created.
        fn on_thread_started(thread: &'static Thread, is_joinable: bool);
        /// The thread's routine has returned `result`, or passed it to `pthread_exit`.
        fn on_thread_returned(result: usize);
        /// On the thread itself, after its destructors. libc may still allocate and free there.
        fn on_thread_finishing(thread: &'static Thread);

        /// The signal of `leak_check_on_signal` has arrived, outside any critical section.
        fn on_leak_check_signal();
        /// The program is about to install a handler that will go through `deliver_signal`.
        fn on_handler_set(signal: c_int);
        /// The program's fork handlers have run. Of the runtime's locks, only the report's is held.
        fn before_fork();
        /// The last step before the fork. All the runtime's locks are held: do not allocate.
        fn snapshot_for_fork();
        fn before_vfork();
        /// On the parent. The child has used the stack below `stack_pointer`.
        fn after_vfork(stack_pointer: usize);

        /// The program has mapped these whole pages.
        fn on_mapped(site: Site, pages: Range<usize>, source: MappingSource);
        /// The program is about to unmap or replace these whole pages.
        fn on_unmapping(site: Site, pages: Range<usize>);
        /// `longjmp` is about to set the stack pointer to `target`.
        fn on_jump(target: usize);
        /// `makecontext` is about to make this the stack of a new context.
        fn on_new_context(stack: Range<usize>);
        /// The thread is about to run another fiber, which race detection treats as a thread.
        fn on_task_switch();
    }

    // Each makes libc's `call` exactly once, and returns its result. In a pair they nest.
    wrappers {
        /// With `is_try`, the call cannot wait indefinitely.
        fn lock(site: Site, address: usize, kind: LockKind, is_write: bool, is_try: bool);
        fn wait_on_condition(site: Site, condition: usize, mutex: usize);
        fn wait_at_barrier(site: Site, address: usize);
        fn join_thread(handle: usize);
        fn detach_thread(handle: usize);
    }

    methods {
        /// Reserves the checker's address ranges. `EEXIST` makes the program start again without
        /// address-space randomisation.
        fn map_memory() -> Result<(), Errno> {
            default: Ok(()),
            pair: |first, second| first.map_memory().and_then(|()| second.map_memory())
        }
        /// Opens the heap, if this checker decides its layout. Options are loaded next, by calling
        /// functions of the program that may be instrumented, on an unregistered thread.
        fn open_heap() -> Option<Result<(), Errno>> {
            default: None,
            pair: |first, second| first.open_heap().or_else(|| second.open_heap())
        }
        /// Appends the checker's locks, outermost first. They are held across a fork.
        fn list_locks(locks: &mut Vec<&'static dyn ForkLock>) -> () {
            default: (),
            pair: |first, second| {
                first.list_locks(locks);
                second.list_locks(locks);
            }
        }
        /// The cheapest address through which to reach the same memory.
        fn untag(pointer: usize) -> usize {
            default: pointer,
            pair: |first, second| second.untag(first.untag(pointer))
        }
        /// The process's peak memory use, given the kernel's figure.
        fn adjust_peak_memory(reported: usize) -> usize {
            default: reported,
            pair: |first, second| second.adjust_peak_memory(first.adjust_peak_memory(reported))
        }
        /// Runs or defers the program's handler and returns true, or leaves that to the caller.
        fn deliver_signal(delivery: SignalDelivery) -> bool {
            default: false,
            pair: |first, second| first.deliver_signal(delivery) || second.deliver_signal(delivery)
        }
        /// An access to `address` faulted. The checker may add what it knows of that address.
        fn describe_fault(report: &mut Report, address: usize) -> () {
            default: (),
            pair: |first, second| {
                first.describe_fault(report, address);
                second.describe_fault(report, address);
            }
        }
        /// Before the program's fork handlers, with the runtime's locks released again.
        fn after_fork(in_child: bool) -> () {
            default: (),
            pair: |first, second| {
                second.after_fork(in_child);
                first.after_fork(in_child);
            }
        }
        /// Performs the program's `mmap` call, or returns `None` to leave it to the kernel.
        fn map(mapping: &MapRequest) -> Option<Result<usize, Errno>> {
            default: None,
            pair: |first, second| first.map(mapping).or_else(|| second.map(mapping))
        }
        /// As `map`, for `munmap`.
        fn unmap(pages: Range<usize>) -> Option<Result<usize, Errno>> {
            default: None,
            pair: |first, second| first.unmap(pages.clone()).or_else(|| second.unmap(pages))
        }
        /// Makes the program's `dlopen` or `dlclose` call.
        fn call_loader(site: Site, call: &mut dyn FnMut()) -> () {
            default: call(),
            pair: |first, second| first.call_loader(site, &mut || second.call_loader(site, call))
        }
    }

    // Each has a default result, and a function that combines a pair's results.
    queries {
        /// Whether a quick test shows that `read` and `write` would do nothing for a short range.
        fn passes_fast_check(pointer: usize, size: usize) -> bool = true, BitAnd::bitand;
        /// Whether `check_addressable` has any effect.
        fn checks_bounds() -> bool = false, BitOr::bitor;
        /// Whether `record_access`, `acquire`, `release` and `on_descriptor_event` have any effect.
        fn tracks_order() -> bool = false, BitOr::bitor;
        /// The status that replaces a successful exit, after reports that the program survived.
        fn get_failure_status() -> Option<c_int> = None, Option::or;
        /// Whether the thread is in the checker's own code, where `deliver_signal` defers a signal.
        fn is_inside() -> bool = false, BitOr::bitor;
        /// Whether `dlopen` goes through `call_loader`.
        fn wraps_loader() -> bool = false, BitOr::bitor;
        /// Whether allocation stacks continue through code without frame pointers.
        fn unwinds_prebuilt_code() -> bool = false, BitOr::bitor;
        /// Whether a forked child gets this memory from the checker rather than from the kernel.
        fn is_aliased(pointer: usize) -> bool = false, BitOr::bitor;

        /// The minimum gap between a block of `size` bytes and the next. The header makes it 16.
        fn redzone_size(size: usize) -> usize = 0, Ord::max;
        /// The total size of freed blocks to hold back, or zero to reuse them at once.
        fn quarantine_size() -> usize = 0, Ord::max;
        /// A block of `size` bytes has begun. Returns its address, with any tag bits set.
        fn on_allocated(site: Site, taken: AllocatedSlot, size: usize) -> usize = taken.start, BitOr::bitor;
        /// Whether `pointer`, which has the block's address, was made for this block.
        fn is_pointer_to(pointer: usize, block: Block) -> bool = true, BitAnd::bitand;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    struct Recorder<'a>(char, &'a RefCell<String>);

    impl Checker for Recorder<'_> {
        fn acquire(&self, _: usize) {
            self.1.borrow_mut().push(self.0);
        }

        fn join_thread(&self, _: usize, call: impl FnOnce() -> c_int) -> c_int {
            self.acquire(0);
            let result = call();
            self.acquire(0);
            result
        }

        fn redzone_size(&self, _: usize) -> usize {
            self.0 as usize
        }
    }

    #[test]
    fn pair_notifies_both_nests_wrappers_and_combines_queries() {
        let log = RefCell::new(String::new());
        let pair = (Recorder('a', &log), (Recorder('b', &log), ()));
        pair.acquire(0);
        assert_eq!(log.take(), "ab");
        let call = || {
            log.borrow_mut().push('-');
            7
        };
        assert_eq!(pair.join_thread(0, call), 7);
        assert_eq!(log.take(), "ab-ba");
        assert_eq!(pair.redzone_size(1), 'b' as usize);
    }
}
