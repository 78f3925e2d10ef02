//! Checks the data of calls that may send only part of it.
//!
//! A receiver may reuse the data before the call returns, so a race detector checks it beforehand.
//! Other modes wait for the count. A loop of partial sends would thus check its remainder again
//! and again, in quadratic time. So once a descriptor has had several partial sends in a row, only
//! a prefix is checked beforehand, a few times longer than the longest of those sends. Any bytes
//! that the call sends beyond that prefix are checked afterwards.

use core::iter::once;
use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use libc::iovec;

use crate::library::descriptors::{check_iovec_buffers, check_iovec_list, get_buffers};
use crate::library::prelude::*;

/// The capacity of a pipe.
const MIN_PREFIX_SIZE: usize = 64 << 10;
const PREFIX_SIZE_FACTOR: usize = 4;
/// A blocking call that a signal interrupts now and then says nothing about the next one's count.
const MIN_PARTIAL_SENDS: u32 = 4;

/// The partial and failed sends on one descriptor since its last complete send.
struct PartialSends {
    send_count: AtomicU32,
    max_size: AtomicU32,
}

impl PartialSends {
    /// Streams without a descriptor share the entry of -1.
    fn get(file: c_int) -> &'static PartialSends {
        static TABLE: [PartialSends; 1 << 16] =
            [const { PartialSends { send_count: AtomicU32::new(0), max_size: AtomicU32::new(0) } };
                _];
        &TABLE[usize::from(file as u16)]
    }

    fn prefix_size(&self) -> usize {
        match self.send_count.load(Relaxed) {
            ..MIN_PARTIAL_SENDS => isize::MAX as usize,
            _ => MIN_PREFIX_SIZE.max(PREFIX_SIZE_FACTOR * self.max_size.load(Relaxed) as usize),
        }
    }
}

/// Restores full checks for `file`, after a complete send or before it is closed.
pub fn reset_partial_sends(_site: Site, file: c_int) {
    let sends = PartialSends::get(file);
    // An entry that is never stored to needs no page, and shares no cache line between writers.
    if checker().tracks_order() && sends.send_count.load(Relaxed) != 0 {
        sends.send_count.store(0, Relaxed);
        sends.max_size.store(0, Relaxed);
    }
}

/// Checks a read of the bytes at `range` in the concatenation of `buffers`.
fn check_read_range(site: Site, buffers: impl Iterator<Item = iovec>, range: Range<usize>) {
    let mut offset = 0_usize;
    for buffer in buffers {
        if offset >= range.end {
            return;
        }
        let start = range.start.saturating_sub(offset);
        let end = buffer.iov_len.min(range.end - offset);
        // The kernel rejects a larger size.
        if start < end && buffer.iov_len <= isize::MAX as usize {
            record_read(site, buffer.iov_base.wrapping_byte_add(start), end - start);
        }
        offset = offset.saturating_add(buffer.iov_len);
    }
}

/// For a mode that tracks order: a call is about to send `buffers` through `file`.
pub fn begin_send(site: Site, file: c_int, buffers: impl Iterator<Item = iovec>) {
    check_read_range(site, buffers, 0..PartialSends::get(file).prefix_size());
}

/// Completes [`begin_send`] for a call that sent `sent_size` bytes, which is 0 if it failed.
pub fn end_send(
    site: Site,
    file: c_int,
    buffers: impl Iterator<Item = iovec> + Clone,
    sent_size: usize,
) {
    let sends = PartialSends::get(file);
    if sent_size > sends.prefix_size() {
        check_read_range(site, buffers.clone(), sends.prefix_size()..sent_size);
    }
    let total_size = buffers.fold(0_usize, |total, buffer| total.saturating_add(buffer.iov_len));
    if sent_size >= total_size {
        reset_partial_sends(site, file);
    } else if total_size > MIN_PREFIX_SIZE {
        sends.send_count.store(sends.send_count.load(Relaxed).saturating_add(1), Relaxed);
        sends.max_size.fetch_max(sent_size.try_into().unwrap_or(u32::MAX), Relaxed);
    }
}

fn make_buffer(from: Bytes, size: usize) -> iovec {
    iovec { iov_base: from.cast_mut(), iov_len: size }
}

#[inline(always)]
pub fn check_before_send(site: Site, file: c_int, from: Bytes, size: usize) {
    if checker().tracks_order() {
        begin_send(site, file, once(make_buffer(from, size)));
    }
}

/// `result` is the number of bytes sent, or negative.
#[inline(always)]
pub fn check_after_send(
    site: Site,
    file: c_int,
    from: Bytes,
    size: usize,
    result: impl ElementCount,
) {
    if checker().tracks_order() {
        end_send(site, file, once(make_buffer(from, size)), result.to_count());
    }
    check_sent_bounds(site, from, result);
}

/// # Safety
/// `list` and `count` are the arguments of a call such as `writev`.
pub unsafe fn check_list_before_send(site: Site, file: c_int, list: *const iovec, count: c_int) {
    if checker().tracks_order() {
        record_read(site, list, get_buffers(list, count).len());
        begin_send(site, file, get_buffers(list, count).iter().copied());
    }
    if checker().checks_bounds() {
        check_iovec_list(site, list, count);
    }
}

/// # Safety
/// `list` and `count` are the arguments of a call such as `writev`, which returned `result`.
pub unsafe fn check_list_after_send(
    site: Site,
    file: c_int,
    list: *const iovec,
    count: c_int,
    result: isize,
) {
    if checker().tracks_order() {
        end_send(site, file, get_buffers(list, count).iter().copied(), result.to_count());
    }
    if checker().checks_bounds() && result >= 0 {
        check_iovec_buffers(site, list, count, result, check_sent_bounds);
    }
}
