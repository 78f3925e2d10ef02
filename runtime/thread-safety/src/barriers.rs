//! The order that barriers give.

use core::ffi::c_int;

use prustsan_platform::Site;
use prustsan_race_detector::{AccessKind, barrier};

use crate::local::with_task;
use crate::modules::with_caller;
use crate::task::MemoryAccess;

pub fn record_access(site: Site, address: usize, kind: AccessKind) {
    with_task(|task| task.record_access(MemoryAccess::by_library(site, address, 1, kind)));
}

pub fn wait(site: Site, address: usize, call: impl FnOnce() -> c_int) -> c_int {
    record_access(site, address, AccessKind::Read);
    let round = with_caller(site, |task| {
        task.tracks_order().then(|| barrier::arrive(&mut task.clocks, address))
    });
    let result = call();
    if let Some(round) = round.flatten() {
        with_task(|task| barrier::leave(&mut task.clocks, address, round));
    }
    result
}
