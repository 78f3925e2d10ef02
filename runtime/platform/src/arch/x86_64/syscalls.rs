//! The system calls that not every architecture has, or whose arguments differ. An architecture
//! that lacks one gives it a distinct negative number.

pub use libc::{
    SYS_epoll_wait as EPOLL_WAIT, SYS_fork as FORK, SYS_poll as POLL, SYS_select as SELECT,
};

/// The index of `child_tid` among the arguments of `clone`.
pub const CLONE_CHILD_ID_INDEX: usize = 3;
