//! Events on file descriptors.

use core::ffi::c_int;

/// Something that happens to a file descriptor and may order two threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorEvent {
    /// After a call that made a descriptor for a file, socket, eventfd, epoll set or the like.
    Opened(c_int),
    /// After a call that made two ends of one channel.
    Paired(c_int, c_int),
    /// After a call that made `copy` name what `original` does.
    Duplicated { original: c_int, copy: c_int },
    /// Before a call that sends, writes or connects.
    Sending(c_int),
    /// After a call that received, read, accepted or waited successfully.
    Received(c_int),
    /// Before a call that adds `watched` to an epoll set or changes its entry.
    Watching { set: c_int, watched: c_int },
    /// Before a call that only needs the descriptor to be open.
    Using(c_int),
    /// Before a call that closes it.
    Closing(c_int),
}
