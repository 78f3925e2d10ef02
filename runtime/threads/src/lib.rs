//! The program's threads: their registry, and suspending them. This crate knows no checker.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod locks;
pub mod pending;
pub mod stop_the_world;
pub mod thread;

use once_cell::race::OnceRef;
use thread::Thread;

type Adopter = fn() -> &'static Thread;

static ADOPTER: OnceRef<Adopter> = OnceRef::new();

/// Sets the function that registers a thread whose creation was not intercepted.
pub fn set_adopter(adopter: &'static Adopter) {
    _ = ADOPTER.set(adopter);
}

/// The calling thread, which is registered first if necessary.
#[inline(always)]
pub fn current_thread() -> &'static Thread {
    thread::current().unwrap_or_else(adopt_current_thread)
}

#[cold]
#[inline(never)]
fn adopt_current_thread() -> &'static Thread {
    ADOPTER.get().expect("the runtime has started")()
}
