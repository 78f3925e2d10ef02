//! The calls that `<sanitizer/linux_syscall_hooks.h>` puts around a program's raw system calls.
//!
//! Those here move data through descriptors, or make or close them. Packaging adds the header's
//! other names, which do nothing.

use libc::{epoll_event, iovec, msghdr};

use crate::library::descriptors::{
    check_iovec_buffers, check_iovec_list, record_duplicate, record_epoll_watch, record_pair,
};
use crate::library::prelude::*;
use crate::library::send::*;
use crate::library::sockets::{
    check_message_after_send, check_message_before_send, check_received_message,
};

/// As `describe!`, for a call that the program makes itself. Trailing arguments may be left out.
macro_rules! hooks {
    ($($($name:ident)|+ ($($arguments:tt)*) -> $result:ty { $($clauses:tt)* };)*) => {$(
        hooks!(@each [$($name)+] [($($arguments)*) $result, $($clauses)*]);
    )*};
    (@each [$($name:ident)+] $entry:tt) => { $(hooks!(@one $name $entry);)+ };
    (@one $name:ident [($($argument:ident: $type:ty),*) $result:ty,
        $(before: $early:ident($($early_argument:expr),*))? $(;)?
        $(after$(($value:ident))?: $late:ident($($late_argument:expr),*))?
    ]) => {
        const _: () = {
            #[unsafe(export_name = concat!("__sanitizer_syscall_pre_impl_", stringify!($name)))]
            unsafe extern "C" fn before($($argument: $type),*) {
                let _frame = prustsan_platform::FrameGuard;
                let site = Site::current();
                $($early(site, $($early_argument),*);)?
                $(Argument::before($argument, site);)*
            }

            #[unsafe(export_name = concat!("__sanitizer_syscall_post_impl_", stringify!($name)))]
            unsafe extern "C" fn after(result: $result, $($argument: $type),*) {
                let _frame = prustsan_platform::FrameGuard;
                let site = Site::current();
                if result.succeeded() {
                    $(Argument::after($argument, site);)*
                    Outcome::after(result, site);
                    $($(let $value = result;)? $late(site, $($late_argument),*);)?
                }
            }
        };
    };
}

hooks! {
    open | creat(path: Text) -> NewFile {};
    openat(directory: File, path: Text) -> NewFile {};
    socket | eventfd | eventfd2 | epoll_create | epoll_create1(first: c_int) -> NewFile {};
    socketpair(domain: c_int, kind: c_int, protocol: c_int, ends: Out<[c_int; 2]>) -> Status {
        after: record_pair(ends)
    };
    dup | dup2 | dup3(file: File) -> Status { after(copy): record_duplicate(file, copy) };
    connect(socket: Sink, address: Bytes, size: c_uint) -> Status {
        before: check_send_buffer(address, size.to_count()); after: check_sent_bounds(address, size)
    };
    accept | accept4(socket: Source) -> NewFile {};
    shutdown(socket: Sink) -> Status {};
    epoll_ctl(set: File, operation: c_int, watched: File, event: *const epoll_event) -> Status {
        before: record_epoll_watch(set, operation, watched, event)
    };
    epoll_wait | epoll_pwait(set: Source, events: *const epoll_event) -> Positive {
        after(count): writes(events, count)
    };
    pipe | pipe2(ends: Out<[c_int; 2]>) -> Status { after: record_pair(ends) };
    close(file: c_int) -> Status { before: record_if_open(file, DescriptorEvent::Closing) };
    read | pread64 | getdents | getdents64(file: Source, to: Bytes) -> Count {
        after(count): writes(to, count)
    };
    write | pwrite64 | send | sendto(file: Sink, from: Bytes, size: usize) -> isize {
        before: check_before_send(file.0, from, size);
        after(result): check_after_send(file.0, from, size, result)
    };
    recv | recvfrom(socket: Source, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    sendmsg(socket: Sink, message: *const msghdr) -> isize {
        before: check_message_before_send(socket.0, message);
        after(result): check_message_after_send(socket.0, message, result)
    };
    // The capacity of the sender's address is not passed from one hook to the other.
    recvmsg(socket: Source, message: *const msghdr) -> Count {
        before: reads(message, 1); after(total): check_received_message(message, 0, total)
    };
    readv | preadv(file: Source, list: *const iovec, count: c_int) -> Count {
        before: check_iovec_list(list, count);
        after(total): check_iovec_buffers(list, count, total, writes)
    };
    writev | pwritev(file: Sink, list: *const iovec, count: c_int) -> isize {
        before: check_list_before_send(file.0, list, count);
        after(result): check_list_after_send(file.0, list, count, result)
    };
}
