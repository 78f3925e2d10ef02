//! Start-up, and every function that replaces one of libc or of the C++ library. Each is defined
//! once, and raises its events once, for the checkers in [`composition`].

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod allocation;
mod composition;
mod exit;
mod exit_calls;
mod faults;
mod fork;
mod fork_calls;
mod intercept;
mod joins;
mod jumps;
#[cfg(panic = "abort")]
mod lang_items;
mod leak_signal;
mod libraries;
#[allow(unsafe_op_in_unsafe_fn, reason = "the tables share one safety condition")]
mod library;
mod mappings;
mod once;
mod signals;
mod start;
mod sync_objects;
#[cfg(all(feature = "hwaddress", not(test)))]
mod tagging;
mod thread_lifetime;
#[cfg(all(feature = "thread", not(test)))]
mod thread_safety;
mod threads;
mod unaligned;

use composition::{checker, in_runtime};
use intercept::intercept;
pub use libraries::start_module;
