//! Types for arguments and results that say what a call does with them. Each is passed as the
//! plain value inside it. Any pointer among them may be null.

use core::ffi::{c_char, c_int, c_void};

use libc::{FILE, wchar_t};
use prustsan_checker::{Checker, DescriptorEvent};
use prustsan_platform::Site;

use crate::checker;
use crate::library::effect::{
    ElementCount, check_bounds, reads, reads_text, record_event, writes, writes_text,
};
use crate::library::stream::{record_stream_event, record_stream_transfer};

pub trait Argument: Copy {
    #[inline(always)]
    unsafe fn before(self, _site: Site) {}

    /// Runs only if the call succeeded.
    #[inline(always)]
    unsafe fn after(self, _site: Site) {}
}

pub trait Outcome: Copy {
    #[inline(always)]
    fn succeeded(self) -> bool {
        true
    }

    /// Runs only if the call succeeded.
    #[inline(always)]
    unsafe fn after(self, _site: Site) {}
}

/// Plain values have no effect, and are no sign of failure.
macro_rules! impl_no_effect {
    ($($type:ty),*) => {$(
        impl Argument for $type {}
        impl Outcome for $type {}
    )*};
}
impl_no_effect!((), i32, u32, i64, u64, isize, usize, f32, f64);

impl<T> Argument for *const T {}

/// A pointer result is null on failure.
impl<T> Outcome for *const T {
    #[inline(always)]
    fn succeeded(self) -> bool {
        !self.is_null()
    }
}

/// A pointer whose accesses only a clause describes.
pub type Bytes = *const c_void;
pub type Chars = *const c_char;
pub type WideChars = *const wchar_t;

/// Declares a wrapper, and the methods of `Argument` or `Outcome` for it.
macro_rules! define_wrappers {
    ($(
        $(#[$doc:meta])* $trait:ident $name:ident $(<$generic:ident>)? ($inner:ty) {
            $(succeeded($result:ident) => $success:expr;)?
            $(fn $method:ident($site:ident, $value:ident) => $effect:expr;)*
        }
    )*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name $(<$generic>)? (pub $inner);

        impl $(<$generic>)? Copy for $name $(<$generic>)? {}

        impl $(<$generic>)? Clone for $name $(<$generic>)? {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl $(<$generic>)? $trait for $name $(<$generic>)? {
            $(#[inline(always)]
            fn succeeded(self) -> bool {
                let $result = self.0;
                $success
            })?
            $(#[inline(always)]
            unsafe fn $method(self, $site: Site) {
                let $value = self.0;
                $effect;
            })*
        }
    )*};
}

define_wrappers! {
    /// A string that is read whole.
    Argument Text(Chars) { fn before(site, text) => reads_text(site, text); }
    Argument WideText(WideChars) { fn before(site, text) => reads_text(site, text); }
    /// One value that is read.
    Argument In<T>(*const T) { fn before(site, from) => reads(site, from, 1); }
    /// One value that is written whatever happens, and so can be checked before any damage.
    Argument Set<T>(*const T) { fn before(site, to) => writes(site, to, 1); }
    /// One value that is written on success.
    Argument Out<T>(*const T) { fn after(site, to) => writes(site, to, 1); }

    /// An object that libc accesses atomically or under its own lock, so that uses never race.
    Argument Synchronized<T>(*const T) {
        fn before(site, object) => check_bounds(site, object, 1, true);
    }

    /// A descriptor that must be open.
    Argument File(c_int) { fn before(site, file) => record_if_open(site, file, DescriptorEvent::Using); }
    /// A descriptor through which the call sends.
    Argument Sink(c_int) { fn before(site, file) => record_if_open(site, file, DescriptorEvent::Sending); }
    /// A descriptor through which the call receives. It comes before what the call writes.
    Argument Source(c_int) {
        fn before(site, file) => record_if_open(site, file, DescriptorEvent::Using);
        fn after(site, file) => record_if_open(site, file, DescriptorEvent::Received);
    }

    /// A stream that must be open.
    Argument Stream(*const FILE) { fn before(site, stream) => check_handle(site, stream); }
    /// A stream from which the call reads.
    Argument Input(*const FILE) {
        fn before(site, stream) => check_handle(site, stream);
        fn after(site, stream) => record_stream_transfer(site, stream, DescriptorEvent::Received);
    }

    /// Negative on failure.
    Outcome Status(c_int) { succeeded(status) => status >= 0; }
    Outcome Count(isize) { succeeded(count) => count >= 0; }
    /// Zero on success.
    Outcome Code(c_int) { succeeded(code) => code == 0; }
    /// Above zero on success.
    Outcome Positive(c_int) { succeeded(value) => value > 0; }
    /// A pointer result for which null is not a failure.
    Outcome Found<T>(*const T) {}
    /// A value in libc's own storage, which every call overwrites.
    Outcome Shared<T>(*const T) {
        succeeded(value) => !value.is_null();
        fn after(site, value) => writes(site, value, 1);
    }
    /// A string that the call wrote.
    Outcome Written(Chars) {
        succeeded(text) => !text.is_null();
        fn after(site, text) => writes_text(site, text);
    }
    Outcome NewFile(c_int) {
        succeeded(file) => file >= 0;
        fn after(site, file) => record_event(site, DescriptorEvent::Opened(file));
    }
    /// A stream on a new descriptor.
    Outcome NewStream(*const FILE) {
        succeeded(stream) => !stream.is_null();
        fn after(site, stream) => record_stream_event(site, stream, DescriptorEvent::Opened);
    }
}

macro_rules! forward_element_count {
    ($($type:ty),*) => {$(
        impl ElementCount for $type {
            #[inline(always)]
            fn to_count(self) -> usize {
                self.0.to_count()
            }
        }
    )*};
}
forward_element_count!(Count, Status, Positive);

/// Records an event unless `file` is `AT_FDCWD` or some other value that names no descriptor.
#[inline(always)]
pub fn record_if_open(site: Site, file: c_int, event: fn(c_int) -> DescriptorEvent) {
    if file >= 0 {
        record_event(site, event(file));
    }
}

/// Catches the use of a closed `FILE` or `DIR`. libc's own lock keeps the uses from racing.
#[inline(always)]
pub fn check_handle<T>(site: Site, handle: *const T) {
    if !checker().passes_fast_check(handle.addr(), size_of::<c_int>()) {
        check_bounds(site, handle.cast::<c_int>(), 1, false);
    }
}

impl Argument for prustsan_platform::arch::LongDoubles {}
