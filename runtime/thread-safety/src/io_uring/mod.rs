//! The order that io_uring gives.
//!
//! A submission releases the address of its ring's completion tail, so that whoever reads that tail
//! acquires it. An operation on a descriptor also orders what its libc call would: a send when it is
//! submitted, and a receive when its completion is first seen.

mod layout;
mod ring;

use alloc::vec::Vec;
use core::ffi::{c_int, c_long};
use core::ops::Range;

use prustsan_checker::DescriptorEvent;
use prustsan_platform::Site;
use prustsan_platform::mapping::MapRequest;
use prustsan_platform::sync::Mutex;

use crate::address_filter::AddressFilter;
use crate::local::{in_runtime, with_task};
use crate::task::Task;
use crate::{atomic_hooks, descriptors};
pub use layout::LibraryRing;
use layout::Parameters;
use ring::Ring;

pub static RINGS: Mutex<Vec<Ring>> = Mutex::new(Vec::new());
/// The addresses of the rings' tails.
static TAILS: AddressFilter = AddressFilter::new();

fn register(ring: Ring) {
    atomic_hooks::enable();
    TAILS.insert(ring.completion_tail);
    let mut rings = RINGS.lock();
    rings.retain(|other| other.descriptor != ring.descriptor);
    rings.push(ring);
}

/// Runs `work` on the first ring that `matches`, and then records the events that it lists.
fn update_ring(
    site: Site,
    matches: impl Fn(&Ring) -> bool,
    work: impl FnOnce(&mut Ring, &mut Task) -> Vec<DescriptorEvent>,
) {
    with_task(|task| {
        let events = RINGS.lock().iter_mut().find(|it| matches(it)).map(|ring| work(ring, task));
        events.into_iter().flatten().for_each(|it| descriptors::record_event(task, site, it));
    });
}

pub fn on_created(descriptor: c_int, parameters: Parameters) {
    in_runtime(|| register(Ring::from_parameters(descriptor, parameters)));
}

/// `mapping` has succeeded at `address`.
pub fn on_mapped(mapping: &MapRequest, address: usize) {
    if mapping.flags & libc::MAP_ANONYMOUS == 0 && atomic_hooks::is_enabled() {
        // The descriptor may have been closed and reused.
        let is_ring = |ring: &&mut Ring| {
            ring.descriptor == mapping.descriptor
                && prustsan_platform::file::is_socket(ring.descriptor).is_none()
        };
        in_runtime(|| {
            if let Some(ring) = RINGS.lock().iter_mut().find(is_ring) {
                ring.add_mapping(mapping.offset, address..address + mapping.size);
                TAILS.insert(ring.submission_tail);
                TAILS.insert(ring.completion_tail);
            }
        });
    }
}

pub fn on_unmapping(pages: &Range<usize>) {
    if atomic_hooks::is_enabled() {
        RINGS.lock().retain(|ring| !ring.uses_memory(pages));
    }
}

/// Makes `call`, which is `io_uring_enter(descriptor, ..)`.
pub fn enter(site: Site, descriptor: c_int, call: impl FnOnce() -> c_long) -> c_long {
    let matches = |ring: &Ring| ring.descriptor == descriptor;
    update_ring(site, matches, Ring::submit_published);
    let result = call();
    update_ring(site, matches, Ring::complete);
    result
}

/// A polling kernel thread may complete an entry as soon as the submission tail is stored.
pub fn before_store(address: usize) {
    if TAILS.may_contain(address) {
        with_task(|task| {
            let rings = RINGS.lock();
            let ring = rings.iter().find(|ring| ring.submission_tail == address);
            ring.inspect(|ring| ring.release(task));
        });
    }
}

pub fn after_atomic(site: Site, address: usize) {
    if TAILS.may_contain(address) {
        update_ring(site, |ring| ring.submission_tail == address, Ring::submit_published);
        update_ring(site, |ring| ring.completion_tail == address, Ring::complete);
    }
}

/// liburing makes its system calls inline, so its functions stand for them.
impl LibraryRing {
    /// # Safety
    /// liburing has initialized the ring, and [`LibraryRing::on_closing`] precedes its end.
    pub unsafe fn on_created(&self) {
        in_runtime(|| register(unsafe { Ring::from_library(self) }));
    }

    pub fn on_closing(&self) {
        in_runtime(|| RINGS.lock().retain(|ring| ring.completion_tail != self.cq_tail));
    }

    pub fn before_submit(&self, site: Site) {
        let matches = |ring: &Ring| ring.completion_tail == self.cq_tail;
        update_ring(site, matches, |ring, task| ring.submit(task, self.sqe_tail));
    }

    pub fn after_wait(&self, site: Site) {
        update_ring(site, |ring| ring.completion_tail == self.cq_tail, Ring::complete);
    }
}
