//! Accesses that a program or a prebuilt library announces itself.

use alloc::format;
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicPtr, Ordering};

use prustsan_checker::Checker;
use prustsan_platform::Site;
use prustsan_race_detector::AccessKind;

use crate::entry;
use crate::local::{in_runtime, with_task};
use crate::task::MemoryAccess;

macro_rules! sized_accesses {
    ($($size:literal)*) => {$(
        sized_accesses!(@one concat!("__tsan_read", $size), $size, Read);
        sized_accesses!(@one concat!("__tsan_write", $size), $size, Write);
        sized_accesses!(@one concat!("__tsan_unaligned_read", $size), $size, Read);
        sized_accesses!(@one concat!("__tsan_unaligned_write", $size), $size, Write);
    )*};
    (@one $name:expr, $size:literal, $kind:ident) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn entry(address: usize) {
                check_announced_access(Site::current(), address, $size, AccessKind::$kind);
            }
        };
    };
}

sized_accesses!(1 2 4 8 16);

#[inline(never)]
fn check_announced_access(site: Site, address: usize, size: usize, kind: AccessKind) {
    entry::check_access(MemoryAccess::by_library(site, address, size, kind));
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_read_range(address: usize, size: usize) {
    check_announced_access(Site::current(), address, size, AccessKind::Read);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_write_range(address: usize, size: usize) {
    check_announced_access(Site::current(), address, size, AccessKind::Write);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_read_range_pc(address: usize, size: usize, pc: usize) {
    check_announced_access(Site { pc, ..Site::current() }, address, size, AccessKind::Read);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_write_range_pc(address: usize, size: usize, pc: usize) {
    check_announced_access(Site { pc, ..Site::current() }, address, size, AccessKind::Write);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_acquire(address: usize) {
    crate::ThreadChecker.acquire(address);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_release(address: usize) {
    crate::ThreadChecker.release(address);
}

/// What a race on one type of a library's objects is called.
type Tag = AtomicPtr<&'static str>;

fn set_title(tag: &Tag, title: impl FnOnce() -> alloc::string::String) {
    let title = in_runtime(|| alloc::boxed::Box::leak(alloc::boxed::Box::new(&*title().leak())));
    tag.store(title, Ordering::Release);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_external_register_tag(object_type: *const c_char) -> &'static Tag {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        let tag = in_runtime(|| alloc::boxed::Box::leak(alloc::boxed::Box::default()));
        set_title(tag, || format!("race on {}", CStr::from_ptr(object_type).to_string_lossy()));
        tag
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tsan_external_register_header(tag: &Tag, header: *const c_char) {
    // SAFETY: the program passes valid pointers, as the interface's header requires.
    unsafe {
        set_title(tag, || CStr::from_ptr(header).to_string_lossy().into_owned());
    }
}

fn check_object_access(site: Site, address: usize, tag: Option<&Tag>, kind: AccessKind) {
    with_task(|task| {
        // SAFETY: titles are never freed.
        task.race_title = tag.map(|tag| unsafe { *tag.load(Ordering::Acquire) });
        task.record_access(MemoryAccess::by_program(site, address, 1, kind));
        task.race_title = None;
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_external_read(address: usize, _caller: usize, tag: Option<&Tag>) {
    check_object_access(Site::current(), address, tag, AccessKind::Read);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_external_write(address: usize, _caller: usize, tag: Option<&Tag>) {
    check_object_access(Site::current(), address, tag, AccessKind::Write);
}
