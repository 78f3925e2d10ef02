//! The system's databases of users, groups, logins and mounts. libc loads and shares their back
//! ends under its own locks.

use libc::{gid_t, group, mntent, passwd, utmpx};

use crate::library::prelude::*;

/// Where a reentrant look-up says whether it found anything.
pub type ResultPointer = Set<Bytes>;

// The back ends use a reentrant look-up's buffer from both ends.
macro_rules! database {
    ($entry:ty: $by_name:ident $by_name_r:ident, $by_number:ident $by_number_r:ident,
        $next:ident $next_r:ident, $from_file:ident $from_file_r:ident, $start:ident $end:ident
    ) => {
        describe! {
            $by_name(name: Text) -> Shared<$entry>;
            $by_number(number: c_uint) -> Shared<$entry>;
            $next() -> Shared<$entry>;
            $from_file(stream: Input) -> Shared<$entry>;
            $start | $end() -> ();
            $by_name_r(
                name: Text, entry: Set<$entry>, buffer: Bytes, capacity: usize, found: ResultPointer
            ) -> Code {
                before: writes(buffer, capacity)
            };
            $by_number_r(
                number: c_uint, entry: Set<$entry>, buffer: Bytes, capacity: usize,
                found: ResultPointer
            ) -> Code {
                before: writes(buffer, capacity)
            };
            $next_r(
                entry: Set<$entry>, buffer: Bytes, capacity: usize, found: ResultPointer
            ) -> Code {
                before: writes(buffer, capacity)
            };
            $from_file_r(
                stream: Input, entry: Set<$entry>, buffer: Bytes, capacity: usize,
                found: ResultPointer
            ) -> Code {
                before: writes(buffer, capacity)
            };
        }
    };
}

database!(passwd: getpwnam getpwnam_r, getpwuid getpwuid_r, getpwent getpwent_r,
    fgetpwent fgetpwent_r, setpwent endpwent);
database!(group: getgrnam getgrnam_r, getgrgid getgrgid_r, getgrent getgrent_r,
    fgetgrent fgetgrent_r, setgrent endgrent);

describe! {
    getgroups(capacity: c_int, groups: *const gid_t) -> Status {
        after(count): writes(groups, capacity.min(count.0))
    };
    __getgroups_chk(capacity: c_int, groups: *const gid_t, object_size: usize) -> Status {
        before: check_fortified_size(groups, capacity, object_size / size_of::<gid_t>());
        after(count): writes(groups, capacity.min(count.0))
    };
    getgrouplist(user: Text, first: gid_t, groups: *const gid_t, count: Set<c_int>) -> c_int {
        let capacity = *count.0; after: writes(groups, capacity.min(*count.0))
    };
    initgroups(user: Text, first: gid_t) -> Status;
    getresuid | getresgid(
        actual: Out<c_uint>, effective: Out<c_uint>, saved: Out<c_uint>
    ) -> Status;
    getlogin_r(to: Chars, capacity: usize) -> Code { after: writes_text(to) };
    __getlogin_r_chk(to: Chars, capacity: usize, object_size: usize) -> Code {
        before: check_fortified_size(to, capacity, object_size); after: writes_text(to)
    };
    getpass(prompt: Text) -> Written;
    getusershell() -> Chars;

    getutent | getutxent() -> Shared<utmpx>;
    getutid | getutline | getutxid | getutxline(key: In<utmpx>) -> Shared<utmpx>;
    pututline | pututxline(entry: In<utmpx>) -> Bytes;

    getmntent(stream: Input) -> Shared<mntent>;
    getmntent_r(stream: Input, entry: Out<mntent>, buffer: Chars, capacity: c_int) -> Bytes {
        after: writes_text_within(buffer, capacity)
    };
}
