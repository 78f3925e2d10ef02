//! Lets the readers of a page whose shared granules nobody writes go without memory barriers.
//!
//! A reader stores to its read set and then looks for a writer. A writer locks and then looks at the
//! read sets. That takes a barrier on both sides, or `membarrier` on the writer's. The first writer
//! makes that system call and switches the page's readers to barriers, until they have executed
//! enough of them to pay for another call.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use prustsan_platform::os;

/// The low bits of a state. The others count the switches.
const PHASE: u32 = 3;
const UNFENCED: u32 = 0;
/// Readers use barriers, but one that did not may still have a store in flight.
const SWITCHING: u32 = 1;
const FENCED: u32 = 2;

/// Added to every state, where the kernel has no `membarrier`.
static FORCED_PHASE: AtomicU32 = AtomicU32::new(FENCED);

pub fn initialize() {
    if os::register_process_barrier() {
        FORCED_PHASE.store(UNFENCED, Relaxed);
    }
}

/// Zero bytes are an unfenced page.
pub struct ReaderFence(AtomicU32);

/// A reader's view of a [`ReaderFence`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FenceState(u32);

impl FenceState {
    #[inline(always)]
    pub fn needs_barrier(self) -> bool {
        (self.0 | FORCED_PHASE.load(Relaxed)) & PHASE != UNFENCED
    }
}

impl ReaderFence {
    /// A store without a barrier counts only if the state is the same before and after it.
    #[inline(always)]
    pub fn state(&self) -> FenceState {
        FenceState(self.0.load(SeqCst))
    }

    /// For a writer that holds a granule's or the page's lock, before it looks at the read sets.
    #[inline(always)]
    pub fn synchronize(&self) {
        if (self.0.load(SeqCst) | FORCED_PHASE.load(Relaxed)) & FENCED == 0 {
            self.switch_to_barriers();
        }
    }

    #[cold]
    fn switch_to_barriers(&self) {
        self.0.fetch_or(SWITCHING, SeqCst);
        os::issue_process_barrier();
        self.0.fetch_or(FENCED, SeqCst);
    }

    /// For the holder of the page's lock, while no granule is locked.
    pub fn remove(&self) {
        self.0.store((self.0.load(Relaxed) | PHASE).wrapping_add(1), SeqCst);
    }
}
