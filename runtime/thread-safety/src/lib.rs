//! The checker of thread mode: tells the detector what the program does, and reports what it finds.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod address_filter;
mod atomic_hooks;
pub mod atomics;
mod barriers;
mod benign_ranges;
mod checked_ranges;
mod checker;
pub mod decrements;
mod delays;
mod descriptors;
mod entry;
mod heap;
mod histories;
mod history_writer;
mod interface;
mod io_uring;
mod layout;
mod libc_locks;
mod library_calls;
mod loader;
pub mod local;
mod locks;
mod membarrier;
mod modules;
mod mutexes;
mod observer;
mod report;
pub mod signals;
mod suppressed_accesses;
pub mod system_calls;
pub mod task;
mod threads;
mod vfork;

pub use checker::ThreadChecker;
pub use interface::switch_to_fiber;
