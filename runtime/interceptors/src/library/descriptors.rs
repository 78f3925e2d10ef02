//! Making, closing, reading, writing and waiting for file descriptors.

use core::slice;

use libc::{epoll_event, iovec, pollfd, sigset_t, timespec, timeval};

use crate::library::prelude::*;
use crate::library::send::*;

/// # Safety
/// See [`crate::library`].
pub unsafe fn record_pair(site: Site, ends: Out<[c_int; 2]>) {
    let [first, second] = *ends.0;
    record_event(site, DescriptorEvent::Paired(first, second));
}

pub fn record_duplicate(site: Site, File(original): File, Status(copy): Status) {
    if original != copy {
        record_event(site, DescriptorEvent::Duplicated { original, copy });
    }
}

/// The effects of a successful `fcntl`.
fn check_fcntl(site: Site, file: File, command: c_int, argument: Bytes, result: Status) {
    let lock = argument.cast::<libc::flock>();
    match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => record_duplicate(site, file, result),
        libc::F_GETLK | libc::F_OFD_GETLK => writes(site, lock, 1),
        libc::F_SETLK | libc::F_SETLKW | libc::F_OFD_SETLK | libc::F_OFD_SETLKW => {
            reads(site, lock, 1)
        }
        _ => {}
    }
}

/// The effects of a successful `ioctl`. The size that other requests encode is often wrong.
fn check_ioctl(site: Site, request: c_uint, argument: Bytes) {
    let (number, window) = (argument.cast::<c_int>(), argument.cast::<libc::winsize>());
    match request.into() {
        libc::FIONREAD | libc::TIOCOUTQ | libc::TIOCGPGRP | libc::TIOCMGET => {
            writes(site, number, 1)
        }
        libc::FIONBIO | libc::TIOCSPGRP | libc::TIOCMSET => reads(site, number, 1),
        libc::TIOCGWINSZ => writes(site, window, 1),
        libc::TIOCSWINSZ => reads(site, window, 1),
        _ => {}
    }
}

// An optional last argument of a variadic function arrives just as a named one would.
describe! {
    open | open64(path: Text, flags: c_int, permissions: c_uint) -> NewFile;
    __open_2 | __open64_2 | creat | creat64 | memfd_create(path: Text, flags: c_int) -> NewFile;
    openat | openat64(directory: File, path: Text, flags: c_int, permissions: c_uint) -> NewFile;
    __openat_2 | __openat64_2(directory: File, path: Text, flags: c_int) -> NewFile;
    shm_open(name: Text, flags: c_int, permissions: c_uint) -> NewFile;
    inotify_init() -> NewFile;
    inotify_init1 | epoll_create | epoll_create1(flags: c_int) -> NewFile;
    eventfd | timerfd_create(first: c_int, flags: c_int) -> NewFile;
    pipe(ends: Out<[c_int; 2]>) -> Status { after: record_pair(ends) };
    pipe2(ends: Out<[c_int; 2]>, flags: c_int) -> Status { after: record_pair(ends) };
    dup(file: File) -> Status { after(copy): record_duplicate(file, copy) };
    dup2(file: File, target: File) -> Status { after(copy): record_duplicate(file, copy) };
    dup3(file: File, target: File, flags: c_int) -> Status {
        after(copy): record_duplicate(file, copy)
    };
    close | __close(file: c_int) -> Status {
        before: reset_partial_sends(file), record_if_open(file, DescriptorEvent::Closing)
    };
    ioctl(file: File, request: c_uint, argument: Bytes) -> Status {
        after: check_ioctl(request, argument)
    };
    fcntl | fcntl64(file: File, command: c_int, argument: Bytes) -> Status {
        after(result): check_fcntl(file, command, argument, result)
    };
    signalfd(file: File, signals: In<u64>, flags: c_int) -> Status {
        after(new_file): record_if_open(if file.0 < 0 { new_file.0 } else { -1 }, DescriptorEvent::Opened)
    };
    inotify_add_watch(file: File, path: Text, events: u32) -> Status;
}

/// Whether the kernel refuses this list unread.
fn is_rejected(list: *const iovec, count: impl ElementCount) -> bool {
    list.is_null() || count.to_count() > libc::UIO_MAXIOV as usize
}

/// What lies past the end of a short list usually makes the call fail, so this cannot wait for
/// success. A wild pointer is left to the kernel's `EFAULT`.
pub fn check_iovec_list(site: Site, list: *const iovec, count: impl ElementCount) {
    if !is_rejected(list, count) && checker().passes_fast_check(list.addr(), 1) {
        reads(site, list, count);
    }
}

/// The entries of `list`, or none if the kernel rejects it unread.
///
/// # Safety
/// Unless it is rejected, `list` has `count` readable entries.
pub unsafe fn get_buffers<'a>(list: *const iovec, count: impl ElementCount) -> &'a [iovec] {
    if is_rejected(list, count) { &[] } else { slice::from_raw_parts(list, count.to_count()) }
}

/// Reads a list of buffers, and applies `effect` to their first `total` bytes.
///
/// # Safety
/// See [`crate::library`].
pub unsafe fn check_iovec_buffers(
    site: Site,
    list: *const iovec,
    count: impl ElementCount,
    total: impl ElementCount,
    effect: fn(Site, Bytes, usize),
) {
    if is_rejected(list, count) {
        return;
    }
    reads(site, list, count);
    let mut left = total.to_count();
    for buffer in slice::from_raw_parts(list, count.to_count()) {
        let size = left.min(buffer.iov_len);
        effect(site, buffer.iov_base, size);
        left -= size;
    }
}

type List = *const iovec;

describe! {
    read(file: Source, to: Bytes, capacity: usize) -> Count { after(count): writes(to, count) };
    __read_chk(file: Source, to: Bytes, capacity: usize, object_size: usize) -> Count {
        before: check_fortified_size(to, capacity, object_size); after(count): writes(to, count)
    };
    pread | pread64(file: Source, to: Bytes, capacity: usize, offset: i64) -> Count {
        after(count): writes(to, count)
    };
    __pread_chk | __pread64_chk(
        file: Source, to: Bytes, capacity: usize, offset: i64, object_size: usize
    ) -> Count {
        before: check_fortified_size(to, capacity, object_size); after(count): writes(to, count)
    };
    readv(file: Source, list: List, count: c_int) -> Count {
        before: check_iovec_list(list, count);
        after(total): check_iovec_buffers(list, count, total, writes)
    };
    preadv | preadv64(file: Source, list: List, count: c_int, offset: i64) -> Count {
        before: check_iovec_list(list, count);
        after(total): check_iovec_buffers(list, count, total, writes)
    };
    preadv2 | preadv64v2(
        file: Source, list: List, count: c_int, offset: i64, flags: c_int
    ) -> Count {
        before: check_iovec_list(list, count);
        after(total): check_iovec_buffers(list, count, total, writes)
    };
    eventfd_read(file: Source, value: Out<u64>) -> Code;

    write(file: Sink, from: Bytes, size: usize) -> isize {
        before: check_before_send(file.0, from, size);
        after(result): check_after_send(file.0, from, size, result)
    };
    pwrite | pwrite64(file: Sink, from: Bytes, size: usize, offset: i64) -> isize {
        before: check_before_send(file.0, from, size);
        after(result): check_after_send(file.0, from, size, result)
    };
    writev(file: Sink, list: List, count: c_int) -> isize {
        before: check_list_before_send(file.0, list, count);
        after(result): check_list_after_send(file.0, list, count, result)
    };
    pwritev | pwritev64(file: Sink, list: List, count: c_int, offset: i64) -> isize {
        before: check_list_before_send(file.0, list, count);
        after(result): check_list_after_send(file.0, list, count, result)
    };
    pwritev2 | pwritev64v2(
        file: Sink, list: List, count: c_int, offset: i64, flags: c_int
    ) -> isize {
        before: check_list_before_send(file.0, list, count);
        after(result): check_list_after_send(file.0, list, count, result)
    };
    eventfd_write(file: Sink, value: u64) -> Code;
    sendfile | sendfile64(to: Sink, from: Source, offset: Out<i64>, size: usize) -> Count;
    splice | copy_file_range(
        from: Source, from_offset: Out<i64>, to: Sink, to_offset: Out<i64>, size: usize,
        flags: c_uint
    ) -> Count;

    process_vm_readv(
        process: c_int, list: List, count: usize, remote: List, remote_count: usize, flags: usize
    ) -> Count {
        after(total): reads(remote, remote_count), check_iovec_buffers(list, count, total, writes)
    };
    process_vm_writev(
        process: c_int, list: List, count: usize, remote: List, remote_count: usize, flags: usize
    ) -> Count {
        after(total): reads(remote, remote_count), check_iovec_buffers(list, count, total, reads)
    };
}

/// The kernel reads each entry and writes only its last field.
fn check_poll_entries(site: Site, entries: *const pollfd, count: usize) {
    if !checker().tracks_order() {
        return check_bounds(site, entries, count, true);
    }
    reads(site, entries, count);
    for index in 0..count {
        let entry = entries.wrapping_add(index);
        writes(
            site,
            entry.wrapping_byte_add(core::mem::offset_of!(pollfd, revents)).cast::<u16>(),
            1,
        );
    }
}

/// Sets may be allocated to fit `limit` descriptors. A generous limit is cut to the size of the
/// process's table, whose least size is one word.
fn check_descriptor_sets(site: Site, limit: c_int, sets: [*const u64; 3]) {
    let words = match limit.to_count() {
        limit @ ..=libc::FD_SETSIZE => limit.div_ceil(u64::BITS as usize),
        _ => 1,
    };
    sets.into_iter().for_each(|set| writes(site, set, words));
}

pub fn record_epoll_watch(
    site: Site,
    File(set): File,
    operation: c_int,
    File(watched): File,
    event: *const epoll_event,
) {
    if operation != libc::EPOLL_CTL_DEL {
        reads(site, event, 1);
        if set >= 0 && watched >= 0 {
            record_event(site, DescriptorEvent::Watching { set, watched });
        }
    }
}

type Events = *const epoll_event;

describe! {
    poll(entries: *const pollfd, count: usize, timeout: c_int) -> Status {
        after: check_poll_entries(entries, count)
    };
    __poll_chk(entries: *const pollfd, count: usize, timeout: c_int, object_size: usize) -> Status {
        before: check_fortified_size(entries, count, object_size / size_of::<pollfd>());
        after: check_poll_entries(entries, count)
    };
    ppoll(
        entries: *const pollfd, count: usize, timeout: In<timespec>, mask: In<sigset_t>
    ) -> Status {
        after: check_poll_entries(entries, count)
    };
    __ppoll_chk(
        entries: *const pollfd, count: usize, timeout: In<timespec>, mask: In<sigset_t>,
        object_size: usize
    ) -> Status {
        before: check_fortified_size(entries, count, object_size / size_of::<pollfd>());
        after: check_poll_entries(entries, count)
    };
    select(
        limit: c_int, input: *const u64, output: *const u64, error: *const u64,
        timeout: Out<timeval>
    ) -> Status {
        after: check_descriptor_sets(limit, [input, output, error])
    };
    pselect(
        limit: c_int, input: *const u64, output: *const u64, error: *const u64,
        timeout: In<timespec>, mask: In<sigset_t>
    ) -> Status {
        after: check_descriptor_sets(limit, [input, output, error])
    };

    epoll_ctl(set: File, operation: c_int, watched: File, event: Events) -> Status {
        before: record_epoll_watch(set, operation, watched, event)
    };
    epoll_wait(set: Source, events: Events, capacity: c_int, timeout: c_int) -> Positive {
        after(count): writes(events, count)
    };
    epoll_pwait(
        set: Source, events: Events, capacity: c_int, timeout: c_int, mask: In<sigset_t>
    ) -> Positive {
        after(count): writes(events, count)
    };
    epoll_pwait2(
        set: Source, events: Events, capacity: c_int, timeout: In<timespec>, mask: In<sigset_t>
    ) -> Positive {
        after(count): writes(events, count)
    };
}
