//! The guards of static locals. The first byte of each is the compiler's, which loads it inline.

use core::ffi::c_int;
use core::sync::atomic::{AtomicU32, Ordering};

use prustsan_checker::Checker;
use prustsan_platform::os;

use crate::{checker, intercept};

const DONE: u32 = 1;
const RUNNING: u32 = 1 << 8;
const AWAITED: u32 = 1 << 16;

fn end_initialization(guard: &AtomicU32, state: u32) {
    checker().release(guard.as_ptr().addr());
    if guard.swap(state, Ordering::Release) & AWAITED != 0 {
        os::futex_wake(guard, i32::MAX);
    }
}

intercept! {
    fn __cxa_guard_acquire(_; guard: &AtomicU32) -> c_int {
        let change = |old, new| guard.compare_exchange(old, new, Ordering::Acquire, Ordering::Acquire);
        let must_run = loop {
            match change(0, RUNNING) {
                Ok(_) => break true,
                Err(state) if state & DONE != 0 => break false,
                Err(state) if change(state, state | AWAITED).is_ok() => {
                    os::futex_wait(guard, state | AWAITED, None);
                }
                Err(_) => {}
            }
        };
        checker().acquire(guard.as_ptr().addr());
        must_run.into()
    }

    fn __cxa_guard_release(_; guard: &AtomicU32) {
        end_initialization(guard, DONE);
    }

    fn __cxa_guard_abort(_; guard: &AtomicU32) {
        end_initialization(guard, 0);
    }
}
