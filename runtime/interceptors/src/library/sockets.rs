//! Sockets.

use core::mem::offset_of;

use libc::{iovec, mmsghdr, msghdr, socklen_t, timespec};

use crate::library::descriptors::{check_iovec_buffers, get_buffers, record_pair};
use crate::library::prelude::*;
use crate::library::send::{begin_send, check_after_send, check_before_send, end_send};

/// The size of a buffer on the way in, and of the whole answer on the way out.
type Size = *const socklen_t;

/// The call wrote an address or an option, truncated to the `capacity` that `size` held before it.
unsafe fn check_address_output(site: Site, to: Bytes, size: Size, capacity: socklen_t) {
    if !to.is_null() {
        writes(site, size, 1);
        writes(site, to, capacity.min(read_or_default(size)));
    }
}

describe! {
    socket(domain: c_int, kind: c_int, protocol: c_int) -> NewFile;
    socketpair(domain: c_int, kind: c_int, protocol: c_int, ends: Out<[c_int; 2]>) -> Status {
        after: record_pair(ends)
    };
    bind(socket: File, address: Bytes, size: socklen_t) -> Status { after: reads(address, size) };
    listen(socket: File, backlog: c_int) -> Status;
    connect(socket: Sink, address: Bytes, size: socklen_t) -> Status {
        before: check_send_buffer(address, size.to_count()); after: check_sent_bounds(address, size)
    };
    shutdown(socket: Sink, how: c_int) -> Status;
    accept(socket: Source, address: Bytes, size: Size) -> NewFile {
        let capacity = get_output_capacity(address, size);
        after: check_address_output(address, size, capacity)
    };
    accept4(socket: Source, address: Bytes, size: Size, flags: c_int) -> NewFile {
        let capacity = get_output_capacity(address, size);
        after: check_address_output(address, size, capacity)
    };
    getsockname | getpeername(socket: File, address: Bytes, size: Size) -> Status {
        let capacity = get_output_capacity(address, size);
        after: check_address_output(address, size, capacity)
    };
    getsockopt(socket: File, level: c_int, name: c_int, value: Bytes, size: Size) -> Status {
        let capacity = get_output_capacity(value, size);
        after: check_address_output(value, size, capacity)
    };
    setsockopt(socket: File, level: c_int, name: c_int, value: Bytes, size: socklen_t) -> Status {
        // Most options are an `int`, and the kernel reads no more whatever the size says.
        after: reads(value, size.to_count().min(size_of::<c_int>()))
    };

    send(file: Sink, from: Bytes, size: usize, flags: c_int) -> isize {
        before: check_before_send(file.0, from, size);
        after(result): check_after_send(file.0, from, size, result)
    };
    sendto(
        socket: Sink, from: Bytes, size: usize, flags: c_int, address: Bytes, length: socklen_t
    ) -> isize {
        before: check_before_send(socket.0, from, size),
            check_send_buffer(address, length.to_count());
        after(result): check_after_send(socket.0, from, size, result),
            check_sent_bounds(address, if result < 0 { 0 } else { length })
    };
    // With `MSG_TRUNC`, the count is that of the whole datagram.
    recv(socket: Source, to: Bytes, capacity: usize, flags: c_int) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    __recv_chk(
        socket: Source, to: Bytes, capacity: usize, object_size: usize, flags: c_int
    ) -> Count {
        before: check_fortified_size(to, capacity, object_size);
        after(count): writes(to, capacity.min(count.to_count()))
    };
    recvfrom(
        socket: Source, to: Bytes, capacity: usize, flags: c_int, address: Bytes, size: Size
    ) -> Count {
        let address_capacity = get_output_capacity(address, size);
        after(count): writes(to, capacity.min(count.to_count())),
            check_address_output(address, size, address_capacity)
    };
    __recvfrom_chk(
        socket: Source, to: Bytes, capacity: usize, object_size: usize, flags: c_int,
        address: Bytes,
        size: Size
    ) -> Count {
        let address_capacity = get_output_capacity(address, size);
        before: check_fortified_size(to, capacity, object_size);
        after(count): writes(to, capacity.min(count.to_count())),
            check_address_output(address, size, address_capacity)
    };
}

/// Without a buffer, the size is never looked at.
unsafe fn get_output_capacity(buffer: Bytes, size: Size) -> socklen_t {
    if buffer.is_null() { 0 } else { read_or_default(size) }
}

/// Applies `effect` to what a message holds besides its data.
unsafe fn check_message_metadata(
    site: Site,
    message: *const msghdr,
    effect: fn(Site, Bytes, usize),
) {
    effect(site, message.cast(), offset_of!(msghdr, msg_flags));
    effect(site, (*message).msg_name, (*message).msg_namelen.to_count());
    effect(site, (*message).msg_control, (*message).msg_controllen);
}

unsafe fn get_message_buffers(message: *const msghdr) -> impl Iterator<Item = iovec> + Clone {
    let buffers = message.as_ref().map(|message| get_buffers(message.msg_iov, message.msg_iovlen));
    buffers.unwrap_or_default().iter().copied()
}

/// Checks all of `message` but its data.
unsafe fn check_header_before_send(site: Site, message: *const msghdr) {
    check_message_metadata(site, message, check_send_buffer);
    reads(site, (*message).msg_iov, get_message_buffers(message).count());
}

/// Checks the bounds of `message`, of which `sent_size` bytes were sent.
unsafe fn check_sent_message(site: Site, message: *const msghdr, sent_size: impl ElementCount) {
    check_message_metadata(site, message, check_sent_bounds);
    check_iovec_buffers(
        site,
        (*message).msg_iov,
        (*message).msg_iovlen,
        sent_size,
        check_sent_bounds,
    );
}

/// # Safety
/// `message` is an argument of `sendmsg`.
pub unsafe fn check_message_before_send(site: Site, socket: c_int, message: *const msghdr) {
    if checker().tracks_order() && !message.is_null() {
        check_header_before_send(site, message);
        begin_send(site, socket, get_message_buffers(message));
    }
}

/// # Safety
/// `message` is an argument of `sendmsg`, which returned `result`.
pub unsafe fn check_message_after_send(
    site: Site,
    socket: c_int,
    message: *const msghdr,
    result: isize,
) {
    if checker().tracks_order() {
        end_send(site, socket, get_message_buffers(message), result.to_count());
    }
    if checker().checks_bounds() && result >= 0 {
        check_sent_message(site, message, result);
    }
}

/// # Safety
/// See [`crate::library`].
pub unsafe fn check_received_message(
    site: Site,
    message: *const msghdr,
    name_capacity: socklen_t,
    total: impl ElementCount,
) {
    reads(site, message, 1);
    writes(site, &raw const (*message).msg_flags, 1);
    let message = &*message;
    check_address_output(site, message.msg_name, &message.msg_namelen, name_capacity);
    check_iovec_buffers(site, message.msg_iov, message.msg_iovlen, total, writes);
    writes(site, message.msg_control, message.msg_controllen);
    if checker().tracks_order() {
        record_passed_descriptors(site, message);
    }
}

unsafe fn record_passed_descriptors(site: Site, message: &msghdr) {
    let mut header = libc::CMSG_FIRSTHDR(message);
    while let Some(control) = header.as_ref() {
        if (control.cmsg_level, control.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            let files = libc::CMSG_DATA(header).cast::<c_int>();
            for index in 0..count_between(files, header.byte_add(control.cmsg_len).cast()) {
                record_event(site, DescriptorEvent::Opened(files.add(index).read_unaligned()));
            }
        }
        header = libc::CMSG_NXTHDR(message, header);
    }
}

unsafe fn get_name_capacity(message: *const msghdr) -> socklen_t {
    message.as_ref().map_or(0, |message| message.msg_namelen)
}

unsafe fn iter_messages<'a>(
    messages: *const mmsghdr,
    count: impl ElementCount,
) -> impl Iterator<Item = &'a mmsghdr> + Clone {
    let count =
        if messages.is_null() { 0 } else { count.to_count().min(libc::UIO_MAXIOV as usize) };
    (0..count).map(move |index| &*messages.add(index))
}

unsafe fn get_batch_buffers(
    messages: *const mmsghdr,
    count: c_uint,
) -> impl Iterator<Item = iovec> + Clone {
    iter_messages(messages, count).flat_map(|message| get_message_buffers(&message.msg_hdr))
}

unsafe fn check_batch_before_send(
    site: Site,
    socket: Sink,
    messages: *const mmsghdr,
    count: c_uint,
) {
    if checker().tracks_order() {
        iter_messages(messages, count)
            .for_each(|message| check_header_before_send(site, &message.msg_hdr));
        begin_send(site, socket.0, get_batch_buffers(messages, count));
    }
}

unsafe fn check_batch_after_send(
    site: Site,
    socket: Sink,
    messages: *const mmsghdr,
    count: c_uint,
    sent_count: c_int,
) {
    for message in iter_messages(messages, sent_count) {
        writes(site, &message.msg_len, 1);
        if checker().checks_bounds() {
            check_sent_message(site, &message.msg_hdr, message.msg_len);
        }
    }
    if checker().tracks_order() {
        let sent_size =
            iter_messages(messages, sent_count).map(|message| message.msg_len.to_count()).sum();
        end_send(site, socket.0, get_batch_buffers(messages, count), sent_size);
    }
}

unsafe fn get_min_name_capacity(messages: *const mmsghdr, count: c_uint) -> socklen_t {
    iter_messages(messages, count).map(|message| message.msg_hdr.msg_namelen).min().unwrap_or(0)
}

unsafe fn check_received_batch(
    site: Site,
    messages: *const mmsghdr,
    name_capacity: socklen_t,
    count: Status,
) {
    for message in iter_messages(messages, count) {
        writes(site, &message.msg_len, 1);
        check_received_message(site, &message.msg_hdr, name_capacity, message.msg_len);
    }
}

describe! {
    sendmsg(socket: Sink, message: *const msghdr, flags: c_int) -> isize {
        before: check_message_before_send(socket.0, message);
        after(result): check_message_after_send(socket.0, message, result)
    };
    recvmsg(socket: Source, message: *const msghdr, flags: c_int) -> Count {
        let capacity = get_name_capacity(message);
        after(total): check_received_message(message, capacity, total)
    };
    sendmmsg(socket: Sink, messages: *const mmsghdr, count: c_uint, flags: c_int) -> c_int {
        before: check_batch_before_send(socket, messages, count);
        after(result): check_batch_after_send(socket, messages, count, result)
    };
    recvmmsg(
        socket: Source, messages: *const mmsghdr, count: c_uint, flags: c_int, timeout: In<timespec>
    ) -> Status {
        let capacity = get_min_name_capacity(messages, count);
        after(count): check_received_batch(messages, capacity, count)
    };
}
