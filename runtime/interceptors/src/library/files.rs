//! Paths, directories, file status and terminals.

use libc::{DIR, dirent, glob_t, stat, statfs, statvfs, termios, timespec, timeval};

use crate::library::prelude::*;

/// Stands for the names in the file system, through which one thread can signal another.
static NAMES: u64 = 0;

fn release_removal(site: Site) {
    releases(site, &NAMES);
}

pub fn acquire_removals(site: Site) {
    acquires(site, &NAMES);
}

describe! {
    stat | stat64 | lstat | lstat64(path: Text, status: Out<stat>) -> Status;
    fstat | fstat64(file: File, status: Out<stat>) -> Status;
    fstatat | fstatat64(directory: File, path: Text, status: Out<stat>, flags: c_int) -> Status;
    __xstat | __xstat64 | __lxstat | __lxstat64(
        version: c_int, path: Text, status: Out<stat>
    ) -> Status;
    __fxstat | __fxstat64(version: c_int, file: File, status: Out<stat>) -> Status;
    statx(
        directory: File, path: Text, flags: c_int, mask: c_uint, status: Out<libc::statx>
    ) -> Status;
    statfs | statfs64(path: Text, status: Out<statfs>) -> Status;
    fstatfs | fstatfs64(file: File, status: Out<statfs>) -> Status;
    statvfs | statvfs64(path: Text, status: Out<statvfs>) -> Status;
    fstatvfs | fstatvfs64(file: File, status: Out<statvfs>) -> Status;

    unlink | rmdir | remove(path: Text) -> Status { before: release_removal() };
    unlinkat(directory: File, path: Text, flags: c_int) -> Status { before: release_removal() };
    rename(old: Text, new: Text) -> Status { before: release_removal() };
    renameat(old_directory: File, old: Text, new_directory: File, new: Text) -> Status {
        before: release_removal()
    };
    symlink(target: Text, path: Text) -> Status;
    chdir(path: Text) -> Status;
    access | chmod | mkdir | mkfifo(path: Text, permissions: c_uint) -> Status;
    mkdirat(directory: File, path: Text, permissions: c_uint) -> Status;
    faccessat | fchmodat(directory: File, path: Text, permissions: c_uint, flags: c_int) -> Status;
    chown | lchown(path: Text, user: c_uint, group: c_uint) -> Status;
    utimes(path: Text, times: In<[timeval; 2]>) -> Status;
    utimensat(directory: File, path: Text, times: In<[timespec; 2]>, flags: c_int) -> Status;

    readlink(path: Text, to: Bytes, capacity: usize) -> Count { after(count): writes(to, count) };
    __readlink_chk(path: Text, to: Bytes, capacity: usize, object_size: usize) -> Count {
        before: check_fortified_size(to, capacity, object_size); after(count): writes(to, count)
    };
    readlinkat(directory: File, path: Text, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, count)
    };
    __readlinkat_chk(
        directory: File, path: Text, to: Bytes, capacity: usize, object_size: usize
    ) -> Count {
        before: check_fortified_size(to, capacity, object_size); after(count): writes(to, count)
    };
    realpath(path: Text, to: Chars) -> Written;
    __realpath_chk(path: Text, to: Chars, object_size: usize) -> Written;
    canonicalize_file_name(path: Text) -> Chars;
    getcwd | __getwd_chk(to: Chars, capacity: usize) -> Written;
    __getcwd_chk(to: Chars, capacity: usize, object_size: usize) -> Written {
        before: check_fortified_size(to, capacity, object_size)
    };

    mkstemp | mkstemp64(template: Chars) -> NewFile { before: writes_text(template) };
    mkostemp | mkostemp64 | mkstemps | mkstemps64(template: Chars, detail: c_int) -> NewFile {
        before: writes_text(template)
    };
    mkostemps | mkostemps64(template: Chars, suffix: c_int, flags: c_int) -> NewFile {
        before: writes_text(template)
    };
    mkdtemp(template: Chars) -> Chars { before: writes_text(template) };
    tmpnam | tmpnam_r | ctermid(to: Chars) -> Written;
    tempnam(directory: Text, prefix: Text) -> Chars;

    // With no capacity, these only measure.
    getxattr | lgetxattr(path: Text, name: Text, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    fgetxattr(file: File, name: Text, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    listxattr | llistxattr(path: Text, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    flistxattr(file: File, to: Bytes, capacity: usize) -> Count {
        after(count): writes(to, capacity.min(count.to_count()))
    };
    setxattr | lsetxattr(path: Text, name: Text, from: Bytes, size: usize, flags: c_int) -> Status {
        after: reads(from, size)
    };
    fsetxattr(file: File, name: Text, from: Bytes, size: usize, flags: c_int) -> Status {
        after: reads(from, size)
    };
    name_to_handle_at(
        directory: File, path: Text, handle: *const c_uint, mount: Out<c_int>, flags: c_int
    ) -> Status {
        after: writes(handle.cast::<c_void>(), get_handle_size(handle))
    };
    open_by_handle_at(mount: File, handle: *const c_uint, flags: c_int) -> NewFile {
        before: reads(handle.cast::<c_void>(), get_handle_size(handle))
    };

    tcgetattr(file: File, settings: Out<termios>) -> Status;
    tcsetattr(file: File, when: c_int, settings: In<termios>) -> Status;
    ttyname | ptsname(file: File) -> Written;
    ttyname_r | ptsname_r(file: File, to: Chars, capacity: usize) -> Code {
        after: writes_text(to)
    };
    __ttyname_r_chk | __ptsname_r_chk(
        file: File, to: Chars, capacity: usize, object_size: usize
    ) -> Code {
        before: check_fortified_size(to, capacity, object_size); after: writes_text(to)
    };
}

#[cfg(any(test, libc_has = "cfsetbaud"))]
describe! {
    cfgetibaud | cfgetobaud(settings: In<termios>) -> c_uint;
    cfsetbaud | cfsetibaud | cfsetobaud(settings: Set<termios>, baud: c_uint) -> Status;
}

/// A `file_handle` is its length, its type and that many bytes.
unsafe fn get_handle_size(handle: *const c_uint) -> usize {
    2 * size_of::<c_uint>() + read_or_default(handle).to_count()
}

unsafe fn record_directory_event(
    site: Site,
    directory: *const DIR,
    event: fn(c_int) -> DescriptorEvent,
) {
    if checker().tracks_order() && !directory.is_null() {
        record_if_open(site, libc::dirfd(directory.cast_mut()), event);
    }
}

/// An entry is only as long as its name needs.
unsafe fn writes_entry(site: Site, entry: *const dirent) {
    if !entry.is_null() {
        let name = (&raw const (*entry).d_name).cast::<c_char>();
        writes(
            site,
            entry.cast::<c_char>(),
            count_between(entry.cast(), name) + c_char::length(name) + 1,
        );
    }
}

describe! {
    opendir(path: Text) -> *const DIR {
        before: acquire_removals();
        after(directory): record_directory_event(directory, DescriptorEvent::Opened)
    };
    closedir(directory: *const DIR) -> Status {
        before: check_handle(directory), record_directory_event(directory, DescriptorEvent::Closing)
    };
    readdir | readdir64(directory: *const DIR) -> *const dirent {
        before: check_handle(directory); after(entry): writes_entry(entry)
    };
    readdir_r | readdir64_r(
        directory: *const DIR, entry: Bytes, found: Set<*const dirent>
    ) -> Code {
        before: check_handle(directory); after: writes_entry(*found.0)
    };
    scandir | scandir64(path: Text, list: Out<Bytes>, filter: Bytes, order: Bytes) -> Status;
    glob | glob64(pattern: Text, flags: c_int, on_error: Bytes, found: Out<glob_t>) -> Code;
    fnmatch(pattern: Text, path: Text, flags: c_int) -> c_int;
}
