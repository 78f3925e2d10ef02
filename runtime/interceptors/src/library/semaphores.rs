//! POSIX semaphores.

use libc::{sem_t, timespec};

use crate::library::prelude::*;

type Semaphore = Synchronized<sem_t>;

fn reset_order(_site: Site, semaphore: Semaphore) {
    checker().reset_order(semaphore.0.addr());
}

describe! {
    sem_init(semaphore: Semaphore, is_shared: c_int, value: c_uint) -> Code {
        before: reset_order(semaphore)
    };
    sem_destroy(semaphore: Semaphore) -> Code;
    sem_post(semaphore: Semaphore) -> Code { before: releases(semaphore.0) };
    sem_wait | sem_trywait(semaphore: Semaphore) -> Code { after: acquires(semaphore.0) };
    sem_timedwait(semaphore: Semaphore, deadline: In<timespec>) -> Code {
        after: acquires(semaphore.0)
    };
    sem_clockwait(semaphore: Semaphore, clock: c_int, deadline: In<timespec>) -> Code {
        after: acquires(semaphore.0)
    };
    sem_getvalue(semaphore: Semaphore, value: *const c_int) -> Code {
        after: acquires(semaphore.0), writes(value, 1)
    };
    sem_open(name: Text, flags: c_int, permissions: c_uint, value: c_uint) -> Bytes;
    sem_close(semaphore: Bytes) -> Code;
    sem_unlink | shm_unlink(name: Text) -> Code;
}
