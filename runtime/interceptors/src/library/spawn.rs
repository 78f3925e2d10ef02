//! Running other programs.

use libc::{FILE, pid_t, posix_spawn_file_actions_t, posix_spawnattr_t, sched_param, sigset_t};

use crate::library::prelude::*;
use crate::library::stream::record_stream_close;

/// A null-terminated array of strings, such as `argv` or `envp`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct TextArray(*const Chars);

impl Argument for TextArray {
    unsafe fn before(self, site: Site) {
        let mut entry = self.0;
        while !entry.is_null() {
            reads(site, entry, 1);
            if entry.read().is_null() {
                return;
            }
            reads_text(site, entry.read());
            entry = entry.add(1);
        }
    }
}

type Actions = posix_spawn_file_actions_t;
type Attributes = posix_spawnattr_t;

describe! {
    posix_spawn | posix_spawnp(
        child: Out<pid_t>, path: Text, actions: In<Actions>, attributes: In<Attributes>,
        arguments: TextArray, environment: TextArray
    ) -> Code;
    posix_spawn_file_actions_init | posix_spawn_file_actions_destroy(actions: Set<Actions>) -> Code;
    posix_spawn_file_actions_addopen(
        actions: Set<Actions>, file: c_int, path: Text, flags: c_int, permissions: c_uint
    ) -> Code;
    posix_spawn_file_actions_addchdir_np(actions: Set<Actions>, path: Text) -> Code;
    posix_spawnattr_init(attributes: Set<Attributes>) -> Code;
    posix_spawnattr_setsigmask | posix_spawnattr_setsigdefault(
        attributes: Set<Attributes>, signals: In<sigset_t>
    ) -> Code;
    posix_spawnattr_getsigmask | posix_spawnattr_getsigdefault(
        attributes: In<Attributes>, signals: Set<sigset_t>
    ) -> Code;
    posix_spawnattr_setschedparam(attributes: Set<Attributes>, value: In<sched_param>) -> Code;

    execv | execvp(path: Text, arguments: TextArray) -> Status;
    execve | execvpe(path: Text, arguments: TextArray, environment: TextArray) -> Status;
    fexecve(file: File, arguments: TextArray, environment: TextArray) -> Status;
    execveat(
        directory: File, path: Text, arguments: TextArray, environment: TextArray, flags: c_int
    ) -> Status;

    system(command: Text) -> c_int;
    popen(command: Text, access: Text) -> NewStream;
    pclose(stream: *const FILE) -> c_int {
        before: check_handle(stream), record_stream_close(stream)
    };
}

#[cfg(any(test, libc_has = "pidfd_spawn"))]
describe! {
    pidfd_spawn | pidfd_spawnp(
        child: Out<c_int>, path: Text, actions: In<Actions>, attributes: In<Attributes>,
        arguments: TextArray, environment: TextArray
    ) -> Code {
        after: record_if_open(if child.0.is_null() { -1 } else { *child.0 }, DescriptorEvent::Opened)
    };
    posix_spawnattr_getcgroup_np(attributes: In<Attributes>, cgroup: Set<c_int>) -> Code;
    posix_spawnattr_setcgroup_np(attributes: Set<Attributes>, cgroup: c_int) -> Code;
}
