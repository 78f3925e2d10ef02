//! Streams.
//!
//! A stream's lock orders threads, but it is modelled only where the program can rely on it: in
//! `flockfile` and in a cookie's callbacks. Otherwise any two threads that print would hide their
//! races.

use alloc::boxed::Box;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use libc::{FILE, fpos_t};

use crate::library::files::acquire_removals;
use crate::library::prelude::*;
use crate::library::send::{check_after_send, check_before_send};
use crate::library::stream::{
    get_descriptor, record_stream_close, record_stream_descriptor, record_stream_transfer,
};

/// Where a stream from `open_memstream` stores its text's address and length at each flush.
#[derive(Default)]
struct MemoryStream {
    /// Zero while the entry is free.
    stream: AtomicUsize,
    targets: [AtomicUsize; 2],
    next: Option<&'static MemoryStream>,
}

/// A list that only grows, and so needs no lock that a fork could catch.
static MEMORY_STREAMS: AtomicPtr<MemoryStream> = AtomicPtr::new(null_mut());

impl MemoryStream {
    fn all() -> impl Iterator<Item = &'static MemoryStream> {
        // SAFETY: entries are never freed.
        let first = unsafe { MEMORY_STREAMS.load(Acquire).as_ref() };
        core::iter::successors(first, |entry| entry.next)
    }

    fn claim(stream: usize) -> &'static MemoryStream {
        let is_claimed =
            |entry: &&Self| entry.stream.compare_exchange(0, stream, Acquire, Relaxed).is_ok();
        Self::all().find(is_claimed).unwrap_or_else(|| {
            let entry = Box::into_raw(Box::new(Self { stream: stream.into(), ..Self::default() }));
            // SAFETY: entries are never freed, and this one is private until the update succeeds.
            unsafe {
                _ = MEMORY_STREAMS.try_update(Release, Acquire, |first| {
                    (*entry).next = first.as_ref();
                    Some(entry)
                });
                &*entry
            }
        })
    }
}

fn record_memory_stream(_site: Site, stream: *const FILE, text: Set<Bytes>, length: Set<usize>) {
    let entry = MemoryStream::claim(stream.addr());
    entry.targets[0].store(text.0.addr(), Relaxed);
    entry.targets[1].store(length.0.addr(), Relaxed);
}

unsafe fn record_flush(site: Site, Stream(stream): Stream) -> Option<&'static MemoryStream> {
    if stream.is_null() || get_descriptor(stream).is_some() {
        record_stream_transfer(site, stream, DescriptorEvent::Sending);
        return None;
    }
    let entry = MemoryStream::all().find(|entry| entry.stream.load(Relaxed) == stream.addr())?;
    // The stores happen under the stream's lock, so two flushes do not race.
    for target in &entry.targets {
        check_bounds(site, target.load(Relaxed) as *const usize, 1, true);
    }
    Some(entry)
}

unsafe fn record_close(site: Site, stream: Stream) {
    if let Some(entry) = record_flush(site, stream) {
        entry.stream.store(0, Release);
    }
    record_stream_close(site, stream.0);
}

/// libc would write to the buffer later, where no check sees it.
fn check_stream_buffer(site: Site, buffer: Bytes, kind: c_int, size: usize) {
    if kind != libc::_IONBF {
        writes(site, buffer, size);
    }
}

/// `getdelim` trusts the size that it is told, and may free the buffer.
unsafe fn check_line_buffer(site: Site, line: *const Chars, capacity: *const usize) {
    writes(site, line, 1);
    writes(site, capacity, 1);
    if !line.is_null() && read_or_default(capacity) != 0 {
        writes(site, *line, 1);
    }
}

/// The descriptor under which the partial sends of `stream` are counted.
#[inline(always)]
unsafe fn get_send_key(Stream(stream): Stream) -> c_int {
    if checker().tracks_order() { get_descriptor(stream).unwrap_or(-1) } else { -1 }
}

describe! {
    fopen | fopen64(path: Text, access: Text) -> NewStream {
        before: acquire_removals()
    };
    freopen | freopen64(path: Text, access: Text, stream: Stream) -> NewStream {
        before: acquire_removals(), record_close(stream)
    };
    fdopen(file: File, access: Text) -> *const FILE {
        after(stream): record_stream_descriptor(stream, file)
    };
    tmpfile | tmpfile64() -> NewStream;
    fmemopen(buffer: Bytes, size: usize, access: Text) -> *const FILE {
        after: reads(buffer, size)
    };
    open_memstream | open_wmemstream(text: Set<Bytes>, length: Set<usize>) -> *const FILE {
        after(stream): record_memory_stream(stream, text, length)
    };
    fclose(stream: Stream) -> c_int { before: record_close(stream) };
    fflush | fflush_unlocked(stream: Stream) -> c_int { before: record_flush(stream) };

    setvbuf(stream: Stream, buffer: Bytes, kind: c_int, size: usize) -> Code {
        after: check_stream_buffer(buffer, kind, size)
    };
    setbuffer(stream: Stream, buffer: Bytes, size: usize) -> () {
        before: writes(buffer, size)
    };
    setbuf(stream: Stream, buffer: Bytes) -> () {
        before: writes(buffer, libc::BUFSIZ)
    };
    setlinebuf | rewind(stream: Stream) -> ();
    fseek | fseeko | fseeko64(stream: Stream, offset: c_long, origin: c_int) -> c_int;
    ftell | ftello | ftello64(stream: Stream) -> c_long;
    fgetpos | fgetpos64(stream: Stream, position: Out<fpos_t>) -> Code;
    fsetpos | fsetpos64(stream: Stream, position: In<fpos_t>) -> Code;

    flockfile(stream: Stream) -> () { after: acquires(stream.0) };
    ftrylockfile(stream: Stream) -> Code { after: acquires(stream.0) };
    funlockfile(stream: Stream) -> () { before: releases(stream.0) };

    fread | fread_unlocked(to: Bytes, size: usize, count: usize, stream: Input) -> usize {
        after(count): writes(to, count * size)
    };
    __fread_chk | __fread_unlocked_chk(
        to: Bytes, object_size: usize, size: usize, count: usize, stream: Input
    ) -> usize {
        before: check_fortified_size(to, count.saturating_mul(size), object_size);
        after(count): writes(to, count * size)
    };
    fgets | fgets_unlocked(to: Chars, capacity: c_int, stream: Input) -> Written;
    __fgets_chk | __fgets_unlocked_chk(
        to: Chars, object_size: usize, capacity: c_int, stream: Input
    ) -> Written {
        let limit = object_size; let object_size = usize::MAX;
        after: abort_on_fortify_failure(c_char::length(to) + 1, limit)
    };
    gets(to: Chars) -> Written;
    __gets_chk(to: Chars, object_size: usize) -> Written;
    fgetws | fgetws_unlocked(to: WideChars, capacity: c_int, stream: Input) -> WideChars {
        after: writes_text(to)
    };
    __fgetws_chk | __fgetws_unlocked_chk(
        to: WideChars, object_size: usize, capacity: c_int, stream: Input
    ) -> WideChars {
        after: writes_text(to)
    };
    getline(line: *const Chars, capacity: *const usize, stream: Input) -> Count {
        before: check_line_buffer(line, capacity); after(length): writes(*line, length.0 + 1)
    };
    getdelim | __getdelim(
        line: *const Chars, capacity: *const usize, end: c_int, stream: Input
    ) -> Count {
        before: check_line_buffer(line, capacity); after(length): writes(*line, length.0 + 1)
    };

    fwrite | fwrite_unlocked(from: Bytes, size: usize, count: usize, stream: Stream) -> usize {
        before: check_before_send(get_send_key(stream), from, count.saturating_mul(size));
        after(sent_count): check_after_send(
            get_send_key(stream), from, count.saturating_mul(size), sent_count * size
        )
    };
    fputs | fputs_unlocked(text: Text, stream: Stream) -> c_int;
    fputws | fputws_unlocked(text: WideText, stream: Stream) -> c_int;
    // The slow paths of inline `getc_unlocked` and `putc_unlocked`.
    __uflow | __underflow | __wuflow | __wunderflow(stream: Input) -> c_int;
    __overflow | __woverflow(stream: Stream, character: c_int) -> c_int;
    puts(text: Text) -> c_int;
    perror(text: Text) -> ();
}

/// The callbacks of `fopencookie`. Each takes the cookie and at most two more words.
type Callback = Option<unsafe extern "C" fn(Bytes, usize, usize) -> isize>;
const READ: usize = 0;
const WRITE: usize = 1;
const SEEK: usize = 2;
const CLOSE: usize = 3;

#[derive(Clone, Copy)]
#[repr(C)]
struct Callbacks([Callback; 4]);

struct Cookie {
    inner: Bytes,
    callbacks: Callbacks,
}

unsafe extern "C" fn call_ordered<const WHICH: usize>(
    cookie: Bytes,
    first: usize,
    second: usize,
) -> isize {
    let Cookie { inner, callbacks } = cookie.cast::<Cookie>().read();
    checker().acquire(cookie.addr());
    let result = callbacks.0[WHICH].map_or(0, |callback| callback(inner, first, second));
    if WHICH == CLOSE {
        drop(Box::from_raw(cookie.cast::<Cookie>().cast_mut()));
    } else {
        checker().release(cookie.addr());
    }
    result
}

intercept! {
    fn fopencookie(site; inner: Bytes, access: Chars, callbacks: Callbacks) -> *const FILE {
        reads_text(site, access);
        if !checker().tracks_order() {
            return real(inner, access, callbacks);
        }
        let cookie = Box::into_raw(Box::new(Cookie { inner, callbacks }));
        let [read, write, seek, _] = callbacks.0;
        let wrapped = Callbacks([
            read.and(Some(call_ordered::<READ>)),
            write.and(Some(call_ordered::<WRITE>)),
            seek.and(Some(call_ordered::<SEEK>)),
            Some(call_ordered::<CLOSE>),
        ]);
        let stream = real(cookie.cast(), access, wrapped);
        if stream.is_null() {
            drop(Box::from_raw(cookie));
        }
        stream
    }
}
