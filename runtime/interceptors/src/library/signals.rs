//! Signal sets, masks and waits. Handlers are in [`crate::signals`].

use libc::{siginfo_t, sigset_t, timespec};

use crate::library::prelude::*;

/// The part of a `sigset_t` that the kernel reads and writes.
type KernelSet = u64;

describe! {
    sigemptyset | sigfillset | sigpending(set: Set<sigset_t>) -> Status;
    sigandset | sigorset(set: Set<sigset_t>, left: In<sigset_t>, right: In<sigset_t>) -> Status;
    sigaddset | sigdelset(set: Set<KernelSet>, signal: c_int) -> Status;
    sigismember(set: In<KernelSet>, signal: c_int) -> c_int;

    sigprocmask | pthread_sigmask(how: c_int, set: In<sigset_t>, old: Out<sigset_t>) -> Code;
    sigsuspend(set: In<sigset_t>) -> Status;
    sigwait(set: In<sigset_t>, signal: Out<c_int>) -> Code;
    sigwaitinfo(set: In<sigset_t>, info: Out<siginfo_t>) -> Status;
    sigtimedwait(set: In<sigset_t>, info: Out<siginfo_t>, timeout: In<timespec>) -> Status;
    sigaltstack(stack: In<libc::stack_t>, old: Out<libc::stack_t>) -> Status;
}
