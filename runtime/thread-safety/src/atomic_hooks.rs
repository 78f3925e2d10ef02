//! The extra work at atomic operations that few programs need. It costs the others one branch.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use prustsan_abi::thread::AtomicOperation;
use prustsan_platform::Site;

use crate::{delays, io_uring, membarrier};

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

pub fn enable() {
    IS_ENABLED.store(true, SeqCst);
}

#[inline(always)]
pub fn is_enabled() -> bool {
    IS_ENABLED.load(Relaxed)
}

#[cold]
#[inline(never)]
pub fn before_operation(address: usize, operation: AtomicOperation) {
    if operation.stores() {
        membarrier::before_store();
        io_uring::before_store(address);
    }
}

#[cold]
#[inline(never)]
pub fn after_operation(site: Site, address: usize, operation: AtomicOperation) {
    if operation.loads() {
        membarrier::after_load();
    }
    io_uring::after_atomic(site, address);
    delays::after_atomic(site, operation);
}
