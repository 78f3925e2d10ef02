//! The descriptors behind streams.

use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::FILE;

use crate::library::prelude::*;

/// The descriptor behind a stream, read without the lock and the `errno` of `fileno`.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn get_descriptor(stream: *const FILE) -> Option<c_int> {
    /// The start of glibc's `FILE`, which its ABI fixes.
    #[repr(C)]
    struct Head {
        flags: c_int,
        pointers: [usize; 13],
        file: c_int,
    }
    const IS_FILE: c_int = 0x2000;
    let head = stream.cast::<Head>();
    (!head.is_null() && (*head).flags & IS_FILE != 0).then(|| (*head).file)
}

/// Records an event for a stream's descriptor, if it has one.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn record_stream_event(
    site: Site,
    stream: *const FILE,
    event: fn(c_int) -> DescriptorEvent,
) {
    if checker().tracks_order()
        && let Some(file) = get_descriptor(stream)
    {
        record_if_open(site, file, event);
    }
}

/// The descriptors whose stream is on a pipe or a socket. Only those order threads: a mode cannot
/// tell one file from another, so streams on files would hide races.
static CHANNELS: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; _];

unsafe fn is_channel(stream: *const FILE) -> Option<&'static AtomicBool> {
    let file = get_descriptor(stream).filter(|_| checker().tracks_order())?;
    CHANNELS.get(usize::try_from(file).ok()?)
}

/// A stream was made for a descriptor that the program already had.
///
/// # Safety
/// See [`crate::library`].
pub unsafe fn record_stream_descriptor(_site: Site, stream: *const FILE, File(file): File) {
    let mut status = MaybeUninit::uninit();
    if let Some(is_channel) = is_channel(stream)
        && libc::fstat(file, status.as_mut_ptr()) == 0
    {
        let kind = (*status.as_ptr()).st_mode & libc::S_IFMT;
        is_channel.store(matches!(kind, libc::S_IFIFO | libc::S_IFSOCK), Relaxed);
    }
}

/// Records a transfer, if it is of a kind that orders threads.
///
/// # Safety
/// See [`crate::library`].
#[inline(always)]
pub unsafe fn record_stream_transfer(
    site: Site,
    stream: *const FILE,
    event: fn(c_int) -> DescriptorEvent,
) {
    if is_channel(stream).is_some_and(|is_channel| is_channel.load(Relaxed)) {
        record_stream_event(site, stream, event);
    }
}

/// # Safety
/// See [`crate::library`].
pub unsafe fn record_stream_close(site: Site, stream: *const FILE) {
    if let Some(is_channel) = is_channel(stream) {
        is_channel.store(false, Relaxed);
    }
    record_stream_event(site, stream, DescriptorEvent::Closing);
}
