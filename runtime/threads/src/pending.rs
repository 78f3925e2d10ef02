//! Threads that have been created and have not started yet.

use alloc::collections::BTreeMap;

use libc::pthread_t;
use prustsan_platform::ThreadId;
use prustsan_platform::sync::Mutex;

/// Threads that have yet to start. Nothing else may point at their arguments.
pub static PENDING_THREADS: Mutex<BTreeMap<ThreadId, PendingThread>> = Mutex::new(BTreeMap::new());

pub struct PendingThread {
    pub argument: usize,
    /// The address at which to store the `pthread_t`, until it is stored.
    pub handle_address: Option<usize>,
}

impl PendingThread {
    /// Programs expect the handle both when the call returns and when the thread starts, and the
    /// thread may then free its storage. So only the first call stores it.
    ///
    /// # Safety
    /// `handle_address` is `None` or is valid for a write of a `pthread_t`.
    pub unsafe fn publish(&mut self, handle: pthread_t) {
        if let Some(address) = self.handle_address.take() {
            // SAFETY: neither thread has gone back to the program yet.
            unsafe { (address as *mut pthread_t).write(handle) };
        }
    }
}
