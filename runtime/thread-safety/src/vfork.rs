//! A `vfork` child borrows its parent's thread and memory, but has descriptors of its own.

use prustsan_platform::os;

use crate::local::thread_state;

pub fn record_parent() {
    if !is_vfork_child() {
        thread_state().vfork_parent.set(os::process_id());
    }
}

/// Whether the caller is a `vfork` child. It costs a system call only after a `vfork`.
pub fn is_vfork_child() -> bool {
    let parent = &thread_state().vfork_parent;
    if parent.get() != 0 && parent.get() == os::process_id() {
        parent.set(0);
    }
    parent.get() != 0
}
