//! The waits whose atomic operations are in prebuilt code.

use prustsan_abi::thread::{AtomicOperation, MemoryOrder};
use prustsan_checker::Checker;
use prustsan_platform::Site;
use prustsan_thread_safety::atomics;
use prustsan_thread_safety::task::Accessor;

use super::intercept_cxx;
use crate::checker;

// The tree of counters in libc++'s barrier.
intercept_cxx! {
    _ZNSt3__131__arrive_barrier_algorithm_baseEPNS_24__barrier_algorithm_baseEh
    = |_, original, barrier, phase| {
        checker().release(barrier);
        let is_last = original(barrier, phase);
        if is_last.0 as u8 != 0 {
            checker().acquire(barrier);
        }
        is_last
    }
}

/// libstdc++ 16's `__wait_args_base`.
#[repr(C)]
struct WaitArguments {
    flags: u32,
    order: MemoryOrder,
    old_value: u64,
    wait_state: usize,
    object: usize,
    object_size: u8,
}

/// Models the load with which a wait has found its object's new value.
fn record_load(site: Site, arguments: &WaitArguments) {
    let load =
        AtomicOperation::new(AtomicOperation::LOAD, arguments.order, arguments.object_size.into());
    let token = atomics::begin(arguments.object, load);
    // SAFETY: `token` is from the last `begin`.
    unsafe { atomics::end(site, Accessor::Library, arguments.object, load, token) };
}

// libstdc++ 16's `__wait_impl` and `__wait_until_impl`.
intercept_cxx! {
    _ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE
    _ZNSt8__detail17__wait_until_implEPKvRNS_16__wait_args_baseERKNSt6chrono8durationIlSt5ratioILl1ELl1000000000EEEE
    = |site, original, address, arguments, deadline| {
        let result = original(address, arguments, deadline);
        record_load(site, &*(arguments as *const WaitArguments));
        result
    }
}
